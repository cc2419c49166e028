/* Functions that run from the original file. */
#include "api/support.h"
#include "base/process.h"

#include <pthread.h>
#include <unistd.h>

/* Recursion keeps a function from the compiler, and has no effects. */
#define RECURSIVE "static int depth(int n) { return n ? depth(n - 1) + 1 : 0; }\n"

#define EACH_CPU_ROUTE for (test_route = HL_ROUTE_AUTO; test_route <= HL_ROUTE_THREADS; test_route++)

static hl_kernel *open_fallback(const char *text, hl_options options)
{
    options.function = "f";
    hl_kernel *kernel = open_with(text, options);
    assert_non_null(hl_kernel_function(kernel)->fallback);
    return kernel;
}

TEST(what_is_not_reached_does_not_matter)
{
    EACH_CPU_ROUTE
    {
        hl_kernel *kernel =
            open_fallback("int missing(void);\n" RECURSIVE "static void f(int n, const int x[n], int *y) {" PARALLEL_FOR
                          "for (int i = 0; i < n; i++) y[i] += depth(x[i]); }\n"
                          "int main(void) { return missing(); }",
                          (hl_options){0});
        const hl_param *params = hl_kernel_function(kernel)->params;
        assert_true(params[1].direction == HL_IN && params[2].direction == HL_INOUT && params[1].steers);
        int x[] = {1, 2, 3}, y[] = {10, 20, 30};
        hl_entry entry;
        assert_ok(hl_kernel_call(kernel, ARGS(hl_int(3), INTS(x), INTS(y)), NULL));
        assert_ok(hl_kernel_entry(kernel, &entry));
        assert_ok(((hl_status(*)(hl_kernel *, int, const int *, int *))entry)(kernel, 2, y, y));
        assert_ints(y, 22, 44, 33);
        hl_kernel_close(kernel);
    }
}

TEST(a_directive_under_an_if_keeps_its_statement)
{
    EACH_CPU_ROUTE
    {
        hl_kernel *kernel = open_fallback(RECURSIVE "int f(int n) { int y[1] = {depth(1)}; if (n)" PARALLEL_FOR
                                                    "for (int i = 0; i < 1; i++) y[i] += 10; return y[0]; }",
                                          (hl_options){0});
        assert_int_equal(call_with(kernel, 0), 1);
        assert_int_equal(call_with(kernel, 1), 11);
        hl_kernel_close(kernel);
    }
}

TEST(an_undefined_callee_is_named)
{
    hl_kernel *kernel;
    assert_fails(
        hl_kernel_open_source("a.c", "int calibrate(int); int f(int x) { return calibrate(x); }", NULL, &kernel),
        HL_ERROR_SOURCE, "'calibrate'");
}

TEST(a_gpu_declines_with_the_reason)
{
    test_route = HL_ROUTE_RESIDENT;
    hl_kernel *kernel = open_fallback(RECURSIVE "int f(int n) { return depth(n); }", (hl_options){0});
    assert_fails(hl_kernel_call(kernel, ARGS(hl_int(1)), NULL), HL_ERROR_ROUTE, "kernel.c:1");
    hl_kernel_close(kernel);
}

TEST(each_handle_has_its_own_globals)
{
    EACH_CPU_ROUTE
    {
        static const char text[] = RECURSIVE "int total; int f(int n) { return total += depth(n); }";
        hl_kernel *first = open_fallback(text, (hl_options){0}), *second, *late;
        assert_ok(hl_kernel_prepare(first, ARGS(hl_int(5)), NULL));
        assert_ok(hl_kernel_clone(first, &second));
        assert_int_equal(call_with(first, 1), 1);
        assert_int_equal(call_with(second, 10), 10);
        assert_ok(hl_kernel_prepare(first, ARGS(hl_int(5)), NULL));
        assert_int_equal(call_with(first, 1), 2);
        assert_fails(hl_kernel_clone(first, &late), HL_ERROR_USAGE, "globals");
        hl_kernel_close(second);

        int result;
        assert_ok(hl_kernel_bind(first, "n", hl_int(3)));
        assert_ok(hl_kernel_call(first, NULL, 0, &result));
        assert_int_equal(result, 5);
        hl_kernel_close(first);
    }
}

TEST(bound_state_is_cloned)
{
    EACH_CPU_ROUTE
    {
        hl_kernel *kernel = open_fallback(RECURSIVE "int f(int *total, int n) { return *total += depth(n); }",
                                          (hl_options){0}),
                  *clone;
        assert_ok(hl_kernel_bind(kernel, "total", hl_array(HL_I32, &(int){100}, 1)));
        assert_int_equal(call_with(kernel, 1), 101);
        assert_ok(hl_kernel_clone(kernel, &clone));
        assert_int_equal(call_with(clone, 10), 111);
        assert_int_equal(call_with(kernel, 1), 102);
        hl_kernel_close(kernel);
        hl_kernel_close(clone);
    }
}

TEST(effects_happen_only_when_called)
{
    test_route = HL_ROUTE_AUTO;
    hl_kernel *kernel = open_fallback("#include <stdio.h>\nint f(int n) { FILE *log = fopen(\"log\", \"a\");"
                                      "fputc(n, log); n = ftell(log); fclose(log); return n; }",
                                      (hl_options){0});
    assert_true(hl_kernel_function(kernel)->has_effects);
    assert_ok(hl_kernel_prepare(kernel, ARGS(hl_int(1)), NULL));
    assert_int_equal(access("log", F_OK), -1);
    assert_int_equal(call_with(kernel, 1), 1);
    hl_kernel_close(kernel);
}

TEST(exit_abort_and_assert_are_errors)
{
    EACH_CPU_ROUTE
    {
        hl_kernel *kernel = open_fallback("#include <assert.h>\n#include <stdlib.h>\n" RECURSIVE
                                          "int f(int n) { if (n == 1) exit(7); if (n == 2) abort();" PARALLEL_FOR
                                          "for (int i = 0; i < 8; i++) assert(n != 10 + i); return depth(n); }",
                                          (hl_options){0});
        assert_fails(hl_kernel_call(kernel, ARGS(hl_int(1)), NULL), HL_ERROR_CHECK, "exit(7)");
        assert_fails(hl_kernel_call(kernel, ARGS(hl_int(2)), NULL), HL_ERROR_CHECK, "abort()");
        assert_fails(hl_kernel_call(kernel, ARGS(hl_int(10)), NULL), HL_ERROR_CHECK, "kernel.c:6");
        assert_fails(hl_kernel_call(kernel, ARGS(hl_int(17)), NULL), HL_ERROR_CHECK, "n != 10 + i");
        assert_int_equal(call_with(kernel, 3), 3);
        hl_kernel_close(kernel);
    }
}

static void *call_deep(void *kernel)
{
    int result = 0;
    hl_kernel_call(kernel, ARGS(hl_int(1 << 23)), &result);
    return result == 1 << 23 ? NULL : "wrong";
}

TEST(large_locals_do_not_use_the_callers_stack)
{
    test_route = HL_ROUTE_SERIAL;
    hl_kernel *kernel = open_fallback(RECURSIVE "int f(int n) { volatile int big[n]; big[0] = 1; big[n - 1] = n - 2;"
                                                "return depth(1) + big[0] + big[n - 1]; }",
                                      (hl_options){0});
    assert_int_equal(call_with(kernel, 4), 4);
    pthread_attr_t small;
    pthread_t thread;
    void *failure;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 20);
    assert_int_equal(pthread_create(&thread, &small, call_deep, kernel), 0);
    pthread_join(thread, &failure);
    pthread_attr_destroy(&small);
    assert_null(failure);
    hl_kernel_close(kernel);
}

TEST(serial_and_the_reference_are_teams_of_one)
{
    static const char text[] =
        "#include <omp.h>\n" RECURSIVE "int f(int n) { omp_set_num_threads(n); int team = 0;\n"
        "#pragma omp parallel\n#pragma omp master\nteam = omp_get_num_threads(); return depth(team); }";
    EACH_CPU_ROUTE
    {
        hl_kernel *kernel = open_fallback(text, (hl_options){.reference = test_route == HL_ROUTE_AUTO});
        assert_int_equal(call_with(kernel, 2), test_route == HL_ROUTE_THREADS ? 2 : 1);
        hl_kernel_close(kernel);
    }
}

static void assert_links(const char *const *link, int expected)
{
    hl_kernel *kernel = open_fallback("int helper(int); int f(int n) { return helper(n); }",
                                      (hl_options){.link = link, .preprocessor = (const char *[]){"-DSTEP=1", NULL}});
    assert_int_equal(call_with(kernel, 10), expected);
    hl_kernel_close(kernel);
}

TEST(files_and_libraries_are_linked)
{
    test_route = HL_ROUTE_AUTO;
    write_file("my helper.c", "int helper(int n) { return n + STEP; }");
    assert_links((const char *[]){"my helper.c", NULL}, 11);
    write_file("my helper.c", "int helper(int n) { return n - STEP; }");
    assert_links((const char *[]){"my helper.c", NULL}, 9);

    hl_process cc;
    assert_ok(hl_process_run(
        (const char *[]){"cc", "-shared", "-fPIC", "-DSTEP=5", "my helper.c", "-o", "libhelper.so", NULL}, "", 1000,
        &cc));
    free(cc.output.data);
    free(cc.errors.data);
    assert_links((const char *[]){"-L.", "-lhelper", NULL}, 5);
    assert_links((const char *[]){"libhelper.so", NULL}, 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_not_reached_does_not_matter),
        cmocka_unit_test(a_directive_under_an_if_keeps_its_statement),
        cmocka_unit_test(an_undefined_callee_is_named),
        cmocka_unit_test(a_gpu_declines_with_the_reason),
        cmocka_unit_test(each_handle_has_its_own_globals),
        cmocka_unit_test(bound_state_is_cloned),
        cmocka_unit_test(effects_happen_only_when_called),
        cmocka_unit_test(exit_abort_and_assert_are_errors),
        cmocka_unit_test(large_locals_do_not_use_the_callers_stack),
        cmocka_unit_test(serial_and_the_reference_are_teams_of_one),
        cmocka_unit_test(files_and_libraries_are_linked),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
