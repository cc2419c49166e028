/* Which route a kernel takes. */
#ifndef HL_API_CHOOSE_H
#define HL_API_CHOOSE_H

#include "api/variant.h"

/* Gives the variant a runner for the call in `kernel->values`, and fills in `cpu_route` and the reports. */
hl_status hl_choose_route(hl_kernel *kernel, hl_variant *variant);

#endif
