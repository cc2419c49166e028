/* A prepared OpenCL route: its kernel, and the memory that outlasts a call. */
#ifndef HL_OPENCL_INSTANCE_H
#define HL_OPENCL_INSTANCE_H

#include "base/alarm.h"
#include "opencl/cargo.h"
#include "opencl/compile.h"

typedef struct hl_opencl_slot {
    hl_address address;
    hl_binding *binding; /* of state, which lives in the buffer */
    hl_buffer state;
} hl_opencl_slot;

typedef struct hl_opencl_instance {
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

    hl_opencl_slot slots[];
} hl_opencl_instance;

/* As in hl_route_row. */
hl_status hl_opencl_prepare(const hl_job *job, void **made);
void hl_opencl_release(void *context);
hl_status hl_opencl_rebind(void *context, int slot, hl_binding *binding);
hl_status hl_opencl_fetch(void *context, int slot);

/* Grows the grid and the arena as far as a call needs. */
hl_status hl_opencl_fit(hl_opencl_instance *self, const hl_value *values);

#endif
