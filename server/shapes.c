#include "shapes.h"

#include "problem.h"
#include "text.h"

#include <inttypes.h>

static size_t element_count(const hl_arg *arg)
{
    return hl_wire_array_bytes(arg, 1);
}

static const char *shape_text(const hl_arg *arg)
{
    array described = {.type = arg->type, .rank = arg->rank};
    memcpy(described.shape, arg->shape, sizeof arg->shape);
    return array_shape_text(&described);
}

/* ---- Each argument alone ---- */

/* The compiler takes a bool for 0 or 1, and leaves out the checks that this makes needless. */
static bool check_bools(const port *input, const hl_arg *arg)
{
    const array element = array_like(input->param);
    const size_t count = element_count(arg);
    for (size_t m = 0; m < array_member_count(&element); m++) {
        const hl_field member = array_member(&element, m);
        for (size_t i = 0; member.type == HL_BOOL && i < count * member.count; i++) {
            const uint8_t *at = arg->data;
            if (at[i / member.count * element.element_size + member.offset + i % member.count] > 1)
                return REFUSE(HL_WIRE_ARGUMENT, "'%s' holds a bool that is neither 0 nor 1", input->param->name);
        }
    }
    return true;
}

static bool take_single(const port *input, hl_arg *arg)
{
    if (!arg->data && !arg->rank)
        return true;
    if (!arg->data || element_count(arg) != 1)
        return REFUSE(HL_WIRE_ARGUMENT, "'%s' takes one value, and was given %s", input->param->name, shape_text(arg));
    arg->rank = 0;
    if (input->param->type != HL_STRUCT && arg->type != HL_STRUCT && !type_is_complex(arg->type))
        *arg = number_load(arg->type, arg->data);
    return true;
}

static bool take_array(const port *input, hl_arg *arg)
{
    const hl_param *param = input->param;
    if (arg->type != param->type)
        return REFUSE(HL_WIRE_ARGUMENT, "'%s' needs elements of %s, and was given %s", param->name,
                      hl_type_name(param->type), hl_type_name(arg->type));
    if (!arg->rank)
        *arg = hl_array(arg->type, arg->data, 1);
    return arg->data || input->starts_zeroed ||
           REFUSE(HL_WIRE_ARGUMENT, "'%s' is read, so it needs data as well as a shape", param->name);
}

static bool take(const port *input, hl_arg *arg)
{
    if (arg->type == HL_NONE)
        return true;
    if (!(input->param->rank ? take_array(input, arg) : take_single(input, arg)))
        return false;
    return !input->has_bools || !arg->data || arg->type != input->param->type || check_bools(input, arg);
}

/* ---- All together ---- */

static bool infer(model *served, bool with_arrays)
{
    memset(served->all, 0, served->task.function->param_count * sizeof *served->all);
    for (size_t i = 0; i < served->port_count; i++)
        if (with_arrays || served->ports[i].is_number)
            served->all[served->ports[i].position] = served->args[i];
    return library_agrees(hl_kernel_infer(served->task.kernel, served->all));
}

static bool ask_for(const model *served, const port *input)
{
    const hl_param *param = input->param;
    if (input->starts_zeroed)
        return REFUSE(HL_WIRE_ARGUMENT, "the length of '%s' does not follow from the other arguments; give its shape",
                      param->name);
    return REFUSE(HL_WIRE_ARGUMENT, "%s is missing its argument '%s' (%s%s)%s", served->name, param->name,
                  hl_type_name(param->type), param->rank ? " array" : "",
                  input->is_written ? ", which is written, but whose first contents may matter" : "");
}

/* Arrays are asked for before numbers, since they may determine them; outputs last, for the same reason. */
static bool fill_in(model *served)
{
    const port *missing[3] = {0};
    for (size_t i = served->port_count; i-- > 0;) {
        const port *input = &served->ports[i];
        const hl_arg *inferred = &served->all[input->position];
        if (served->args[i].type != HL_NONE)
            continue;
        if (input->may_be_null)
            served->args[i] = (hl_arg){.type = input->param->type, .rank = ABSENT_RANK};
        else if (inferred->type != HL_NONE && (input->is_number || input->starts_zeroed))
            served->args[i] = *inferred;
        else
            missing[input->starts_zeroed ? 2 : input->is_number] = input;
    }
    for (size_t i = 0; i < COUNT_OF(missing); i++)
        if (missing[i])
            return ask_for(served, missing[i]);
    return true;
}

static const char *sizes_text(const model *served)
{
    const hl_function *function = served->task.function;
    const char *list = "";
    for (size_t i = 0; i < function->param_count; i++)
        if (!function->params[i].rank && !type_is_floating(function->params[i].type) && served->all[i].type == HL_I64)
            list = text_join(list, ", ",
                             text_format("%s = %" PRId64, function->params[i].name, served->all[i].number.i64));
    return *list ? text_format(", with %s", list) : "";
}

/* The library lets an array be longer than it is declared. In a request that is a mistake. */
static bool check_lengths(const model *served)
{
    for (size_t i = 0; i < served->port_count; i++) {
        const port *input = &served->ports[i];
        const hl_arg *given = &served->args[i], *needed = &served->all[input->position];
        if (input->param->has_length && input->param->direction != HL_UNUSED && given->rank != ABSENT_RANK &&
            needed->type != HL_NONE && element_count(given) != element_count(needed))
            return REFUSE(HL_WIRE_ARGUMENT, "the sizes disagree: '%s' is %s, and needs to be %s%s", input->param->name,
                          shape_text(given), shape_text(needed), sizes_text(served));
    }
    return true;
}

static double value_of(const hl_arg *number)
{
    return number->type == HL_F64   ? number->number.f64
           : number->type == HL_U64 ? (double)number->number.u64
                                    : (double)number->number.i64;
}

/* A larger call could have everyone wait for a compiler. */
static bool check_largest(const model *served)
{
    for (size_t i = 0; served->largest && i < served->port_count; i++) {
        const hl_param *param = served->ports[i].param;
        const hl_arg *given = &served->args[i], *most = &served->largest[i];
        if (most->type != HL_NONE && !type_is_floating(param->type) && value_of(given) > value_of(most))
            return REFUSE(HL_WIRE_TOO_LARGE, "'%s' is %.0f, and the limit is %.0f (--largest)", param->name,
                          value_of(given), value_of(most));
    }
    return true;
}

/* ---- Remembering the last request ---- */

static bool is_like(const port *input, const hl_arg *a, const hl_arg *b)
{
    if (a->type != b->type || a->rank != b->rank)
        return false;
    if (input->is_number)
        return type_is_floating(input->param->type) || a->type == HL_NONE || a->number.u64 == b->number.u64;
    return memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) == 0;
}

static bool is_like_last(const model *served)
{
    bool alike = served->has_last;
    for (size_t i = 0; alike && i < served->port_count; i++)
        alike = is_like(&served->ports[i], &served->args[i], &served->last_given[i]);
    return alike;
}

bool shapes_complete(model *served)
{
    for (size_t i = 0; i < served->port_count; i++)
        if (!take(&served->ports[i], &served->args[i]))
            return false;
    if (is_like_last(served)) {
        for (size_t i = 0; i < served->port_count; i++)
            if (served->args[i].type == HL_NONE)
                served->args[i] = served->last_completed[i];
        return true;
    }
    const size_t bytes = served->port_count * sizeof *served->args;
    memcpy(served->last_given, served->args, bytes);
    served->has_last = infer(served, true) && fill_in(served) && infer(served, false) && check_lengths(served) &&
                       check_largest(served);
    memcpy(served->last_completed, served->args, bytes);
    return served->has_last;
}
