/* The route table. */
#ifndef HL_API_ROUTES_H
#define HL_API_ROUTES_H

#include "route/route.h"

/* NULL for HL_ROUTE_AUTO. */
extern const hl_route_row *const hl_route_rows[HL_ROUTE_COUNT];

#endif
