/* The route table. */
#ifndef HL_API_ROUTES_H
#define HL_API_ROUTES_H

#include "route/route.h"

/* NULL for HL_ROUTE_AUTO. */
extern const hl_route_row *const hl_route_rows[HL_ROUTE_COUNT];

static inline bool hl_route_is_cpu(hl_route route)
{
    return route == HL_ROUTE_SERIAL || route == HL_ROUTE_THREADS;
}

static inline bool hl_route_is_chunked(hl_route route)
{
    return route == HL_ROUTE_PIPELINE || route == HL_ROUTE_PACKED;
}

#endif
