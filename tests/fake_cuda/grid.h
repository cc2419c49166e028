/* Runs a kernel's threads as fibers of the calling thread, in a seeded order that is as unfair as CUDA allows. */
#ifndef FAKE_CUDA_GRID_H
#define FAKE_CUDA_GRID_H

#include "device.h"
#include "device/abi.h"

#include <pthread.h>

typedef struct grid_launch {
    const char *name;
    const fake_kernel *kernel;
    void *params[FAKE_MAX_PARAMS];
    fake_dim grid_size, block_size;
    unsigned resident_blocks; /* how many run at a time */
    size_t dynamic_shared;
    fake_span static_shared;
    pthread_mutex_t *static_shared_lock; /* grids of one module take turns with that memory */
    uint64_t seed;
} grid_launch;

extern const fake_device_calls grid_device_calls;

static inline uint64_t volume(fake_dim size)
{
    return (uint64_t)size.x * size.y * size.z;
}

/* Ends early if the device gets a sticky error. */
CUresult grid_run(const grid_launch *launch);

#endif
