/* The GPU's codec against the host's, on whichever driver the process finds, real or fake. */
#include "codec/codec.h"
#include "cuda/memory.h"
#include "cuda/support.h"
#include "samples.h"

#include <stdio.h>
#include <stdlib.h>

extern const char hl_cuda_hardware_text[];

enum { ROOM = MOST_SAMPLE_BYTES + 4096, UNTOUCHED = 0x5a };

/* The kernel's whole memory. It decodes `given` into `plain`, and encodes that into `packed`. */
#define TRIAL                                          \
    struct trial {                                     \
        unsigned bytes, element_bytes, offset, length; \
        char given[ROOM], plain[ROOM], packed[ROOM];   \
    }
#define TEXT(...) #__VA_ARGS__
#define TEXT_OF(macro) TEXT(macro)
typedef TRIAL trial;

static const char kernel_text[] =
    "#define HL_THREADS %d\n#define HL_BLOCKS 1\n#define HL_SCOUTS 0\n#define ROOM %d\n"
    "#include \"hardware.h\"\n#include \"format.h\"\n#include \"device.h\"\n" TEXT_OF(
        TRIAL) ";\n"
               "template <int SIZE> HL_FUNCTION void both_ways(trial *t) {\n"
               "    if (t->element_bytes != SIZE) return;\n"
               "    hl_decode<SIZE>(t->plain + t->offset, t->given, t->bytes);\n"
               "    const unsigned length = hl_encode<SIZE>(t->packed, t->plain + t->offset, t->bytes);\n"
               "    if (HL_BLOCK_THREAD == t->bytes %% HL_THREADS) t->length = length;\n"
               "}\n"
               "HL_KERNEL void hl_main(trial *t) { both_ways<1>(t); both_ways<2>(t); both_ways<4>(t); both_ways<8>(t); "
               "}\n";

#define assert_driver(call) assert_int_equal(hl_cuda.call, 0)

static cu_module load_kernel(int threads)
{
    const char *const texts[] = {hl_cuda_hardware_text, hl_codec_format_text, hl_codec_device_text};
    const char *const names[] = {"hardware.h", "format.h", "device.h"};
    char text[2 * sizeof kernel_text], architecture[40];
    snprintf(text, sizeof text, kernel_text, threads, ROOM);
    snprintf(architecture, sizeof architecture, "--gpu-architecture=sm_%d", hl_cuda.architecture);
    nvrtc_program program;
    assert_driver(nvrtcCreateProgram(&program, text, "codec.cu", 3, texts, names));
    /* From 12.9 NVRTC has a cache, which needs the real driver. */
    const char *const options[] = {architecture, "--std=c++17", "--no-cache"};
    const bool has_cache = hl_cuda.nvrtc_major * 100 + hl_cuda.nvrtc_minor >= 1209;
    const int refused = hl_cuda.nvrtcCompileProgram(program, 2 + has_cache, options);
    size_t bytes;
    assert_int_equal((refused ? hl_cuda.nvrtcGetProgramLogSize : hl_cuda.nvrtcGetCUBINSize)(program, &bytes), 0);
    char *output = test_malloc(bytes);
    assert_int_equal((refused ? hl_cuda.nvrtcGetProgramLog : hl_cuda.nvrtcGetCUBIN)(program, output), 0);
    if (refused)
        fail_msg("%s", output);
    cu_module module;
    assert_driver(cuModuleLoadData(&module, output));
    test_free(output);
    assert_driver(nvrtcDestroyProgram(&program));
    return module;
}

static void check_sample(cu_replay replay, cu_stream stream, cu_pointer memory, int element_bytes, size_t bytes,
                         uint64_t *seed)
{
    static trial sent, expected;
    static _Alignas(64) char packed[ROOM];
    memset(&sent, UNTOUCHED, sizeof sent);
    sent.bytes = bytes;
    sent.element_bytes = element_bytes;
    sent.offset = sample_random(seed) % 16 * element_bytes;
    expected = sent;
    sample_fill(expected.plain + sent.offset, bytes, element_bytes, seed);
    expected.length = hl_codec_get(0)->encode(packed, expected.plain + sent.offset, bytes, element_bytes);
    memcpy(sent.given, packed, expected.length);
    memcpy(expected.packed, packed, expected.length);

    assert_ok(hl_cuda_upload(memory, &sent, sizeof sent, stream));
    assert_driver(cuGraphLaunch(replay, stream));
    assert_ok(hl_cuda_download(&sent, memory, sizeof sent, stream));
    if (memcmp(sent.plain, expected.plain, ROOM) != 0)
        fail_msg("the GPU decodes %zu bytes of %d-byte elements wrongly", bytes, element_bytes);
    assert_int_equal(sent.length, expected.length);
    if (memcmp(sent.packed, expected.packed, ROOM) != 0)
        fail_msg("the GPU encodes %zu bytes of %d-byte elements differently", bytes, element_bytes);
}

static void agrees_with_the_host(void **state)
{
    const int threads = (int)(intptr_t)*state;
    assert_ok(hl_cuda_enter());
    cu_module module = load_kernel(threads);
    cu_pointer memory;
    cu_kernel_node kernel = {.grid = {1, 1, 1}, .block = {threads, 1, 1}, .parameters = (void *[]){&memory}};
    cu_stream stream;
    cu_graph graph;
    cu_node node;
    cu_replay replay;
    assert_ok(hl_cuda_allocate(sizeof(trial), &memory));
    assert_driver(cuModuleGetFunction(&kernel.function, module, "hl_main"));
    assert_driver(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    assert_driver(cuGraphCreate(&graph, 0));
    assert_driver(cuGraphAddKernelNode(&node, graph, NULL, 0, &kernel));
    assert_driver(cuGraphInstantiateWithFlags(&replay, graph, 0));

    uint64_t seed = threads;
    for (int i = 0; i < 400; i++) {
        const size_t bytes = i < 4 ? 0 : i < 8 ? MOST_SAMPLE_BYTES - 100 : sample_length(&seed);
        check_sample(replay, stream, memory, 1 << i % 4, bytes, &seed);
    }

    assert_driver(cuGraphExecDestroy(replay));
    assert_driver(cuGraphDestroy(graph));
    assert_driver(cuStreamDestroy(stream));
    assert_driver(cuModuleUnload(module));
    hl_cuda_free(memory);
    hl_cuda_leave();
}

int main(void)
{
    need_gpu();
    if (hl_cuda_open() != HL_OK)
        return 1;
    const struct CMUnitTest tests[] = {
        TEST_ENTRY("32 threads", agrees_with_the_host, 32),
        TEST_ENTRY("128 threads", agrees_with_the_host, 128),
        TEST_ENTRY("1024 threads", agrees_with_the_host, 1024),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
