/* The typed entry's code. */
#ifndef HL_API_ENTRY_H
#define HL_API_ENTRY_H

#include "api/kernel.h"

/* For the parameters that are now unbound. `shelf` may be NULL. */
hl_status hl_entry_build(const hl_kernel *kernel, const hl_shelf *shelf, hl_blob *image);

#endif
