// The well-known ways to get examples/scale.c's answer from a GPU, and the floor under all of them.
#include "rival.cuh"

#include <algorithm>
#include <cstring>

namespace
{

enum { N, X, Y };
constexpr uint32_t STOP = UINT32_MAX;

__global__ void scale(const float4 *x, float4 *y, size_t vectors, Flag *flags)
{
    if (size_t i = thread_index(); i < vectors)
        y[i] = scaled(x[i]);
    raise_flag(flags, 1);
}

__global__ void serve(const float4 *x, float4 *y, size_t vectors, const Flag *doorbells, Flag *flags)
{
    const Flag *doorbell = &doorbells[blockIdx.x];
    __shared__ uint32_t rung;
    for (uint32_t served = 0;;) {
        if (threadIdx.x == 0) {
            uint32_t seen;
            do // Acquire: pairs with the release in Persistent::ring().
                asm volatile("ld.acquire.sys.global.u32 %0, [%1];" : "=r"(seen) : "l"(doorbell) : "memory");
            while (seen == served);
            rung = seen;
        }
        __syncthreads();
        if ((served = rung) == STOP)
            return;
        if (size_t i = thread_index(); i < vectors)
            y[i] = scaled(__ldcv(x + i));
        raise_flag(flags, served);
    }
}

// A word holds the call's number above a float, so one load brings both and nothing needs a fence.
__global__ void answer_word(const volatile uint64_t *request, volatile uint64_t *reply)
{
    for (uint32_t served = 0; served != STOP;) {
        uint64_t word = *request;
        if (word >> 32 != served) {
            served = word >> 32;
            *reply = uint64_t(served) << 32 | __float_as_uint(2 * __uint_as_float(uint32_t(word)) + 1);
        }
    }
}

struct Shape {
    size_t bytes, vectors;
    unsigned blocks, threads;

    explicit Shape(Args args)
        : bytes(int_at(args, N) * sizeof(float)), vectors(bytes / sizeof(float4)), blocks(chunks_in(bytes)),
          threads(std::clamp<size_t>(vectors, 32, THREADS))
    {
    }
};

class Memcpy : public Rival
{
    Shape shape;
    float4 *x = on_device<float4>(shape.vectors), *y = on_device<float4>(shape.vectors);

  public:
    explicit Memcpy(Shape shape) : shape(shape)
    {
    }

    void call(Args args) override
    {
        CHECK(cudaMemcpy(x, args[X], shape.bytes, cudaMemcpyHostToDevice));
        scale<<<shape.blocks, shape.threads>>>(x, y, shape.vectors, nullptr);
        CHECK(cudaMemcpy(args[Y], y, shape.bytes, cudaMemcpyDeviceToHost));
    }
};

class Launch : public Staged
{
  public:
    Launch(const Variant &variant, Shape shape)
        : Staged(variant, {X, 1, shape.bytes}, {Y, 1, shape.bytes}), shape(shape)
    {
    }

  protected:
    Shape shape;

    void compute(const float *in, float *out, Flag *flags) override
    {
        scale<<<shape.blocks, shape.threads, 0, stream>>>((const float4 *)in, (float4 *)out, shape.vectors, flags);
    }
};

// The textbook persistent kernel: doorbell, read, write, fence, flag. Each chunk has its own doorbell.
class Persistent : public Launch
{
    Flag *doorbells = pinned<Flag>(shape.blocks);
    uint32_t calls = 0;

    // Release: pairs with the acquire in serve(), which then reads the input.
    void ring(unsigned block, uint32_t value)
    {
        __atomic_store_n(&doorbells[block].value, value, __ATOMIC_RELEASE);
    }

  public:
    Persistent(const Variant &variant, Shape shape) : Launch({variant.words + " mapped flag"}, shape)
    {
        serve<<<shape.blocks, shape.threads, 0, stream>>>((const float4 *)host_in, (float4 *)host_out, shape.vectors,
                                                          doorbells, host_flags);
        CHECK(cudaGetLastError());
    }

    ~Persistent() override
    {
        for (unsigned block = 0; block < shape.blocks; block++)
            ring(block, STOP);
    }

    void call(Args args) override
    {
        calls++;
        for (size_t at = 0; at < shape.bytes; at += CHUNK_BYTES) {
            stage(at, (const char *)args[X] + at, std::min(CHUNK_BYTES, shape.bytes - at));
            ring(at / CHUNK_BYTES, calls);
        }
        collect(args, calls);
    }
};

// One word there and back. With more pollers, one of them looks sooner after the word is written.
class Floor : public Rival
{
    volatile uint64_t *request = pinned<uint64_t>(512), *reply = pinned<uint64_t>(512);
    uint64_t calls = 0;

  public:
    explicit Floor(int pollers)
    {
        answer_word<<<pollers, 1, 0, stream>>>(request, reply);
        CHECK(cudaGetLastError());
    }

    ~Floor() override
    {
        *request = uint64_t(STOP) << 32;
    }

    void call(Args args) override
    {
        uint32_t bits;
        uint64_t word;
        memcpy(&bits, args[X], sizeof bits);
        *request = ++calls << 32 | bits;
        spin([&] { return (word = *reply) >> 32 == calls; });
        bits = uint32_t(word);
        memcpy(args[Y], &bits, sizeof bits);
    }
};

} // namespace

std::unique_ptr<Rival> scale_rival(const Variant &variant, Args args)
{
    if (auto large = large_scale_rival(variant, args))
        return large;
    if (variant.has("polling"))
        return std::make_unique<Floor>(std::stoi(variant.words));
    if (variant.has("pageable"))
        return std::make_unique<Memcpy>(Shape(args));
    if (variant.has("doorbell"))
        return std::make_unique<Persistent>(variant, Shape(args));
    return std::make_unique<Launch>(variant, Shape(args));
}
