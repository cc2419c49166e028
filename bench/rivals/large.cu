// The well-known ways to take large arrays through examples/scale.c on a GPU, and the bare link. Each variant starts
// with a number.
#include "rival.cuh"

#include <omp.h>

#include <algorithm>

namespace
{

enum { N, X, Y };
constexpr size_t KIB = 1024 / sizeof(float4);

__global__ void scale_strided(const float4 *x, float4 *y, size_t vectors)
{
    for (size_t i = thread_index(); i < vectors; i += size_t(gridDim.x) * blockDim.x)
        y[i] = scaled(x[i]);
}

// Works through the arrays in chunks, on several streams.
class Chunked : public Rival
{
  protected:
    const size_t vectors, chunk;
    std::vector<cudaStream_t> streams;

    Chunked(Args args, size_t chunk, int stream_count)
        : vectors(int_at(args, N) / 4), chunk(std::min(chunk, vectors)), streams(stream_count)
    {
        for (cudaStream_t &made : streams) {
            CHECK(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking));
            clean_ups.push_back([made] { cudaStreamDestroy(made); });
        }
    }
};

// "256 KiB threaded": each core stages a chunk, has a kernel work on it in pinned memory, and unstages it.
class Threaded : public Chunked
{
    static constexpr int BLOCKS = 16;
    float4 *in = pinned<float4>(chunk * streams.size()), *out = pinned<float4>(chunk * streams.size());

  public:
    Threaded(Args args, size_t chunk) : Chunked(args, chunk, omp_get_max_threads())
    {
        clean_ups.push_back([] { omp_pause_resource_all(omp_pause_soft); });
    }

    void call(Args args) override
    {
        int status = cudaSuccess;
#pragma omp parallel for reduction(max : status)
        for (size_t at = 0; at < vectors; at += chunk) {
            const size_t core = omp_get_thread_num(), count = std::min(chunk, vectors - at);
            copy_streaming(in + core * chunk, (const float4 *)args[X] + at, count * sizeof(float4));
            scale_strided<<<BLOCKS, THREADS, 0, streams[core]>>>(in + core * chunk, out + core * chunk, count);
            status = std::max<int>(status, cudaStreamSynchronize(streams[core]));
            copy_streaming((float4 *)args[Y] + at, out + core * chunk, count * sizeof(float4));
        }
        check(cudaError_t(status), "a chunk");
    }
};

// "4096 KiB pinned copies": the copy engines take the caller's pinned arrays both ways at once.
class Copied : public Chunked
{
    float4 *slots = on_device<float4>(chunk * streams.size());

  public:
    Copied(Args args, size_t chunk) : Chunked(args, chunk, 4)
    {
    }

    void call(Args args) override
    {
        for (size_t at = 0; at < vectors; at += chunk) {
            const size_t turn = at / chunk % streams.size(), count = std::min(chunk, vectors - at);
            const size_t bytes = count * sizeof(float4);
            float4 *slot = slots + turn * chunk;
            CHECK(cudaMemcpyAsync(slot, (const float4 *)args[X] + at, bytes, cudaMemcpyHostToDevice, streams[turn]));
            scale_strided<<<chunks_in(bytes), THREADS, 0, streams[turn]>>>(slot, slot, count);
            CHECK(cudaMemcpyAsync((float4 *)args[Y] + at, slot, bytes, cudaMemcpyDeviceToHost, streams[turn]));
        }
        for (cudaStream_t used : streams)
            CHECK(cudaStreamSynchronize(used));
    }
};

// "528 blocks pinned mapped": one kernel reads and writes the caller's pinned arrays.
class Mapped : public Rival
{
    const int blocks;
    float4 *x, *y;

  public:
    Mapped(Args args, int blocks) : blocks(blocks)
    {
        CHECK(cudaHostGetDevicePointer(&x, args[X], 0));
        CHECK(cudaHostGetDevicePointer(&y, args[Y], 0));
    }

    void call(Args args) override
    {
        scale_strided<<<blocks, THREADS, 0, stream>>>(x, y, int_at(args, N) / 4);
        CHECK(cudaStreamSynchronize(stream));
    }
};

// "67108864 bytes link"
class Link : public Rival
{
    const size_t bytes;
    char *from = pinned<char>(bytes), *to = on_device<char>(bytes);

  public:
    explicit Link(size_t bytes) : bytes(bytes)
    {
    }

    void call(Args) override
    {
        CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream));
        CHECK(cudaStreamSynchronize(stream));
    }
};

} // namespace

std::unique_ptr<Rival> large_scale_rival(const Variant &variant, Args args)
{
    if (variant.has("threaded"))
        return std::make_unique<Threaded>(args, std::stoul(variant.words) * KIB);
    if (!variant.has("pinned"))
        return nullptr;
    if (variant.has("copies"))
        return std::make_unique<Copied>(args, std::stoul(variant.words) * KIB);
    return std::make_unique<Mapped>(args, std::stoi(variant.words));
}

std::unique_ptr<Rival> link_rival(const Variant &variant, Args)
{
    return std::make_unique<Link>(std::stoul(variant.words));
}
