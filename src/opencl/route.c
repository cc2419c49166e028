/* The `opencl` row. A call is one launch; or, where several groups must wait for one another, one for each step. */
#include "base/clock.h"
#include "opencl/instance.h"
#include "pool/pool.h"

#include <sys/param.h>

enum {
    FEWEST_MORE_STEPS = 8,
    MOST_STEPS_AHEAD = 4096,
    STEPS_A_FLUSH = 32,
    UNFLUSHED_POLL_NS = 15000,
    LONGEST_POLL_NS = 100000,
    CALLS_A_FINISH = 256
};

/* ---- Arguments ---- */

static bool changes(hl_opencl_instance *self, unsigned index, uint64_t value)
{
    const bool differs = self->arguments_are_stale || self->arguments[index] != value;
    self->arguments[index] = value;
    return differs;
}

static hl_status pass_number(hl_opencl_instance *self, unsigned index, uint64_t value)
{
    if (!changes(self, index, value))
        return HL_OK;
    const unsigned step = (unsigned)value;
    cl_kernel kernel = self->built->kernel;
    return hl_opencl_check(index == HL_ARG_STEP ? hl_cl.clSetKernelArg(kernel, index, sizeof step, &step)
                                                : hl_cl.clSetKernelArg(kernel, index, sizeof value, &value),
                           "passing a number");
}

static hl_status pass_memory(hl_opencl_instance *self, unsigned index, hl_address address)
{
    if (!changes(self, index, address.shared ? (uintptr_t)address.shared : (uintptr_t)address.memory))
        return HL_OK;
    cl_kernel kernel = self->built->kernel;
    return hl_opencl_check(address.shared
                               ? hl_cl.clSetKernelArgSVMPointer(kernel, index, address.shared)
                               : hl_cl.clSetKernelArg(kernel, index, sizeof(cl_mem), (void *)&address.memory),
                           "passing an array");
}

static hl_status pass_arguments(hl_opencl_instance *self, const hl_value *values)
{
    hl_cargo *cargo = &self->cargo;
    self->arguments_are_stale |= cargo->has_new_buffers;
    cargo->has_new_buffers = false;
    for (int i = 0; i < cargo->count; i++)
        self->slots[cargo->crates[i].slot].address = cargo->crates[i].address;
    HL_TRY(pass_number(self, HL_ARG_STEP, 0));
    HL_TRY(pass_memory(self, HL_ARG_BATONS, (hl_address){self->batons.memory}));
    HL_TRY(pass_memory(self, HL_ARG_ARENA, (hl_address){self->arena.memory}));
    HL_TRY(pass_memory(self, HL_ARG_TABLES, (hl_address){self->tables.memory}));
    HL_TRY(pass_memory(self, HL_ARG_REPORT, cargo->report_address));
    HL_TRY(pass_number(self, HL_ARG_REPORT_AT, cargo->report_address.at));
    unsigned index = HL_ARG_SLOTS;
    for (int i = 0; i < self->built->parameter_count; i++) {
        const int slot = self->built->parameters[i].slot;
        const hl_passing passing = self->built->parameters[i].passing;
        if (passing >= HL_AS_INPUT) {
            /* An array that is never followed still must not be NULL. */
            const hl_address *address = &self->slots[slot].address;
            HL_TRY(pass_memory(self, index++,
                               address->memory || address->shared ? *address : (hl_address){self->tables.memory}));
        }
        HL_TRY(pass_number(self, index++,
                           passing == HL_AS_NUMBER ? values[slot].bits
                           : passing == HL_AS_SIZE ? values[slot].bytes
                                                   : self->slots[slot].address.at));
    }
    self->arguments_are_stale = false;
    return HL_OK;
}

/* ---- Calls ---- */

static hl_status queue_steps(hl_opencl_instance *self, unsigned count)
{
    const hl_target *grid = &self->built->target;
    const size_t group = (size_t)grid->threads, all = group * (size_t)grid->blocks;
    for (unsigned i = 1; i <= MIN(count, MOST_STEPS_AHEAD); i++) {
        HL_TRY(pass_number(self, HL_ARG_STEP, self->steps_queued++));
        int error = hl_cl.clEnqueueNDRangeKernel(self->queue, self->built->kernel, 1, NULL, &all, &group, CL_IN_ORDER);
        if (!error && i % STEPS_A_FLUSH == 0)
            error = hl_cl.clFlush(self->queue);
        HL_TRY(hl_opencl_check(error, "launching the kernel"));
    }
    return hl_cargo_ask_back(&self->cargo, self->values);
}

static hl_status start(hl_opencl_instance *self, const hl_value *values)
{
    static const char zeros[HL_BATONS_BYTES];
    self->values = values;
    self->cargo.has_written = false;
    HL_TRY(hl_opencl_fit(self, values));
    if (!self->batons_are_clean)
        HL_TRY(hl_opencl_fill(self->device, self->queue, "the steps' state", zeros, sizeof zeros, &self->batons));
    const hl_code *code = self->built->code;
    HL_TRY(hl_cargo_send(&self->cargo, values, code->pauses || code->fault_count || self->built->signals));
    HL_TRY(pass_arguments(self, values));
    if (code->watches_clock && self->cargo.report)
        HL_TRY(hl_alarm_set(&self->alarm, self->deadline_ns, &self->cargo.report->late));

    /* Too many steps cost a launch each, and too few a round trip. */
    const unsigned *recent = self->recent_steps;
    self->steps_queued = 0;
    return queue_steps(self, !recent[0]   ? (unsigned)code->pauses + 1
                             : !recent[1] ? recent[0]
                                          : MIN(recent[0], recent[1]));
}

static bool polls_signal(const hl_opencl_instance *self, int64_t patience_ns)
{
    for (const int64_t until = hl_now_ns() + patience_ns; hl_now_ns() < until;)
        if (__atomic_load_n(&self->cargo.report->steps, __ATOMIC_ACQUIRE)) /* pairs with the fence in prelude/step.h */
            return true;
    return false;
}

/* Polling is sooner than clFinish. That still comes now and then, to let the driver retire its commands. The driver
 * that signals starts a kernel without being flushed, though OpenCL does not promise it. */
static bool sees_signal(hl_opencl_instance *self)
{
    if (!self->built->signals || !hl_cargo_returns_by_mailbox(&self->cargo) ||
        ++self->polled_calls % CALLS_A_FINISH == 0)
        return false;
    return polls_signal(self, UNFLUSHED_POLL_NS) ||
           (hl_cl.clFlush(self->queue) == CL_SUCCESS && polls_signal(self, LONGEST_POLL_NS));
}

static hl_status finish(hl_opencl_instance *self)
{
    const hl_code *code = self->built->code;
    const hl_report *report = self->cargo.report ? self->cargo.report : &(hl_report){0};
    while (!sees_signal(self)) {
        HL_TRY(hl_opencl_check(hl_cl.clFinish(self->queue), "running the kernel"));
        if (!code->pauses || report->steps || report->fault)
            break;
        HL_TRY(queue_steps(self, MAX(self->steps_queued / 2, FEWEST_MORE_STEPS)));
    }
    if (report->fault == HL_BUFFER_MOVED)
        return hl_fail(HL_ERROR_DEVICE, "the driver moved a buffer while %s was running", self->program->unit->name);
    if (report->fault == HL_LATE_BETWEEN_STEPS)
        return hl_fail(HL_ERROR_DEADLINE, "the deadline passed between two steps of %s", self->program->unit->name);
    if (report->fault > code->fault_count)
        return hl_fail(HL_ERROR_DEVICE, "%s has overwritten memory that is not its own", self->program->unit->name);
    if (report->fault)
        return hl_code_fail(code, report->fault);
    self->recent_steps[1] = self->recent_steps[0];
    self->recent_steps[0] = report->steps;
    return hl_cargo_collect(&self->cargo, self->values);
}

static hl_status end_call(hl_opencl_instance *self, hl_status status)
{
    self->batons_are_clean = status == HL_OK;
    if (status != HL_OK) {
        hl_cl.clFinish(self->queue); /* until then the device may be using the caller's arrays */
        self->arguments_are_stale = true;
    }
    hl_alarm_stop(&self->alarm);
    hl_cargo_let_go(&self->cargo);
    return status;
}

static hl_status call(void *context, const hl_value *values)
{
    const hl_status status = start(context, values);
    return end_call(context, status == HL_OK ? finish(context) : status);
}

static hl_status submit(void *context, const hl_value *values)
{
    hl_opencl_instance *self = context;
    hl_status status = start(self, values);
    if (status == HL_OK)
        status = hl_opencl_check(hl_cl.clFlush(self->queue), "launching the kernel");
    return status == HL_OK ? HL_OK : end_call(self, status);
}

static hl_status await(void *context)
{
    return end_call(context, finish(context));
}

static const char *shape(const void *context)
{
    return ((const hl_opencl_instance *)context)->shape;
}

static void rest(void *context)
{
    if (((const hl_opencl_instance *)context)->cargo.staging.team)
        hl_pool_rest();
}

static bool has_written(const void *context)
{
    return ((const hl_opencl_instance *)context)->cargo.has_written;
}

static hl_traffic traffic(const void *context)
{
    return ((const hl_opencl_instance *)context)->cargo.traffic;
}

const hl_route_row hl_opencl_route = {.name = "opencl",
                                      .prepare = hl_opencl_prepare,
                                      .release = hl_opencl_release,
                                      .shape = shape,
                                      .call = call,
                                      .submit = submit,
                                      .wait = await,
                                      .rebind = hl_opencl_rebind,
                                      .fetch = hl_opencl_fetch,
                                      .rest = rest,
                                      .has_written = has_written,
                                      .traffic = traffic};
