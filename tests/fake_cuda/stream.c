/* Streams: a thread for each, which does its work some time after the call that asked for it. */
#include "driver.h"

#include <stdlib.h>
#include <unistd.h>

struct stream {
    object object;
    pthread_t thread;
    bool closing;
};

static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static work *pending; /* of all streams, oldest first, until it has ended */
static uint64_t last_ticket;
static long room_taken;

static work *oldest_work(const stream *queue)
{
    work *item = pending;
    while (item && queue && item->stream != queue)
        item = item->next;
    return item;
}

void stream_add(stream *queue, work *item)
{
    item->next = NULL;
    item->stream = queue;
    item->ticket = ++last_ticket;
    work **link = &pending;
    while (*link)
        link = &(*link)->next;
    *link = item;
    counts.launches += item->is_kernel;
    counts.running += item->is_kernel;
    pthread_cond_broadcast(&changed);
}

void stream_wait(const stream *queue)
{
    const uint64_t ticket = last_ticket;
    for (const work *item; (item = oldest_work(queue)) && item->ticket <= ticket;)
        pthread_cond_wait(&changed, &driver_lock);
}

static bool may_start(const work *item)
{
    for (const work *earlier = pending; settings.has_one_queue && earlier != item; earlier = earlier->next)
        if (!earlier->has_started)
            return false;
    return room_taken + item->room <= settings.multiprocessors * MULTIPROCESSOR_ROOM;
}

static void run_work(work *item)
{
    item->has_started = true;
    if (settings.has_one_queue)
        pthread_cond_broadcast(&changed);
    room_taken += item->room;
    pthread_mutex_unlock(&driver_lock);
    uint64_t random = settings.seed + item->ticket * 0x9e3779b97f4a7c15ull;
    if (settings.delay_us)
        usleep(random_below(&random, settings.delay_us));
    const CUresult result = sticky_error ? CUDA_SUCCESS : item->run(item);
    pthread_mutex_lock(&driver_lock);

    if (result && !sticky_error)
        sticky_error = result;
    room_taken -= item->room;
    counts.running -= item->is_kernel;
    work **link = &pending;
    while (*link != item)
        link = &(*link)->next;
    *link = item->next;
    free(item);
    pthread_cond_broadcast(&changed);
}

static void *serve(void *argument)
{
    stream *queue = argument;
    pthread_mutex_lock(&driver_lock);
    for (work *item; (item = oldest_work(queue)) || !queue->closing;) {
        if (item && may_start(item))
            run_work(item);
        else
            pthread_cond_wait(&changed, &driver_lock);
    }
    pthread_mutex_unlock(&driver_lock);
    free(queue);
    return NULL;
}

EXPORT CUresult cuStreamCreate(stream **created, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(flags <= 1, CUDA_ERROR_INVALID_VALUE);
    stream *queue = calloc(1, sizeof *queue);
    if (!queue || pthread_create(&queue->thread, NULL, serve, queue)) {
        free(queue);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    pthread_detach(queue->thread);
    object_add(&queue->object, STREAM);
    *created = queue;
    return CUDA_SUCCESS;
}

/* Returns at once, and the work in the stream goes on. */
EXPORT CUresult cuStreamDestroy_v2(stream *queue)
{
    ENTER_TO_FREE(NEEDS_CONTEXT);
    REQUIRE(object_is(queue, STREAM), CUDA_ERROR_INVALID_HANDLE);
    object_remove(&queue->object);
    queue->closing = true;
    pthread_cond_broadcast(&changed);
    return entered;
}

EXPORT CUresult cuStreamQuery(stream *queue)
{
    ENTER(NEEDS_NO_CAPTURE);
    REQUIRE(object_is(queue, STREAM), CUDA_ERROR_INVALID_HANDLE);
    /* Nothing promises that a real driver answers while another thread is freeing memory. */
    if (frees_waiting)
        stream_wait(NULL);
    return oldest_work(queue) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

/* Even one that fails waits: a real one only fails once the stream's work has been abandoned. */
EXPORT CUresult cuStreamSynchronize(stream *queue)
{
    ENTER_TO_FREE(NEEDS_NO_CAPTURE);
    REQUIRE(object_is(queue, STREAM), CUDA_ERROR_INVALID_HANDLE);
    stream_wait(queue);
    return entered ? entered : (CUresult)sticky_error;
}
