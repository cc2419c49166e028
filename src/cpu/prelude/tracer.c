/* Linked with a traced baseline: times each outermost parallel region, and each thread's work in it. The linker's
 * --wrap sends OpenMP's calls here. */
#include <omp.h>
#include <time.h>

enum { MOST_MEMBERS = 256 };

__attribute__((visibility("default"))) hl_tally hl_team_tally;

/* A cache line for each thread. */
static struct {
    _Alignas(128) long long busy_ns;
} members[MOST_MEMBERS];

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static long long *own_time(void)
{
    return &members[omp_get_thread_num() % MOST_MEMBERS].busy_ns;
}

typedef struct traced {
    void (*work)(void *);
    void *data;
    int team;
} traced;

static void run_traced(void *context)
{
    traced *region = context;
    void (*work)(void *) = region->work;
    void *data = region->data;
    long long *busy_ns = own_time();
    *busy_ns = 0;
    const long long start = now_ns();
    work(data);
    *busy_ns += now_ns() - start;
    if (busy_ns == &members[0].busy_ns)
        region->team = omp_get_num_threads();
}

static void add_region(const traced *region, long long start)
{
    long long busiest = 0;
    for (int i = 0; i < region->team && i < MOST_MEMBERS; i++) {
        hl_team_tally.busy_ns += members[i].busy_ns;
        busiest = members[i].busy_ns > busiest ? members[i].busy_ns : busiest;
    }
    hl_team_tally.regions++;
    hl_team_tally.busiest_ns += busiest;
    hl_team_tally.inside_ns += now_ns() - start;
}

#define UNPACK(...) __VA_ARGS__
#define TRACE_FORK(name, wrapper, parameters, arguments)                     \
    void __real_##name(void (*work)(void *), void *data, UNPACK parameters); \
    void wrapper(void (*work)(void *), void *data, UNPACK parameters)        \
    {                                                                        \
        if (omp_get_level() > 0)                                             \
            return __real_##name(work, data, UNPACK arguments);              \
        traced region = {work, data};                                        \
        const long long start = now_ns();                                    \
        __real_##name(run_traced, &region, UNPACK arguments);                \
        add_region(&region, start);                                          \
    }
#define TRACE_CHUNKED_LOOP(name)                                                                              \
    TRACE_FORK(name, __wrap_##name, (unsigned team, long from, long to, long by, long chunk, unsigned flags), \
               (team, from, to, by, chunk, flags))
#define TRACE_LOOP(name)                                                                          \
    TRACE_FORK(name, __wrap_##name, (unsigned team, long from, long to, long by, unsigned flags), \
               (team, from, to, by, flags))
#define TRACE_WAIT(name)                     \
    void __real_##name(void);                \
    void __wrap_##name(void)                 \
    {                                        \
        const long long start = now_ns();    \
        __real_##name();                     \
        if (omp_get_level() == 1)            \
            *own_time() -= now_ns() - start; \
    }

TRACE_FORK(GOMP_parallel, traced_parallel, (unsigned team, unsigned flags), (team, flags))
TRACE_FORK(GOMP_parallel_sections, __wrap_GOMP_parallel_sections, (unsigned team, unsigned count, unsigned flags),
           (team, count, flags))
TRACE_CHUNKED_LOOP(GOMP_parallel_loop_dynamic)
TRACE_CHUNKED_LOOP(GOMP_parallel_loop_nonmonotonic_dynamic)
TRACE_CHUNKED_LOOP(GOMP_parallel_loop_guided)
TRACE_CHUNKED_LOOP(GOMP_parallel_loop_nonmonotonic_guided)
TRACE_LOOP(GOMP_parallel_loop_runtime)
TRACE_LOOP(GOMP_parallel_loop_nonmonotonic_runtime)
TRACE_LOOP(GOMP_parallel_loop_maybe_nonmonotonic_runtime)
TRACE_WAIT(GOMP_barrier)
TRACE_WAIT(GOMP_loop_end)
TRACE_WAIT(GOMP_sections_end)

/* guard.c, which follows, has the wrapper for this one. */
#define __real_GOMP_parallel traced_parallel
