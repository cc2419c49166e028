#include "opencl/support.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

/* Adds x to each of `sum`, and returns how many of those pass zero. It has an array of every direction. */
#define ACCUMULATE                                                                        \
    "int accumulate(int n, const int x[n], int sum[n], int old[n]) { int positive = 0;\n" \
    "#pragma omp parallel for reduction(+:positive)\n"                                    \
    "for (int i = 0; i < n; i++) { old[i] = sum[i]; positive += (sum[i] += x[i]) > 0; } return positive; }"

/* Rotates `ring` by one place at a time until `wanted` is first, and returns how often. */
#define ROTATE                                                                                                    \
    "int rotate(int wanted, int ring[64], const int next[64]) { int spare[64], *a = ring, *b = spare, turns = 0;" \
    "for (; a[0] != wanted; turns++) {" PARALLEL_FOR "for (int i = 0; i < 64; i++) b[i] = a[next[i]];"            \
    "int *was = a; a = b; b = was; } return turns; }"

static hl_status accumulate(hl_kernel *kernel, int n, int misalignment)
{
    int *memory = aligned_alloc(64, 12 * (size_t)n / 64 * 64 + 512);
    int *x = memory + misalignment, *sum = x + n / 16 * 16 + 16, *old = sum + n / 16 * 16 + 16, positive = -1;
    for (int i = 0; i < n; i++) {
        x[i] = i + 1;
        sum[i] = i % 3 ? 0 : -n;
    }
    const hl_status status = hl_kernel_call(
        kernel, ARGS(hl_int(n), hl_array(HL_I32, x, n), hl_array(HL_I32, sum, n), hl_array(HL_I32, old, n)), &positive);
    int wrong = positive != n - (n + 2) / 3;
    for (int i = 0; i < n && status == HL_OK; i++)
        wrong += old[i] != (i % 3 ? 0 : -n) || sum[i] != old[i] + i + 1;
    free(memory);
    assert_false(status == HL_OK && wrong);
    return status;
}

static hl_status rotate(hl_kernel *kernel, int wanted, int bad_index)
{
    int ring[64], next[64], turns = -1;
    for (int i = 0; i < 64; i++) {
        ring[i] = i;
        next[i] = (i + 1) % 64;
    }
    next[40] += bad_index;
    const hl_status status = hl_kernel_call(kernel, ARGS(hl_int(wanted), INTS(ring), INTS(next)), &turns);
    assert_false(status == HL_OK && turns != wanted);
    return status;
}

TEST(arrays_of_every_size_reach_every_kind_of_device)
{
    for (int which = -1; which < DISGUISES; which++) {
        if (which >= 0)
            wear(which);
        hl_kernel *kernel = open_text(ACCUMULATE);
        static const int sizes[] = {100, 0, 1, 4095, 4096, 16384, 16385, 1500001, 7, 300000};
        for (size_t i = 0; i < 2 * HL_COUNT(sizes); i++)
            assert_ok(accumulate(kernel, sizes[i / 2], i % 2));
        hl_kernel_close(kernel);
    }
}

TEST(shared_memory_is_not_copied)
{
    if (!device->about.shares_memory) {
        print_message("the device has memory of its own\n");
        skip();
    }
    hl_kernel *kernel = open_text(ACCUMULATE);
    assert_ok(accumulate(kernel, 100000, 0));
    const hl_traffic traffic = hl_kernel_traffic(kernel);
    assert_int_equal(traffic.to_gpu, 0);
    assert_int_equal(traffic.from_gpu, sizeof(int));
    assert_int_equal(traffic.staging_bytes, 0);
    hl_kernel_close(kernel);
}

TEST(one_array_may_be_read_twice_in_place)
{
    static _Alignas(64) int x[20000], y[20000];
    for (int i = 0; i < 20000; i++)
        x[i] = i;
    hl_kernel *kernel = open_text("void add(int n, const int a[n], const int b[n], int y[n]) {" PARALLEL_FOR
                                  "for (int i = 0; i < n; i++) y[i] = a[i] + b[i]; }");
    assert_ok(hl_kernel_call(kernel, ARGS(hl_int(20000), INTS(x), INTS(x), INTS(y)), NULL));
    assert_int_equal(y[19999], 39998);
    assert_true(hl_kernel_traffic(kernel).to_gpu >= sizeof x);
    hl_kernel_close(kernel);
}

TEST(a_small_call_that_streams_needs_no_copy_command)
{
    wear(NVIDIA_CARD);
    hl_kernel *kernel = open_text(ACCUMULATE);
    assert_ok(accumulate(kernel, 1000, 0));
    const int before = calls.copies;
    assert_ok(accumulate(kernel, 1000, 0));
    assert_int_equal(calls.copies, before);
    hl_kernel_close(kernel);
}

TEST(a_lone_group_may_signal_its_end)
{
    wear(NVIDIA_CARD);
    setenv("HOTLOOP_OPENCL_GRID", device->about.is_gpu ? "1x64" : "1x1", 1);
    hl_kernel *kernel = open_text(ACCUMULATE);
    for (int n = 600; n > 0; n--)
        assert_ok(accumulate(kernel, n, 0));
    assert_ok(accumulate(kernel, 20000, 0));
    hl_kernel_close(kernel);
    kernel = open_text(ROTATE);
    assert_fails(rotate(kernel, 1000, 64), HL_ERROR_CHECK, "kernel.c:3");
    assert_ok(rotate(kernel, 5, 0));
    hl_kernel_close(kernel);
}

TEST(staging_keeps_to_its_limit_and_is_allocated_once)
{
    wear(PLAIN_CARD);
    hl_kernel *kernel = open_with(ACCUMULATE, (hl_options){.staging_bytes = 100000});
    assert_ok(accumulate(kernel, 200003, 0));
    const int before = calls.allocations;
    assert_ok(accumulate(kernel, 150000, 0));
    assert_int_equal(calls.allocations, before);
    assert_in_range(hl_kernel_traffic(kernel).staging_bytes, 1, 100000);
    assert_int_equal(hl_kernel_traffic(kernel).to_gpu, 2 * sizeof(int) * 150000);
    hl_kernel_close(kernel);
}

TEST(steps_cost_no_round_trip_each)
{
    for (int which = -1; which <= PLAIN_CARD; which++) {
        if (which >= 0)
            wear(which);
        hl_kernel *kernel = open_text(ROTATE);
        assert_ok(rotate(kernel, 0, 0));
        calls.waits = calls.launches = 0;
        assert_ok(rotate(kernel, 60, 0));
        assert_true(calls.launches > 60 && calls.waits <= 8);
        assert_ok(rotate(kernel, 60, 0));
        calls.waits = 0;
        assert_ok(rotate(kernel, 60, 0));
        assert_int_equal(calls.waits, 1);
        assert_ok(rotate(kernel, 3, 0));
        hl_kernel_close(kernel);
    }
}

TEST(a_fault_ends_the_steps_and_is_then_forgotten)
{
    hl_kernel *kernel = open_text(ROTATE);
    for (int round = 0; round < 2; round++) {
        assert_ok(rotate(kernel, 10 + round, 0));
        assert_fails(rotate(kernel, 1000, 64), HL_ERROR_CHECK, "kernel.c:3");
    }
    assert_ok(rotate(kernel, 5, 0));
    hl_kernel_close(kernel);
}

TEST(a_driver_that_fails_leaves_the_handle_usable)
{
    for (int which = -1; which <= PLAIN_CARD; which++) {
        if (which >= 0)
            wear(which);
        for (int nth = 1, hit = true; hit; nth++) {
            hl_kernel *kernel = open_text(ACCUMULATE);
            calls.countdown = nth;
            hl_status status = accumulate(kernel, 100, 0);
            status = status == HL_OK ? accumulate(kernel, 140000, 0) : status;
            hit = calls.countdown == 0;
            calls.countdown = 0;
            assert_int_equal(status == HL_ERROR_MEMORY || status == HL_ERROR_DEVICE, hit);
            assert_ok(accumulate(kernel, 140000, 0));
            hl_kernel_close(kernel);
        }
    }
}

TEST(a_missing_feature_is_named)
{
    static const struct {
        hl_feature feature;
        const char *type, *statement, *reason;
    } rows[] = {
        {HL_DOUBLE, "float", "x[i] *= 0.1;", "kernel.c:5: needs double precision"},
        {HL_SUBNORMALS, "float", "x[i] *= 3;", "kernel.c:5: needs subnormal"},
        {HL_ROUNDED_DIVISION, "float", "x[i] = 1 / x[i];", "kernel.c:5: needs correctly rounded"},
        {HL_ROUNDED_DIVISION, "float", "x[i] = sqrtf(x[i]);", "kernel.c:5: needs correctly rounded"},
        {HL_WIDE_ATOMICS, "long", "_Pragma(\"omp atomic\") x[0] += i;", "kernel.c:5: needs 64-bit atomics"},
        {HL_BESSEL, "float", "x[i] = j0f(x[i]);", "kernel.c:5: needs Bessel"},
    };
    for (size_t i = 0; i < HL_COUNT(rows); i++) {
        for (int feature = 0; feature < HL_FEATURE_COUNT; feature++)
            device->has[feature] = feature != (int)rows[i].feature;
        char text[256];
        snprintf(text, sizeof text, "#include <math.h>\nvoid f(%s x[8]) {%sfor (int i = 0; i < 8; i++) {\n%s\n} }",
                 rows[i].type, PARALLEL_FOR, rows[i].statement);
        long x[8] = {0};
        hl_kernel *kernel = open_text(text);
        const hl_arg array = hl_array(*rows[i].type == 'l' ? HL_I64 : HL_F32, x, 8);
        assert_fails(hl_kernel_call(kernel, &array, 1, NULL), HL_ERROR_ROUTE, rows[i].reason);
        hl_kernel_close(kernel);
    }
}

TEST(integers_need_no_optional_feature)
{
    memset(device->has, 0, sizeof device->has);
    hl_kernel *kernel = open_text(ACCUMULATE);
    assert_ok(accumulate(kernel, 50, 0));
    hl_kernel_close(kernel);
}

TEST(an_array_that_fits_no_buffer_is_named)
{
    device->most_buffer_bytes = 1 << 20;
    hl_kernel *kernel = open_text(ACCUMULATE);
    assert_fails(accumulate(kernel, 300000, 0), HL_ERROR_ROUTE, "x takes 1200000 bytes, and the largest buffer");
    assert_ok(accumulate(kernel, 1000, 0));
    assert_fails(accumulate(kernel, 300000, 0), HL_ERROR_ROUTE, "x takes 1200000 bytes");
    assert_ok(accumulate(kernel, 1 << 18, 1));
    hl_kernel_close(kernel);
}

TEST(built_programs_are_cached_for_each_driver)
{
    for (int round = 0; round < 3; round++) {
        if (round == 2)
            snprintf(device->versions, sizeof device->versions, "process %d at %ld", getpid(), (long)time(NULL));
        calls.compilations = 0;
        hl_kernel *kernel = open_text(ACCUMULATE);
        assert_ok(accumulate(kernel, 10, 0));
        hl_kernel_close(kernel);
        assert_true(round == 0 || calls.compilations == round - 1);
    }
}

TEST(a_binary_that_the_driver_refuses_is_built_again)
{
    calls.refuses_binaries = true;
    for (int round = 1; round <= 2; round++) {
        hl_kernel *kernel = open_text(ACCUMULATE);
        assert_ok(accumulate(kernel, 10, 0));
        hl_kernel_close(kernel);
        assert_int_equal(calls.compilations, round);
    }
}

TEST(products_can_be_rounded)
{
    hl_kernel *kernel =
        open_with("float f(float x, float square) { return x * x - square; }", (hl_options){.no_fma = true});
    const float x = 1 + 0x1p-12F;
    float error = 1;
    assert_ok(hl_kernel_call(kernel, ARGS(hl_real(x), hl_real(1 + 0x1p-11F)), &error));
    assert_true(error == 0);
    hl_kernel_close(kernel);
}

TEST(a_device_is_chosen_by_number_or_name)
{
    const hl_device *all;
    size_t count, own = 0;
    assert_ok(hl_route_devices(HL_ROUTE_OPENCL, &all, &count));
    while (strcmp(all[own].name, device->about.name) != 0)
        own++;
    size_t taken;
    assert_ok(hl_route_device(HL_ROUTE_OPENCL, NULL, &taken));
    assert_int_equal(taken, own);
    assert_fails(hl_route_device(HL_ROUTE_OPENCL, "no such", &taken), HL_ERROR_ROUTE, "no such");
    char number[24], part[sizeof all->name];
    snprintf(number, sizeof number, "%zu", own);
    for (size_t i = 1; (part[i - 1] = (char)toupper(all[own].name[i])); i++) {
    }
    const char *const names[] = {number, part, "", "63", "no such thing"};
    for (size_t i = 0; i < HL_COUNT(names); i++) {
        hl_kernel *kernel = open_with(ACCUMULATE, (hl_options){.device = names[i]});
        if (i < 3) {
            assert_ok(accumulate(kernel, 10, 0));
            assert_non_null(strstr(hl_kernel_route_report(kernel, HL_ROUTE_OPENCL).shape, all[own].name));
        } else {
            assert_fails(accumulate(kernel, 10, 0), HL_ERROR_ROUTE, all[own].name);
        }
        hl_kernel_close(kernel);
    }
    assert_fails(hl_route_devices(HL_ROUTE_THREADS, &all, &count), HL_ERROR_USAGE, "threads");
}

TEST(auto_times_only_a_gpu_that_no_other_route_serves)
{
    static const char heavy[] = "void f(unsigned x[4096]) {" PARALLEL_FOR "for (int i = 0; i < 4096; i++)"
                                "for (int k = 0; k < 1000; k++) x[i] = x[i] * x[i] + k; }";
    static unsigned x[4096];
    for (int kind = 0; kind < 3; kind++) {
        device->about.is_gpu = kind > 0;
        device->is_nvidia = kind == 1;
        hl_kernel *kernel;
        const hl_options options = {.device = device->about.name, .remeasure = true};
        assert_ok(hl_kernel_open_source("kernel.c", heavy, &options, &kernel));
        assert_ok(hl_kernel_prepare(kernel, ARGS(hl_array(HL_U32, x, 4096)), NULL));
        const hl_route_report report = hl_kernel_route_report(kernel, HL_ROUTE_OPENCL);
        assert_true(kind == 2 ? report.measured_us > 0 : strstr(report.declined, "other routes serve") != NULL);
        hl_kernel_close(kernel);
    }
}

TEST(a_bad_grid_is_refused)
{
    static const char *const grids[] = {"4", "0x1", "2x3", "2x1x1", "1x4096", "-1x1"};
    for (size_t i = 0; i < HL_COUNT(grids); i++) {
        setenv("HOTLOOP_OPENCL_GRID", grids[i], 1);
        hl_kernel *kernel = open_text(ACCUMULATE);
        assert_fails(accumulate(kernel, 10, 0), HL_ERROR_USAGE, "HOTLOOP_OPENCL_GRID");
        hl_kernel_close(kernel);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WATCHED(arrays_of_every_size_reach_every_kind_of_device),
        WATCHED(shared_memory_is_not_copied),
        WATCHED(one_array_may_be_read_twice_in_place),
        WATCHED(a_small_call_that_streams_needs_no_copy_command),
        WATCHED(a_lone_group_may_signal_its_end),
        WATCHED(staging_keeps_to_its_limit_and_is_allocated_once),
        WATCHED(steps_cost_no_round_trip_each),
        WATCHED(a_fault_ends_the_steps_and_is_then_forgotten),
        WATCHED(a_driver_that_fails_leaves_the_handle_usable),
        WATCHED(a_missing_feature_is_named),
        WATCHED(integers_need_no_optional_feature),
        WATCHED(an_array_that_fits_no_buffer_is_named),
        WATCHED(built_programs_are_cached_for_each_driver),
        WATCHED(a_binary_that_the_driver_refuses_is_built_again),
        WATCHED(products_can_be_rounded),
        WATCHED(a_device_is_chosen_by_number_or_name),
        WATCHED(auto_times_only_a_gpu_that_no_other_route_serves),
        WATCHED(a_bad_grid_is_refused),
    };
    enum { SKIPPED = 77 };
    return watch_driver() ? cmocka_run_group_tests(tests, NULL, NULL) : SKIPPED;
}
