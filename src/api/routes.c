#include "api/routes.h"

#include "route/devices.h"

#include <string.h>

const hl_route_row *const hl_route_rows[HL_ROUTE_COUNT] = {
    [HL_ROUTE_SERIAL] = &hl_serial_route,     [HL_ROUTE_THREADS] = &hl_threads_route,
    [HL_ROUTE_RESIDENT] = &hl_resident_route, [HL_ROUTE_LAUNCH] = &hl_launch_route,
    [HL_ROUTE_PIPELINE] = &hl_pipeline_route, [HL_ROUTE_PACKED] = &hl_packed_route,
    [HL_ROUTE_OPENCL] = &hl_opencl_route,     [HL_ROUTE_GPU_SERIAL] = &hl_gpu_serial_route};

const char *hl_route_name(hl_route route)
{
    return route == HL_ROUTE_AUTO ? "auto" : (unsigned)route < HL_ROUTE_COUNT ? hl_route_rows[route]->name : "unknown";
}

hl_status hl_route_find(const char *name, hl_route *route)
{
    if (!name || !route)
        return hl_fail(HL_ERROR_USAGE, "hl_route_find needs a name and a place for the route");
    for (hl_route each = 0; each < HL_ROUTE_COUNT; each++)
        if (strcmp(name, hl_route_name(each)) == 0) {
            *route = each;
            return HL_OK;
        }
    hl_set_error("there is no route '%s'; there are %s", name, hl_route_name(0));
    for (hl_route each = 1; each < HL_ROUTE_COUNT; each++)
        hl_set_error("%s, %s", hl_last_error(), hl_route_name(each));
    return HL_ERROR_USAGE;
}

hl_status hl_route_devices(hl_route route, const hl_device **devices, size_t *count)
{
    if (!devices || !count)
        return hl_fail(HL_ERROR_USAGE, "hl_route_devices needs places for the list and its length");
    *count = 0;
    if (route == HL_ROUTE_AUTO || (unsigned)route >= HL_ROUTE_COUNT || hl_route_is_cpu(route))
        return hl_fail(HL_ERROR_USAGE, "the route '%s' has no devices to choose from", hl_route_name(route));
    return (route == HL_ROUTE_OPENCL ? hl_opencl_devices : hl_cuda_devices)(devices, count);
}

hl_status hl_route_device(hl_route route, const char *wanted, size_t *number)
{
    if (!number)
        return hl_fail(HL_ERROR_USAGE, "hl_route_device needs a place for the number");
    const hl_device *devices;
    size_t count;
    HL_TRY(hl_route_devices(route, &devices, &count));
    return route == HL_ROUTE_OPENCL ? hl_opencl_choose(wanted, false, number) : hl_cuda_choose(wanted, number);
}
