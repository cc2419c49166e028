#include "api/array.h"

#include "api/number.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Past any address space, and small enough that sums of sizes cannot overflow. */
#define MAX_BYTES ((size_t)1 << 56)

static bool multiply(size_t *product, size_t factor)
{
    return !__builtin_mul_overflow(*product, factor, product) && *product <= MAX_BYTES;
}

hl_status hl_array_check_rank(const hl_param *param, const hl_arg *arg)
{
    if (arg->rank < 0 || arg->rank > HL_MAX_RANK)
        return hl_fail(HL_ERROR_ARGUMENT, "'%s' has rank %d, and the limit is %d", param->name, arg->rank, HL_MAX_RANK);
    return HL_OK;
}

hl_status hl_array_shape(const hl_param *param, const hl_arg *arg, hl_shape *shape)
{
    const char *type = hl_type_name(param->type);
    if (arg->rank == 0 && !arg->data)
        return hl_fail(HL_ERROR_ARGUMENT, "'%s' needs %s of %s, and was given %s", param->name,
                       param->rank ? "an array" : "one element", type, hl_arg_is_number(arg) ? "a number" : "nothing");
    HL_TRY(hl_array_check_rank(param, arg));
    if (arg->data && arg->type != param->type)
        return hl_fail(HL_ERROR_ARGUMENT, "'%s' needs elements of %s, and was given %s", param->name, type,
                       hl_type_name(arg->type));
    *shape = (hl_shape){.rank = arg->rank, .bytes = param->element_size};
    for (int axis = 0; axis < arg->rank; axis++) {
        shape->extents[axis] = arg->shape[axis];
        if (!multiply(&shape->bytes, arg->shape[axis]))
            return hl_fail(HL_ERROR_ARGUMENT, "the size of the array given for '%s' overflows", param->name);
    }
    return HL_OK;
}

hl_status hl_array_copy_element(const hl_param *param, const hl_arg *arg, void *element)
{
    if (param->type != HL_STRUCT && hl_arg_is_number(arg)) {
        const hl_type real = param->type == HL_C64 ? HL_F32 : param->type == HL_C128 ? HL_F64 : param->type;
        uint64_t bits;
        HL_TRY(hl_number_convert(&(hl_param){.name = param->name, .type = real}, arg, &bits));
        memcpy(memset(element, 0, param->element_size), &bits, hl_type_size(real));
        return HL_OK;
    }
    hl_shape shape;
    HL_TRY(hl_array_shape(param, arg, &shape));
    if (!arg->data || shape.bytes != param->element_size)
        return hl_fail(HL_ERROR_ARGUMENT, "'%s' is passed by value, and needs exactly one element", param->name);
    memmove(element, arg->data, param->element_size);
    return HL_OK;
}

bool hl_expression_reads(const ir_expr *e, int slot)
{
    if (!e)
        return false;
    if (e->op == IR_ARGUMENT || e->op == IR_BYTES)
        return e->slot == slot;
    for (int i = 0; i < e->count; i++)
        if (hl_expression_reads(e->operands[i], slot))
            return true;
    return false;
}

bool hl_array_depends_on(const hl_unit_param *array, int slot)
{
    for (int axis = 0; axis < array->about.rank; axis++)
        if (hl_expression_reads(array->dims[axis], slot))
            return true;
    return false;
}

int hl_array_counter(const hl_unit_param *array)
{
    const ir_expr *length = array->about.rank == 1 && array->about.element_size <= UINT16_MAX ? array->dims[0] : NULL;
    if (length && length->op == IR_CONVERT)
        length = length->operands[0];
    return length && length->op == IR_ARGUMENT && ir_is_integer(length->type) ? length->slot : -1;
}

/* Ends the error with the numbers that gave an array its size. */
__attribute__((cold)) static hl_status blame_numbers(const hl_unit *unit, int slot, const hl_value *values)
{
    const hl_unit_param *array = &unit->params[slot];
    const char *separator = ", with";
    for (int number = 0; number < unit->param_count; number++) {
        if (!hl_array_depends_on(array, number))
            continue;
        const hl_param *about = &unit->params[number].about;
        const bool negative = about->type != HL_U64 && (int64_t)values[number].bits < 0;
        hl_set_error("%s%s %s = %s%" PRIu64, hl_last_error(), separator, about->name, negative ? "-" : "",
                     negative ? -values[number].bits : values[number].bits);
        separator = ",";
    }
    return HL_ERROR_ARGUMENT;
}

__attribute__((cold)) static hl_status refuse_size(const hl_unit *unit, int slot, const hl_value *values,
                                                   const char *fault)
{
    hl_set_error("the size of '%s' %s", unit->params[slot].about.name, fault);
    return blame_numbers(unit, slot, values);
}

hl_status hl_array_dimension(const hl_unit *unit, int slot, int axis, const hl_value *values, size_t *extent)
{
    int64_t value;
    if (!ir_evaluate(unit->params[slot].dims[axis], values, 1, &value))
        return refuse_size(unit, slot, values, "overflows or divides by zero");
    *extent = (size_t)value;
    return value < 0 ? refuse_size(unit, slot, values, "is negative") : HL_OK;
}

enum { SHAPE_TEXT_BYTES = HL_MAX_RANK * sizeof "[18446744073709551615]" };

static const char *spell_shape(const hl_shape *shape, bool outermost_is_free, char text[SHAPE_TEXT_BYTES])
{
    int length = snprintf(text, SHAPE_TEXT_BYTES, "%s", shape->rank == 0 ? "[1]" : outermost_is_free ? "[]" : "");
    for (int axis = outermost_is_free; axis < shape->rank; axis++)
        length += snprintf(text + length, SHAPE_TEXT_BYTES - (size_t)length, "[%zu]", shape->extents[axis]);
    return text;
}

__attribute__((cold)) static hl_status refuse_shape(const hl_unit *unit, int slot, const hl_shape *given,
                                                    const hl_shape *needed, const hl_value *values)
{
    const hl_unit_param *param = &unit->params[slot];
    char given_text[SHAPE_TEXT_BYTES], needed_text[SHAPE_TEXT_BYTES];
    hl_set_error("'%s' has shape %s, and needs %s", param->about.name, spell_shape(given, false, given_text),
                 spell_shape(needed, !param->dims[0], needed_text));
    return blame_numbers(unit, slot, values);
}

/* Where either is flat, only the number of elements counts. */
static bool rows_match(const hl_shape *given, const hl_shape *needed)
{
    if (given->rank <= 1 || needed->rank <= 1)
        return true;
    return given->rank == needed->rank &&
           memcmp(given->extents + 1, needed->extents + 1, (size_t)(given->rank - 1) * sizeof(size_t)) == 0;
}

hl_status hl_array_measure(const hl_unit *unit, int slot, const hl_shape *shape, const hl_value *values,
                           uint64_t *bytes)
{
    const hl_unit_param *param = &unit->params[slot];
    const bool bare = param->about.rank > 0 && !param->dims[0];
    hl_shape needed;
    needed.extents[0] = 0;
    needed.rank = param->about.rank;
    needed.bytes = param->about.element_size;
    for (int axis = bare; axis < needed.rank; axis++) {
        HL_TRY(hl_array_dimension(unit, slot, axis, values, &needed.extents[axis]));
        if (!multiply(&needed.bytes, needed.extents[axis]))
            return refuse_size(unit, slot, values, "overflows");
    }
    if (shape->rank == HL_UNSIZED) {
        *bytes = bare ? HL_UNKNOWN_BYTES : needed.bytes;
        return HL_OK;
    }
    if (!rows_match(shape, &needed) || (!bare && shape->bytes < needed.bytes))
        return refuse_shape(unit, slot, shape, &needed, values);
    *bytes = bare ? shape->bytes : needed.bytes;
    return HL_OK;
}
