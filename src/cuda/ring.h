/* The host's side of prelude/parcel.h: the pool's threads stage parcels into pinned slots, and unstage the results. */
#ifndef HL_CUDA_RING_H
#define HL_CUDA_RING_H

#include "codec/codec.h"
#include "cuda/copier.h"
#include "cuda/layout.h"
#include "cuda/lease.h"

/* One array of the call in flight. */
typedef struct hl_flow {
    char *data;
    size_t bytes;
    cu_pointer pinned; /* the GPU's address for `data`, or 0 if it has to be staged */
    size_t frame_at;
    size_t element_bytes;    /* 0 if it is never packed */
    atomic_bool stubborn[2]; /* the last window to be packed did not shrink: on its way down, and up */
} hl_flow;

/* The parcels from `start` up to `end`. */
typedef struct hl_leg {
    uint64_t start, end;
    size_t parcel_bytes; /* of uploads and downloads */
} hl_leg;

typedef struct hl_ring {
    const hl_layout *layout;
    hl_lease *lease;
    const hl_codec *codec;
    uint64_t *notices;
    char *slots;
    hl_copier copier;
    int most_threads; /* 0 until it has joined the pool */

    hl_flow *flows; /* for each slot of the program */
    hl_cut cut;
    hl_leg uploads, chunks, downloads;
    hl_traffic traffic;
} hl_ring;

/* These two go between hl_cuda_enter and hl_cuda_leave. `ring` starts as zeros, and is closed even after a failure. */
hl_status hl_ring_open(hl_ring *ring, const hl_layout *layout, hl_lease *lease, int threads);
void hl_ring_close(hl_ring *ring);

/* Numbers the parcels of a call that fits the layout, and says so in its header. */
hl_status hl_ring_plan(hl_ring *ring, const hl_value *values, size_t upload_bytes, size_t download_bytes,
                       uint64_t *header);

/* Launches the kernel, unless it is resident, and returns once it is through the uploads and the chunks, or has failed
 * a check.
 */
hl_status hl_ring_feed(hl_ring *ring);

/* After the kernel's verdict of success. */
hl_status hl_ring_collect(hl_ring *ring);

/* Releases a kernel that waits for parcels, for good. */
void hl_ring_cancel(hl_ring *ring);

#endif
