/* With a real NVRTC beside it, the fake one must refuse stale loads, or the cases that pass it prove nothing. */
#include "cuda/lease.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

/* Empty if it compiles. */
static const char *refusal_of(const char *body)
{
    static char log[4096];
    void *library = dlopen("libnvrtc.so.13", RTLD_NOW);
    assert_non_null(library);
    hl_gpu nvrtc;
#define LOAD(name, suffix, parameters) assert_non_null(nvrtc.name = dlsym(library, #name));
    HL_NVRTC_CALLS(LOAD)

    char text[1024];
    snprintf(text, sizeof text,
             "struct launch { int *frame[%zu], *weights, *state; };\n"
             "static __device__ const int table[4] = {3, 1, 4, 1};\n"
             "extern \"C\" __global__ void hl_main(const launch l) { const int i = threadIdx.x; %s }\n",
             sizeof(hl_launch) / sizeof(cu_pointer), body);
    nvrtc_program program;
    size_t bytes;
    assert_int_equal(nvrtc.nvrtcCreateProgram(&program, text, "test", 0, NULL, NULL), 0);
    const int result =
        nvrtc.nvrtcCompileProgram(program, 2, (const char *[]){"--gpu-architecture=sm_90", "--no-cache"});
    assert_true(nvrtc.nvrtcGetProgramLogSize(program, &bytes) == 0 && bytes <= sizeof log);
    nvrtc.nvrtcGetProgramLog(program, log);
    nvrtc.nvrtcDestroyProgram(&program);
    return result ? log : "";
}

static void only_weights_and_tables_may_be_loaded_without_coherence(void **state)
{
    (void)state;
    assert_string_equal(refusal_of("l.state[i] += __ldg(l.weights + i) + __ldg(table + i) + l.frame[3][i];"), "");
    static const char *const stale[] = {
        "l.state[i] = __ldg(l.frame[3] + i);",
        "l.state[i] = __ldg(l.state + i + 1);",
        "l.state[i] = __ldg((i % 2 ? l.weights : l.frame[3]) + i);",
    };
    for (size_t i = 0; i < HL_COUNT(stale); i++)
        assert_non_null(strstr(refusal_of(stale[i]), "non-coherent load"));
}

/* So the kernels that it accepts need no toolkit. */
static void no_header_of_the_toolkit_is_found(void **state)
{
    (void)state;
    assert_non_null(strstr(refusal_of("}\n#include <stdint.h>\nvoid unused() {"), "stdint.h"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_weights_and_tables_may_be_loaded_without_coherence),
                                       cmocka_unit_test(no_header_of_the_toolkit_is_found)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
