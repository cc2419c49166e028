/* The CUDA rows. All run the same kernel, and differ in its grid, in how long it stays, and in whether a loop runs
 * in chunks. */
#include "base/thread.h"
#include "cuda/instance.h"
#include "cuda/target.h"
#include "pool/pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void release(void *context)
{
    hl_instance *self = context;
    if (self->has_deputy)
        pthread_join(self->deputy, NULL);
    /* Without a context the driver calls fail, and the host's memory is freed all the same. */
    const bool entered = hl_cuda_enter_quietly() == CU_SUCCESS;
    if (self->engine)
        hl_engine_close(self->engine);
    for (int slot = 0; slot < self->program->slot_count; slot++)
        hl_placed_close(&self->placed[slot]);
    if (self->copies)
        hl_cuda.cuStreamDestroy(self->copies);
    if (entered)
        hl_cuda_leave();
    free(self->sample);
    free(self);
}

static hl_status fill(hl_instance *self, const hl_job *job)
{
    const size_t count = (size_t)self->program->slot_count;
    if (!(self->sample = hl_memory_alloc(2 * count * sizeof *self->sample)))
        return HL_ERROR_MEMORY;
    memcpy(self->sample, job->prebuilt ? job->prebuilt->sample : job->sample, count * sizeof *self->sample);
    self->largest = memcpy(self->sample + count, job->prebuilt ? job->prebuilt->largest : job->largest,
                           count * sizeof *self->sample);
    HL_TRY(hl_cuda_stream_create(&self->copies));
    for (int slot = 0; slot < self->program->slot_count; slot++) {
        const hl_slot *about = &self->program->slots[slot];
        if (about->in_memory && about->bound)
            HL_TRY(hl_placed_open(about, job->bindings[slot], self->copies, &self->placed[slot]));
    }
    return hl_instance_replace_engine(self, self->sample, self->largest, (hl_extent){0});
}

static hl_status prepare(const hl_job *job, hl_route route, void **made)
{
    if (hl_route_is_chunked(route) && job->program->chunking.declined)
        return hl_fail(HL_ERROR_ROUTE, "%s", job->program->chunking.declined);
    const hl_gpu_target *target = NULL;
    HL_TRY(job->prebuilt ? hl_gpu_target_choose(job, &target) : hl_cuda_open_device(job->device));
    if (hl_route_is_chunked(route) && hl_cuda.launches_wait)
        return hl_fail(HL_ERROR_ROUTE, "chunks cannot reach a running kernel while CUDA_LAUNCH_BLOCKING is set");
    hl_instance *self = calloc(1, sizeof *self + (size_t)job->program->slot_count * sizeof *self->placed);
    if (!self)
        return hl_fail(HL_ERROR_MEMORY, "out of memory while preparing the GPU");
    *self = hl_instance_for(job, route, target);
    hl_status status = hl_cuda_enter();
    if (status == HL_OK) {
        status = fill(self, job);
        hl_cuda_leave();
    }
    if (status == HL_OK)
        *made = self;
    else
        release(self);
    return status;
}

static hl_status prepare_resident(const hl_job *job, void **made)
{
    return prepare(job, HL_ROUTE_RESIDENT, made);
}

static hl_status prepare_launch(const hl_job *job, void **made)
{
    return prepare(job, HL_ROUTE_LAUNCH, made);
}

static hl_status prepare_pipeline(const hl_job *job, void **made)
{
    return prepare(job, HL_ROUTE_PIPELINE, made);
}

static hl_status prepare_packed(const hl_job *job, void **made)
{
    return prepare(job, HL_ROUTE_PACKED, made);
}

static hl_status prepare_gpu_serial(const hl_job *job, void **made)
{
    return prepare(job, HL_ROUTE_GPU_SERIAL, made);
}

static const char *shape(const void *context)
{
    return ((const hl_instance *)context)->shape;
}

/* At least half as much again, so that slowly growing calls are seldom compiled for. */
static size_t grown(size_t capacity, size_t needed)
{
    return needed > capacity ? capacity + capacity / 2 : capacity;
}

static hl_status grow(hl_instance *self, const hl_value *values, hl_extent needed)
{
    const hl_extent had = self->engine->layout.capacity;
    const hl_extent at_least = {grown(had.request, needed.request), grown(had.reply, needed.reply),
                                grown(had.frame, needed.frame), grown(had.arena, needed.arena),
                                grown(had.buffer, needed.buffer)};
    hl_lease_rest(&self->engine->lease);
    HL_TRY(hl_cuda_enter());
    const hl_status status = self->style.target
                                 ? hl_instance_replace_engine(self, self->sample, self->largest, (hl_extent){0})
                                 : hl_instance_replace_engine(self, values, values, at_least);
    hl_cuda_leave();
    return status;
}

static hl_status plan(hl_instance *self, const hl_value *values)
{
    hl_extent size;
    self->engine->has_written = false;
    HL_TRY(hl_layout_frame(&self->engine->layout, values, self->engine->header, &size));
    const hl_extent *room = &self->engine->layout.capacity;
    const bool is_too_large = size.request > room->request || size.reply > room->reply || size.frame > room->frame ||
                              size.arena > room->arena || size.buffer > room->buffer || size.streamed > room->streamed;
    if (is_too_large && self->style.target)
        return hl_fail(HL_ERROR_ROUTE, HL_PREBUILT_TOO_SMALL);
    if (is_too_large || self->engine->broken) {
        HL_TRY(grow(self, values, size));
        HL_TRY(hl_layout_frame(&self->engine->layout, values, self->engine->header, &size));
    }
    self->values = values;
    return hl_engine_plan(self->engine, values, &size);
}

static hl_status run(const hl_instance *self)
{
    HL_TRY(hl_engine_submit(self->engine, self->values));
    return hl_engine_wait(self->engine, self->values);
}

static hl_status call(void *context, const hl_value *values)
{
    HL_TRY(plan(context, values));
    return run(context);
}

static void *run_as_deputy(void *context)
{
    hl_instance *self = context;
    if ((self->outcome = run(self)) != HL_OK)
        snprintf(self->failure, sizeof self->failure, "%s", hl_last_error());
    return NULL;
}

static hl_status submit(void *context, const hl_value *values)
{
    hl_instance *self = context;
    HL_TRY(plan(self, values));
    if (!self->engine->by_ring)
        return hl_engine_submit(self->engine, values);
    const int error = hl_thread_start(&self->deputy, run_as_deputy, self);
    self->has_deputy = !error;
    return error ? hl_fail(HL_ERROR_SYSTEM, "cannot start a thread for the call: %s", strerror(error)) : HL_OK;
}

static hl_status await(void *context)
{
    hl_instance *self = context;
    if (!self->has_deputy)
        return hl_engine_wait(self->engine, self->values);
    pthread_join(self->deputy, NULL);
    self->has_deputy = false;
    return self->outcome == HL_OK ? HL_OK : hl_fail(self->outcome, "%s", self->failure);
}

static hl_status rebind(void *context, int slot, hl_binding *binding)
{
    hl_instance *self = context;
    HL_TRY(hl_lease_drain(&self->engine->lease));
    HL_TRY(hl_cuda_enter());
    const hl_placed old = self->placed[slot];
    hl_status status = hl_placed_open(&self->program->slots[slot], binding, self->copies, &self->placed[slot]);
    if (status == HL_OK)
        status = hl_instance_pass_bound(self, self->engine);
    hl_placed_close(status == HL_OK ? &old : &self->placed[slot]);
    if (status != HL_OK)
        self->placed[slot] = old;
    hl_cuda_leave();
    return status;
}

static hl_status fetch(void *context, int slot)
{
    hl_instance *self = context;
    const hl_placed *placed = &self->placed[slot];
    if (!placed->is_state)
        return HL_OK;
    HL_TRY(hl_lease_drain(&self->engine->lease));
    HL_TRY(hl_cuda_enter());
    const hl_status status =
        hl_cuda_download(placed->binding->data, placed->memory, placed->binding->bytes, self->copies);
    hl_cuda_leave();
    return status;
}

static void rest(void *context)
{
    hl_engine *engine = ((hl_instance *)context)->engine;
    hl_lease_rest(&engine->lease);
    if (engine->layout.slots)
        hl_pool_rest();
}

static bool has_written(const void *context)
{
    return ((const hl_instance *)context)->engine->has_written;
}

static hl_traffic traffic(const void *context)
{
    return hl_engine_traffic(((const hl_instance *)context)->engine);
}

#define CUDA_ROUTE(route_name, prepare_route)                                                                      \
    {                                                                                                              \
        .name = (route_name), .prepare = (prepare_route), .release = release, .shape = shape,                      \
        .tune = hl_instance_tune, .call = call, .submit = submit, .wait = await, .rebind = rebind, .fetch = fetch, \
        .rest = rest, .has_written = has_written, .traffic = traffic,                                              \
    }

const hl_route_row hl_resident_route = CUDA_ROUTE("resident", prepare_resident);
const hl_route_row hl_launch_route = CUDA_ROUTE("launch", prepare_launch);
const hl_route_row hl_pipeline_route = CUDA_ROUTE("pipeline", prepare_pipeline);
const hl_route_row hl_packed_route = CUDA_ROUTE("packed", prepare_packed);
const hl_route_row hl_gpu_serial_route = CUDA_ROUTE("gpu-serial", prepare_gpu_serial);
