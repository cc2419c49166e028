/* Every piece of PTX and every CUDA builtin that the rest of this folder uses. The text is C++, for NVRTC. */

typedef unsigned int hl_word32;
typedef unsigned long long hl_word;

/* Moved by one instruction, but atomic only word by word. */
struct alignas(16) hl_pair {
    hl_word low, high;
};

#define HL_FUNCTION static __device__ __forceinline__
#define HL_METHOD __device__ __forceinline__
#define HL_TABLE static __device__ const
#define HL_KERNEL extern "C" __global__ __launch_bounds__(HL_THREADS + 32 * HL_SCOUTS, 1)
#define HL_BLOCK (HL_BLOCKS == 1 ? 0 : (int)blockIdx.x)
#define HL_BLOCK_THREAD (HL_THREADS == 1 ? 0 : (int)threadIdx.x)

/* For the start of the kernel. The shuffle keeps the address in a register; the compiler would otherwise derive it from
 * a slow special register at each use. */
HL_FUNCTION char *hl_block_memory()
{
    extern __shared__ hl_pair hl_dynamic_shared[];
    const hl_word32 address = (hl_word32)__cvta_generic_to_shared(hl_dynamic_shared);
    return (char *)__cvta_shared_to_generic(__shfl_sync(HL_THREADS == 1 ? 1 : ~0u, address, 0));
}

HL_FUNCTION hl_word hl_nanoseconds()
{
    hl_word now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

HL_FUNCTION hl_word32 hl_cycles()
{
    hl_word32 now;
    asm volatile("mov.u32 %0, %%clock;" : "=r"(now));
    return now;
}

/* Every loop that waits for another thread or for the host calls this. Since Volta, a spinning thread starves nobody.
 */
HL_FUNCTION void hl_spin()
{
}

/* Barrier 0, for so many threads, who may reach it from different places. True if it is true for any of them. */
template <int threads> HL_FUNCTION bool hl_threads_any(bool mine)
{
    if (threads == 1)
        return mine;
    hl_word32 any;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; barrier.red.or.pred p, 0, %2, p; selp.u32 %0, 1, 0, p; }"
                 : "=r"(any)
                 : "r"((hl_word32)mine), "n"(threads)
                 : "memory");
    return any;
}

/* The same with no answer, for the team's threads in this block. */
HL_FUNCTION void hl_block_wait()
{
    if (HL_THREADS > 1)
        asm volatile("barrier.sync 0, %0;" ::"n"(HL_THREADS) : "memory");
}

/* ---- A whole warp, and the block's shared memory ---- */

HL_FUNCTION bool hl_warp_any(bool mine)
{
    return __any_sync(~0u, mine);
}

HL_FUNCTION hl_word hl_first_lane(hl_word mine)
{
    return __shfl_sync(~0u, mine, 0);
}

/* A spin that leaves the scheduler to others. */
HL_FUNCTION void hl_nap()
{
    __nanosleep(40);
}

/* Clears the word if it holds `expected`. */
HL_FUNCTION bool hl_block_take(volatile hl_word *word, hl_word expected)
{
    return atomicCAS((hl_word *)word, expected, 0) == expected;
}

/* Within an ulp or two, for normal numbers. */
HL_FUNCTION float hl_estimate_inverse(float x)
{
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

HL_FUNCTION float hl_estimate_inverse_root(float x)
{
    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

/* ---- Device memory, shared with other blocks ---- */

HL_FUNCTION hl_word hl_device_load(const hl_word *from)
{
    hl_word value;
    asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(from) : "memory");
    return value;
}

HL_FUNCTION hl_word hl_device_acquire(const hl_word *from)
{
    hl_word value;
    asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(from) : "memory");
    return value;
}

/* Predicated, as a branch around each load would make the next one wait for it. */
HL_FUNCTION void hl_device_load_pair_if(bool wanted, const hl_pair *from, hl_pair *value)
{
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0; @p ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2]; }"
                 : "+l"(value->low), "+l"(value->high)
                 : "l"(from), "r"((hl_word32)wanted)
                 : "memory");
}

HL_FUNCTION void hl_device_store(hl_word *to, hl_word value)
{
    asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(to), "l"(value) : "memory");
}

HL_FUNCTION void hl_device_store_pair(hl_pair *to, hl_pair value)
{
    asm volatile("st.relaxed.gpu.global.v2.u64 [%0], {%1, %2};" ::"l"(to), "l"(value.low), "l"(value.high) : "memory");
}

HL_FUNCTION void hl_device_add_release(hl_word *to, hl_word value)
{
    asm volatile("red.release.gpu.global.add.u64 [%0], %1;" ::"l"(to), "l"(value) : "memory");
}

HL_FUNCTION void hl_device_raise(hl_word *to, hl_word value)
{
    asm volatile("red.relaxed.gpu.global.max.u64 [%0], %1;" ::"l"(to), "l"(value) : "memory");
}

/* ---- Mapped host memory ---- */

HL_FUNCTION hl_word hl_host_load(const hl_word *from)
{
    hl_word value;
    asm volatile("ld.relaxed.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(from) : "memory");
    return value;
}

HL_FUNCTION hl_word hl_host_acquire(const hl_word *from)
{
    hl_word value;
    asm volatile("ld.acquire.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(from) : "memory");
    return value;
}

HL_FUNCTION void hl_host_load_pair_if(bool wanted, const hl_pair *from, hl_pair *value)
{
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0; @p ld.relaxed.sys.global.v2.u64 {%0, %1}, [%2]; }"
                 : "+l"(value->low), "+l"(value->high)
                 : "l"(from), "r"((hl_word32)wanted)
                 : "memory");
}

HL_FUNCTION void hl_host_store(hl_word *to, hl_word value)
{
    asm volatile("st.relaxed.sys.global.u64 [%0], %1;" ::"l"(to), "l"(value) : "memory");
}

HL_FUNCTION void hl_host_store_byte(char *to, char value)
{
    asm volatile("st.relaxed.sys.global.u8 [%0], %1;" ::"l"(to), "r"((hl_word32)value) : "memory");
}

HL_FUNCTION void hl_host_store_pair_if(bool wanted, hl_pair *to, hl_pair value)
{
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0; @p st.relaxed.sys.global.v2.u64 [%0], {%1, %2}; }"
                 :
                 : "l"(to), "l"(value.low), "l"(value.high), "r"((hl_word32)wanted)
                 : "memory");
}

HL_FUNCTION void hl_host_release(hl_word *to, hl_word value)
{
    asm volatile("st.release.sys.global.u64 [%0], %1;" ::"l"(to), "l"(value) : "memory");
}
