/* Seeded data of many kinds, for the codec's tests. */
#ifndef TESTS_CODEC_SAMPLES_H
#define TESTS_CODEC_SAMPLES_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

enum { MOST_SAMPLE_BYTES = 160 * 1024 };

uint64_t sample_random(uint64_t *state);

/* The low `element_bytes` of `bits` become element `i`. */
void sample_put(char *data, size_t i, int element_bytes, uint64_t bits);

/* The bits of a float or, for 8 bytes, of a double. */
uint64_t sample_real(double number, int element_bytes);

/* Mostly short, and often at or next to the end of a row or a block. */
size_t sample_length(uint64_t *state);

/* Stretches of different kinds, with rare awkward elements among them. */
void sample_fill(char *data, size_t bytes, int element_bytes, uint64_t *state);

#endif
