#include "cuda/lease.h"

#include "base/clock.h"
#include "base/thread.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LEASE_NS = 2000000,
    KEEPER_TICK_NS = LEASE_NS / 2,
    IDLE_NS = 250000000, /* without a call, after which the kernel is no longer renewed */
    GIVE_WAY_NS = 20000000,
    HELD_UP_NS = LEASE_NS / 4, /* far longer than a renewal takes by itself */
    EXIT_PATIENCE_S = 3,
    QUEUED_LEASES = 2, /* the one that runs, and the next */

    /* How long a call waits before it does each of these. */
    QUERY_AFTER_NS = 50000,
    MAKE_ROOM_AFTER_NS = 150000,
    CLEAR_QUEUE_AFTER_NS = LEASE_NS / 2,
    YIELD_AFTER_NS = 200000,
    SLEEP_AFTER_NS = 20000000,
    SLEEP_NS = 50000,
};

/* Every lease that has a keeper or a lookout. This lock comes before a lease's own. */
static pthread_mutex_t residents_lock = PTHREAD_MUTEX_INITIALIZER;
static hl_lease *residents;
static pid_t residents_process;

static uint64_t phase(const hl_lease *lease)
{
    return __atomic_load_n(&lease->signals->phase.word, __ATOMIC_RELAXED);
}

/* With the lock held, as for the next three; only stopping does without. */
static uint64_t outstanding(const hl_lease *lease)
{
    return lease->launched - phase(lease) / 2;
}

static void set_renewing(hl_lease *lease, bool renewing)
{
    atomic_store(&lease->renewing, renewing);
    __atomic_store_n(&lease->signals->stop.word, !renewing, __ATOMIC_RELAXED);
}

static void give_way(hl_lease *lease)
{
    set_renewing(lease, false);
    lease->gives_way_until = hl_now_ns() + GIVE_WAY_NS;
}

static hl_status launch(hl_lease *lease)
{
    HL_TRY(hl_cuda_enter());
    const cu_result result = hl_cuda.cuGraphLaunch(lease->replay, lease->stream);
    lease->launched += result == CU_SUCCESS;
    hl_cuda_leave();
    return hl_cuda_check(result, "launching the kernel");
}

/* The driver is only bound to start a kernel for a host that asks after it. */
static hl_status query(const hl_lease *lease)
{
    return hl_cuda_check(hl_stream_failure(lease->stream), "running the kernel");
}

static hl_status renew(hl_lease *lease)
{
    while (outstanding(lease) < QUEUED_LEASES) {
        const uint64_t before = phase(lease);
        HL_TRY(launch(lease));
        if (phase(lease) / 2 != before / 2)
            break; /* launches may be synchronous, as under a debugger */
    }
    return query(lease);
}

/* The driver kept a renewal until the `queued` leases had ended, so some other call was waiting for that. Such calls
 * come in bursts, as when an allocator empties its cache, and each would wait for new leases. */
static bool was_held_up(const hl_lease *lease, int64_t since, uint64_t queued)
{
    return phase(lease) / 2 >= queued && hl_now_ns() - since > HELD_UP_NS;
}

/* After a failure it just stops: the next call launches for itself, and so has the error to report. */
static void *keep(void *context)
{
    hl_lease *lease = context;
    int64_t last_call = 0;
    pthread_mutex_lock(&lease->lock);
    while (!lease->closing) {
        if (!atomic_load(&lease->renewing)) {
            pthread_cond_wait(&lease->wake, &lease->lock);
            continue;
        }
        const int64_t now = hl_now_ns();
        if (atomic_exchange(&lease->called, false))
            last_call = now;
        const uint64_t queued = lease->launched;
        if (now - last_call > IDLE_NS || renew(lease) != HL_OK)
            set_renewing(lease, false);
        else if (was_held_up(lease, now, queued))
            give_way(lease);
        const int64_t next = hl_now_ns() + KEEPER_TICK_NS;
        const struct timespec until = {next / 1000000000, next % 1000000000};
        pthread_cond_clockwait(&lease->wake, &lease->lock, CLOCK_MONOTONIC, &until);
    }
    pthread_mutex_unlock(&lease->lock);
    return NULL;
}

/* With its lock held, which this gives up. */
static void dismiss_keeper(hl_lease *lease)
{
    lease->closing = true;
    set_renewing(lease, false);
    pthread_cond_signal(&lease->wake);
    pthread_mutex_unlock(&lease->lock);
    pthread_join(lease->keeper, NULL);
}

/* No thread may be inside the driver while that shuts down, or outlive the library's code. A forked child has none. A
 * signal handler that exits may have interrupted the holder of a lock, so none is awaited for long. */
static void dismiss_all(void)
{
    const struct timespec soon = {time(NULL) + EXIT_PATIENCE_S};
    if (getpid() != residents_process || pthread_mutex_timedlock(&residents_lock, &soon))
        return;
    for (; residents; residents = residents->next) {
        if (residents->has_keeper && !pthread_mutex_timedlock(&residents->lock, &soon))
            dismiss_keeper(residents);
        hl_lookout_dismiss(&residents->lookout, &soon);
    }
    pthread_mutex_unlock(&residents_lock);
}

hl_status hl_lease_open(hl_lease *lease, bool resident)
{
    if (!resident && !lease->lookout.process)
        return HL_OK;
    if (resident) {
        lease->launch->lease_ns = LEASE_NS;
        const int error = hl_thread_start(&lease->keeper, keep, lease);
        if (error)
            return hl_fail(HL_ERROR_SYSTEM, "cannot start the resident kernel's keeper thread: %s", strerror(error));
        lease->has_keeper = true;
    }

    pthread_mutex_lock(&residents_lock);
    if (!residents_process)
        atexit(dismiss_all);
    residents_process = getpid();
    lease->next = residents;
    residents = lease;
    pthread_mutex_unlock(&residents_lock);
    return HL_OK;
}

void hl_lease_close(hl_lease *lease)
{
    pthread_mutex_lock(&residents_lock);
    hl_lease **link = &residents;
    while (*link && *link != lease)
        link = &(*link)->next;
    const bool listed = *link;
    if (listed)
        *link = lease->next;
    pthread_mutex_unlock(&residents_lock);
    if (listed && lease->has_keeper && getpid() == residents_process) {
        pthread_mutex_lock(&lease->lock);
        dismiss_keeper(lease);
    }
    hl_lookout_dismiss(&lease->lookout, NULL);
    if (lease->stream)
        hl_cuda.cuStreamSynchronize(lease->stream);
    if (lease->replay)
        hl_cuda.cuGraphExecDestroy(lease->replay);
}

static cu_result instantiate(const hl_lease *lease, cu_graph graph, cu_replay *replay)
{
    void *parameters[] = {lease->launch};
    const cu_kernel_node kernel = {
        lease->function, {lease->blocks, 1, 1}, {lease->threads, 1, 1}, lease->shared_bytes, parameters};
    cu_node node;
    cu_result result = hl_cuda.cuGraphAddKernelNode(&node, graph, NULL, 0, &kernel);
    /* Only a cooperative launch promises that all blocks run at once, which their barrier needs. */
    if (result == CU_SUCCESS && lease->blocks > 1)
        result = hl_cuda.cuGraphKernelNodeSetAttribute(node, CU_NODE_COOPERATIVE, &(cu_node_attribute){1});
    return result == CU_SUCCESS ? hl_cuda.cuGraphInstantiateWithFlags(replay, graph, 0) : result;
}

hl_status hl_lease_record(hl_lease *lease)
{
    cu_graph graph;
    HL_TRY(hl_cuda_check(hl_cuda.cuGraphCreate(&graph, 0), "recording the launch"));
    cu_replay replay = NULL;
    const cu_result result = instantiate(lease, graph, &replay);
    hl_cuda.cuGraphDestroy(graph);
    HL_TRY(hl_cuda_check(result, "recording the launch"));
    if (lease->replay)
        hl_cuda.cuGraphExecDestroy(lease->replay);
    lease->replay = replay;
    return HL_OK;
}

hl_status hl_lease_serve(hl_lease *lease)
{
    if (!lease->has_keeper)
        return launch(lease);
    atomic_store_explicit(&lease->called, true, memory_order_relaxed);
    /* Should the keeper stop just after this, hl_lease_tend launches again. */
    if (atomic_load_explicit(&lease->renewing, memory_order_relaxed))
        return HL_OK;
    pthread_mutex_lock(&lease->lock);
    const bool stays = hl_now_ns() >= lease->gives_way_until;
    set_renewing(lease, stays);
    /* One that is outstanding may be about to end. */
    const hl_status status = outstanding(lease) < QUEUED_LEASES ? launch(lease) : HL_OK;
    if (status != HL_OK)
        set_renewing(lease, false);
    else if (stays)
        pthread_cond_signal(&lease->wake);
    pthread_mutex_unlock(&lease->lock);
    return status;
}

void hl_lease_rest(hl_lease *lease)
{
    /* The kernel is told first, since the keeper may be stuck in the driver. Once it is out, it launches no more. */
    set_renewing(lease, false);
    pthread_mutex_lock(&lease->lock);
    pthread_mutex_unlock(&lease->lock);
}

/* With residents_lock held. Each block is taken to need a whole multiprocessor. */
static bool fits_beside_others(const hl_lease *lease)
{
    unsigned blocks = lease->blocks;
    for (const hl_lease *other = residents; other; other = other->next)
        blocks += other != lease && other->has_keeper && (other->renewing || phase(other) % 2) ? other->blocks : 0;
    return blocks <= (unsigned)hl_cuda.multiprocessors;
}

/* A kernel that is told to rest still serves the request it has, so two that do not fit together take turns. One that
 * fits is more patient, but may yet be behind another's next lease: streams share the GPU's few queues. */
static void make_room(const hl_lease *lease, int64_t waited_ns)
{
    if (pthread_mutex_trylock(&residents_lock))
        return;
    const bool asks = waited_ns > CLEAR_QUEUE_AFTER_NS || !fits_beside_others(lease);
    for (hl_lease *other = residents; asks && other; other = other->next)
        if (other != lease && phase(other) % 2 && other->renewing && !pthread_mutex_trylock(&other->lock)) {
            give_way(other);
            pthread_mutex_unlock(&other->lock);
        }
    pthread_mutex_unlock(&residents_lock);
}

hl_status hl_lease_tend(void *context, int64_t waited_ns)
{
    hl_lease *lease = context;
    const bool running = phase(lease) % 2;
    if (!running && lease->has_keeper && !pthread_mutex_trylock(&lease->lock)) {
        const hl_status status = outstanding(lease) ? HL_OK : launch(lease);
        pthread_mutex_unlock(&lease->lock);
        HL_TRY(status);
    }
    if (!running && waited_ns > MAKE_ROOM_AFTER_NS)
        make_room(lease, waited_ns);

    if (waited_ns > (running ? LEASE_NS : QUERY_AFTER_NS))
        HL_TRY(lease->lookout.process ? hl_cuda_check(hl_lookout_ask(&lease->lookout), "running the kernel")
                                      : query(lease));
    if (waited_ns > SLEEP_AFTER_NS)
        nanosleep(&(struct timespec){.tv_nsec = SLEEP_NS}, NULL);
    else if (waited_ns > YIELD_AFTER_NS)
        sched_yield();
    return HL_OK;
}

hl_status hl_lease_drain(hl_lease *lease)
{
    hl_lease_rest(lease);
    HL_TRY(hl_cuda_enter());
    const cu_result result = hl_cuda.cuStreamSynchronize(lease->stream);
    hl_cuda_leave();
    return hl_cuda_check(result, "waiting for the kernel to end");
}
