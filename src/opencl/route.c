/* The `opencl` row. A call is one launch; or, where several groups must wait for one another, one for each step. */
#include "base/alarm.h"
#include "base/clock.h"
#include "opencl/cargo.h"
#include "opencl/compile.h"
#include "opencl/signals.h"
#include "pool/pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    FEWEST_MORE_STEPS = 8,
    MOST_STEPS_AHEAD = 4096,
    STEPS_A_FLUSH = 32,
    UNFLUSHED_POLL_NS = 15000,
    LONGEST_POLL_NS = 100000,
    CALLS_A_FINISH = 256
};

typedef struct slot_state {
    hl_address address;
    hl_binding *binding; /* of state, which lives in the buffer */
    hl_buffer state;
} slot_state;

typedef struct instance {
    const hl_program *program;
    const hl_opencl_device *device;
    cl_queue queue;
    bool no_fma;
    int64_t deadline_ns;
    hl_alarm alarm;
    hl_built *built;
    size_t planned_bytes; /* of the arrays of the largest call that the grid was chosen for */
    char shape[sizeof(hl_device) + 96];

    hl_cargo cargo;
    hl_buffer batons, arena, tables;
    bool batons_are_clean;

    /* The kernel's arguments as last set, since each costs a call to the driver. */
    uint64_t *arguments;
    bool arguments_are_stale;

    const hl_value *values; /* of the call in flight */
    unsigned steps_queued, polled_calls;
    unsigned recent_steps[2]; /* that the last two calls took */

    slot_state slots[];
} instance;

/* ---- Preparing ---- */

static size_t array_bytes(const hl_program *program, const hl_value *values)
{
    size_t bytes = 0;
    for (int slot = 0; slot < program->slot_count; slot++)
        bytes += program->slots[slot].in_memory ? values[slot].bytes : 0;
    return bytes;
}

static hl_status fit_arena(instance *self, const hl_value *values)
{
    const hl_built *built = self->built;
    int64_t bytes = 0;
    if (built->code->arena_bytes &&
        !ir_evaluate(built->code->arena_bytes, values, built->target.blocks * built->target.threads, &bytes))
        return hl_fail(HL_ERROR_ARGUMENT, "the size of %s's local arrays overflows", self->program->unit->name);
    HL_TRY(hl_program_check_arena(self->program, bytes));
    self->arguments_are_stale |= bytes > (int64_t)self->arena.bytes;
    return hl_opencl_reserve(self->device, "the memory for local arrays", (size_t)MAX(bytes, 0), &self->arena);
}

/* The old kernel, if any, stays unless this succeeds. */
static hl_status replace_kernel(instance *self, hl_target *target)
{
    hl_built *built;
    target->has_deadline = self->deadline_ns > 0;
    hl_signal_settings signals;
    hl_signals_save(&signals);
    const hl_status building = hl_opencl_build(self->device, self->program, target, self->no_fma, &built);
    hl_signals_restore(&signals);
    HL_TRY(building);
    hl_buffer tables = {0};
    const hl_status status =
        built->code->watches_clock && !self->cargo.mailbox.data
            ? hl_fail(HL_ERROR_ROUTE,
                      "a deadline needs memory that a running kernel shares with the host, which %s lacks",
                      self->device->about.name)
            : hl_opencl_fill(self->device, self->queue, "the constant data", built->code->tables,
                             built->code->table_bytes, &tables);
    hl_built_free(status == HL_OK ? self->built : built);
    hl_opencl_free(status == HL_OK ? self->tables.memory : tables.memory);
    HL_TRY(status);
    self->built = built;
    self->tables = tables;
    self->arguments_are_stale = true;
    self->recent_steps[0] = self->recent_steps[1] = 0;
    snprintf(self->shape, sizeof self->shape, "%d group%s of %d thread%s on %s", target->blocks,
             target->blocks > 1 ? "s" : "", target->threads, target->threads > 1 ? "s" : "", self->device->about.name);
    return HL_OK;
}

static bool is_wider(const hl_target *a, const hl_target *b)
{
    return a->blocks * a->threads > b->blocks * b->threads;
}

static hl_status rebind(void *context, int slot, hl_binding *binding)
{
    instance *self = context;
    const hl_slot *about = &self->program->slots[slot];
    slot_state *own = &self->slots[slot];
    self->arguments_are_stale = true;
    if (!hl_writes(about->direction))
        return hl_opencl_share(self->device, self->queue, about->name, binding, &own->address.memory);
    HL_TRY(hl_opencl_fill(self->device, self->queue, about->name, binding->data, binding->bytes, &own->state));
    own->binding = binding;
    own->address.memory = own->state.memory;
    return HL_OK;
}

static hl_status fetch(void *context, int slot)
{
    const instance *self = context;
    const slot_state *own = &self->slots[slot];
    if (!own->binding || !own->binding->bytes)
        return HL_OK;
    return hl_opencl_check(hl_cl.clEnqueueReadBuffer(self->queue, own->state.memory, true, 0, own->binding->bytes,
                                                     own->binding->data, CL_IN_ORDER),
                           "copying from the device");
}

static hl_status set_up(instance *self, const hl_job *job)
{
    const hl_program *program = job->program;
    hl_target usual, largest;
    HL_TRY(hl_opencl_target(self->device, program, job->sample, &usual));
    HL_TRY(hl_opencl_target(self->device, program, job->largest, &largest));
    self->planned_bytes = MAX(array_bytes(program, job->sample), array_bytes(program, job->largest));

    if (self->deadline_ns)
        HL_TRY(hl_alarm_open(&self->alarm));
    int error;
    self->queue = hl_cl.clCreateCommandQueue(self->device->context, self->device->id, 0, &error);
    HL_TRY(hl_opencl_check(error, "creating a queue"));
    HL_TRY(hl_cargo_open(&self->cargo, self->device, self->queue, job));
    HL_TRY(replace_kernel(self, is_wider(&largest, &usual) ? &largest : &usual));
    for (int slot = 0; slot < program->slot_count; slot++)
        if (program->slots[slot].in_memory && program->slots[slot].bound)
            HL_TRY(rebind(self, slot, job->bindings[slot]));
    HL_TRY(fit_arena(self, job->largest));
    return fit_arena(self, job->sample);
}

static void release(void *context)
{
    instance *self = context;
    if (self->queue)
        hl_cl.clFinish(self->queue);
    hl_alarm_close(&self->alarm);
    hl_cargo_close(&self->cargo);
    hl_built_free(self->built);
    for (int slot = 0; slot < self->program->slot_count; slot++)
        hl_opencl_free(self->slots[slot].state.memory);
    hl_opencl_free(self->batons.memory);
    hl_opencl_free(self->arena.memory);
    hl_opencl_free(self->tables.memory);
    if (self->queue)
        hl_cl.clReleaseCommandQueue(self->queue);
    free(self->arguments);
    free(self);
}

static hl_status prepare(const hl_job *job, void **made)
{
    const hl_opencl_device *device;
    HL_TRY(hl_opencl_open(job->device, job->for_auto, &device));
    const size_t slots = (size_t)job->program->slot_count;
    instance *self = calloc(1, sizeof *self + slots * sizeof *self->slots);
    if (!self)
        return hl_fail(HL_ERROR_MEMORY, "out of memory while preparing the device");
    *self = (instance){.program = job->program,
                       .device = device,
                       .no_fma = job->no_fma,
                       .deadline_ns = job->deadline_ns,
                       .arguments = calloc(HL_ARG_SLOTS + 3 * slots, sizeof(uint64_t))};
    const hl_status status =
        self->arguments ? set_up(self, job) : hl_fail(HL_ERROR_MEMORY, "out of memory while preparing the device");
    if (status == HL_OK)
        *made = self;
    else
        release(self);
    return status;
}

static const char *shape(const void *context)
{
    return ((const instance *)context)->shape;
}

/* ---- Arguments ---- */

static bool changes(instance *self, unsigned index, uint64_t value)
{
    const bool differs = self->arguments_are_stale || self->arguments[index] != value;
    self->arguments[index] = value;
    return differs;
}

static hl_status pass_number(instance *self, unsigned index, uint64_t value)
{
    if (!changes(self, index, value))
        return HL_OK;
    const unsigned step = (unsigned)value;
    cl_kernel kernel = self->built->kernel;
    return hl_opencl_check(index == HL_ARG_STEP ? hl_cl.clSetKernelArg(kernel, index, sizeof step, &step)
                                                : hl_cl.clSetKernelArg(kernel, index, sizeof value, &value),
                           "passing a number");
}

static hl_status pass_memory(instance *self, unsigned index, hl_address address)
{
    if (!changes(self, index, address.shared ? (uintptr_t)address.shared : (uintptr_t)address.memory))
        return HL_OK;
    cl_kernel kernel = self->built->kernel;
    return hl_opencl_check(address.shared
                               ? hl_cl.clSetKernelArgSVMPointer(kernel, index, address.shared)
                               : hl_cl.clSetKernelArg(kernel, index, sizeof(cl_mem), (void *)&address.memory),
                           "passing an array");
}

static hl_status pass_arguments(instance *self, const hl_value *values)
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

static hl_status queue_steps(instance *self, unsigned count)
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

/* At least twice the size that the grid was chosen for, so that slowly growing calls are seldom compiled for. */
static hl_status widen_grid(instance *self, const hl_value *values)
{
    const size_t bytes = array_bytes(self->program, values);
    if (bytes / 2 <= self->planned_bytes)
        return HL_OK;
    hl_target target;
    HL_TRY(hl_opencl_target(self->device, self->program, values, &target));
    if (is_wider(&target, &self->built->target))
        HL_TRY(replace_kernel(self, &target));
    self->planned_bytes = bytes;
    return HL_OK;
}

static hl_status start(instance *self, const hl_value *values)
{
    static const char zeros[HL_BATONS_BYTES];
    self->values = values;
    self->cargo.has_written = false;
    HL_TRY(widen_grid(self, values));
    HL_TRY(fit_arena(self, values));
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

static bool polls_signal(const instance *self, int64_t patience_ns)
{
    for (const int64_t until = hl_now_ns() + patience_ns; hl_now_ns() < until;)
        if (__atomic_load_n(&self->cargo.report->steps, __ATOMIC_ACQUIRE)) /* pairs with the fence in prelude/step.h */
            return true;
    return false;
}

/* Polling is sooner than clFinish. That still comes now and then, to let the driver retire its commands. The driver
 * that signals starts a kernel without being flushed, though OpenCL does not promise it. */
static bool sees_signal(instance *self)
{
    if (!self->built->signals || !hl_cargo_returns_by_mailbox(&self->cargo) ||
        ++self->polled_calls % CALLS_A_FINISH == 0)
        return false;
    return polls_signal(self, UNFLUSHED_POLL_NS) ||
           (hl_cl.clFlush(self->queue) == CL_SUCCESS && polls_signal(self, LONGEST_POLL_NS));
}

static hl_status finish(instance *self)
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

static hl_status end_call(instance *self, hl_status status)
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
    instance *self = context;
    hl_status status = start(self, values);
    if (status == HL_OK)
        status = hl_opencl_check(hl_cl.clFlush(self->queue), "launching the kernel");
    return status == HL_OK ? HL_OK : end_call(self, status);
}

static hl_status await(void *context)
{
    return end_call(context, finish(context));
}

static void rest(void *context)
{
    if (((const instance *)context)->cargo.staging.team)
        hl_pool_rest();
}

static bool has_written(const void *context)
{
    return ((const instance *)context)->cargo.has_written;
}

static hl_traffic traffic(const void *context)
{
    return ((const instance *)context)->cargo.traffic;
}

const hl_route_row hl_opencl_route = {.name = "opencl",
                                      .prepare = prepare,
                                      .release = release,
                                      .shape = shape,
                                      .call = call,
                                      .submit = submit,
                                      .wait = await,
                                      .rebind = rebind,
                                      .fetch = fetch,
                                      .rest = rest,
                                      .has_written = has_written,
                                      .traffic = traffic};
