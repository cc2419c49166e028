/* How a call's unbound arrays reach the device, and how they and its report come back. */
#ifndef HL_OPENCL_CARGO_H
#define HL_OPENCL_CARGO_H

#include "opencl/prelude/report.h"
#include "opencl/staging.h"

/* Where a kernel finds an array: `at` bytes into a buffer, or into shared virtual memory. */
typedef struct hl_address {
    cl_mem memory;
    void *shared;
    uint64_t at;
} hl_address;

typedef enum hl_way {
    HL_BY_MAILBOX, /* small, and in host memory that the kernel uses directly */
    HL_BY_FRAME,   /* small, and copied with the others in one command each way */
    HL_BY_STAGING, /* large, and copied to a buffer of its own */
    HL_IN_PLACE    /* large, on a device that shares the host's memory */
} hl_way;

typedef struct hl_crate {
    int slot;
    hl_direction direction;
    bool passes_once; /* as in hl_program_passes_once() */
    hl_buffer own;

    /* For the call in hand. */
    hl_way way;
    hl_address address;
} hl_crate;

typedef struct hl_cargo {
    const hl_program *program;
    hl_staging staging; /* which has the device and the queue */
    hl_pinned mailbox, frame_on_host;
    hl_buffer frame;
    hl_crate *crates; /* those that go in, then both ways, then out */
    int count;

    /* For the call in hand. */
    hl_report *report; /* NULL if the kernel has none to give */
    hl_address report_address;
    size_t sent_end, returned_start, returned_end; /* in the frame */
    hl_traffic traffic;
    bool has_written;     /* to the caller's arrays, perhaps; the user clears this, and the next */
    bool has_new_buffers; /* a handle may have the value of an earlier one */
} hl_cargo;

/* It must be closed even after a failure. */
hl_status hl_cargo_open(hl_cargo *cargo, const hl_opencl_device *device, cl_queue queue, const hl_job *job);
void hl_cargo_close(hl_cargo *cargo);

/* A call is these four. The second follows each batch of steps, and the third needs all commands to have done their
 * work; so does the last, which comes even after a failure. */
hl_status hl_cargo_send(hl_cargo *cargo, const hl_value *values, bool with_report);
hl_status hl_cargo_ask_back(hl_cargo *cargo, const hl_value *values);
hl_status hl_cargo_collect(hl_cargo *cargo, const hl_value *values);
void hl_cargo_let_go(hl_cargo *cargo);

/* Whether the call in hand needs no command after its kernel, and the kernel none of the caller's memory. */
bool hl_cargo_returns_by_mailbox(const hl_cargo *cargo);

#endif
