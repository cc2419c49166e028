/* CUDA's built-in names, for the host's C++ compiler. The fake NVRTC puts this before the program. */
#include "abi.h"

#include <math.h>

#define FAKE_EXPORT __attribute__((visibility("default")))
#define FAKE_INLINE static inline __attribute__((always_inline))

extern "C" {
FAKE_EXPORT fake_device_calls fake_device;
extern char __start_fake_shared[] __attribute__((weak, visibility("hidden")));
extern char __stop_fake_shared[] __attribute__((weak, visibility("hidden")));
FAKE_EXPORT fake_span fake_static_shared = {__start_fake_shared, __stop_fake_shared};

void *memcpy(void *, const void *, unsigned long) noexcept;
void *memset(void *, int, unsigned long) noexcept;
int printf(const char *, ...);
}

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __CUDA_ARCH__ 900
#define __device__
#define __host__
#define __global__
#define __launch_bounds__(...)
#define __constant__
#define __grid_constant__
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))

/* The driver swaps each block's copy of this section in and out. */
#define __shared__ static __attribute__((section("fake_shared")))

typedef unsigned long size_t;
typedef long ptrdiff_t;

/* ---- Kernels ---- */

template <unsigned long Count, unsigned long... At> struct fake_count : fake_count<Count - 1, Count - 1, At...> {
};
template <unsigned long... At> struct fake_count<0, At...> {
    template <class... Param> static void apply(void (*kernel)(Param...), void **params)
    {
        kernel(*(Param *)params[At]...);
    }
};

template <auto Kernel, class... Param> constexpr fake_kernel fake_describe(void (*)(Param...), unsigned max_threads)
{
    static_assert(sizeof...(Param) <= FAKE_MAX_PARAMS && (sizeof(Param) + ... + 0) <= 32764, "too many parameters");
    return {
        [](void **params) { fake_count<sizeof...(Param)>::apply(Kernel, params); }, max_threads, {sizeof(Param)...}};
}

/* Lets the driver find a kernel. It comes after the kernel's definition. */
#define FAKE_KERNEL(name, max_threads) \
    extern "C" FAKE_EXPORT const fake_kernel fake_kernel_##name = fake_describe<name>(name, max_threads);

/* Constant for as long as a fiber lives. */
static __attribute__((const, noinline)) const fake_place *fake_here()
{
    return fake_device.place();
}

#define threadIdx (fake_here()->thread)
#define blockIdx (fake_here()->block)
#define blockDim (fake_here()->block_size)
#define gridDim (fake_here()->grid_size)
static const int warpSize = 32;

/* ---- Types and bits ---- */

#define FAKE_VECTORS(name, T)                              \
    struct __align__(2 * sizeof(T)) name##2                \
    {                                                      \
        T x, y;                                            \
    };                                                     \
    struct __align__(16) name##4                           \
    {                                                      \
        T x, y, z, w;                                      \
    };                                                     \
    FAKE_INLINE name##2 make_##name##2(T x, T y)           \
    {                                                      \
        return {x, y};                                     \
    }                                                      \
    FAKE_INLINE name##4 make_##name##4(T x, T y, T z, T w) \
    {                                                      \
        return {x, y, z, w};                               \
    }
FAKE_VECTORS(float, float)
FAKE_VECTORS(double, double)
FAKE_VECTORS(int, int)
FAKE_VECTORS(uint, unsigned)
FAKE_VECTORS(longlong, long long)
FAKE_VECTORS(ulonglong, unsigned long long)

template <class To, class From> FAKE_INLINE To fake_bits(From from)
{
    To to = To();
    __builtin_memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

#define __float_as_uint(x) fake_bits<unsigned, float>(x)
#define __float_as_int(x) fake_bits<int, float>(x)
#define __uint_as_float(x) fake_bits<float, unsigned>(x)
#define __int_as_float(x) fake_bits<float, int>(x)
#define __double_as_longlong(x) fake_bits<long long, double>(x)
#define __longlong_as_double(x) fake_bits<double, long long>(x)
#define __popc(x) __builtin_popcount(x)
#define __popcll(x) __builtin_popcountll(x)
#define __ffs(x) __builtin_ffs(x)
#define __ffsll(x) __builtin_ffsll(x)
#define __umulhi(a, b) ((unsigned)((unsigned long long)(unsigned)(a) * (unsigned)(b) >> 32))
#define __umul64hi(a, b) \
    ((unsigned long long)((unsigned __int128)(unsigned long long)(a) * (unsigned long long)(b) >> 64))
#define __mul64hi(a, b) ((long long)((__int128)(long long)(a) * (long long)(b) >> 64))
#define __builtin_assume(condition) ((condition) ? (void)0 : fake_device.trap())
#define rsqrtf(x) (1 / sqrtf(x))
#define rsqrt(x) (1 / sqrt(x))

FAKE_INLINE int __clz(int x)
{
    return x ? __builtin_clz(x) : 32;
}

FAKE_INLINE int __clzll(long long x)
{
    return x ? __builtin_clzll(x) : 64;
}

FAKE_INLINE unsigned __byte_perm(unsigned low, unsigned high, unsigned selector)
{
    const unsigned long long bytes = (unsigned long long)high << 32 | low;
    unsigned result = 0;
    for (int i = 0; i < 4; i++)
        result |= (unsigned)(bytes >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
    return result;
}

template <class A, class B> FAKE_INLINE auto min(A a, B b) -> decltype(a + b)
{
    return b < a || a != a ? b : a;
}

template <class A, class B> FAKE_INLINE auto max(A a, B b) -> decltype(a + b)
{
    return b > a || a != a ? b : a;
}

/* ---- Blocks and warps ---- */

#define __syncthreads() ((void)fake_device.barrier(0, 0, FAKE_NO_VOTE))
#define __syncthreads_count(vote) ((int)fake_device.barrier(0, 0, (vote) != 0))
#define __syncthreads_or(vote) ((int)(__syncthreads_count(vote) != 0))
#define __syncthreads_and(vote) ((int)!__syncthreads_or(!(vote)))
#define __barrier_sync(id) ((void)fake_device.barrier(id, 0, FAKE_NO_VOTE))
#define __barrier_sync_count(id, threads) ((void)fake_device.barrier(id, threads, FAKE_NO_VOTE))
#define __ballot_sync(mask, vote) ((unsigned)fake_device.warp(FAKE_BALLOT, mask, (vote) != 0, 0))
#define __any_sync(mask, vote) ((int)(__ballot_sync(mask, vote) != 0))
#define __all_sync(mask, vote) ((int)!__any_sync(mask, !(vote)))
#define __nanosleep(nanoseconds) ((void)(nanoseconds), fake_device.spin())
#define __trap() fake_device.trap()
#define clock64() ((long long)fake_device.nanoseconds())

FAKE_INLINE void __syncwarp(unsigned mask = ~0u)
{
    fake_device.warp(FAKE_SYNC_WARP, mask, 0, 0);
}

FAKE_INLINE unsigned fake_lane()
{
    return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32;
}

/* `source` is an expression of `lane`, `by`, and the `first` and `last` lanes of the group of `width`. */
#define FAKE_SHUFFLE_FROM(name, source)                                                                        \
    template <class T> FAKE_INLINE auto name(unsigned mask, T value, int by, int width = 32)->decltype(+value) \
    {                                                                                                          \
        static_assert(sizeof value <= 8, "a shuffle moves one number");                                        \
        const int lane = fake_lane(), first = lane & -width, last = first + width - 1;                         \
        return fake_bits<decltype(+value)>(                                                                    \
            fake_device.warp(FAKE_SHUFFLE, mask, fake_bits<unsigned long long>(+value), source));              \
    }
FAKE_SHUFFLE_FROM(__shfl_sync, first + (by & (width - 1)))
FAKE_SHUFFLE_FROM(__shfl_xor_sync, (lane ^ (by & 31)) > last ? lane : lane ^ (by & 31))
FAKE_SHUFFLE_FROM(__shfl_down_sync, lane + by > last ? lane : lane + by)
FAKE_SHUFFLE_FROM(__shfl_up_sync, lane - by < first ? lane : lane - by)

/* ---- Memory. One host thread runs a whole grid, so only the compiler could reorder what the grid sees. ---- */

#define __threadfence_block() __asm__ volatile("" ::: "memory")
#define __threadfence() __threadfence_block()
#define __threadfence_system() __threadfence_block()

template <class T> FAKE_INLINE T __ldg(const T *address)
{
    return *address;
}

template <class T> FAKE_INLINE T __ldcg(const T *address)
{
    fake_device.looked();
    return *address;
}

template <class T> struct fake_same {
    typedef T type;
};

template <class T> FAKE_INLINE void __stcg(T *address, typename fake_same<T>::type value)
{
    *address = value;
}

/* An exchange that changes nothing is how a thread spins on a lock. */
template <class T> FAKE_INLINE T fake_exchange(T *address, T value)
{
    const T old = *address;
    *address = value;
    if (fake_bits<unsigned long long>(old) == fake_bits<unsigned long long>(value))
        fake_device.spin();
    else
        fake_device.worked();
    return old;
}

/* Overloads, not templates, so that a type that CUDA lacks fails here too. */
#define FAKE_ATOMIC(name, T, result)          \
    static inline T name(T *address, T value) \
    {                                         \
        const T old = *address;               \
        *address = result;                    \
        fake_device.worked();                 \
        return old;                           \
    }
#define FAKE_ATOMIC_ORDER(T)                             \
    FAKE_ATOMIC(atomicMin, T, value < old ? value : old) \
    FAKE_ATOMIC(atomicMax, T, value > old ? value : old) \
    FAKE_ATOMIC(atomicAnd, T, old &value)                \
    FAKE_ATOMIC(atomicOr, T, old | value)                \
    FAKE_ATOMIC(atomicXor, T, old ^ value)
#define FAKE_ATOMIC_EXCHANGE(T)                     \
    static inline T atomicExch(T *address, T value) \
    {                                               \
        return fake_exchange(address, value);       \
    }
#define FAKE_ATOMIC_CAS(T)                                                      \
    static inline T atomicCAS(T *address, T expected, T value)                  \
    {                                                                           \
        return fake_exchange(address, *address == expected ? value : *address); \
    }
#define FAKE_ATOMIC_INTEGER(T)             \
    FAKE_ATOMIC(atomicAdd, T, old + value) \
    FAKE_ATOMIC_ORDER(T)                   \
    FAKE_ATOMIC_EXCHANGE(T)                \
    FAKE_ATOMIC_CAS(T)

/* On global memory the GPU's single-precision atomic addition flushes subnormals. */
FAKE_INLINE float fake_flush(float x)
{
    return fabsf(x) < __FLT_MIN__ ? copysignf(0, x) : x;
}

FAKE_ATOMIC_INTEGER(int)
FAKE_ATOMIC_INTEGER(unsigned)
FAKE_ATOMIC_INTEGER(unsigned long long)
FAKE_ATOMIC_ORDER(long long)
FAKE_ATOMIC_CAS(unsigned short)
FAKE_ATOMIC_EXCHANGE(float)
FAKE_ATOMIC(atomicAdd, float, fake_flush(fake_flush(old) + fake_flush(value)))
FAKE_ATOMIC(atomicAdd, double, old + value)
FAKE_ATOMIC(atomicSub, int, old - value)
FAKE_ATOMIC(atomicSub, unsigned, old - value)
FAKE_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
