#include "base/fork.h"

#include "base/error.h"

#include <time.h>

/* Before glibc 2.36 a holder's dlclose() may itself be waiting for the fork. */
enum { PATIENCE_SECONDS = 10 };

int hl_generation = 1;

/* Holders read, and fork() writes. */
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static _Thread_local int holds;
static _Thread_local bool has_closed_gate;

void hl_forks_hold(void)
{
    if (holds++ == 0)
        pthread_rwlock_rdlock(&gate);
}

void hl_forks_release(void)
{
    if (--holds == 0)
        pthread_rwlock_unlock(&gate);
}

static void before_fork(void)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += PATIENCE_SECONDS;
    has_closed_gate = holds == 0 && pthread_rwlock_clockwrlock(&gate, CLOCK_MONOTONIC, &until) == 0;
}

static void in_parent(void)
{
    if (has_closed_gate)
        pthread_rwlock_unlock(&gate);
}

static void in_child(void)
{
    hl_generation++;
    pthread_rwlock_init(&gate, NULL);
    if (holds > 0)
        pthread_rwlock_rdlock(&gate);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

void hl_lock(pthread_mutex_t *lock)
{
    hl_forks_hold();
    pthread_mutex_lock(lock);
}

void hl_unlock(pthread_mutex_t *lock)
{
    pthread_mutex_unlock(lock);
    hl_forks_release();
}

hl_status hl_driver_claim(atomic_int *owner, const char *driver)
{
    int found = 0;
    if (*owner == hl_generation || atomic_compare_exchange_strong(owner, &found, hl_generation) ||
        found == hl_generation)
        return HL_OK;
    return hl_fail(HL_ERROR_ROUTE, "%s was started before fork(), so this child process cannot use it", driver);
}
