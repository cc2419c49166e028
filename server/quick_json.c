/* Reads lists, objects and plain numbers. Every other value is left to jansson. */
#include "quick_json.h"

#include "decimal.h"

#include <stddef.h>

enum { DEEPEST = 16 };

typedef struct reader {
    const char *at, *end;
} reader;

static bool take(reader *text, char wanted)
{
    const bool found = text->at < text->end && *text->at == wanted;
    text->at += found;
    return found;
}

static void skip_space(reader *text)
{
    while (take(text, ' ') || take(text, '\n') || take(text, '\t') || take(text, '\r')) {
    }
}

static bool take_mark(reader *text, char wanted)
{
    skip_space(text);
    return take(text, wanted);
}

/* Appends them to `value`, which stays at UINT64_MAX once it has too many. Returns their count. */
static int take_digits(reader *text, uint64_t *value)
{
    static const uint64_t FULL = 100000000000000000; /* 18 digits fit in json_int_t */
    const char *start = text->at;
    for (; text->at < text->end && *text->at >= '0' && *text->at <= '9'; text->at++)
        *value = *value < FULL ? *value * 10 + (uint64_t)(*text->at - '0') : UINT64_MAX;
    return (int)(text->at - start);
}

static json_t *read_number(reader *text)
{
    uint64_t mantissa = 0, power = 0;
    const bool is_negative = take(text, '-');
    const char *first = text->at;
    const int whole = take_digits(text, &mantissa);
    const bool has_point = take(text, '.');
    const int fraction = take_digits(text, &mantissa);
    if (!whole || (whole > 1 && *first == '0') || (has_point && !fraction) || mantissa == UINT64_MAX)
        return NULL;
    const bool has_power = take(text, 'e') || take(text, 'E');
    if (!has_point && !has_power)
        return json_integer(is_negative ? -(json_int_t)mantissa : (json_int_t)mantissa);
    const bool is_small = has_power && !take(text, '+') && take(text, '-');
    double value;
    if ((has_power && !take_digits(text, &power)) || power > INT16_MAX ||
        !decimal_to_real(mantissa, (is_small ? -(int)power : (int)power) - fraction, &value))
        return NULL;
    return json_real(is_negative ? -value : value);
}

static json_t *read_by_jansson(reader *text)
{
    json_error_t error;
    json_t *value = json_loadb(text->at, (size_t)(text->end - text->at),
                               JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &error);
    text->at += value ? error.position : 0;
    return value;
}

static json_t *read_value(reader *text, int depth);

static bool read_member(reader *text, int depth, json_t *into)
{
    if (json_is_array(into))
        return json_array_append_new(into, read_value(text, depth)) == 0;
    json_t *key = read_value(text, DEEPEST);
    const char *name = json_string_value(key);
    const bool ok = name && !json_object_get(into, name) && take_mark(text, ':') &&
                    json_object_set_new(into, name, read_value(text, depth)) == 0;
    json_decref(key);
    return ok;
}

static json_t *read_members(reader *text, int depth, json_t *into, char closing)
{
    bool ok = into && depth < DEEPEST;
    if (ok && take_mark(text, closing))
        return into;
    do
        ok = ok && read_member(text, depth + 1, into);
    while (ok && take_mark(text, ','));
    if (ok && take(text, closing))
        return into;
    json_decref(into);
    return NULL;
}

static json_t *read_value(reader *text, int depth)
{
    if (take_mark(text, '['))
        return read_members(text, depth, json_array(), ']');
    if (take(text, '{'))
        return read_members(text, depth, json_object(), '}');
    reader ahead = *text;
    json_t *number = read_number(&ahead);
    if (!number)
        return read_by_jansson(text);
    *text = ahead;
    return number;
}

json_t *quick_json_load(const char *text, size_t bytes)
{
    reader whole = {text, text + bytes};
    json_t *value = read_value(&whole, 0);
    skip_space(&whole);
    if (whole.at == whole.end && (json_is_object(value) || json_is_array(value)))
        return value;
    json_decref(value);
    return NULL;
}
