/* The CUDA rows. All run the same kernel, and differ in its grid, in how long it stays, and in whether a loop runs
 * in chunks. */
#include "base/thread.h"
#include "cuda/engine.h"
#include "cuda/memory.h"
#include "pool/pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct instance {
    const hl_program *program;
    hl_route route;
    hl_engine_style style;
    size_t staging_bytes;
    cu_stream copies;
    hl_engine *engine;
    const hl_value *values; /* of the call in flight */
    char shape[96];

    /* Stands in for the caller in a submitted call that goes by the ring. */
    pthread_t deputy;
    bool has_deputy;
    hl_status outcome;
    char failure[2048];

    hl_placed placed[]; /* for each slot; zeros unless it is a bound array */
} instance;

static bool is_chunked(hl_route route)
{
    return route == HL_ROUTE_PIPELINE || route == HL_ROUTE_PACKED;
}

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
        .max_blocks = self->route == HL_ROUTE_GPU_SERIAL ? 0 : hl_cuda.multiprocessors,
        .max_shared_bytes = (size_t)hl_cuda.shared_bytes,
        .staging_bytes = self->staging_bytes,
        .may_have_ring = !hl_cuda.launches_wait,
        .chunked = is_chunked(self->route),
        .packed = self->route == HL_ROUTE_PACKED,
    };
    hl_engine *engine;
    HL_TRY(hl_engine_open(&goal, self->style, self->copies, &engine));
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
    if (grid->chunk_trips)
        snprintf(strchr(self->shape, 0), sizeof self->shape - strlen(self->shape), ", chunks of %lld",
                 (long long)grid->chunk_trips);
    return HL_OK;
}

static void release(void *context)
{
    instance *self = context;
    if (self->has_deputy)
        pthread_join(self->deputy, NULL);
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

static hl_status prepare(const hl_job *job, hl_route route, void **made)
{
    if (is_chunked(route) && job->program->chunking.declined)
        return hl_fail(HL_ERROR_ROUTE, "%s", job->program->chunking.declined);
    HL_TRY(hl_cuda_open());
    if (is_chunked(route) && hl_cuda.launches_wait)
        return hl_fail(HL_ERROR_ROUTE, "chunks cannot reach a running kernel while CUDA_LAUNCH_BLOCKING is set");
    instance *self = calloc(1, sizeof *self + (size_t)job->program->slot_count * sizeof *self->placed);
    if (!self)
        return hl_fail(HL_ERROR_MEMORY, "out of memory while preparing the GPU");
    *self = (instance){.program = job->program,
                       .route = route,
                       .style = {route == HL_ROUTE_RESIDENT, job->no_fma, job->threads},
                       .staging_bytes = job->staging_bytes};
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
                                grown(had.frame, needed.frame), grown(had.arena, needed.arena),
                                grown(had.buffer, needed.buffer)};
    hl_lease_rest(&self->engine->lease);
    HL_TRY(hl_cuda_enter());
    const hl_status status = replace_engine(self, values, values, at_least);
    hl_cuda_leave();
    return status;
}

static hl_status plan(instance *self, const hl_value *values)
{
    hl_extent size;
    HL_TRY(hl_layout_frame(&self->engine->layout, values, self->engine->header, &size));
    const hl_extent *room = &self->engine->layout.capacity;
    if (size.request > room->request || size.reply > room->reply || size.frame > room->frame ||
        size.arena > room->arena || size.buffer > room->buffer || size.streamed > room->streamed ||
        self->engine->broken) {
        HL_TRY(grow(self, values, size));
        HL_TRY(hl_layout_frame(&self->engine->layout, values, self->engine->header, &size));
    }
    self->values = values;
    return hl_engine_plan(self->engine, values, &size);
}

static hl_status run(const instance *self)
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
    instance *self = context;
    if ((self->outcome = run(self)) != HL_OK)
        snprintf(self->failure, sizeof self->failure, "%s", hl_last_error());
    return NULL;
}

static hl_status submit(void *context, const hl_value *values)
{
    instance *self = context;
    HL_TRY(plan(self, values));
    if (!self->engine->by_ring)
        return hl_engine_submit(self->engine, values);
    const int error = hl_thread_start(&self->deputy, run_as_deputy, self);
    self->has_deputy = !error;
    return error ? hl_fail(HL_ERROR_SYSTEM, "cannot start a thread for the call: %s", strerror(error)) : HL_OK;
}

static hl_status await(void *context)
{
    instance *self = context;
    if (!self->has_deputy)
        return hl_engine_wait(self->engine, self->values);
    pthread_join(self->deputy, NULL);
    self->has_deputy = false;
    return self->outcome == HL_OK ? HL_OK : hl_fail(self->outcome, "%s", self->failure);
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
    hl_engine *engine = ((instance *)context)->engine;
    hl_lease_rest(&engine->lease);
    if (engine->layout.slots)
        hl_pool_rest();
}

static hl_traffic traffic(const void *context)
{
    return hl_engine_traffic(((const instance *)context)->engine);
}

#define CUDA_ROUTE(route_name, prepare_route)                                                                \
    {                                                                                                        \
        .name = (route_name), .prepare = (prepare_route), .release = release, .shape = shape, .call = call,  \
        .submit = submit, .wait = await, .rebind = rebind, .fetch = fetch, .rest = rest, .traffic = traffic, \
    }

const hl_route_row hl_resident_route = CUDA_ROUTE("resident", prepare_resident);
const hl_route_row hl_launch_route = CUDA_ROUTE("launch", prepare_launch);
const hl_route_row hl_pipeline_route = CUDA_ROUTE("pipeline", prepare_pipeline);
const hl_route_row hl_packed_route = CUDA_ROUTE("packed", prepare_packed);
const hl_route_row hl_gpu_serial_route = CUDA_ROUTE("gpu-serial", prepare_gpu_serial);
