/* The pool, with bodies that the sanitizers can see into. Teams are larger than the machine on purpose. */
#include "pool/pool.h"
#include "api/check.h"
#include "pool/cores.h"
#include "threads.h"

#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

enum { TILES = 40, ROUNDS = 6 };

typedef struct board {
    int cells[2][TILES];
    int team;
    int faulty_round, faulty_tile;
    int answers[TILES];
} board;

static board *board_of(const hl_member *self)
{
    return self->values[0].data;
}

static int meet(hl_member *self)
{
    return self->team > 1 ? self->barrier(self) : self->fault;
}

/* Each round every tile takes its neighbour's number, which another thread wrote in the round before. */
static void rotate(hl_member *self)
{
    board *b = board_of(self);
    if (self->thread == 0)
        b->team = self->team;
    for (int round = 1; round <= ROUNDS; round++) {
        for (int tile = self->thread; tile < self->tiles; tile += self->team) {
            if (round == b->faulty_round && tile == b->faulty_tile) {
                self->report(round);
                return;
            }
            b->cells[round % 2][tile] = b->cells[(round + 1) % 2][(tile + 1) % self->tiles] + 1;
        }
        if (round < ROUNDS && meet(self))
            return;
    }
}

static int run_on(board *b, void (*body)(hl_member *), int team)
{
    return hl_pool_run(&(hl_task){.body = body, .values = &(hl_value){.data = b}, .tiles = TILES}, team);
}

static bool rotates_on(board *b, int team)
{
    for (int tile = 0; tile < TILES; tile++)
        b->cells[0][tile] = 100 * tile + team;
    bool right = run_on(b, rotate, team) == 0;
    for (int tile = 0; tile < TILES; tile++)
        right &= b->cells[0][tile] == 100 * ((tile + ROUNDS) % TILES) + team + ROUNDS;
    return right;
}

static bool rotates(int team)
{
    board b = {0};
    return rotates_on(&b, team) && b.team == team;
}

static int join(void **state)
{
    (void)state;
    hl_pool_join(1);
    return 0;
}

static int leave(void **state)
{
    (void)state;
    hl_pool_leave();
    return 0;
}

TEST(barriers_order_memory_as_teams_change)
{
    for (int call = 0; call < 60; call++)
        assert_true(rotates(1 + call * 3 % 5));
}

TEST(sleeping_workers_wake)
{
    const int teams[] = {4, 2, 36, 34, 3, 36};
    for (size_t i = 0; i < HL_COUNT(teams); i++) {
        assert_true(rotates(teams[i]));
        if (i % 2)
            hl_pool_rest();
        usleep(20000);
    }
}

TEST(a_fault_frees_the_team_and_does_not_linger)
{
    for (int round = 1; round <= ROUNDS; round++) {
        assert_int_equal(run_on(&(board){.faulty_round = round, .faulty_tile = round}, rotate, 3), round);
        assert_true(rotates(4));
    }
}

static void *rotate_often(void *failures)
{
    for (int call = 0; call < 40; call++)
        *(int *)failures += !rotates_on(&(board){0}, 3);
    return NULL;
}

TEST(callers_share_the_pool)
{
    pthread_t callers[3];
    int failures[3] = {0};
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&callers[i], NULL, rotate_often, &failures[i]), 0);
    for (int i = 0; i < 3; i++) {
        pthread_join(callers[i], NULL);
        assert_int_equal(failures[i], 0);
    }
}

static void call_from_inside(hl_member *self)
{
    board inner = {0};
    board_of(self)->answers[self->thread] = rotates_on(&inner, 4) ? inner.team : -1;
}

TEST(a_second_caller_runs_alone_without_waiting)
{
    board b = {0};
    run_on(&b, call_from_inside, 2);
    assert_int_equal(b.answers[0], 1);
    assert_int_equal(b.answers[1], 1);
}

static void oversleep(hl_member *self)
{
    if (self->thread == 1)
        usleep(5000);
}

TEST(a_worker_that_does_not_run_shrinks_the_team)
{
    assert_int_equal(hl_pool_room(2), 2);
    for (int call = 0; call < 1000 && hl_pool_room(2) == 2; call++)
        run_on(&(board){0}, oversleep, 2);
    assert_true(hl_pool_is_crowded());
}

static void note_rounding(hl_member *self)
{
    board_of(self)->answers[self->thread] = fegetround();
}

TEST(workers_round_as_the_caller_does)
{
    const int modes[] = {FE_UPWARD, FE_TOWARDZERO, FE_TONEAREST};
    for (size_t i = 0; i < HL_COUNT(modes); i++) {
        board b = {0};
        fesetround(modes[i]);
        run_on(&b, note_rounding, 3);
        assert_int_equal(b.answers[2], modes[i]);
    }
}

static void note_signals(hl_member *self)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    board_of(self)->answers[self->thread] = sigismember(&blocked, SIGINT);
}

TEST(the_caller_keeps_its_signals_and_its_cores)
{
    cpu_set_t before, after;
    board b = {0};
    sched_getaffinity(0, sizeof before, &before);
    run_on(&b, note_signals, 2);
    sched_getaffinity(0, sizeof after, &after);
    assert_int_equal(b.answers[0], 0);
    assert_int_equal(b.answers[1], 1);
    assert_true(CPU_EQUAL(&before, &after));
}

TEST(workers_end_with_the_last_user)
{
    assert_true(rotates(4));
    const int others = count_threads() - 3;
    hl_pool_leave();
    assert_true(await_threads(others) <= others);
    hl_pool_join(3);
    assert_true(rotates(3));
}

TEST(a_forked_child_gets_workers_of_its_own)
{
#ifdef __SANITIZE_THREAD__
    print_message("ThreadSanitizer cannot start threads after a fork\n");
    skip();
#endif
    assert_true(rotates(3));
    const pid_t child = fork();
    if (child == 0)
        _exit(rotates(4) ? 0 : 1);
    int ending;
    assert_int_equal(waitpid(child, &ending, 0), child);
    assert_int_equal(ending, 0);
    assert_true(rotates(3));
}

TEST(a_large_team_is_spread_wherever_the_caller_is)
{
    /* Processors 2c and 2c + 1 share core c. */
    const hl_cores machine = {
        .cores = 4, .processors = 8, .order = {0, 2, 4, 6, 1, 3, 5, 7}, .first_of_core = {0, 0, 2, 2, 4, 4, 6, 6}};
    for (int team = 3; team <= machine.processors; team++)
        for (int caller = 0; caller < machine.processors; caller++) {
            const int unit = team <= machine.cores ? 2 : 1;
            int threads_on[8] = {0};
            threads_on[caller / unit]++;
            for (int thread = 1; thread < team; thread++)
                assert_int_equal(++threads_on[hl_cores_home(&machine, thread, team, caller) / unit], 1);
        }
    assert_int_equal(hl_cores_home(&machine, 1, 2, 0), -1);
    assert_int_equal(hl_cores_home(&machine, 8, 9, 0), -1);
}

#define POOL_TEST(name) cmocka_unit_test_setup_teardown(name, join, leave)

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(workers_end_with_the_last_user),
        POOL_TEST(barriers_order_memory_as_teams_change),
        cmocka_unit_test(a_large_team_is_spread_wherever_the_caller_is),
        POOL_TEST(sleeping_workers_wake),
        POOL_TEST(a_fault_frees_the_team_and_does_not_linger),
        POOL_TEST(callers_share_the_pool),
        POOL_TEST(a_second_caller_runs_alone_without_waiting),
        POOL_TEST(a_worker_that_does_not_run_shrinks_the_team),
        POOL_TEST(workers_round_as_the_caller_does),
        POOL_TEST(the_caller_keeps_its_signals_and_its_cores),
        POOL_TEST(a_forked_child_gets_workers_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
