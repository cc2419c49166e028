#include "literal.h"

#include "failure.h"
#include "text.h"

#include <errno.h>
#include <fenv.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "long double must hold every 64-bit integer");

static bool not_a_number(const char *text)
{
    return FAIL(STATUS_USAGE, "'%s' is not a number", text);
}

static long double read_rounded(const char *text, char **end, int direction)
{
    int usual = fegetround();
    fesetround(direction);
    long double value = strtold(text, end);
    fesetround(usual);
    return value;
}

static bool read_integer(const char *text, hl_arg *number)
{
    char *end;
    long double value = read_rounded(text, &end, FE_DOWNWARD);
    if (end == text || *end)
        return not_a_number(text);
    if (value < (long double)INT64_MIN || value > (long double)UINT64_MAX)
        return FAIL(STATUS_USAGE, "%s does not fit in 64 bits", text);
    /* Rounding both ways tells whether the text had digits that a long double lost. */
    if (value != floorl(value) || value != read_rounded(text, &end, FE_UPWARD))
        return FAIL(STATUS_USAGE, "%s is not a whole number", text);
    *number = value > (long double)INT64_MAX ? hl_uint((uint64_t)value) : hl_int((int64_t)value);
    return true;
}

/* Reads as much of `text` as is a number. */
static bool read_real(const char *text, hl_type type, char **end, double *value)
{
    errno = 0;
    *value = type == HL_F32 || type == HL_C64 ? strtof(text, end) : strtod(text, end);
    if (errno == ERANGE && isinf(*value))
        return FAIL(STATUS_USAGE, "%.*s does not fit in %s", (int)(*end - text), text, hl_type_name(type));
    return true;
}

bool literal_number(const char *text, hl_type type, hl_arg *number)
{
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0) {
        *number = hl_int(strcasecmp(text, "true") == 0);
        return true;
    }
    if (!type_is_floating(type))
        return read_integer(text, number);
    char *end;
    double value;
    if (!read_real(text, type, &end, &value))
        return false;
    if (end == text || (*end && strcasecmp(end, "f") != 0))
        return not_a_number(text);
    *number = hl_real(value);
    return true;
}

static bool is_imaginary_unit(const char *text)
{
    return strcasecmp(text, "j") == 0 || strcasecmp(text, "i") == 0;
}

bool literal_complex(const char *text, hl_type type, double complex *value)
{
    /* Python prints complex numbers in parentheses. */
    bool wrapped = *text == '(' && text_ends_with(text, ")");
    const char *first = wrapped ? text_format("%.*s", (int)strlen(text) - 2, text + 1) : text;
    char *second, *end;
    double a, b;
    if (!read_real(first, type, &second, &a) || !read_real(second, type, &end, &b))
        return false;
    if (second != first && !*second)
        *value = __builtin_complex(a, 0.0);
    else if (second != first && is_imaginary_unit(second))
        *value = __builtin_complex(0.0, a);
    else if (second != first && (*second == '+' || *second == '-') && is_imaginary_unit(end))
        *value = __builtin_complex(a, b);
    else
        return FAIL(STATUS_USAGE, "'%s' is not a complex number such as 1+2j", text);
    return true;
}

bool literal_count(const char *text, uint64_t low, uint64_t high, uint64_t *count)
{
    hl_arg number;
    if (!read_integer(text, &number))
        return false;
    *count = number.number.u64;
    if ((number.type == HL_I64 && number.number.i64 < 0) || *count < low)
        return FAIL(STATUS_USAGE, "%s is less than %" PRIu64, text, low);
    return *count <= high || FAIL(STATUS_USAGE, "%s is more than %" PRIu64, text, high);
}
