// What the hand-written GPU rivals share. Each goes from the caller's ordinary memory back to it.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

// The address of every parameter of the C function that the rival stands in for.
using Args = void *const *;

inline int int_at(Args args, int index)
{
    return *static_cast<const int *>(args[index]);
}

// Both throw. Every NVIDIA library has 0 for success.
void check(cudaError_t status, const char *what);
void check(int status, const char *what);
#define CHECK(call) check(call, #call)

// Words separated by spaces, such as "graph mapped flag streaming".
struct Variant {
    std::string words;

    bool has(const std::string &word) const
    {
        return (" " + words + " ").find(" " + word + " ") != std::string::npos;
    }
};

// Leaves the lines out of this core's cache. `to` is aligned to 32 bytes, and `bytes` is a multiple of 16.
void copy_streaming(void *to, const void *from, size_t bytes);

// Owns a stream, and whatever is allocated through it.
class Rival
{
  public:
    Rival();
    virtual ~Rival();
    virtual void call(Args args) = 0;

  protected:
    cudaStream_t stream = nullptr;
    std::vector<std::function<void()>> clean_ups;

    void *pinned_bytes(size_t bytes);
    void *device_bytes(size_t bytes, const void *contents);

    template <class T> T *pinned(size_t count)
    {
        return static_cast<T *>(pinned_bytes(count * sizeof(T)));
    }

    template <class T> T *on_device(size_t count, const void *contents = nullptr)
    {
        return static_cast<T *>(device_bytes(count * sizeof(T), contents));
    }

    // Spins until `ready()`. A launch is only sure to start if the host asks after it now and then.
    template <class Ready> void spin(Ready ready)
    {
        for (uint32_t turns = 1; !ready(); turns++)
            if (turns % (1 << 20) == 0)
                if (cudaError_t status = cudaStreamQuery(stream); status != cudaErrorNotReady)
                    check(status, "waiting for the kernel");
    }
};

// A block of the last kernel writes one chunk of the result, then raises a flag on a cache line of its own.
constexpr int THREADS = 256;
constexpr size_t CHUNK_BYTES = THREADS * sizeof(float4);

struct alignas(128) Flag {
    uint32_t value;
};

inline unsigned chunks_in(size_t bytes)
{
    return (bytes + CHUNK_BYTES - 1) / CHUNK_BYTES;
}

__device__ inline size_t thread_index()
{
    return size_t(blockIdx.x) * blockDim.x + threadIdx.x;
}

// Release: pairs with the acquire in Staged::collect().
__device__ inline void raise_flag(Flag *flags, uint32_t value)
{
    if (!flags)
        return;
    __syncthreads();
    if (threadIdx.x == 0)
        asm volatile("st.release.sys.global.u32 [%0], %1;" ::"l"(&flags[blockIdx.x]), "r"(value) : "memory");
}

// Copies the input arrays into pinned memory, has the GPU work, and copies the output arrays back. Variant words:
//   streaming  stage with non-temporal stores
//   mapped     kernels read and write the pinned memory, in place of copies to and from the device
//   flag       spin on the flags, in place of synchronising the stream (needs `mapped`)
//   graph      replay a CUDA graph, in place of enqueueing on each call
class Staged : public Rival
{
  public:
    // Parameters `first` to `first + count - 1`, which lie end to end in the GPU's view.
    struct Arrays {
        int first, count;
        size_t bytes_each;

        size_t bytes() const
        {
            return count * bytes_each;
        }
    };

    void call(Args args) override;

  protected:
    Staged(const Variant &variant, Arrays inputs, Arrays outputs);

    // Enqueues the work. Its last kernel must raise `flags` to 1.
    virtual void compute(const float *in, float *out, Flag *flags) = 0;

    void stage(size_t at, const void *from, size_t bytes);
    void collect(Args args, uint32_t flag_value);

    const bool streaming, mapped, graphed;
    const Arrays inputs, outputs;
    float *host_in, *host_out;
    Flag *host_flags = nullptr;

  private:
    void enqueue();
    void capture();

    float *device_in = nullptr, *device_out = nullptr;
    cudaGraphExec_t graph = nullptr;
};

// What examples/scale.c does.
__device__ inline float4 scaled(float4 v)
{
    return {2 * v.x + 1, 2 * v.y + 1, 2 * v.z + 1, 2 * v.w + 1};
}

// For scale.c's variants "threaded" and "pinned"; null for any other.
std::unique_ptr<Rival> large_scale_rival(const Variant &variant, Args args);

// Computes nothing: it only sends as many bytes as the variant says from pinned memory to the GPU.
std::unique_ptr<Rival> link_rival(const Variant &variant, Args args);

// Each is named after the C function that it stands in for.
std::unique_ptr<Rival> scale_rival(const Variant &variant, Args args);
std::unique_ptr<Rival> matvec_rival(const Variant &variant, Args args);
std::unique_ptr<Rival> mlp_rival(const Variant &variant, Args args);
std::unique_ptr<Rival> fft_rival(const Variant &variant, Args args);
