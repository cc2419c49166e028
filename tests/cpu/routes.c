/* What the CPU routes promise beyond the right answer. */
#include "api/support.h"
#include "pool/pool.h"

#define SUM_OF_SQUARES                                                                                 \
    "float sum(int n, const float *x) { float squares[n], s = 0;" PARALLEL_FOR                         \
    "for (int i = 0; i < n; i++) squares[i] = x[i] * x[i];\n#pragma omp parallel for reduction(+:s)\n" \
    "for (int i = 0; i < n; i++) s += squares[n - 1 - i]; return s; }"

enum { COUNT = 100003 };
static float x[COUNT];

/* The linker sends the library's requests here. */
static int allocations;
#define COUNT_CALLS(name, params, args) \
    void *__real_##name params;         \
    void *__wrap_##name params          \
    {                                   \
        allocations++;                  \
        return __real_##name args;      \
    }
COUNT_CALLS(malloc, (size_t bytes), (bytes))
COUNT_CALLS(calloc, (size_t count, size_t bytes), (count, bytes))
COUNT_CALLS(aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes))

static float sum_of(hl_kernel *kernel, int count)
{
    float result = -1;
    hl_kernel_call(kernel, ARGS(hl_int(count), hl_array(HL_F32, x, count)), &result);
    return result;
}

TEST(calls_up_to_the_largest_do_not_allocate)
{
    for (int i = 0; i < COUNT; i++)
        x[i] = 1;
    for (test_route = HL_ROUTE_AUTO; test_route <= HL_ROUTE_THREADS; test_route++) {
        hl_kernel *kernel = open_text(SUM_OF_SQUARES);
        const hl_arg largest[] = {hl_int(COUNT), FLOATS(x)};
        assert_ok(hl_kernel_prepare(kernel, ARGS(hl_int(2), hl_array(HL_F32, x, 2)), &(hl_hints){.largest = largest}));
        assert_true(allocations > 0);
        const int before = allocations;
        for (int count = COUNT; count > 0; count /= 7)
            assert_true(sum_of(kernel, count) == count);
        assert_int_equal(allocations, before);
        hl_kernel_close(kernel);
    }
}

static void sum_while_the_pool_is_taken(hl_member *self)
{
    if (self->thread == 0)
        *(float *)self->values[1].data = sum_of(self->values[0].data, COUNT);
}

TEST(sums_do_not_depend_on_which_cores_were_free)
{
    for (int i = 0; i < COUNT; i++)
        x[i] = 1 + (float)(i * 7919 % 1009) / 37;
    test_route = HL_ROUTE_THREADS;
    hl_kernel *kernel = open_with(SUM_OF_SQUARES, (hl_options){.threads = 7});
    const float with_workers = sum_of(kernel, COUNT);
    float alone = 0;
    const hl_value values[] = {{.data = kernel}, {.data = &alone}};
    hl_pool_run(&(hl_task){.body = sum_while_the_pool_is_taken, .values = values, .tiles = 2}, 2);
    assert_true(alone > COUNT && alone == with_workers);
    hl_kernel_close(kernel);
}

TEST(little_work_stays_on_one_thread)
{
    hl_kernel *kernel;
    assert_ok(hl_kernel_open_source("kernel.c", SUM_OF_SQUARES, &(hl_options){.route = HL_ROUTE_THREADS}, &kernel));
    assert_true(sum_of(kernel, 0) == 0);
    assert_string_equal(hl_kernel_route_report(kernel, HL_ROUTE_THREADS).shape, "1 thread");
    hl_kernel_close(kernel);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_up_to_the_largest_do_not_allocate),
        cmocka_unit_test(sums_do_not_depend_on_which_cores_were_free),
        cmocka_unit_test(little_work_stays_on_one_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
