/* Passing mirrors between blocks with no barrier. Every four bytes travel in one atomic word with the number of their
 * round, so a reader needs nothing but the word itself. Mirrors start the block's shared memory.
 *
 * Rounds alternate between two sets of words. Each block also says that it has joined a round, and no block leaves a
 * round before all have joined it; so nobody still reads a set by the time that it is written again. */

/* After this many rounds the words are cleared, so that an old one can never pass for new. */
#define HL_ROUNDS 16384

#define HL_SET_WORDS (HL_MIRROR_BYTES / 4 + HL_BLOCKS)
#define HL_WORDS ((hl_word *)(HL_KEPT + 128))
#define HL_SET(round) (HL_WORDS + (round) % 2 * HL_SET_WORDS)

HL_FUNCTION void hl_send(hl_word *word, hl_u32 bits, hl_u32 round)
{
    hl_device_store(word, (hl_word)round << 32 | bits);
}

#define hl_publish(offset, bits, round) hl_send(HL_SET(round) + (offset) / 4, bits, round)

/* ROLL_CALL is false where every block sends some of the round's words anyway. */
template <bool ROLL_CALL> HL_FUNCTION hl_u32 hl_join(hl_member *hl_self, hl_u32 last)
{
    hl_u32 round = last + 1;
    if (HL_UNLIKELY(round == HL_ROUNDS)) {
        hl_barrier(hl_self);
        for (int i = HL_BLOCK * HL_THREADS + HL_BLOCK_THREAD; i < 2 * HL_SET_WORDS; i += HL_BLOCKS * HL_THREADS)
            hl_device_store(HL_WORDS + i, 0);
        hl_barrier(hl_self);
        round = 1;
    }
    if (ROLL_CALL && HL_BLOCK_THREAD == 0)
        hl_send(HL_SET(round) + HL_MIRROR_BYTES / 4 + HL_BLOCK, 0, round);
    return round;
}

/* One thread's words of a run, and of the runs after it. All are asked for before any is looked at. */
template <int WORDS, bool STORED, class Rest> struct hl_runs {
    hl_u32 first;
    Rest rest;
    hl_word held[(WORDS + HL_THREADS - 1) / HL_THREADS];

    HL_METHOD bool has(int row) const
    {
        return (row + 1) * HL_THREADS <= WORDS || row * HL_THREADS + HL_BLOCK_THREAD < WORDS;
    }

    HL_METHOD bool lacks(int row, hl_u32 round) const
    {
        return has(row) && (hl_u32)(held[row] >> 32) != round;
    }

    HL_METHOD bool read(const hl_word *set, hl_u32 round)
    {
        HL_UNROLL(32)
        for (int row = 0; row * HL_THREADS < WORDS; row++)
            if (lacks(row, round))
                held[row] = hl_device_load(set + first + row * HL_THREADS);
        bool lacking = rest.read(set, round);
        HL_UNROLL(32)
        for (int row = 0; row * HL_THREADS < WORDS; row++)
            lacking |= lacks(row, round);
        return lacking;
    }

    HL_METHOD void store(hl_u32 *mirrors) const
    {
        HL_UNROLL(32)
        for (int row = 0; STORED && row * HL_THREADS < WORDS; row++)
            if (has(row))
                mirrors[first + row * HL_THREADS] = (hl_u32)held[row];
        rest.store(mirrors);
    }
};

struct hl_no_run {
    HL_METHOD bool read(const hl_word *, hl_u32)
    {
        return false;
    }

    HL_METHOD void store(hl_u32 *) const
    {
    }
};

template <int WORDS, bool STORED = true, class Rest>
HL_FUNCTION hl_runs<WORDS, STORED, Rest> hl_run(hl_u32 offset, Rest rest)
{
    return {offset / 4 + HL_BLOCK_THREAD, rest, {}};
}
#define hl_roll_call() hl_run<HL_BLOCKS, false>(HL_MIRROR_BYTES, hl_no_run())

/* A read that comes too early holds up the writes to its line, and then has to be made again. */
#define HL_SETTLING_CYCLES 300

template <class Runs> HL_FUNCTION void hl_gather(hl_member *hl_self, hl_u32 round, Runs runs)
{
    __syncthreads();
    for (const hl_u32 start = (hl_u32)clock64(); (hl_u32)clock64() - start < HL_SETTLING_CYCLES;)
        hl_spin();
    while (runs.read(HL_SET(round), round))
        hl_spin();
    runs.store((hl_u32 *)HL_SHARED);
    __syncthreads();
}

/* Between a mirror and the array that it stands for, by all of a block's threads. Both are aligned to 16 bytes. */
template <int BYTES> HL_FUNCTION void hl_copy_mirror(hl_ptr to, hl_ptr from)
{
    HL_UNROLL(4)
    for (int at = 16 * HL_BLOCK_THREAD; at < BYTES / 16 * 16; at += 16 * HL_THREADS)
        *(hl_pair *)(to + at) = *(const hl_pair *)(from + at);
    if (HL_BLOCK_THREAD < BYTES % 16)
        to[BYTES / 16 * 16 + HL_BLOCK_THREAD] = from[BYTES / 16 * 16 + HL_BLOCK_THREAD];
}
