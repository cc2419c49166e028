/* What generated code needs on a CPU. */

/* glibc declares its vector math only to programs that ask for fast math. Nothing else of that is wanted. */
#define _GNU_SOURCE 1
#define __FAST_MATH__ 1
#include <math.h>
#undef __FAST_MATH__

#include <sched.h>
#include <time.h>

/* gcc joins the sine and cosine of one angle into a call that it cannot vectorise, unless they go by other names. */
#if defined __x86_64__ && defined __GLIBC__
#define HL_RENAME(type, name) \
    HL_PRAGMA(omp declare simd notinbranch) type hl_##name(type) __asm__(#name) __attribute__((const, nothrow));
HL_RENAME(float, sinf)
HL_RENAME(float, cosf)
HL_RENAME(double, sin)
HL_RENAME(double, cos)
#define sinf hl_sinf
#define cosf hl_cosf
#define sin hl_sin
#define cos hl_cos
#endif

#ifdef __clang__
/* clang would keep what a restrict pointer reaches in registers across a barrier. */
#define HL_DISTINCT
#define HL_INDEPENDENT HL_PRAGMA(clang loop vectorize(assume_safety))
#else
#define HL_DISTINCT restrict
#define HL_INDEPENDENT HL_PRAGMA(GCC ivdep)
#endif
#define HL_UNROLL(times) HL_PRAGMA(GCC unroll times)
#define hl_keep_loop() __asm__ volatile("")        /* gcc would jam strips together, and keep their results in memory */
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

/* gcc 12 takes a vector of two elements for its own count of bits. Halves make vectors of four. */
#if defined __AVX512VPOPCNTDQ__ && !defined __clang__
HL_FUNCTION int hl_popcount(hl_u64 x)
{
    return __builtin_popcount((hl_u32)x) + __builtin_popcount((hl_u32)(x >> 32));
}
#else
#define hl_popcount(x) __builtin_popcountll(x)
#endif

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

/* Folds 64-byte vectors into one value by halves, so that the compiler never has to take them apart in memory. */
#define HL_PICK(a, b, take_b) (__typeof__(a))((__typeof__(take_b))(b) & (take_b) | (__typeof__(take_b))(a) & ~(take_b))
#define HL_SUM(a, b) ((a) + (b))
#define HL_PRODUCT(a, b) ((a) * (b))
#define HL_LEAST(a, b) HL_PICK(a, b, (b) < (a))
#define HL_GREATEST(a, b) HL_PICK(a, b, (b) > (a))
#define HL_HALVES(type, bytes, name, value)                     \
    union {                                                     \
        type __attribute__((vector_size(bytes))) whole;         \
        type __attribute__((vector_size((bytes) / 2))) half[2]; \
    } name = {value}
#define HL_DEFINE_FOLD(name, type, combine)                                                              \
    HL_FUNCTION type name(hl_ptr partials, int count)                                                    \
    {                                                                                                    \
        typedef type vector __attribute__((vector_size(64), aligned(8)));                                \
        HL_HALVES(type, 64, a, *(vector *)partials);                                                     \
        for (int i = 1; i < count; i++)                                                                  \
            a.whole = combine(a.whole, ((vector *)partials)[i]);                                         \
        HL_HALVES(type, 32, b, combine(a.half[0], a.half[1]));                                           \
        HL_HALVES(type, 16, c, combine(b.half[0], b.half[1]));                                           \
        const __typeof__(c.half[0]) d = combine(c.half[0], c.half[1]), last = {d[8 / sizeof(type) - 1]}; \
        return sizeof(type) == 8 ? d[0] : (combine(d, last))[0];                                         \
    }
#define HL_DEFINE_FOLDS(type)                           \
    HL_DEFINE_FOLD(type##_sum_of, type, HL_SUM)         \
    HL_DEFINE_FOLD(type##_product_of, type, HL_PRODUCT) \
    HL_DEFINE_FOLD(type##_least_of, type, HL_LEAST)     \
    HL_DEFINE_FOLD(type##_greatest_of, type, HL_GREATEST)
HL_DEFINE_FOLDS(hl_f32)
HL_DEFINE_FOLDS(hl_f64)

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

static __attribute__((noinline, cold, unused)) hl_i64 hl_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}
