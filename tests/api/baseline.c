/* The fair CPU baseline. */
#include "api/support.h"

#include <float.h>
#include <stdio.h>

static int team(void)
{
    return hl_host_describe().cores > 1 ? 2 : 1;
}

static hl_kernel *open_baseline(const char *text, hl_baseline baseline)
{
    hl_kernel *kernel;
    const hl_options options = {.function = "f", .route = HL_ROUTE_THREADS, .threads = team(), .baseline = baseline};
    assert_ok(hl_kernel_open_source("f.c", text, &options, &kernel));
    return kernel;
}

TEST(target_directives_are_read_as_parallel_for)
{
    static const char *const directives[] = {
        "#pragma omp target teams distribute map(tofrom: sum) num_teams((1)) reduction (+:sum)",
        "#pragma omp target teams distribute parallel for simd reduction(+:sum), thread_limit(1)",
        "#pragma omp target data map(to: n)\n#pragma omp target teams loop reduction(+:sum)",
        "#pragma omp target\n#pragma omp teams reduction(+:sum)\n#pragma omp distribute parallel for reduction(+:sum)",
        "#pragma omp target teams reduction(+:sum)\n#pragma omp distribute",
        "#pragma omp target teams\n#pragma omp loop reduction(+:sum)"};
    for (size_t i = 0; i < sizeof directives / sizeof *directives; i++) {
        char text[512];
        snprintf(text, sizeof text,
                 "#include <omp.h>\nstatic int size(void) { return omp_get_num_threads(); }\n"
                 "int f(int n) { int sum = 0;\n%s\nfor (int i = 0; i < n; i++) sum += size();\nreturn sum; }",
                 directives[i]);
        hl_kernel *kernel = open_baseline(text, HL_BASELINE_PLAIN);
        assert_int_equal(call_with(kernel, 100000), 100000 * team());
        assert_ok(hl_kernel_rest(kernel));
        assert_int_equal(call_with(kernel, 7), 7 * team());
        hl_kernel_close(kernel);
    }
}

TEST(tracing_counts_each_kind_of_region_in_the_last_call)
{
    static const char text[] = "int f(int n) { static int y[64]; for (int step = 0; step < n; step++) {\n"
                               "#pragma omp parallel for\nfor (int i = 0; i < 64; i++) y[i]++;\n"
                               "#pragma omp parallel for schedule(dynamic)\nfor (int i = 0; i < 64; i++) y[i]++;\n"
                               "#pragma omp parallel for schedule(runtime)\nfor (int i = 0; i < 64; i++) y[i]++;\n"
                               "#pragma omp parallel\n{\n#pragma omp for\nfor (int i = 0; i < 64; i++) y[i]++;\n"
                               "#pragma omp single\ny[63]++;\n} } return y[63]; }";
    hl_kernel *kernel = open_baseline(text, HL_BASELINE_TRACED);
    assert_int_equal(call_with(kernel, 1), 5);
    assert_int_equal(call_with(kernel, 3), 20);
    const hl_team_time time = hl_kernel_team_time(kernel);
    assert_int_equal(time.regions, 12);
    assert_true(0 < time.mean_us && time.mean_us <= time.busiest_us && time.busiest_us <= time.inside_us);
    hl_kernel_close(kernel);

    kernel = open_baseline(text, HL_BASELINE_PLAIN);
    assert_int_equal(call_with(kernel, 1), 5);
    assert_int_equal(hl_kernel_team_time(kernel).regions, 0);
    hl_kernel_close(kernel);
}

TEST(fast_math_reaches_the_headers_but_not_the_caller)
{
    hl_kernel *kernel = open_baseline("#include <math.h>\nint f(int n) { return __FAST_MATH__ + (int)expf(n); }",
                                      HL_BASELINE_FAST_MATH);
    assert_int_equal(call_with(kernel, 1), 3);
    const volatile float least = FLT_MIN, half = least / 2;
    assert_true(half > 0);
    hl_kernel_close(kernel);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(target_directives_are_read_as_parallel_for),
        cmocka_unit_test(tracing_counts_each_kind_of_region_in_the_last_call),
        cmocka_unit_test(fast_math_reaches_the_headers_but_not_the_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
