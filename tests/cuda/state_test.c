/* Handles that keep weights and state on the GPU: every step is taken exactly once, whatever happens between steps. */
#include "support.h"

#include <pthread.h>
#include <stdio.h>

enum { TYPICAL = 2000 };

static void open_prepared(stepper *model, void **state, uint64_t seed)
{
    assert_ok(stepper_open(model, route_of(state), seed));
    assert_ok(stepper_prepare(model, is_wide(state) ? LONGEST_STEP : TYPICAL));
    assert_int_equal(hl_kernel_route(model->kernel), route_of(state));
    if (is_wide(state))
        assert_many_blocks(model->kernel);
}

static void take_steps(stepper *model, int count)
{
    for (int i = 0; i < count; i++)
        assert_ok(stepper_step(model, 1 + (int)(next_random(&model->random) % TYPICAL)));
}

/* The pauses fall on both sides of the lease's end, so that some requests meet a kernel that is leaving. */
static void steps_survive_pauses_of_every_length(void **state)
{
    stepper model;
    open_prepared(&model, state, 1);
    for (int i = 0; i < 150; i++) {
        take_steps(&model, 1);
        sleep_us((long)(next_random(&model.random) % (i % 3 ? 100 : 5000)));
    }
    assert_ok(stepper_read_history(&model));
    hl_kernel_close(model.kernel);
}

static void an_idle_kernel_stops_and_the_next_call_restarts_it(void **state)
{
    const fake_cuda *fake = need_fake_driver();
    stepper model;
    open_prepared(&model, state, 2);
    for (int round = 0; round < 2; round++) {
        take_steps(&model, 3);
        wait_until_no_kernel_runs(fake);
        assert_ok(stepper_read_history(&model));
        const long launches = fake->counts().launches;
        take_steps(&model, 1);
        assert_true(fake->counts().launches > launches);
    }
    hl_kernel_close(model.kernel);
}

static void rebinding_and_reading_fall_between_steps(void **state)
{
    stepper model;
    open_prepared(&model, state, 3);
    assert_ok(stepper_read_history(&model));
    hl_status (*const actions[])(stepper *) = {stepper_bind_weights, stepper_bind_history, stepper_read_history};
    for (int i = 0; i < 40; i++) {
        assert_ok(actions[next_random(&model.random) % HL_COUNT(actions)](&model));
        take_steps(&model, (int)(next_random(&model.random) % 3));
    }
    hl_kernel_close(model.kernel);
}

static void growing_past_the_prepared_size_keeps_the_state(void **state)
{
    stepper model;
    assert_ok(stepper_open(&model, route_of(state), 4));
    assert_ok(stepper_prepare(&model, 4));
    for (int n = 1; n <= LONGEST_STEP; n = n * 3 + 1) {
        assert_ok(stepper_step(&model, n));
        assert_ok(stepper_step(&model, 3));
    }
    assert_ok(stepper_read_history(&model));
    hl_kernel_close(model.kernel);
}

static void preparing_again_keeps_the_state(void **state)
{
    stepper model;
    open_prepared(&model, state, 5);
    take_steps(&model, 3);
    assert_ok(stepper_prepare(&model, 4));
    take_steps(&model, 3);
    hl_kernel_close(model.kernel);
}

static void a_clone_goes_its_own_way_and_outlives_the_original(void **state)
{
    stepper model, clone;
    open_prepared(&model, state, 6);
    take_steps(&model, 3);
    assert_ok(stepper_clone(&model, &clone));
    for (int i = 0; i < 6; i++) {
        take_steps(&clone, 2);
        take_steps(&model, 1);
        if (i == 3)
            assert_ok(stepper_bind_weights(&model));
    }
    hl_kernel_close(model.kernel);
    take_steps(&clone, 3);
    assert_ok(stepper_read_history(&clone));
    hl_kernel_close(clone.kernel);
}

typedef struct caller {
    stepper model;
    pthread_t thread;
    char failure[512];
} caller;

static void *call_and_rebind(void *argument)
{
    caller *self = argument;
    hl_status status = HL_OK;
    for (int i = 1; i <= 20 && status == HL_OK; i++)
        status = i % 16 ? stepper_step(&self->model, i * 100) : stepper_bind_weights(&self->model);
    if (status != HL_OK)
        snprintf(self->failure, sizeof self->failure, "%s: %s", hl_status_text(status), hl_last_error());
    return NULL;
}

/* Wide ones together want more multiprocessors than the device has. */
static void handles_on_several_threads_share_the_gpu(void **state)
{
    caller callers[6] = {0};
    void *launch = (void *)(WIDE | HL_ROUTE_LAUNCH);
    for (size_t i = 0; i < HL_COUNT(callers); i++) {
        if (i % 2)
            assert_ok(stepper_clone(&callers[i - 1].model, &callers[i].model));
        else
            open_prepared(&callers[i].model, i == 4 ? &launch : state, 10 + i);
    }
    for (size_t i = 0; i < HL_COUNT(callers); i++)
        assert_int_equal(pthread_create(&callers[i].thread, NULL, call_and_rebind, &callers[i]), 0);
    for (size_t i = 0; i < HL_COUNT(callers); i++)
        pthread_join(callers[i].thread, NULL);
    for (size_t i = 0; i < HL_COUNT(callers); i++) {
        assert_string_equal(callers[i].failure, "");
        hl_kernel_close(callers[i].model.kernel);
    }
}

static void *open_use_and_close(void *argument)
{
    caller *self = argument;
    if (stepper_open(&self->model, HL_ROUTE_LAUNCH, 20) || stepper_step(&self->model, TYPICAL))
        snprintf(self->failure, sizeof self->failure, "failed: %s", hl_last_error());
    hl_kernel_close(self->model.kernel);
    return NULL;
}

/* Loading and freeing wait for every running kernel, so this ends only if the busy one keeps giving way. */
static void a_busy_kernel_lets_its_neighbours_load_and_free(void **state)
{
    stepper model;
    caller neighbour = {0};
    open_prepared(&model, state, 7);
    take_steps(&model, 1);
    assert_int_equal(pthread_create(&neighbour.thread, NULL, open_use_and_close, &neighbour), 0);
    hl_status status = HL_OK;
    while (pthread_tryjoin_np(neighbour.thread, NULL) != 0)
        status = status ? status : stepper_step(&model, 16);
    assert_ok(status);
    assert_string_equal(neighbour.failure, "");
    hl_kernel_close(model.kernel);
}

static void a_failed_check_leaves_the_handle_usable(void **state)
{
    hl_kernel *kernel = open_on(route_of(state), "int gather(int n, const int at[n], const int by[n], int y[n])\n"
                                                 "{\n"
                                                 "    int sum = 0;\n"
                                                 "    #pragma omp parallel for\n"
                                                 "    for (int i = 0; i < n; i++)\n"
                                                 "        y[i] = by[at[i]];\n"
                                                 "    #pragma omp parallel for reduction(+:sum)\n"
                                                 "    for (int i = 0; i < n; i++)\n"
                                                 "        sum += 6 / y[i];\n"
                                                 "    return sum;\n"
                                                 "}\n");
    static int at[LONGEST_STEP], by[LONGEST_STEP], y[LONGEST_STEP];
    const int n = is_wide(state) ? LONGEST_STEP : TYPICAL;
    const hl_arg args[] = {hl_int(n), hl_array(HL_I32, at, n), hl_array(HL_I32, by, n), hl_array(HL_I32, y, n)};
    uint64_t random = 8;
    for (int round = 0; round < 12; round++) {
        for (int i = 0; i < n; i++) {
            at[i] = n - 1 - i;
            by[i] = 2;
        }
        int sum = 0;
        assert_ok(hl_kernel_call(kernel, args, HL_COUNT(args), &sum));
        assert_int_equal(sum, 3 * n);

        const int where = (int)(next_random(&random) % n);
        if (round % 2)
            by[where] = 0;
        else
            at[where] = round % 4 ? -1 : n << round;
        assert_status(hl_kernel_call(kernel, args, HL_COUNT(args), &sum), HL_ERROR_CHECK);
        assert_error_mentions(round % 2 ? "kernel.c:9" : "kernel.c:6");
    }
    if (is_wide(state))
        assert_many_blocks(kernel);
    hl_kernel_close(kernel);
}

int main(int argc, char **argv)
{
    need_gpu();
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        ON_ROUTE(steps_survive_pauses_of_every_length, RESIDENT),
        ON_ROUTE(an_idle_kernel_stops_and_the_next_call_restarts_it, RESIDENT),
        ON_ROUTE(a_busy_kernel_lets_its_neighbours_load_and_free, RESIDENT),
        ON_GPU_ROUTES(rebinding_and_reading_fall_between_steps),
        ON_GPU_ROUTES(growing_past_the_prepared_size_keeps_the_state),
        ON_GRID_ROUTES(preparing_again_keeps_the_state),
        ON_GPU_ROUTES(a_clone_goes_its_own_way_and_outlives_the_original),
        ON_ROUTE(handles_on_several_threads_share_the_gpu, RESIDENT),
        ON_GPU_ROUTES(a_failed_check_leaves_the_handle_usable),
        ON_WIDE_ROUTE(steps_survive_pauses_of_every_length, RESIDENT),
        ON_WIDE_ROUTE(an_idle_kernel_stops_and_the_next_call_restarts_it, RESIDENT),
        ON_WIDE_ROUTE(a_busy_kernel_lets_its_neighbours_load_and_free, RESIDENT),
        ON_WIDE_ROUTE(rebinding_and_reading_fall_between_steps, RESIDENT),
        ON_WIDE_ROUTE(a_clone_goes_its_own_way_and_outlives_the_original, RESIDENT),
        ON_WIDE_ROUTES(handles_on_several_threads_share_the_gpu),
        ON_WIDE_ROUTES(a_failed_check_leaves_the_handle_usable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
