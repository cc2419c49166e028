#include "samples.h"

#include <math.h>
#include <string.h>

typedef enum kind { RANGE, SORTED, WALK, WHOLE, WHOLE_SORTED, SHORT_MANTISSA, SPARSE, AWKWARD, KIND_COUNT } kind;

uint64_t sample_random(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

void sample_put(char *data, size_t i, int element_bytes, uint64_t bits)
{
    memcpy(data + i * element_bytes, &bits, element_bytes);
}

uint64_t sample_real(double number, int element_bytes)
{
    const float narrow = (float)number;
    uint64_t bits = 0;
    if (element_bytes == 8)
        memcpy(&bits, &number, sizeof number);
    else
        memcpy(&bits, &narrow, sizeof narrow);
    return bits;
}

size_t sample_length(uint64_t *state)
{
    const uint64_t choice = sample_random(state) % 64, any = sample_random(state), near = sample_random(state) % 3;
    if (choice == 0)
        return MOST_SAMPLE_BYTES - any % 20000;
    if (choice < 12)
        return any % 200;
    if (choice < 24)
        return (any % 130 + 1) * 64 - 1 + near;
    return choice < 36 ? (any % 4 + 1) * 4096 - 1 + near : any % 20000;
}

static uint64_t awkward(int element_bytes, uint64_t *state)
{
    static const double reals[] = {-0.0,   0.5,        -1.5,       0x1p31,  -0x1p31,  0x1p31 - 1, 0x1p31 - 128,
                                   0x1p24, 0x1p24 + 1, 0x1p32 + 1, -0x1p63, INFINITY, -INFINITY,  NAN};
    const uint64_t any = sample_random(state), sign = 1ULL << (8 * element_bytes - 1);
    const uint64_t signalling_nan = sample_real(INFINITY, element_bytes) | (any >> 44 | 1);
    const uint64_t patterns[] = {0, 1, ~0ULL, sign, sign - 1, sign + 1, any, signalling_nan, signalling_nan | sign};
    const uint64_t choice = sample_random(state);
    return choice & 1 ? patterns[choice / 2 % (sizeof patterns / sizeof *patterns)]
                      : sample_real(reals[choice / 2 % (sizeof reals / sizeof *reals)], element_bytes);
}

static void fill_stretch(char *data, size_t count, int element_bytes, uint64_t *state)
{
    const unsigned width = 8 * element_bytes, bits = sample_random(state) % (width + 1);
    const unsigned shift = sample_random(state) % 3 ? 0 : sample_random(state) % width;
    const uint64_t mask = bits ? ~0ULL >> (64 - bits) : 0;
    const kind made = sample_random(state) % KIND_COUNT;
    uint64_t base = sample_random(state) % 2 ? sample_random(state) : awkward(element_bytes, state) - mask / 2;
    double level = (double)(sample_random(state) % 2000) - 1000;
    for (size_t i = 0; i < count; i++) {
        const uint64_t any = sample_random(state), field = any & mask;
        uint64_t element;
        if (made == RANGE)
            element = base + (field << shift);
        else if (made == SORTED)
            element = base += field << shift;
        else if (made == WALK)
            element = base += field - mask / 2;
        else if (made == WHOLE)
            element = sample_real((double)(int32_t)(field - mask / 2), element_bytes);
        else if (made == WHOLE_SORTED)
            element = sample_real(level += (double)(field & 0xfff), element_bytes);
        else if (made == SHORT_MANTISSA)
            element = sample_real((double)(int32_t)any * 0x1p-20, element_bytes) >> shift << shift;
        else if (made == SPARSE)
            element = any % 50 ? 0 : field;
        else
            element = awkward(element_bytes, state);
        sample_put(data, i, element_bytes, element);
    }
    for (uint64_t outliers = sample_random(state) % 2 * (1 + count / 4000); count && outliers; outliers--) {
        const size_t places[] = {0, count - 1, sample_random(state) % count, sample_random(state) % count};
        const size_t place = places[sample_random(state) % 4];
        sample_put(data, place, element_bytes, awkward(element_bytes, state));
    }
}

void sample_fill(char *data, size_t bytes, int element_bytes, uint64_t *state)
{
    const size_t count = bytes / element_bytes;
    for (size_t done = 0; done < count;) {
        const size_t wanted = 1 + sample_random(state) % (30000 / element_bytes);
        const size_t stretch = wanted < count - done ? wanted : count - done;
        fill_stretch(data + done * element_bytes, stretch, element_bytes, state);
        done += stretch;
    }
    for (size_t i = count * element_bytes; i < bytes; i++)
        data[i] = (char)sample_random(state);
}
