#ifndef HL_API_CALL_H
#define HL_API_CALL_H

#include "api/kernel.h"

/* Notes the arguments as a call would, and runs nothing. */
hl_status hl_call_take(hl_kernel *kernel, const hl_arg *args, size_t count);

/* What a typed entry calls. `words` has the first word of an hl_value for each unbound parameter. */
hl_status hl_call_typed(hl_kernel *kernel, uint64_t signature, const uint64_t *words, void *result);

#endif
