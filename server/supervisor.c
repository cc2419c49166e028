#include "supervisor.h"

#include "crash.h"
#include "worker.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct timespec WATCH_PERIOD = {.tv_nsec = 250000000};
static const double RETRY_US = 2e6;      /* between workers that fail to start */
static const double LAST_WORDS_US = 1e6; /* for a stuck worker, before it is killed outright */

typedef enum happening { NOTHING, WORKER_LOADED, WORKER_ENDED, TOLD_TO_STOP } happening;

static sigset_t awaited_signals(void)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGCHLD, SIGNAL_READY};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&signals, numbers[i]);
    return signals;
}

/* ---- Children ---- */

/* As fork(), with 0 in `child` for a failure. True in the child, which does not outlive this process. */
static bool fork_child(pid_t *child)
{
    const pid_t parent = getpid();
    fflush(NULL);
    *child = fork();
    if (*child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
        _exit(STATUS_FAILED);
    const bool is_child = *child == 0;
    *child = *child < 0 ? 0 : *child;
    return is_child;
}

static void start_stand_in(supervisor *boss, const char *reason)
{
    if (!boss->stand_in && fork_child(&boss->stand_in))
        exit(stand_in_run(&boss->blank, reason, &boss->sockets));
}

static bool start_worker(supervisor *boss)
{
    board *shared = boss->blank.board;
    shared->stuck_at_us = 0;
    shared->failure_status = STATUS_FAILED;
    *shared->failure = 0;
    if (fork_child(&boss->worker))
        exit(worker_run(&boss->blank, boss->options, &boss->sockets));
    return boss->worker || FAIL(STATUS_FAILED, "cannot start a worker: %s", strerror(errno));
}

static void end_child(pid_t *child, int signal)
{
    if (*child && kill(*child, signal) == 0)
        waitpid(*child, NULL, 0);
    *child = 0;
}

static void hand_over(supervisor *boss)
{
    end_child(&boss->stand_in, SIGTERM);
    boss->is_serving = true;
    kill(boss->worker, SIGNAL_READY);
}

/* ---- Watching ---- */

static void end_if_stuck(const supervisor *boss)
{
    const int64_t stuck_at_us = boss->blank.board->stuck_at_us;
    const double late_us = now_us() - (double)stuck_at_us;
    if (boss->worker && stuck_at_us && late_us > 0)
        kill(boss->worker, late_us > LAST_WORDS_US ? SIGKILL : SIGNAL_STUCK);
}

/* True if the worker ended as it should. */
static bool note_ending(const board *shared, int ending)
{
    if (WIFEXITED(ending) && WEXITSTATUS(ending) == STATUS_OK)
        return true;
    if (*shared->failure)
        return FAIL(shared->failure_status, "%s", shared->failure);
    if (WIFEXITED(ending))
        return FAIL(STATUS_FAILED, "the worker exited with status %d", WEXITSTATUS(ending));
    if (shared->stuck_at_us && now_us() > (double)shared->stuck_at_us)
        return FAIL(STATUS_FAILED, "a call was stuck past its deadline");
    return FAIL(STATUS_FAILED, "the worker crashed: %s", strsignal(WTERMSIG(ending)));
}

static happening watch(supervisor *boss, bool *ended_well)
{
    const sigset_t signals = awaited_signals();
    siginfo_t about;
    const int number = sigtimedwait(&signals, &about, &WATCH_PERIOD);
    if (number == SIGTERM || number == SIGINT)
        return TOLD_TO_STOP;
    if (number == SIGNAL_READY && about.si_pid == boss->worker)
        return WORKER_LOADED;
    int ending;
    if (!boss->worker || waitpid(boss->worker, &ending, WNOHANG) != boss->worker) {
        end_if_stuck(boss);
        return NOTHING;
    }
    boss->worker = 0;
    failure_set(STATUS_FAILED, "the worker stopped");
    *ended_well = note_ending(boss->blank.board, ending);
    return WORKER_ENDED;
}

/* A worker that is serving finishes what it has accepted, unless a second signal comes. */
static bool stop(supervisor *boss)
{
    bool ended_well = true;
    end_child(&boss->stand_in, SIGTERM);
    if (boss->is_serving)
        kill(boss->worker, SIGTERM);
    while (boss->is_serving && boss->worker)
        if (watch(boss, &ended_well) == TOLD_TO_STOP) {
            end_child(&boss->worker, SIGKILL);
            return FAIL(STATUS_FAILED, "stopped by a second signal, with requests unanswered");
        }
    end_child(&boss->worker, SIGKILL);
    return ended_well;
}

bool supervisor_start(supervisor *boss)
{
    const sigset_t signals = awaited_signals();
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    now_us(); /* fixes the zero of the clock, which the children inherit */
    start_stand_in(boss, "the server is starting");
    happening news = start_worker(boss) ? NOTHING : WORKER_ENDED;
    while (news == NOTHING)
        news = watch(boss, &(bool){0});
    if (news == WORKER_LOADED) {
        hand_over(boss);
        return true;
    }
    stop(boss);
    return news == TOLD_TO_STOP && FAIL(STATUS_FAILED, "stopped before it was ready");
}

bool supervisor_run(supervisor *boss)
{
    const void *mark = kept_mark();
    double retry_at_us = 0;
    for (happening news; (news = watch(boss, &(bool){0})) != TOLD_TO_STOP; kept_release_since(mark)) {
        if (news == WORKER_LOADED) {
            hand_over(boss);
            fputs("hotloop: the worker is serving again\n", stderr);
        } else if (news == WORKER_ENDED) {
            fprintf(stderr, "hotloop: %s; restarting\n", failure_message());
            retry_at_us = boss->is_serving ? 0 : now_us() + RETRY_US;
            boss->blank.board->restarts += boss->is_serving;
            boss->is_serving = false;
            start_stand_in(boss, "the worker is restarting");
        }
        if (!boss->worker && now_us() >= retry_at_us)
            start_worker(boss);
    }
    return stop(boss);
}
