/* Weights, state, globals and clones, on every route. */
#include "api/support.h"

#define ACCUMULATE                                                                                            \
    "void accumulate(int n, int gain, const int w[n], int total[n], const int x[n], int y[n]) {" PARALLEL_FOR \
    "for (int i = 0; i < n; i++) { total[i] += gain * w[i] * x[i]; y[i] = total[i]; } }"

static hl_kernel *open_accumulator(void)
{
    hl_kernel *kernel = open_text(ACCUMULATE);
    int w[] = {1, 2}, total[] = {100, 200};
    assert_ok(hl_kernel_bind(kernel, "total", INTS(total)));
    assert_ok(hl_kernel_bind(kernel, "w", INTS(w)));
    assert_ok(hl_kernel_bind(kernel, "gain", hl_int(1)));
    assert_ok(hl_kernel_bind(kernel, "n", hl_int(2)));
    return kernel;
}

static void assert_total(hl_kernel *kernel, int first, int second)
{
    int total[2];
    assert_ok(hl_kernel_read(kernel, "total", INTS(total)));
    assert_ints(total, first, second);
}

static void assert_step(hl_kernel *kernel, int first, int second)
{
    int x[] = {1, 1}, y[2];
    assert_ok(hl_kernel_call(kernel, ARGS(INTS(x), INTS(y)), NULL));
    assert_ints(y, first, second);
}

TEST(state_persists_and_preparing_does_not_advance_it)
{
    hl_kernel *kernel = open_accumulator();
    int x[] = {5, 5}, y[2];
    assert_ok(hl_kernel_prepare(kernel, ARGS(INTS(x), INTS(y)), NULL));
    assert_total(kernel, 100, 200);
    assert_step(kernel, 101, 202);
    assert_ok(hl_kernel_rest(kernel));
    assert_step(kernel, 102, 204);
    assert_ok(hl_kernel_prepare(kernel, ARGS(INTS(x), INTS(y)), NULL));
    assert_step(kernel, 103, 206);
    assert_total(kernel, 103, 206);
    hl_kernel_close(kernel);
}

TEST(arrays_are_replaced_between_calls)
{
    hl_kernel *kernel = open_accumulator();
    int w[] = {10, 20}, longer[] = {30, 40, 50}, zeros[2] = {0};
    assert_step(kernel, 101, 202);
    assert_ok(hl_kernel_bind(kernel, "w", INTS(w)));
    assert_int_not_equal(hl_kernel_route(kernel), HL_ROUTE_AUTO);
    w[0] = -1;
    assert_step(kernel, 111, 222);
    assert_ok(hl_kernel_bind(kernel, "w", INTS(longer)));
    assert_step(kernel, 141, 262);
    assert_ok(hl_kernel_bind(kernel, "total", INTS(zeros)));
    assert_total(kernel, 0, 0);
    assert_step(kernel, 30, 40);

    assert_ok(hl_kernel_bind(kernel, "w", hl_array(HL_I32, w, 1)));
    assert_fails(hl_kernel_call(kernel, ARGS(INTS(w), INTS(zeros)), NULL), HL_ERROR_ARGUMENT, "'w' has shape [1]");
    assert_ok(hl_kernel_bind(kernel, "w", INTS(w)));
    assert_step(kernel, 29, 60);
    hl_kernel_close(kernel);
}

TEST(a_new_bound_number_keeps_state_and_the_entry)
{
    hl_kernel *kernel = open_accumulator();
    hl_entry entry;
    assert_step(kernel, 101, 202);
    assert_ok(hl_kernel_entry(kernel, &entry));
    assert_ok(hl_kernel_bind(kernel, "gain", hl_int(10)));
    assert_total(kernel, 101, 202);
    int x[] = {1, 1}, y[2];
    assert_ok(((hl_status(*)(hl_kernel *, const int *, int *))entry)(kernel, x, y));
    assert_ints(y, 111, 222);
    assert_ok(hl_kernel_bind(kernel, "x", INTS(x)));
    assert_ok(hl_kernel_call(kernel, ARGS(INTS(y)), NULL));
    assert_ints(y, 121, 242);
    hl_kernel_close(kernel);
}

TEST(a_clone_has_its_own_state_and_outlives_the_original)
{
    hl_kernel *kernel = open_accumulator(), *early, *clone;
    hl_entry entry;
    assert_ok(hl_kernel_clone(kernel, &early));
    assert_step(kernel, 101, 202);
    assert_ok(hl_kernel_entry(kernel, &entry));
    assert_ok(hl_kernel_clone(kernel, &clone));
    assert_int_not_equal(hl_kernel_route(clone), HL_ROUTE_AUTO);
    assert_step(clone, 102, 204);
    assert_step(clone, 103, 206);
    assert_total(kernel, 101, 202);

    int x[] = {5, 5}, y[2];
    assert_ok(hl_kernel_bind(kernel, "w", INTS(x)));
    assert_step(kernel, 106, 207);
    hl_kernel_close(kernel);
    assert_ok(((hl_status(*)(hl_kernel *, const int *, int *))entry)(clone, x, y));
    assert_ints(y, 108, 216);
    hl_kernel_close(clone);
    assert_step(early, 101, 202);
    hl_kernel_close(early);
}

TEST(state_follows_calls_that_overlap)
{
    hl_kernel *kernel = open_accumulator();
    for (int round = 0; round < 3; round++) {
        int both[] = {1, 1};
        assert_step(kernel, 101 + 2 * round, 202 + 4 * round);
        assert_ok(hl_kernel_call(kernel, ARGS(INTS(both), INTS(both)), NULL));
        assert_ints(both, 102 + 2 * round, 204 + 4 * round);
    }
    hl_kernel *clone;
    assert_ok(hl_kernel_clone(kernel, &clone));
    assert_total(kernel, 106, 212);
    hl_kernel_close(kernel);
    assert_step(clone, 107, 214);
    hl_kernel_close(clone);
}

TEST(an_array_that_only_some_calls_write_is_not_shared)
{
    hl_kernel *kernel = open_text("int miss(int count[1], const int *x) { if (!x) count[0]++; return count[0]; }"),
              *clone;
    int count[] = {0}, result;
    assert_ok(hl_kernel_bind(kernel, "count", INTS(count)));
    assert_ok(hl_kernel_call(kernel, ARGS(INTS(count)), &result));
    assert_ok(hl_kernel_clone(kernel, &clone));
    for (int round = 1; round <= 2; round++) {
        assert_ok(hl_kernel_call(kernel, ARGS(hl_array(HL_I32, NULL, 0)), &result));
        assert_ok(hl_kernel_call(kernel, ARGS(INTS(count)), &result));
        assert_int_equal(result, round);
    }
    assert_ok(hl_kernel_call(clone, ARGS(INTS(count)), &result));
    assert_int_equal(result, 0);
    hl_kernel_close(kernel);
    hl_kernel_close(clone);
}

TEST(globals_are_set_and_read_by_name)
{
    hl_kernel *kernel =
        open_text("short step = -2; int position = 7, seen[2];\n"
                  "int walk(void) { static int calls; seen[calls++ % 2] = position; return position += step; }");
    int result, seen[2];
    short step = 0;
    assert_int_equal(hl_kernel_function(kernel)->global_count, 4);
    assert_ok(hl_kernel_call(kernel, NULL, 0, &result));
    assert_int_equal(result, 5);
    assert_ok(hl_kernel_read(kernel, "step", hl_array(HL_I16, &step, 1)));
    assert_int_equal(step, -2);
    assert_ok(hl_kernel_bind(kernel, "step", hl_int(100)));
    assert_ok(hl_kernel_call(kernel, NULL, 0, &result));
    assert_int_equal(result, 105);
    assert_ok(hl_kernel_read(kernel, "seen", INTS(seen)));
    assert_ints(seen, 7, 5);
    assert_ok(hl_kernel_bind(kernel, "position", hl_int(-50)));
    assert_ok(hl_kernel_call(kernel, NULL, 0, NULL));
    assert_ok(hl_kernel_read(kernel, "position", hl_array(HL_I32, &result, 1)));
    assert_int_equal(result, 50);
    assert_fails(hl_kernel_bind(kernel, "seen", hl_array(HL_I32, seen, 1)), HL_ERROR_ARGUMENT, "'seen'");
    hl_kernel_close(kernel);
}

TEST(a_bound_index_is_checked_each_time_it_is_replaced)
{
    hl_kernel *kernel = open_text("void pick(int n, const short index[n], const int x[3], int y[n]) {" PARALLEL_FOR
                                  "for (int i = 0; i < n; i++) y[i] = x[index[i]] + x[0]; }");
    const short indices[][2] = {{2, 0}, {1, 3}, {1, 2}, {-1, 0}, {0, 1}};
    for (size_t i = 0; i < HL_COUNT(indices); i++) {
        int x[] = {1, 20, 30}, y[2] = {0};
        assert_ok(hl_kernel_bind(kernel, "index", hl_array(HL_I16, indices[i], 2)));
        const hl_status status = hl_kernel_call(kernel, ARGS(hl_int(2), INTS(x), INTS(y)), NULL);
        if (i % 2) {
            assert_fails(status, HL_ERROR_CHECK, "kernel.c:3");
            continue;
        }
        assert_ok(status);
        assert_ints(y, x[indices[i][0]] + 1, x[indices[i][1]] + 1);
        assert_ok(hl_kernel_call(kernel, ARGS(hl_int(1), INTS(x), hl_array(HL_I32, x + 2, 1)), NULL));
        assert_int_equal(x[2], y[0]);
    }
    hl_kernel_close(kernel);
}

TEST(reading_is_checked)
{
    hl_kernel *kernel = open_accumulator();
    int one[1];
    float floats[2];
    assert_fails(hl_kernel_read(kernel, "total", INTS(one)), HL_ERROR_ARGUMENT, "'total' has 2 elements");
    assert_fails(hl_kernel_read(kernel, "total", FLOATS(floats)), HL_ERROR_ARGUMENT, "i32");
    assert_fails(hl_kernel_read(kernel, "y", INTS(one)), HL_ERROR_USAGE, "'y' is not bound");
    assert_fails(hl_kernel_read(kernel, "totl", INTS(one)), HL_ERROR_ARGUMENT, "'totl'");
    hl_kernel_close(kernel);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(state_persists_and_preparing_does_not_advance_it),
        cmocka_unit_test(arrays_are_replaced_between_calls),
        cmocka_unit_test(a_new_bound_number_keeps_state_and_the_entry),
        cmocka_unit_test(a_clone_has_its_own_state_and_outlives_the_original),
        cmocka_unit_test(state_follows_calls_that_overlap),
        cmocka_unit_test(an_array_that_only_some_calls_write_is_not_shared),
        cmocka_unit_test(globals_are_set_and_read_by_name),
        cmocka_unit_test(a_bound_index_is_checked_each_time_it_is_replaced),
        cmocka_unit_test(reading_is_checked),
    };
    return run_on_routes(tests, HL_COUNT(tests));
}
