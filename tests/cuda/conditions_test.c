/* GPUs, drivers and toolkits that are not the usual ones. Each is set up once, so only children use the library. */
#include "support.h"

#include "api/child.h"
#include "base/clock.h"
#include "cuda/driver.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { SKIPPED = 77, SHORT_STEP = 16 };

typedef struct condition {
    int (*trial)(const void *condition);
    const char *settings; /* NAME=value, separated by spaces */
    bool is_wide;

    /* The versions of NVRTC that are installed, and what becomes of them. */
    bool has_12, lacks_13;
    int chosen, ptx_architecture;
    const char *refusal;
} condition;

/* The linker sends the library's dlopen() here. */
static const condition *now;
void *__real_dlopen(const char *name, int flags);
void *__wrap_dlopen(const char *name, int flags)
{
    if (!now || !name || !strstr(name, "libnvrtc") || !(now->chosen || now->refusal))
        return __real_dlopen(name, flags);
    if (strstr(name, ".12"))
        return now->has_12 ? __real_dlopen(OLDER_NVRTC, flags) : NULL;
    return now->lacks_13 ? NULL : __real_dlopen(name, flags);
}

static int enter(const void *context)
{
    static char settings[256];
    now = context;
    snprintf(settings, sizeof settings, "%s", now->settings);
    for (char *rest = settings, *setting; (setting = strsep(&rest, " ")) && *setting;)
        putenv(setting);
    if (strstr(now->settings, "FAKE") && !fake_cuda_find())
        return SKIPPED;
    need_gpu();
    return now->trial(now);
}

static void assert_passed(int status)
{
    if (status == SKIPPED) {
        print_message("skipped: this driver cannot show it\n");
        skip();
    }
    assert_int_equal(status, 0);
}

static void try_condition(void **state)
{
    assert_passed(run_child(enter, *state));
}

/* ---- Sharing the GPU ---- */

static void *step_and_rebind(void *model)
{
    hl_status status = HL_OK;
    for (int i = 1; i <= 8 && status == HL_OK; i++)
        status = i == 5 ? stepper_bind_weights(model) : stepper_step(model, i);
    assert_ok(status);
    assert_ok(stepper_read_history(model));
    return NULL;
}

/* They are called in turn, and then all at once, beside a thread that frees memory. */
static int eight_handles(const void *context)
{
    static stepper models[8];
    pthread_t threads[HL_COUNT(models)], neighbour;
    for (size_t i = 0; i < HL_COUNT(models); i++) {
        const bool is_wide = ((const condition *)context)->is_wide || i == 3;
        assert_ok(stepper_open(&models[i], HL_ROUTE_RESIDENT, i));
        assert_ok(stepper_prepare(&models[i], is_wide ? LONGEST_STEP : SHORT_STEP));
    }
    for (size_t i = 0; i < 2 * HL_COUNT(models); i++)
        assert_ok(stepper_step(&models[i % HL_COUNT(models)], SHORT_STEP));

    atomic_bool done = false;
    assert_int_equal(pthread_create(&neighbour, NULL, keep_freeing, &done), 0);
    for (size_t i = 0; i < HL_COUNT(models); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, step_and_rebind, &models[i]), 0);
    for (size_t i = 0; i < HL_COUNT(models); i++)
        pthread_join(threads[i], NULL);
    assert_ok(stepper_step(&models[3], LONGEST_STEP));
    done = true;
    pthread_join(neighbour, NULL);
    for (size_t i = 0; i < HL_COUNT(models); i++)
        hl_kernel_close(models[i].kernel);
    return 0;
}

/* For longer than the display's time limit. */
static int keep_stepping(const void *unused)
{
    (void)unused;
    stepper model;
    assert_ok(stepper_open(&model, HL_ROUTE_RESIDENT, 1));
    assert_ok(stepper_step(&model, SHORT_STEP));
    for (const int64_t end = hl_now_ns() + 1300000000; hl_now_ns() < end;)
        assert_ok(stepper_step(&model, SHORT_STEP));
    assert_ok(stepper_read_history(&model));
    hl_kernel_close(model.kernel);
    return 0;
}

/* Each fake GPU is its process's own, and only stops for the other's slices. */
static void two_processes_share_the_gpu(void **state)
{
    (void)state;
    static const condition sliced = {keep_stepping, ""};
    setenv("FAKE_CUDA_TIME_SLICE_US", "2500", 1);
    const pid_t first = start_child(enter, &sliced), second = start_child(enter, &sliced);
    unsetenv("FAKE_CUDA_TIME_SLICE_US");
    const int statuses[] = {await_child(first), await_child(second)};
    assert_passed(statuses[0]);
    assert_passed(statuses[1]);
}

static int run_into_the_time_limit(const void *unused)
{
    (void)unused;
    hl_kernel *kernel = open_on(HL_ROUTE_RESIDENT, "void turn(long rounds, int a[64], int b[64]) {\n"
                                                   "for (long r = 0; r < rounds; r++) {\n"
                                                   "#pragma omp parallel for\n"
                                                   "for (int i = 0; i < 64; i++) a[i] = b[63 - i];\n"
                                                   "#pragma omp parallel for\n"
                                                   "for (int i = 0; i < 64; i++) b[i] = a[(i + 1) % 64]; } }");
    int a[64] = {0}, b[64] = {0};
#define TURN_ARGS(rounds) ARGS(hl_int(rounds), hl_array(HL_I32, a, 64), hl_array(HL_I32, b, 64))
    assert_ok(hl_kernel_prepare(kernel, TURN_ARGS(1), NULL));
    assert_status(hl_kernel_call(kernel, TURN_ARGS(INT64_C(1) << 50), NULL), HL_ERROR_DEVICE);
    assert_error_mentions("drives a display");
    hl_kernel_close(kernel);
    return 0;
}

/* ---- Toolkits ---- */

static int find_nvrtc(const void *context)
{
    const condition *expected = context;
    stepper model;
    assert_ok(stepper_open(&model, HL_ROUTE_LAUNCH, 1));
    assert_status(stepper_step(&model, SHORT_STEP), expected->refusal ? HL_ERROR_ROUTE : HL_OK);
    if (expected->refusal) {
        assert_error_mentions(expected->refusal);
    } else {
        assert_int_equal(hl_cuda.nvrtc_major, expected->chosen);
        assert_int_equal(hl_cuda.ptx_architecture, expected->ptx_architecture);
    }
    hl_kernel_close(model.kernel);
    return 0;
}

#define UNDER(name, ...)                              \
    {                                                 \
        name, try_condition, NULL, NULL, &(condition) \
        {                                             \
            __VA_ARGS__                               \
        }                                             \
    }

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        UNDER("eight handles", eight_handles, ""),
        UNDER("eight wide handles", eight_handles, "", .is_wide = true),
        UNDER("one queue", eight_handles, "CUDA_DEVICE_MAX_CONNECTIONS=1"),
        UNDER("launches that block", eight_handles, "CUDA_LAUNCH_BLOCKING=1"),
        UNDER("one multiprocessor", eight_handles, "FAKE_CUDA_MULTIPROCESSORS=1"),
        UNDER("three multiprocessors", eight_handles, "FAKE_CUDA_MULTIPROCESSORS=3"),
        cmocka_unit_test(two_processes_share_the_gpu),
        UNDER("a display, and short calls", keep_stepping, "FAKE_CUDA_TIME_LIMIT_MS=1000"),
        UNDER("a display, and a long call", run_into_the_time_limit, "FAKE_CUDA_TIME_LIMIT_MS=200 FAKE_CUDA_STRICT=0"),

        UNDER("NVRTC newer than the driver", find_nvrtc, "FAKE_CUDA_VERSION=12040",
              .refusal = "too new for the driver, which is for CUDA 12.4"),
        UNDER("an older NVRTC beside it", find_nvrtc, "FAKE_CUDA_VERSION=12040", .has_12 = true, .chosen = 12),
        UNDER("NVRTC older than the driver", find_nvrtc, "FAKE_CUDA_VERSION=14000", .has_12 = true, .chosen = 13),
        UNDER("NVRTC newer than the GPU", find_nvrtc, "FAKE_CUDA_ARCHITECTURE=70",
              .refusal = "no longer compiles for sm_70"),
        UNDER("an NVRTC that knows the GPU", find_nvrtc, "FAKE_CUDA_ARCHITECTURE=70", .has_12 = true, .chosen = 12),
        UNDER("NVRTC older than the GPU", find_nvrtc, "FAKE_CUDA_ARCHITECTURE=120", .has_12 = true, .lacks_13 = true,
              .chosen = 12, .ptx_architecture = 90),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
