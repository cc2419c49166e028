/* The search among a chunked loop's settings, with timings that favour whichever setting a test asks for. */
#include "support.h"

#include "api/trial.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { N = (1 << 20) + 77, TAPS = 3, MIB = 1 << 20 };

static enum { USUAL, LONG_CHUNKS, SHORT_CHUNKS, SHALLOW, COPY_ENGINE } favoured;
static int timings;

static double number_after(const char *shape, const char *words)
{
    const char *at = strstr(shape, words);
    assert_non_null(at);
    return strtod(at + strlen(words), NULL);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names. */
hl_status __real_hl_trial_time(hl_trial *trial, const hl_runner *runner, hl_trial_goal goal, double *median_us);

hl_status __wrap_hl_trial_time(hl_trial *trial, const hl_runner *runner, hl_trial_goal goal, double *median_us)
{
    timings++;
    *median_us = 1e7;
    if (!hl_route_is_chunked(runner->route))
        return HL_OK;
    const char *shape = runner->row->shape(runner->instance);
    const double trips = number_after(shape, "chunks of ");
    /* Real runs too, of the favourite, to show that they leave the state and the arrays alone. */
    const bool wanted = strstr(shape, favoured == SHALLOW ? "2 deep" : "copy engine");
    if (wanted && favoured >= SHALLOW)
        HL_TRY(__real_hl_trial_time(trial, runner, goal, median_us));
    *median_us = favoured == LONG_CHUNKS    ? 1e6 / trips
                 : favoured == SHORT_CHUNKS ? trips
                 : favoured == USUAL        ? 100
                                            : 100 - 50 * wanted;
    return HL_OK;
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* A halo, windows at odd offsets, and state that counts the calls. */
static const char smooth_source[] = "long smooth(int n, int calls[1], const int x[n + 3], int y[n])\n"
                                    "{\n"
                                    "    const int call = ++calls[0];\n"
                                    "    long sum = 0;\n"
                                    "    #pragma omp parallel for reduction(+:sum)\n"
                                    "    for (int i = 0; i < n; i++) {\n"
                                    "        y[i] = x[i + 1] + x[i + 3] + call;\n"
                                    "        sum += x[i + 2];\n"
                                    "    }\n"
                                    "    return sum;\n"
                                    "}\n";

static int32_t x[N + TAPS], y[N];

static hl_kernel *open_smooth(hl_route route)
{
    hl_kernel *kernel = open_on(route, smooth_source);
    int32_t calls = 0;
    assert_ok(hl_kernel_bind(kernel, "calls", hl_array(HL_I32, &calls, 1)));
    return kernel;
}

static bool smooths(hl_kernel *kernel, int n, int call)
{
    uint64_t random = (uint64_t)call;
    for (int i = 0; i < n + TAPS; i++)
        x[i] = (int32_t)(next_random(&random) & 0xfffff);
    int64_t sum;
    bool right =
        hl_kernel_call(kernel, ARGS(hl_int(n), hl_array(HL_I32, x, n + TAPS), hl_array(HL_I32, y, n)), &sum) == HL_OK;
    for (int i = 0; right && i < n; i++) {
        right = y[i] == x[i + 1] + x[i + 3] + call;
        sum -= x[i + 2];
    }
    return right && sum == 0;
}

static const char *shape_of(const hl_kernel *kernel)
{
    return hl_kernel_route_report(kernel, hl_kernel_route(kernel)).shape;
}

/* Returns the length of its chunks. */
static double assert_chosen(void **state, const char *ending)
{
    hl_kernel *kernel = open_smooth(route_of(state));
    assert_true(smooths(kernel, N, 1));
    const char *shape = shape_of(kernel), *rest = strchr(strstr(shape, "chunks of "), ',');
    assert_string_equal(rest ? rest : "", ending);
    const double trips = number_after(shape, "chunks of ");
    assert_true(smooths(kernel, N / 3, 2));
    assert_true(smooths(kernel, 5, 3));
    assert_in_range(hl_kernel_traffic(kernel).staging_bytes, 1, 256 * MIB);
    hl_kernel_close(kernel);
    return trips;
}

static void the_fastest_chunk_length_is_kept(void **state)
{
    favoured = USUAL;
    const double usual = assert_chosen(state, "");
    favoured = LONG_CHUNKS;
    assert_true(assert_chosen(state, "") > usual);
    favoured = SHORT_CHUNKS;
    assert_true(assert_chosen(state, "") < usual);
}

static void the_fastest_depth_is_kept(void **state)
{
    favoured = SHALLOW;
    assert_chosen(state, ", 2 deep");
}

static void the_copy_engine_is_kept_where_it_wins(void **state)
{
    favoured = COPY_ENGINE;
    assert_chosen(state, ", copy engine");
}

static void the_plan_remembers_the_tuning(void **state)
{
    (void)state;
    favoured = SHALLOW;
    for (int start = 0; start < 2; start++) {
        hl_kernel *kernel;
        int32_t calls = 0;
        const hl_options options = {.remeasure = start == 0};
        assert_ok(hl_kernel_open_source("smooth.c", smooth_source, &options, &kernel));
        assert_ok(hl_kernel_bind(kernel, "calls", hl_array(HL_I32, &calls, 1)));
        timings = 0;
        assert_true(smooths(kernel, N, 1));
        assert_non_null(strstr(shape_of(kernel), ", 2 deep"));
        assert_int_equal(timings > 0, start == 0);
        hl_kernel_close(kernel);
    }
}

static void pinned_arrays_are_timed_as_such(void **state)
{
    favoured = SHALLOW;
    const fake_cuda *fake = need_fake_driver();
    assert_ok(hl_buffer_register(y, sizeof y));
    fake->fail_call("cuMemHostRegister", 1);
    assert_chosen(state, ", 2 deep");
    assert_non_null(fake->failed_call());
    fake->fail_call(NULL, 0);
    assert_chosen(state, ", 2 deep");
    assert_ok(hl_buffer_unregister(y));
}

static void a_late_or_failed_copy_changes_nothing(void **state)
{
    favoured = COPY_ENGINE;
    hl_kernel *kernel = open_smooth(route_of(state));
    assert_true(smooths(kernel, N, 1));
    atomic_bool done = false;
    pthread_t neighbour;
    assert_int_equal(pthread_create(&neighbour, NULL, keep_freeing, &done), 0);
    const bool right = smooths(kernel, N, 2) && smooths(kernel, N, 3);
    done = true;
    pthread_join(neighbour, NULL);
    assert_true(right);

    const fake_cuda *fake = fake_cuda_find();
    if (fake)
        fake->fail_call("cuMemcpyHtoD", 1);
    assert_true(smooths(kernel, N, 4));
    if (fake)
        fake->fail_call(NULL, 0);
    hl_kernel_close(kernel);
}

static float total_of_y(hl_route route, const char *source)
{
    hl_kernel *kernel = open_on(route, source);
    float sum;
    assert_ok(hl_kernel_call(kernel, ARGS(hl_int(N), hl_array(HL_I32, y, N)), &sum));
    hl_kernel_close(kernel);
    return sum;
}

static void float_sums_do_not_follow_the_timings(void **state)
{
    static const char source[] = "float total(int n, const int y[n])\n"
                                 "{\n"
                                 "    float sum = 0;\n"
                                 "    #pragma omp parallel for reduction(+:sum)\n"
                                 "    for (int i = 0; i < n; i++)\n"
                                 "        sum += y[i];\n"
                                 "    return sum;\n"
                                 "}\n";
    uint64_t random = 1;
    for (int i = 0; i < N; i++)
        y[i] = (int32_t)next_random(&random);
    favoured = USUAL;
    const float usual = total_of_y(route_of(state), source);
    for (favoured = LONG_CHUNKS; favoured <= SHORT_CHUNKS; favoured++)
        assert_true(total_of_y(route_of(state), source) == usual);
}

int main(void)
{
    need_gpu();
    const struct CMUnitTest tests[] = {
        ON_ROUTE(the_fastest_chunk_length_is_kept, PIPELINE),
        ON_ROUTE(the_fastest_depth_is_kept, PIPELINE),
        ON_ROUTE(the_copy_engine_is_kept_where_it_wins, PIPELINE),
        ON_ROUTE(the_copy_engine_is_kept_where_it_wins, PACKED),
        cmocka_unit_test(the_plan_remembers_the_tuning),
        ON_ROUTE(pinned_arrays_are_timed_as_such, PIPELINE),
        ON_ROUTE(a_late_or_failed_copy_changes_nothing, PIPELINE),
        ON_ROUTE(float_sums_do_not_follow_the_timings, PIPELINE),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
