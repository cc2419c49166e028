/* Overlapping and absent arrays, on every route. */
#include "api/support.h"

#define BLEND                                         \
    void blend(int n, const int *a, int b[n], int *c) \
    {                                                 \
        for (int i = 0; i < n; i++) {                 \
            b[i] = a[i] + 3 * c[i];                   \
            c[i] = b[i] - a[n - 1 - i];               \
        }                                             \
    }
#define SPELL(...) #__VA_ARGS__
#define TEXT(...) SPELL(__VA_ARGS__)

static BLEND

TEST(every_overlap_gives_what_c_gives)
{
    enum { N = 4, ROOM = 16 };
    static const int starts[][3] = {{0, 4, 8}, {0, 0, 8}, {0, 1, 8}, {1, 0, 8}, {0, 2, 8}, {0, 8, 9},
                                    {0, 0, 0}, {0, 3, 6}, {0, 6, 3}, {0, 4, 8}, {0, 3, 9}};
    hl_kernel *kernel = open_text(TEXT(BLEND));
    for (size_t i = 0; i < HL_COUNT(starts); i++) {
        int got[ROOM], expected[ROOM];
        for (int at = 0; at < ROOM; at++)
            got[at] = expected[at] = at * at + 1;
        const int a = starts[i][0], b = starts[i][1], c = starts[i][2];
        blend(N, expected + a, expected + b, expected + c);
        assert_ok(hl_kernel_call(kernel,
                                 ARGS(hl_int(N), hl_array(HL_I32, got + a, ROOM - a), hl_array(HL_I32, got + b, N),
                                      hl_array(HL_I32, got + c, ROOM - c)),
                                 NULL));
        assert_memory_equal(got, expected, sizeof got);
    }
    hl_kernel_close(kernel);
}

TEST(the_sample_may_be_in_place)
{
    hl_kernel *kernel = open_text(SCALE);
    int x[] = {1, 2, 3}, y[3];
    hl_entry entry;
    assert_ok(hl_kernel_prepare(kernel, ARGS(hl_int(3), INTS(x), INTS(x)), NULL));
    assert_ok(hl_kernel_entry(kernel, &entry));
    hl_status (*scale)(hl_kernel *, int, const int *, int *) = (__typeof__(scale))entry;
    assert_ok(scale(kernel, 3, x, x));
    assert_ok(scale(kernel, 3, x, y));
    assert_ints(x, 3, 5, 7);
    assert_ints(y, 7, 11, 15);
    hl_kernel_close(kernel);
}

TEST(two_pairs_overlap_apart)
{
    hl_kernel *kernel =
        open_text("void pairs(int a[2], int b[2], int c[2], int d[2]) { a[1] = 1; b[1] = 2; c[0] += 10; d[1] += 20; }");
    int first[3] = {0}, second[3] = {0};
    assert_ok(hl_kernel_call(
        kernel, ARGS(INTS(first), hl_array(HL_I32, second + 1, 2), hl_array(HL_I32, first + 1, 2), INTS(second)),
        NULL));
    assert_ints(first, 0, 11, 0);
    assert_ints(second, 0, 20, 2);
    hl_kernel_close(kernel);
}

TEST(addresses_compare_as_they_do_in_c)
{
    hl_kernel *kernel = open_text("int same(const int a[1], const int b[1]) { return a == b; }");
    int x[1] = {0}, y[1] = {0}, result;
    assert_ok(hl_kernel_call(kernel, ARGS(INTS(x), INTS(y)), &result));
    assert_int_equal(result, 0);
    assert_ok(hl_kernel_call(kernel, ARGS(INTS(x), INTS(x)), &result));
    assert_int_equal(result, 1);
    hl_kernel_close(kernel);
}

TEST(an_overlap_that_breaks_alignment_needs_the_cpu)
{
    hl_kernel *kernel =
        open_text("int peek(const unsigned char bytes[4], int word[1]) { word[0] = 0x0700; return bytes[2]; }");
    int words[2] = {0}, result;
    const hl_status status =
        hl_kernel_call(kernel, ARGS(hl_array(HL_U8, (char *)words + 3, 4), hl_array(HL_I32, words + 1, 1)), &result);
    if (route_is_gpu()) {
        assert_fails(status, HL_ERROR_ROUTE, "alignment");
    } else {
        assert_ok(status);
        assert_int_equal(result, 7);
    }
    hl_kernel_close(kernel);
}

TEST(an_optional_array_may_be_null)
{
    hl_kernel *kernel = open_text("void offset(int n, const int bias[n], int y[n]) {" PARALLEL_FOR
                                  "for (int i = 0; i < n; i++) y[i] += bias ? bias[i] : 100; }");
    const hl_arg absent = hl_array(HL_I32, NULL, 0);
    int bias[] = {1, 2}, y[] = {0, 0};
    assert_ok(hl_kernel_call(kernel, ARGS(hl_int(2), absent, INTS(y)), NULL));
    assert_ok(hl_kernel_call(kernel, ARGS(hl_int(2), INTS(bias), INTS(y)), NULL));
    assert_ints(y, 101, 102);
    assert_fails(hl_kernel_call(kernel, ARGS(hl_int(2), INTS(bias), absent), NULL), HL_ERROR_CHECK, "kernel.c:3");
    assert_ok(hl_kernel_bind(kernel, "bias", absent));
    assert_ok(hl_kernel_call(kernel, ARGS(hl_int(2), INTS(y)), NULL));
    assert_ok(hl_kernel_bind(kernel, "bias", INTS(bias)));
    assert_ok(hl_kernel_call(kernel, ARGS(hl_int(2), INTS(y)), NULL));
    assert_ints(y, 202, 204);
    hl_kernel_close(kernel);
}

TEST(a_null_may_change_how_far_other_arrays_are_used)
{
    hl_kernel *kernel =
        open_text("int pick(const int *choice, const int *x) { if (choice) return x[0]; return x[2]; }");
    int x[] = {5, 6, 7}, result;
    assert_ok(hl_kernel_call(kernel, ARGS(INTS(x), INTS(x)), &result));
    assert_int_equal(result, 5);
    assert_ok(hl_kernel_call(kernel, ARGS(hl_array(HL_I32, NULL, 0), INTS(x)), &result));
    assert_int_equal(result, 7);
    hl_kernel_close(kernel);
}

TEST(more_patterns_than_a_handle_keeps)
{
    if (test_route != HL_ROUTE_SERIAL) {
        print_message("the list of variants is the same on every route, and this compiles twenty\n");
        skip();
    }
    hl_kernel *kernel = open_text("int calls; int which(int *a, int *b, int *c, int *d, int *e)"
                                  "{ return 100 * calls++ + !a + 2 * !b + 4 * !c + 8 * !d + 16 * !e; }");
    int cells[10] = {0}, result;
    for (int call = 0; call < 24; call++) {
        hl_arg args[5];
        for (int i = 0; i < 5; i++)
            args[i] = hl_array(HL_I32, call % 20 >> i & 1 ? NULL : &cells[2 * i], 1);
        assert_ok(hl_kernel_call(kernel, args, 5, &result));
        assert_int_equal(result, 100 * call + call % 20);
    }
    hl_kernel_close(kernel);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_overlap_gives_what_c_gives),
        cmocka_unit_test(the_sample_may_be_in_place),
        cmocka_unit_test(two_pairs_overlap_apart),
        cmocka_unit_test(addresses_compare_as_they_do_in_c),
        cmocka_unit_test(an_overlap_that_breaks_alignment_needs_the_cpu),
        cmocka_unit_test(an_optional_array_may_be_null),
        cmocka_unit_test(a_null_may_change_how_far_other_arrays_are_used),
        cmocka_unit_test(more_patterns_than_a_handle_keeps),
    };
    return run_on_routes(tests, HL_COUNT(tests));
}
