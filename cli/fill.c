#include "fill.h"

#include <math.h>
#include <string.h>

enum { LARGEST_INTEGER = 100, MOST_CHANGES = 1024, CHANGE_SPACING = 8 };

/* SplitMix64. */
uint64_t random_next(uint64_t *state)
{
    uint64_t bits = *state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

double random_unit(uint64_t *state)
{
    return (double)(random_next(state) >> 11) * 0x1p-53;
}

static double complex random_number(hl_type type, uint64_t *state)
{
    if (!type_is_floating(type))
        return (double)(random_next(state) % (type == HL_BOOL ? 2 : LARGEST_INTEGER + 1));
    double real = 2 * random_unit(state) - 1;
    return __builtin_complex(real, type_is_complex(type) ? 2 * random_unit(state) - 1 : 0.0);
}

void fill_random(array *values, uint64_t *state)
{
    size_t count = array_count(values);
    for (size_t m = 0; m < array_member_count(values); m++) {
        hl_field member = array_member(values, m);
        size_t size = hl_type_size(member.type);
        for (size_t i = 0; i < count; i++)
            for (size_t k = 0; k < member.count; k++)
                number_store(member.type, values->data + i * values->element_size + member.offset + k * size,
                             random_number(member.type, state));
    }
}

/* Flips a float's last bit. A round value, such as 0, 1 or infinity, may be a flag or an edge of a valid range, so
 * none is changed, and none is made. */
static void nudge(char *at, size_t size)
{
    unsigned char *lowest = (unsigned char *)at + (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0 : size - 1);
    if (*lowest > 1)
        *lowest ^= 1;
}

static void exchange(char *a, char *b, size_t size)
{
    char held[sizeof(double complex)];
    memcpy(held, a, size);
    memcpy(a, b, size);
    memcpy(b, held, size);
}

void fill_perturb(array *values, uint64_t *state)
{
    size_t count = array_count(values), stride = count / MOST_CHANGES + CHANGE_SPACING;
    if (!count)
        return;
    size_t first = random_next(state) % (count < stride ? count : stride);
    for (size_t m = 0; m < array_member_count(values); m++) {
        hl_field member = array_member(values, m);
        size_t size = hl_type_size(member.type);
        for (size_t i = first; i < count && member.count; i += stride) {
            char *at = values->data + i * values->element_size + member.offset;
            if (type_is_floating(member.type))
                nudge(at, type_is_complex(member.type) ? size / 2 : size);
            else if (values->type != HL_STRUCT && i + 1 < count)
                exchange(at, at + size, size); /* keeps the same values, and so their range */
        }
    }
}
