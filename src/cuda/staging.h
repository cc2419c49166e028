/* One parcel's way into a slot of the ring, and out again. */
#ifndef HL_CUDA_STAGING_H
#define HL_CUDA_STAGING_H

#include "cuda/ring.h"

static inline char *hl_ring_slot(const hl_ring *ring, int slot)
{
    return ring->slots + (size_t)slot * ring->layout->slot_bytes;
}

/* Stages it and tells its block. `errand` is the calling thread's, or NULL if there is no copier. */
void hl_parcel_post(const hl_ring *ring, uint64_t parcel, int slot, hl_errand *errand, hl_traffic *traffic);

bool hl_parcel_is_done(const hl_ring *ring, uint64_t parcel, int slot);
void hl_parcel_unstage(const hl_ring *ring, uint64_t parcel, int slot, hl_traffic *traffic);

#endif
