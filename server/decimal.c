#include "decimal.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* With 64 bits of mantissa these are exact, so a product or quotient is rounded only once. */
static const long double POWERS[] = {1e0L,  1e1L,  1e2L,  1e3L,  1e4L,  1e5L,  1e6L,  1e7L,  1e8L,  1e9L,
                                     1e10L, 1e11L, 1e12L, 1e13L, 1e14L, 1e15L, 1e16L, 1e17L, 1e18L, 1e19L,
                                     1e20L, 1e21L, 1e22L, 1e23L, 1e24L, 1e25L, 1e26L, 1e27L};

static bool scale(long double value, int exponent, long double *scaled)
{
    if (LDBL_MANT_DIG < 64 || (size_t)abs(exponent) >= sizeof POWERS / sizeof *POWERS)
        return false;
    *scaled = exponent < 0 ? value / POWERS[-exponent] : value * POWERS[exponent];
    return true;
}

bool decimal_to_real(uint64_t mantissa, int exponent, double *value)
{
    long double scaled;
    if (!scale((long double)mantissa, exponent, &scaled))
        return false;
    *value = (double)scaled;
    /* A second rounding goes wrong only from half way between two doubles. */
    const long double mirrored = 2 * scaled - *value;
    return scaled == *value || mirrored != (double)mirrored;
}

/* Backwards from `end`; returns the start. */
static char *put_digits(char *end, uint64_t value)
{
    do
        *--end = (char)('0' + value % 10);
    while (value /= 10);
    return end;
}

char *decimal_put_integer(char *at, int64_t value)
{
    char text[DECIMAL_BYTES], *end = text + sizeof text,
                              *start = put_digits(end, value < 0 ? -(uint64_t)value : (uint64_t)value);
    if (value < 0)
        *--start = '-';
    return mempcpy(at, start, (size_t)(end - start));
}

/* To `digits` digits, of which the first stands for 10 to the `exponent`. */
static bool round_to_digits(double size, int digits, uint64_t *rounded, int *exponent)
{
    /* The error of scaling is under 0.006 for 17 digits. */
    static const double DOUBT = 0.01, LOG10_2 = 0.30102999566398120;
    long double scaled;
    *exponent = (int)floor(ilogb(size) * LOG10_2);
    if (!scale(size, digits - 1 - *exponent, &scaled) ||
        (scaled >= POWERS[digits] && !scale(size, digits - 1 - ++*exponent, &scaled)))
        return false;
    *rounded = (uint64_t)llrintl(scaled);
    return fabsl(scaled - (long double)*rounded) < 0.5 - DOUBT && *rounded < POWERS[digits];
}

char *decimal_put_real(char *at, double value, int digits)
{
    uint64_t rounded = 0;
    int exponent = 0;
    if (!isfinite(value) || digits > DBL_DECIMAL_DIG ||
        (value != 0 && !round_to_digits(fabs(value), digits, &rounded, &exponent)))
        return NULL;
    char text[DECIMAL_BYTES], *end = text + sizeof text;
    const char *next = put_digits(end, rounded);
    const bool is_plain = exponent >= -4 && exponent < digits;
    *at = '-';
    at += signbit(value) != 0;
    if (is_plain && exponent < 0) {
        at = mempcpy(at, "0.000", (size_t)(1 - exponent));
    } else {
        const size_t whole = is_plain ? (size_t)exponent + 1 : 1;
        at = mempcpy(at, next, whole);
        next += whole;
        *at++ = '.';
    }
    while (end > next && end[-1] == '0')
        end--;
    at = mempcpy(at, next, (size_t)(end - next));
    if (is_plain) {
        *at = '0';
        return at + (end == next);
    }
    at -= end == next;
    *at++ = 'e';
    return decimal_put_integer(at, exponent);
}
