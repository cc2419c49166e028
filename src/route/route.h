/* What a route is to the rest of the library: a row of functions. */
#ifndef HL_ROUTE_ROUTE_H
#define HL_ROUTE_ROUTE_H

#include "compile/program.h"
#include "route/prebuilt.h"

#include <stdatomic.h>

/* A route may keep its device's copy of a never-written array with the array, for all who share it. */
typedef struct hl_device_copy {
    _Atomic(void *) copy;
    void (*free)(void *copy);
} hl_device_copy;

/* The host's copy of a bound array. Clones share the ones that are never written. */
typedef struct hl_binding {
    atomic_int references;
    void *data;
    size_t bytes;
    hl_device_copy cuda, opencl;
} hl_binding;

/* Everything that a route is prepared from. The program and the bindings outlive the route; the rest need not. */
typedef struct hl_job {
    const hl_program *program;
    hl_binding *const *bindings; /* for each slot: its memory, if that is bound, or NULL */
    const hl_value *sample;      /* for each slot: a typical call, whose `data` the route does not follow */
    const hl_value *largest;     /* and the largest to expect */
    int threads, max_cores;      /* as in hl_options */
    bool no_fma;
    size_t staging_bytes;
    const char *device;
    int64_t deadline_ns;         /* 0 for none */
    bool for_auto;               /* and so not forced */
    const hl_prebuilt *prebuilt; /* NULL unless the code is a bundle's */
} hl_job;

/* The settings of a chunked loop that are chosen by measurement, starting from all zeros. */
typedef struct hl_tuning {
    int doublings;  /* of the usual chunk; less than 0 halves it */
    int depth;      /* the most chunks that one staging thread has in flight, or 0 for its share of the ring */
    bool by_copier; /* a copy engine takes the staged bytes to the GPU; otherwise the blocks read them */
} hl_tuning;

typedef struct hl_tuned {
    bool is_known;
    hl_tuning best;
} hl_tuned;

/* Times the instance that is being tuned, on copies. Gives 0 if it cannot. */
typedef struct hl_stopwatch {
    hl_status (*time)(void *context, double *median_us);
    void *context;
} hl_stopwatch;

/* Calls on one instance never overlap. `values` has an entry for each slot, bound ones included, and has been checked
 * against the signature. A call that is larger than `largest` grows what it needs. */
typedef struct hl_route_row {
    const char *name;

    /* HL_ERROR_ROUTE if it does not apply, with the reason as the message. */
    hl_status (*prepare)(const hl_job *job, void **instance);
    void (*release)(void *instance);
    const char *(*shape)(const void *instance);

    /* Tries settings that leave the results' bits alone, and keeps the fastest; or takes `tuned`, if that is known.
     * NULL if there are none. After an error the instance can only be released. */
    hl_status (*tune)(void *instance, hl_stopwatch stopwatch, hl_tuned *tuned);

    hl_status (*call)(void *instance, const hl_value *values);

    /* The two halves of `call`, with `values` alive until the second. NULL if the calling thread does the work. */
    hl_status (*submit)(void *instance, const hl_value *values);
    hl_status (*wait)(void *instance);

    /* NULL if the route works on the host's copies. `rebind` takes a slot's new memory, of any size, and has let go of
     * the old when it returns; `fetch` brings the host's copy of state up to date. */
    hl_status (*rebind)(void *instance, int slot, hl_binding *binding);
    hl_status (*fetch)(void *instance, int slot);

    /* Gives up cores or multiprocessors until the next call, so that another route can be timed. May be NULL. */
    void (*rest)(void *instance);

    /* Whether the call that has just failed may have written to the caller's arrays. NULL on the CPU. */
    bool (*has_written)(const void *instance);

    /* Of the last call. NULL if there is no link to cross. */
    hl_traffic (*traffic)(const void *instance);
} hl_route_row;

static inline bool hl_route_is_cpu(hl_route route)
{
    return route == HL_ROUTE_SERIAL || route == HL_ROUTE_THREADS;
}

static inline bool hl_route_is_cuda(hl_route route)
{
    return route != HL_ROUTE_AUTO && route != HL_ROUTE_OPENCL && !hl_route_is_cpu(route);
}

static inline bool hl_route_is_chunked(hl_route route)
{
    return route == HL_ROUTE_PIPELINE || route == HL_ROUTE_PACKED;
}

extern const hl_route_row hl_serial_route, hl_threads_route;
extern const hl_route_row hl_resident_route, hl_launch_route, hl_pipeline_route, hl_packed_route, hl_gpu_serial_route;
extern const hl_route_row hl_opencl_route;

#endif
