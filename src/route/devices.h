/* The devices that routes run on, and choosing one of them. */
#ifndef HL_ROUTE_DEVICES_H
#define HL_ROUTE_DEVICES_H

#include "hotloop.h"

/* HL_ERROR_ROUTE says why there are none. The lists last as long as the process. */
hl_status hl_cuda_devices(const hl_device **devices, size_t *count);
hl_status hl_opencl_devices(const hl_device **devices, size_t *count);

/* As hl_route_device, once the devices have been listed. */
hl_status hl_cuda_choose(const char *wanted, size_t *number);
hl_status hl_opencl_choose(const char *wanted, bool for_auto, size_t *number);

/* Whether the system shows a GPU that is not NVIDIA's. It starts no driver. */
bool hl_opencl_may_contend(void);

/* `wanted` is as hl_options.device, and `kind` is for the message, which lists the devices. */
hl_status hl_device_match(const char *kind, const hl_device *devices, size_t count, const char *wanted, size_t *chosen);

#endif
