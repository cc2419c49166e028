#ifndef HL_BASE_THREAD_H
#define HL_BASE_THREAD_H

#include <pthread.h>
#include <signal.h>

/* pthread_create, with every signal blocked: the program's signals are for its own threads. */
static inline int hl_thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

#endif
