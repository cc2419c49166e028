/* One compiled kernel with its mailbox and buffers: all that serves calls up to one size, apart from bound memory. */
#ifndef HL_CUDA_ENGINE_H
#define HL_CUDA_ENGINE_H

#include "cuda/lease.h"
#include "cuda/mailbox.h"
#include "cuda/ring.h"
#include "route/prebuilt.h"

typedef struct hl_engine {
    hl_layout layout;
    hl_mailbox mailbox;
    hl_lease lease;
    hl_ring ring;
    cu_module module;
    void *mapped;
    cu_stream copies; /* the owner's */

    uint64_t *header;

    /* How the call in flight travels. `uploads` and `downloads` pass the mailbox by, for the ring or the copy engines.
     */
    hl_extent size;
    bool by_ring, uploads, downloads;
    bool has_written; /* to the caller's arrays, perhaps */
    bool broken;      /* a call was abandoned, so the host and the kernel may be out of step */
} hl_engine;

typedef struct hl_engine_style {
    bool resident, no_fma;
    int threads;                 /* as in hl_options */
    const hl_gpu_target *target; /* a bundle's, or NULL */
} hl_engine_style;

/* These two go between hl_cuda_enter and hl_cuda_leave. The owner fills in `lease.launch->bound` and records it. */
hl_status hl_engine_open(const hl_layout_goal *goal, hl_engine_style style, cu_stream copies, hl_engine **engine);
void hl_engine_close(hl_engine *engine);

/* A call is these three. `size` and `header` come from hl_layout_frame, and are within the layout's capacity. If the
 * plan is `by_ring`, the kernel depends on the host until the third has returned. */
hl_status hl_engine_plan(hl_engine *engine, const hl_value *values, const hl_extent *size);
hl_status hl_engine_submit(hl_engine *engine, const hl_value *values);
hl_status hl_engine_wait(hl_engine *engine, const hl_value *values);

hl_traffic hl_engine_traffic(const hl_engine *engine);

#endif
