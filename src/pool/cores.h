/* The processors that this process may use, as they were when it first asked. */
#ifndef HL_POOL_CORES_H
#define HL_POOL_CORES_H

#include <sched.h>
#include <stdbool.h>

enum { HL_MAX_TEAM = 256 };

typedef struct hl_cores {
    int cores, processors;            /* from 1 to HL_MAX_TEAM; a core may have several processors */
    int order[HL_MAX_TEAM];           /* processor numbers: one of each core, then the rest */
    short first_of_core[CPU_SETSIZE]; /* for each processor: the one in `order` that stands for its core */
    cpu_set_t allowed;
    bool is_rationed; /* the counts are what a quota of processor time pays for, on any of `allowed` */
} hl_cores;

const hl_cores *hl_cores_get(void);

/* All the cores, or `limit` if that is fewer and not 0. */
static inline int hl_cores_allowed(int limit)
{
    const int cores = hl_cores_get()->cores;
    return limit && limit < cores ? limit : cores;
}

/* The threads that stage a device's transfers: one for each core, or `wanted`, if not 0, as far as processors go. */
static inline int hl_cores_for_staging(int wanted)
{
    const hl_cores *machine = hl_cores_get();
    if (!wanted)
        return machine->cores;
    return wanted < machine->processors ? wanted : machine->processors;
}

/* The processor for a thread of a team whose first thread is on `caller`, or -1 where any will do. No two threads share
 * a processor, nor a core if there are enough. */
int hl_cores_home(const hl_cores *machine, int thread, int team, int caller);

/* Moves this thread there, and leaves the scheduler free to move it again. False if it did not arrive. */
bool hl_cores_move_to(int processor);

#endif
