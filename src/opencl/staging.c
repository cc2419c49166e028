#include "opencl/staging.h"

#include "pool/cores.h"
#include "pool/pool.h"

#include <string.h>
#include <sys/param.h>

enum {
    KIB = 1024,
    LINE = 128,
    FEWEST_STAGING_BYTES = 64 * KIB,
    SHORTEST_PIECE = 512 * KIB, /* a command costs about as much as moving half of this */
    LONGEST_PIECE = 4 * KIB * KIB,
    BYTES_A_THREAD = 64 * KIB,
};

static size_t piece_for(size_t bytes)
{
    return MIN(MAX(roundup(bytes / HL_PIECES, LINE), SHORTEST_PIECE), LONGEST_PIECE);
}

static int settle(hl_staging *staging, size_t place)
{
    cl_event event = staging->moving[place];
    if (!event)
        return CL_SUCCESS;
    const int error = hl_cl.clWaitForEvents(1, &event);
    hl_cl.clReleaseEvent(event);
    staging->moving[place] = NULL;
    return error;
}

static void close_ring(hl_staging *staging)
{
    for (size_t place = 0; place < HL_PIECES; place++)
        settle(staging, place);
    hl_pinned_close(staging->device, staging->queue, &staging->ring);
    staging->piece_bytes = 0;
}

hl_status hl_staging_reserve(hl_staging *staging, size_t bytes)
{
    const size_t allowed = staging->most_bytes ? MAX(staging->most_bytes, FEWEST_STAGING_BYTES) : SIZE_MAX;
    const size_t piece =
        MIN(piece_for(bytes), MIN(allowed, staging->device->most_buffer_bytes) / HL_PIECES / LINE * LINE);
    if (piece <= staging->piece_bytes)
        return HL_OK;
    close_ring(staging);
    HL_TRY(hl_pinned_open(staging->device, staging->queue, HL_PIECES * piece, &staging->ring));
    staging->piece_bytes = piece;
    if (!staging->team) {
        staging->team = hl_cores_for_staging(staging->threads);
        hl_pool_join(staging->team);
    }
    return HL_OK;
}

void hl_staging_close(hl_staging *staging)
{
    close_ring(staging);
    if (staging->team)
        hl_pool_leave();
}

typedef struct copying {
    char *to;
    const char *from;
    size_t bytes;
} copying;

static void copy_share(hl_member *self)
{
    const copying *job = (const copying *)self->arena;
    const size_t share = roundup(howmany(job->bytes, (size_t)self->team), LINE), at = share * (size_t)self->thread;
    if (at < job->bytes)
        memcpy(job->to + at, job->from + at, MIN(share, job->bytes - at));
}

static void copy(const hl_staging *staging, copying job)
{
    const int team = (int)MIN(howmany(job.bytes, BYTES_A_THREAD), (size_t)staging->team);
    hl_pool_run(&(hl_task){.body = copy_share, .arena = (char *)&job}, hl_pool_room(team));
}

static char *place_at(const hl_staging *staging, size_t place)
{
    return staging->ring.data + place * staging->piece_bytes;
}

hl_status hl_staging_upload(hl_staging *staging, cl_mem to, const void *from, size_t bytes)
{
    const size_t piece = MIN(piece_for(bytes), staging->piece_bytes);
    int error = CL_SUCCESS;
    for (size_t at = 0; at < bytes && !error; at += piece) {
        const size_t place = staging->next++ % HL_PIECES, length = MIN(piece, bytes - at);
        if ((error = settle(staging, place)))
            break;
        copy(staging, (copying){place_at(staging, place), (const char *)from + at, length});
        error = hl_cl.clEnqueueWriteBuffer(staging->queue, to, false, at, length, place_at(staging, place), 0, NULL,
                                           &staging->moving[place]);
        error = error ? error : hl_cl.clFlush(staging->queue);
    }
    return hl_opencl_check(error, "copying to the device");
}

static int ask_for(hl_staging *staging, size_t place, cl_mem from, size_t at, size_t bytes)
{
    int error = settle(staging, place);
    error = error ? error
                  : hl_cl.clEnqueueReadBuffer(staging->queue, from, false, at, bytes, place_at(staging, place), 0, NULL,
                                              &staging->moving[place]);
    return error ? error : hl_cl.clFlush(staging->queue);
}

hl_status hl_staging_download(hl_staging *staging, void *to, cl_mem from, size_t bytes)
{
    const size_t piece = MIN(piece_for(bytes), staging->piece_bytes), count = howmany(bytes, piece);
    int error = CL_SUCCESS;
    for (size_t asked = 0, taken = 0; taken < count && !error; taken++) {
        for (; asked < MIN(count, taken + HL_PIECES) && !error; asked++)
            error = ask_for(staging, asked % HL_PIECES, from, asked * piece, MIN(piece, bytes - asked * piece));
        error = error ? error : settle(staging, taken % HL_PIECES);
        if (!error)
            copy(staging, (copying){(char *)to + taken * piece, place_at(staging, taken % HL_PIECES),
                                    MIN(piece, bytes - taken * piece)});
    }
    return hl_opencl_check(error, "copying from the device");
}
