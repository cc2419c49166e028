#include "opencl/instance.h"

#include "opencl/signals.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

static size_t array_bytes(const hl_program *program, const hl_value *values)
{
    size_t bytes = 0;
    for (int slot = 0; slot < program->slot_count; slot++)
        bytes += program->slots[slot].in_memory ? values[slot].bytes : 0;
    return bytes;
}

static hl_status fit_arena(hl_opencl_instance *self, const hl_value *values)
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
static hl_status replace_kernel(hl_opencl_instance *self, hl_target *target)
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

/* At least twice the size that the grid was chosen for, so that slowly growing calls are seldom compiled for. */
static hl_status widen_grid(hl_opencl_instance *self, const hl_value *values)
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

hl_status hl_opencl_fit(hl_opencl_instance *self, const hl_value *values)
{
    HL_TRY(widen_grid(self, values));
    return fit_arena(self, values);
}

hl_status hl_opencl_rebind(void *context, int slot, hl_binding *binding)
{
    hl_opencl_instance *self = context;
    const hl_slot *about = &self->program->slots[slot];
    hl_opencl_slot *own = &self->slots[slot];
    self->arguments_are_stale = true;
    if (!hl_writes(about->direction))
        return hl_opencl_share(self->device, self->queue, about->name, binding, &own->address.memory);
    HL_TRY(hl_opencl_fill(self->device, self->queue, about->name, binding->data, binding->bytes, &own->state));
    own->binding = binding;
    own->address.memory = own->state.memory;
    return HL_OK;
}

hl_status hl_opencl_fetch(void *context, int slot)
{
    const hl_opencl_instance *self = context;
    const hl_opencl_slot *own = &self->slots[slot];
    if (!own->binding || !own->binding->bytes)
        return HL_OK;
    return hl_opencl_check(hl_cl.clEnqueueReadBuffer(self->queue, own->state.memory, true, 0, own->binding->bytes,
                                                     own->binding->data, CL_IN_ORDER),
                           "copying from the device");
}

static hl_status set_up(hl_opencl_instance *self, const hl_job *job)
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
            HL_TRY(hl_opencl_rebind(self, slot, job->bindings[slot]));
    HL_TRY(fit_arena(self, job->largest));
    return fit_arena(self, job->sample);
}

void hl_opencl_release(void *context)
{
    hl_opencl_instance *self = context;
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

hl_status hl_opencl_prepare(const hl_job *job, void **made)
{
    const hl_opencl_device *device;
    HL_TRY(hl_opencl_open(job->device, job->for_auto, &device));
    const size_t slots = (size_t)job->program->slot_count;
    hl_opencl_instance *self = calloc(1, sizeof *self + slots * sizeof *self->slots);
    if (!self)
        return hl_fail(HL_ERROR_MEMORY, "out of memory while preparing the device");
    *self = (hl_opencl_instance){.program = job->program,
                                 .device = device,
                                 .no_fma = job->no_fma,
                                 .deadline_ns = job->deadline_ns,
                                 .arguments = calloc(HL_ARG_SLOTS + 3 * slots, sizeof(uint64_t))};
    const hl_status status =
        self->arguments ? set_up(self, job) : hl_fail(HL_ERROR_MEMORY, "out of memory while preparing the device");
    if (status == HL_OK)
        *made = self;
    else
        hl_opencl_release(self);
    return status;
}
