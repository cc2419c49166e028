/* What is refused, what is inferred, and what a handle tells. */
#include "api/support.h"

#include <math.h>

static hl_arg matrix(const int *data, size_t rows, size_t cols)
{
    return (hl_arg){.type = HL_I32, .rank = 2, .data = (void *)data, .shape = {rows, cols}};
}

#define assert_refused(kernel, words, ...) \
    assert_fails(hl_kernel_call(kernel, ARGS(__VA_ARGS__), NULL), HL_ERROR_ARGUMENT, words)

TEST(numbers_must_fit)
{
    hl_kernel *kernel = open_text("void f(unsigned char level, long wide, _Bool flag, float gain) {}");
    const struct {
        const char *name;
        hl_arg value;
        bool fits;
    } cases[] = {{"level", hl_int(255), true},
                 {"level", hl_int(256), false},
                 {"level", hl_int(-1), false},
                 {"level", hl_real(2e2), true},
                 {"level", hl_real(2.5), false},
                 {"level", hl_real(NAN), false},
                 {"wide", hl_int(INT64_MIN), true},
                 {"wide", hl_real(-0x1p63), true},
                 {"wide", hl_real(0x1p63), false},
                 {"wide", hl_uint(1UL << 63), false},
                 {"flag", hl_int(1), true},
                 {"flag", hl_int(2), false},
                 {"gain", hl_real(INFINITY), true},
                 {"gain", hl_real(1e39), false},
                 {"gain", hl_uint(-1), true},
                 {"gain", {0}, false},
                 {"gain", hl_array(HL_F32, "abcd", 1), false}};
    for (size_t i = 0; i < HL_COUNT(cases); i++)
        assert_fails(hl_kernel_bind(kernel, cases[i].name, cases[i].value), cases[i].fits ? HL_OK : HL_ERROR_ARGUMENT,
                     cases[i].fits ? NULL : cases[i].name);
    hl_kernel_close(kernel);
}

TEST(arrays_must_fit)
{
    hl_kernel *kernel =
        open_text("int corner(long rows, long cols, const int grid[rows][cols]) { return grid[rows - 1][cols - 1]; }");
    int cells[9] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, result;
    float floats[6] = {0};
    const hl_arg two = hl_int(2), three = hl_int(3);
    const hl_arg fitting[] = {matrix(cells, 2, 3), matrix(cells, 3, 3), hl_array(HL_I32, cells, 6)};
    for (size_t i = 0; i < HL_COUNT(fitting); i++) {
        assert_ok(hl_kernel_call(kernel, ARGS(two, three, fitting[i]), &result));
        assert_int_equal(result, 6);
    }
    for (int again = 0; again < 2; again++)
        assert_refused(kernel, "'grid' has shape [3][2], and needs [2][3], with rows = 2, cols = 3", two, three,
                       matrix(cells, 3, 2));
    assert_refused(kernel, "'grid' has shape [1][3]", two, three, matrix(cells, 1, 3));
    assert_refused(kernel, "'grid' has shape [5]", two, three, hl_array(HL_I32, cells, 5));
    assert_refused(kernel, "'grid' needs elements of i32, and was given f32", two, three, FLOATS(floats));
    assert_refused(kernel, "'grid' needs an array", two, three, three);
    assert_refused(kernel, "'grid' is at", two, three, hl_array(HL_I32, (char *)cells + 1, 6));
    assert_refused(kernel, "'grid' overflows", two, three, matrix(cells, SIZE_MAX, 3));
    assert_refused(kernel, "'grid' has rank 9", two, three, {.type = HL_I32, .rank = 9, .data = cells});
    assert_refused(kernel, "negative, with rows = -2", hl_int(-2), three, INTS(cells));
    assert_refused(kernel, "overflows, with rows = 4611686018427387904", hl_int(1L << 62), three, INTS(cells));
    assert_refused(kernel, "given 2 arguments, and takes 3: rows, cols, grid", two, three);
    assert_fails(hl_kernel_bind(kernel, "gird", INTS(cells)), HL_ERROR_ARGUMENT, "'gird'");
    assert_fails(hl_kernel_prepare(kernel, ARGS(two, three, INTS(cells)), &(hl_hints){.rate_hz = -1}), HL_ERROR_USAGE,
                 "rate");
    assert_fails(hl_kernel_prepare(kernel, ARGS(two, three, INTS(cells)),
                                   &(hl_hints){.largest = (hl_arg[]){hl_int(-1), three, {0}}}),
                 HL_ERROR_ARGUMENT, "largest");
    assert_ok(hl_kernel_call(kernel, ARGS(three, three, INTS(cells)), &result));
    assert_int_equal(result, 9);
    hl_kernel_close(kernel);
}

TEST(without_checks_a_short_bare_pointer_is_still_refused)
{
    hl_kernel *kernel = open_with("void clear(int n, int *y) { for (int i = 0; i < n; i++) y[i] = 0; }",
                                  (hl_options){.no_checks = true});
    int y[2];
    const hl_arg args[] = {hl_int(3), INTS(y)};
    assert_int_equal(hl_kernel_call(kernel, args, 2, NULL), HL_ERROR_CHECK);
    assert_non_null(strstr(hl_last_error(), "'y', which has 2 elements and needs 3"));
    hl_kernel_close(kernel);
}

TEST(sizes_are_inferred_through_each_other)
{
    hl_kernel *kernel = open_text(
        "void fir(int n, int taps, const int h[taps], const int x[n + taps - 1], int y[n], int *z, float gain)"
        "{ for (int i = 0; i < 2 * n; i++) z[i] = gain; }");
    int h[3] = {0}, x[10] = {0};
    hl_arg args[7] = {[2] = INTS(h), [3] = INTS(x)};
    assert_ok(hl_kernel_infer(kernel, args));
    assert_int_equal(args[0].number.i64, 8);
    assert_int_equal(args[1].number.i64, 3);
    assert_true(args[4].type == HL_I32 && args[4].rank == 1 && args[4].shape[0] == 8 && !args[4].data);
    assert_int_equal(args[5].shape[0], 16);
    assert_int_equal(args[6].type, HL_NONE);

    assert_ok(hl_kernel_bind(kernel, "h", hl_array(HL_I32, h, 2)));
    hl_arg through_bound[7] = {[3] = INTS(x)};
    assert_ok(hl_kernel_infer(kernel, through_bound));
    assert_int_equal(through_bound[0].number.i64, 9);

    assert_fails(hl_kernel_infer(kernel, (hl_arg[7]){hl_int(-1)}), HL_ERROR_ARGUMENT, "n = -1");
    hl_kernel_close(kernel);
}

TEST(only_a_unique_size_is_inferred)
{
    const struct {
        const char *signature;
        hl_arg given;
        int64_t n; /* or -1 */
    } cases[] = {{"void f(int n, int x[n / 2]) {}", hl_array(HL_I32, "", 4), -1},
                 {"void f(int n, int x[3 * n / 2]) {}", hl_array(HL_I32, "", 6), 4},
                 {"void f(int n, int x[2 * n]) {}", hl_array(HL_I32, "", 5), -1},
                 {"void f(int n, int x[n]) {}", hl_array(HL_I32, "", 0), 0},
                 {"void f(unsigned n, int x[n - 1]) {}", hl_array(HL_I32, "", 0), 1},
                 {"void f(int n, int x[1 << n]) {}", hl_array(HL_I32, "", 1024), 10},
                 {"void f(int n, int x[10 - n]) {}", hl_array(HL_I32, "", 3), 7},
                 {"void f(int n, int x[n][n]) {}", hl_array(HL_I32, "", 49), 7},
                 {"void f(int n, int x[n][n]) {}", matrix((const int[1]){0}, 5, 3), 3},
                 {"void f(int n, int x[][n]) {}", matrix((const int[1]){0}, 5, 3), 3},
                 {"void f(int n, int x[2 * n]) {}", matrix((const int[1]){0}, 6, 2), 6},
                 {"int f(int n, int *x) { return x[n]; }", hl_array(HL_I32, "", 3), -1}};
    for (size_t i = 0; i < HL_COUNT(cases); i++) {
        hl_kernel *kernel = open_text(cases[i].signature);
        hl_arg args[2] = {[1] = cases[i].given};
        assert_ok(hl_kernel_infer(kernel, args));
        assert_int_equal(args[0].type == HL_NONE ? -1 : args[0].number.i64, cases[i].n);
        hl_kernel_close(kernel);
    }
}

TEST(the_function_describes_itself)
{
    hl_kernel *kernel = open_text("double f(int n, int index[n], float x[n], float y[n], float sum[1], float idle[n]) {"
                                  "for (int i = 0; i < n; i++) sum[0] += y[i] = x[index[i]]; return 0; }");
    const hl_function *function = hl_kernel_function(kernel);
    const hl_direction directions[] = {HL_IN, HL_IN, HL_IN, HL_OUT, HL_INOUT, HL_UNUSED};
    assert_string_equal(function->name, "f");
    assert_int_equal(function->param_count, HL_COUNT(directions));
    for (size_t i = 0; i < HL_COUNT(directions); i++)
        assert_int_equal(function->params[i].direction, directions[i]);
    assert_true(function->params[1].steers && !function->params[2].steers);
    assert_int_equal(function->result.type, HL_F64);
    assert_null(function->fallback);
    hl_kernel_close(kernel);
}

TEST(auto_reports_what_it_timed_and_what_it_skipped)
{
    hl_kernel *kernel = open_text("int next(int x) { return x + 1; }");
    assert_ok(hl_kernel_prepare(kernel, ARGS(hl_int(1)), NULL));
    assert_int_equal(hl_kernel_route(kernel), HL_ROUTE_SERIAL);
    assert_true(hl_kernel_route_report(kernel, HL_ROUTE_SERIAL).measured_us > 0);
    assert_string_equal(hl_kernel_route_report(kernel, HL_ROUTE_LAUNCH).declined,
                        "not tried: no loop runs in parallel");
    assert_null(hl_kernel_route_report(kernel, HL_ROUTE_COUNT).shape);
    assert_int_equal(hl_kernel_traffic(kernel).to_gpu, 0);
    hl_kernel_close(kernel);
}

TEST(buffers_work_with_or_without_a_gpu)
{
    enum { COUNT = 1000 };
    static int y[COUNT];
    void *memory;
    assert_ok(hl_buffer_alloc(sizeof y, &memory));
    assert_ok(hl_buffer_register(y, sizeof y));
    int *x = memory;
    for (int i = 0; i < COUNT; i++)
        x[i] = i;
    hl_kernel *kernel = open_text(SCALE);
    assert_ok(
        hl_kernel_call(kernel, ARGS(hl_int(COUNT), hl_array(HL_I32, x, COUNT), hl_array(HL_I32, y, COUNT)), NULL));
    assert_true(y[COUNT - 1] == 2 * x[COUNT - 1] + 1);
    hl_kernel_close(kernel);

    assert_fails(hl_buffer_register(y + 1, sizeof *y), HL_ERROR_USAGE, "already pinned");
    assert_fails(hl_buffer_register(NULL, 1), HL_ERROR_USAGE, "address");
    assert_fails(hl_buffer_unregister(x), HL_ERROR_USAGE, "registered");
    assert_ok(hl_buffer_unregister(y));
    assert_fails(hl_buffer_unregister(y), HL_ERROR_USAGE, "registered");
    hl_buffer_free(x);
    hl_buffer_free(NULL);
    assert_fails(hl_buffer_alloc(SIZE_MAX / 2, &memory), HL_ERROR_MEMORY, NULL);
    assert_null(memory);
}

TEST(names)
{
    hl_route found;
    for (hl_route route = 0; route < HL_ROUTE_COUNT; route++) {
        assert_ok(hl_route_find(hl_route_name(route), &found));
        assert_int_equal(found, route);
    }
    assert_fails(hl_route_find("gpu", &found), HL_ERROR_USAGE, "'gpu'; there are auto, serial, threads, resident");
    assert_string_equal(hl_type_name(HL_C128), "c128");
    assert_int_equal(hl_type_size(HL_C128), 16);
    assert_int_equal(hl_type_size(HL_STRUCT), 0);
    assert_string_equal(hl_status_text(HL_ERROR_MEMORY), "out of memory");
}

TEST(null_handles_are_errors)
{
    hl_kernel *kernel;
    hl_entry entry;
    assert_fails(hl_kernel_open(NULL, NULL, &kernel), HL_ERROR_USAGE, NULL);
    assert_fails(hl_kernel_open_source("a.c", NULL, NULL, &kernel), HL_ERROR_USAGE, NULL);
    assert_fails(hl_kernel_open_source("a.c", SCALE, NULL, NULL), HL_ERROR_USAGE, NULL);
    assert_fails(hl_kernel_clone(NULL, &kernel), HL_ERROR_USAGE, NULL);
    assert_fails(hl_kernel_bind(NULL, "n", hl_int(1)), HL_ERROR_USAGE, NULL);
    assert_fails(hl_kernel_read(NULL, "n", hl_int(1)), HL_ERROR_USAGE, NULL);
    assert_fails(hl_kernel_prepare(NULL, NULL, 0, NULL), HL_ERROR_USAGE, NULL);
    assert_fails(hl_kernel_call(NULL, NULL, 0, NULL), HL_ERROR_USAGE, NULL);
    assert_fails(hl_kernel_submit(NULL, NULL, 0), HL_ERROR_USAGE, NULL);
    assert_fails(hl_kernel_wait(NULL, NULL), HL_ERROR_USAGE, NULL);
    assert_fails(hl_kernel_entry(NULL, &entry), HL_ERROR_USAGE, NULL);
    assert_fails(hl_kernel_infer(NULL, NULL), HL_ERROR_USAGE, NULL);
    assert_fails(hl_kernel_rest(NULL), HL_ERROR_USAGE, NULL);
    hl_kernel_close(NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_must_fit),
        cmocka_unit_test(arrays_must_fit),
        cmocka_unit_test(without_checks_a_short_bare_pointer_is_still_refused),
        cmocka_unit_test(sizes_are_inferred_through_each_other),
        cmocka_unit_test(only_a_unique_size_is_inferred),
        cmocka_unit_test(the_function_describes_itself),
        cmocka_unit_test(auto_reports_what_it_timed_and_what_it_skipped),
        cmocka_unit_test(buffers_work_with_or_without_a_gpu),
        cmocka_unit_test(names),
        cmocka_unit_test(null_handles_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
