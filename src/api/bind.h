/* What a kernel's slots hold, as arguments. */
#ifndef HL_API_BIND_H
#define HL_API_BIND_H

#include "api/kernel.h"

/* The number that was bound, or given last. */
hl_arg hl_slot_number(const hl_kernel *kernel, int slot);

/* As hl_kernel_binding. */
hl_status hl_slot_binding(const hl_kernel *kernel, int slot, hl_arg *value);

#endif
