#include "codec/codec.h"
#include "codec/prelude/format.h"
#include "samples.h"

#include <fenv.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ROOM = 2 * MOST_SAMPLE_BYTES, MARGIN = 128, UNTOUCHED = 0x5a };

/* Each buffer ends where an inaccessible page begins. */
static char *source_end, *packed_end, *restored_end;

static char *guarded_end(void)
{
    const size_t page = (size_t)getpagesize();
    char *start = mmap(NULL, ROOM + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(start, MAP_FAILED);
    assert_int_equal(mprotect(start + ROOM, page, PROT_NONE), 0);
    return start + ROOM;
}

static int map_buffers(void **state)
{
    (void)state;
    source_end = guarded_end();
    packed_end = guarded_end();
    restored_end = guarded_end();
    return 0;
}

static char *blank_destination(size_t bytes, size_t gap)
{
    char *restored = restored_end - gap - bytes;
    memset(restored - MARGIN, UNTOUCHED, MARGIN + bytes + gap);
    return restored;
}

static void assert_restored(const char *restored, const char *source, size_t bytes)
{
    if (memcmp(restored, source, bytes) != 0)
        assert_memory_equal(restored, source, bytes);
    for (const char *at = restored - MARGIN; at < restored; at++)
        assert_int_equal(*at, UNTOUCHED);
    for (const char *at = restored + bytes; at < restored_end; at++)
        assert_int_equal(*at, UNTOUCHED);
}

/* Checks every implementation, and returns the packed length. */
static size_t round_trip(const char *source, size_t bytes, int element_bytes, size_t gap)
{
    static _Alignas(64) char expected[ROOM];
    const size_t length = hl_codec_get(0)->encode(expected, source, bytes, element_bytes);
    assert_in_range(length, 0, hl_codec_bound(bytes));
    assert_int_equal(length % 64, 0);
    const hl_codec *codec;
    for (int rank = 0; (codec = hl_codec_get(rank)); rank++) {
        char *packed = packed_end - length, *restored = blank_destination(bytes, gap);
        memset(packed, rank, length);
        assert_int_equal(codec->encode(packed, source, bytes, element_bytes), length);
        if (memcmp(packed, expected, length) != 0)
            fail_msg("%s packs %zu bytes of %d-byte elements differently", codec->name, bytes, element_bytes);
        codec->decode(restored, packed, bytes, element_bytes);
        assert_restored(restored, source, bytes);
    }
    return length;
}

static void run_samples(uint64_t seed, int count)
{
    for (int trial = 0; trial < count; trial++) {
        const int element_bytes = 1 << trial % 4;
        const size_t bytes = sample_length(&seed), gap = sample_random(&seed) % 2 * (sample_random(&seed) % 64);
        char *source = source_end - bytes - sample_random(&seed) % 2 * gap;
        sample_fill(source, bytes, element_bytes, &seed);
        round_trip(source, bytes, element_bytes, gap);
    }
}

static void every_bit_pattern_survives(void **state)
{
    (void)state;
    run_samples(1, 8000);
}

static void rounding_mode_changes_nothing(void **state)
{
    (void)state;
    const int modes[] = {FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO, FE_TONEAREST};
    for (int i = 0; i < 4; i++) {
        assert_int_equal(fesetround(modes[i]), 0);
        run_samples(2 + i, 400);
    }
}

static void copies_are_exact(void **state)
{
    (void)state;
    uint64_t seed = 7;
    for (int trial = 0; trial < 500; trial++) {
        const size_t bytes = sample_length(&seed);
        sample_fill(source_end - bytes, bytes, 8, &seed);
        for (int rank = 0; hl_codec_get(rank); rank++) {
            char *restored = blank_destination(bytes, trial % 64);
            hl_codec_get(rank)->copy(restored, source_end - bytes, bytes);
            assert_restored(restored, source_end - bytes, bytes);
        }
    }
}

/* ---- How well it shrinks ---- */

enum { BYTES = 8 * HL_BLOCK_BYTES, HEADERS = 8 * sizeof(hl_block_header) };

#define FILL(element_bytes, element)                             \
    for (size_t i = 0; i < BYTES / (size_t)(element_bytes); i++) \
    sample_put(source_end - BYTES, i, element_bytes, element)

static void assert_bits(int element_bytes, int bits)
{
    assert_int_equal(round_trip(source_end - BYTES, BYTES, element_bytes, 0),
                     HEADERS + BYTES / 8 / element_bytes * bits);
}

/* Both ends of the range come up in every block. */
static uint64_t field(int bits, size_t i, uint64_t *seed)
{
    const uint64_t most = bits ? ~0ULL >> (64 - bits) : 0;
    return i % 256 == 5 ? 0 : i % 256 == 9 ? most : sample_random(seed) & most;
}

static void each_width_takes_its_bits(void **state)
{
    (void)state;
    uint64_t seed = 8;
    for (int size = 1; size <= 8; size *= 2)
        for (int bits = 0; bits <= 8 * size; bits++) {
            /* Around zero, and around the step from the greatest signed number to the least. */
            const uint64_t half = bits ? 1ULL << (bits - 1) : 0, bases[] = {0, -half, (1ULL << (8 * size - 1)) - half};
            for (int b = 0; b < 3; b++) {
                FILL(size, bases[b] + field(bits, i, &seed));
                /* Eight probes may favour differences, which take one more bit. */
                const size_t length = round_trip(source_end - BYTES, BYTES, size, 0);
                const size_t per_bit = BYTES / 8 / size,
                             least = HEADERS + per_bit * (bits > 7 * size ? 8 * size : bits);
                assert_in_range(length, least, least + per_bit / 4);
            }
        }
}

static void structure_is_found(void **state)
{
    (void)state;
    uint64_t seed = 9, sum = 0;
    FILL(4, sum += field(4, i, &seed));
    assert_bits(4, 4);
    FILL(8, 1700000000000000000 + 1000 * i);
    assert_bits(8, 0);
    FILL(4, field(12, i, &seed) << 20);
    assert_bits(4, 12);
    FILL(4, field(12, i, &seed) << 8 | 0x55);
    assert_bits(4, 12);
    for (int size = 4; size <= 8; size += 4) {
        FILL(size, sample_real((double)field(12, i, &seed) - 2048, size));
        assert_bits(size, 12);
        FILL(size, sample_real((double)i, size));
        assert_bits(size, 0);
        FILL(size, sample_real(1 + (double)field(7, i, &seed) / 128, size));
        assert_bits(size, 7);
        FILL(size, sample_real(-0.0, size));
        assert_bits(size, 0);
    }
}

static void an_outlier_costs_only_its_block(void **state)
{
    (void)state;
    uint64_t seed = 10;
    FILL(4, i == 3000 ? 0x80000000 : field(8, i, &seed));
    assert_int_equal(round_trip(source_end - BYTES, BYTES, 4, 0), HEADERS + 7 * HL_BLOCK_BYTES / 4 + HL_BLOCK_BYTES);
}

static void the_bound_is_tight_and_never_falls(void **state)
{
    (void)state;
    for (size_t bytes = 1; bytes < 100000; bytes++)
        assert_in_range(hl_codec_bound(bytes), hl_codec_bound(bytes - 1), bytes + bytes * 6 / 1000 + 192);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_bit_pattern_survives),
        cmocka_unit_test(rounding_mode_changes_nothing),
        cmocka_unit_test(copies_are_exact),
        cmocka_unit_test(each_width_takes_its_bits),
        cmocka_unit_test(structure_is_found),
        cmocka_unit_test(an_outlier_costs_only_its_block),
        cmocka_unit_test(the_bound_is_tight_and_never_falls),
    };
    return cmocka_run_group_tests(tests, map_buffers, NULL);
}
