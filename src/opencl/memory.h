/* Device memory, bound arrays in it, and host memory that a device reaches quickly. */
#ifndef HL_OPENCL_MEMORY_H
#define HL_OPENCL_MEMORY_H

#include "opencl/device.h"
#include "route/route.h"

/* A buffer that only grows, and then loses its contents. It starts as all zeros. */
typedef struct hl_buffer {
    cl_mem memory;
    size_t bytes;
} hl_buffer;

/* `what` names it in messages. One that the device cannot have is HL_ERROR_ROUTE. */
hl_status hl_opencl_reserve(const hl_opencl_device *device, const char *what, size_t bytes, hl_buffer *buffer);

/* The same, and then fills it. */
hl_status hl_opencl_fill(const hl_opencl_device *device, cl_queue queue, const char *what, const void *data,
                         size_t bytes, hl_buffer *buffer);

/* Whether the device can work on this host memory where it lies. */
bool hl_opencl_can_wrap(const hl_opencl_device *device, const void *data, size_t bytes);
hl_status hl_opencl_wrap(const hl_opencl_device *device, void *data, size_t bytes, bool writes, cl_mem *memory);

/* Accepts NULL. */
void hl_opencl_free(cl_mem memory);

/* The device's copy of a bound array that is never written. It belongs to the binding. */
hl_status hl_opencl_share(const hl_opencl_device *device, cl_queue queue, const char *what, hl_binding *binding,
                          cl_mem *memory);

/* Host memory from the driver. It starts as all zeros, and must be closed even after a failure. */
typedef struct hl_pinned {
    char *data;
    cl_mem memory; /* NULL for shared virtual memory */
} hl_pinned;

/* For copies to and from the device. */
hl_status hl_pinned_open(const hl_opencl_device *device, cl_queue queue, size_t bytes, hl_pinned *pinned);

/* For kernels to use directly. `data` stays NULL on a device that has no such memory. */
hl_status hl_pinned_open_mailbox(const hl_opencl_device *device, cl_queue queue, size_t bytes, hl_pinned *pinned);

void hl_pinned_close(const hl_opencl_device *device, cl_queue queue, hl_pinned *pinned);

#endif
