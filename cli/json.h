/* Values as JSON. */
#ifndef CLI_JSON_H
#define CLI_JSON_H

#include "array.h"

#include <jansson.h>

/* null for NULL. In text that is not UTF-8, as a path may not be, "?" replaces the bytes beyond ASCII. */
json_t *text_to_json(const char *text);

/* A copy of the text as text_to_json would have it, with spaces for control characters. */
char *text_printable(const char *text) __attribute__((returns_nonnull));

/* A string for what a JSON number cannot hold: NaN, infinities, complex numbers, and integers from 2^63. */
json_t *number_to_json(hl_type type, const void *at);

json_t *shape_to_json(const array *values);

/* null for a time of 0, which was not measured. */
json_t *time_to_json(double microseconds);

/* Its members are null where the GPU never wins. */
json_t *break_even_to_json(const hl_break_even *point);

/* One line, which the caller frees, or NULL without memory. */
char *json_to_text(const json_t *json);

#endif
