/* Stands in for src/cuda/prelude/hardware.h. Accesses have the order that their PTX names, but for the last two. */

typedef unsigned int hl_word32;
typedef unsigned long long hl_word;

struct alignas(16) hl_pair {
    hl_word low, high;
};

#define HL_FUNCTION static inline
#define HL_METHOD
#define HL_TABLE static const
#define HL_KERNEL static
#define HL_BLOCK ((int)blockIdx.x)
#define HL_BLOCK_THREAD ((int)threadIdx.x)
#define FAKE_EPILOGUE FAKE_KERNEL(hl_main, HL_THREADS + 32 * HL_SCOUTS)

#define hl_block_memory() (fake_here()->dynamic_shared)
#define hl_nanoseconds() fake_device.nanoseconds()
#define hl_cycles() ((hl_word32)fake_device.nanoseconds())
#define hl_spin() fake_device.spin()
#define hl_block_wait() __barrier_sync_count(0, HL_THREADS == 1 ? 0 : HL_THREADS)
#define hl_warp_any(mine) ((bool)__any_sync(~0u, mine))
#define hl_first_lane(mine) __shfl_sync(~0u, mine, 0)
#define hl_nap() fake_device.spin()
#define hl_block_take(word, expected) (atomicCAS((hl_word *)(word), expected, 0ull) == (expected))

template <int threads> static bool hl_threads_any(bool mine)
{
    return fake_device.barrier(0, threads == 1 ? 0 : threads, mine);
}

/* Atomic built-ins are not checked for alignment. */
FAKE_INLINE void fake_check_alignment(const void *address, unsigned long bytes)
{
    if ((unsigned long)address % bytes)
        __builtin_trap();
}

template <int Order> static hl_word fake_load(const hl_word *from)
{
    fake_check_alignment(from, sizeof *from);
    const hl_word value = __atomic_load_n(from, Order);
    fake_device.looked();
    return value;
}

template <int Order> static void fake_store(hl_word *to, hl_word value)
{
    fake_check_alignment(to, sizeof *to);
    __atomic_store_n(to, value, Order);
    fake_device.worked();
}

/* Others may run between the halves of a pair, which go in opposite orders. */
template <int Order> static hl_pair fake_load_pair(const hl_pair *from)
{
    fake_check_alignment(from, sizeof *from);
    const hl_word high = fake_load<Order>(&from->high);
    return {fake_load<Order>(&from->low), high};
}

template <int Order> static void fake_store_pair(hl_pair *to, hl_pair value)
{
    fake_check_alignment(to, sizeof *to);
    fake_store<Order>(&to->low, value.low);
    fake_store<Order>(&to->high, value.high);
}

template <int Order> static void fake_load_pair_if(bool wanted, const hl_pair *from, hl_pair *value)
{
    if (wanted)
        *value = fake_load_pair<Order>(from);
}

template <int Order> static void fake_store_pair_if(bool wanted, hl_pair *to, hl_pair value)
{
    if (wanted)
        fake_store_pair<Order>(to, value);
}

static void hl_device_add_release(hl_word *to, hl_word value)
{
    fake_check_alignment(to, sizeof *to);
    __atomic_fetch_add(to, value, __ATOMIC_RELEASE);
    fake_device.worked();
}

#define hl_device_load fake_load<__ATOMIC_RELAXED>
#define hl_device_acquire fake_load<__ATOMIC_ACQUIRE>
#define hl_device_load_pair_if fake_load_pair_if<__ATOMIC_RELAXED>
#define hl_device_store fake_store<__ATOMIC_RELAXED>
#define hl_device_raise(to, value) atomicMax(to, (hl_word)(value))
#define hl_host_store_byte(to, value) (*(to) = (value))
#define hl_estimate_inverse(x) (1 / (x))
#define hl_estimate_inverse_root(x) (float)(1 / sqrt((double)(x)))
#define hl_device_store_pair fake_store_pair<__ATOMIC_RELAXED>
#define hl_host_load fake_load<__ATOMIC_RELAXED>
#define hl_host_acquire fake_load<__ATOMIC_ACQUIRE>
#define hl_host_store fake_store<__ATOMIC_RELAXED>
#define hl_host_release fake_store<__ATOMIC_RELEASE>

/* Relaxed in PTX, where dependencies order them: a reply cannot leave before the request's loads have returned.
 * ThreadSanitizer sees no dependencies. */
#define hl_host_load_pair_if fake_load_pair_if<__ATOMIC_ACQUIRE>
#define hl_host_store_pair_if fake_store_pair_if<__ATOMIC_RELEASE>
