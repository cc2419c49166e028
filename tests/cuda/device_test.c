/* Choosing among GPUs. It needs the fake driver with two, of which the second is integrated. */
#include "cuda/support.h"

#include <stdlib.h>

static const char scale[] = "void scale(int n, const int x[n], int y[n]) {\n#pragma omp parallel for\n"
                            "for (int i = 0; i < n; i++) y[i] = 2 * x[i] + 1; }";

/* One block runs it, whatever its size. */
static const char prefix_sums[] = "void sums(int n, const int x[n], int y[n]) {"
                                  "for (int i = 0; i < n; i++) y[i] = (i ? y[i - 1] : -1) + 2 * !!x[i] + 2 * !i; }";

/* Both kernels make 2i + 1 of i. */
static hl_status call(const char *source, hl_route route, const char *device, int n)
{
    hl_kernel *kernel;
    assert_ok(hl_kernel_open_source("kernel.c", source, &(hl_options){.route = route, .device = device}, &kernel));
    int *x = malloc(2 * sizeof *x * (size_t)n), *y = x + n, wrong = 0;
    for (int i = 0; i < n; i++)
        x[i] = i;
    const hl_status status =
        hl_kernel_call(kernel, ARGS(hl_int(n), hl_array(HL_I32, x, n), hl_array(HL_I32, y, n)), NULL);
    for (int i = 0; i < n && status == HL_OK; i++)
        wrong += y[i] != 2 * i + 1;
    free(x);
    hl_kernel_close(kernel);
    assert_int_equal(wrong, 0);
    return status;
}

static void the_first_choice_holds_for_the_process(void **state)
{
    (void)state;
    const hl_device *devices;
    size_t count;
    assert_ok(hl_route_devices(HL_ROUTE_LAUNCH, &devices, &count));
    assert_true(count == 2 && !devices[0].shares_memory && devices[1].shares_memory);

    assert_status(call(scale, HL_ROUTE_LAUNCH, "2", 10), HL_ERROR_ROUTE);
    assert_error_mentions("no CUDA device '2', only 0: Fake GPU; 1: Fake integrated GPU");
    assert_ok(call(scale, HL_ROUTE_LAUNCH, "INTEGRATED", 10));
    assert_ok(call(scale, HL_ROUTE_LAUNCH, "1", 10));
    size_t taken;
    assert_ok(hl_route_device(HL_ROUTE_LAUNCH, NULL, &taken));
    assert_int_equal(taken, 1);
    assert_ok(call(scale, HL_ROUTE_LAUNCH, NULL, 10));
    assert_status(call(scale, HL_ROUTE_LAUNCH, "0", 10), HL_ERROR_ROUTE);
    assert_error_mentions("has opened 1: Fake integrated GPU");
}

static void an_integrated_gpu_needs_no_copy_engine(void **state)
{
    (void)state;
    const fake_cuda *fake = need_fake_driver();
    fake->fail_call("cuMemcpy", 1);
    for (int n = 3000; n <= 300000; n *= 10) {
        assert_ok(call(scale, HL_ROUTE_GPU_SERIAL, "1", n));
        assert_ok(call(prefix_sums, HL_ROUTE_RESIDENT, "1", n));
        assert_ok(call(scale, HL_ROUTE_LAUNCH, "1", n));
    }
    assert_ok(call(scale, HL_ROUTE_PIPELINE, "1", 1100000));
    assert_null(fake->failed_call());
    fake->fail_call(NULL, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_first_choice_holds_for_the_process),
                                       cmocka_unit_test(an_integrated_gpu_needs_no_copy_engine)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
