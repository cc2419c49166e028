/* The process's worker threads. They spin for a moment after a call, and then sleep. */
#ifndef HL_POOL_POOL_H
#define HL_POOL_POOL_H

#include "base/value.h"
#include "pool/prelude/member.h"

#include <stdbool.h>

typedef struct hl_task {
    void (*body)(hl_member *self);
    const hl_value *values;
    char *arena;
    const long long *due;
    int tiles;
} hl_task;

/* Counts a user, and starts workers for a team of this size ahead of time. They end when the last user leaves. */
void hl_pool_join(int team);
void hl_pool_leave(void);

/* Sends the workers to sleep now. */
void hl_pool_rest(void);

/* Whether starting a team of this size would have to wake some of it. */
bool hl_pool_sleeps(int team);

/* `team`, or fewer for a while after workers were found to be short of cores. */
int hl_pool_room(int team);

/* Whether recent calls have lost more time to that than a hiccup takes. */
bool hl_pool_is_crowded(void);

/* Runs the task on the calling thread, and returns the fault that it reported, or 0. */
static inline int hl_task_run_alone(const hl_task *task)
{
    hl_member self = {.values = task->values, .arena = task->arena, .due = task->due, .team = 1, .tiles = task->tiles};
    task->body(&self);
    return self.fault;
}

/* The same on up to `team` threads, of which the caller is the first. If another call has the workers, it does not wait
 * for them. */
int hl_pool_run(const hl_task *task, int team);

#endif
