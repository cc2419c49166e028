/* The codec on a GPU, where a warp takes each block of the format. The text is C++, for NVRTC.
 *
 * All of a thread block's HL_THREADS threads call hl_encode and hl_decode, which begin and end with a barrier. Both
 * work in the GPU's own memory, so that packed data crosses the link in one wide copy with no dependent reads. `plain`
 * is aligned as its elements are, and `packed` to 16 bytes. */

template <int BYTES> struct hl_codec_types;
template <> struct hl_codec_types<1> {
    typedef unsigned char element;
    typedef unsigned value;
};
template <> struct hl_codec_types<2> {
    typedef unsigned short element;
    typedef unsigned value;
};
template <> struct hl_codec_types<4> {
    typedef unsigned element;
    typedef unsigned value;
};
template <> struct hl_codec_types<8> {
    typedef hl_codec_word element;
    typedef hl_codec_word value;
};

/* One warp's view of one block. A `value` may hold anything above the element's width. */
template <int BYTES> struct hl_codec_block {
    typedef typename hl_codec_types<BYTES>::element element;
    typedef typename hl_codec_types<BYTES>::value value;
    static constexpr unsigned WIDTH = 8 * BYTES, COLUMNS = HL_ROW_BYTES / BYTES;

    element *plain;
    unsigned rows, count, lane;

    HL_METHOD hl_codec_block(const char *window, unsigned bytes, unsigned block)
        : plain((element *)(window + block * HL_BLOCK_BYTES)), rows(hl_codec_rows(bytes, block)), count(rows * COLUMNS),
          lane((unsigned)HL_BLOCK_THREAD % 32)
    {
    }

    HL_METHOD value value_at(unsigned i, int steps) const
    {
        if (steps & HL_STEP_DELTA) {
            const unsigned later = i ? i : 1;
            return number_at(later, steps) - number_at(later - 1, steps);
        }
        return number_at(i, steps);
    }

    HL_METHOD value number_at(unsigned i, int steps) const
    {
        return WIDTH >= 32 && steps & HL_STEP_WHOLE ? (value)hl_codec_to_whole(plain[i], WIDTH) : plain[i];
    }

    HL_METHOD bool is_whole() const
    {
        hl_codec_word probed[HL_PROBES];
        HL_EACH_PROBE (i)
            probed[i] = plain[hl_codec_probe_at(i, count)];
        if (!hl_codec_seems_whole(probed, WIDTH))
            return false;
        bool broken = false;
        for (unsigned i = lane; i < count; i += 32)
            broken |= hl_codec_from_whole(hl_codec_to_whole(plain[i], WIDTH), WIDTH) != plain[i];
        return !hl_warp_any(broken);
    }

    HL_METHOD hl_block_header survey() const
    {
        int steps = is_whole() ? HL_STEP_WHOLE : 0;
        hl_codec_word probed[HL_PROBES], next[HL_PROBES];
        HL_EACH_PROBE (i) {
            probed[i] = number_at(hl_codec_probe_at(i, count), steps);
            next[i] = number_at(hl_codec_probe_at(i, count) + 1, steps);
        }
        const int choice = hl_codec_choose(probed, next, WIDTH);
        if (choice < 0)
            return hl_codec_raw_header(WIDTH);
        steps |= choice;

        const value first = value_at(0, steps);
        hl_spread spread = {0, 0, 0};
#pragma unroll 8
        for (unsigned i = lane; i < count; i += 32)
            hl_spread_add(&spread, value_at(i, steps) - first, WIDTH);
        for (int by = 16; by; by /= 2) {
            spread.least = min(spread.least, __shfl_xor_sync(~0u, spread.least, by));
            spread.most = max(spread.most, __shfl_xor_sync(~0u, spread.most, by));
            spread.ones |= __shfl_xor_sync(~0u, spread.ones, by);
        }
        return hl_codec_header(spread, first, choice ? probed[0] - first : 0, steps, WIDTH);
    }

    /* Each thread gathers the values that touch one packed element. */
    HL_METHOD void pack(element *packed, const hl_block_header header) const
    {
        const unsigned packed_count = hl_codec_packed_bytes(rows, header.bits, WIDTH) / BYTES;
        for (unsigned i = lane; i < packed_count; i += 32) {
            const unsigned start = i / COLUMNS * WIDTH;
            unsigned row = start / header.bits;
            value word = 0;
            for (int bit = (int)(row * header.bits - start); bit < (int)WIDTH && row < rows;
                 bit += header.bits, row++) {
                const element offset = value_at(row * COLUMNS + i % COLUMNS, header.steps) - (value)header.base;
                const value field = offset >> header.shift;
                word |= bit < 0 ? field >> -bit : field << bit;
            }
            packed[i] = (element)word;
        }
    }

    HL_METHOD value unpack_at(const element *packed, const hl_block_header &header, unsigned i) const
    {
        const unsigned start = i / COLUMNS * header.bits, bit = start % WIDTH;
        const element *word = packed + start / WIDTH * COLUMNS + i % COLUMNS;
        const bool wanted = i < count && header.bits;
        const value low = wanted ? word[0] : 0, high = wanted && bit + header.bits > WIDTH ? word[COLUMNS] : 0;
        const value mask = (value)(element)~0ULL >> (WIDTH - header.bits) % WIDTH;
        return (((low >> bit | high << (WIDTH - bit) % WIDTH) & mask) << header.shift) + (value)header.base;
    }

    HL_METHOD void unpack(const element *packed, const hl_block_header header) const
    {
        /* The loads of a batch are in flight together. */
        constexpr unsigned BATCH = 8;
        value sum = (value)header.before;
        for (unsigned start = 0; start < count; start += 32 * BATCH) {
            value values[BATCH];
#pragma unroll
            for (unsigned k = 0; k < BATCH; k++)
                values[k] = unpack_at(packed, header, start + 32 * k + lane);
#pragma unroll
            for (unsigned k = 0; k < BATCH; k++) {
                value number = values[k];
                if (header.steps & HL_STEP_DELTA && start + 32 * k < count) {
                    for (unsigned by = 1; by < 32; by *= 2) {
                        const value earlier = __shfl_up_sync(~0u, number, by);
                        number += lane >= by ? earlier : 0;
                    }
                    number += sum;
                    sum = __shfl_sync(~0u, number, 31);
                }
                if (WIDTH >= 32 && header.steps & HL_STEP_WHOLE)
                    number = (value)hl_codec_from_whole((int)number, WIDTH);
                if (start + 32 * k + lane < count)
                    plain[start + 32 * k + lane] = (element)number;
            }
        }
    }
};

template <int ELEMENT_BYTES> HL_FUNCTION void hl_decode(char *plain, const char *packed, unsigned bytes)
{
    typedef hl_codec_block<ELEMENT_BYTES> block;
    const unsigned thread = HL_BLOCK_THREAD, tail = bytes % HL_ROW_BYTES;
    hl_block_wait();
    for (unsigned b = thread / 32; b < hl_codec_blocks(bytes); b += HL_THREADS / 32) {
        const hl_block_header header = ((const hl_block_header *)packed)[b];
        block(plain, bytes, b).unpack((const typename block::element *)(packed + header.at), header);
    }
    for (unsigned i = thread; i < tail; i += HL_THREADS)
        plain[bytes - tail + i] = packed[hl_codec_tail_at(bytes) + i];
    hl_block_wait();
}

/* The packed length of the blocks from `first` up to `end`, for a whole warp. */
HL_FUNCTION unsigned hl_codec_span(const hl_block_header *headers, unsigned bytes, unsigned first, unsigned end,
                                   unsigned width)
{
    unsigned sum = 0;
    for (unsigned b = first + (unsigned)HL_BLOCK_THREAD % 32; b < end; b += 32)
        sum += hl_codec_packed_bytes(hl_codec_rows(bytes, b), headers[b].bits, width);
    for (int by = 16; by; by /= 2)
        sum += __shfl_xor_sync(~0u, sum, by);
    return sum;
}

/* Returns the packed length to every thread. */
template <int ELEMENT_BYTES> HL_FUNCTION unsigned hl_encode(char *packed, const char *plain, unsigned bytes)
{
    typedef hl_codec_block<ELEMENT_BYTES> block;
    const unsigned thread = HL_BLOCK_THREAD, tail = bytes % HL_ROW_BYTES, blocks = hl_codec_blocks(bytes);
    hl_block_header *headers = (hl_block_header *)packed;
    hl_block_wait();
    for (unsigned b = thread / 32; b < blocks; b += HL_THREADS / 32) {
        const hl_block_header header = block(plain, bytes, b).survey();
        if (thread % 32 == 0)
            headers[b] = header;
    }
    for (unsigned i = thread; hl_codec_tail_at(bytes) + i < hl_codec_rows_at(bytes); i += HL_THREADS)
        packed[hl_codec_tail_at(bytes) + i] = i < tail ? plain[bytes - tail + i] : 0;
    hl_block_wait();

    unsigned at = hl_codec_rows_at(bytes), counted = 0;
    for (unsigned b = thread / 32; b < blocks; counted = b, b += HL_THREADS / 32) {
        const hl_block_header header = headers[b];
        at += hl_codec_span(headers, bytes, counted, b, block::WIDTH);
        if (thread % 32 == 0)
            headers[b].at = at;
        block(plain, bytes, b).pack((typename block::element *)(packed + at), header);
    }
    at += hl_codec_span(headers, bytes, counted, blocks, block::WIDTH);
    hl_block_wait();
    return at;
}
