#include "json.h"

#include "text.h"

#include <float.h>
#include <math.h>

json_t *text_to_json(const char *text)
{
    json_t *string = text ? json_string(text) : json_null();
    if (string)
        return string;
    char *plain = text_format("%s", text);
    for (char *at = plain; *at; at++)
        if ((unsigned char)*at >= 0x80)
            *at = '?';
    return json_string(plain);
}

char *text_printable(const char *text)
{
    json_t *valid = text_to_json(text);
    char *plain = text_format("%s", valid ? json_string_value(valid) : "");
    json_decref(valid);
    for (unsigned char *at = (unsigned char *)plain; *at; at++)
        if (*at < ' ' || *at == 0x7F)
            *at = ' ';
        else if (at[0] == 0xC2 && at[1] < 0xA0)
            at[0] = at[1] = ' ';
    return plain;
}

json_t *number_to_json(hl_type type, const void *at)
{
    const char *text = number_text(type, at, DBL_DECIMAL_DIG);
    json_t *number = json_loads(text, JSON_DECODE_ANY | (type_is_floating(type) ? JSON_DECODE_INT_AS_REAL : 0), NULL);
    return number ? number : json_string(text);
}

json_t *shape_to_json(const array *values)
{
    json_t *shape = json_array();
    for (int axis = 0; axis < values->rank; axis++)
        json_array_append_new(shape, json_integer((json_int_t)values->shape[axis]));
    return shape;
}

json_t *time_to_json(double microseconds)
{
    return microseconds > 0 ? json_real(round(microseconds * 1e3) / 1e3) : json_null();
}

json_t *break_even_to_json(const hl_break_even *point)
{
    const bool wins = point->route != HL_ROUTE_AUTO;
    return json_pack("{s:s?, s:o, s:o, s:o}", "route", wins ? hl_route_name(point->route) : NULL, "number",
                     text_to_json(point->number), "value",
                     wins && point->number ? json_integer((json_int_t)point->value) : json_null(), "bytes",
                     wins ? json_integer((json_int_t)point->bytes) : json_null());
}

char *json_to_text(const json_t *json)
{
    /* 15 digits print 0.1 as 0.1; 17 are for when those would lose something. */
    char *text = json_dumps(json, JSON_REAL_PRECISION(DBL_DIG));
    json_t *again = text ? json_loads(text, 0, NULL) : NULL;
    bool exact = json_equal(json, again);
    json_decref(again);
    if (exact)
        return text;
    free(text);
    return json_dumps(json, JSON_REAL_PRECISION(DBL_DECIMAL_DIG));
}
