/* What generated code needs on a GPU. The lanes of a tile are LANES neighbouring threads of one block. */
#define HL_DISTINCT
#define HL_PHASES HL_FUNCTION
#define hl_keep_loop() (void)0
#define HL_UNROLL(times) HL_PRAGMA(unroll times)

#define hl_popcount(x) __popcll(x)
#define hl_clz(x) __clzll((hl_i64)(x))
#define hl_mulhi(a, b) __umul64hi(a, b)

HL_FUNCTION int hl_ctz(hl_u64 x)
{
    return x ? __ffsll((hl_i64)x) - 1 : 64;
}

HL_FUNCTION hl_u64 hl_bswap(hl_u64 x)
{
    return (hl_u64)__byte_perm((hl_u32)x, 0, 0x0123) << 32 | __byte_perm((hl_u32)(x >> 32), 0, 0x0123);
}

template <class T> HL_FUNCTION T hl_load_fixed(hl_ptr address)
{
    return __ldg((const T *)address);
}

template <class T> HL_FUNCTION T hl_load_bytes(hl_ptr address)
{
    T value;
    memcpy(&value, address, sizeof value);
    return value;
}

template <class T> HL_FUNCTION void hl_store_bytes(hl_ptr address, T value)
{
    memcpy(address, &value, sizeof value);
}

/* ---- Quotients and roots, correctly rounded where nothing on the way can overflow or underflow ---- */

HL_FUNCTION int hl_is_ordinary_root(float x)
{
    return (x >= 0x1p-100f) & (x <= 0x1p126f);
}

HL_FUNCTION float hl_ordinary_root(float x)
{
    const float inverse = hl_estimate_inverse_root(x), root = x * inverse;
    return fmaf(fmaf(-root, root, x), 0.5f * inverse, root);
}

HL_FUNCTION int hl_is_ordinary_quotient(float a, float b)
{
    const bool top = (hl_f32_bits(a) == 0) | (fabsf(a) >= 0x1p-60f);
    return top & (fabsf(b) >= 0x1p-60f) & (fabsf(a) <= 0x1p60f) & (fabsf(b) <= 0x1p60f);
}

HL_FUNCTION float hl_ordinary_quotient(float a, float b)
{
    const float rough = hl_estimate_inverse(b), inverse = fmaf(rough, fmaf(-b, rough, 1), rough),
                quotient = a * inverse;
    return fmaf(inverse, fmaf(-b, quotient, a), quotient);
}

/* ---- Tiles and lanes ---- */

/* Tiles are dealt to the blocks TOGETHER at a time, so that a short loop still uses every multiprocessor. */
template <int LANES, int TOGETHER> HL_FUNCTION int hl_tile_of(hl_u32 block, hl_u32 thread)
{
    const hl_u32 group = thread / LANES;
    return (int)((group / TOGETHER * HL_BLOCKS + block) * TOGETHER + group % TOGETHER);
}
#define HL_TILE(lanes, together) hl_tile_of<lanes, together>(HL_BLOCK, HL_BLOCK_THREAD)

template <int LANES> HL_FUNCTION int hl_lane()
{
    return (int)((hl_u32)HL_BLOCK_THREAD % LANES);
}

template <int LANES> HL_FUNCTION hl_u32 hl_lane_mask()
{
    return LANES >= 32 ? ~0U : ((1U << LANES % 32) - 1) << (hl_lane<32>() - hl_lane<LANES>());
}

template <int LANES> HL_FUNCTION void hl_sync_lanes()
{
    if (LANES <= 32)
        __syncwarp(hl_lane_mask<LANES>());
    else if (LANES == HL_THREADS)
        __syncthreads();
    else
        __barrier_sync_count(1 + (hl_u32)HL_BLOCK_THREAD / LANES, LANES);
}

/* For code in which a thread that faults goes to the last barrier while its warp waits at another. A warp's threads
 * must meet at one instruction. */
static __device__ __attribute__((noinline, unused)) int hl_one_barrier(hl_member *hl_self)
{
    return hl_barrier(hl_self);
}

/* ---- Reductions ---- */

#define HL_DEFINE_COMBINER(name, result)                             \
    struct hl_##name {                                               \
    };                                                               \
    template <class T> HL_FUNCTION T hl_combine(hl_##name, T a, T b) \
    {                                                                \
        return (T)(result);                                          \
    }
HL_DEFINE_COMBINER(sum, a + b)
HL_DEFINE_COMBINER(product, (a) * (b))
HL_DEFINE_COMBINER(least, b < a ? b : a)
HL_DEFINE_COMBINER(greatest, b > a ? b : a)
HL_DEFINE_COMBINER(bit_and, (a) & (b))
HL_DEFINE_COMBINER(bit_or, a | b)
HL_DEFINE_COMBINER(bit_xor, a ^ b)
HL_DEFINE_COMBINER(all, (a) && (b))
HL_DEFINE_COMBINER(any, a || b)

/* Combines lanes FROM apart or more, up to LANES. Both of a pair put the operands in one order, so that all lanes end
 * with the same bits, even where a NaN makes the order matter. */
template <class Combiner, int FROM, int LANES, class T> HL_FUNCTION T hl_butterfly(T value, hl_u32 mask)
{
    HL_UNROLL(5)
    for (int distance = FROM; distance < LANES; distance *= 2) {
        const T other = __shfl_xor_sync(mask, value, distance);
        value = hl_lane<32>() & distance ? hl_combine(Combiner(), other, value) : hl_combine(Combiner(), value, other);
    }
    return value;
}

template <class T> HL_FUNCTION T &hl_cell(hl_ptr cells, hl_u32 number)
{
    return *(T *)(cells + 8 * number);
}

/* `cells` has one for each warp of the block. */
template <class Combiner, int LANES, class T> HL_FUNCTION T hl_across(T value, hl_ptr cells)
{
    value = hl_butterfly < Combiner, 1, LANES < 32 ? LANES : 32 > (value, hl_lane_mask<LANES>());
    if (LANES <= 32)
        return value;
    const hl_u32 warps = LANES < 32 ? 1 : LANES / 32, warp = (hl_u32)HL_BLOCK_THREAD / 32;
    if (hl_lane<32>() == 0)
        hl_cell<T>(cells, warp) = value;
    hl_sync_lanes<LANES>();
    value = hl_cell<T>(cells, warp - warp % warps + hl_lane<32>() % warps);
    hl_sync_lanes<LANES>();
    return hl_butterfly<Combiner, 1, warps>(value, ~0U);
}

template <int LANES> HL_FUNCTION int hl_any_lane(int flag, hl_ptr cells)
{
    return LANES <= 32 ? __any_sync(hl_lane_mask<LANES>(), flag) : hl_across<hl_any, LANES>(flag, cells);
}

/* The lanes of a tile hold the same value, which counts once. */
template <class Combiner, int LANES, class T> HL_FUNCTION T hl_block_total(hl_ptr warp_cells)
{
    const int span = LANES < 32 ? 1 : LANES / 32, warps = HL_THREADS < 32 ? 1 : HL_THREADS / 32;
    return hl_butterfly<Combiner, span, warps>(hl_cell<T>(warp_cells, hl_lane<32>() % warps), ~0U);
}

/* A team's reduction is hl_contribute, a barrier, and hl_team_total, which gives every thread the total. */
template <class Combiner, int LANES, int BLOCKS, class T>
HL_FUNCTION T hl_contribute(T value, hl_ptr warp_cells, hl_ptr block_cells)
{
    value = hl_butterfly<Combiner, LANES, 32>(value, ~0U);
    if (hl_lane<32>() == 0)
        hl_cell<T>(warp_cells, (hl_u32)HL_BLOCK_THREAD / 32) = value;
    if (BLOCKS == 1)
        return value;
    __syncthreads();
    if (HL_BLOCK_THREAD < 32) {
        value = hl_block_total<Combiner, LANES, T>(warp_cells);
        if (HL_BLOCK_THREAD == 0)
            hl_cell<T>(block_cells, HL_BLOCK) = value;
    }
    return value;
}

template <class Combiner, int LANES, int BLOCKS, class T>
HL_FUNCTION T hl_team_total(T identity, hl_ptr warp_cells, hl_ptr block_cells)
{
    if (BLOCKS == 1)
        return hl_block_total<Combiner, LANES, T>(warp_cells);
    T value = identity;
    HL_UNROLL(8)
    for (hl_u32 first = 0; first < BLOCKS; first += 32)
        if (first + hl_lane<32>() < BLOCKS)
            value = hl_combine(Combiner(), value, hl_cell<T>(block_cells, first + hl_lane<32>()));
    return hl_butterfly<Combiner, 1, 32>(value, ~0U);
}

/* ---- Atomics ---- */

template <class T> HL_FUNCTION T hl_atomic_load(hl_ptr address, T)
{
    return *(volatile T *)address;
}

/* Bytes and halves are swapped within the word that holds them. */
template <class T> HL_FUNCTION T hl_atomic_swap_if(hl_ptr address, T expected, T value)
{
    if (sizeof(T) == 8)
        return (T)atomicCAS((hl_u64 *)address, (hl_u64)expected, (hl_u64)value);
    if (sizeof(T) == 4)
        return (T)atomicCAS((hl_u32 *)address, (hl_u32)expected, (hl_u32)value);
    const hl_u32 byte = (hl_u32)((hl_u64)address % 4), shift = 8 * byte;
    hl_u32 *word = (hl_u32 *)(address - byte);
    for (hl_u32 seen = *(volatile hl_u32 *)word, before;;) {
        if ((T)(seen >> shift) != expected)
            return (T)(seen >> shift);
        before = seen;
        seen = atomicCAS(word, before, before ^ (hl_u32)(expected ^ value) << shift);
        if (seen == before)
            return expected;
    }
}

#define HL_DEFINE_ATOMIC(name, operation)                          \
    template <class T> HL_FUNCTION T name(hl_ptr address, T value) \
    {                                                              \
        return operation((T *)address, value);                     \
    }
HL_DEFINE_ATOMIC(hl_atomic_exchange, atomicExch)
HL_DEFINE_ATOMIC(hl_atomic_add, atomicAdd)
HL_DEFINE_ATOMIC(hl_atomic_and, atomicAnd)
HL_DEFINE_ATOMIC(hl_atomic_or, atomicOr)
HL_DEFINE_ATOMIC(hl_atomic_xor, atomicXor)

/* The instruction flushes subnormals, which can neither matter nor result when the addend is this large. */
HL_FUNCTION float hl_atomic_add(hl_ptr address, float value)
{
    if (fabsf(value) >= 0x1p-100f)
        return atomicAdd((float *)address, value);
    for (hl_u32 seen = hl_atomic_load(address, 0U), before;;) {
        before = seen;
        seen = hl_atomic_swap_if(address, before, hl_f32_bits(hl_f32_from_bits(before) + value));
        if (seen == before)
            return hl_f32_from_bits(before);
    }
}

#define hl_fence() __threadfence()
#define hl_back_off() __nanosleep(200)
