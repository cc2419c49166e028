/* What generated code needs in OpenCL C 1.2. The lanes of a tile are one thread, or all of a group's. */
typedef char hl_i8;
typedef short hl_i16;
typedef int hl_i32;
typedef long hl_i64;
typedef uchar hl_u8;
typedef ushort hl_u16;
typedef uint hl_u32;
typedef ulong hl_u64;
typedef float hl_f32;
typedef __global char *hl_ptr;
typedef __private char *hl_private_ptr;

#define HL_PHASES HL_FUNCTION
#define HL_ALIGN_16 __attribute__((aligned(16)))
#define HL_UNLIKELY(condition) (condition)
#define HL_PRAGMA(text) _Pragma(#text)
#define HL_UNROLL(times) HL_PRAGMA(unroll times)

/* ---- Memory, which any type may read ---- */

#define HL_AT(space, view, address) ((space view *)(address))->value
#define HL_DEFINE_VIEWS(type)                           \
    typedef struct __attribute__((may_alias)) {         \
        type value;                                     \
    } type##_aligned;                                   \
    typedef struct __attribute__((may_alias, packed)) { \
        type value;                                     \
    } type##_packed;
HL_DEFINE_VIEWS(hl_i8)
HL_DEFINE_VIEWS(hl_i16)
HL_DEFINE_VIEWS(hl_u8)
HL_DEFINE_VIEWS(hl_u16)
HL_DEFINE_VIEWS(hl_ptr)

/* ---- Arithmetic ---- */

#define hl_f32_from_bits(bits) as_float((uint)(bits))
#define hl_f64_from_bits(bits) as_double((ulong)(bits))
#define hl_f32_bits(value) as_uint(value)
#define hl_f64_bits(value) as_ulong(value)

#define hl_popcount(x) ((int)popcount(x))
#define hl_clz(x) ((int)clz(x))
#define hl_mulhi(a, b) mul_hi(a, b)
#define hl_bswap(x) as_ulong(as_uchar8(x).s76543210)
#define hl_nearbyint(x) rint(x)
#define hl_scalbn(x, exponent) ldexp(x, exponent)
#define hl_lrint(x) ((long)rint(x))
#define hl_lround(x) ((long)round(x))
#define hl_llrint hl_lrint
#define hl_llround hl_lround
#define hl_ilogb(x) ((x) == 0 ? HL_ILOGB_OF_ZERO : isnan(x) ? HL_ILOGB_OF_NAN : ilogb(x))

HL_FUNCTION int hl_ctz(ulong x)
{
    return (int)popcount(~x & (x - 1));
}

/* Where piece number `piece` of a loop starts. */
HL_FUNCTION ulong hl_cut(ulong trips, ulong piece, ulong pieces)
{
    return trips / pieces * piece + trips % pieces * piece / pieces;
}

/* ---- Tiles and lanes ---- */

#define HL_TILE(lanes, together) ((lanes) == 1 ? HL_BLOCK * HL_THREADS + HL_BLOCK_THREAD : HL_BLOCK)
#define hl_lane(lanes) ((lanes) == 1 ? 0 : HL_BLOCK_THREAD)
#define hl_sync_lanes(lanes) hl_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

/* ---- Reductions ---- */

enum { hl_sum, hl_product, hl_least, hl_greatest, hl_bit_and, hl_bit_or, hl_bit_xor, hl_all, hl_any };

/* A group's values are combined as a table of this many columns, and then across those. A round writes its first cells
 * after the last barrier of the round before, and its second cells after its own first, so two barriers are enough. */
#define HL_COLUMNS (HL_THREADS >= 128 ? 16 : HL_THREADS >= 16 ? 4 : 1)

/* `word` is an unsigned integer of the type's size. Sums and products are taken in `wrapping`. */
#define HL_DEFINE_NUMBER(type, word, wrapping)                                                                        \
    HL_DEFINE_VIEWS(type)                                                                                             \
    HL_FUNCTION type type##_min(type a, type b)                                                                       \
    {                                                                                                                 \
        return a < b ? a : b;                                                                                         \
    }                                                                                                                 \
    HL_FUNCTION type type##_max(type a, type b)                                                                       \
    {                                                                                                                 \
        return a > b ? a : b;                                                                                         \
    }                                                                                                                 \
    HL_FUNCTION type type##_combine(int combiner, type a, type b)                                                     \
    {                                                                                                                 \
        return combiner == hl_sum        ? (type)((wrapping)a + (wrapping)b)                                          \
               : combiner == hl_product  ? (type)((wrapping)a * (wrapping)b)                                          \
               : combiner == hl_least    ? type##_min(b, a)                                                           \
               : combiner == hl_greatest ? type##_max(b, a)                                                           \
               : combiner == hl_bit_and  ? (type)((word)a & (word)b)                                                  \
               : combiner == hl_bit_or   ? (type)((word)a | (word)b)                                                  \
               : combiner == hl_bit_xor  ? (type)((word)a ^ (word)b)                                                  \
               : combiner == hl_all      ? (type)(a != 0 && b != 0)                                                   \
                                         : (type)(a != 0 || b != 0);                                                       \
    }                                                                                                                 \
    HL_FUNCTION type type##_across(hl_member *hl_self, int combiner, int lanes, type value)                           \
    {                                                                                                                 \
        if (lanes == 1)                                                                                               \
            return value;                                                                                             \
        __local type##_aligned *first = (__local type##_aligned *)HL_CELLS;                                           \
        __local type##_aligned *second = (__local type##_aligned *)(HL_CELLS + HL_THREADS);                           \
        first[HL_BLOCK_THREAD].value = value;                                                                         \
        hl_group_barrier(CLK_LOCAL_MEM_FENCE);                                                                        \
        if (HL_BLOCK_THREAD < HL_COLUMNS) {                                                                           \
            for (int row = 1; row < HL_THREADS / HL_COLUMNS; row++)                                                   \
                value = type##_combine(combiner, value, first[row * HL_COLUMNS + HL_BLOCK_THREAD].value);             \
            second[HL_BLOCK_THREAD].value = value;                                                                    \
        }                                                                                                             \
        hl_group_barrier(CLK_LOCAL_MEM_FENCE);                                                                        \
        value = second[0].value;                                                                                      \
        for (int column = 1; column < HL_COLUMNS; column++)                                                           \
            value = type##_combine(combiner, value, second[column].value);                                            \
        return value;                                                                                                 \
    }                                                                                                                 \
    /* A team's reduction is this, a barrier, and the next. The lanes of a tile hold one value, which counts once. */ \
    HL_FUNCTION type type##_contribute(hl_member *hl_self, int combiner, int lanes, type value, hl_ptr of_blocks)     \
    {                                                                                                                 \
        value = type##_across(hl_self, combiner, HL_THREADS / lanes, value);                                          \
        if (HL_BLOCK_THREAD == 0)                                                                                     \
            HL_AT(__global, type##_aligned, of_blocks + 8 * HL_BLOCK) = value;                                        \
        return value;                                                                                                 \
    }                                                                                                                 \
    HL_FUNCTION type type##_team_total(hl_member *hl_self, int combiner, int lanes, type value, hl_ptr of_blocks)     \
    {                                                                                                                 \
        const int sharing = HL_BLOCKS > 8 ? HL_THREADS : 1;                                                           \
        for (int block = hl_lane(sharing); block < HL_BLOCKS; block += sharing)                                       \
            value = type##_combine(combiner, value, HL_AT(__global, type##_aligned, of_blocks + 8 * block));          \
        return type##_across(hl_self, combiner, sharing, value);                                                      \
    }
HL_DEFINE_NUMBER(hl_i32, uint, uint)
HL_DEFINE_NUMBER(hl_u32, uint, uint)
HL_DEFINE_NUMBER(hl_i64, ulong, ulong)
HL_DEFINE_NUMBER(hl_u64, ulong, ulong)
HL_DEFINE_NUMBER(hl_f32, uint, float)
#if HL_USES_DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double hl_f64;
HL_DEFINE_NUMBER(hl_f64, ulong, double)
#endif

/* ---- Atomics. A load is one too, since plain loads may come from a cache that other groups never reach. ---- */

#define HL_WORD(address) ((volatile __global uint *)(address))
#define hl_u32_atomic_load(address, like) atomic_or(HL_WORD(address), 0U)
#define hl_u32_atomic_exchange(address, value) atomic_xchg(HL_WORD(address), value)
#define hl_u32_atomic_add(address, value) atomic_add(HL_WORD(address), value)
#define hl_u32_atomic_and(address, value) atomic_and(HL_WORD(address), value)
#define hl_u32_atomic_or(address, value) atomic_or(HL_WORD(address), value)
#define hl_u32_atomic_xor(address, value) atomic_xor(HL_WORD(address), value)
#define hl_u32_atomic_swap_if(address, expected, value) atomic_cmpxchg(HL_WORD(address), expected, value)

/* Bytes and halves are swapped within the word that holds them. */
#define HL_DEFINE_NARROW_ATOMICS(type)                                                                        \
    HL_FUNCTION type type##_atomic_load(hl_ptr address, type like)                                            \
    {                                                                                                         \
        const uint byte = (uint)((size_t)address % 4);                                                        \
        return (type)(hl_u32_atomic_load(address - byte, 0) >> 8 * byte);                                     \
    }                                                                                                         \
    HL_FUNCTION type type##_atomic_swap_if(hl_ptr address, type expected, type value)                         \
    {                                                                                                         \
        const uint byte = (uint)((size_t)address % 4), shift = 8 * byte;                                      \
        uint seen = hl_u32_atomic_load(address - byte, 0), before = ~seen;                                    \
        while (seen != before && (type)(seen >> shift) == expected) {                                         \
            before = seen;                                                                                    \
            seen = hl_u32_atomic_swap_if(address - byte, before, before ^ (uint)(expected ^ value) << shift); \
        }                                                                                                     \
        return (type)(seen >> shift);                                                                         \
    }
HL_DEFINE_NARROW_ATOMICS(hl_u8)
HL_DEFINE_NARROW_ATOMICS(hl_u16)

#if HL_USES_WIDE_ATOMICS
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#define HL_WIDE_WORD(address) ((volatile __global ulong *)(address))
#define hl_u64_atomic_load(address, like) atom_or(HL_WIDE_WORD(address), 0UL)
#define hl_u64_atomic_exchange(address, value) atom_xchg(HL_WIDE_WORD(address), value)
#define hl_u64_atomic_add(address, value) atom_add(HL_WIDE_WORD(address), value)
#define hl_u64_atomic_and(address, value) atom_and(HL_WIDE_WORD(address), value)
#define hl_u64_atomic_or(address, value) atom_or(HL_WIDE_WORD(address), value)
#define hl_u64_atomic_xor(address, value) atom_xor(HL_WIDE_WORD(address), value)
#define hl_u64_atomic_swap_if(address, expected, value) atom_cmpxchg(HL_WIDE_WORD(address), expected, value)
#endif
