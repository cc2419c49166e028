/* The arithmetic of `hotloop speedup`. The intervals and the fit to inexact times are SciPy's. */
#include "speedup/statistics.h"
#include "fill.h"
#include "speedup/scaling.h"
#include "text.h"

#include <math.h>
#include <setjmp.h>

#include <cmocka.h>

#define assert_near(got, wanted) assert_true(fabs((got) - (wanted)) <= 1e-6 * fmax((wanted), 1))

static const double slow[] = {10.2, 9.8, 10.5, 10.1, 31, 9.9, 10.3, 10.0, 10.4, 9.7};
static const double quick[] = {4.1, 3.9, 4.4, 4.0, 4.2, 1.0, 4.3};

static void student_matches_the_tables(void **state)
{
    (void)state;
    static const double known[][2] = {{1, 12.7062047}, {1.5, 6.0166631}, {2, 4.3026527},    {4.7, 2.6207261},
                                      {10, 2.2281389}, {30, 2.0422725},  {1000, 1.9623391}, {1e5, 1.9599877}};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        assert_near(student_95(known[i][0]), known[i][1]);
}

static void intervals_match_yuen_and_welch(void **state)
{
    (void)state;
    const estimate trimmed = speedup_of(slow, 10, quick, 7), few = speedup_of(slow, 3, quick, 4);
    assert_near(trimmed.value, 2.47673368);
    assert_near(trimmed.low, 2.32430742);
    assert_near(trimmed.high, 2.63915594);
    assert_near(few.low, 2.28052613);
    assert_near(few.high, 2.69957095);
    const estimate time = typical_time(slow, 4);
    assert_near(time.value, 10.14691985);
    assert_near(time.low, 9.69774723);
    assert_near(time.high, 10.6168969);
}

static void verdicts_follow_the_interval(void **state)
{
    (void)state;
    const double same[] = {0.3, 0.3, 0.3};
    assert_int_equal(verdict_of(speedup_of(slow, 10, quick, 7)), FASTER);
    assert_int_equal(verdict_of(speedup_of(quick, 7, slow, 10)), SLOWER);
    assert_int_equal(verdict_of(speedup_of(slow, 5, slow + 5, 5)), NO_DIFFERENCE);
    assert_int_equal(verdict_of(speedup_of(same, 3, same, 2)), NO_DIFFERENCE);
    assert_int_equal(verdict_of(speedup_of(slow, 1, quick, 7)), NO_INTERVAL);
}

/* Skewed, with one timing in ten badly disturbed. */
static void noise_is_seldom_called_a_difference(void **state)
{
    (void)state;
    enum { TRIALS = 300, TIMINGS = 16 };
    uint64_t random = 1;
    int undecided = 0, found = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        double times[2 * TIMINGS];
        for (int i = 0; i < 2 * TIMINGS; i++)
            times[i] = (1 - 0.05 * log1p(-random_unit(&random))) * (random_unit(&random) < 0.1 ? 3 : 1);
        undecided += verdict_of(speedup_of(times, TIMINGS, times + TIMINGS, TIMINGS)) == NO_DIFFERENCE;
        for (int i = 0; i < TIMINGS; i++)
            times[i] *= 1.2;
        found += verdict_of(speedup_of(times, TIMINGS, times + TIMINGS, TIMINGS)) == FASTER;
    }
    assert_in_range(undecided, TRIALS * 92 / 100, TRIALS);
    assert_in_range(found, TRIALS * 75 / 100, TRIALS);
}

static void the_fit_recovers_its_law(void **state)
{
    (void)state;
    static const amdahl laws[] = {{0.05}, {0.2}, {0.5}, {0}, {1}, {0.1, 0.001}, {0, 0.5}};
    for (const amdahl *law = laws; law < laws + COUNT_OF(laws); law++) {
        scaling_point points[5];
        for (int i = 0; i < 5; i++)
            points[i] = (scaling_point){1 << i, 700 / amdahl_speedup(law, 1 << i)};
        amdahl fit;
        assert_true(amdahl_fit(points, 5, &fit));
        assert_near(fit.serial, law->serial);
        assert_near(fit.overhead, law->overhead);
        assert_near(fit.worst_error, 0);
    }
}

static void the_fit_is_least_squares_without_negative_terms(void **state)
{
    (void)state;
    amdahl fit;
    assert_true(amdahl_fit((scaling_point[]){{1, 10.1}, {2, 5.3}, {4, 2.9}, {8, 1.75}, {16, 1.21}}, 5, &fit));
    assert_near(fit.serial, 0.04823607);
    assert_near(fit.overhead, 0.00081908);
    assert_true(amdahl_fit((scaling_point[]){{1, 10}, {2, 4}, {4, 1.5}}, 3, &fit));
    assert_true(fit.serial == 0 && fit.overhead == 0 && fit.worst_error > 0.1);
    assert_true(amdahl_fit((scaling_point[]){{1, 10}, {4, 4}}, 2, &fit));
    assert_near(fit.serial, 0.2);
    assert_false(amdahl_fit((scaling_point[]){{1, 10}, {4, 11}}, 2, &fit));
}

static void the_laws_give_their_textbook_values(void **state)
{
    (void)state;
    double threads;
    assert_near(amdahl_speedup(&(amdahl){0.05}, 16), 16 / 1.75);
    assert_near(karp_flatt(16 / 1.75, 16), 0.05);
    assert_near(gustafson(0.05, 16), 15.25);
    assert_near(amdahl_ceiling(&(amdahl){0.05}, &threads), 20);
    assert_true(isinf(threads));
    assert_near(amdahl_ceiling(&(amdahl){0.1, 0.001}, &threads), 1 / 0.159);
    assert_near(threads, 30);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(student_matches_the_tables),
        cmocka_unit_test(intervals_match_yuen_and_welch),
        cmocka_unit_test(verdicts_follow_the_interval),
        cmocka_unit_test(noise_is_seldom_called_a_difference),
        cmocka_unit_test(the_fit_recovers_its_law),
        cmocka_unit_test(the_fit_is_least_squares_without_negative_terms),
        cmocka_unit_test(the_laws_give_their_textbook_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
