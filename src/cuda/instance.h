/* A prepared CUDA route: its bound memory, and the engine that serves it for now. */
#ifndef HL_CUDA_INSTANCE_H
#define HL_CUDA_INSTANCE_H

#include "cuda/engine.h"
#include "cuda/memory.h"

typedef struct hl_instance {
    const hl_program *program;
    hl_route route;
    hl_engine_style style;
    size_t staging_bytes;
    int64_t deadline_ns;
    cu_stream copies;
    hl_engine *engine;
    const hl_value *values; /* of the call in flight */
    char shape[128];
    hl_value *sample, *largest; /* of the job */

    /* Stands in for the caller in a submitted call that goes by the ring. */
    pthread_t deputy;
    bool has_deputy;
    hl_status outcome;
    char failure[2048];

    hl_placed placed[]; /* for each slot; zeros unless it is a bound array */
} hl_instance;

/* The open GPU. */
hl_gpu_target hl_cuda_own_target(void);

/* With nothing allocated yet. `target` is a bundle's, or NULL. */
hl_instance hl_instance_for(const hl_job *job, hl_route route, const hl_gpu_target *target);

hl_layout_goal hl_instance_goal(const hl_instance *self, const hl_value *sample, const hl_value *largest,
                                hl_extent at_least, hl_tuning tuning);

/* These four go between hl_cuda_enter and hl_cuda_leave. The first gives an engine the addresses of the bound arrays.
 */
hl_status hl_instance_pass_bound(const hl_instance *self, hl_engine *engine);

hl_status hl_instance_open_engine(const hl_instance *self, const hl_value *sample, const hl_value *largest,
                                  hl_extent at_least, hl_tuning tuning, hl_engine **engine);

/* With these two, the old engine, if any, stays after a failure. */
hl_status hl_instance_swap_engine(hl_instance *self, hl_engine **other, const hl_value *sample);
hl_status hl_instance_replace_engine(hl_instance *self, const hl_value *sample, const hl_value *largest,
                                     hl_extent at_least);

typedef struct hl_tunings {
    hl_tuning at[8];
    int count;
} hl_tunings;

/* Those that tuning may try for an untuned layout, and that may change the kernel's text. */
hl_tunings hl_tunings_with_own_code(const hl_layout *layout, const hl_value *sample);

/* As in hl_route_row. */
hl_status hl_instance_tune(void *instance, hl_stopwatch stopwatch, hl_tuned *tuned);

#endif
