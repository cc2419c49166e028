/* From a layout and its generated text to a module that the driver can load. */
#ifndef HL_CUDA_COMPILE_H
#define HL_CUDA_COMPILE_H

#include "base/cache.h"
#include "cuda/layout.h"

#define HL_CUDA_ENTRY "hl_main"

/* The kernel's parameter lists the bound arrays in the order of their slots. */
hl_status hl_cuda_compile(const hl_layout *layout, bool no_fma, hl_blob *cubin);

#endif
