/* Linked into the command in place of the planner's timings, so that `auto` picks the fake GPU. */
#include "api/trial.h"

hl_status __wrap_hl_trial_time(hl_trial *trial, const hl_runner *runner, hl_trial_goal goal, double *us)
{
    (void)trial, (void)goal;
    *us = runner->route == HL_ROUTE_LAUNCH ? 1e5 : 1e7;
    return HL_OK;
}
