/* Keeps a kernel on the GPU as a chain of short launches, so that other CUDA code never waits long for it to end. */
#ifndef HL_CUDA_LEASE_H
#define HL_CUDA_LEASE_H

#include "cuda/lookout.h"
#include "cuda/prelude/protocol.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct hl_launch {
    HL_LAUNCH_FIELDS(cu_pointer)
    cu_pointer bound[];
} hl_launch;

/* The owner fills in the first group. */
typedef struct hl_lease {
    cu_function function;
    unsigned blocks, threads, shared_bytes;
    cu_stream stream;
    hl_launch *launch;
    hl_signals *signals;
    hl_lookout lookout; /* open if the kernel may wait for the host in the middle of a call */

    cu_replay replay; /* the launch as a graph, which starts sooner */
    uint64_t launched;
    pthread_mutex_t lock; /* over launching, `closing` and `gives_way_until` */
    pthread_cond_t wake;
    pthread_t keeper;
    bool has_keeper, closing;
    int64_t gives_way_until; /* other code needs the GPU, so until then this one stays for one call at a time */
    atomic_bool renewing, called;
    struct hl_lease *next;
} hl_lease;

/* A `resident` kernel gets a keeper thread; any other is launched once for each call. These three go between
 * hl_cuda_enter and hl_cuda_leave. */
hl_status hl_lease_open(hl_lease *lease, bool resident);
void hl_lease_close(hl_lease *lease);

/* Takes `launch` as it now stands: before the first call, or after hl_lease_drain. A failure changes nothing. */
hl_status hl_lease_record(hl_lease *lease);

/* Sees to it that a kernel will serve the request that has just been posted. */
hl_status hl_lease_serve(hl_lease *lease);

/* For a call that is being kept waiting: notices a failed device, and makes room for a kernel that has not started. */
hl_status hl_lease_tend(void *context, int64_t waited_ns);

/* Asks the kernel to end, with no driver call. The next call starts it again. */
void hl_lease_rest(hl_lease *lease);

/* Rests, and waits for the end. */
hl_status hl_lease_drain(hl_lease *lease);

#endif
