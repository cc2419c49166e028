/* Device memory, and bound arrays in it. Every call here goes between hl_cuda_enter and hl_cuda_leave. */
#ifndef HL_CUDA_MEMORY_H
#define HL_CUDA_MEMORY_H

#include "cuda/driver.h"
#include "route/route.h"

/* Never 0, even for no bytes. */
hl_status hl_cuda_allocate(size_t bytes, cu_pointer *memory);
void hl_cuda_free(cu_pointer memory);

/* Pinned memory and the GPU's address for it. Once `memory` is set it is to be freed, even after a failure. */
hl_status hl_cuda_allocate_mapped(size_t bytes, void **memory, cu_pointer *mapped);

/* One that does not wait for the default stream. */
hl_status hl_cuda_stream_create(cu_stream *stream);

/* These return when the copy is complete. */
hl_status hl_cuda_upload(cu_pointer to, const void *from, size_t bytes, cu_stream stream);
hl_status hl_cuda_download(void *to, cu_pointer from, size_t bytes, cu_stream stream);

/* A bound array on the device. State is its owner's alone; anything else belongs to the binding. */
typedef struct hl_placed {
    hl_binding *binding;
    cu_pointer memory;
    bool is_state;
} hl_placed;

hl_status hl_placed_open(const hl_slot *slot, hl_binding *binding, cu_stream stream, hl_placed *placed);
void hl_placed_close(const hl_placed *placed);

#endif
