/* A variant's sample call at other sizes, as the planner sees them. */
#ifndef HL_API_SIZES_H
#define HL_API_SIZES_H

#include "api/variant.h"

typedef struct hl_sizes {
    hl_ladder ladder;
    int number; /* the slot of the number that changes most from rung to rung, or -1 */
    size_t stride;
    hl_value values[]; /* for each rung, `stride` of them; their addresses are the sample's */
} hl_sizes;

/* For free(), or NULL without memory. With `one_size`, or where no number sets the size, the sample is the only rung.
 */
hl_sizes *hl_sizes_make(const hl_kernel *kernel, const hl_variant *variant, int cores, bool one_size);

static inline const hl_value *hl_sizes_at(const hl_sizes *sizes, int rung)
{
    return sizes->values + (size_t)rung * sizes->stride;
}

/* Why `auto` would not take the route for this call on any machine, or NULL. */
const char *hl_route_excluded(const hl_kernel *kernel, const hl_variant *variant, hl_route route,
                              const hl_value *values);

#endif
