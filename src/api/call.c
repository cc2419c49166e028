/* Every way to call. An argument that is as it was in the last call costs one comparison. */
#include "api/call.h"

#include "api/layout.h"
#include "api/number.h"
#include "api/prepare.h"
#include "api/recover.h"

#include <stdio.h>
#include <string.h>

/* ---- Taking arguments ---- */

static inline void take_number(hl_kernel *kernel, int slot, uint64_t bits)
{
    if (kernel->given[slot].bits == bits)
        return;
    kernel->given[slot].bits = kernel->values[slot].bits = bits;
    if (kernel->operands[slot].gives_size)
        kernel->changes |= HL_RESIZED;
}

static inline void take_address(hl_kernel *kernel, int slot, uint64_t address)
{
    if (kernel->given[slot].bits == address)
        return;
    kernel->given[slot].bits = address;
    kernel->changes |= HL_MOVED;
}

static inline void take_unsized(hl_kernel *kernel, int slot, uint64_t address)
{
    take_address(kernel, slot, address);
    if (kernel->operands[slot].shape.rank == HL_UNSIZED)
        return;
    kernel->operands[slot].shape.rank = HL_UNSIZED;
    kernel->changes |= HL_RESIZED;
}

static inline bool has_shape(const hl_arg *arg, const hl_shape *shape)
{
    bool same = arg->rank == shape->rank && arg->rank > 0;
    for (int axis = 0; same && axis < arg->rank; axis++)
        same = arg->shape[axis] == shape->extents[axis];
    return same;
}

static inline hl_status take_array(hl_kernel *kernel, int slot, const hl_arg *arg)
{
    const hl_param *param = &kernel->params[slot].about;
    if (!arg->data && arg->rank > 0) {
        take_unsized(kernel, slot, 0);
        return HL_OK;
    }
    if (arg->type != param->type || !has_shape(arg, &kernel->operands[slot].shape)) {
        kernel->changes |= HL_RESIZED;
        hl_shape shape;
        HL_TRY(hl_array_shape(param, arg, &shape));
        kernel->operands[slot].shape = shape;
    }
    take_address(kernel, slot, (uintptr_t)arg->data);
    return HL_OK;
}

__attribute__((cold)) static hl_status refuse_count(const hl_kernel *kernel, size_t count)
{
    hl_set_error("%s was given %zu arguments, and takes %d", kernel->source->function.name, count,
                 kernel->unbound_count);
    for (int i = 0; i < kernel->unbound_count; i++)
        hl_set_error("%s%s %s", hl_last_error(), i ? "," : ":", kernel->params[kernel->unbound[i]].about.name);
    return HL_ERROR_ARGUMENT;
}

static hl_status take_arguments(hl_kernel *kernel, const hl_arg *args, size_t count)
{
    if (count != (size_t)kernel->unbound_count || (count > 0 && !args))
        return refuse_count(kernel, args ? count : 0);
    for (size_t i = 0; i < count; i++) {
        const int slot = kernel->unbound[i];
        const hl_unit_param *param = &kernel->params[slot];
        if (!param->in_memory) {
            uint64_t bits;
            HL_TRY(hl_number_convert(&param->about, &args[i], &bits));
            take_number(kernel, slot, bits);
        } else if (param->about.rank > 0) {
            HL_TRY(take_array(kernel, slot, &args[i]));
        } else {
            HL_TRY(hl_array_copy_element(&param->about, &args[i], kernel->operands[slot].element));
        }
    }
    return HL_OK;
}

hl_status hl_call_take(hl_kernel *kernel, const hl_arg *args, size_t count)
{
    return take_arguments(kernel, args, count);
}

static inline void take_words(hl_kernel *kernel, const uint64_t *words)
{
    for (int i = 0; i < kernel->unbound_count; i++) {
        const int slot = kernel->unbound[i];
        const hl_unit_param *param = &kernel->params[slot];
        if (!param->in_memory)
            take_number(kernel, slot, words[i]);
        else if (param->about.rank > 0)
            take_unsized(kernel, slot, words[i]);
        else
            memcpy(kernel->operands[slot].element, (hl_value){.bits = words[i]}.data, param->about.element_size);
    }
}

/* ---- Running ---- */

__attribute__((noinline)) static hl_status follow_changes(hl_kernel *kernel)
{
    if (kernel->route == HL_ROUTE_AUTO)
        return hl_prepare_for_call(kernel);
    if (kernel->changes & HL_RESIZED)
        HL_TRY(hl_layout_measure(kernel));
    kernel->changes = HL_MOVED | HL_RESIZED; /* a failure from here on leaves `values` half made */
    hl_variant *variant;
    HL_TRY(hl_layout_arrange(kernel, &variant));
    if (variant != kernel->active)
        HL_TRY(hl_variant_activate(kernel, variant));
    hl_variant_follow_size(kernel, variant);
    kernel->changes = 0;
    return HL_OK;
}

/* After this, `active` and `values` are ready. */
static inline hl_status settle(hl_kernel *kernel)
{
    if (kernel->changes == HL_MOVED && kernel->active == kernel->plain && hl_layout_move(kernel))
        kernel->changes = 0;
    return kernel->changes ? follow_changes(kernel) : HL_OK;
}

static inline hl_status deliver(const hl_kernel *kernel, void *result)
{
    const int slot = kernel->source->unit->result;
    if (result && slot >= 0)
        memcpy(result, kernel->operands[slot].element, kernel->params[slot].about.element_size);
    return HL_OK;
}

/* `status` is the route's. */
static inline hl_status or_recover(hl_kernel *kernel, hl_status status)
{
    return status == HL_OK ? HL_OK : hl_recover_call(kernel, status);
}

static inline hl_status run(hl_kernel *kernel, void *result)
{
    HL_TRY(settle(kernel));
    const hl_runner *runner = &kernel->active->runner;
    HL_TRY(or_recover(kernel, runner->row->call(runner->instance, kernel->values)));
    return deliver(kernel, result);
}

hl_status hl_kernel_call(hl_kernel *kernel, const hl_arg *args, size_t count, void *result)
{
    HL_TRY(hl_kernel_enter(kernel));
    const hl_status status = take_arguments(kernel, args, count);
    return hl_kernel_leave(kernel, status == HL_OK ? run(kernel, result) : status);
}

hl_status hl_call_typed(hl_kernel *kernel, uint64_t signature, const uint64_t *words, void *result)
{
    HL_TRY(hl_kernel_enter(kernel));
    if (signature != kernel->signature)
        return hl_kernel_leave(kernel, hl_fail(HL_ERROR_USAGE, "this entry is not for %s as it is now bound",
                                               kernel->source->function.name));
    take_words(kernel, words);
    return hl_kernel_leave(kernel, run(kernel, result));
}

hl_status hl_kernel_prepare(hl_kernel *kernel, const hl_arg *args, size_t count, const hl_hints *hints)
{
    HL_TRY(hl_kernel_enter(kernel));
    const hl_status status = take_arguments(kernel, args, count);
    return hl_kernel_leave(kernel, status == HL_OK ? hl_prepare(kernel, hints ? hints : &(hl_hints){0}) : status);
}

/* ---- In two halves ---- */

static hl_status submit(hl_kernel *kernel, const hl_arg *args, size_t count)
{
    HL_TRY(take_arguments(kernel, args, count));
    HL_TRY(settle(kernel));
    const hl_runner *runner = &kernel->active->runner;
    kernel->outcome = or_recover(
        kernel, (runner->row->submit ? runner->row->submit : runner->row->call)(runner->instance, kernel->values));
    /* Recovering changes the runner. */
    if (runner->row->submit)
        return kernel->outcome;
    if (kernel->outcome != HL_OK)
        snprintf(kernel->failure, sizeof kernel->failure, "%s", hl_last_error());
    return HL_OK;
}

hl_status hl_kernel_submit(hl_kernel *kernel, const hl_arg *args, size_t count)
{
    HL_TRY(hl_kernel_enter(kernel));
    const hl_status status = submit(kernel, args, count);
    /* Release: pairs with hl_kernel_wait(), which may be on another thread. */
    atomic_store_explicit(&kernel->activity, status == HL_OK ? HL_SUBMITTED : HL_IDLE, memory_order_release);
    return status;
}

static hl_status finish(hl_kernel *kernel, void *result)
{
    hl_kernel_notice_fork(kernel);
    const hl_runner *runner = &kernel->active->runner;
    if (runner->row->submit)
        HL_TRY(or_recover(kernel, runner->row->wait(runner->instance)));
    else if (kernel->outcome != HL_OK)
        return hl_fail(kernel->outcome, "%s", kernel->failure);
    return deliver(kernel, result);
}

hl_status hl_kernel_wait(hl_kernel *kernel, void *result)
{
    hl_activity activity = HL_SUBMITTED;
    if (kernel && atomic_compare_exchange_strong(&kernel->activity, &activity, HL_IN_CALL))
        return hl_kernel_leave(kernel, finish(kernel, result));
    if (activity == HL_IN_CALL)
        return hl_fail(HL_ERROR_BUSY, "%s is in another call", kernel->source->function.name);
    return hl_fail(HL_ERROR_USAGE, "no call has been submitted");
}
