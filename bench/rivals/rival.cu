#include "rival.cuh"

#include <algorithm>
#include <cstring>
#include <map>
#include <stdexcept>
#ifdef __x86_64__
#include <immintrin.h>
#endif

void check(cudaError_t status, const char *what)
{
    if (status != cudaSuccess)
        throw std::runtime_error(std::string(what) + ": " + cudaGetErrorString(status));
}

void check(int status, const char *what)
{
    if (status != 0)
        throw std::runtime_error(std::string(what) + ": status " + std::to_string(status));
}

Rival::Rival()
{
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
}

Rival::~Rival()
{
    cudaStreamSynchronize(stream);
    std::for_each(clean_ups.rbegin(), clean_ups.rend(), [](auto &clean_up) { clean_up(); });
    cudaStreamDestroy(stream);
}

void *Rival::pinned_bytes(size_t bytes)
{
    void *memory;
    CHECK(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped));
    clean_ups.push_back([=] { cudaFreeHost(memory); });
    return memset(memory, 0, bytes);
}

void *Rival::device_bytes(size_t bytes, const void *contents)
{
    void *memory;
    CHECK(cudaMalloc(&memory, bytes));
    clean_ups.push_back([=] { cudaFree(memory); });
    if (contents)
        CHECK(cudaMemcpyAsync(memory, contents, bytes, cudaMemcpyHostToDevice, stream));
    CHECK(cudaStreamSynchronize(stream));
    return memory;
}

#ifdef __x86_64__
__attribute__((target("avx"))) static void stream_with_avx(char *to, const char *from, size_t bytes)
{
    size_t at = 0;
    for (; at + sizeof(__m256i) <= bytes; at += sizeof(__m256i))
        _mm256_stream_si256((__m256i *)(to + at), _mm256_loadu_si256((const __m256i *)(from + at)));
    if (at < bytes)
        _mm_stream_si128((__m128i *)(to + at), _mm_loadu_si128((const __m128i *)(from + at)));
    _mm_sfence();
}
#endif

void copy_streaming(void *to, const void *from, size_t bytes)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx"))
        return stream_with_avx((char *)to, (const char *)from, bytes);
#endif
    memcpy(to, from, bytes);
}

Staged::Staged(const Variant &variant, Arrays inputs, Arrays outputs)
    : streaming(variant.has("streaming")), mapped(variant.has("mapped")), graphed(variant.has("graph")), inputs(inputs),
      outputs(outputs)
{
    if (inputs.bytes_each % sizeof(float4) || outputs.bytes_each % (outputs.count > 1 ? CHUNK_BYTES : sizeof(float4)))
        throw std::runtime_error("the rival takes only round sizes");
    host_in = pinned<float>(inputs.bytes() / sizeof(float));
    host_out = pinned<float>(outputs.bytes() / sizeof(float));
    if (variant.has("flag"))
        host_flags = pinned<Flag>(chunks_in(outputs.bytes()));
    if (!mapped) {
        device_in = on_device<float>(inputs.bytes() / sizeof(float));
        device_out = on_device<float>(outputs.bytes() / sizeof(float));
    }
}

void Staged::stage(size_t at, const void *from, size_t bytes)
{
    if (streaming)
        copy_streaming((char *)host_in + at, from, bytes);
    else
        memcpy((char *)host_in + at, from, bytes);
}

// With flags, early chunks are copied out while later ones are still on their way.
void Staged::collect(Args args, uint32_t flag_value)
{
    if (!host_flags)
        CHECK(cudaStreamSynchronize(stream));
    const size_t step = host_flags ? CHUNK_BYTES : outputs.bytes_each;
    for (size_t at = 0; at < outputs.bytes(); at += step) {
        if (host_flags) // Acquire: pairs with the release in raise_flag().
            spin([&] { return __atomic_load_n(&host_flags[at / step].value, __ATOMIC_ACQUIRE) == flag_value; });
        char *to = (char *)args[outputs.first + at / outputs.bytes_each] + at % outputs.bytes_each;
        memcpy(to, (char *)host_out + at, std::min(step, outputs.bytes() - at));
    }
}

void Staged::enqueue()
{
    if (mapped) {
        compute(host_in, host_out, host_flags);
    } else {
        CHECK(cudaMemcpyAsync(device_in, host_in, inputs.bytes(), cudaMemcpyHostToDevice, stream));
        compute(device_in, device_out, nullptr);
        CHECK(cudaMemcpyAsync(host_out, device_out, outputs.bytes(), cudaMemcpyDeviceToHost, stream));
    }
    CHECK(cudaGetLastError());
}

void Staged::capture()
{
    enqueue(); // Libraries load and allocate on first use, which a capture forbids.
    CHECK(cudaStreamSynchronize(stream));
    cudaGraph_t captured;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    enqueue();
    CHECK(cudaStreamEndCapture(stream, &captured));
    clean_ups.push_back([=] { cudaGraphDestroy(captured); });
    CHECK(cudaGraphInstantiateWithFlags(&graph, captured, 0));
    clean_ups.push_back([graph = graph] { cudaGraphExecDestroy(graph); });
}

void Staged::call(Args args)
{
    if (graphed && !graph)
        capture();
    for (unsigned chunk = 0; host_flags && chunk < chunks_in(outputs.bytes()); chunk++)
        __atomic_store_n(&host_flags[chunk].value, 0, __ATOMIC_RELAXED);
    for (int i = 0; i < inputs.count; i++)
        stage(i * inputs.bytes_each, args[inputs.first + i], inputs.bytes_each);
    if (graphed)
        CHECK(cudaGraphLaunch(graph, stream));
    else
        enqueue();
    collect(args, 1);
}

static std::string last_error;

template <class Action> static int guarded(Action action)
{
    try {
        action();
        return 0;
    } catch (const std::exception &error) {
        last_error = error.what();
        return 1;
    }
}

extern "C" {

const char *rival_error()
{
    return last_error.c_str();
}

int rival_open(const char *function, const char *variant, Args args, Rival **rival)
{
    static const std::map<std::string, decltype(&scale_rival)> makers = {
        {"scale", scale_rival}, {"matvec", matvec_rival}, {"mlp", mlp_rival}, {"fft", fft_rival}, {"link", link_rival}};
    return guarded([&] { *rival = makers.at(function)({variant}, args).release(); });
}

int rival_call(Rival *rival, Args args)
{
    return guarded([&] { rival->call(args); });
}

void rival_close(Rival *rival)
{
    delete rival;
}
}
