/* The planner's arithmetic, on machines that are only formulas. */
#include "api/check.h"
#include "plan/table.h"

#include <math.h>

enum { RUNGS = 26, TEAM_FROM = 8 };

/* A route takes `fixed_us` and `byte_us` for each byte; it fails if both are 0. */
typedef struct machine {
    double fixed_us[HL_ROUTE_COUNT], byte_us[HL_ROUTE_COUNT];
    double seconds;
    int hiccup; /* this measurement, counting from 1, comes out ten times too slow */
    bool crowded;
    int busy_from; /* from this rung, other work makes `threads` a little slower than `serial` */

    hl_ladder ladder;
    hl_survey survey;
    hl_table table;
    int measurements, of_route[HL_ROUTE_COUNT], highest, lowest;
} machine;

static hl_profile *profile;

static double true_us(const machine *m, hl_route route, double bytes)
{
    return m->fixed_us[route] + m->byte_us[route] * bytes;
}

static bool measure(void *context, int rung, hl_route route, double give_up_us, double *us)
{
    (void)give_up_us;
    machine *m = context;
    *us = true_us(m, route, (double)m->ladder.rungs[rung].bytes) * (++m->measurements == m->hiccup ? 10 : 1);
    if (m->busy_from && rung >= m->busy_from && route == HL_ROUTE_THREADS)
        *us = 1.2 * true_us(m, HL_ROUTE_SERIAL, (double)m->ladder.rungs[rung].bytes);
    m->of_route[route]++;
    m->highest = rung > m->highest ? rung : m->highest;
    m->lowest = rung < m->lowest ? rung : m->lowest;
    m->seconds -= 0.01;
    return *us > 0;
}

static double seconds_left(void *context)
{
    return ((machine *)context)->seconds;
}

static bool is_crowded(void *context)
{
    return ((machine *)context)->crowded;
}

static machine *machine_make(double operations_a_byte, int sample, int top)
{
    static machine m;
    m = (machine){.seconds = 1e9, .lowest = RUNGS};
    m.ladder = (hl_ladder){.count = RUNGS, .sample = sample, .top = top, .is_complete = true};
    for (int i = 0; i < RUNGS; i++) {
        hl_rung *rung = &m.ladder.rungs[i];
        const double bytes = (double)(rung->bytes = (uint64_t)16 << i);
        rung->load = (hl_load){.effort.parallel.vector = operations_a_byte * bytes,
                               .phases = 1,
                               .widest = bytes / 8,
                               .in_bytes = bytes / 2,
                               .out_bytes = bytes / 2,
                               .team = i < TEAM_FROM ? 1 : 16};
        rung->applies[HL_ROUTE_SERIAL] = rung->applies[HL_ROUTE_RESIDENT] = rung->applies[HL_ROUTE_LAUNCH] = true;
        rung->applies[HL_ROUTE_THREADS] = i >= TEAM_FROM;
        rung->can_run = true;
    }
    return &m;
}

/* serial wins up to 4,444 bytes, threads up to 68,889, and resident from there. */
static machine *heavy_machine(int sample, int top)
{
    machine *m = machine_make(100, sample, top);
    const double fixed_us[] = {0, 0, 4, 10.2, 30}, byte_us[] = {0, 1e-3, 1e-4, 1e-5, 1e-5};
    memcpy(m->fixed_us, fixed_us, sizeof fixed_us);
    memcpy(m->byte_us, byte_us, sizeof byte_us);
    return m;
}

static void plan(machine *m)
{
    assert_true(hl_survey_run(&m->ladder, profile, &(hl_surveyor){measure, seconds_left, is_crowded, m}, &m->survey));
    hl_table_make(&m->ladder, &m->survey, &m->table);
}

static int band_at(const machine *m, double bytes)
{
    int band = 0;
    while ((uint64_t)bytes > m->table.bands[band].up_to_bytes)
        band++;
    return band;
}

static hl_route route_at(const machine *m, double bytes)
{
    return m->table.bands[band_at(m, bytes)].route;
}

static void assert_near_best_everywhere(const machine *m)
{
    for (uint64_t whole = 16; whole < m->ladder.rungs[m->ladder.top].bytes; whole += whole / 8) {
        const double bytes = (double)whole;
        double best_us = true_us(m, HL_ROUTE_SERIAL, bytes);
        for (hl_route route = HL_ROUTE_THREADS; route <= HL_ROUTE_LAUNCH; route++)
            best_us = true_us(m, route, bytes) > 0 ? fmin(best_us, true_us(m, route, bytes)) : best_us;
        if (true_us(m, route_at(m, bytes), bytes) > 1.1 * best_us)
            fail_msg("at %g bytes, from rung %d, %s is slow", bytes, m->ladder.sample,
                     hl_route_name(route_at(m, bytes)));
        assert_true(whole <= m->ladder.rungs[m->table.largest[band_at(m, bytes)]].bytes);
    }
}

TEST(a_crowd_does_not_leave_large_calls_to_one_core)
{
    machine *m = machine_make(100, 14, 20);
    m->byte_us[HL_ROUTE_SERIAL] = m->byte_us[HL_ROUTE_THREADS] = 1e-3;
    m->crowded = true;
    plan(m);
    assert_int_equal(route_at(m, 1e7), HL_ROUTE_THREADS);
    assert_false(m->table.bands[band_at(m, 1e7)].measured);
}

TEST(a_team_may_pay_from_the_size_at_which_it_starts)
{
    machine *m = machine_make(100, TEAM_FROM, 20);
    m->byte_us[HL_ROUTE_SERIAL] = 16 * (m->byte_us[HL_ROUTE_THREADS] = 1e-4);
    m->fixed_us[HL_ROUTE_THREADS] = 1;
    plan(m);
    assert_int_equal(route_at(m, 1.1 * (double)m->ladder.rungs[TEAM_FROM - 1].bytes), HL_ROUTE_THREADS);
}

TEST(a_team_that_has_paid_keeps_the_larger_sizes)
{
    machine *m = heavy_machine(12, 24);
    m->byte_us[HL_ROUTE_THREADS] = 5e-4;
    for (hl_route route = HL_ROUTE_RESIDENT; route <= HL_ROUTE_LAUNCH; route++)
        m->fixed_us[route] = m->byte_us[route] = 0;
    m->busy_from = 20;
    plan(m);
    assert_int_equal(route_at(m, 2e8), HL_ROUTE_THREADS);
    assert_int_equal(route_at(m, 1000), HL_ROUTE_SERIAL);
}

static machine *chunked_machine(void)
{
    machine *m = heavy_machine(12, 24);
    m->fixed_us[HL_ROUTE_PIPELINE] = m->fixed_us[HL_ROUTE_PACKED] = 30;
    m->byte_us[HL_ROUTE_PIPELINE] = 8e-6;
    m->byte_us[HL_ROUTE_PACKED] = 4e-6;
    for (hl_rung *rung = m->ladder.rungs + 15; rung < m->ladder.rungs + RUNGS; rung++)
        rung->applies[HL_ROUTE_PIPELINE] = rung->applies[HL_ROUTE_PACKED] = true;
    return m;
}

TEST(large_calls_are_measured_before_the_time_runs_out)
{
    machine *m = chunked_machine();
    m->seconds = 0.13;
    plan(m);
    assert_int_equal(route_at(m, 2e8), HL_ROUTE_PACKED);
}

TEST(large_calls_keep_the_gpu_if_chunks_fail)
{
    machine *m = chunked_machine();
    for (hl_route route = HL_ROUTE_PIPELINE; route <= HL_ROUTE_PACKED; route++)
        m->fixed_us[route] = m->byte_us[route] = 0;
    plan(m);
    assert_near_best_everywhere(m);
}

TEST(thresholds_are_found_from_any_sample)
{
    for (int sample = 0; sample <= 22; sample++) {
        machine *m = heavy_machine(sample, 22);
        plan(m);
        assert_near_best_everywhere(m);
        assert_int_equal(m->highest, 22);
    }
    machine *m = heavy_machine(10, 22);
    plan(m);
    assert_int_equal(m->table.bands[0].route, HL_ROUTE_SERIAL);
    assert_in_range(m->table.bands[0].up_to_bytes, 4400, 4500);
    assert_int_equal(m->table.bands[1].route, HL_ROUTE_THREADS);
    assert_in_range(m->table.bands[1].up_to_bytes, 66000, 72000);
    assert_true(m->table.bands[m->table.count - 1].up_to_bytes == UINT64_MAX);
}

TEST(one_slow_measurement_of_the_sample_does_not_decide)
{
    for (int hiccup = 1; hiccup <= 4; hiccup++) {
        machine *m = heavy_machine(8, 22);
        m->hiccup = hiccup;
        plan(m);
        assert_near_best_everywhere(m);
    }
}

TEST(a_route_that_fails_is_tried_once_and_never_taken)
{
    machine *m = heavy_machine(20, 22);
    m->fixed_us[HL_ROUTE_RESIDENT] = m->byte_us[HL_ROUTE_RESIDENT] = 0;
    plan(m);
    assert_int_equal(m->of_route[HL_ROUTE_RESIDENT], 1);
    assert_int_equal(route_at(m, 1e7), HL_ROUTE_LAUNCH);
    assert_near_best_everywhere(m);
}

TEST(without_time_or_leave_to_run_only_the_sample_is_measured)
{
    for (int has_time = 0; has_time < 2; has_time++) {
        machine *m = heavy_machine(18, 22);
        m->seconds = has_time ? 1e9 : 0;
        for (int rung = 0; rung < RUNGS; rung++)
            m->ladder.rungs[rung].can_run = !has_time;
        plan(m);
        assert_true(m->lowest == 18 && m->highest == 18);
        assert_int_equal(route_at(m, 16), HL_ROUTE_SERIAL);
        assert_false(m->table.bands[0].measured);
        assert_int_equal(route_at(m, 6e7), HL_ROUTE_RESIDENT);
    }
}

TEST(a_device_that_was_never_measured_is_never_taken)
{
    machine *m = heavy_machine(2, 22);
    m->seconds = 0;
    plan(m);
    assert_int_equal(m->of_route[HL_ROUTE_RESIDENT] + m->of_route[HL_ROUTE_LAUNCH], 0);
    assert_int_equal(route_at(m, 6e7), HL_ROUTE_THREADS);
}

TEST(calls_beyond_the_largest_still_get_the_cores)
{
    machine *m = heavy_machine(2, 2);
    plan(m);
    assert_int_equal(m->highest, 2);
    assert_int_equal(route_at(m, 64), HL_ROUTE_SERIAL);
    assert_int_equal(route_at(m, 1e8), HL_ROUTE_THREADS);
}

TEST(state_stays_on_one_side_of_the_link)
{
    for (int sample = 4; sample <= 20; sample += 16) {
        machine *m = heavy_machine(sample, 22);
        m->ladder.stays = true;
        plan(m);
        for (int band = 0; band < m->table.count; band++)
            assert_int_equal(hl_route_is_cpu(m->table.bands[band].route), sample == 4);
        assert_int_equal(m->table.count, sample == 4 ? 2 : 1);
    }
}

TEST(state_stays_on_the_device_that_wins_once_threads_has_failed)
{
    machine *m = heavy_machine(12, 22);
    m->ladder.stays = true;
    plan(m);
    assert_int_equal(m->table.count, 2);
    m->survey.failed[HL_ROUTE_THREADS] = true;
    hl_table_make(&m->ladder, &m->survey, &m->table);
    assert_true(m->table.count == 1 && m->table.bands[0].route == HL_ROUTE_RESIDENT);
}

TEST(a_profile_without_figures_still_gives_a_good_table)
{
    hl_profile *recorded = profile;
    static hl_profile empty;
    profile = &empty;
    machine *m = heavy_machine(10, 22);
    plan(m);
    profile = recorded;
    assert_near_best_everywhere(m);
}

TEST(the_gpu_is_not_tried_for_work_that_is_lighter_than_its_journey)
{
    machine *m = machine_make(0.5, 10, 20);
    m->byte_us[HL_ROUTE_SERIAL] = 3e-5;
    m->fixed_us[HL_ROUTE_THREADS] = 5;
    m->byte_us[HL_ROUTE_THREADS] = 6e-6;
    for (int rung = 16; rung < RUNGS; rung++)
        m->ladder.rungs[rung].applies[HL_ROUTE_PIPELINE] = m->ladder.rungs[rung].applies[HL_ROUTE_PACKED] = true;
    plan(m);
    assert_int_equal(m->of_route[HL_ROUTE_SERIAL] + m->of_route[HL_ROUTE_THREADS], m->measurements);
    assert_int_equal(m->survey.times[20][HL_ROUTE_PACKED].evidence, HL_HOPELESS);
}

TEST(the_model_gives_back_what_was_recorded)
{
    for (hl_route route = HL_ROUTE_SERIAL; route <= HL_ROUTE_PIPELINE; route++) {
        const hl_route_profile *own = &profile->routes[route];
        const struct hl_point *point = &own->echo.points[own->echo.count - 2];
        const hl_load load = {.in_bytes = point->bytes, .out_bytes = point->bytes, .team = 16};
        assert_true(fabs(hl_model_predict(profile, route, &load).total_us / point->us - 1) < 1e-9);
    }
    const hl_load paced = {.team = 16, .rate_hz = 100}, brisk = {.team = 16, .rate_hz = 1000};
    const hl_route_profile *team = &profile->routes[HL_ROUTE_THREADS];
    assert_true(team->idle_call_us > 10 * team->call_us);
    assert_true(fabs(hl_model_predict(profile, HL_ROUTE_THREADS, &paced).total_us - team->idle_call_us) < 1e-9);
    assert_true(hl_model_predict(profile, HL_ROUTE_THREADS, &brisk).total_us == team->call_us);
}

TEST(the_gpu_pays_for_heavy_parallel_work_and_never_for_serial_or_light)
{
    double position = -1;
    machine *m = machine_make(0.5, 0, 0);
    assert_int_equal(hl_table_break_even(&m->ladder, profile, &position), HL_ROUTE_AUTO);
    m = machine_make(1000, 0, 0);
    assert_int_equal(hl_table_break_even(&m->ladder, profile, &position), HL_ROUTE_RESIDENT);
    assert_in_range(position, 3, 14);
    for (hl_rung *rung = m->ladder.rungs; rung < m->ladder.rungs + RUNGS; rung++)
        rung->load.effort.serial.scalar = rung->load.effort.parallel.vector / 100;
    assert_int_equal(hl_table_break_even(&m->ladder, profile, &position), HL_ROUTE_AUTO);
}

static int open_profile(void **state)
{
    (void)state;
    return hl_profile_open("h100", &profile) != HL_OK;
}

static int close_profile(void **state)
{
    (void)state;
    hl_profile_close(profile);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crowd_does_not_leave_large_calls_to_one_core),
        cmocka_unit_test(a_team_may_pay_from_the_size_at_which_it_starts),
        cmocka_unit_test(a_team_that_has_paid_keeps_the_larger_sizes),
        cmocka_unit_test(large_calls_are_measured_before_the_time_runs_out),
        cmocka_unit_test(large_calls_keep_the_gpu_if_chunks_fail),
        cmocka_unit_test(thresholds_are_found_from_any_sample),
        cmocka_unit_test(one_slow_measurement_of_the_sample_does_not_decide),
        cmocka_unit_test(a_route_that_fails_is_tried_once_and_never_taken),
        cmocka_unit_test(without_time_or_leave_to_run_only_the_sample_is_measured),
        cmocka_unit_test(a_device_that_was_never_measured_is_never_taken),
        cmocka_unit_test(calls_beyond_the_largest_still_get_the_cores),
        cmocka_unit_test(state_stays_on_one_side_of_the_link),
        cmocka_unit_test(state_stays_on_the_device_that_wins_once_threads_has_failed),
        cmocka_unit_test(a_profile_without_figures_still_gives_a_good_table),
        cmocka_unit_test(the_gpu_is_not_tried_for_work_that_is_lighter_than_its_journey),
        cmocka_unit_test(the_model_gives_back_what_was_recorded),
        cmocka_unit_test(the_gpu_pays_for_heavy_parallel_work_and_never_for_serial_or_light),
    };
    return cmocka_run_group_tests(tests, open_profile, close_profile);
}
