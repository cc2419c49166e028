#ifndef HL_ROUTE_BINDING_H
#define HL_ROUTE_BINDING_H

#include "route/route.h"

/* A copy of `data`, or zeros if that is NULL, with one reference. */
hl_status hl_binding_create(const void *data, size_t bytes, hl_binding **binding);

/* These two accept NULL. */
hl_binding *hl_binding_share(hl_binding *binding);
void hl_binding_release(hl_binding *binding);

/* Whether it may be written: no other handle has it, and no device has a copy that would go stale. */
bool hl_binding_is_private(const hl_binding *binding);

#endif
