/* `auto` with real routes and trials, but scripted times. On the fake GPU the largest calls go to the GPU. */
#include "api/machine.h"
#include "api/support.h"
#include "api/trial.h"
#include "fake_cuda/fake_cuda.h"
#include "pool/cores.h"

#include <stdio.h>

enum { SAMPLE = 3000, SMALL = 10, MIDDLING = 9000, LARGEST = 60000, WEIGHTS = 4 };

#define WEIGH                                                                    \
    "void weigh(int n, const int w[4], const int x[n], int y[n]) {" PARALLEL_FOR \
    "for (int i = 0; i < n; i++) y[i] = w[i & 3] * x[i] + 1; }"

static struct {
    int trials, of_route[HL_ROUTE_COUNT];
    uint64_t fewest_items, most_items;
    uint64_t refused_items; /* as if the local arrays of this size did not fit */
    hl_trial_goal goal;
    double scale; /* of every time */
} script;

static int x[LARGEST], y[LARGEST], w[WEIGHTS] = {2, 3, 5, 7};

/* The route's own call, which notes the size that the trial gives it. */
static const hl_route_row *real_row;
static uint64_t items;

static hl_status note_items(void *instance, const hl_value *values)
{
    items = values[0].bits;
    return real_row->call(instance, values);
}

hl_status __real_hl_trial_time(hl_trial *trial, const hl_runner *runner, hl_trial_goal goal, double *us);

/* serial wins up to 5,000 items, threads up to 20,000, and resident from there; or launch, if that is forbidden. */
hl_status __wrap_hl_trial_time(hl_trial *trial, const hl_runner *runner, hl_trial_goal goal, double *us)
{
    static const double fixed_us[HL_ROUTE_COUNT] = {0, 0, 2500, 12000, 14000},
                        item_us[HL_ROUTE_COUNT] = {0, 1, 0.5, 0.025, 0.025};
    hl_route_row row = *(real_row = runner->row);
    row.call = note_items;
    HL_TRY(__real_hl_trial_time(trial, &(hl_runner){&row, runner->instance, runner->route},
                                (hl_trial_goal){.give_up_us = 1e-3}, us));
    if (script.refused_items && items == script.refused_items)
        return hl_fail(HL_ERROR_MEMORY, "out of memory");
    script.goal = goal;
    script.trials++;
    script.of_route[runner->route]++;
    script.fewest_items = items < script.fewest_items ? items : script.fewest_items;
    script.most_items = items > script.most_items ? items : script.most_items;
    const double scripted_us = fixed_us[runner->route] + item_us[runner->route] * (double)items;
    if (*us > 0)
        *us = script.scale * (scripted_us > 0 ? scripted_us : 1e9);
    return HL_OK;
}

static bool has_fake_gpu(void)
{
    const char *path = getenv("LD_LIBRARY_PATH");
    return path && strstr(path, "fake_cuda");
}

static int start_afresh(void **state)
{
    (void)state;
    memset(&script, 0, sizeof script);
    script.fewest_items = UINT64_MAX;
    script.scale = 1;
    for (int i = 0; i < LARGEST; i++) {
        x[i] = i % 1000;
        y[i] = -1;
    }
    return 0;
}

static void need_two_cores(void)
{
    if (hl_cores_get()->cores < 2) {
        print_message("skipped: threads needs two cores\n");
        skip();
    }
}

static void need_fake_gpu(void)
{
    if (!has_fake_gpu()) {
        print_message("skipped: it injects a failure into the fake driver\n");
        skip();
    }
}

#define CALL(n) ARGS(hl_int(n), hl_array(HL_I32, x, n), hl_array(HL_I32, y, n))
#define IN_PLACE(n) ARGS(hl_int(n), hl_array(HL_I32, y, n), hl_array(HL_I32, y, n))

static hl_kernel *prepare_text(const char *text, hl_options options, hl_hints hints)
{
    need_two_cores();
    hl_kernel *kernel = open_with(text, options);
    hints.seconds = hints.seconds > 0 ? hints.seconds : 1000;
    hints.largest = (const hl_arg[3]){hl_int(LARGEST)};
    assert_ok(hl_kernel_bind(kernel, "w", INTS(w)));
    assert_ok(hl_kernel_prepare(kernel, CALL(SAMPLE), &hints));
    return kernel;
}

static hl_kernel *prepare_weigh(hl_options options)
{
    options.remeasure = true;
    return prepare_text(WEIGH, options, (hl_hints){0});
}

static hl_route call_and_check(hl_kernel *kernel, int n, const int weights[WEIGHTS])
{
    memset(y, 0, sizeof y);
    assert_ok(hl_kernel_call(kernel, CALL(n), NULL));
    for (int i = 0; i < LARGEST; i++)
        assert_int_equal(y[i], i < n ? weights[i % WEIGHTS] * x[i] + 1 : 0);
    return hl_kernel_route(kernel);
}

static bool takes_gpu(const hl_kernel *kernel)
{
    return !hl_kernel_route_report(kernel, HL_ROUTE_LAUNCH).declined;
}

static void assert_routes_follow_size(hl_kernel *kernel, const int weights[WEIGHTS])
{
    for (int round = 0; round < 2; round++) {
        assert_int_equal(call_and_check(kernel, SMALL, weights), HL_ROUTE_SERIAL);
        assert_int_equal(call_and_check(kernel, LARGEST, weights),
                         takes_gpu(kernel) ? HL_ROUTE_RESIDENT : HL_ROUTE_THREADS);
        assert_int_equal(call_and_check(kernel, MIDDLING, weights), HL_ROUTE_THREADS);
        assert_int_equal(call_and_check(kernel, 0, weights), HL_ROUTE_SERIAL);
    }
}

/* It comes first, as nothing may have loaded the driver yet. */
TEST(a_kernel_that_cannot_gain_does_not_load_the_driver)
{
    script.scale = 1e-5;
    hl_kernel *kernel = prepare_weigh((hl_options){0});
    assert_non_null(strstr(hl_kernel_route_report(kernel, HL_ROUTE_RESIDENT).declined, "predicted to need over"));
    assert_int_equal(call_and_check(kernel, LARGEST, w), HL_ROUTE_THREADS);
    assert_null(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
    hl_kernel_close(kernel);
}

TEST(each_size_takes_its_own_route_in_clones_and_with_new_weights)
{
    hl_kernel *kernel = prepare_weigh((hl_options){0}), *clone;
    assert_true(takes_gpu(kernel) || !has_fake_gpu());
    assert_int_equal(hl_kernel_route(kernel), HL_ROUTE_SERIAL);
    assert_true(script.most_items == LARGEST);
    assert_routes_follow_size(kernel, w);

    assert_ok(hl_kernel_clone(kernel, &clone));
    const int others[WEIGHTS] = {-1, 4, 0, 9};
    assert_ok(hl_kernel_bind(kernel, "w", INTS(others)));
    assert_routes_follow_size(kernel, others);
    hl_kernel_close(kernel);
    assert_routes_follow_size(clone, w);

    /* In place is another variant, after which the bands still hold. */
    assert_ok(hl_kernel_call(clone, IN_PLACE(SMALL), NULL));
    assert_routes_follow_size(clone, w);
    hl_kernel_close(clone);
}

TEST(no_size_up_to_the_largest_builds_anything)
{
    need_fake_gpu();
    hl_kernel *kernel = prepare_weigh((hl_options){0});
    const hl_plan plan = hl_kernel_plan(kernel);
    fake_cuda_find()->fail_call("cuModuleLoadData", 1);
    for (size_t band = 0; band + 1 < plan.band_count; band++) {
        const int last = (int)(plan.bands[band].up_to_bytes / (2 * sizeof(int)));
        assert_int_equal(call_and_check(kernel, last, w), plan.bands[band].route);
        assert_int_equal(call_and_check(kernel, last + 1, w), plan.bands[band + 1].route);
    }
    call_and_check(kernel, LARGEST, w);
    assert_null(fake_cuda_find()->failed_call());
    fake_cuda_find()->fail_call(NULL, 0);
    hl_kernel_close(kernel);
}

TEST(preparing_leaves_state_and_the_callers_arrays_alone)
{
    static const char *const texts[] = {"void step(int n, int w[4], int x[n], int y[n]) { w[0]++;" PARALLEL_FOR
                                        "for (int i = 0; i < n; i++) y[i] += x[i]++ + w[0]; }",
                                        "void step(int n, const int w[4], int x[n], int y[n]) {" PARALLEL_FOR
                                        "for (int i = 0; i < n; i++) y[i] += x[i]++ + w[0] + 1; }"};
    for (size_t text = 0; text < HL_COUNT(texts); text++) {
        start_afresh(NULL);
        hl_kernel *kernel = prepare_text(texts[text], (hl_options){.remeasure = true}, (hl_hints){0});
        assert_true(script.most_items == LARGEST);
        int kept[WEIGHTS];
        assert_ok(hl_kernel_read(kernel, "w", INTS(kept)));
        assert_memory_equal(kept, w, sizeof w);
        for (int i = 0; i < LARGEST; i++)
            assert_true(x[i] == i % 1000 && y[i] == -1);

        assert_ok(hl_kernel_call(kernel, CALL(LARGEST), NULL));
        assert_ok(hl_kernel_call(kernel, CALL(SMALL), NULL));
        assert_int_equal(y[0], text == 0 ? -1 + 3 + 5 : -1 + 3 + 4);
        hl_kernel_close(kernel);
    }
}

TEST(the_next_start_measures_nothing_and_takes_the_same_routes)
{
    hl_kernel *first = prepare_weigh((hl_options){0});
    const int trials = script.trials;
    hl_kernel *second = prepare_text(WEIGH, (hl_options){0}, (hl_hints){0});
    assert_int_equal(script.trials, trials);
    const hl_plan fresh = hl_kernel_plan(first), recalled = hl_kernel_plan(second);
    assert_true(!fresh.cached && recalled.cached && fresh.band_count == recalled.band_count);
    for (size_t i = 0; i < fresh.band_count; i++)
        assert_true(fresh.bands[i].route == recalled.bands[i].route &&
                    fresh.bands[i].up_to_bytes == recalled.bands[i].up_to_bytes);
    assert_true(hl_kernel_route_report(second, HL_ROUTE_SERIAL).measured_us == SAMPLE);
    assert_routes_follow_size(second, w);
    hl_kernel_close(first);
    hl_kernel_close(second);

    hl_kernel *paced = prepare_text(WEIGH, (hl_options){.p99 = true}, (hl_hints){.rate_hz = 50, .one_size = true});
    assert_true(!hl_kernel_plan(paced).cached && script.goal.tail && script.goal.rate_hz == 50);
    hl_kernel_close(paced);
}

TEST(a_passing_failure_of_the_gpu_is_not_remembered)
{
    need_fake_gpu();
    hl_kernel_close(prepare_weigh((hl_options){0}));
    fake_cuda_find()->fail_call("cuMemAlloc", 1);
    hl_kernel *kernel = prepare_text(WEIGH, (hl_options){0}, (hl_hints){0});
    assert_int_equal(call_and_check(kernel, LARGEST, w), HL_ROUTE_LAUNCH);
    assert_non_null(strstr(hl_kernel_route_report(kernel, HL_ROUTE_RESIDENT).declined, "GPU memory"));
    hl_kernel_close(kernel);
    kernel = prepare_text(WEIGH, (hl_options){0}, (hl_hints){0});
    assert_routes_follow_size(kernel, w);
    hl_kernel_close(kernel);
}

TEST(options_limit_the_routes)
{
    hl_kernel *kernel = prepare_weigh((hl_options){.no_resident = true, .max_cores = 1});
    assert_int_equal(script.of_route[HL_ROUTE_RESIDENT] + script.of_route[HL_ROUTE_THREADS], 0);
    assert_int_equal(call_and_check(kernel, LARGEST, w), takes_gpu(kernel) ? HL_ROUTE_LAUNCH : HL_ROUTE_SERIAL);
    hl_kernel_close(kernel);

    assert_ok(hl_kernel_open_source("k.c", SCALE, &(hl_options){.route = HL_ROUTE_THREADS, .max_cores = 1}, &kernel));
    assert_ok(hl_kernel_prepare(kernel, CALL(LARGEST), NULL));
    assert_string_equal(hl_kernel_route_report(kernel, HL_ROUTE_THREADS).shape, "1 thread");
    assert_fails(hl_kernel_prepare(kernel, CALL(1), &(hl_hints){.seconds = -1}), HL_ERROR_USAGE, "-1 seconds");
    hl_kernel_close(kernel);
    assert_fails(hl_kernel_open_source("k.c", SCALE, &(hl_options){.threads = 3, .max_cores = 2}, &kernel),
                 HL_ERROR_USAGE, "limit of 2");
    assert_fails(
        hl_kernel_open_source("k.c", SCALE, &(hl_options){.route = HL_ROUTE_RESIDENT, .no_resident = true}, &kernel),
        HL_ERROR_USAGE, "forbidden");
}

static void assert_only_the_sample_runs(const char *text, hl_options options, hl_hints hints)
{
    start_afresh(NULL);
    options.remeasure = true;
    hl_kernel_close(prepare_text(text, options, hints));
    assert_true(script.fewest_items == SAMPLE && script.most_items == SAMPLE);
}

TEST(other_sizes_are_run_only_where_that_is_safe_and_wanted)
{
    assert_only_the_sample_runs(WEIGH, (hl_options){.no_checks = true}, (hl_hints){0});
    assert_only_the_sample_runs(WEIGH, (hl_options){0}, (hl_hints){.one_size = true});
    assert_only_the_sample_runs(WEIGH, (hl_options){0}, (hl_hints){.seconds = 1e-9});
    assert_only_the_sample_runs("void wait(int n, const int w[4], const int x[n], int y[n]) {"
                                "for (unsigned k = 1; k != n; k = (k + 1) % 3001) y[0] += w[0];" PARALLEL_FOR
                                "for (int i = 1; i < n; i++) y[i] = x[i]; }",
                                (hl_options){0}, (hl_hints){0});
}

#define WEIGH_AFTER(statement)                                                             \
    "void weigh(int n, const int w[4], const int x[n], int y[n]) {" statement PARALLEL_FOR \
    "for (int i = 1; i < n; i++) y[i] = w[i & 3] * x[i] + 1; }"

/* Each is quick for the sample, and would run for years at some other size. */
TEST(a_size_whose_work_has_no_bound_in_sight_is_not_run)
{
    static const char *const texts[] = {
        WEIGH_AFTER("for (long k = 0; k < (long)(999 - x[n - 1]) << 50; k++) y[0] = y[0] * 3u + 1;"),
        WEIGH_AFTER("for (unsigned long k = 0; k < 3000ul - n; k++) y[0] = y[0] * 3u + 1;"),
        WEIGH_AFTER("for (unsigned long k = 0; k < n - 3000ul; k++) y[0] = y[0] * 3u + 1;"),
        WEIGH_AFTER("for (unsigned long k = 0; k != n; k += 3000) y[0] = y[0] * 3u + 1;"),
        WEIGH_AFTER("for (long k = 0; k < 1L << 60; k++) { if (x[n - 1] == 999) break; y[0] = y[0] * 3u + 1; }"),
        WEIGH_AFTER("if (n % 1000) for (long k = 0; k < 1L << 60; k++) y[0] = y[0] * 3u + 1;")};
    for (size_t i = 0; i < HL_COUNT(texts); i++) {
        start_afresh(NULL);
        hl_kernel *kernel = open_with(texts[i], (hl_options){.remeasure = true, .threads = 2});
        assert_ok(hl_kernel_bind(kernel, "w", INTS(w)));
        script.scale = 1e-5;
        assert_ok(hl_kernel_prepare(kernel, CALL(SAMPLE), &(hl_hints){.largest = (const hl_arg[3]){hl_int(5500)}}));
        assert_ok(hl_kernel_call(kernel, CALL(SAMPLE), NULL));
        assert_int_equal(y[SAMPLE - 1], 7 * 999 + 1);
        hl_kernel_close(kernel);
    }
}

TEST(state_does_not_run_on_into_a_loop_that_may_not_end)
{
    hl_kernel *kernel = prepare_text("void take(int n, int w[4], const int x[n], int y[n]) { int k = 0;"
                                     "while (w[k] != 5) { k = (k + 1) & 3; y[0]++; } w[k] = 0;" PARALLEL_FOR
                                     "for (int i = 1; i < n; i++) y[i] = x[i] + k; }",
                                     (hl_options){.remeasure = true}, (hl_hints){0});
    assert_ok(hl_kernel_call(kernel, CALL(SAMPLE), NULL));
    assert_int_equal(y[10], 12);
    hl_kernel_close(kernel);
}

TEST(no_huge_call_is_made_up)
{
    hl_kernel *kernel = open_with("void pick(long n, const int x[n], int y[60000]) {" PARALLEL_FOR
                                  "for (int i = 0; i < 60000; i++) y[i] = x[i % n]; }",
                                  (hl_options){.remeasure = true, .max_cores = 2});
    script.scale = 1e-12;
    assert_ok(hl_kernel_prepare(kernel, ARGS(hl_int(SAMPLE), INTS(x), INTS(y)),
                                &(hl_hints){.largest = (const hl_arg[3]){hl_int(1L << 30)}, .seconds = 1000}));
    assert_true(script.most_items * sizeof(int) <= 1 << 30);
    hl_kernel_close(kernel);
}

TEST(a_size_that_the_cpu_refuses_is_only_left_unmeasured)
{
    script.refused_items = SAMPLE / 4;
    hl_kernel *kernel = prepare_weigh((hl_options){0});
    assert_int_equal(call_and_check(kernel, SMALL, w), HL_ROUTE_SERIAL);
    assert_int_equal(call_and_check(kernel, MIDDLING, w), HL_ROUTE_THREADS);
    hl_kernel_close(kernel);
}

TEST(a_clone_keeps_the_bands_after_a_call_in_place)
{
    hl_kernel *kernel = prepare_weigh((hl_options){0}), *clone;
    assert_ok(hl_kernel_call(kernel, IN_PLACE(SMALL), NULL));
    assert_ok(hl_kernel_clone(kernel, &clone));
    hl_kernel_close(kernel);
    assert_routes_follow_size(clone, w);
    hl_kernel_close(clone);
}

TEST(a_clone_made_after_a_call_in_place_builds_nothing_for_a_plain_one)
{
    need_fake_gpu();
    hl_kernel *kernel = prepare_weigh((hl_options){.route = HL_ROUTE_LAUNCH}), *clone;
    assert_ok(hl_kernel_call(kernel, IN_PLACE(SMALL), NULL));
    assert_ok(hl_kernel_clone(kernel, &clone));
    hl_kernel_close(kernel);
    fake_cuda_find()->fail_call("cuModuleLoadData", 1);
    call_and_check(clone, LARGEST, w);
    assert_null(fake_cuda_find()->failed_call());
    fake_cuda_find()->fail_call(NULL, 0);
    hl_kernel_close(clone);
}

TEST(an_empty_or_overlapping_sample_does_not_leave_large_calls_to_one_core)
{
    need_two_cores();
    script.scale = 1e-12;
    for (int n = 0; n <= SMALL; n += SMALL) {
        hl_kernel *kernel = open_with(WEIGH, (hl_options){.remeasure = true});
        assert_ok(hl_kernel_bind(kernel, "w", INTS(w)));
        assert_ok(hl_kernel_call(kernel, IN_PLACE(n), NULL));
        assert_int_equal(call_and_check(kernel, LARGEST, w), HL_ROUTE_THREADS);
        hl_kernel_close(kernel);
    }
}

TEST(a_size_that_fails_a_check_is_only_left_unmeasured)
{
    hl_kernel *kernel = prepare_text(
        "#include <assert.h>\nvoid weigh(int n, const int w[4], const int x[n], int y[n]) {"
        "assert(n == 3000 || n == 9000);" PARALLEL_FOR "for (int i = 0; i < n; i++) y[i] = w[i & 3] * x[i] + 1; }",
        (hl_options){.remeasure = true}, (hl_hints){0});
    call_and_check(kernel, MIDDLING, w);
    call_and_check(kernel, SAMPLE, w);
    hl_kernel_close(kernel);
}

/* Scripted times must not reach a cache that others read, nor be doubted by a model of real ones. */
static int use_bare_profile(void **state)
{
    static hl_profile bare;
    setenv("HOTLOOP_CACHE", "cache", 1);
    hl_machine_describe(&bare.machine);
    const bool failed = enter_scratch_folder(state) || hl_profile_write(&bare, "never") || hl_profile_save(&bare);
    free(bare.json);
    return failed;
}

#define AFRESH(test) cmocka_unit_test_setup(test, start_afresh)

int main(void)
{
    const struct CMUnitTest tests[] = {
        AFRESH(a_kernel_that_cannot_gain_does_not_load_the_driver),
        AFRESH(each_size_takes_its_own_route_in_clones_and_with_new_weights),
        AFRESH(no_size_up_to_the_largest_builds_anything),
        AFRESH(preparing_leaves_state_and_the_callers_arrays_alone),
        AFRESH(the_next_start_measures_nothing_and_takes_the_same_routes),
        AFRESH(a_passing_failure_of_the_gpu_is_not_remembered),
        AFRESH(options_limit_the_routes),
        AFRESH(other_sizes_are_run_only_where_that_is_safe_and_wanted),
        AFRESH(a_size_whose_work_has_no_bound_in_sight_is_not_run),
        AFRESH(state_does_not_run_on_into_a_loop_that_may_not_end),
        AFRESH(no_huge_call_is_made_up),
        AFRESH(a_size_that_the_cpu_refuses_is_only_left_unmeasured),
        AFRESH(a_clone_keeps_the_bands_after_a_call_in_place),
        AFRESH(a_clone_made_after_a_call_in_place_builds_nothing_for_a_plain_one),
        AFRESH(an_empty_or_overlapping_sample_does_not_leave_large_calls_to_one_core),
        AFRESH(a_size_that_fails_a_check_is_only_left_unmeasured),
    };
    return cmocka_run_group_tests(tests, use_bare_profile, leave_scratch_folder);
}
