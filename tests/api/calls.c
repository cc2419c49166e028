/* The ways to call, on every route. */
#include "api/support.h"

#include <complex.h>
#include <pthread.h>
#include <sys/mman.h>

#define SUM                                                                                  \
    "long sum(int n, const int *x) { long s = 0;\n#pragma omp parallel for reduction(+:s)\n" \
    "for (int i = 0; i < n; i++) s += x[i]; return s; }"

static const char gather_text[] =
    "void gather(int n, const int *table, int y[n]) {" PARALLEL_FOR "for (int i = 0; i < n; i++) y[i] = table[y[i]]; }";

static bool scales(hl_kernel *kernel, int n, int seed)
{
    int *x = calloc(2 * (size_t)n + 1, sizeof *x), *y = x + n;
    if (!x)
        return false;
    for (int i = 0; i < n; i++)
        x[i] = seed + i;
    bool right = hl_kernel_call(kernel, ARGS(hl_int(n), hl_array(HL_I32, x, n), hl_array(HL_I32, y, n)), NULL) == HL_OK;
    for (int i = 0; i < n; i++)
        right &= y[i] == 2 * (seed + i) + 1;
    right &= y[n] == 0;
    free(x);
    return right;
}

TEST(the_first_call_prepares)
{
    hl_kernel *kernel = open_text(SCALE);
    assert_int_equal(hl_kernel_route(kernel), HL_ROUTE_AUTO);
    assert_true(scales(kernel, 5, 1));
    const hl_route route = hl_kernel_route(kernel);
    assert_true(test_route == HL_ROUTE_AUTO ? route != HL_ROUTE_AUTO : route == test_route);
    assert_non_null(hl_kernel_route_report(kernel, route).shape);
    assert_null(hl_kernel_route_report(kernel, route).declined);
    size_t count;
    const hl_loop_report *loops = hl_kernel_loops(kernel, &count);
    assert_int_equal(count, 1);
    assert_int_equal(loops[0].line, 3);
    hl_kernel_close(kernel);
}

TEST(sizes_grow_past_the_prepared_and_shrink_to_nothing)
{
    hl_kernel *kernel = open_text("void scale(int n, const int x[n], int y[n]) { int twice[n];" PARALLEL_FOR
                                  "for (int i = 0; i < n; i++) twice[n - 1 - i] = 2 * x[i];" PARALLEL_FOR
                                  "for (int i = 0; i < n; i++) y[i] = twice[n - 1 - i] + 1; }");
    const int sizes[] = {3, 1000, 0, 70001, 1, 1000};
    for (size_t i = 0; i < HL_COUNT(sizes); i++)
        assert_true(scales(kernel, sizes[i], (int)i));
    assert_ok(hl_kernel_call(kernel, ARGS(hl_int(0), hl_array(HL_I32, NULL, 0), hl_array(HL_I32, NULL, 0)), NULL));
    hl_kernel_close(kernel);
}

TEST(preparing_leaves_the_arrays_alone)
{
    hl_kernel *kernel = open_text(SCALE);
    int x[] = {1, 2, 3}, y[] = {7, 7, 7};
    const hl_arg largest[] = {hl_int(5000), hl_array(HL_I32, NULL, 5000), hl_array(HL_I32, NULL, 5000)};
    assert_ok(hl_kernel_prepare(kernel, ARGS(hl_int(3), INTS(x), INTS(y)), &(hl_hints){largest, 1000}));
    assert_ints(x, 1, 2, 3);
    assert_ints(y, 7, 7, 7);
    assert_true(scales(kernel, 5000, 0));
    hl_kernel_close(kernel);
}

TEST(a_longer_array_keeps_its_tail)
{
    hl_kernel *kernel =
        open_text("void fill(int n, int y[n], int *z) {" PARALLEL_FOR "for (int i = 0; i < n; i++) y[i] = z[i] = i; }");
    int y[] = {7, 7, 7}, z[] = {8, 8, 8, 8};
    assert_ok(hl_kernel_call(kernel, ARGS(hl_int(2), INTS(y), INTS(z)), NULL));
    assert_ints(y, 0, 1, 7);
    assert_ints(z, 0, 1, 8, 8);
    hl_kernel_close(kernel);
}

TEST(the_typed_entry_follows_sizes_and_addresses)
{
    hl_kernel *kernel = open_text(SUM);
    int x[] = {1, 2, 3, 4, 5, -6};
    hl_entry entry;
    assert_fails(hl_kernel_entry(kernel, &entry), HL_ERROR_USAGE, "prepared");
    assert_ok(hl_kernel_prepare(kernel, ARGS(hl_int(2), hl_array(HL_I32, x, 2)), NULL));
    assert_ok(hl_kernel_entry(kernel, &entry));
    hl_status (*sum)(hl_kernel *, int, const int *, long *) = (__typeof__(sum))entry;
    long result;
    assert_ok(sum(kernel, 6, x, &result));
    assert_int_equal(result, 9);
    assert_ok(sum(kernel, 2, x + 4, &result));
    assert_int_equal(result, -1);
    assert_ok(sum(kernel, -1, x, &result));
    assert_int_equal(result, 0);
    assert_ok(sum(kernel, 2, x, NULL));
    assert_ok(hl_kernel_call(kernel, ARGS(hl_int(3), INTS(x)), &result));
    assert_int_equal(result, 6);

    assert_fails(sum(NULL, 2, x, &result), HL_ERROR_USAGE, "NULL");
    assert_ok(hl_kernel_bind(kernel, "n", hl_int(2)));
    assert_fails(sum(kernel, 2, x, &result), HL_ERROR_USAGE, "bound");
    hl_kernel_close(kernel);
}

TEST(the_typed_entry_takes_an_unknown_length_from_the_sample)
{
    hl_kernel *kernel = open_text(gather_text);
    int table[] = {5, 6, 7, 8}, y[] = {2, 0};
    hl_entry entry;
    assert_ok(hl_kernel_prepare(kernel, ARGS(hl_int(2), hl_array(HL_I32, table, 3), INTS(y)), NULL));
    assert_ok(hl_kernel_entry(kernel, &entry));
    hl_status (*gather)(hl_kernel *, int, const int *, int *) = (__typeof__(gather))entry;
    assert_ok(gather(kernel, 2, table, y));
    assert_ints(y, 7, 5);
    assert_fails(gather(kernel, 1, table, (int[]){3}), HL_ERROR_CHECK, "kernel.c:3");
    assert_fails(gather(kernel, -1, table, y), HL_ERROR_ARGUMENT, "n = -1");
    hl_kernel_close(kernel);
}

typedef struct point {
    float x;
    int y;
} point;

TEST(every_kind_of_value_goes_in_and_out)
{
    hl_kernel *kernel = open_text("typedef struct { float x; int y; } point;\n"
                                  "point mix(signed char a, unsigned short b, _Bool c, float d, double e, point p, "
                                  "float _Complex z, unsigned long f) {\n"
                                  "p.x += d + e + __imag__ z; p.y += a + b + c + (f >> 62); return p; }");
    point p = {1, 10}, result = {0};
    const float complex z = 2 + 4 * I;
    assert_ok(hl_kernel_call(kernel,
                             ARGS(hl_int(-3), hl_int(65535), hl_int(1), hl_real(0.5), hl_int(2),
                                  {.type = HL_STRUCT, .data = &p}, {.type = HL_C64, .data = (void *)&z}, hl_uint(-1)),
                             &result));
    assert_true(result.x == 7.5F && result.y == 65546 && p.y == 10);

    hl_entry entry;
    assert_ok(hl_kernel_entry(kernel, &entry));
    hl_status (*mix)(hl_kernel *, signed char, unsigned short, bool, float, double, point, float complex, unsigned long,
                     point *) = (__typeof__(mix))entry;
    assert_ok(mix(kernel, -128, 40000, false, -0.25F, 8, (point){2, 1}, z, 1UL << 63, &result));
    assert_true(result.x == 13.75F && result.y == 39875);
    hl_kernel_close(kernel);
}

TEST(a_failed_check_names_the_line_and_passes)
{
    hl_kernel *kernel = open_text(gather_text);
    int table[] = {5, 6, 7}, bad[] = {0, 3}, good[] = {1, 2};
    assert_ok(hl_kernel_prepare(kernel, ARGS(hl_int(2), INTS(table), INTS(bad)), NULL));
    assert_fails(hl_kernel_call(kernel, ARGS(hl_int(2), INTS(table), INTS(bad)), NULL), HL_ERROR_CHECK, "kernel.c:3");
    assert_ok(hl_kernel_submit(kernel, ARGS(hl_int(1), INTS(table), hl_array(HL_I32, &(int){-1}, 1))));
    assert_fails(hl_kernel_bind(kernel, "n", hl_int(1)), HL_ERROR_BUSY, "gather");
    assert_fails(hl_kernel_wait(kernel, NULL), HL_ERROR_CHECK, "kernel.c:3");
    assert_ok(hl_kernel_call(kernel, ARGS(hl_int(2), INTS(table), INTS(good)), NULL));
    assert_ints(good, 6, 7);
    hl_kernel_close(kernel);
}

TEST(a_submitted_handle_is_busy_until_it_is_waited_for)
{
    hl_kernel *kernel = open_text(SUM), *clone;
    int x[] = {1, 2, 3};
    long result = 0;
    assert_fails(hl_kernel_wait(kernel, &result), HL_ERROR_USAGE, "submitted");
    assert_ok(hl_kernel_submit(kernel, ARGS(hl_int(3), INTS(x))));
    assert_fails(hl_kernel_call(kernel, ARGS(hl_int(1), INTS(x)), &result), HL_ERROR_BUSY, "sum");
    assert_fails(hl_kernel_submit(kernel, ARGS(hl_int(1), INTS(x))), HL_ERROR_BUSY, "sum");
    assert_fails(hl_kernel_clone(kernel, &clone), HL_ERROR_BUSY, "sum");
    assert_ok(hl_kernel_wait(kernel, &result));
    assert_int_equal(result, 6);
    assert_fails(hl_kernel_submit(kernel, ARGS(hl_int(3))), HL_ERROR_ARGUMENT, "takes 2");
    assert_ok(hl_kernel_submit(kernel, ARGS(hl_int(3), INTS(x))));
    hl_kernel_close(kernel);
}

static void *open_and_call(void *original)
{
    hl_kernel *kernel = original;
    bool right =
        kernel || hl_kernel_open_source("kernel.c", SCALE, &(hl_options){.route = test_route}, &kernel) == HL_OK;
    for (int call = 0; right && call < 20; call++)
        right = scales(kernel, call % 2 ? 20000 : 50, call);
    hl_kernel_close(kernel);
    return right ? NULL : "wrong";
}

TEST(handles_work_on_several_threads_at_once)
{
    hl_kernel *kernels[3] = {open_text(SCALE)};
    assert_true(scales(kernels[0], 50, 0));
    assert_ok(hl_kernel_clone(kernels[0], &kernels[1]));
    pthread_t threads[3];
    void *failures[3];
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, open_and_call, kernels[i]), 0);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], &failures[i]);
    assert_true(!failures[0] && !failures[1] && !failures[2]);
}

TEST(an_array_may_pass_two_gigabytes)
{
    if (test_route == HL_ROUTE_AUTO || (route_is_gpu() && !getenv("HOTLOOP_TEST_LARGE"))) {
        print_message("this route would copy it all; HOTLOOP_TEST_LARGE=1 allows that on a GPU\n");
        skip();
    }
    const size_t count = ((size_t)1 << 29) + 4096, bytes = count * sizeof(int);
    int *x = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(x != MAP_FAILED);
    hl_kernel *kernel = open_text("void last(long n, int x[n]) {" PARALLEL_FOR
                                  "for (long i = n - 3; i < n; i++) x[i] += x[0] + n - i; }");
    x[0] = 10;
    assert_ok(hl_kernel_call(kernel, ARGS(hl_uint(count), hl_array(HL_I32, x, count)), NULL));
    assert_ints(x + count - 4, 0, 13, 12, 11);
    hl_kernel_close(kernel);
    munmap(x, bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_call_prepares),
        cmocka_unit_test(sizes_grow_past_the_prepared_and_shrink_to_nothing),
        cmocka_unit_test(preparing_leaves_the_arrays_alone),
        cmocka_unit_test(a_longer_array_keeps_its_tail),
        cmocka_unit_test(the_typed_entry_follows_sizes_and_addresses),
        cmocka_unit_test(the_typed_entry_takes_an_unknown_length_from_the_sample),
        cmocka_unit_test(every_kind_of_value_goes_in_and_out),
        cmocka_unit_test(a_failed_check_names_the_line_and_passes),
        cmocka_unit_test(a_submitted_handle_is_busy_until_it_is_waited_for),
        cmocka_unit_test(handles_work_on_several_threads_at_once),
        cmocka_unit_test(an_array_may_pass_two_gigabytes),
    };
    return run_on_routes(tests, HL_COUNT(tests));
}
