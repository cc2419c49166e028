/* A driver that fails or is missing. The library starts the driver once, so each trial is a process of its own. */
#include "support.h"

#include "api/child.h"
#include "cuda/driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NOTHING_FAILED = 3, MOST_TRIALS_OF_A_CALL = 16 };

/* The linker sends the library's dlopen() here, so that a trial can hide what is installed. */
static const char *hidden_library;
void *__real_dlopen(const char *name, int flags);
void *__wrap_dlopen(const char *name, int flags)
{
    const bool hidden = hidden_library && name && strstr(name, hidden_library);
    return __real_dlopen(hidden ? "a-library-that-is-not-installed.so" : name, flags);
}

typedef struct trial {
    hl_route route;
    const char *name; /* of a call or a library */
    long n;
} trial;

/* Returns 0 or NOTHING_FAILED. */
static int run_trial(int (*body)(const void *context), trial what)
{
    const int status = run_child(body, &what);
    if (status != 0 && status != NOTHING_FAILED)
        fail_msg("the trial of %s (%ld) ended with status %d", what.name, what.n, status);
    return status;
}

static hl_status whole_life(stepper *model, stepper *clone, hl_route route)
{
    HL_TRY(stepper_open(model, route, 1));
    HL_TRY(stepper_prepare(model, 100));
    HL_TRY(stepper_step(model, 100));
    HL_TRY(stepper_bind_weights(model));
    HL_TRY(stepper_step(model, 20000));
    HL_TRY(stepper_read_history(model));
    HL_TRY(stepper_bind_history(model));
    HL_TRY(stepper_clone(model, clone));
    HL_TRY(stepper_step(clone, 7));
    return stepper_step(model, 7);
}

static void assert_blames_the_driver(hl_status status)
{
    if (status != HL_ERROR_DEVICE && status != HL_ERROR_MEMORY && status != HL_ERROR_ROUTE)
        fail_msg("%s: %s", hl_status_text(status), hl_last_error());
    assert_true(strlen(hl_last_error()) > 0);
}

static int fail_one_call(const void *context)
{
    const trial what = *(const trial *)context;
    const fake_cuda *fake = fake_cuda_find();
    stepper model = {0}, clone = {0};
    fake->fail_call(what.name, what.n);
    const hl_status status = whole_life(&model, &clone, what.route);
    if (status != HL_OK) {
        assert_non_null(fake->failed_call());
        assert_blames_the_driver(status);
        assert_error_mentions(strstr(what.name, "Alloc") ? "out of memory" : "unknown error");

        /* The failed call may or may not have taken its step, but the next must end, one way or the other. */
        const hl_status next = model.kernel ? stepper_step(&model, 5) : HL_OK;
        if (next != HL_OK && next != HL_ERROR_CHECK)
            assert_blames_the_driver(next);
    }

    /* Nothing can be freed without the context, so closing is spared that failure and rebinding may leak by it. */
    const bool loses_context = strcmp(what.name, "cuCtxPushCurrent_v2") == 0;
    if (loses_context && !fake->failed_call())
        fake->fail_call(NULL, 0);
    hl_kernel_close(clone.kernel);
    hl_kernel_close(model.kernel);
    assert_int_equal(fake->counts().running, 0);
    assert_int_equal(fake->counts().problems, 0);
    if (!loses_context)
        assert_int_equal(fake->counts().live, 0);
    return fake->failed_call() ? 0 : NOTHING_FAILED;
}

static void each_driver_call_fails_in_turn(void **state)
{
#define CALL_NAME(name, suffix, parameters) #name #suffix,
    static const char *const calls[] = {HL_CUDA_CALLS(CALL_NAME)};
    int failures = 0;
    for (size_t i = 0; i < HL_COUNT(calls); i++) {
        trial what = {route_of(state), calls[i], 1};
        for (; what.n <= MOST_TRIALS_OF_A_CALL && run_trial(fail_one_call, what) != NOTHING_FAILED; what.n++)
            failures++;
    }
    assert_true(failures >= 20);
}

static int crash_the_device(const void *context)
{
    const trial what = *(const trial *)context;
    const fake_cuda *fake = fake_cuda_find();
    stepper model;
    assert_ok(stepper_open(&model, what.route, 1));
    assert_ok(stepper_step(&model, 100));
    fake->set_sticky_error(700);
    while (fake->counts().running)
        sleep_us(100);
    sleep_us(what.n);
    for (int i = 0; i < 2; i++) {
        assert_status(stepper_step(&model, 100), HL_ERROR_DEVICE);
        assert_error_mentions("illegal memory access");
    }
    assert_status(stepper_read_history(&model), HL_ERROR_DEVICE);
    hl_kernel_close(model.kernel);
    return 0;
}

static void a_crash_elsewhere_on_the_device_fails_calls_without_hanging(void **state)
{
    run_trial(crash_the_device, (trial){route_of(state), "a call at once", 0});
    run_trial(crash_the_device, (trial){route_of(state), "a later call", 20000});
}

static void assert_only_the_cpu_works(hl_route route, const char *missing)
{
    stepper model;
    const hl_status status = stepper_open(&model, route, 1);
    assert_status(status ? status : stepper_prepare(&model, 100), HL_ERROR_ROUTE);
    assert_error_mentions(missing);
    hl_kernel_close(model.kernel);

    assert_ok(stepper_open(&model, HL_ROUTE_AUTO, 1));
    assert_ok(stepper_step(&model, 100));
    assert_true(hl_kernel_route(model.kernel) < HL_ROUTE_RESIDENT);
    hl_kernel_close(model.kernel);
}

static int hide_library(const void *context)
{
    const trial what = *(const trial *)context;
    hidden_library = what.name;
    assert_only_the_cpu_works(what.route, what.name);
    return 0;
}

static int hide_devices(const void *context)
{
    const trial what = *(const trial *)context;
    setenv("FAKE_CUDA_DEVICES", "0", 1);
    assert_only_the_cpu_works(what.route, "no CUDA-capable device");
    return 0;
}

static void what_is_missing_is_named(void **state)
{
    run_trial(hide_library, (trial){route_of(state), "libcuda"});
    run_trial(hide_library, (trial){route_of(state), "libnvrtc"});
    run_trial(hide_devices, (trial){route_of(state), "no device"});
}

static int block_launches(const void *context)
{
    const trial what = *(const trial *)context;
    setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
    stepper model;
    assert_ok(stepper_open(&model, what.route, 1));
    assert_ok(stepper_step(&model, LONGEST_STEP));
    assert_many_blocks(model.kernel);
    assert_int_equal(hl_kernel_traffic(model.kernel).staging_bytes, 0);
    hl_kernel_close(model.kernel);

    assert_ok(stepper_open(&model, HL_ROUTE_PIPELINE, 1));
    assert_status(stepper_prepare(&model, 100), HL_ERROR_ROUTE);
    assert_error_mentions("CUDA_LAUNCH_BLOCKING");
    hl_kernel_close(model.kernel);
    return 0;
}

static void launches_that_block_do_without_the_ring(void **state)
{
    run_trial(block_launches, (trial){route_of(state), "blocking launches"});
}

static int look_for_fake_driver(const void *unused)
{
    (void)unused;
    return fake_cuda_find() ? 0 : NOTHING_FAILED;
}

/* No set-up, which would start the driver in this process. */
#define TRIALS(test, route)                                             \
    {                                                                   \
#test " on " #route, test, NULL, NULL, (void *)HL_ROUTE_##route \
    }

int main(int argc, char **argv)
{
    if (run_trial(look_for_fake_driver, (trial){.name = "the driver"}) != 0) {
        printf("skipped: only the fake driver can inject failures\n");
        return 77;
    }
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        TRIALS(what_is_missing_is_named, RESIDENT),
        TRIALS(what_is_missing_is_named, LAUNCH),
        TRIALS(a_crash_elsewhere_on_the_device_fails_calls_without_hanging, RESIDENT),
        TRIALS(a_crash_elsewhere_on_the_device_fails_calls_without_hanging, LAUNCH),
        TRIALS(launches_that_block_do_without_the_ring, LAUNCH),
        TRIALS(each_driver_call_fails_in_turn, RESIDENT),
        TRIALS(each_driver_call_fails_in_turn, LAUNCH),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
