/* Timing a route on copies of a call's arrays and of the state. */
#ifndef HL_API_TRIAL_H
#define HL_API_TRIAL_H

#include "api/variant.h"

typedef struct hl_trial hl_trial;

/* `values` is the call in `kernel->values`, or that call at another size: its arrays are then cut short, or repeated.
 * NULL if there is no memory for the copies. */
hl_trial *hl_trial_create(const hl_kernel *kernel, const hl_variant *variant, const hl_value *values);
void hl_trial_free(hl_trial *trial);

typedef struct hl_trial_goal {
    double rate_hz;
    bool tail;         /* the 99th percentile, in place of the median */
    double give_up_us; /* a few runs will do if all are slower than this; 0 for no limit */
} hl_trial_goal;

/* The time is 0 if the call cannot be repeated, or fails a check. After an error the runner can only be stopped. */
hl_status hl_trial_time(hl_trial *trial, const hl_runner *runner, hl_trial_goal goal, double *us);

#endif
