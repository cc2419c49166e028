/* What generated code needs on a CPU. */

/* glibc declares its vector math only to programs that ask for fast math. Nothing else of that is wanted. */
#define __FAST_MATH__ 1
#include <math.h>
#undef __FAST_MATH__

#include <sched.h>

#ifdef __clang__
/* clang would keep what a restrict pointer reaches in registers across a barrier. */
#define HL_DISTINCT
#define HL_INDEPENDENT HL_PRAGMA(clang loop vectorize(assume_safety))
#else
#define HL_DISTINCT restrict
#define HL_INDEPENDENT HL_PRAGMA(GCC ivdep)
#endif
#define HL_UNROLL(times) HL_PRAGMA(GCC unroll times)
#define HL_PHASES static __attribute__((noinline)) /* inlining it would lose `restrict` */

/* The library's own are calls, which stop a loop from being vectorised. */
#define HL_DEFINE_EXTREME(name, type, better) \
    HL_FUNCTION type name(type a, type b)     \
    {                                         \
        const type pick = a better b ? a : b; \
        return b != b ? a : pick;             \
    }
HL_DEFINE_EXTREME(hl_fminf, float, <)
HL_DEFINE_EXTREME(hl_fmaxf, float, >)
HL_DEFINE_EXTREME(hl_fmin, double, <)
HL_DEFINE_EXTREME(hl_fmax, double, >)
#define fminf hl_fminf
#define fmaxf hl_fmaxf
#define fmin hl_fmin
#define fmax hl_fmax

#define hl_popcount(x) __builtin_popcountll(x)
#define hl_bswap(x) __builtin_bswap64(x)
#define hl_mulhi(a, b) (hl_u64)((unsigned __int128)(a) * (b) >> 64)

HL_FUNCTION int hl_clz(hl_u64 x)
{
    return x ? __builtin_clzll(x) : 64;
}

HL_FUNCTION int hl_ctz(hl_u64 x)
{
    return x ? __builtin_ctzll(x) : 64;
}

/* Where piece number `piece` of a loop starts. Long pieces are whole vectors, and so seldom share a cache line. */
HL_FUNCTION hl_u64 hl_cut(hl_u64 trips, hl_u64 piece, hl_u64 pieces)
{
    if (piece == 0 || piece == pieces)
        return piece ? trips : 0;
    const hl_u64 start = trips / pieces * piece + trips % pieces * piece / pieces;
    return trips >= 256 * pieces ? start & ~15ULL : start;
}

#define HL_AT(address, like) ((__typeof__(like) *)(address))
#define hl_atomic_load(address, like) __atomic_load_n(HL_AT(address, like), __ATOMIC_SEQ_CST)
#define hl_atomic_exchange(address, value) __atomic_exchange_n(HL_AT(address, value), value, __ATOMIC_SEQ_CST)
#define hl_atomic_add(address, value) __atomic_fetch_add(HL_AT(address, value), value, __ATOMIC_SEQ_CST)
#define hl_atomic_and(address, value) __atomic_fetch_and(HL_AT(address, value), value, __ATOMIC_SEQ_CST)
#define hl_atomic_or(address, value) __atomic_fetch_or(HL_AT(address, value), value, __ATOMIC_SEQ_CST)
#define hl_atomic_xor(address, value) __atomic_fetch_xor(HL_AT(address, value), value, __ATOMIC_SEQ_CST)
#define hl_atomic_swap_if(address, expected, value) __sync_val_compare_and_swap(HL_AT(address, value), expected, value)
#define hl_fence() (void)0 /* the lock's own atomics order everything */
#define hl_back_off() sched_yield()
