/* The packed format, and the choices that every encoder makes alike. The text is both C and C++.
 *
 * Plain data is cut into rows of 64 bytes, and the rows into blocks of 64; the last block may be shorter. Packed data
 * is
 *   - a header for each block,
 *   - the bytes that follow the last whole row, as they are, and then zeros up to a multiple of 64,
 *   - the packed rows of each block.
 *
 * A block's elements become *values* by the steps in its header's `steps`. Each value is stored as the `bits` bits of
 * (value - base) >> shift. A column of plain elements fills the same column of the packed rows, from the lowest bit of
 * the first row, so vector lanes and GPU threads never exchange bits. Arithmetic wraps at the element's width. */
#ifndef HL_CODEC_FORMAT_H
#define HL_CODEC_FORMAT_H

#ifdef __cplusplus
#define HL_CODEC_INLINE HL_FUNCTION
#define hl_codec_clz(x) __clzll((long long)(x))
#define HL_CODEC_UNROLL _Pragma("unroll")
#else
#include <string.h>
#define HL_CODEC_UNROLL _Pragma("GCC unroll 8")
#define HL_CODEC_INLINE static inline __attribute__((always_inline, unused))
#define hl_codec_clz(x) __builtin_clzll(x)
#endif

typedef unsigned long long hl_codec_word;

enum { HL_ROW_BYTES = 64, HL_BLOCK_ROWS = 64, HL_BLOCK_BYTES = HL_BLOCK_ROWS * HL_ROW_BYTES, HL_PROBES = 8 };

#define HL_EACH_PROBE(i) HL_CODEC_UNROLL for (unsigned i = 0; i < HL_PROBES; i++)

/* In the order that an encoder takes them. */
enum {
    HL_STEP_WHOLE = 1, /* the elements are floating-point numbers, and become the 32-bit integers that they equal */
    HL_STEP_DELTA = 2, /* each becomes its difference from the one before */
};

typedef struct hl_block_header {
    hl_codec_word base;
    hl_codec_word before; /* HL_STEP_DELTA: what precedes the first, chosen to make the first two differences equal */
    unsigned at;          /* of the packed rows, in bytes from the first header */
    unsigned char bits, shift, steps, unused;
} hl_block_header;

/* Values less the block's first one, read as signed. That suits signed and unsigned data alike. */
typedef struct hl_spread {
    long long least, most;
    hl_codec_word ones; /* every bit that some difference sets */
} hl_spread;

/* ---- Places ---- */

HL_CODEC_INLINE unsigned hl_codec_blocks(unsigned bytes)
{
    return (bytes / HL_ROW_BYTES + HL_BLOCK_ROWS - 1) / HL_BLOCK_ROWS;
}

HL_CODEC_INLINE unsigned hl_codec_rows(unsigned bytes, unsigned block)
{
    const unsigned left = bytes / HL_ROW_BYTES - block * HL_BLOCK_ROWS;
    return left < HL_BLOCK_ROWS ? left : (unsigned)HL_BLOCK_ROWS;
}

HL_CODEC_INLINE unsigned hl_codec_tail_at(unsigned bytes)
{
    return hl_codec_blocks(bytes) * (unsigned)sizeof(hl_block_header);
}

HL_CODEC_INLINE unsigned hl_codec_rows_at(unsigned bytes)
{
    return (hl_codec_tail_at(bytes) + bytes % HL_ROW_BYTES + HL_ROW_BYTES - 1) / HL_ROW_BYTES * HL_ROW_BYTES;
}

/* `width` is an element's number of bits, here and below. */
HL_CODEC_INLINE unsigned hl_codec_packed_bytes(unsigned rows, unsigned bits, unsigned width)
{
    return (rows * bits + width - 1) / width * HL_ROW_BYTES;
}

/* ---- Whole numbers ---- */

HL_CODEC_INLINE hl_codec_word hl_codec_from_whole(int whole, unsigned width)
{
    const float narrow = (float)whole;
    const double wide = whole;
    unsigned narrow_bits;
    hl_codec_word wide_bits;
    memcpy(&narrow_bits, &narrow, sizeof narrow);
    memcpy(&wide_bits, &wide, sizeof wide);
    return width == 32 ? narrow_bits : wide_bits;
}

/* 0 for what no int can hold. An element is whole if hl_codec_from_whole gives its bits back, which neither the
 * rounding mode nor the flushing of subnormals can change. */
HL_CODEC_INLINE int hl_codec_to_whole(hl_codec_word element, unsigned width)
{
    const unsigned narrow_bits = (unsigned)element & -(unsigned)((int)((unsigned)element & 0x7fffffff) < 0x4f000000);
    const hl_codec_word wide_bits = element & -(hl_codec_word)((int)(element >> 32 & 0x7fffffff) < 0x41e00000);
    float narrow;
    double wide;
    memcpy(&narrow, &narrow_bits, sizeof narrow);
    memcpy(&wide, &wide_bits, sizeof wide);
    return width == 32 ? (int)narrow : (int)wide;
}

/* ---- Choices ---- */

HL_CODEC_INLINE void hl_spread_add(hl_spread *spread, hl_codec_word difference, unsigned width)
{
    const long long number = (long long)(difference << (64 - width)) >> (64 - width);
    spread->least = number < spread->least ? number : spread->least;
    spread->most = number > spread->most ? number : spread->most;
    spread->ones |= (hl_codec_word)number;
}

HL_CODEC_INLINE unsigned hl_spread_shift(hl_spread spread)
{
    return spread.ones ? 63 - hl_codec_clz(spread.ones & -spread.ones) : 0;
}

HL_CODEC_INLINE unsigned hl_spread_bits(hl_spread spread)
{
    const hl_codec_word range = (hl_codec_word)spread.most - (hl_codec_word)spread.least;
    return range ? 64 - hl_codec_clz(range) - hl_spread_shift(spread) : 0;
}

HL_CODEC_INLINE int hl_codec_pays(unsigned bits, unsigned width)
{
    return bits <= width - width / 8;
}

/* Encoders look at this element and the next. The probes are uneven, so as not to keep step with periodic data. */
HL_CODEC_INLINE unsigned hl_codec_probe_at(unsigned probe, unsigned count)
{
    return (count - 2) * (probe * (probe + 29)) / 256;
}

/* Whether the probed elements are whole numbers, and not just zeros. */
HL_CODEC_INLINE int hl_codec_seems_whole(const hl_codec_word *probed, unsigned width)
{
    hl_codec_word any = 0;
    HL_EACH_PROBE (i) {
        if (width < 32 || hl_codec_from_whole(hl_codec_to_whole(probed[i], width), width) != probed[i])
            return 0;
        any |= probed[i];
    }
    return any != 0;
}

/* HL_STEP_DELTA or 0; or -1 if the probes alone show that the block will not shrink. */
HL_CODEC_INLINE int hl_codec_choose(const hl_codec_word *probed, const hl_codec_word *next, unsigned width)
{
    hl_spread values = {0, 0, 0}, deltas = {0, 0, 0};
    HL_EACH_PROBE (i) {
        hl_spread_add(&values, probed[i] - probed[0], width);
        hl_spread_add(&deltas, next[i] - probed[i] - (next[0] - probed[0]), width);
    }
    const unsigned value_bits = hl_spread_bits(values), delta_bits = hl_spread_bits(deltas);
    if (delta_bits + 2 <= value_bits && hl_codec_pays(delta_bits, width))
        return HL_STEP_DELTA;
    return hl_codec_pays(value_bits, width) ? 0 : -1;
}

HL_CODEC_INLINE hl_block_header hl_codec_raw_header(unsigned width)
{
    const hl_block_header header = {0, 0, 0, (unsigned char)width, 0, 0, 0};
    return header;
}

/* All but `at`. `first` is the block's first value. */
HL_CODEC_INLINE hl_block_header hl_codec_header(hl_spread spread, hl_codec_word first, hl_codec_word before, int steps,
                                                unsigned width)
{
    const hl_codec_word mask = ~0ULL >> (64 - width);
    hl_block_header header = hl_codec_raw_header(width);
    if (hl_codec_pays(hl_spread_bits(spread), width)) {
        header.base = (first + (hl_codec_word)spread.least) & mask;
        header.before = before & mask;
        header.bits = (unsigned char)hl_spread_bits(spread);
        header.shift = (unsigned char)hl_spread_shift(spread);
        header.steps = (unsigned char)steps;
    }
    return header;
}

#endif
