/* The common cases of printf and strtod, for arrays in JSON. Each gives what those would, or else declines. */
#ifndef SERVER_DECIMAL_H
#define SERVER_DECIMAL_H

#include <stdbool.h>
#include <stdint.h>

enum { DECIMAL_BYTES = 32 };

/* These two return the end of the text, which has no NUL. A real is as jansson writes it: NULL declines. */
char *decimal_put_integer(char *at, int64_t value);
char *decimal_put_real(char *at, double value, int digits);

/* The double nearest to `mantissa` times 10 to the `exponent`. */
bool decimal_to_real(uint64_t mantissa, int exponent, double *value);

#endif
