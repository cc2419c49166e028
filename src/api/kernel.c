/* A handle's life, and looking inside it. */
#include "api/bundle.h"
#include "base/memory.h"
#include "cpu/original.h"
#include "route/binding.h"

#include <stdlib.h>
#include <string.h>

void hl_report_set(const char **field, const char *text)
{
    free((char *)*field);
    *field = text ? strdup(text) : NULL;
}

void hl_reports_clear(hl_kernel *kernel)
{
    for (hl_route route = 0; route < HL_ROUTE_COUNT; route++) {
        hl_report_set(&kernel->reports[route].declined, NULL);
        hl_report_set(&kernel->reports[route].shape, NULL);
        kernel->reports[route].measured_us = 0;
    }
    hl_report_set(&kernel->set_aside, NULL);
    kernel->cached = false;
}

static void list_arrays(hl_kernel *kernel, bool bound)
{
    for (int slot = 0; slot < kernel->param_count; slot++)
        if (kernel->params[slot].about.rank > 0 && kernel->operands[slot].bound == bound)
            kernel->arrays[kernel->array_count++] = slot;
}

void hl_kernel_list_slots(hl_kernel *kernel)
{
    static const uint64_t fnv_prime = 0x100000001b3;
    kernel->unbound_count = kernel->array_count = 0;
    kernel->signature = 1;
    for (int slot = 0; slot < kernel->source->unit->argument_count; slot++)
        if (!kernel->operands[slot].bound) {
            kernel->unbound[kernel->unbound_count++] = slot;
            kernel->signature = (kernel->signature ^ (uint64_t)slot) * fnv_prime;
        }
    list_arrays(kernel, false);
    kernel->unbound_array_count = kernel->array_count;
    list_arrays(kernel, true);
}

void hl_kernel_close(hl_kernel *kernel)
{
    /* A thread that a forked child does not have may have left it half changed. */
    if (!kernel || (kernel->activity == HL_IN_CALL && kernel->generation != hl_generation))
        return;
    hl_kernel_notice_fork(kernel);
    if (kernel->activity == HL_SUBMITTED)
        hl_kernel_wait(kernel, NULL);
    hl_variants_free(kernel);
    for (int slot = 0; kernel->operands && slot < kernel->param_count; slot++) {
        hl_binding_release(kernel->operands[slot].binding);
        free(kernel->operands[slot].element);
    }
    hl_reports_clear(kernel);
    hl_report_set(&kernel->loss, NULL);
    free(kernel->operands);
    free(kernel->given);
    free(kernel->assumptions);
    free(kernel->values);
    free(kernel->unbound);
    free(kernel->arrays);
    hl_source_release(kernel->source);
    free(kernel);
}

static hl_status allocate_slots(hl_kernel *kernel)
{
    const size_t count = (size_t)kernel->param_count;
    kernel->operands = hl_memory_zeroed(count * sizeof *kernel->operands);
    kernel->given = hl_memory_zeroed(count * sizeof *kernel->given);
    kernel->assumptions = hl_memory_zeroed(count * sizeof *kernel->assumptions);
    kernel->values = hl_memory_zeroed(hl_most_slots(kernel) * sizeof *kernel->values);
    kernel->unbound = hl_memory_zeroed(count * sizeof *kernel->unbound);
    kernel->arrays = hl_memory_zeroed(count * sizeof *kernel->arrays);
    if (!kernel->operands || !kernel->given || !kernel->assumptions || !kernel->values || !kernel->unbound ||
        !kernel->arrays)
        return HL_ERROR_MEMORY;

    for (int slot = 0; slot < kernel->param_count; slot++) {
        const hl_unit_param *param = &kernel->params[slot];
        kernel->operands[slot].shape.rank = HL_UNSIZED;
        kernel->operands[slot].counter = hl_array_counter(param);
        if (!param->in_memory || param->about.rank > 0 || param->role == HL_ROLE_GLOBAL)
            continue;
        void *element = kernel->operands[slot].element = hl_memory_zeroed(param->about.element_size);
        if (!element)
            return HL_ERROR_MEMORY;
        kernel->given[slot] = kernel->values[slot] = (hl_value){.data = element, .bytes = param->about.element_size};
    }
    return HL_OK;
}

static hl_status copy_operand(const hl_kernel *kernel, hl_kernel *clone, int slot)
{
    hl_operand *operand = &clone->operands[slot];
    void *element = operand->element;
    *operand = kernel->operands[slot];
    operand->element = element;
    operand->binding = NULL;

    hl_binding *binding = kernel->operands[slot].binding;
    if (binding && operand->is_state)
        HL_TRY(hl_binding_create(binding->data, binding->bytes, &operand->binding));
    else
        operand->binding = hl_binding_share(binding);
    if (!element)
        clone->given[slot] = kernel->given[slot];
    if (operand->binding)
        clone->given[slot].data = operand->binding->data;
    return HL_OK;
}

hl_status hl_kernel_check_copyable(const hl_kernel *kernel)
{
    const hl_runner *runner = kernel->active ? &kernel->active->runner : NULL;
    /* They may hold addresses, which a copy would share. */
    if (runner && runner->row == &hl_original_route && hl_original_has_state(runner->instance))
        return hl_fail(HL_ERROR_USAGE,
                       "%s runs from the original file, whose globals cannot be copied; clone it before calling it",
                       kernel->source->function.name);
    return HL_OK;
}

static hl_status copy_bindings(const hl_kernel *kernel, hl_kernel *clone)
{
    HL_TRY(hl_kernel_check_copyable(kernel));
    HL_TRY(hl_state_fetch_all(kernel));
    for (int slot = 0; slot < kernel->param_count; slot++)
        HL_TRY(copy_operand(kernel, clone, slot));
    hl_kernel_list_slots(clone);
    return HL_OK;
}

static hl_status copy_kernel(const hl_kernel *kernel, hl_kernel *clone)
{
    HL_TRY(copy_bindings(kernel, clone));
    clone->route = kernel->route;
    clone->cpu_route = kernel->cpu_route;
    clone->former_route = kernel->former_route;
    clone->has_largest = kernel->has_largest;
    clone->hints = kernel->hints;
    clone->cached = kernel->cached;
    hl_report_set(&clone->set_aside, kernel->set_aside);
    for (hl_route route = 0; route < HL_ROUTE_COUNT; route++) {
        hl_report_set(&clone->reports[route].declined, kernel->reports[route].declined);
        hl_report_set(&clone->reports[route].shape, kernel->reports[route].shape);
        clone->reports[route].measured_us = kernel->reports[route].measured_us;
    }
    HL_TRY(hl_variants_clone(kernel, clone));
    memcpy(clone->values, clone->given, (size_t)clone->param_count * sizeof *clone->values);
    return HL_OK;
}

static hl_status copy_unprepared(const hl_kernel *kernel, hl_kernel *clone)
{
    HL_TRY(copy_bindings(kernel, clone));
    memcpy(clone->values, clone->given, (size_t)clone->param_count * sizeof *clone->values);
    return HL_OK;
}

static hl_status bind_initial(const hl_kernel *none, hl_kernel *kernel)
{
    (void)none;
    HL_TRY(hl_kernel_bind_globals(kernel));
    return kernel->source->bundle ? hl_bundle_bind(kernel->source->bundle, kernel) : HL_OK;
}

/* Takes over one reference to `source`. */
static hl_status create(hl_source *source, hl_status (*fill)(const hl_kernel *original, hl_kernel *made),
                        const hl_kernel *original, hl_kernel **kernel)
{
    hl_kernel *made = hl_memory_zeroed(sizeof *made);
    if (!made) {
        hl_source_release(source);
        return HL_ERROR_MEMORY;
    }
    made->source = source;
    made->generation = hl_generation;
    made->params = source->unit->params;
    made->param_count = source->param_count;
    made->changes = HL_MOVED | HL_RESIZED;
    hl_status status = allocate_slots(made);
    if (status == HL_OK)
        status = fill(original, made);
    if (status == HL_OK)
        *kernel = made;
    else
        hl_kernel_close(made);
    return status;
}

static hl_status open_kernel(const hl_origin *origin, bool complete, const hl_options *options, hl_kernel **kernel)
{
    if (kernel)
        *kernel = NULL;
    if (!complete || !kernel)
        return hl_fail(HL_ERROR_USAGE, "opening needs a source, and a place for the kernel");
    hl_source *source;
    HL_TRY(hl_source_open(origin, options ? options : &(hl_options){0}, &source));
    return create(source, bind_initial, NULL, kernel);
}

hl_status hl_kernel_open(const char *path, const hl_options *options, hl_kernel **kernel)
{
    return open_kernel(&(hl_origin){.name = path, .is_bundle = hl_is_bundle(path)}, path != NULL, options, kernel);
}

hl_status hl_kernel_open_source(const char *name, const char *source, const hl_options *options, hl_kernel **kernel)
{
    return open_kernel(&(hl_origin){.name = name ? name : "source.c", .data = source}, source != NULL, options, kernel);
}

hl_status hl_kernel_open_bundle(const char *name, const void *data, size_t bytes, const hl_options *options,
                                hl_kernel **kernel)
{
    return open_kernel(&(hl_origin){name ? name : "the bundle", data, bytes, true}, data != NULL, options, kernel);
}

hl_status hl_kernel_copy_bindings(hl_kernel *kernel, hl_kernel **copy)
{
    kernel->source->references++;
    return create(kernel->source, copy_unprepared, kernel, copy);
}

hl_status hl_kernel_clone(hl_kernel *kernel, hl_kernel **clone)
{
    if (!clone)
        return hl_fail(HL_ERROR_USAGE, "cloning needs a place for the clone");
    *clone = NULL;
    HL_TRY(hl_kernel_enter(kernel));
    kernel->source->references++;
    return hl_kernel_leave(kernel, create(kernel->source, copy_kernel, kernel, clone));
}

hl_status hl_kernel_rest(hl_kernel *kernel)
{
    HL_TRY(hl_kernel_enter(kernel));
    if (kernel->active)
        hl_variant_rest(kernel->active);
    return hl_kernel_leave(kernel, HL_OK);
}

const hl_function *hl_kernel_function(const hl_kernel *kernel)
{
    return kernel ? &kernel->source->function : NULL;
}

hl_route hl_kernel_route(const hl_kernel *kernel)
{
    return !kernel ? HL_ROUTE_AUTO : kernel->active ? kernel->active->runner.route : kernel->route;
}

hl_route_report hl_kernel_route_report(const hl_kernel *kernel, hl_route route)
{
    if (route == HL_ROUTE_AUTO)
        route = hl_kernel_route(kernel);
    return kernel && (unsigned)route < HL_ROUTE_COUNT ? kernel->reports[route] : (hl_route_report){0};
}

hl_plan hl_kernel_plan(const hl_kernel *kernel)
{
    if (!kernel || !kernel->active)
        return (hl_plan){0};
    return (hl_plan){kernel->active->bands, (size_t)kernel->active->band_count, kernel->cached, kernel->set_aside};
}

hl_traffic hl_kernel_traffic(const hl_kernel *kernel)
{
    const hl_runner *runner = kernel && kernel->active ? &kernel->active->runner : NULL;
    return runner && runner->instance && runner->row->traffic ? runner->row->traffic(runner->instance)
                                                              : (hl_traffic){0};
}

hl_team_time hl_kernel_team_time(const hl_kernel *kernel)
{
    const hl_runner *runner = kernel && kernel->active ? &kernel->active->runner : NULL;
    return runner && runner->row == &hl_original_route ? hl_original_team_time(runner->instance) : (hl_team_time){0};
}

const hl_loop_report *hl_kernel_loops(const hl_kernel *kernel, size_t *count)
{
    const hl_program *program = !kernel ? NULL : kernel->active ? kernel->active->program : kernel->source->program;
    if (count)
        *count = program ? program->loop_count : 0;
    return program ? program->loops : NULL;
}
