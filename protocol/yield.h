/* How a client and a server that both poll get on when they are on one core. */
#ifndef HL_YIELD_H
#define HL_YIELD_H

#include <sched.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <time.h>

/* Each polls for this long before it yields, unless its last yield was to the other. */
enum { HL_YIELD_AFTER_NS = 100000 };

/* True if something else ran, and soon gave the core back. Other work would have kept it for a whole time slice. */
static inline bool hl_yield_to_peer(void)
{
    struct rusage before, after;
    struct timespec start, end;
    getrusage(RUSAGE_THREAD, &before);
    clock_gettime(CLOCK_MONOTONIC, &start);
    sched_yield();
    clock_gettime(CLOCK_MONOTONIC, &end);
    getrusage(RUSAGE_THREAD, &after);
    const long long away_ns = (end.tv_sec - start.tv_sec) * 1000000000LL + (end.tv_nsec - start.tv_nsec);
    return after.ru_nivcsw != before.ru_nivcsw && away_ns < 3LL * HL_YIELD_AFTER_NS;
}

#endif
