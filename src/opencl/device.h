/* The machine's OpenCL devices, and what each can do. They and their contexts are kept for the life of the process. */
#ifndef HL_OPENCL_DEVICE_H
#define HL_OPENCL_DEVICE_H

#include "compile/program.h"
#include "opencl/driver.h"

typedef cl_mem (*hl_create_buffer_nv)(cl_context context, cl_flags flags, cl_flags where, size_t bytes, void *host,
                                      int *error);

typedef struct hl_opencl_device {
    hl_device about;
    char versions[512]; /* of all that built programs depend on */
    cl_platform platform;
    cl_device id;
    cl_context context; /* NULL until it is opened */

    const char *unfit; /* why it can run no kernel of ours, or NULL */
    bool is_nvidia;
    bool has[HL_FEATURE_COUNT];
    int units;
    size_t most_threads, most_buffer_bytes, most_parameter_bytes;

    /* Two ways to have host memory that kernels and the host both use with no command in between. */
    bool has_fine_sharing;
    hl_create_buffer_nv create_buffer_nv;
} hl_opencl_device;

/* `wanted` is as hl_options.device. For `auto` only a GPU that is not NVIDIA's will do, since other routes serve the
 * rest better. HL_ERROR_ROUTE says why there is no such device. */
hl_status hl_opencl_open(const char *wanted, bool for_auto, const hl_opencl_device **device);

#endif
