/* State, as it moves between the host and the runners of a kernel's variants. */
#include "api/recover.h"
#include "route/binding.h"

#include <string.h>

bool hl_kernel_has_state(const hl_kernel *kernel)
{
    for (int slot = 0; slot < kernel->param_count; slot++)
        if (kernel->operands[slot].is_state)
            return true;
    return false;
}

static bool keeps_copy(const hl_kernel *kernel, const hl_variant *variant, int slot)
{
    return variant->runner.instance && variant->runner.row->rebind && hl_variant_has_memory(kernel, variant, slot);
}

static hl_status rebind(const hl_kernel *kernel, const hl_variant *variant, int slot, hl_binding *binding)
{
    for (const hl_runner *runner = variant->runners; runner < variant->runners + variant->band_count; runner++)
        if (runner->row->rebind && hl_variant_has_memory(kernel, variant, slot))
            HL_TRY(runner->row->rebind(runner->instance, slot, binding));
    return HL_OK;
}

static hl_status refuse_lost(const hl_kernel *kernel, int slot)
{
    if (!kernel->operands[slot].is_lost)
        return HL_OK;
    return hl_fail(HL_ERROR_DEVICE, "the state '%s' was lost with its device, and has not been bound again: %s",
                   kernel->params[slot].about.name, kernel->loss ? kernel->loss : "out of memory");
}

hl_status hl_state_fetch(const hl_kernel *kernel, int slot)
{
    HL_TRY(refuse_lost(kernel, slot));
    const hl_variant *active = kernel->active;
    if (!active || !kernel->operands[slot].binding || !keeps_copy(kernel, active, slot) ||
        !hl_writes(hl_variant_direction(kernel, active, slot)))
        return HL_OK;
    return active->runner.row->fetch(active->runner.instance, slot);
}

hl_status hl_state_fetch_all(const hl_kernel *kernel)
{
    for (int slot = 0; slot < kernel->param_count; slot++)
        HL_TRY(hl_state_fetch(kernel, slot));
    return HL_OK;
}

static void rescue_all_but(hl_kernel *kernel, int spared)
{
    for (int slot = 0; slot < kernel->param_count; slot++)
        if (slot != spared && hl_state_fetch(kernel, slot) != HL_OK) {
            kernel->operands[slot].is_lost = true;
            hl_report_set(&kernel->loss, hl_last_error());
        }
}

void hl_state_replace(hl_kernel *kernel, int slot, hl_binding *binding)
{
    for (hl_variant *variant = kernel->variants; variant; variant = variant->next) {
        if (rebind(kernel, variant, slot, binding) == HL_OK)
            continue;
        /* The next call starts the route afresh, and reports the cause if it is still there. */
        if (variant == kernel->active) {
            rescue_all_but(kernel, slot);
            kernel->active = NULL;
        }
        hl_variant_stop(variant);
    }
    hl_operand *operand = &kernel->operands[slot];
    if (operand->binding != binding)
        hl_binding_release(operand->binding);
    operand->binding = binding;
    kernel->given[slot].data = kernel->values[slot].data = binding->data;
    kernel->changes |= HL_RESIZED;
}

/* Which arrays are state is known only for the variants that have been built, so a shared one is copied when the first
 * that writes it comes along. */
static hl_status claim_state(hl_kernel *kernel, const hl_variant *variant)
{
    for (int slot = 0; slot < kernel->param_count; slot++) {
        hl_operand *operand = &kernel->operands[slot];
        if (!operand->binding)
            continue;
        HL_TRY(refuse_lost(kernel, slot));
        operand->is_state |= hl_writes(hl_variant_direction(kernel, variant, slot));
        if (operand->is_state && !hl_binding_is_private(operand->binding)) {
            hl_binding *copy;
            HL_TRY(hl_binding_create(operand->binding->data, operand->binding->bytes, &copy));
            hl_state_replace(kernel, slot, copy);
        }
    }
    return HL_OK;
}

hl_status hl_variant_adopt_call(hl_kernel *kernel, hl_variant *variant)
{
    HL_TRY(claim_state(kernel, variant));
    memcpy(variant->sample, kernel->values, hl_most_slots(kernel) * sizeof(hl_value));
    return HL_OK;
}

static hl_status start_on_kernel_route(hl_kernel *kernel, hl_variant *variant)
{
    const hl_status status = hl_variant_start(kernel, variant, kernel->route);
    if (status == HL_OK || kernel->source->options.route != HL_ROUTE_AUTO)
        return status;
    if (status == HL_ERROR_ROUTE || hl_give_up_device(kernel, kernel->route, status))
        return hl_variant_start(kernel, variant, kernel->cpu_route);
    return status;
}

hl_status hl_variant_activate(hl_kernel *kernel, hl_variant *variant)
{
    if (kernel->active) {
        HL_TRY(hl_state_fetch_all(kernel));
        hl_variant_rest_device(kernel->active);
        kernel->active = NULL;
    }
    HL_TRY(variant->band_count ? claim_state(kernel, variant) : hl_variant_adopt_call(kernel, variant));
    for (int slot = 0; slot < kernel->param_count; slot++)
        if (kernel->operands[slot].is_state && rebind(kernel, variant, slot, kernel->operands[slot].binding) != HL_OK)
            hl_variant_stop(variant);
    if (!variant->runner.instance)
        HL_TRY(start_on_kernel_route(kernel, variant));
    kernel->active = variant;
    return HL_OK;
}
