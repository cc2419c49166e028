/* The CUDA rows. All three run the same kernel, and differ in its grid and in how long it stays. */
#include "cuda/engine.h"
#include "cuda/memory.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct instance {
    const hl_program *program;
    bool resident, one_thread, no_fma;
    cu_stream copies;
    hl_engine *engine;
    const hl_value *values; /* of the call in flight */
    char shape[64];
    hl_placed placed[]; /* for each slot; zeros unless it is a bound array */
} instance;

static hl_status pass_bound_arrays(const instance *self, hl_engine *engine)
{
    cu_pointer *address = engine->lease.launch->bound;
    for (int slot = 0; slot < self->program->slot_count; slot++)
        if (self->placed[slot].binding)
            *address++ = self->placed[slot].memory;
    return hl_lease_record(&engine->lease);
}

/* In the context. The old engine, if any, stays unless this succeeds. */
static hl_status replace_engine(instance *self, const hl_value *sample, const hl_value *largest, hl_extent at_least)
{
    const hl_layout_goal goal = {
        .program = self->program,
        .sample = sample,
        .largest = largest,
        .at_least = at_least,
        .max_blocks = self->one_thread ? 0 : hl_cuda.multiprocessors,
        .max_shared_bytes = (size_t)hl_cuda.shared_bytes,
    };
    hl_engine *engine;
    HL_TRY(hl_engine_open(&goal, self->resident, self->no_fma, self->copies, &engine));
    const hl_status status = pass_bound_arrays(self, engine);
    if (status != HL_OK) {
        hl_engine_close(engine);
        return status;
    }
    if (self->engine)
        hl_engine_close(self->engine);
    self->engine = engine;
    const hl_target *grid = &engine->layout.target;
    snprintf(self->shape, sizeof self->shape, "%d block%s of %d thread%s", grid->blocks, grid->blocks > 1 ? "s" : "",
             grid->threads, grid->threads > 1 ? "s" : "");
    return HL_OK;
}

static void release(void *context)
{
    instance *self = context;
    /* Without a context the driver calls fail, and the host's memory is freed all the same. */
    const bool entered = hl_cuda.cuCtxPushCurrent(hl_cuda.context) == CU_SUCCESS;
    if (self->engine)
        hl_engine_close(self->engine);
    for (int slot = 0; slot < self->program->slot_count; slot++)
        hl_placed_close(&self->placed[slot]);
    if (self->copies)
        hl_cuda.cuStreamDestroy(self->copies);
    if (entered)
        hl_cuda_leave();
    free(self);
}

static hl_status fill(instance *self, const hl_job *job)
{
    cu_stream copies;
    HL_TRY(hl_cuda_check(hl_cuda.cuStreamCreate(&copies, CU_STREAM_NON_BLOCKING), "creating a stream"));
    self->copies = copies;
    for (int slot = 0; slot < self->program->slot_count; slot++) {
        const hl_slot *about = &self->program->slots[slot];
        if (about->in_memory && about->bound)
            HL_TRY(hl_placed_open(about, job->bindings[slot], copies, &self->placed[slot]));
    }
    return replace_engine(self, job->sample, job->largest, (hl_extent){0});
}

static hl_status prepare(const hl_job *job, bool resident, bool one_thread, void **made)
{
    HL_TRY(hl_cuda_open());
    instance *self = calloc(1, sizeof *self + (size_t)job->program->slot_count * sizeof *self->placed);
    if (!self)
        return hl_fail(HL_ERROR_MEMORY, "out of memory while preparing the GPU");
    *self = (instance){.program = job->program, .resident = resident, .one_thread = one_thread, .no_fma = job->no_fma};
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
    return prepare(job, true, false, made);
}

static hl_status prepare_launch(const hl_job *job, void **made)
{
    return prepare(job, false, false, made);
}

static hl_status prepare_chunked(const hl_job *job, void **made)
{
    (void)job, (void)made;
    return hl_fail(HL_ERROR_ROUTE, "there is no chunk scheduler yet");
}

static hl_status prepare_gpu_serial(const hl_job *job, void **made)
{
    return prepare(job, false, true, made);
}

static const char *shape(const void *context)
{
    return ((const instance *)context)->shape;
}

/* At least half as much again, so that slowly growing calls are seldom compiled for. */
static size_t grown(size_t capacity, size_t needed)
{
    return needed > capacity ? capacity + capacity / 2 : capacity;
}

static hl_status grow(instance *self, const hl_value *values, hl_extent needed)
{
    const hl_extent had = self->engine->layout.capacity;
    const hl_extent at_least = {grown(had.request, needed.request), grown(had.reply, needed.reply),
                                grown(had.frame, needed.frame), grown(had.arena, needed.arena)};
    hl_lease_rest(&self->engine->lease);
    HL_TRY(hl_cuda_enter());
    const hl_status status = replace_engine(self, values, values, at_least);
    hl_cuda_leave();
    return status;
}

static hl_status submit(void *context, const hl_value *values)
{
    instance *self = context;
    hl_extent size;
    HL_TRY(hl_layout_frame(&self->engine->layout, values, self->engine->header, &size));
    const hl_extent *room = &self->engine->layout.capacity;
    if (size.request > room->request || size.reply > room->reply || size.frame > room->frame ||
        size.arena > room->arena || self->engine->broken) {
        HL_TRY(grow(self, values, size));
        HL_TRY(hl_layout_frame(&self->engine->layout, values, self->engine->header, &size));
    }
    self->values = values;
    return hl_engine_submit(self->engine, values, &size);
}

static hl_status await(void *context)
{
    const instance *self = context;
    return hl_engine_wait(self->engine, self->values);
}

static hl_status call(void *context, const hl_value *values)
{
    HL_TRY(submit(context, values));
    return await(context);
}

static hl_status rebind(void *context, int slot, hl_binding *binding)
{
    instance *self = context;
    HL_TRY(hl_lease_drain(&self->engine->lease));
    HL_TRY(hl_cuda_enter());
    const hl_placed old = self->placed[slot];
    hl_status status = hl_placed_open(&self->program->slots[slot], binding, self->copies, &self->placed[slot]);
    if (status == HL_OK)
        status = pass_bound_arrays(self, self->engine);
    hl_placed_close(status == HL_OK ? &old : &self->placed[slot]);
    if (status != HL_OK)
        self->placed[slot] = old;
    hl_cuda_leave();
    return status;
}

static hl_status fetch(void *context, int slot)
{
    instance *self = context;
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
    hl_lease_rest(&((instance *)context)->engine->lease);
}

static hl_traffic traffic(const void *context)
{
    return ((const instance *)context)->engine->traffic;
}

#define CUDA_ROUTE(route_name, prepare_route)                                                                \
    {                                                                                                        \
        .name = (route_name), .prepare = (prepare_route), .release = release, .shape = shape, .call = call,  \
        .submit = submit, .wait = await, .rebind = rebind, .fetch = fetch, .rest = rest, .traffic = traffic, \
    }

const hl_route_row hl_resident_route = CUDA_ROUTE("resident", prepare_resident);
const hl_route_row hl_launch_route = CUDA_ROUTE("launch", prepare_launch);
const hl_route_row hl_pipeline_route = CUDA_ROUTE("pipeline", prepare_chunked);
const hl_route_row hl_packed_route = CUDA_ROUTE("packed", prepare_chunked);
const hl_route_row hl_gpu_serial_route = CUDA_ROUTE("gpu-serial", prepare_gpu_serial);
