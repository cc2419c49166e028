/* A GPU that is lost or too small. Each test is a process of its own, since a real GPU stays lost. */
#include "api/child.h"
#include "api/support.h"
#include "api/trial.h"
#include "cuda/memory.h"
#include "fake_cuda/fake_cuda.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { FEW = 1000, MANY = 150000, TOO_MANY = 8 << 20, NO_GPU = 77, LONG_SECONDS = 1000 };

#define WEIGH(first)                                                                           \
    "void f(int n, int rounds, const int w[4], const int x[n], int y[n]) {" first PARALLEL_FOR \
    "for (int i = 0; i < n; i++) { int v = w[i & 3] * x[i];"                                   \
    "for (unsigned r = 0; i == n / 2 && r != rounds; r += 2) v ^= r; y[i] = v + offset; } }"

static const char stateless[] = WEIGH("int offset = 0;"), stateful[] = "int offset;\n" WEIGH("offset++;");
static const char in_place[] = "void f(int n, int rounds, const int w[4], int y[n]) {" PARALLEL_FOR
                               "for (int i = 0; i < n; i++) { int v = w[i & 3] + y[i];"
                               "for (unsigned r = 0; i == n / 2 && r != rounds; r += 2) v ^= r; y[i] = v; } }";

static int x[TOO_MANY], y[TOO_MANY], w[4] = {2, 3, 5, 7};

/* An odd number of rounds never ends. */
#define CALL(n, rounds) ARGS(hl_int(n), hl_int(rounds), hl_array(HL_I32, x, n), hl_array(HL_I32, y, n))
#define IN_PLACE(n, rounds) ARGS(hl_int(n), hl_int(rounds), hl_array(HL_I32, y, n))

/* The linker sends the planner's timings here, so that `auto` picks the route under test. */
static hl_route favourite;
hl_status __wrap_hl_trial_time(hl_trial *trial, const hl_runner *runner, hl_trial_goal goal, double *us)
{
    (void)trial, (void)goal;
    *us = runner->route == favourite ? 1e5 : 1e7;
    return HL_OK;
}

static hl_kernel *prepare(const char *text, hl_route route, const hl_arg *sample, size_t count)
{
    test_route = route;
    hl_kernel *kernel = open_with(text, (hl_options){.remeasure = true, .deadline_seconds = LONG_SECONDS});
    assert_ok(hl_kernel_bind(kernel, "w", INTS(w)));
    assert_ok(hl_kernel_prepare(kernel, sample, count, &(hl_hints){.one_size = true}));
    assert_int_equal(hl_kernel_route(kernel), favourite);
    return kernel;
}

static void fill(int n)
{
    for (int i = 0; i < n; i++) {
        x[i] = i % 1000;
        y[i] = -1;
    }
}

static void assert_weighed(int n, int offset)
{
    for (int i = 0; i < n; i++)
        if (y[i] != w[i & 3] * x[i] + offset)
            fail_msg("y[%d] of %d is %d", i, n, y[i]);
}

static void weigh(hl_kernel *kernel, int n, int offset)
{
    fill(n);
    assert_ok(hl_kernel_call(kernel, CALL(n, 0), NULL));
    assert_weighed(n, offset);
}

static void assert_moved_to_cpu(const hl_kernel *kernel, const char *cause)
{
    const char *declined = hl_kernel_route_report(kernel, favourite).declined;
    assert_true(hl_route_is_cpu(hl_kernel_route(kernel)));
    if (!declined || !strstr(declined, "given up for the CPU") || !strstr(declined, cause))
        fail_msg("the report says: %s", declined ? declined : "nothing");
}

/* ---- Losing it, by a crash in some other kernel of the process ---- */

static hl_kernel *wild;

static void aim_at_gpu(void)
{
    const hl_options options = {.route = HL_ROUTE_LAUNCH, .no_checks = true};
    assert_ok(hl_kernel_open_source("wild.c", "void f(long at, int y[4]) { y[at] = 1; }", &options, &wild));
    if (fake_cuda_find())
        return;
    assert_ok(hl_kernel_bind(wild, "y", INTS(w)));
    assert_ok(hl_kernel_call(wild, ARGS(hl_int(0)), NULL));
}

static void lose_gpu(void)
{
    const fake_cuda *fake = fake_cuda_find();
    if (fake)
        fake->set_sticky_error(700);
    else
        assert_fails(hl_kernel_call(wild, ARGS(hl_int(INT64_C(1) << 42)), NULL), HL_ERROR_DEVICE, NULL);
    while (fake && fake->counts().running)
        usleep(100);
    hl_kernel_close(wild);
}

static void *lose_gpu_soon(void *unused)
{
    usleep(50000);
    lose_gpu();
    return unused;
}

static hl_status call_while_losing_gpu(hl_kernel *kernel, const hl_arg *args, size_t count)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, lose_gpu_soon, NULL), 0);
    const hl_status status = hl_kernel_call(kernel, args, count, NULL);
    pthread_join(thread, NULL);
    return status;
}

/* ---- Tests ---- */

static void a_waiting_call_wakes(void)
{
    hl_kernel *kernel = prepare(stateless, favourite, CALL(FEW, 0));
    assert_fails(call_while_losing_gpu(kernel, CALL(FEW, 1)), HL_ERROR_DEVICE, "CUDA error");
    assert_fails(hl_kernel_call(kernel, CALL(FEW, 0), NULL), HL_ERROR_DEVICE, "CUDA error");
    assert_int_equal(hl_kernel_route(kernel), favourite);
    hl_kernel_close(kernel);
}

static void auto_carries_on_without_state(void)
{
    hl_kernel *kernels[4] = {prepare(stateless, HL_ROUTE_AUTO, CALL(FEW, 0))}, *late;
    for (size_t i = 1; i < HL_COUNT(kernels); i++)
        assert_ok(hl_kernel_clone(kernels[0], &kernels[i]));
    weigh(kernels[1], FEW, 0);
    lose_gpu();

    fill(FEW);
    assert_ok(hl_kernel_submit(kernels[1], CALL(FEW, 0)));
    assert_ok(hl_kernel_wait(kernels[1], NULL));
    assert_weighed(FEW, 0);
    weigh(kernels[0], FEW, 0);
    assert_ok(hl_kernel_clone(kernels[2], &late));
    weigh(late, MANY, 0);
    weigh(kernels[2], MANY, 0);
    w[1] = 11;
    assert_ok(hl_kernel_bind(kernels[3], "w", INTS(w)));
    weigh(kernels[3], FEW, 0);

    for (size_t i = 0; i < HL_COUNT(kernels); i++) {
        assert_moved_to_cpu(kernels[i], "CUDA error");
        hl_kernel_close(kernels[i]);
    }
    hl_kernel_close(late);
}

static void input_that_may_be_overwritten_is_not_used_again(void)
{
    hl_kernel *kernel = prepare(in_place, HL_ROUTE_AUTO, IN_PLACE(MANY, 0)), *idle;
    assert_ok(hl_kernel_clone(kernel, &idle));
    assert_fails(call_while_losing_gpu(kernel, IN_PLACE(MANY, 1)), HL_ERROR_DEVICE, "overwritten its input");
    y[3] = 100;
    assert_ok(hl_kernel_call(kernel, IN_PLACE(MANY, 0), NULL));
    assert_ok(hl_kernel_call(idle, IN_PLACE(MANY, 0), NULL));
    assert_int_equal(y[3], 100 + 2 * w[3]);
    assert_moved_to_cpu(kernel, "CUDA error");
    hl_kernel_close(kernel);
    hl_kernel_close(idle);
}

static void lost_state_is_an_error_until_it_is_bound_again(void)
{
    hl_kernel *kernel = prepare(stateful, HL_ROUTE_AUTO, CALL(FEW, 0)), *clone;
    int offset;
    weigh(kernel, FEW, 1);
    lose_gpu();
    for (int round = 0; round < 2; round++) {
        const char *words = round ? "'offset' was lost" : "CUDA error";
        assert_fails(hl_kernel_call(kernel, CALL(FEW, 0), NULL), HL_ERROR_DEVICE, words);
        assert_fails(hl_kernel_read(kernel, "offset", hl_array(HL_I32, &offset, 1)), HL_ERROR_DEVICE, words);
        assert_fails(hl_kernel_clone(kernel, &clone), HL_ERROR_DEVICE, words);
        assert_fails(hl_kernel_prepare(kernel, CALL(FEW, 0), NULL), HL_ERROR_DEVICE, words);
        assert_ok(hl_kernel_bind(kernel, "w", INTS(w))); /* which lets go of the GPU */
    }
    assert_ok(hl_kernel_bind(kernel, "offset", hl_int(40)));
    weigh(kernel, FEW, 41);
    assert_moved_to_cpu(kernel, "CUDA error");
    hl_kernel_close(kernel);
}

static void take_gpu_memory(void)
{
    assert_ok(hl_cuda_enter());
    for (size_t bytes = (size_t)1 << 36; bytes >= 4 << 20; bytes /= 2)
        for (cu_pointer taken; hl_cuda_allocate(bytes, &taken) == HL_OK;)
            continue;
    hl_cuda_leave();
}

static void a_call_that_is_too_large_takes_the_cpu(void)
{
    hl_kernel *kernel = prepare(stateless, HL_ROUTE_AUTO, CALL(FEW, 0));
    hl_kernel *forced = prepare(stateless, favourite, CALL(FEW, 0));
    hl_kernel *keeper = prepare(stateful, HL_ROUTE_AUTO, CALL(FEW, 0));
    weigh(keeper, FEW, 1);
    take_gpu_memory();
    weigh(kernel, TOO_MANY, 0);
    assert_moved_to_cpu(kernel, "out of memory");
    weigh(kernel, FEW, 0);
    assert_int_equal(hl_kernel_route(kernel), favourite);
    const hl_plan plan = hl_kernel_plan(kernel);
    assert_int_equal(plan.band_count, 2);
    assert_int_equal(plan.bands[0].up_to_bytes, 2 * sizeof x - 1);

    assert_fails(hl_kernel_call(forced, CALL(TOO_MANY, 0), NULL), HL_ERROR_MEMORY, "out of memory");
    assert_fails(hl_kernel_call(keeper, CALL(TOO_MANY, 0), NULL), HL_ERROR_MEMORY, "out of memory");
    weigh(keeper, FEW, 2);

    lose_gpu();
    weigh(kernel, FEW, 0);
    assert_int_equal(hl_kernel_plan(kernel).band_count, 1);
    hl_kernel_close(kernel);
    hl_kernel_close(forced);
    hl_kernel_close(keeper);
}

typedef struct trial {
    void (*body)(void);
    hl_route route;
} trial;

static int run_trial(const void *context)
{
    const trial *t = context;
    favourite = t->route;
    aim_at_gpu();
    t->body();
    return 0;
}

static void in_own_process(void **state)
{
    assert_int_equal(run_child(run_trial, *state), 0);
}

static int look_for_gpu(const void *unused)
{
    (void)unused;
    if (hl_cuda_open() == HL_OK)
        return 0;
    printf("skipped: %s\n", hl_last_error());
    return NO_GPU;
}

#define TRIAL(body, route)                                        \
    {                                                             \
#body " on " #route, in_own_process, NULL, NULL, &(trial) \
        {                                                         \
            body, HL_ROUTE_##route                                \
        }                                                         \
    }

int main(int argc, char **argv)
{
    setenv("FAKE_CUDA_MEMORY_MIB", "64", 1);
    setenv("FAKE_CUDA_STRICT", "0", 1); /* a lost GPU takes nothing back */
    if (run_child(look_for_gpu, NULL) != 0)
        return NO_GPU;
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        TRIAL(a_waiting_call_wakes, RESIDENT),
        TRIAL(a_waiting_call_wakes, LAUNCH),
        TRIAL(a_waiting_call_wakes, PIPELINE),
        TRIAL(auto_carries_on_without_state, RESIDENT),
        TRIAL(auto_carries_on_without_state, LAUNCH),
        TRIAL(input_that_may_be_overwritten_is_not_used_again, PIPELINE),
        TRIAL(lost_state_is_an_error_until_it_is_bound_again, RESIDENT),
        TRIAL(a_call_that_is_too_large_takes_the_cpu, RESIDENT),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
