#include "api/tune.h"

#include "api/recover.h"
#include "api/trial.h"

typedef struct timing {
    const hl_kernel *kernel;
    const hl_variant *variant;
    hl_trial *trial; /* made when first needed, as most routes never ask */
} timing;

static hl_status time_runner(void *context, double *median_us)
{
    timing *t = context;
    *median_us = 0;
    if (!t->trial)
        t->trial = hl_trial_create(t->kernel, t->variant, t->kernel->values);
    return t->trial ? hl_trial_time(t->trial, &t->variant->runner, (hl_trial_goal){t->kernel->hints.rate_hz}, median_us)
                    : HL_OK;
}

hl_status hl_variant_tune(hl_kernel *kernel, hl_variant *variant, hl_tuned *tuned)
{
    const hl_runner *runner = &variant->runner;
    if (!runner->row->tune)
        return HL_OK;
    const hl_route route = runner->route;
    timing t = {kernel, variant};
    const hl_status status = runner->row->tune(runner->instance, (hl_stopwatch){time_runner, &t}, tuned);
    if (status == HL_OK)
        hl_report_set(&kernel->reports[route].shape, runner->row->shape(runner->instance));
    else
        hl_variant_stop(variant);
    hl_trial_free(t.trial);
    return hl_give_up_device(kernel, route, status) ? hl_variant_start(kernel, variant, kernel->cpu_route) : status;
}
