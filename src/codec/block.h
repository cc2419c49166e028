/* The host's code for one block. window.h includes this once for each WIDTH of element, in bits. */

#define element SIZED(element)
#define number SIZED(number)
#define elements SIZED(elements)
#define COLUMNS (HL_ROW_BYTES * 8 / WIDTH)
#define LANES (VECTOR_BYTES * 8 / WIDTH)

typedef JOIN(JOIN(uint, WIDTH), _t) element __attribute__((aligned(1), may_alias));
typedef JOIN(JOIN(int, WIDTH), _t) number;
typedef JOIN(JOIN(uint, WIDTH), _t) elements __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));

/* False if some element is not a whole number. */
INLINE bool SIZED(to_whole)(element *restrict to, const element *restrict from, size_t count)
{
    element broken = 0;
    for (size_t i = 0; i < count; i++) {
        const int whole = hl_codec_to_whole(from[i], WIDTH);
        broken |= (element)hl_codec_from_whole(whole, WIDTH) ^ from[i];
        to[i] = (element)whole;
    }
    return !broken;
}

INLINE void SIZED(to_deltas)(element *restrict to, const element *restrict from, size_t count)
{
    for (size_t i = 1; i < LANES; i++)
        to[i] = from[i] - from[i - 1];
    to[0] = to[1];
    for (size_t i = LANES; i < count; i += LANES)
        *(elements *)(to + i) = *(const elements *)(from + i) - *(const elements *)(from + i - 1);
}

/* C has no minimum of vectors, so this is a plain loop for the compiler to vectorise. */
INLINE hl_spread SIZED(measure)(const element *values, size_t rows, const char *ahead)
{
    const element first = values[0];
    number least[LANES] = {0}, most[LANES] = {0}, ones[LANES] = {0};
    for (size_t row = 0; row < rows; row++) {
        prefetch(ahead + row * (HL_ROW_BYTES / 2));
        EACH_VECTOR (v)
            for (size_t i = 0; i < LANES; i++) {
                const number difference = (number)(values[row * COLUMNS + v * LANES + i] - first);
                least[i] = MIN(least[i], difference);
                most[i] = MAX(most[i], difference);
                ones[i] |= difference;
            }
    }
    number lowest = 0, highest = 0, all = 0;
    for (size_t i = 0; i < LANES; i++) {
        lowest = MIN(lowest, least[i]);
        highest = MAX(highest, most[i]);
        all |= ones[i];
    }
    return (hl_spread){lowest, highest, (element)all};
}

/* For fewer bits than an element has. */
INLINE void SIZED(pack)(char *to, const element *values, size_t rows, hl_block_header header, const char *ahead)
{
    const elements *from = (const elements *)values;
    elements words[ROW_VECTORS] = {0}, fields[ROW_VECTORS];
    int filled = 0;
    for (size_t row = 0; row < rows; row++) {
        prefetch(ahead + row * (HL_ROW_BYTES / 2));
        EACH_VECTOR (v) {
            fields[v] = (*from++ - (element)header.base) >> header.shift;
            words[v] |= fields[v] << filled;
        }
        filled += header.bits;
        if (filled >= WIDTH) {
            filled -= WIDTH;
            EACH_VECTOR (v) {
                store_past_cache(to + v * VECTOR_BYTES, (vector)words[v]);
                words[v] = fields[v] >> (header.bits - filled);
            }
            to += HL_ROW_BYTES;
        }
    }
    if (filled)
        EACH_VECTOR (v)
            store_past_cache(to + v * VECTOR_BYTES, (vector)words[v]);
}

INLINE void SIZED(probe)(hl_codec_word *probed, const element *from, size_t count)
{
    HL_EACH_PROBE (i)
        probed[i] = from[hl_codec_probe_at(i, count)];
}

/* Returns the length of the packed rows. The two passes over the block each prefetch half of the block at `ahead`, so
 * that memory is never idle. */
TARGET static unsigned SIZED(encode)(char *to, hl_block_header *described, const char *plain, size_t rows,
                                     const char *ahead)
{
    _Alignas(HL_ROW_BYTES) element wholes[HL_BLOCK_ROWS * COLUMNS], deltas[HL_BLOCK_ROWS * COLUMNS];
    const size_t count = rows * COLUMNS;
    const element *values = (const element *)plain;
    hl_codec_word probed[HL_PROBES], next[HL_PROBES];
    int steps = 0;

    SIZED(probe)(probed, values, count);
    if (hl_codec_seems_whole(probed, WIDTH) && SIZED(to_whole)(wholes, values, count)) {
        steps = HL_STEP_WHOLE;
        values = wholes;
        SIZED(probe)(probed, values, count);
    }
    SIZED(probe)(next, values + 1, count);
    const int choice = hl_codec_choose(probed, next, WIDTH);
    if (choice == HL_STEP_DELTA) {
        SIZED(to_deltas)(deltas, values, count);
        values = deltas;
    }

    hl_block_header header = hl_codec_raw_header(WIDTH);
    if (choice >= 0)
        header = hl_codec_header(SIZED(measure)(values, rows, ahead), values[0], choice ? probed[0] - values[0] : 0,
                                 steps | choice, WIDTH);
    *described = header;
    if (header.bits == WIDTH)
        copy_rows(to, plain, rows, ahead);
    else
        SIZED(pack)(to, values, rows, header, ahead + HL_BLOCK_BYTES / 2);
    return hl_codec_packed_bytes(rows, header.bits, WIDTH);
}

INLINE void SIZED(unpack)(element *values, const char *packed, size_t rows, hl_block_header header, const char *ahead)
{
    elements *to = (elements *)values;
    const element mask = (element)((1ULL << header.bits) - 1);
    for (size_t row = 0; row < rows; row++) {
        const int bit = (int)(row * header.bits % WIDTH);
        const elements *words = (const elements *)(packed + row * header.bits / WIDTH * HL_ROW_BYTES);
        prefetch(ahead + ((const char *)words - packed));
        EACH_VECTOR (v) {
            elements field = header.bits ? words[v] >> bit : (elements){0};
            if (bit + header.bits > WIDTH)
                field |= words[ROW_VECTORS + v] << (WIDTH - bit);
            *to++ = ((field & mask) << header.shift) + (element)header.base;
        }
    }
}

TARGET static void SIZED(decode)(char *plain, const char *packed, size_t rows, hl_block_header header,
                                 const char *ahead)
{
    if (header.bits == WIDTH) {
        copy_unfenced(plain, packed, rows * HL_ROW_BYTES, ahead);
        return;
    }
    _Alignas(HL_ROW_BYTES) element values[HL_BLOCK_ROWS * COLUMNS];
    const size_t count = rows * COLUMNS;
    SIZED(unpack)(values, packed, rows, header, ahead);
    if (header.steps & HL_STEP_DELTA) {
        element sum = (element)header.before;
#pragma GCC unroll 8
        for (size_t i = 0; i < count; i++)
            values[i] = sum += values[i];
    }
    if (WIDTH >= 32 && header.steps & HL_STEP_WHOLE)
        for (size_t i = 0; i < count; i++)
            values[i] = (element)hl_codec_from_whole((int)values[i], WIDTH);
    copy_unfenced(plain, (const char *)values, rows * HL_ROW_BYTES, (const char *)values);
}

#undef element
#undef number
#undef elements
#undef COLUMNS
#undef LANES
#undef WIDTH
