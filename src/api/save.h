/* The part of a bundle that needs no compiler to write. */
#ifndef HL_API_SAVE_H
#define HL_API_SAVE_H

#include "api/kernel.h"
#include "base/archive.h"

/* Starts `archive`, with the kernel's source, options, bindings and state. */
hl_status hl_save_recipe(const hl_kernel *kernel, hl_archive *archive);

#endif
