/* Large arrays cross the link in pieces, through a ring of pinned memory. While the device moves one piece, the pool's
 * threads copy the next between the ring and the caller's memory. */
#ifndef HL_OPENCL_STAGING_H
#define HL_OPENCL_STAGING_H

#include "opencl/memory.h"

enum { HL_PIECES = 8 };

/* Starts as zeros, but for the first four. */
typedef struct hl_staging {
    const hl_opencl_device *device;
    cl_queue queue;
    int threads;       /* as in hl_options */
    size_t most_bytes; /* as hl_options.staging_bytes */

    hl_pinned ring;
    size_t piece_bytes;
    cl_event moving[HL_PIECES]; /* the command that uses each place in the ring, or NULL */
    size_t next;
    int team; /* the most threads; not 0 once it has joined the pool */
} hl_staging;

/* Gets ready for arrays of this size. The queue must be idle. */
hl_status hl_staging_reserve(hl_staging *staging, size_t bytes);
void hl_staging_close(hl_staging *staging);

/* Returns once the last piece is queued. */
hl_status hl_staging_upload(hl_staging *staging, cl_mem to, const void *from, size_t bytes);
hl_status hl_staging_download(hl_staging *staging, void *to, cl_mem from, size_t bytes);

#endif
