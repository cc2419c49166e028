/* What a kernel's slots hold, as arguments. */
#ifndef HL_API_BIND_H
#define HL_API_BIND_H

#include "api/kernel.h"

/* How many earlier slots have its name, as static locals may. */
int hl_slot_namesakes(const hl_kernel *kernel, int slot);

hl_status hl_slot_bind(hl_kernel *kernel, int slot, const hl_arg *value);

/* As hl_kernel_binding. */
hl_status hl_slot_binding(const hl_kernel *kernel, int slot, hl_arg *value);

#endif
