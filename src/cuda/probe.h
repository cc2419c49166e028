/* What a machine profile says about the GPU, apart from the routes' times. */
#ifndef HL_CUDA_PROBE_H
#define HL_CUDA_PROBE_H

#include "plan/profile.h"

/* Tells GPUs and drivers apart without starting the driver. Empty where there is no driver. */
void hl_cuda_stamp(char stamp[HL_PROFILE_TEXT_BYTES]);

/* Fills in the GPU's name, size and clock, and times the link. HL_ERROR_ROUTE if there is no GPU to use. */
hl_status hl_cuda_probe(hl_machine_profile *machine);

#endif
