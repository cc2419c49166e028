/* How the pool's threads wait. */
#ifndef HL_POOL_PATIENCE_H
#define HL_POOL_PATIENCE_H

#include "base/clock.h"

#include <sched.h>

enum {
    HL_EAGER_POLLS = 256, /* before the first pause, which on a Xeon takes nearly as long as a trip between caches */
    HL_POLLS_PER_YIELD = 512,
    HL_BUSY_SPIN_NS = 20000000,
    HL_NAP_NS = 100000,
};

typedef struct hl_patience {
    uint64_t polls;
    int64_t since;
} hl_patience;

/* Spins once. Now and then it yields, in case the awaited thread needs this core, and returns the time waited. */
static inline int64_t hl_spin_once(hl_patience *p)
{
    if (++p->polls <= HL_EAGER_POLLS)
        return 0;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
    if ((p->polls - HL_EAGER_POLLS) % HL_POLLS_PER_YIELD != 0)
        return 0;
    p->since = p->since ? p->since : hl_now_ns() - 1;
    sched_yield();
    return hl_now_ns() - p->since;
}

/* The same, with naps once the wait is long. */
static inline int64_t hl_keep_waiting(hl_patience *p)
{
    const int64_t waited = hl_spin_once(p);
    if (waited > HL_BUSY_SPIN_NS)
        nanosleep(&(struct timespec){.tv_nsec = HL_NAP_NS}, NULL);
    return waited;
}

#endif
