/* The cost model: a route's time for a call, from a profile and a count of the call's work. */
#ifndef HL_PLAN_MODEL_H
#define HL_PLAN_MODEL_H

#include "plan/profile.h"
#include "route/route.h"

typedef struct hl_load {
    hl_effort effort;
    double phases, widest; /* as in hl_work */
    double in_bytes, out_bytes, bound_bytes;
    int team; /* that `threads` would use */
    double rate_hz;
} hl_load;

/* All zeros if the profile has no figures for the route. */
hl_prediction hl_model_predict(const hl_profile *profile, hl_route route, const hl_load *load);

/* A time that a route off the CPU will not beat, with a wide margin for the model's errors. `serial_us` is the time of
 * `serial` for the same load, or 0 if that is not known. */
double hl_model_bound(const hl_profile *profile, hl_route route, const hl_load *load, double serial_us);

/* Operations and bytes together, for scaling a time where there is no prediction. */
double hl_load_size(const hl_load *load);

#endif
