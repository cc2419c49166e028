#include "opencl/driver.h"

#include "base/fork.h"

#include <dlfcn.h>

hl_opencl_driver hl_cl;

#define NEEDED(result, name, parameters) {#name, (void **)&hl_cl.name, true},
#define OPTIONAL(result, name, parameters) {#name, (void **)&hl_cl.name, false},

hl_status hl_opencl_claim(void)
{
    static atomic_int owner;
    return hl_driver_claim(&owner, "OpenCL");
}

hl_status hl_opencl_load(void)
{
    static const struct {
        const char *name;
        void **address;
        bool needed;
    } symbols[] = {HL_OPENCL_CALLS(NEEDED) HL_OPENCL_SVM_CALLS(OPTIONAL)};
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return hl_fail(HL_ERROR_ROUTE, "OpenCL is missing: libOpenCL.so.1 cannot be loaded");
    for (size_t i = 0; i < HL_COUNT(symbols); i++)
        if (!(*symbols[i].address = dlsym(library, symbols[i].name)) && symbols[i].needed)
            return hl_fail(HL_ERROR_ROUTE, "the OpenCL loader is too old: it has no %s", symbols[i].name);
    return HL_OK;
}

hl_status hl_opencl_check(int result, const char *doing)
{
    if (result == CL_SUCCESS)
        return HL_OK;
    if (result == CL_MEM_OBJECT_ALLOCATION_FAILURE || result == CL_OUT_OF_HOST_MEMORY)
        return hl_fail(HL_ERROR_MEMORY, "OpenCL ran out of %s memory while %s",
                       result == CL_OUT_OF_HOST_MEMORY ? "host" : "device", doing);
    return hl_fail(HL_ERROR_DEVICE, "OpenCL error %d while %s", result, doing);
}
