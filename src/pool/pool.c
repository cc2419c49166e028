/* A call costs two trips between caches: the line that starts it, which holds the whole task, and a line back from each
 * worker. A barrier costs one: each thread writes its own line and reads all the others.
 *
 * Progress is told by one clock that only goes up, so no flag is ever reset. A call starts at some time, each barrier
 * and the end are one tick more, and the next call starts after the latest time that any thread reached. */
#include "pool/pool.h"

#include "base/memory.h"
#include "base/thread.h"
#include "pool/cores.h"
#include "pool/crowding.h"
#include "pool/patience.h"

#include <fenv.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    TEAM_BITS = 9,            /* the low bits of a start word; the time is above them */
    IDLE_SPIN_NS = 2000000,   /* long enough to stay awake between calls at 1 kHz */
    WATCHED_WAIT_NS = 300000, /* longer than it takes to wake a worker that has a core to wake on */
    /* Barriers take turns on sets of flags, so that a thread that is ahead leaves alone the line that others still
       read. */
    FLAG_SETS = 4
};
_Static_assert(HL_MAX_TEAM < 1 << TEAM_BITS, "a start word holds any team");

typedef struct flag {
    _Alignas(HL_LINE) _Atomic uint64_t time;
} flag;

typedef struct worker {
    pthread_t thread;
    uint64_t last_start; /* before it was created */
} worker;

static struct {
    /* Written by the caller, polled by workers. A start word with no team tells them to end. */
    _Alignas(HL_LINE) _Atomic uint64_t start;
    hl_task task;
    femode_t float_mode;
    int caller; /* its processor */

    /* Seldom written. */
    _Alignas(HL_LINE) atomic_int fault;
    atomic_uint sleepers, wakeups;
    _Atomic uint64_t rest_after;

    /* The rest of this line, and `workers`, belong to whoever set `taken`. */
    _Alignas(HL_LINE) atomic_bool taken;
    atomic_int users;
    int worker_count;
    uint64_t clock;
    hl_call_times call;
    hl_crowding crowding;

    flag arrived[FLAG_SETS][HL_MAX_TEAM], finished[HL_MAX_TEAM];
    worker workers[HL_MAX_TEAM]; /* by thread number, so from 1 */
} pool;

static int team_of(uint64_t start)
{
    return (int)(start & ((1U << TEAM_BITS) - 1));
}

/* ---- Waiting ---- */

/* Reads every flag without branching, so that the cache misses overlap. Acquire: pairs with each flag's release. */
static inline bool all_reached(flag *flags, int count, uint64_t time)
{
    bool all = true;
    for (int i = 0; i < count; i++)
        all &= atomic_load_explicit(&flags[i].time, memory_order_acquire) >= time;
    return all;
}

/* The caller's watch, during one wait, on the first worker that is late. */
typedef struct watch {
    int thread;
    int64_t waited_ns, ran_ns;
    bool stalled;
} watch;

static int64_t running_time_ns(int thread)
{
    clockid_t clock;
    return pthread_getcpuclockid(pool.workers[thread].thread, &clock) == 0 ? hl_clock_ns(clock) : 0;
}

/* Time is lost unless it is spent waiting for a worker that runs, as one with a larger share does. */
static void count_loss(watch *w, int64_t waited_ns, flag *flags, uint64_t time)
{
    if (waited_ns > WATCHED_WAIT_NS) {
        int late = 1;
        while (late < pool.call.team && all_reached(&flags[late], 1, time))
            late++;
        const int64_t ran_ns = late < pool.call.team ? running_time_ns(late) : 0;
        pool.call.lost_ns += MAX(waited_ns - w->waited_ns - (late == w->thread ? ran_ns - w->ran_ns : 0), 0);
        pool.call.stalls += !w->stalled;
        *w = (watch){.thread = late, .ran_ns = ran_ns, .stalled = true};
    }
    w->waited_ns = waited_ns;
}

static int barrier(hl_member *self)
{
    const uint64_t time = ++self->clock;
    flag *arrived = pool.arrived[time % FLAG_SETS];
    /* Release: pairs with all_reached() in the other threads' barriers. */
    atomic_store_explicit(&arrived[self->thread].time, time, memory_order_release);
    watch w = {0};
    for (hl_patience p = {0};;) {
        const bool complete = all_reached(arrived, self->team, time);
        const int fault = atomic_load_explicit(&pool.fault, memory_order_relaxed);
        if (complete || fault)
            return fault;
        const int64_t waited_ns = hl_keep_waiting(&p);
        if (waited_ns && self->thread == 0)
            count_loss(&w, waited_ns, arrived, time);
    }
}

static void report(int fault)
{
    int none = 0;
    if (!atomic_load_explicit(&pool.fault, memory_order_relaxed))
        atomic_compare_exchange_strong(&pool.fault, &none, fault);
}

/* Returns the time at which this thread finished. */
static uint64_t take_part(const hl_task *task, int thread, uint64_t start)
{
    hl_member self = {.values = task->values,
                      .arena = task->arena,
                      .due = task->due,
                      .thread = thread,
                      .team = team_of(start),
                      .tiles = task->tiles,
                      .barrier = barrier,
                      .report = report,
                      .clock = start >> TEAM_BITS};
    task->body(&self);
    return self.clock + 1;
}

/* ---- Workers ---- */

/* A futex has 32 bits to wake by, so the workers past that share the last. */
static unsigned sleeper_bit(int thread)
{
    return 1U << (thread <= 32 ? thread - 1 : 31);
}

static bool calls_for(uint64_t start, uint64_t last_start, int thread)
{
    return start != last_start && (thread < team_of(start) || team_of(start) == 0);
}

/* Sequentially consistent, as is publish(): either it sees this sleeper, or this sees its start word. */
static void sleep_unless_called(uint64_t last_start, int thread)
{
    const unsigned wakeups = pool.wakeups;
    pool.sleepers |= sleeper_bit(thread);
    if (!calls_for(pool.start, last_start, thread))
        syscall(SYS_futex, &pool.wakeups, FUTEX_WAIT_BITSET_PRIVATE, wakeups, NULL, NULL, sleeper_bit(thread));
}

static uint64_t await_start(uint64_t last_start, int thread)
{
    for (hl_patience p = {0};;) {
        /* Acquire: pairs with publish(), after which the task and the arguments can be read. */
        const uint64_t start = atomic_load_explicit(&pool.start, memory_order_acquire);
        if (calls_for(start, last_start, thread))
            return start;
        const int64_t waited = hl_spin_once(&p);
        if (waited && (waited > IDLE_SPIN_NS || pool.rest_after == start))
            sleep_unless_called(last_start, thread);
    }
}

static void *work(void *argument)
{
    const int thread = (int)((worker *)argument - pool.workers);
    const hl_cores *machine = hl_cores_get();
    /* Its creator may be tied to one core. */
    sched_setaffinity(0, sizeof machine->allowed, &machine->allowed);
    bool can_move = true;
    femode_t float_mode = {0};
    for (uint64_t start = pool.workers[thread].last_start; team_of(start = await_start(start, thread)) != 0;) {
        const int home = hl_cores_home(machine, thread, team_of(start), pool.caller);
        if (can_move && home >= 0 && home != sched_getcpu())
            can_move = hl_cores_move_to(home);
        if (memcmp(&float_mode, &pool.float_mode, sizeof float_mode) != 0) {
            float_mode = pool.float_mode;
            fesetmode(&float_mode);
        }
        /* Release: pairs with all_reached() in hl_pool_run(), after which the caller reads the results. */
        atomic_store_explicit(&pool.finished[thread].time, take_part(&pool.task, thread, start), memory_order_release);
    }
    return NULL;
}

/* ---- The owner of the pool ---- */

static bool take(void)
{
    return !atomic_exchange_explicit(&pool.taken, true, memory_order_acquire);
}

static void give_back(void)
{
    atomic_store_explicit(&pool.taken, false, memory_order_release);
}

static unsigned sleeper_bits(int team)
{
    return team == 0 || team > 32 ? UINT_MAX : sleeper_bit(team) - 1;
}

bool hl_pool_sleeps(int team)
{
    return pool.sleepers & sleeper_bits(team);
}

static uint64_t publish(int team)
{
    const uint64_t start = ++pool.clock << TEAM_BITS | (uint64_t)team;
    pool.start = start;
    const unsigned wanted = sleeper_bits(team);
    if (pool.sleepers & wanted) {
        pool.sleepers &= ~wanted;
        pool.wakeups++;
        syscall(SYS_futex, &pool.wakeups, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, NULL, NULL, wanted);
    }
    return start;
}

static bool start_worker(int thread)
{
    worker *w = &pool.workers[thread];
    w->last_start = pool.start;
    return hl_thread_start(&w->thread, work, w) == 0;
}

/* Returns the largest team, up to `team`, that there are workers for. */
static int staff(int team)
{
    if (team <= pool.worker_count + 1)
        return team;
    while (pool.worker_count + 1 < team && pool.worker_count + 1 < HL_MAX_TEAM && start_worker(pool.worker_count + 1))
        pool.worker_count++;
    return pool.worker_count + 1;
}

/* Also when the library is unloaded, since the workers run its code. */
__attribute__((destructor)) static void dismiss_workers(void)
{
    if (!take())
        return;
    if (pool.worker_count > 0)
        publish(0);
    for (; pool.worker_count > 0; pool.worker_count--)
        pthread_join(pool.workers[pool.worker_count].thread, NULL);
    hl_crowding_forget(&pool.crowding);
    give_back();
}

/* A forked child has no workers, nor the thread that may have been using them. */
static void forget_workers(void)
{
    pool.worker_count = 0;
    pool.fault = 0;
    pool.clock = 0;
    pool.start = 0;
    memset(pool.arrived, 0, sizeof pool.arrived);
    memset(pool.finished, 0, sizeof pool.finished);
    give_back();
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_workers);
}

void hl_pool_join(int team)
{
    static pthread_once_t watching = PTHREAD_ONCE_INIT;
    pthread_once(&watching, watch_forks);
    pool.users++;
    if (take()) {
        staff(team);
        give_back();
    }
}

void hl_pool_leave(void)
{
    if (--pool.users == 0)
        dismiss_workers();
}

void hl_pool_rest(void)
{
    pool.rest_after = pool.start;
}

int hl_pool_room(int team)
{
    return team > 1 && pool.crowding.room ? hl_crowding_room(&pool.crowding, team, hl_now_ns()) : team;
}

bool hl_pool_is_crowded(void)
{
    return hl_crowding_is_felt(&pool.crowding);
}

static int lead_team(const hl_task *task, int team)
{
    /* A worker's poll between two stores would take the line away again, so only what has changed is stored. */
    femode_t float_mode = {0};
    fegetmode(&float_mode);
    if (memcmp(&float_mode, &pool.float_mode, sizeof float_mode) != 0)
        pool.float_mode = float_mode;
    if (task->body != pool.task.body || task->values != pool.task.values || task->arena != pool.task.arena ||
        task->due != pool.task.due || task->tiles != pool.task.tiles)
        pool.task = *task;
    const int caller = sched_getcpu();
    if (caller != pool.caller)
        pool.caller = caller;
    const uint64_t start = publish(team);
    pool.call = (hl_call_times){.team = team, .began_ns = hl_now_ns()};

    uint64_t latest = take_part(task, 0, start);
    watch w = {0};
    for (hl_patience p = {0}; !all_reached(pool.finished + 1, team - 1, pool.clock + 1);) {
        const int64_t waited_ns = hl_keep_waiting(&p);
        if (waited_ns)
            count_loss(&w, waited_ns, pool.finished, pool.clock + 1);
    }
    if (pool.call.stalls || pool.crowding.debt_ns || pool.crowding.room) {
        pool.call.ended_ns = hl_now_ns();
        hl_crowding_note(&pool.crowding, pool.call);
    }
    const int fault = atomic_load_explicit(&pool.fault, memory_order_relaxed);
    if (fault)
        pool.fault = 0;
    for (int thread = 1; thread < team; thread++) {
        const uint64_t time = atomic_load_explicit(&pool.finished[thread].time, memory_order_relaxed);
        latest = time > latest ? time : latest;
    }
    pool.clock = latest;
    return fault;
}

int hl_pool_run(const hl_task *task, int team)
{
    if (team == 1 || !take())
        return hl_task_run_alone(task);
    team = staff(team);
    const int fault = team > 1 ? lead_team(task, team) : hl_task_run_alone(task);
    give_back();
    return fault;
}
