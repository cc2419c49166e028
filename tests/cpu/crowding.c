/* When a team shrinks and grows, on a machine that is only a formula; and quotas, from files laid out as the kernel's.
 */
#include "pool/crowding.h"
#include "api/check.h"
#include "pool/quota.h"

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { CORES = 16, US = 1000, MS = 1000000, SLICE_NS = 3 * MS };

typedef struct machine {
    hl_crowding crowding;
    int64_t now_ns;
    int free_cores, barriers;
    int64_t serial_ns;
} machine;

/* A team that does not fit loses a time slice at every barrier. Returns the team. */
static int call(machine *m)
{
    hl_call_times times = {.team = hl_crowding_room(&m->crowding, CORES, m->now_ns), .began_ns = m->now_ns};
    times.stalls = times.team > 1 && times.team > m->free_cores ? m->barriers : 0;
    times.lost_ns = (int64_t)times.stalls * SLICE_NS;
    times.ended_ns = m->now_ns += m->serial_ns / times.team + times.lost_ns;
    if (times.team > 1)
        hl_crowding_note(&m->crowding, times);
    return times.team;
}

/* Over 100 seconds, as a multiple of the serial time. */
static double mean_cost(machine *m)
{
    const int64_t began_ns = m->now_ns;
    int64_t calls = 0;
    for (; m->now_ns - began_ns < INT64_C(100000) * MS; calls++)
        call(m);
    return (double)(m->now_ns - began_ns) / (double)(calls * m->serial_ns);
}

TEST(a_full_machine_costs_little_more_than_one_core)
{
    static const struct {
        int barriers;
        int64_t serial_ns;
    } jobs[] = {{1, 200 * US}, {4, 700 * US}, {200, 40 * MS}, {1, 30 * MS}};
    for (size_t i = 0; i < HL_COUNT(jobs); i++)
        assert_true(mean_cost(&(machine){.barriers = jobs[i].barriers, .serial_ns = jobs[i].serial_ns}) < 1.2);
}

TEST(one_busy_core_leaves_half_the_team)
{
    assert_true(mean_cost(&(machine){.free_cores = CORES - 1, .barriers = 4, .serial_ns = 700 * US}) < 1.1 / 8);
}

TEST(long_calls_keep_their_team_in_a_crowd)
{
    machine m = {.barriers = 1, .serial_ns = 800 * MS};
    for (int i = 0; i < 100; i++)
        assert_int_equal(call(&m), CORES);
}

TEST(a_hiccup_changes_nothing)
{
    machine m = {.free_cores = CORES, .serial_ns = 700 * US};
    hl_crowding_note(&m.crowding, (hl_call_times){CORES, 0, 500 * MS, 500 * MS, 1});
    assert_false(hl_crowding_is_felt(&m.crowding));
    assert_int_equal(call(&m), CORES);
}

TEST(the_team_returns_when_the_crowd_leaves)
{
    machine m = {.barriers = 4, .serial_ns = 700 * US};
    mean_cost(&m);
    assert_true(hl_crowding_is_felt(&m.crowding));
    m.free_cores = CORES;
    for (const int64_t until_ns = m.now_ns + INT64_C(3000) * MS; m.now_ns < until_ns;)
        call(&m);
    assert_int_equal(call(&m), CORES);
    assert_false(hl_crowding_is_felt(&m.crowding));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

/* `files` has names and texts by turns, and a folder has no text. The first text is the process's membership. */
static double quota_with(const char *const *files, size_t count)
{
    char root[] = "/tmp/hotloop-quota-XXXXXX", path[256];
    assert_non_null(mkdtemp(root));
    for (size_t i = 0; i < count; i += 2) {
        snprintf(path, sizeof path, "%s/%s", root, files[i]);
        FILE *file = files[i + 1] ? fopen(path, "w") : NULL;
        assert_true(file ? fputs(files[i + 1], file) >= 0 && fclose(file) == 0 : mkdir(path, 0700) == 0);
    }
    snprintf(path, sizeof path, "%s/self", root);
    const double quota = hl_quota_read(path, root);
    nftw(root, remove_entry, 8, FTW_DEPTH);
    return quota;
}
#define QUOTA(...) quota_with((const char *[]){"self", __VA_ARGS__}, HL_COUNT(((const char *[]){"", __VA_ARGS__})))

TEST(the_tightest_quota_above_the_process_counts)
{
    assert_true(QUOTA("0::/\n", "cpu.max", "150000 100000\n") == 1.5);
    assert_true(
        QUOTA("0::/a/b\n", "a", NULL, "a/b", NULL, "a/cpu.max", "200000 100000\n", "a/b/cpu.max", "max 100000\n") == 2);
    assert_true(QUOTA("3:cpuset:/\n2:cpu,cpuacct:/docker/hidden\n", "cpu", NULL, "cpu/cpu.cfs_quota_us", "25000\n",
                      "cpu/cpu.cfs_period_us", "50000\n") == 0.5);
}

TEST(no_quota_is_no_limit)
{
    assert_true(isinf(QUOTA("0::/\n", "cpu.max", "max 100000\n")));
    assert_true(
        isinf(QUOTA("1:cpu:/\n", "cpu", NULL, "cpu/cpu.cfs_quota_us", "-1\n", "cpu/cpu.cfs_period_us", "100000\n")));
    assert_true(isinf(QUOTA("nonsense\n")));
    assert_true(isinf(hl_quota_read("/no/such/file", "/no/such/folder")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_machine_costs_little_more_than_one_core),
        cmocka_unit_test(one_busy_core_leaves_half_the_team),
        cmocka_unit_test(long_calls_keep_their_team_in_a_crowd),
        cmocka_unit_test(a_hiccup_changes_nothing),
        cmocka_unit_test(the_team_returns_when_the_crowd_leaves),
        cmocka_unit_test(the_tightest_quota_above_the_process_counts),
        cmocka_unit_test(no_quota_is_no_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
