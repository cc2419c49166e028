/* The host's codec, for one kind of vector. The file that includes this defines:
 *   CODEC, NAME                 the hl_codec to define, and its name
 *   TARGET                      the attribute that allows the instructions
 *   VECTOR_BYTES                16, 32 or 64
 *   store_past_cache(to, v)     for an aligned address
 *   fence()                     which orders those stores before later ones */
#include "codec/codec.h"
#include "codec/prelude/format.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/param.h>

#define INLINE TARGET static inline __attribute__((always_inline))
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define SIZED(name) JOIN(name##_, WIDTH)
#define ROW_VECTORS (HL_ROW_BYTES / VECTOR_BYTES)
#define EACH_VECTOR(v) _Pragma("GCC unroll 4") for (size_t v = 0; v < ROW_VECTORS; v++)

typedef long long vector __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));

/* Into the second-level cache, which can wait for more lines at once than the first. */
INLINE void prefetch(const char *address)
{
    __builtin_prefetch(address, 0, 2);
}

/* Loops prefetch ahead of themselves, so their start needs this. None prefetches past its data, where the lines may be
 * another thread's; near the end it names lines that it already has. */
INLINE void prefetch_start(const char *start, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += HL_ROW_BYTES)
        prefetch(start + at);
}

INLINE void copy_rows(char *to, const char *from, size_t rows, const char *ahead)
{
    for (size_t at = 0; at < rows * HL_ROW_BYTES; at += HL_ROW_BYTES) {
        prefetch(ahead + at);
        EACH_VECTOR (v)
            store_past_cache(to + at + v * VECTOR_BYTES, ((const vector *)(from + at))[v]);
    }
}

TARGET static void copy_unfenced(char *to, const char *from, size_t bytes, const char *ahead)
{
    const size_t head = MIN(bytes, -(uintptr_t)to % HL_ROW_BYTES), rows = (bytes - head) / HL_ROW_BYTES;
    const size_t done = head + rows * HL_ROW_BYTES;
    memcpy(to, from, head);
    copy_rows(to + head, from + head, rows, ahead);
    memcpy(to + done, from + done, bytes - done);
}

#define WIDTH 8
#include "codec/block.h"
#define WIDTH 16
#include "codec/block.h" // NOLINT(readability-duplicate-include)
#define WIDTH 32
#include "codec/block.h" // NOLINT(readability-duplicate-include)
#define WIDTH 64
#include "codec/block.h" // NOLINT(readability-duplicate-include)

static const struct {
    unsigned (*encode)(char *to, hl_block_header *described, const char *plain, size_t rows, const char *ahead);
    void (*decode)(char *plain, const char *packed, size_t rows, hl_block_header header, const char *ahead);
} by_element_bytes[] = {[1] = {encode_8, decode_8},
                        [2] = {encode_16, decode_16},
                        [4] = {encode_32, decode_32},
                        [8] = {encode_64, decode_64}};

TARGET static size_t encode(void *packed, const void *plain, size_t bytes, int element_bytes)
{
    if (!bytes)
        return 0;
    hl_block_header *headers = packed;
    const unsigned blocks = hl_codec_blocks(bytes), tail = bytes % HL_ROW_BYTES;
    unsigned at = hl_codec_rows_at(bytes);
    prefetch_start(plain, MIN(bytes, HL_BLOCK_BYTES));
    for (unsigned b = 0; b < blocks; b++) {
        const char *block = (const char *)plain + (size_t)b * HL_BLOCK_BYTES;
        const char *ahead = b + 1 < blocks ? block + HL_BLOCK_BYTES : block;
        __builtin_prefetch(&headers[MIN(b + 4, blocks)], 1);
        const unsigned length = by_element_bytes[element_bytes].encode((char *)packed + at, &headers[b], block,
                                                                       hl_codec_rows(bytes, b), ahead);
        headers[b].at = at;
        at += length;
    }
    memset(headers + blocks, 0, hl_codec_rows_at(bytes) - hl_codec_tail_at(bytes));
    memcpy(headers + blocks, (const char *)plain + bytes - tail, tail);
    fence();
    return at;
}

TARGET static void decode(void *plain, const void *packed, size_t bytes, int element_bytes)
{
    if (!bytes)
        return;
    const hl_block_header *headers = packed;
    const unsigned blocks = hl_codec_blocks(bytes), tail = bytes % HL_ROW_BYTES;
    prefetch_start(packed, MIN(bytes, HL_BLOCK_BYTES) / 4);
    for (unsigned b = 0; b < blocks; b++) {
        char *block = (char *)plain + (size_t)b * HL_BLOCK_BYTES;
        __builtin_prefetch(&headers[MIN(b + 4, blocks)]);
        /* Blocks that meet inside a cache line write it with ordinary stores. */
        if ((uintptr_t)plain % HL_ROW_BYTES && b + 2 < blocks)
            __builtin_prefetch(block + 2 * HL_BLOCK_BYTES, 1);
        by_element_bytes[element_bytes].decode(block, (const char *)packed + headers[b].at, hl_codec_rows(bytes, b),
                                               headers[b], (const char *)packed + headers[MIN(b + 1, blocks - 1)].at);
    }
    memcpy((char *)plain + bytes - tail, headers + blocks, tail);
    fence();
}

TARGET static void copy(void *to, const void *from, size_t bytes)
{
    enum { DISTANCE = 2048 };
    if (!bytes)
        return;
    /* The two parts meet at the start of a line. */
    const size_t last = MIN(bytes, DISTANCE + ((uintptr_t)to + bytes) % HL_ROW_BYTES), first = bytes - last;
    const char *source = from;
    prefetch_start(source, MIN(bytes, DISTANCE));
    if (first)
        copy_unfenced(to, source, first, source + DISTANCE);
    copy_unfenced((char *)to + first, source + first, last, source + first);
    fence();
}

const hl_codec CODEC = {NAME, encode, decode, copy};
