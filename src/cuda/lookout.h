/* A thread that asks the driver about a stream, for a caller that must not block. The driver may keep the question
 * waiting behind another thread's cudaFree, which waits for the kernel, which may be waiting for that caller. */
#ifndef HL_CUDA_LOOKOUT_H
#define HL_CUDA_LOOKOUT_H

#include "cuda/driver.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/types.h>

typedef struct hl_lookout {
    cu_stream stream;
    pthread_t thread;
    _Atomic pid_t process; /* that has the thread, or 0 */
    sem_t wanted;
    atomic_bool asking, closing;
    _Atomic cu_result failure;
} hl_lookout;

/* `lookout` starts as zeros, and may be dismissed as such. That waits for the thread, up to a time of day if given. */
hl_status hl_lookout_open(hl_lookout *lookout, cu_stream stream);
void hl_lookout_dismiss(hl_lookout *lookout, const struct timespec *until);

/* Has the question asked, and returns any failure that an earlier one found. */
cu_result hl_lookout_ask(hl_lookout *lookout);

/* Asks on this thread. A stream that is still busy has not failed. */
cu_result hl_stream_failure(cu_stream stream);

#endif
