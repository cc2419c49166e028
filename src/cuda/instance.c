#include "cuda/instance.h"

#include <stdio.h>

hl_status hl_instance_pass_bound(const hl_instance *self, hl_engine *engine)
{
    cu_pointer *address = engine->lease.launch->bound;
    for (int slot = 0; slot < self->program->slot_count; slot++)
        if (self->placed[slot].binding)
            *address++ = self->placed[slot].memory;
    return hl_lease_record(&engine->lease);
}

static void describe(hl_instance *self, const hl_value *sample)
{
    const hl_layout *layout = &self->engine->layout;
    const hl_target *grid = &layout->target;
    char *at = self->shape;
    const char *end = at + sizeof self->shape;
    at += snprintf(at, end - at, "%d block%s of %d thread%s", grid->blocks, grid->blocks > 1 ? "s" : "", grid->threads,
                   grid->threads > 1 ? "s" : "");
    if (layout->streams)
        at += snprintf(at, end - at, ", chunks of %lld",
                       (long long)hl_layout_chunk_trips(layout, sample, layout->tuning.doublings));
    if (layout->tuning.depth)
        at += snprintf(at, end - at, ", %d deep", layout->tuning.depth);
    if (layout->tuning.by_copier)
        snprintf(at, end - at, ", copy engine");
}

hl_gpu_target hl_cuda_own_target(void)
{
    return (hl_gpu_target){.architecture = hl_cuda.architecture,
                           .multiprocessors = hl_cuda.multiprocessors,
                           .shared_bytes = hl_cuda.shared_bytes,
                           .is_integrated = hl_cuda.is_integrated};
}

hl_instance hl_instance_for(const hl_job *job, hl_route route, const hl_gpu_target *target)
{
    return (hl_instance){.program = job->program,
                         .route = route,
                         .style = {route == HL_ROUTE_RESIDENT, job->no_fma, job->threads, target},
                         .staging_bytes = job->staging_bytes,
                         .deadline_ns = job->deadline_ns};
}

hl_layout_goal hl_instance_goal(const hl_instance *self, const hl_value *sample, const hl_value *largest,
                                hl_extent at_least, hl_tuning tuning)
{
    const hl_gpu_target gpu = self->style.target ? *self->style.target : hl_cuda_own_target();
    const bool launches_wait = !self->style.target && hl_cuda.launches_wait;
    return (hl_layout_goal){
        .program = self->program,
        .sample = sample,
        .largest = largest,
        .at_least = at_least,
        .max_blocks = self->route == HL_ROUTE_GPU_SERIAL ? 0 : gpu.multiprocessors,
        .max_shared_bytes = (size_t)gpu.shared_bytes,
        .staging_bytes = self->staging_bytes,
        .deadline_ns = self->deadline_ns,
        .may_have_ring = !launches_wait,
        .may_have_scouts = !launches_wait,
        .is_integrated = gpu.is_integrated,
        .chunked = hl_route_is_chunked(self->route),
        .packed = self->route == HL_ROUTE_PACKED,
        .tuning = tuning,
    };
}

hl_status hl_instance_open_engine(const hl_instance *self, const hl_value *sample, const hl_value *largest,
                                  hl_extent at_least, hl_tuning tuning, hl_engine **engine)
{
    const hl_layout_goal goal = hl_instance_goal(self, sample, largest, at_least, tuning);
    return hl_engine_open(&goal, self->style, self->copies, engine);
}

hl_status hl_instance_swap_engine(hl_instance *self, hl_engine **other, const hl_value *sample)
{
    hl_engine *engine = *other;
    HL_TRY(hl_instance_pass_bound(self, engine));
    *other = self->engine;
    self->engine = engine;
    describe(self, sample);
    return HL_OK;
}

hl_status hl_instance_replace_engine(hl_instance *self, const hl_value *sample, const hl_value *largest,
                                     hl_extent at_least)
{
    hl_engine *other;
    HL_TRY(hl_instance_open_engine(self, sample, largest, at_least,
                                   self->engine ? self->engine->layout.tuning : (hl_tuning){0}, &other));
    const hl_status status = hl_instance_swap_engine(self, &other, sample);
    if (other)
        hl_engine_close(other);
    return status;
}
