#include "base/alarm.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/fork.h"
#include "base/thread.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RUNG INT64_MIN
#define NEVER INT64_MAX

/* The first is over starting and ending the thread, and the second over the list and raising flags. */
static pthread_mutex_t thread_lock = PTHREAD_MUTEX_INITIALIZER, list_lock = PTHREAD_MUTEX_INITIALIZER;
static hl_alarm *alarms;
static pthread_t thread;
static atomic_int thread_generation; /* of the process that has the thread, or 0 */
static atomic_uint wakeups;
static _Atomic int64_t sleeps_until;

/* Returns when to look next. The time of a call that is over still counts, so the next call need not wake the thread.
 */
static int64_t ring_those_due(void)
{
    int64_t next = NEVER;
    hl_lock(&list_lock);
    const int64_t now = hl_now_ns();
    for (hl_alarm *alarm = alarms; alarm; alarm = alarm->next) {
        int64_t due = alarm->due;
        if (due > 0 && due <= now && atomic_compare_exchange_strong(&alarm->due, &due, RUNG))
            __atomic_store_n(alarm->flag, 1, __ATOMIC_RELAXED);
        else if (due != RUNG && (due > 0 || -due > now))
            next = MIN(next, due > 0 ? due : -due);
    }
    hl_unlock(&list_lock);
    return next;
}

static void *keep_time(void *unused)
{
    for (;;) {
        const unsigned seen = wakeups;
        if (!thread_generation)
            return unused;
        /* Sequentially consistent, as is hl_alarm_set(): either it sees a time later than its own, or this sees it. */
        sleeps_until = NEVER;
        const int64_t next = ring_those_due();
        sleeps_until = next;
        const struct timespec until = {next / 1000000000, next % 1000000000};
        syscall(SYS_futex, &wakeups, FUTEX_WAIT_BITSET_PRIVATE, seen, next == NEVER ? NULL : &until, NULL,
                FUTEX_BITSET_MATCH_ANY);
    }
}

static void wake(void)
{
    wakeups++;
    syscall(SYS_futex, &wakeups, FUTEX_WAKE_PRIVATE, 1);
}

static hl_status start_thread(void)
{
    int error = 0;
    hl_lock(&thread_lock);
    if (atomic_exchange(&thread_generation, hl_generation) != hl_generation)
        error = hl_thread_start(&thread, keep_time, NULL);
    if (error)
        thread_generation = 0;
    hl_unlock(&thread_lock);
    return error ? hl_fail(HL_ERROR_SYSTEM, "cannot start a thread to keep the deadline: %s", strerror(error)) : HL_OK;
}

/* With thread_lock held. */
static void end_thread(void)
{
    if (atomic_exchange(&thread_generation, 0) != hl_generation)
        return;
    wake();
    pthread_join(thread, NULL);
}

/* The thread runs the library's code. Only an exit can find the lock taken, and that need not wait. */
__attribute__((destructor)) static void end_at_unloading(void)
{
    if (pthread_mutex_trylock(&thread_lock) != 0)
        return;
    end_thread();
    pthread_mutex_unlock(&thread_lock);
}

hl_status hl_alarm_open(hl_alarm *alarm)
{
    hl_lock(&list_lock);
    alarm->is_open = true;
    alarm->next = alarms;
    alarms = alarm;
    hl_unlock(&list_lock);
    return start_thread();
}

void hl_alarm_close(hl_alarm *alarm)
{
    if (!alarm->is_open)
        return;
    hl_lock(&thread_lock);
    hl_lock(&list_lock);
    hl_alarm **link = &alarms;
    while (*link != alarm)
        link = &(*link)->next;
    *link = alarm->next;
    const bool was_last = !alarms;
    hl_unlock(&list_lock);
    if (was_last)
        end_thread();
    hl_unlock(&thread_lock);
}

hl_status hl_alarm_set(hl_alarm *alarm, int64_t nanoseconds, unsigned *flag)
{
    if (thread_generation != hl_generation)
        HL_TRY(start_thread());
    __atomic_store_n(flag, 0, __ATOMIC_RELAXED);
    alarm->flag = flag;
    const int64_t due = hl_now_ns() + nanoseconds;
    alarm->due = due;
    if (due < sleeps_until)
        wake();
    return HL_OK;
}

void hl_alarm_stop(hl_alarm *alarm)
{
    int64_t due = alarm->due;
    if (due > 0 && atomic_compare_exchange_strong(&alarm->due, &due, -due))
        return;
    if (due != RUNG)
        return;
    /* The flag may be on its way up. */
    hl_lock(&list_lock);
    alarm->due = 0;
    hl_unlock(&list_lock);
}
