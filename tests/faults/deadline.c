/* Deadlines, on each route in $HOTLOOP_TEST_ROUTES. */
#include "api/support.h"
#include "base/clock.h"

#include <math.h>
#include <unistd.h>

#define FOR_EVER (UINT64_MAX / 2)

enum { FEW = 100, MANY = 70000, HANG_SECONDS = 300, LATE_SECONDS = 30 };

static unsigned x[MANY], y[MANY], expected[MANY];
#define CALL(shape, trips, n, out) \
    ARGS(hl_int(shape), hl_uint(trips), hl_int(n), hl_array(HL_U32, x, n), hl_array(HL_U32, out, n))

/* In seconds. One thread of a GPU needs longer for the calls that do end. */
static double deadline(void)
{
    return test_route == HL_ROUTE_GPU_SERIAL ? 0.1 : 0.02;
}

static hl_kernel *open_file(hl_options options)
{
    hl_kernel *kernel;
    assert_ok(hl_kernel_open(SOURCE_DIR "/tests/faults/kernels/endless.c", &options, &kernel));
    return kernel;
}

static hl_kernel *open_endless(const char *function, double seconds)
{
    return open_file((hl_options){.function = function,
                                  .route = test_route,
                                  .threads = test_route == HL_ROUTE_THREADS ? 3 : 0,
                                  .deadline_seconds = seconds});
}

/* On a busy machine even a short call may be late. */
static void assert_answers(hl_kernel *kernel, hl_kernel *reference, int shape, int n)
{
    unsigned result, expected_result;
    hl_status status = HL_ERROR_DEADLINE;
    assert_ok(hl_kernel_call(reference, CALL(shape, 3, n, expected), &expected_result));
    for (int tries = 0; tries < 20 && status == HL_ERROR_DEADLINE; tries++)
        status = hl_kernel_call(kernel, CALL(shape, 3, n, y), &result);
    assert_ok(status);
    assert_int_equal(result, expected_result);
    assert_memory_equal(y, expected, (size_t)n * sizeof *y);
}

static void assert_ends_on_time(hl_kernel *kernel, int shape, int n)
{
    const int64_t began = hl_now_ns();
    assert_fails(hl_kernel_call(kernel, CALL(shape, FOR_EVER, n, y), NULL), HL_ERROR_DEADLINE, "deadline");
    const double seconds = (double)(hl_now_ns() - began) / 1e9;
    assert_true(seconds >= deadline() * 0.99 && seconds < LATE_SECONDS);
    if (getenv("HOTLOOP_TEST_VERBOSE"))
        print_message("shape %d, %s: %.1f ms\n", shape, hl_kernel_route_report(kernel, HL_ROUTE_AUTO).shape,
                      seconds * 1e3);
}

static void try_shapes(const char *function, int shapes, int n)
{
    hl_kernel *kernel = open_endless(function, deadline());
    hl_kernel *reference = open_file((hl_options){.function = function, .reference = true});
    assert_ok(hl_kernel_prepare(kernel, CALL(0, 1000, n, y), &(hl_hints){.one_size = true}));
    const char *team = hl_kernel_route_report(kernel, HL_ROUTE_AUTO).shape;
    if (n == MANY && route_is_gpu() && test_route != HL_ROUTE_GPU_SERIAL && test_route != HL_ROUTE_OPENCL)
        assert_non_null(strstr(team, "blocks"));
    for (int shape = 0; shape < shapes; shape++) {
        assert_ends_on_time(kernel, shape, n);
        assert_answers(kernel, reference, shape, n);
    }
    hl_kernel_close(reference);
    hl_kernel_close(kernel);
}

TEST(every_shape_of_loop_ends_and_the_handle_stays_usable)
{
    /* Only CUDA has other code for one block than for a grid. */
    if (test_route == HL_ROUTE_RESIDENT || test_route == HL_ROUTE_LAUNCH)
        try_shapes("shapes", 10, FEW);
    try_shapes("shapes", 10, MANY);
}

TEST(threads_that_wait_for_the_endless_one_end_too)
{
    try_shapes("locks", 1, FEW);
    try_shapes("waits", 2, MANY);
}

TEST(layers_of_small_arrays_end)
{
    try_shapes("layers", 1, FEW);
}

TEST(a_loop_in_chunks_ends)
{
    try_shapes("chunks", 1, MANY);
}

TEST(the_typed_entry_and_the_two_halves_have_the_deadline)
{
    hl_kernel *kernel = open_endless("chunks", deadline()), *clone;
    hl_entry entry;
    unsigned result = 0;
    assert_ok(hl_kernel_prepare(kernel, CALL(0, 1000, MANY, y), &(hl_hints){.one_size = true}));
    assert_ok(hl_kernel_entry(kernel, &entry));
    hl_status (*typed)(hl_kernel *, int, unsigned long long, int, const unsigned *, unsigned *, unsigned *) =
        (__typeof__(typed))entry;
    assert_fails(typed(kernel, 7, FOR_EVER, FEW, x, y, &result), HL_ERROR_DEADLINE, "endless.c:8: the deadline");
    assert_ok(typed(kernel, 7, 1, FEW, x, y, &result));
    assert_int_equal(result, 7);

    assert_ok(hl_kernel_clone(kernel, &clone));
    assert_ok(hl_kernel_submit(clone, CALL(8, FOR_EVER, MANY, y)));
    assert_fails(hl_kernel_wait(clone, &result), HL_ERROR_DEADLINE, "deadline");

    /* It is the call that must be on time, and not the wait. */
    assert_ok(hl_kernel_submit(clone, CALL(8, 1, FEW, y)));
    usleep((useconds_t)(2e6 * deadline()));
    assert_ok(hl_kernel_wait(clone, &result));
    assert_int_equal(result, 8);

    assert_ok(hl_kernel_submit(clone, CALL(8, FOR_EVER, FEW, y)));
    hl_kernel_close(clone);
    hl_kernel_close(kernel);
}

TEST(an_endless_sample_does_not_hang_preparing)
{
    hl_kernel *kernel = open_endless("chunks", deadline());
    assert_ok(hl_kernel_prepare(kernel, CALL(0, FOR_EVER, MANY, y), &(hl_hints){.seconds = 0.1}));
    assert_ends_on_time(kernel, 0, MANY);
    hl_kernel_close(kernel);
}

TEST(state_keeps_what_a_failed_call_had_written)
{
    hl_kernel *kernel = open_with("int f(int limit) {\n"
                                  "    static int begun, ended;\n"
                                  "    begun++;\n"
                                  "    for (unsigned i = 1; limit > 0 && i != limit; i += 2) continue;\n"
                                  "    if (limit < 0) __builtin_abort();\n"
                                  "    return 100 * begun + ++ended;\n"
                                  "}",
                                  (hl_options){.deadline_seconds = deadline()});
    assert_int_equal(call_with(kernel, 1), 101);
    assert_fails(hl_kernel_call(kernel, ARGS(hl_int(2)), NULL), HL_ERROR_DEADLINE, "kernel.c:4");
    assert_int_equal(call_with(kernel, 1), 302);
    assert_fails(hl_kernel_call(kernel, ARGS(hl_int(-1)), NULL), HL_ERROR_CHECK, "kernel.c:5");
    assert_int_equal(call_with(kernel, 1), 503);
    assert_fails(hl_kernel_call(kernel, ARGS(hl_real(0.5)), NULL), HL_ERROR_ARGUMENT, "limit");
    assert_int_equal(call_with(kernel, 1), 604);
    hl_kernel_close(kernel);
}

TEST(a_deadline_changes_no_bit_of_a_long_sum)
{
    static const char text[] = "float f(int n) { float sum = 0;\n#pragma omp parallel for simd reduction(+:sum)\n"
                               "for (int i = 0; i < n; i++) sum += 1.0f / (1 + i % 1000); return sum; }";
    float sums[2];
    for (int i = 0; i < 2; i++) {
        hl_kernel *kernel = open_with(text, (hl_options){.deadline_seconds = i ? INFINITY : 0});
        assert_ok(hl_kernel_call(kernel, ARGS(hl_int(3000017)), &sums[i]));
        hl_kernel_close(kernel);
    }
    assert_memory_equal(&sums[0], &sums[1], sizeof *sums);
}

TEST(the_original_file_ends)
{
    try_shapes("original", 3, FEW);
}

TEST(an_original_file_whose_threads_wait_takes_one_thread)
{
    if (test_route != HL_ROUTE_THREADS) {
        try_shapes("original_waits", 2, FEW);
        return;
    }
    hl_kernel *kernel = open_endless("original_waits", deadline());
    assert_fails(hl_kernel_prepare(kernel, CALL(0, 1, FEW, y), NULL), HL_ERROR_ROUTE, "cannot stop at a deadline");
    hl_kernel_close(kernel);
}

TEST(a_deadline_must_be_a_length_of_time)
{
    hl_kernel *kernel;
    assert_fails(hl_kernel_open_source("k.c", SCALE, &(hl_options){.deadline_seconds = -1}, &kernel), HL_ERROR_USAGE,
                 "deadline");
    assert_fails(hl_kernel_open_source("k.c", SCALE, &(hl_options){.deadline_seconds = NAN}, &kernel), HL_ERROR_USAGE,
                 "deadline");
}

int main(int argc, char **argv)
{
    alarm(HANG_SECONDS);
    for (unsigned i = 0; i < MANY; i++)
        x[i] = i * 2654435761U;
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest anywhere[] = {
        cmocka_unit_test(a_loop_in_chunks_ends),
        cmocka_unit_test(the_typed_entry_and_the_two_halves_have_the_deadline),
        cmocka_unit_test(an_endless_sample_does_not_hang_preparing),
    };
    const struct CMUnitTest unchunked[] = {
        cmocka_unit_test(every_shape_of_loop_ends_and_the_handle_stays_usable),
        cmocka_unit_test(threads_that_wait_for_the_endless_one_end_too),
        cmocka_unit_test(layers_of_small_arrays_end),
        cmocka_unit_test(state_keeps_what_a_failed_call_had_written),
    };
    const struct CMUnitTest on_cpu[] = {
        cmocka_unit_test(the_original_file_ends),
        cmocka_unit_test(an_original_file_whose_threads_wait_takes_one_thread),
        cmocka_unit_test(a_deadline_must_be_a_length_of_time),
    };
    const struct CMUnitTest on_one_route[] = {cmocka_unit_test(a_deadline_changes_no_bit_of_a_long_sum)};
    const unsigned chunked = ROUTE_BIT(HL_ROUTE_PIPELINE) | ROUTE_BIT(HL_ROUTE_PACKED);
    const unsigned cpu = ROUTE_BIT(HL_ROUTE_SERIAL) | ROUTE_BIT(HL_ROUTE_THREADS);
    return run_on_routes(anywhere, HL_COUNT(anywhere)) |
           run_on_some_routes(~(chunked | ROUTE_BIT(HL_ROUTE_AUTO)), unchunked, HL_COUNT(unchunked)) |
           run_on_some_routes(cpu | ROUTE_BIT(HL_ROUTE_AUTO), on_cpu, HL_COUNT(on_cpu)) |
           run_on_some_routes(cpu, on_one_route, HL_COUNT(on_one_route));
}
