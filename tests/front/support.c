#include "support.h"

hl_status parse(const char *source, const char *function, hl_unit **unit)
{
    char *text = nested("# 1 \"k.c\"\n", "", source, "", "", 0);
    const hl_status status = hl_unit_parse(text, strlen(text), function, unit);
    free(text);
    return status;
}

hl_unit *parsed(const char *source)
{
    hl_unit *unit;
    if (parse(source, NULL, &unit) != HL_OK)
        fail_msg("%s", hl_last_error());
    return unit;
}

hl_unit *taken(const char *source)
{
    hl_unit *unit = parsed(source);
    if (unit->declined)
        fail_msg("%s", unit->declined);
    return unit;
}

void assert_contains(const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        fail_msg("\"%s\" does not contain \"%s\"", text ? text : "(nothing)", part);
}

void assert_refused(const char *source, const char *function, hl_status status, const char *message)
{
    hl_unit *unit;
    assert_int_equal(parse(source, function, &unit), status);
    assert_null(unit);
    assert_contains(hl_last_error(), message);
}

char *nested(const char *before, const char *open, const char *middle, const char *close, const char *after,
             size_t times)
{
    char *text = malloc(strlen(before) + strlen(middle) + strlen(after) + times * (strlen(open) + strlen(close)) + 1);
    if (!text)
        abort();
    char *end = stpcpy(text, before);
    for (size_t i = 0; i < times; i++)
        end = stpcpy(end, open);
    end = stpcpy(end, middle);
    for (size_t i = 0; i < times; i++)
        end = stpcpy(end, close);
    stpcpy(end, after);
    return text;
}
