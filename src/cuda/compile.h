/* From a layout and its generated text to a module that the driver can load. */
#ifndef HL_CUDA_COMPILE_H
#define HL_CUDA_COMPILE_H

#include "cuda/layout.h"
#include "route/prebuilt.h"

#define HL_CUDA_ENTRY "hl_main"

/* The kernel's parameter lists the bound arrays in the order of their slots. `target` is a bundle's, or NULL. */
hl_status hl_cuda_compile(const hl_layout *layout, bool no_fma, const hl_gpu_target *target, hl_blob *cubin);

#endif
