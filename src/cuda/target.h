/* The GPUs that bundles are built for. */
#ifndef HL_CUDA_TARGET_H
#define HL_CUDA_TARGET_H

#include "route/route.h"

/* From a name such as "h100", "sm_90:132" or "native". `device` is as in hl_options. */
hl_status hl_gpu_target_find(const char *name, const char *device, hl_gpu_target *target);

/* Finds an NVRTC for the target, and notes its version there. */
hl_status hl_gpu_target_take_compiler(hl_gpu_target *target);

/* Puts on the target's shelf every kernel that the route may load for the job's bundle. */
hl_status hl_gpu_target_fill(const hl_gpu_target *target, const hl_job *job, hl_route route);

/* Opens the GPU, and picks the bundle's largest target that it can run. */
hl_status hl_gpu_target_choose(const hl_job *job, const hl_gpu_target **target);

#endif
