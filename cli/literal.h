/* Numbers as they are typed on a command line. */
#ifndef CLI_LITERAL_H
#define CLI_LITERAL_H

#include "array.h"

/* Reads `text` for a real or integer `type`. Integers are exact, and floats are rounded once. The library checks
 * that an integer fits its parameter. */
bool literal_number(const char *text, hl_type type, hl_arg *number);

/* Reads "1+2j", "2j" or "1" for a complex `type`. */
bool literal_complex(const char *text, hl_type type, double complex *value);

/* Reads a whole number from `low` to `high`. */
bool literal_count(const char *text, uint64_t low, uint64_t high, uint64_t *count);

#endif
