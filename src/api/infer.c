/* Sizes from shapes, and shapes from sizes. */
#include "api/kernel.h"
#include "api/number.h"
#include "route/binding.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct inference {
    const hl_kernel *kernel;
    hl_arg *args;
    hl_value *values;
    bool *known;      /* for each slot: its number */
    hl_shape *shapes; /* for each argument; HL_UNSIZED where there is none */
    bool *solved;     /* for each slot: its number came from a shape */
    bool *given;      /* for each slot: the caller has it in `args` */
    bool strict;
} inference;

/* The product of `count` dimensions is `extent`. */
typedef struct equation {
    const ir_expr *const *dims;
    int count;
    int64_t extent;
} equation;

enum { NONE_UNKNOWN = -1, MANY_UNKNOWN = -2 };

/* The slot of the one number that the expressions still need. */
static int find_unknown(const inference *in, const ir_expr *const *expressions, int count)
{
    int unknown = NONE_UNKNOWN;
    for (int slot = 0; slot < in->kernel->param_count; slot++)
        for (int i = 0; i < count && !in->known[slot] && unknown != slot; i++)
            if (hl_expression_reads(expressions[i], slot)) {
                if (unknown != NONE_UNKNOWN)
                    return MANY_UNKNOWN;
                unknown = slot;
            }
    return unknown;
}

/* What overflows is larger than any extent. */
static int64_t product_at(const inference *in, const equation *e, int slot, int64_t number)
{
    in->values[slot].bits = (uint64_t)number;
    int64_t product = 1, factor;
    for (int i = 0; i < e->count; i++)
        if (!ir_evaluate(e->dims[i], in->values, 1, &factor) || __builtin_mul_overflow(product, factor, &product))
            return INT64_MAX;
    return product;
}

static bool gets_there(const inference *in, const equation *e, int slot, int64_t number, bool rising)
{
    const int64_t product = product_at(in, e, slot, number);
    return rising ? product >= e->extent : product <= e->extent;
}

/* Finds the first number from 0 at which the product reaches the extent, and accepts it if only it gives exactly that.
 */
static bool solve_monotonic(const inference *in, const equation *e, int slot, bool rising, int64_t *number)
{
    int64_t low = 0, high = 1;
    for (; high < INT64_C(1) << 56 && !gets_there(in, e, slot, high, rising); high *= 2)
        low = high + 1;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (gets_there(in, e, slot, middle, rising) && (middle > 0 || product_at(in, e, slot, 0) == e->extent))
            high = middle;
        else
            low = middle + 1;
    }
    *number = low;
    return product_at(in, e, slot, low + 1) != e->extent && product_at(in, e, slot, low) == e->extent;
}

/* As in x[n], which needs no search. */
static bool is_one_number(const equation *e)
{
    const ir_expr *dim = e->dims[0]->op == IR_CONVERT ? e->dims[0]->operands[0] : e->dims[0];
    return e->count == 1 && dim->op == IR_ARGUMENT && ir_is_integer(dim->type);
}

static bool solve(inference *in, const equation *e)
{
    const int slot = find_unknown(in, e->dims, e->count);
    int64_t number = e->extent;
    if (slot < 0 || !(is_one_number(e) || solve_monotonic(in, e, slot, true, &number) ||
                      solve_monotonic(in, e, slot, false, &number)))
        return false;
    in->values[slot].bits = (uint64_t)number;
    in->args[slot] = hl_int(number);
    return in->known[slot] = in->solved[slot] = true;
}

static bool solve_array(inference *in, int slot, bool outermost)
{
    const hl_unit_param *param = &in->kernel->params[slot];
    const hl_shape *shape = &in->shapes[slot];
    const int rank = param->about.rank;
    if (rank == 0 || shape->rank == HL_UNSIZED || (outermost && !param->dims[0]))
        return false;
    if (shape->rank != rank)
        return outermost && (rank == 1 || shape->rank <= 1) &&
               solve(in, &(equation){param->dims, rank, (int64_t)(shape->bytes / param->about.element_size)});
    for (int axis = !outermost; axis < (outermost ? 1 : rank); axis++)
        if (solve(in, &(equation){&param->dims[axis], 1, (int64_t)shape->extents[axis]}))
            return true;
    return false;
}

/* Inner dimensions come first, since they must match exactly. */
static bool solve_one(inference *in)
{
    for (int outermost = 0; outermost <= 1; outermost++)
        for (int slot = 0; slot < in->kernel->source->unit->argument_count; slot++)
            if (solve_array(in, slot, outermost))
                return true;
    return false;
}

static hl_status complete_array(const inference *in, int slot)
{
    const hl_source *source = in->kernel->source;
    const hl_unit_param *param = &in->kernel->params[slot];
    const bool bare = !param->dims[0];
    const ir_expr *reach = bare && source->program ? source->program->slots[slot].reach : NULL;
    if (find_unknown(in, param->dims, param->about.rank) != NONE_UNKNOWN ||
        (bare && (!reach || find_unknown(in, &reach, 1) != NONE_UNKNOWN)))
        return HL_OK;

    hl_arg array = {.type = param->about.type, .rank = param->about.rank};
    uint64_t total;
    HL_TRY(hl_array_measure(source->unit, slot, &(hl_shape){.rank = HL_UNSIZED}, in->values, &total));
    size_t row = param->about.element_size;
    for (int axis = bare; axis < array.rank; axis++) {
        HL_TRY(hl_array_dimension(source->unit, slot, axis, in->values, &array.shape[axis]));
        row *= array.shape[axis];
    }
    if (bare) {
        uint64_t bytes;
        if (!hl_slot_reach(&source->program->slots[slot], in->values, &bytes))
            return HL_OK;
        array.shape[0] = row > 0 ? (bytes + row - 1) / row : 0;
    }
    in->args[slot] = array;
    return HL_OK;
}

static hl_status take_slot(inference *in, int slot)
{
    const hl_kernel *kernel = in->kernel;
    const hl_unit_param *param = &kernel->params[slot];
    hl_arg *arg = param->role == HL_ROLE_ARGUMENT ? &in->args[slot] : NULL;
    const bool given = arg && arg->type != HL_NONE, bound = kernel->operands[slot].bound;
    in->given[slot] = given;
    in->shapes[slot].rank = HL_UNSIZED;
    if (param->about.rank > 0 && given && (arg->data || arg->rank == 0 || arg->shape[0] > 0))
        return hl_array_shape(&param->about, arg, &in->shapes[slot]);
    if (param->about.rank > 0 && !given && bound)
        in->shapes[slot] = kernel->operands[slot].shape;
    if (param->in_memory)
        return HL_OK;
    in->known[slot] = given || bound;
    in->values[slot] = kernel->given[slot];
    if (given)
        return hl_number_convert(&param->about, arg, &in->values[slot].bits);
    if (arg && bound && hl_type_is_integer(param->about.type))
        *arg = hl_number_as_arg(param->about.type, in->values[slot].bits);
    return HL_OK;
}

/* Adds to the error what one array makes of a number. */
static void blame_array(const inference *in, int slot, int64_t number)
{
    const hl_param *param = &in->kernel->params[slot].about;
    hl_set_error("%s %s is %s[", hl_last_error(), param->name, hl_type_name(param->type));
    for (int axis = 0; axis < in->shapes[slot].rank; axis++)
        hl_set_error("%s%s%zu", hl_last_error(), axis ? ", " : "", in->shapes[slot].extents[axis]);
    hl_set_error("%s], which makes it %" PRId64, hl_last_error(), number);
}

/* An array may be longer than the function needs, but only when the caller has said how much of it to use. */
static hl_status check_agreement(inference *in, int number)
{
    const hl_value taken = in->values[number];
    int first = -1;
    int64_t value = 0;
    for (int slot = 0; slot < in->kernel->source->unit->argument_count; slot++) {
        in->known[number] = false;
        if (!solve_array(in, slot, false) && !solve_array(in, slot, true))
            continue;
        if (first >= 0 && in->args[number].number.i64 != value) {
            hl_set_error("the shapes disagree about %s:", in->kernel->params[number].about.name);
            blame_array(in, first, value);
            hl_set_error("%s, and", hl_last_error());
            blame_array(in, slot, in->args[number].number.i64);
            return HL_ERROR_ARGUMENT;
        }
        first = first < 0 ? slot : first;
        value = in->args[number].number.i64;
    }
    in->known[number] = true;
    in->values[number] = taken;
    return HL_OK;
}

/* A global counts, since the caller may be about to set it. */
static bool has_chosen_size(const inference *in, const hl_unit_param *array)
{
    for (int slot = 0; slot < in->kernel->param_count; slot++)
        if ((in->given[slot] || in->kernel->params[slot].role == HL_ROLE_GLOBAL) &&
            !in->kernel->params[slot].in_memory && hl_array_depends_on(array, slot))
            return true;
    return false;
}

/* Likewise where the size is a constant or is bound: the caller has not said to use only the start. */
static hl_status check_whole(const inference *in, int slot)
{
    const hl_unit_param *param = &in->kernel->params[slot];
    const hl_binding *former = in->kernel->operands[slot].binding;
    const hl_shape *shape = &in->shapes[slot];
    if (!in->given[slot] || shape->rank == HL_UNSIZED || !param->dims[0] || (former && former->bytes == shape->bytes) ||
        has_chosen_size(in, param) || find_unknown(in, param->dims, param->about.rank) != NONE_UNKNOWN)
        return HL_OK;
    uint64_t bytes;
    HL_TRY(hl_array_measure(in->kernel->source->unit, slot, shape, in->values, &bytes));
    if (bytes == shape->bytes)
        return HL_OK;
    const size_t element = param->about.element_size;
    hl_set_error("'%s' has %zu elements, and only %" PRIu64 " would be used", param->about.name, shape->bytes / element,
                 bytes / element);
    for (int number = 0; number < in->kernel->param_count; number++)
        if (hl_array_depends_on(param, number))
            hl_set_error("%s, with %s = %" PRId64, hl_last_error(), in->kernel->params[number].about.name,
                         (int64_t)in->values[number].bits);
    return HL_ERROR_ARGUMENT;
}

static hl_status infer(inference *in)
{
    const hl_kernel *kernel = in->kernel;
    for (int slot = 0; slot < kernel->param_count; slot++)
        HL_TRY(take_slot(in, slot));
    while (solve_one(in))
        continue;
    for (int slot = 0; slot < kernel->source->unit->argument_count; slot++) {
        const hl_unit_param *param = &kernel->params[slot];
        if (!param->in_memory && in->args[slot].type != HL_NONE)
            HL_TRY(hl_number_convert(&param->about, &in->args[slot], &in->values[slot].bits));
    }
    for (int slot = 0; in->strict && slot < kernel->source->unit->argument_count; slot++)
        if (in->solved[slot])
            HL_TRY(check_agreement(in, slot));
    for (int slot = 0; in->strict && slot < kernel->source->unit->argument_count; slot++)
        HL_TRY(check_whole(in, slot));
    for (int slot = 0; slot < kernel->source->unit->argument_count; slot++)
        if (kernel->params[slot].about.rank > 0 && in->args[slot].type == HL_NONE)
            HL_TRY(complete_array(in, slot));
    return HL_OK;
}

static hl_status complete(const hl_kernel *kernel, hl_arg *args, bool strict)
{
    if (!kernel || (!args && kernel->source->unit->argument_count > 0))
        return hl_fail(HL_ERROR_USAGE, "hl_kernel_infer needs a kernel and its arguments");
    if (!args)
        return HL_OK;
    const size_t count = (size_t)kernel->param_count;
    inference in = {.kernel = kernel, .args = args, .strict = strict};
    /* One piece, since a call from Python comes here whenever its shapes change. */
    if (!(in.values = calloc(count, sizeof *in.values + sizeof *in.shapes + 3 * sizeof(bool))))
        return hl_fail(HL_ERROR_MEMORY, "out of memory for the sizes of %s", kernel->source->function.name);
    in.shapes = (hl_shape *)(in.values + count);
    in.known = (bool *)(in.shapes + count);
    in.solved = in.known + count;
    in.given = in.solved + count;
    const hl_status status = infer(&in);
    free(in.values);
    return status;
}

hl_status hl_kernel_infer(const hl_kernel *kernel, hl_arg *args)
{
    return complete(kernel, args, false);
}

hl_status hl_kernel_infer_strictly(const hl_kernel *kernel, hl_arg *args)
{
    return complete(kernel, args, true);
}
