/* The host memory that the caller has asked to have pinned, which the GPU then reads and writes itself. */
#ifndef HL_CUDA_PINNED_H
#define HL_CUDA_PINNED_H

#include "cuda/driver.h"

/* The GPU's address for these bytes, or 0 unless they are all in one pinned buffer. */
cu_pointer hl_pinned_find(const void *data, size_t bytes);

#endif
