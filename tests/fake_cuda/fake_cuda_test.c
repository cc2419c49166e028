/* The fake GPU must run right kernels and catch wrong ones, or the tests that stand on it prove nothing. */
#include "cuda/driver.h"
#include "fake_cuda.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define DECLARE(name, suffix, parameters) static cu_result(*name) parameters;
HL_CUDA_CALLS(DECLARE)
HL_NVRTC_CALLS(DECLARE)

#define OK(call) assert_int_equal(call, CU_SUCCESS)

enum { DATA_BYTES = 256, SHARED_BYTES = 4096 };

static const fake_cuda *fake;
static cu_context context;
static cu_module module;
static cu_stream stream;
static cu_pointer data;

static void load_libraries(void)
{
#define LOAD(name, suffix, parameters) assert_non_null(name = dlsym(library, #name #suffix));
    assert_non_null(fake = fake_cuda_find());
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    HL_CUDA_CALLS(LOAD)
    library = dlopen("libnvrtc.so.13", RTLD_NOW);
    HL_NVRTC_CALLS(LOAD)
}

static int set_up(void **state)
{
    (void)state;
    load_libraries();
    nvrtc_program program;
    OK(nvrtcCreateProgram(&program, "#include \"../test_kernels.cu\"", "test", 0, NULL, NULL));
    OK(nvrtcCompileProgram(program, 1, (const char *[]){"--gpu-architecture=sm_90"}));
    size_t bytes;
    OK(nvrtcGetCUBINSize(program, &bytes));
    char *image = test_malloc(bytes);
    OK(nvrtcGetCUBIN(program, image));
    OK(nvrtcDestroyProgram(&program));

    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxPushCurrent(context));
    OK(cuModuleLoadData(&module, image));
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cuMemAlloc(&data, DATA_BYTES));
    test_free(image);
    return 0;
}

static cu_result launch(const char *name, unsigned blocks, unsigned shared_bytes)
{
    cu_kernel_node kernel = {NULL, {blocks, 1, 1}, {1024, 1, 1}, shared_bytes, (void *[]){&data}};
    cu_graph graph;
    cu_node node;
    cu_replay replay;
    OK(cuModuleGetFunction(&kernel.function, module, name));
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddKernelNode(&node, graph, NULL, 0, &kernel));
    OK(cuGraphKernelNodeSetAttribute(node, CU_NODE_COOPERATIVE, &(cu_node_attribute){.cooperative = 1}));
    OK(cuGraphInstantiateWithFlags(&replay, graph, 0));
    OK(cuGraphDestroy(graph));
    OK(cuMemsetD8Async(data, 0, DATA_BYTES, stream));
    const cu_result result = cuGraphLaunch(replay, stream);
    OK(cuGraphExecDestroy(replay));
    return result;
}

static int first_word(cu_pointer memory)
{
    int word;
    OK(cuMemcpyDtoHAsync(&word, memory, sizeof word, stream));
    OK(cuStreamSynchronize(stream));
    return word;
}

static int wrong_answers(const char *name)
{
    OK(launch(name, 4, SHARED_BYTES));
    return first_word(data);
}

static void right_kernels_run(void **state)
{
    (void)state;
    assert_int_equal(wrong_answers("with_barrier"), 0);
    assert_int_equal(wrong_answers("collectives"), 0);
    assert_int_equal(wrong_answers("lock_and_grid_barrier"), 0);
    assert_int_equal(fake->counts().problems, 0);
}

static void a_missing_barrier_gives_wrong_answers(void **state)
{
    (void)state;
    int wrong = 0;
    for (int i = 0; i < 4; i++)
        wrong += wrong_answers("without_barrier");
    assert_true(wrong > 0);
}

static void crashes_and_deadlocks_are_sticky_errors(void **state)
{
    (void)state;
    static const struct {
        const char *kernel;
        cu_result error;
    } cases[] = {{"lane_never_comes", 702}, {"different_barriers", 702}, {"endless_spin", 702},
                 {"past_the_end", 700},     {"past_shared_memory", 700}, {"misaligned", 716},
                 {"mixed_barriers", 715}};
    for (size_t i = 0; i < HL_COUNT(cases); i++) {
        OK(launch(cases[i].kernel, 4, SHARED_BYTES));
        assert_int_equal(cuStreamSynchronize(stream), cases[i].error);
        assert_int_equal(cuStreamQuery(stream), cases[i].error);
        fake->set_sticky_error(0);
    }
}

static void launches_past_the_limits_are_refused(void **state)
{
    (void)state;
    assert_int_equal(launch("collectives", 5, 0), 720);
    assert_int_equal(launch("collectives", 4, 48 * 1024 + 1), 1);
}

static void memory_is_poisoned_checked_and_counted(void **state)
{
    (void)state;
    const long live = fake->counts().live;
    cu_pointer memory;
    char host[16];
    OK(cuMemAlloc(&memory, 10));
    assert_int_equal(fake->counts().live, live + 1);
    assert_int_equal(first_word(memory), 0x7ff5a5a5);
    assert_int_equal(cuMemcpyDtoHAsync(host, memory, 11, stream), 1);

    OK(launch("lock_and_grid_barrier", 4, 0));
    OK(cuMemFree(memory));
    assert_int_equal(fake->counts().running, 0);
    assert_int_equal(fake->counts().live, live);
    assert_int_equal(cuMemFree(memory), 1);
}

static void calls_need_a_context_and_fail_on_request(void **state)
{
    (void)state;
    OK(cuCtxPopCurrent(&context));
    assert_int_equal(cuStreamQuery(stream), 201);
    OK(cuCtxPushCurrent(context));

    fake->fail_call("cuStreamSync", 2);
    OK(cuStreamSynchronize(stream));
    assert_int_equal(cuStreamSynchronize(stream), 999);
    assert_string_equal(fake->failed_call(), "cuStreamSynchronize");
    OK(cuStreamSynchronize(stream));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(right_kernels_run),
        cmocka_unit_test(a_missing_barrier_gives_wrong_answers),
        cmocka_unit_test(crashes_and_deadlocks_are_sticky_errors),
        cmocka_unit_test(launches_past_the_limits_are_refused),
        cmocka_unit_test(memory_is_poisoned_checked_and_counted),
        cmocka_unit_test(calls_need_a_context_and_fail_on_request),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
