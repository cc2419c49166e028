/* Carrying on without a device that has failed, is too small, or belongs to the parent process. */
#ifndef HL_API_RECOVER_H
#define HL_API_RECOVER_H

#include "api/variant.h"

/* Whether `auto` may answer this failure of a route by taking the CPU. If so, the route's report gets the cause. */
bool hl_give_up_device(hl_kernel *kernel, hl_route route, hl_status failure);

/* For the call in `kernel->values`, which has just failed: makes it again on the CPU, where that is allowed and safe.
 */
__attribute__((cold)) hl_status hl_recover_call(hl_kernel *kernel, hl_status failure);

#endif
