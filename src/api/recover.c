#include "api/recover.h"

#include "pool/cores.h"

#include <stdio.h>

bool hl_give_up_device(hl_kernel *kernel, hl_route route, hl_status failure)
{
    const bool blames_device = failure == HL_ERROR_DEVICE || failure == HL_ERROR_MEMORY || failure == HL_ERROR_ROUTE ||
                               failure == HL_ERROR_SYSTEM;
    if (!blames_device || hl_route_is_cpu(route) || kernel->source->options.route != HL_ROUTE_AUTO)
        return false;
    hl_set_error("given up for the CPU: %s", hl_last_error());
    hl_report_set(&kernel->reports[route].declined, hl_last_error());
    return true;
}

/* ---- A failed call ---- */

static bool may_have_spoilt_input(const hl_variant *variant)
{
    for (int slot = 0; slot < variant->program->slot_count; slot++)
        if (hl_slot_travels(&variant->program->slots[slot], HL_INOUT))
            return variant->runner.row->has_written(variant->runner.instance);
    return false;
}

/* A device that has failed takes no more calls. One that is only too small keeps those that are smaller. */
static uint64_t least_bytes_for_cpu(const hl_kernel *kernel, hl_status failure)
{
    const hl_variant *variant = kernel->active;
    if (failure != HL_ERROR_DEVICE)
        return variant == kernel->plain ? hl_call_bytes(kernel, kernel->values) : 0;
    uint64_t bytes = 0;
    for (const hl_band *band = variant->bands; hl_route_is_cpu(band->route); band++)
        bytes = band->up_to_bytes + 1;
    return bytes;
}

hl_status hl_recover_call(hl_kernel *kernel, hl_status failure)
{
    hl_variant *variant = kernel->active;
    if (hl_kernel_has_state(kernel) || !hl_give_up_device(kernel, variant->runner.route, failure))
        return failure;
    const bool is_spoilt = may_have_spoilt_input(variant);
    const bool has_team = variant->program->parallel && hl_cores_allowed(kernel->source->options.max_cores) > 1;
    const hl_route route = has_team ? HL_ROUTE_THREADS : HL_ROUTE_SERIAL;
    char cause[sizeof kernel->failure];
    snprintf(cause, sizeof cause, "%s", hl_last_error());

    HL_TRY(hl_variant_reroute(kernel, variant, least_bytes_for_cpu(kernel, failure), route));
    hl_report_set(&kernel->reports[route].declined, NULL);
    hl_report_set(&kernel->reports[route].shape, variant->runner.row->shape(variant->runner.instance));
    if (failure == HL_ERROR_DEVICE && !hl_route_is_cpu(kernel->route))
        kernel->route = kernel->former_route = route;
    if (is_spoilt)
        return hl_fail(failure,
                       "the call cannot be made again, as it may have overwritten its input; the device was %s", cause);
    return variant->runner.row->call(variant->runner.instance, kernel->values);
}

/* ---- A forked child, where even the memory that the parent shares with a device may be missing ---- */

#define DISOWNED "the device belongs to the process that this one was forked from"

static hl_status refuse_call(void *instance, const hl_value *values)
{
    (void)instance, (void)values;
    return hl_fail(HL_ERROR_DEVICE, DISOWNED);
}

static hl_status refuse_fetch(void *instance, int slot)
{
    (void)slot;
    return refuse_call(instance, NULL);
}

static hl_status refuse_rebind(void *instance, int slot, hl_binding *binding)
{
    (void)binding;
    return refuse_fetch(instance, slot);
}

static bool has_not_written(const void *instance)
{
    (void)instance;
    return false;
}

static void leave_to_parent(void *instance)
{
    (void)instance;
}

static const hl_route_row disowned_route = {.name = "disowned",
                                            .release = leave_to_parent,
                                            .call = refuse_call,
                                            .rebind = refuse_rebind,
                                            .fetch = refuse_fetch,
                                            .has_written = has_not_written};

void hl_kernel_disown_devices(hl_kernel *kernel)
{
    kernel->generation = hl_generation;
    if (kernel->active && kernel->active->runner.row->submit) {
        kernel->outcome = HL_ERROR_DEVICE;
        snprintf(kernel->failure, sizeof kernel->failure, DISOWNED);
    }
    for (hl_variant *variant = kernel->variants; variant; variant = variant->next) {
        for (hl_runner *runner = variant->runners; runner < variant->runners + variant->band_count; runner++)
            if (!hl_route_is_cpu(runner->route))
                runner->row = &disowned_route;
        if (variant->band_count)
            variant->runner = variant->runners[variant->band];
    }
}
