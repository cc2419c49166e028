/* One thread of the staging team, which has a copy engine take the others' staged bytes to the GPU.
 *
 * The driver may keep it waiting behind another thread's cudaFree, which waits for the kernel, which waits for the
 * others. So they only wait for it briefly, and then let the kernel read the bytes where they are. */
#ifndef HL_CUDA_COPIER_H
#define HL_CUDA_COPIER_H

#include "base/memory.h"
#include "cuda/driver.h"

#include <stdatomic.h>

/* What one staging thread has asked for. */
typedef struct hl_errand {
    _Alignas(HL_LINE) atomic_int state;
    cu_pointer to;
    const void *from;
    size_t bytes;
} hl_errand;

typedef struct hl_copier {
    cu_stream streams[2]; /* one runs while the other is awaited */
    cu_pointer landing;   /* device memory, for the owner to share out */
    hl_errand *errands;
} hl_copier;

/* These two go between hl_cuda_enter and hl_cuda_leave. `copier` starts as zeros, and is closed even after a failure.
 */
hl_status hl_copier_open(hl_copier *copier, size_t landing_bytes, int threads);
void hl_copier_close(hl_copier *copier);

/* Runs the errands of the first `threads` until `finished` has counted them all. Leaves no copy in flight. */
void hl_copier_work(const hl_copier *copier, int threads, const atomic_int *finished);

/* True if the bytes have arrived. `from` is pinned. */
bool hl_errand_run(hl_errand *errand, cu_pointer to, const void *from, size_t bytes);

#endif
