/* What fork() means to the library. A child has none of its parent's threads, and cannot use a driver that they
 * started.
 */
#ifndef HL_BASE_FORK_H
#define HL_BASE_FORK_H

#include "hotloop.h"

#include <pthread.h>
#include <stdatomic.h>

/* 1 in the process that loaded the library, and one more in each child than in its parent. */
extern __attribute__((visibility("hidden"))) int hl_generation;

/* Between these two, another thread's fork() waits, so that the child finds nothing half done. They may nest. */
void hl_forks_hold(void);
void hl_forks_release(void);

/* A lock that no child inherits locked. */
void hl_lock(pthread_mutex_t *lock);
void hl_unlock(pthread_mutex_t *lock);

/* `owner` starts as 0. The first process to ask owns the driver, and its children get HL_ERROR_ROUTE. */
hl_status hl_driver_claim(atomic_int *owner, const char *driver);

#endif
