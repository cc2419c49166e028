#include "opencl/device.h"

#include "base/fork.h"
#include "opencl/signals.h"
#include "route/devices.h"

#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PLATFORMS = 16, MOST_DEVICES = 64, MOST_DIMENSIONS = 16, TEXT_BYTES = 4096, NVIDIA = 0x10de };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static hl_opencl_device devices[MOST_DEVICES];
static hl_device descriptions[MOST_DEVICES];
static size_t device_count;

/* Devices are little-endian or unfit, so a narrower answer fills the low bytes. 0 if it has none. */
static uint64_t number_of(const hl_opencl_device *device, unsigned what)
{
    uint64_t value = 0;
    return hl_cl.clGetDeviceInfo(device->id, what, sizeof value, &value, NULL) == CL_SUCCESS ? value : 0;
}

typedef struct text {
    char at[TEXT_BYTES];
} text;

static text text_of(const hl_opencl_device *device, unsigned what)
{
    text answer = {0};
    if (what == CL_PLATFORM_NAME || what == CL_PLATFORM_VERSION)
        hl_cl.clGetPlatformInfo(device->platform, what, TEXT_BYTES - 1, answer.at, NULL);
    else
        hl_cl.clGetDeviceInfo(device->id, what, TEXT_BYTES - 1, answer.at, NULL);
    return answer;
}

static void read_extensions(hl_opencl_device *device)
{
    size_t bytes = 0;
    hl_cl.clGetDeviceInfo(device->id, CL_DEVICE_EXTENSIONS, 0, NULL, &bytes);
    char *all = calloc(bytes + 1, 1);
    if (!all)
        return;
    hl_cl.clGetDeviceInfo(device->id, CL_DEVICE_EXTENSIONS, bytes, all, NULL);
    device->has[HL_DOUBLE] = strstr(all, "cl_khr_fp64");
    device->has[HL_WIDE_ATOMICS] =
        strstr(all, "cl_khr_int64_base_atomics") && strstr(all, "cl_khr_int64_extended_atomics");
    if (strstr(all, "cl_nv_create_buffer"))
        device->create_buffer_nv =
            (hl_create_buffer_nv)hl_cl.clGetExtensionFunctionAddressForPlatform(device->platform, "clCreateBufferNV");
    free(all);
}

static const char *why_unfit(const hl_opencl_device *device, const char *version)
{
    if (strncmp(version, "OpenCL 1.2", strlen("OpenCL 1.2")) < 0)
        return "it is older than OpenCL 1.2";
    /* The embedded profile may lack 64-bit integers, infinities and rounding to nearest. */
    if (strcmp(text_of(device, CL_DEVICE_PROFILE).at, "FULL_PROFILE") != 0)
        return "it has only OpenCL's embedded profile";
    if (!number_of(device, CL_DEVICE_COMPILER_AVAILABLE))
        return "it has no compiler";
    if (number_of(device, CL_DEVICE_ADDRESS_BITS) != 64 || !number_of(device, CL_DEVICE_ENDIAN_LITTLE))
        return "it is not a little-endian 64-bit device";
    return NULL;
}

/* A group has a limit for each dimension, besides that of all together. */
static size_t most_threads_in_a_row(const hl_opencl_device *device)
{
    size_t each[MOST_DIMENSIONS] = {SIZE_MAX};
    hl_cl.clGetDeviceInfo(device->id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof each, each, NULL);
    const size_t together = number_of(device, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    return each[0] < together ? each[0] : together;
}

static void describe(hl_opencl_device *device)
{
    const text version = text_of(device, CL_DEVICE_VERSION);
    snprintf(device->about.name, sizeof device->about.name, "%.160s (%.80s)", text_of(device, CL_DEVICE_NAME).at,
             text_of(device, CL_PLATFORM_NAME).at);
    snprintf(device->versions, sizeof device->versions, "%.160s, %.160s, %.160s", version.at,
             text_of(device, CL_DRIVER_VERSION).at, text_of(device, CL_PLATFORM_VERSION).at);
    device->about.is_gpu = number_of(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU;
    device->about.shares_memory = number_of(device, CL_DEVICE_HOST_UNIFIED_MEMORY);
    device->is_nvidia = number_of(device, CL_DEVICE_VENDOR_ID) == NVIDIA;
    device->unfit = why_unfit(device, version.at);
    device->units = (int)number_of(device, CL_DEVICE_MAX_COMPUTE_UNITS);
    device->most_threads = most_threads_in_a_row(device);
    device->most_buffer_bytes = number_of(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    device->most_parameter_bytes = number_of(device, CL_DEVICE_MAX_PARAMETER_SIZE);

    const uint64_t floats = number_of(device, CL_DEVICE_SINGLE_FP_CONFIG);
    device->has[HL_SUBNORMALS] = floats & CL_FP_DENORM;
    device->has[HL_ROUNDED_DIVISION] = floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    read_extensions(device);
    device->has_fine_sharing = hl_cl.clSVMAlloc && strncmp(version.at, "OpenCL 2", strlen("OpenCL 2")) >= 0 &&
                               number_of(device, CL_DEVICE_SVM_CAPABILITIES) & CL_DEVICE_SVM_FINE_GRAIN_BUFFER;
}

/* A platform that fails has no devices. That there are none at all is not remembered. */
static hl_status find_devices(void)
{
    if (device_count)
        return HL_OK;
    HL_TRY(hl_opencl_load());
    cl_platform platforms[MOST_PLATFORMS];
    unsigned platform_count = 0;
    if (hl_cl.clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count) != CL_SUCCESS || !platform_count)
        return hl_fail(HL_ERROR_ROUTE, "no OpenCL driver is installed");
    for (unsigned p = 0; p < platform_count && p < MOST_PLATFORMS; p++) {
        const cl_flags types = CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR;
        cl_device ids[MOST_DEVICES];
        unsigned count = 0;
        if (hl_cl.clGetDeviceIDs(platforms[p], types, MOST_DEVICES, ids, &count) != CL_SUCCESS)
            continue;
        for (unsigned i = 0; i < count && device_count < MOST_DEVICES; i++, device_count++) {
            devices[device_count] = (hl_opencl_device){.platform = platforms[p], .id = ids[i]};
            describe(&devices[device_count]);
            descriptions[device_count] = devices[device_count].about;
        }
    }
    return device_count ? HL_OK : hl_fail(HL_ERROR_ROUTE, "the OpenCL drivers find no device");
}

/* These two go around anything that may start a driver. */
static hl_status enter(hl_signal_settings *signals)
{
    HL_TRY(hl_opencl_claim());
    hl_lock(&lock);
    hl_signals_save(signals);
    return HL_OK;
}

static hl_status leave(const hl_signal_settings *signals, hl_status status)
{
    hl_signals_restore(signals);
    hl_unlock(&lock);
    return status;
}

hl_status hl_opencl_devices(const hl_device **all, size_t *count)
{
    hl_signal_settings signals;
    HL_TRY(enter(&signals));
    const hl_status status = find_devices();
    *all = descriptions;
    *count = device_count;
    return leave(&signals, status);
}

static bool shows_other_gpu;

static void look_for_other_gpu(void)
{
    glob_t nodes;
    const bool found = glob("/sys/class/drm/renderD*/device", 0, NULL, &nodes) == 0;
    for (size_t i = 0; found && i < nodes.gl_pathc; i++) {
        /* A GPU that is not on PCI has no vendor file. */
        char path[PATH_MAX], vendor[16] = "";
        snprintf(path, sizeof path, "%s/vendor", nodes.gl_pathv[i]);
        FILE *file = fopen(path, "re");
        shows_other_gpu |= !file || !fgets(vendor, sizeof vendor, file) || strtol(vendor, NULL, 16) != NVIDIA;
        if (file)
            fclose(file);
    }
    globfree(&nodes);
}

bool hl_opencl_may_contend(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, look_for_other_gpu);
    return shows_other_gpu;
}

static bool contends(const hl_opencl_device *device)
{
    return device->about.is_gpu && !device->is_nvidia;
}

static int merit(const hl_opencl_device *device, bool for_auto)
{
    return device->unfit || (for_auto && !contends(device)) ? 0
           : !device->about.is_gpu                          ? 1
           : device->about.shares_memory                    ? 2
                                                            : 3;
}

hl_status hl_opencl_choose(const char *wanted, bool for_auto, size_t *number)
{
    if (wanted)
        return hl_device_match("OpenCL", descriptions, device_count, wanted, number);
    *number = 0;
    for (size_t i = 0; i < device_count; i++)
        *number = merit(&devices[i], for_auto) > merit(&devices[*number], for_auto) ? i : *number;
    return HL_OK;
}

static hl_status open_device(const char *wanted, bool for_auto, const hl_opencl_device **opened)
{
    HL_TRY(find_devices());
    size_t chosen;
    HL_TRY(hl_opencl_choose(wanted, for_auto, &chosen));
    hl_opencl_device *device = &devices[chosen];
    if (for_auto && !contends(device))
        return hl_fail(HL_ERROR_ROUTE, "not tried: other routes serve %s better", device->about.name);
    if (device->unfit)
        return hl_fail(HL_ERROR_ROUTE, "%s cannot be used: %s", device->about.name, device->unfit);
    int error = CL_SUCCESS;
    const intptr_t properties[] = {CL_CONTEXT_PLATFORM, (intptr_t)device->platform, 0};
    if (!device->context)
        device->context = hl_cl.clCreateContext(properties, 1, &device->id, NULL, NULL, &error);
    *opened = device;
    return hl_opencl_check(error, "opening the device") == HL_OK ? HL_OK : HL_ERROR_ROUTE;
}

hl_status hl_opencl_open(const char *wanted, bool for_auto, const hl_opencl_device **device)
{
    hl_signal_settings signals;
    HL_TRY(enter(&signals));
    return leave(&signals, open_device(wanted, for_auto, device));
}
