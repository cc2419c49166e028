/* What the parts of the fake driver share. One lock guards everything but a running grid. */
#ifndef FAKE_CUDA_DRIVER_H
#define FAKE_CUDA_DRIVER_H

#include "device.h"
#include "fake_cuda.h"

#include <pthread.h>

#define EXPORT __attribute__((visibility("default")))

extern pthread_mutex_t driver_lock;
extern fake_cuda_counts counts;
extern int frees_waiting;

/* Each includes those before it. */
typedef enum call_needs { NEEDS_NOTHING, NEEDS_INIT, NEEDS_CONTEXT, NEEDS_NO_CAPTURE } call_needs;

bool is_device(int device);
bool in_primary_context(void);

/* For a call that is unsafe during a capture. True if it is prohibited, and then the capture fails too. */
bool spoils_capture(void);

/* Takes the lock, and says whether the call may go ahead. */
CUresult call_begin(const char *name, call_needs needs);
void call_end(const CUresult *unused);

/* Starts a driver call, which holds the lock until it returns. A call that frees goes ahead even if it is to fail, and
 * ends by returning `entered`, so that tests can tell the caller's leaks from those of the failure. */
#define ENTER_TO_FREE(needs) __attribute__((cleanup(call_end))) const CUresult entered = call_begin(__func__, needs)
#define ENTER(needs)      \
    ENTER_TO_FREE(needs); \
    if (entered)          \
    return entered

#define REQUIRE(condition, error)                                       \
    do {                                                                \
        if (!(condition))                                               \
            return problem(error, "%s needs %s", __func__, #condition); \
    } while (0)

/* The start of everything that the driver hands out, so that it can tell good handles from bad, and count leaks. */
typedef enum object_kind {
    DEVICE_MEMORY,
    HOST_MEMORY,
    REGISTRATION,
    STREAM,
    MODULE,
    GRAPH,
    GRAPH_INSTANCE
} object_kind;
typedef struct object {
    struct object *next;
    object_kind kind;
} object;

extern object *objects;
void object_add(object *item, object_kind kind);
void object_remove(object *item);
bool object_is(const void *handle, object_kind kind);

typedef struct stream stream;

/* The start of a block from malloc, which the stream frees. `run` is called without the lock. */
typedef struct work {
    struct work *next;
    stream *stream;
    uint64_t ticket;
    CUresult (*run)(struct work *work);
    bool is_kernel, has_started;
    unsigned room; /* what it occupies while it runs, in MULTIPROCESSOR_ROOM to a multiprocessor */
} work;

enum { MULTIPROCESSOR_ROOM = 1 << 12 };

void stream_add(stream *queue, work *item);

/* Waits for the work that is in `queue` now, or in any stream if that is NULL. Lets go of the lock meanwhile. */
void stream_wait(const stream *queue);

#endif
