/* One compiled kernel with its mailbox and buffers: all that serves calls up to one size, apart from bound memory. */
#ifndef HL_CUDA_ENGINE_H
#define HL_CUDA_ENGINE_H

#include "cuda/lease.h"
#include "cuda/mailbox.h"

typedef struct hl_engine {
    hl_layout layout;
    hl_mailbox mailbox;
    hl_lease lease;
    cu_module module;
    void *mapped;
    cu_stream copies; /* the owner's */

    uint64_t *header;
    bool by_copy_engines; /* how the call in flight travels */
    size_t reply_at;
    hl_traffic traffic;
    bool broken; /* a call was abandoned, so the host and the kernel may be out of step */
} hl_engine;

/* These two go between hl_cuda_enter and hl_cuda_leave. The owner fills in `lease.launch->bound` and records it. */
hl_status hl_engine_open(const hl_layout_goal *goal, bool resident, bool no_fma, cu_stream copies, hl_engine **engine);
void hl_engine_close(hl_engine *engine);

/* `size` and `header` come from hl_layout_frame, and are within the layout's capacity. */
hl_status hl_engine_submit(hl_engine *engine, const hl_value *values, const hl_extent *size);
hl_status hl_engine_wait(hl_engine *engine, const hl_value *values);

#endif
