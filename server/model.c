#include "model.h"

#include "text.h"

/* Sizes with which to ask the library how shapes depend on numbers. Every integer type holds them. */
enum { SMALL_SIZE = 24, LARGE_SIZE = 48 };

static const double LATE_MEASURING_SECONDS = 0.2;

/* ---- What the signature says about shapes ---- */

static bool is_integer(const argument *arg)
{
    return argument_is_number(arg) && !type_is_floating(arg->param.type) && arg->param.type != HL_BOOL;
}

static hl_arg *no_args(const job *task)
{
    return kept_allocate(task->function->param_count, sizeof(hl_arg));
}

/* Every parameter, with `size` for the integers that the bound arguments leave open. */
static hl_arg *shapes_at(const job *task, int size)
{
    hl_arg *all = no_args(task);
    hl_kernel_infer(task->kernel, all);
    for (size_t i = 0; i < task->function->param_count; i++)
        if (is_integer(&task->arguments[i]) && all[i].type == HL_NONE)
            all[i] = hl_int(size);
    hl_kernel_infer(task->kernel, all);
    return all;
}

static void find_extents(model *served)
{
    const job *task = &served->task;
    const hl_arg *small = shapes_at(task, SMALL_SIZE), *large = shapes_at(task, LARGE_SIZE);
    hl_arg *inputs = no_args(task);
    port *end = served->ports + served->port_count;
    for (port *input = served->ports; input < end; input++) {
        const hl_arg *a = &small[input->position], *b = &large[input->position];
        for (int axis = 0; axis < input->param->rank && axis < HL_MAX_RANK; axis++) {
            const bool is_fixed = a->type != HL_NONE && b->type != HL_NONE && a->shape[axis] == b->shape[axis];
            input->extents[axis] = is_fixed ? (int64_t)a->shape[axis] : -1;
        }
        if (input->param->rank && !port_is_optional(input))
            inputs[input->position] = *a;
    }
    hl_kernel_infer(task->kernel, inputs);
    for (port *input = served->ports; input < end; input++)
        input->follows_from_shapes = input->is_number && inputs[input->position].type != HL_NONE;
}

/* ---- Loading ---- */

static bool has_bools(const hl_param *param)
{
    const array element = array_like(param);
    for (size_t i = 0; i < array_member_count(&element); i++)
        if (array_member(&element, i).type == HL_BOOL)
            return true;
    return false;
}

static void list_ports(model *served)
{
    const job *task = &served->task;
    served->ports = kept_allocate(task->arg_count, sizeof *served->ports);
    for (size_t i = 0; i < task->function->param_count; i++) {
        const argument *arg = &task->arguments[i];
        if (arg->bound)
            continue;
        const hl_direction direction = job_direction(task, arg);
        const bool is_written = arg->param.rank && direction & HL_OUT;
        served->ports[served->port_count++] =
            (port){.param = &arg->param,
                   .position = i,
                   .direction = direction,
                   .is_number = argument_is_number(arg),
                   .is_written = is_written,
                   .starts_zeroed = is_written && (arg->param.direction == HL_OUT || arg->origin == FROM_ZEROS),
                   .may_be_null = arg->origin == FROM_NULL || (arg->param.rank && arg->param.direction == HL_UNUSED),
                   .has_bools = has_bools(&arg->param)};
    }
    served->args = no_args(task);
    served->last_given = no_args(task);
    served->last_completed = no_args(task);
    served->all = no_args(task);
}

static unsigned find_device_routes(const hl_kernel *kernel)
{
    const hl_plan plan = hl_kernel_plan(kernel);
    unsigned routes = 0;
    for (size_t i = 0; i < plan.band_count; i++)
        routes |= 1U << plan.bands[i].route;
    return routes & ~(1U << HL_ROUTE_SERIAL | 1U << HL_ROUTE_THREADS);
}

const char *model_lost_device(const model *served)
{
    const hl_kernel *kernel = served->task.kernel;
    if (!served->device_routes || find_device_routes(kernel))
        return NULL;
    for (hl_route route = 0; route < HL_ROUTE_COUNT; route++)
        if (served->device_routes & 1U << route && hl_kernel_route_report(kernel, route).declined)
            return hl_kernel_route_report(kernel, route).declined;
    return NULL;
}

/* CPU code is compiled once, but for each pattern of NULLs. GPU code is compiled again for a larger call. */
static void note_prepared(model *served)
{
    served->is_prepared = true;
    served->device_routes = find_device_routes(served->task.kernel);
    served->may_compile = served->device_routes;
    for (size_t i = 0; i < served->port_count; i++)
        served->may_compile |= served->ports[i].may_be_null;
}

static bool has_sample(const job *task)
{
    for (size_t i = 0; i < task->arg_count; i++)
        if (task->args[i].type == HL_NONE)
            return false;
    return true;
}

static statefulness find_state(const job *task)
{
    if (task->function->fallback)
        return OPAQUE;
    if (job_has_state(task))
        return STATEFUL;
    bool is_hidden = task->function->global_count && job_takes_null(task);
    for (const argument *arg = task->arguments; arg < task->arguments + task->count; arg++)
        is_hidden |= arg->bound && arg->origin != FROM_NULL && job_direction(task, arg) == HL_INOUT;
    return is_hidden ? OPAQUE : STATELESS;
}

static bool load(const options *parsed, model *served)
{
    job *task = &served->task;
    if (!job_open(parsed, parsed->library.route, task))
        return false;
    served->name = task->function->name;
    served->state = find_state(task);
    list_ports(served);
    if (!job_bind(task, task->kernel))
        return false;
    find_extents(served);
    if (!job_largest(task, &served->largest))
        return false;
    if (served->largest && !has_sample(task))
        return FAIL(STATUS_USAGE, "--largest needs a sample call of %s; give its unbound numbers too", served->name);
    if (has_sample(task)) {
        if (!job_prepare(task, task->kernel))
            return false;
        note_prepared(served);
    }
    /* The library has its own copy of the weights. */
    for (size_t i = 0; i < task->count; i++)
        array_free(&task->arguments[i].values);
    return true;
}

bool model_open(const options *parsed, board_kernel *entry, model *opened)
{
    *opened = (model){.entry = entry, .may_compile = true};
    if (!load(parsed, opened))
        return failure_status() == STATUS_DECLINED && fail_declined(parsed->library.route, failure_message());
    snprintf(entry->name, sizeof entry->name, "%s", opened->name);
    entry->route = hl_kernel_route(opened->task.kernel);
    entry->has_state = opened->state == STATEFUL;
    return true;
}

void model_close(model *served)
{
    job_close(&served->task);
}

hl_status model_prepare_late(model *served)
{
    const hl_hints hints = {.rate_hz = served->task.options->rate_hz, .seconds = LATE_MEASURING_SECONDS};
    const hl_status status = hl_kernel_prepare(served->task.kernel, served->args, served->port_count, &hints);
    if (status == HL_OK)
        note_prepared(served);
    return status;
}
