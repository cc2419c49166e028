/* Files, options and the compiler. */
#include "api/support.h"

#include <signal.h>
#include <sys/stat.h>

#define ANSWER "int answer(void) { return 42; }\n"

static int answer_of(const char *path, hl_options options)
{
    hl_kernel *kernel;
    int result;
    assert_ok(hl_kernel_open(path, &options, &kernel));
    assert_ok(hl_kernel_call(kernel, NULL, 0, &result));
    hl_kernel_close(kernel);
    return result;
}

static hl_status open_file(const char *path, hl_options options)
{
    hl_kernel *kernel;
    const hl_status status = hl_kernel_open(path, &options, &kernel);
    hl_kernel_close(kernel);
    return status;
}

TEST(any_name_will_do)
{
    const char *const names[] = {
        "two words.c", "it's \"quoted\" \\ $HOME.c", "-o.c", "@list.c", "-", "kernel.cpp", "bare", "ядро.c"};
    for (size_t i = 0; i < HL_COUNT(names); i++) {
        write_file(names[i], ANSWER);
        assert_int_equal(answer_of(names[i], (hl_options){0}), 42);
        assert_int_equal(answer_of(names[i], (hl_options){.reference = true}), 42);
    }
}

TEST(text_may_have_a_byte_order_mark_and_crlf)
{
    static const char text[] =
        "\xEF\xBB\xBF#define HALF \\\r\n 21\r\nint answer(int d)\r\n{\r\nreturn 2 * HALF / d; }\r\n";
    write_file("windows.c", text);
    hl_kernel *kernels[2];
    assert_ok(hl_kernel_open("windows.c", NULL, &kernels[0]));
    assert_ok(hl_kernel_open_source("a \"b\"\\windows.c", text, NULL, &kernels[1]));
    for (int i = 0; i < 2; i++) {
        int result;
        assert_ok(hl_kernel_call(kernels[i], ARGS(hl_int(1)), &result));
        assert_int_equal(result, 42);
        assert_fails(hl_kernel_call(kernels[i], ARGS(hl_int(0)), &result), HL_ERROR_CHECK,
                     i ? "a \"b\"\\windows.c:5" : "windows.c:5");
        hl_kernel_close(kernels[i]);
    }
}

TEST(the_preprocessor_takes_options_and_sees_new_headers)
{
    const hl_options options = {.function = "answer",
                                .preprocessor = (const char *[]){"-Imy headers", "-DTENS=(2 + 2)", NULL}};
    assert_int_equal(mkdir("my headers", S_IRWXU), 0);
    write_file("main.c",
               "#include <ones.h>\nint other(void) { return 0; }\nint answer(void) { return 10 * TENS + ONES; }");
    write_file("my headers/ones.h", "#define ONES 2\n");
    assert_int_equal(answer_of("main.c", options), 42);
    write_file("my headers/ones.h", "#define ONES 3\n");
    assert_int_equal(answer_of("main.c", options), 43);
    assert_fails(open_file("main.c", (hl_options){0}), HL_ERROR_SOURCE, "ones.h");
}

TEST(no_fma_rounds_each_product)
{
    hl_kernel *kernel =
        open_with("float error(float x, float square) { return x * x - square; }", (hl_options){.no_fma = true});
    float result;
    assert_ok(hl_kernel_call(kernel, ARGS(hl_real(1 + 0x1p-13), hl_real(1 + 0x1p-12)), &result));
    assert_true(result == 0);
    hl_kernel_close(kernel);
}

TEST(mistakes_are_named)
{
    write_file("good.c", ANSWER);
    write_file("broken.c", "int answer(void)\n{\n    return 1 / ;\n}\n");
    write_file("header.c", "\nint answer(void { return 1; }\n");
    assert_fails(open_file("missing.c", (hl_options){0}), HL_ERROR_SOURCE, "missing.c: No such file");
    assert_fails(open_file(".", (hl_options){0}), HL_ERROR_SOURCE, "not an ordinary file");
    assert_fails(open_file("broken.c", (hl_options){.route = HL_ROUTE_LAUNCH}), HL_ERROR_SOURCE, "broken.c:3");
    assert_fails(open_file("header.c", (hl_options){0}), HL_ERROR_SOURCE, "header.c:2");
    assert_fails(open_file("good.c", (hl_options){.function = "question"}), HL_ERROR_USAGE, "question");
    assert_fails(open_file("good.c", (hl_options){.route = HL_ROUTE_COUNT}), HL_ERROR_USAGE, "route");
    assert_fails(open_file("good.c", (hl_options){.threads = -1}), HL_ERROR_USAGE, "threads");
    assert_fails(open_file("good.c", (hl_options){.preprocessor = (const char *[]){"-O3", NULL}}), HL_ERROR_USAGE,
                 "-O3");
    assert_fails(open_file("good.c", (hl_options){.link = (const char *[]){"-static", NULL}}), HL_ERROR_USAGE,
                 "-static");
    assert_fails(open_file("good.c", (hl_options){.link = (const char *[]){"gone.o", NULL}}), HL_ERROR_SOURCE,
                 "gone.o");
}

TEST(text_goes_by_its_given_name)
{
    hl_kernel *kernel;
    assert_fails(hl_kernel_open_source("empty.c", "", NULL, &kernel), HL_ERROR_USAGE, "empty.c defines no function");
    assert_fails(
        hl_kernel_open_source("<text>", "#include <math.h>\n" ANSWER, &(hl_options){.function = "question"}, &kernel),
        HL_ERROR_USAGE, "<text> defines no function called question");
}

TEST(the_compiler_is_named_by_cc)
{
    write_file("level.c", "int answer(void) { return LEVEL; }");
    setenv("CC", "no-such-compiler", 1);
    assert_fails(open_file("level.c", (hl_options){0}), HL_ERROR_SYSTEM, "cannot run no-such-compiler");
    unsetenv("CC");
    char *path = getenv("PATH");
    path = strdup(path ? path : "");
    setenv("PATH", "/nowhere", 1);
    assert_fails(open_file("level.c", (hl_options){0}), HL_ERROR_SYSTEM, "install a C compiler, or name one in $CC");
    setenv("PATH", path, 1);
    free(path);
    setenv("CC", "cc -DLEVEL=9", 1);
    assert_int_equal(answer_of("level.c", (hl_options){0}), 9);
    unsetenv("CC");
}

TEST(the_host_may_ignore_its_children)
{
    write_file("good.c", ANSWER);
    write_file("stop.c", "#error unfinished\n" ANSWER);
    signal(SIGCHLD, SIG_IGN);
    assert_int_equal(answer_of("good.c", (hl_options){0}), 42);
    assert_fails(open_file("stop.c", (hl_options){0}), HL_ERROR_SOURCE, "unfinished");
    signal(SIGCHLD, SIG_DFL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_name_will_do),
        cmocka_unit_test(text_may_have_a_byte_order_mark_and_crlf),
        cmocka_unit_test(the_preprocessor_takes_options_and_sees_new_headers),
        cmocka_unit_test(no_fma_rounds_each_product),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(text_goes_by_its_given_name),
        cmocka_unit_test(the_compiler_is_named_by_cc),
        cmocka_unit_test(the_host_may_ignore_its_children),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
