/* Binding parameters, and reading them back. */
#include "api/bind.h"

#include "api/number.h"
#include "api/variant.h"
#include "route/binding.h"

#include <string.h>

static hl_status find_slot(const hl_kernel *kernel, const char *name, int *slot)
{
    if (!name)
        return hl_fail(HL_ERROR_USAGE, "the parameter's name is NULL");
    for (*slot = 0; *slot < kernel->param_count; ++*slot) {
        const hl_unit_param *param = &kernel->params[*slot];
        if (param->role != HL_ROLE_RESULT && param->about.name && strcmp(param->about.name, name) == 0)
            return HL_OK;
    }
    const hl_function *function = &kernel->source->function;
    if (function->fallback)
        return hl_fail(
            HL_ERROR_ARGUMENT,
            "%s has no parameter '%s', and its globals are out of reach as it runs from the original file (%s)",
            function->name, name, function->fallback);
    return hl_fail(HL_ERROR_ARGUMENT, "%s has no parameter '%s', and uses no such global", function->name, name);
}

/* The code depends on which parameters are bound, on bound numbers, and on which bound arrays are NULL. The original
 * file depends on none of that, and must stay loaded for the sake of its globals. */
static hl_status respecialise(hl_kernel *kernel, int slot)
{
    if (kernel->source->program)
        HL_TRY(hl_kernel_unprepare(kernel));
    kernel->operands[slot].bound = true;
    kernel->changes = HL_MOVED | HL_RESIZED;
    hl_kernel_list_slots(kernel);
    return HL_OK;
}

static hl_status bind_number(hl_kernel *kernel, int slot, uint64_t bits)
{
    if (!kernel->operands[slot].bound || kernel->given[slot].bits != bits)
        HL_TRY(respecialise(kernel, slot));
    kernel->given[slot].bits = kernel->values[slot].bits = bits;
    return HL_OK;
}

static void find_extremes(hl_kernel *kernel, int slot, const hl_binding *binding)
{
    const hl_program *program = kernel->source->program;
    const hl_param *param = &kernel->params[slot].about;
    hl_operand *operand = &kernel->operands[slot];
    operand->has_extremes = binding && program && hl_type_is_integer(param->type) && param->type != HL_BOOL &&
                            program->slots[slot].steers && program->slots[slot].direction == HL_IN &&
                            !kernel->source->function.params[slot].may_be_written;
    if (operand->has_extremes)
        hl_number_extremes(param->type, binding->data, binding->bytes / param->element_size, operand->extremes);
}

/* Takes over `binding`, which is NULL for an absent array. */
static hl_status install(hl_kernel *kernel, int slot, const hl_shape *shape, hl_binding *binding)
{
    hl_operand *operand = &kernel->operands[slot];
    if (!operand->bound || !binding != !operand->binding) {
        const hl_status status = respecialise(kernel, slot);
        if (status != HL_OK) {
            hl_binding_release(binding);
            return status;
        }
    }
    operand->shape = *shape;
    find_extremes(kernel, slot, binding);
    kernel->changes = HL_MOVED | HL_RESIZED;
    kernel->given[slot].bytes = kernel->values[slot].bytes = binding ? binding->bytes : 0;
    operand->is_lost = false;
    if (binding) {
        hl_state_replace(kernel, slot, binding);
        return HL_OK;
    }
    hl_binding_release(operand->binding);
    operand->binding = NULL;
    operand->is_state = false;
    kernel->given[slot].data = NULL;
    return HL_OK;
}

static hl_status bind_element(hl_kernel *kernel, int slot, const hl_arg *value)
{
    const hl_param *param = &kernel->params[slot].about;
    hl_binding *binding;
    HL_TRY(hl_binding_create(NULL, param->element_size, &binding));
    const hl_status status = hl_array_copy_element(param, value, binding->data);
    if (status == HL_OK)
        return install(kernel, slot, &(hl_shape){.bytes = param->element_size}, binding);
    hl_binding_release(binding);
    return status;
}

static hl_status bind_array(hl_kernel *kernel, int slot, const hl_arg *value)
{
    const hl_unit_param *param = &kernel->params[slot];
    hl_shape shape;
    HL_TRY(hl_array_shape(&param->about, value, &shape));
    if (param->role == HL_ROLE_GLOBAL) {
        uint64_t bytes;
        HL_TRY(hl_array_measure(kernel->source->unit, slot, &shape, kernel->given, &bytes));
        if (!value->data || shape.bytes != bytes)
            return hl_fail(HL_ERROR_ARGUMENT, "the global '%s' needs exactly %zu elements", param->about.name,
                           (size_t)bytes / param->about.element_size);
    }
    if (!value->data)
        return install(kernel, slot, &(hl_shape){.rank = HL_UNSIZED}, NULL);

    hl_binding *binding = kernel->operands[slot].binding;
    if (binding && binding->bytes == shape.bytes && hl_binding_is_private(binding))
        memcpy(binding->data, value->data, shape.bytes);
    else
        HL_TRY(hl_binding_create(value->data, shape.bytes, &binding));
    return install(kernel, slot, &shape, binding);
}

hl_status hl_slot_bind(hl_kernel *kernel, int slot, const hl_arg *value)
{
    const hl_unit_param *param = &kernel->params[slot];
    if (param->in_memory)
        return param->about.rank > 0 ? bind_array(kernel, slot, value) : bind_element(kernel, slot, value);
    uint64_t bits;
    HL_TRY(hl_number_convert(&param->about, value, &bits));
    return bind_number(kernel, slot, bits);
}

hl_status hl_kernel_bind(hl_kernel *kernel, const char *name, hl_arg value)
{
    HL_TRY(hl_kernel_enter(kernel));
    int slot;
    const hl_status status = find_slot(kernel, name, &slot);
    return hl_kernel_leave(kernel, status == HL_OK ? hl_slot_bind(kernel, slot, &value) : status);
}

int hl_slot_namesakes(const hl_kernel *kernel, int slot)
{
    int count = 0;
    for (int earlier = 0; earlier < slot; earlier++)
        count += strcmp(kernel->params[earlier].about.name, kernel->params[slot].about.name) == 0;
    return count;
}

static hl_status bind_global(hl_kernel *kernel, int slot)
{
    const hl_unit_param *param = &kernel->params[slot];
    if (!param->in_memory)
        return bind_number(kernel, slot, param->initial ? hl_number_load(param->about.type, param->initial) : 0);
    hl_shape shape = {.rank = HL_UNSIZED};
    uint64_t bytes;
    hl_binding *binding;
    HL_TRY(hl_array_measure(kernel->source->unit, slot, &shape, kernel->given, &bytes));
    HL_TRY(hl_binding_create(param->initial, bytes, &binding));
    return install(kernel, slot, &shape, binding);
}

hl_status hl_kernel_bind_globals(hl_kernel *kernel)
{
    hl_kernel_list_slots(kernel);
    for (int slot = 0; slot < kernel->param_count; slot++)
        if (kernel->params[slot].role == HL_ROLE_GLOBAL)
            HL_TRY(bind_global(kernel, slot));
    return HL_OK;
}

static hl_status read_by_name(const hl_kernel *kernel, const char *name, const hl_arg *into)
{
    int slot;
    HL_TRY(find_slot(kernel, name, &slot));
    const hl_unit_param *param = &kernel->params[slot];
    const hl_binding *binding = kernel->operands[slot].binding;
    if (!kernel->operands[slot].bound || (param->in_memory && !binding))
        return hl_fail(HL_ERROR_USAGE, "'%s' is not bound to anything that can be read", name);

    hl_shape shape;
    HL_TRY(hl_array_shape(&param->about, into, &shape));
    const size_t element = param->about.element_size, bytes = binding ? binding->bytes : element;
    if (bytes == 0)
        return HL_OK;
    if (!into->data || shape.bytes < bytes)
        return hl_fail(HL_ERROR_ARGUMENT, "'%s' has %zu elements, and there is room for %zu", name, bytes / element,
                       into->data ? shape.bytes / element : 0);
    HL_TRY(hl_state_fetch(kernel, slot));
    memcpy(into->data, binding ? binding->data : &kernel->given[slot].bits, bytes);
    return HL_OK;
}

hl_status hl_kernel_read(hl_kernel *kernel, const char *name, hl_arg into)
{
    HL_TRY(hl_kernel_enter(kernel));
    return hl_kernel_leave(kernel, read_by_name(kernel, name, &into));
}

static hl_arg bound_number(const hl_kernel *kernel, int slot)
{
    const hl_type type = kernel->params[slot].about.type;
    const union {
        uint64_t bits;
        float f32;
        double f64;
    } number = {kernel->given[slot].bits};
    if (hl_type_is_integer(type))
        return hl_number_as_arg(type, number.bits);
    return hl_real(type == HL_F32 ? number.f32 : number.f64);
}

hl_status hl_slot_binding(const hl_kernel *kernel, int slot, hl_arg *value)
{
    const hl_operand *operand = &kernel->operands[slot];
    const hl_unit_param *param = &kernel->params[slot];
    if (!operand->bound || !param->in_memory) {
        *value = operand->bound ? bound_number(kernel, slot) : (hl_arg){.type = HL_NONE};
        return HL_OK;
    }
    *value = hl_array(param->about.type, NULL, 0);
    if (!operand->binding)
        return HL_OK;
    const bool is_declared = param->role == HL_ROLE_GLOBAL;
    value->rank = is_declared ? param->about.rank : operand->shape.rank;
    memcpy(value->shape, operand->shape.extents, sizeof value->shape);
    for (int axis = 0; is_declared && axis < value->rank; axis++)
        HL_TRY(hl_array_dimension(kernel->source->unit, slot, axis, kernel->given, &value->shape[axis]));
    value->data = operand->binding->data;
    return hl_state_fetch(kernel, slot);
}

hl_status hl_kernel_binding(hl_kernel *kernel, const char *name, hl_arg *value)
{
    if (!value)
        return hl_fail(HL_ERROR_USAGE, "hl_kernel_binding needs a place for the value");
    HL_TRY(hl_kernel_enter(kernel));
    int slot;
    const hl_status status = find_slot(kernel, name, &slot);
    return hl_kernel_leave(kernel, status == HL_OK ? hl_slot_binding(kernel, slot, value) : status);
}
