#include "compare.h"

#include "text.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAGNITUDE_SAMPLES = 4096 };

static int order_doubles(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

void sort_doubles(double *values, size_t count)
{
    qsort(values, count, sizeof *values, order_doubles);
}

double percentile(const double *sorted, size_t count, double fraction)
{
    return sorted[(size_t)fmax(ceil(fraction * (double)count), 1) - 1];
}

/* The member's numbers are counted through all the elements. */
static const char *number_address(const array *values, hl_field member, size_t index)
{
    return values->data + index / member.count * values->element_size + member.offset +
           index % member.count * hl_type_size(member.type);
}

static bool is_finite(double complex value)
{
    return isfinite(creal(value)) && isfinite(cimag(value));
}

static bool is_nan(double complex value)
{
    return isnan(creal(value)) || isnan(cimag(value));
}

/* From an even sample of the finite magnitudes that are not zero, which is thinned whenever it fills. */
static double typical_magnitude(const array *values, hl_field member)
{
    double samples[MAGNITUDE_SAMPLES];
    size_t kept = 0, seen = 0, stride = 1, count = array_count(values) * member.count;
    for (size_t i = 0; i < count; i++) {
        double complex value = number_value(member.type, number_address(values, member, i));
        if (value == 0 || !is_finite(value) || seen++ % stride)
            continue;
        samples[kept++] = cabs(value);
        if (kept == MAGNITUDE_SAMPLES) {
            for (kept = 0; kept < MAGNITUDE_SAMPLES / 2; kept++)
                samples[kept] = samples[2 * kept];
            stride *= 2;
        }
    }
    sort_doubles(samples, kept);
    return kept ? percentile(samples, kept, 0.9) : 0;
}

static bool agree(hl_type type, const char *wanted, const char *got, double tolerance, double typical)
{
    if (memcmp(wanted, got, hl_type_size(type)) == 0)
        return true;
    if (!type_is_floating(type))
        return false;
    double complex a = number_value(type, wanted), b = number_value(type, got);
    if (!is_finite(a) || !is_finite(b))
        return a == b || (is_nan(a) && is_nan(b));
    return cabs(a - b) <= tolerance * (cabs(a) + typical);
}

static const char *place_text(const char *name, const array *values, hl_field member, size_t index)
{
    const char *place = *member.name ? text_format(".%s", member.name) : "";
    if (member.count > 1)
        place = text_format("%s[%zu]", place, index % member.count);
    return text_format("%s%s%s", name, array_index_text(values, index / member.count), place);
}

static const char *compare_member(const char *name, const array *wanted, const array *got, hl_field member,
                                  double tolerance)
{
    if (tolerance < 0)
        tolerance = member.type == HL_F32 || member.type == HL_C64 ? 1e-4 : 1e-10;
    double typical = type_is_floating(member.type) ? typical_magnitude(wanted, member) : 0;
    size_t count = array_count(wanted) * member.count, differing = 0, first = 0;
    for (size_t i = 0; i < count; i++)
        if (!agree(member.type, number_address(wanted, member, i), number_address(got, member, i), tolerance, typical))
            first = differing++ ? first : i;
    if (!differing)
        return NULL;
    return text_format("%s is %s, not %s%s", place_text(name, wanted, member, first),
                       number_text(member.type, number_address(got, member, first), DBL_DECIMAL_DIG),
                       number_text(member.type, number_address(wanted, member, first), DBL_DECIMAL_DIG),
                       count > 1 ? text_format(" (%zu of %zu differ)", differing, count) : "");
}

const char *compare_arrays(const char *name, const array *wanted, const array *got, double tolerance)
{
    if (memcmp(wanted->data, got->data, array_bytes(wanted)) == 0)
        return NULL;
    const char *difference = NULL;
    for (size_t m = 0; !difference && m < array_member_count(wanted); m++)
        difference = compare_member(name, wanted, got, array_member(wanted, m), tolerance);
    return difference;
}
