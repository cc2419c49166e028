#include "api/prepare.h"

#include "api/choose.h"
#include "api/layout.h"
#include "api/number.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

static hl_status measure_largest(const hl_kernel *kernel, const hl_arg *args, hl_value *largest)
{
    memcpy(largest, kernel->given, (size_t)kernel->param_count * sizeof *largest);
    for (int i = 0; i < kernel->unbound_count; i++) {
        const int slot = kernel->unbound[i];
        const hl_unit_param *param = &kernel->params[slot];
        hl_shape shape;
        if (args[i].type == HL_NONE)
            continue;
        if (!param->in_memory) {
            HL_TRY(hl_number_convert(&param->about, &args[i], &largest[slot].bits));
        } else if (param->about.rank > 0) {
            HL_TRY(hl_array_shape(&param->about, &args[i], &shape));
            largest[slot].bytes = shape.bytes;
        }
    }
    for (int i = 0; i < kernel->array_count; i++) {
        const int slot = kernel->arrays[i];
        if (kernel->params[slot].dims[0])
            HL_TRY(hl_array_measure(kernel->source->unit, slot, &(hl_shape){.rank = HL_UNSIZED}, largest,
                                    &largest[slot].bytes));
    }
    return HL_OK;
}

static hl_status take_hints(hl_kernel *kernel, const hl_hints *hints)
{
    if (!(hints->rate_hz >= 0))
        return hl_fail(HL_ERROR_USAGE, "the call rate cannot be %g", hints->rate_hz);
    if (!(hints->seconds >= 0))
        return hl_fail(HL_ERROR_USAGE, "the time for measuring cannot be %g seconds", hints->seconds);
    hl_value *largest = hl_memory_zeroed((size_t)kernel->param_count * sizeof *largest);
    if (!largest)
        return HL_ERROR_MEMORY;
    const hl_status status = hints->largest ? measure_largest(kernel, hints->largest, largest) : HL_OK;
    if (status == HL_OK) {
        for (int slot = 0; slot < kernel->param_count; slot++)
            kernel->operands[slot].largest = largest[slot].bytes == HL_UNKNOWN_BYTES ? (hl_value){0} : largest[slot];
        kernel->has_largest = hints->largest != NULL;
        kernel->hints = *hints;
        kernel->hints.largest = NULL;
    } else {
        hl_set_error("in the largest call, %s", hl_last_error());
    }
    free(largest);
    return status;
}

static void remember_lengths(hl_kernel *kernel)
{
    for (int i = 0; i < kernel->array_count; i++) {
        const uint64_t bytes = kernel->given[kernel->arrays[i]].bytes;
        hl_value *largest = &kernel->operands[kernel->arrays[i]].largest;
        if (bytes != HL_UNKNOWN_BYTES && bytes > largest->bytes)
            largest->bytes = bytes;
    }
}

static hl_status prepare_measured(hl_kernel *kernel)
{
    remember_lengths(kernel);
    hl_variant *variant;
    HL_TRY(hl_layout_arrange(kernel, &variant));
    if (!kernel->active) {
        HL_TRY(hl_variant_adopt_call(kernel, variant));
        HL_TRY(hl_choose_route(kernel, variant));
        kernel->former_route = kernel->route = variant->runner.route;
        kernel->active = variant;
    }
    kernel->changes = 0;
    return HL_OK;
}

hl_status hl_prepare(hl_kernel *kernel, const hl_hints *hints)
{
    kernel->changes = HL_MOVED | HL_RESIZED;
    HL_TRY(hl_layout_measure(kernel));
    HL_TRY(take_hints(kernel, hints));
    /* The original file stays loaded, for the sake of its globals. */
    if (kernel->source->program)
        HL_TRY(hl_kernel_unprepare(kernel));
    return prepare_measured(kernel);
}

hl_status hl_prepare_for_call(hl_kernel *kernel)
{
    HL_TRY(hl_layout_measure(kernel));
    return prepare_measured(kernel);
}

hl_status hl_prepare_dry(hl_kernel *kernel, const hl_hints *hints, hl_variant **variant)
{
    HL_TRY(hl_layout_measure(kernel));
    HL_TRY(take_hints(kernel, hints));
    remember_lengths(kernel);
    HL_TRY(hl_layout_arrange(kernel, variant));
    return hl_variant_adopt_call(kernel, *variant);
}
