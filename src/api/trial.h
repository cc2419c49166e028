/* Timing a route on copies of a call's arrays and of the state. */
#ifndef HL_API_TRIAL_H
#define HL_API_TRIAL_H

#include "api/variant.h"

typedef struct hl_trial hl_trial;

/* For the call in `kernel->values`. NULL if there is no memory for the copies. */
hl_trial *hl_trial_create(const hl_kernel *kernel, const hl_variant *variant);
void hl_trial_free(hl_trial *trial);

/* The median is 0 if the call cannot be repeated, or fails a check. After an error the runner can only be stopped. */
hl_status hl_trial_time(hl_trial *trial, const hl_runner *runner, double *median_us);

#endif
