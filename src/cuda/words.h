/* Moves eager bytes, which the GPU reads or writes at the same time: no 8-byte word is ever split, as memcpy may.
 * Addresses in the mailbox and sizes are multiples of 16. */
#ifndef HL_CUDA_WORDS_H
#define HL_CUDA_WORDS_H

#include "cuda/prelude/protocol.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { HL_PAIR = 16, HL_CACHE_LINE = 64 };

/* Acquire: the kernel has read the request by the time that it replies, so the request may then be overwritten. */
static inline uint64_t hl_word_load(const char *from)
{
    return __atomic_load_n((const uint64_t *)from, __ATOMIC_ACQUIRE);
}

/* ThreadSanitizer does not know that a vector is atomic word by word. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)

#include <emmintrin.h>

static inline void hl_pair_put(char *to, const void *from, bool streaming)
{
    if (streaming)
        _mm_stream_si128((__m128i *)to, _mm_loadu_si128(from));
    else
        _mm_store_si128((__m128i *)to, _mm_loadu_si128(from));
}

/* Orders streaming stores before later ones. */
static inline void hl_streaming_fence(void)
{
    _mm_sfence();
}

/* Copies a cache line's worth, unless some word of it may still be blank. */
static inline bool hl_line_take(char *to, const char *from)
{
    const volatile __m128i *line = (const volatile __m128i *)from;
    const __m128i blank = _mm_set1_epi64x((long long)HL_BLANK), a = line[0], b = line[1], c = line[2], d = line[3];
    if (_mm_movemask_epi8(_mm_cmpeq_epi32(a, blank) | _mm_cmpeq_epi32(b, blank) | _mm_cmpeq_epi32(c, blank) |
                          _mm_cmpeq_epi32(d, blank)))
        return false;
    _mm_storeu_si128((__m128i *)to, a);
    _mm_storeu_si128((__m128i *)to + 1, b);
    _mm_storeu_si128((__m128i *)to + 2, c);
    _mm_storeu_si128((__m128i *)to + 3, d);
    return true;
}

/* Pushes a line out to the shared cache, where the GPU reaches it sooner. Older processors do nothing. */
static inline void hl_line_demote(const char *line)
{
    __asm__ volatile("cldemote %0" : : "m"(*line));
}

static inline void hl_spin_pause(void)
{
    _mm_pause();
}

#else

/* Release: the kernel that sees any word of a request must also see the blanks written before it. */
static inline void hl_pair_put(char *to, const void *from, bool streaming)
{
    (void)streaming;
    uint64_t words[2];
    memcpy(words, from, sizeof words);
    __atomic_store_n((uint64_t *)to, words[0], __ATOMIC_RELEASE);
    __atomic_store_n((uint64_t *)to + 1, words[1], __ATOMIC_RELEASE);
}

static inline void hl_streaming_fence(void)
{
}

static inline bool hl_line_take(char *to, const char *from)
{
    uint64_t words[HL_CACHE_LINE / sizeof(uint64_t)];
    for (size_t i = 0; i < HL_CACHE_LINE / sizeof *words; i++)
        if ((words[i] = hl_word_load(from + i * sizeof *words)) == HL_BLANK)
            return false;
    memcpy(to, words, sizeof words);
    return true;
}

static inline void hl_line_demote(const char *line)
{
    (void)line;
}

static inline void hl_spin_pause(void)
{
}

#endif
#endif
