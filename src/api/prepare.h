/* Preparing a kernel from the arguments that it has just taken. */
#ifndef HL_API_PREPARE_H
#define HL_API_PREPARE_H

#include "api/kernel.h"

hl_status hl_prepare(hl_kernel *kernel, const hl_hints *hints);

/* With the hints that it had before, if any. */
hl_status hl_prepare_for_call(hl_kernel *kernel);

/* Stops short of choosing a route, with the variant's sample in place. */
hl_status hl_prepare_dry(hl_kernel *kernel, const hl_hints *hints, hl_variant **variant);

#endif
