#include "cuda/driver.h"

#include "route/devices.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

/* Volta brought the memory model and the independent threads that the kernel relies on. */
enum { OLDEST_ARCHITECTURE = 70, MOST_DEVICES = 64 };

hl_gpu hl_cuda;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static hl_device devices[MOST_DEVICES];
static size_t device_count;

typedef struct symbol {
    const char *name;
    void **address;
} symbol;

#define SYMBOL(name, suffix, parameters) {#name #suffix, (void **)&hl_cuda.name},

static hl_status load(const char *what, const char *const *files, const symbol *symbols, size_t count)
{
    void *library = NULL;
    for (const char *const *file = files; *file && !library; file++)
        library = dlopen(*file, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return hl_fail(HL_ERROR_ROUTE, "%s is missing: %s cannot be loaded", what, files[0]);
    for (size_t i = 0; i < count; i++)
        if (!(*symbols[i].address = dlsym(library, symbols[i].name)))
            return hl_fail(HL_ERROR_ROUTE, "%s is too old: it has no %s", what, symbols[i].name);
    return HL_OK;
}

static hl_status describe(cu_device device)
{
    int major, minor, cooperative, unified;
    const struct {
        int attribute, *value;
    } queries[] = {
        {CU_DEVICE_MAJOR, &major},
        {CU_DEVICE_MINOR, &minor},
        {CU_DEVICE_COOPERATIVE_LAUNCH, &cooperative},
        {CU_DEVICE_UNIFIED_ADDRESSING, &unified},
        {CU_DEVICE_MULTIPROCESSORS, &hl_cuda.multiprocessors},
        {CU_DEVICE_SHARED_BYTES_OPT_IN, &hl_cuda.shared_bytes},
    };
    for (size_t i = 0; i < HL_COUNT(queries); i++)
        HL_TRY(hl_cuda_check(hl_cuda.cuDeviceGetAttribute(queries[i].value, queries[i].attribute, device),
                             "asking what it can do"));
    hl_cuda.architecture = 10 * major + minor;
    if (hl_cuda.architecture < OLDEST_ARCHITECTURE)
        return hl_fail(HL_ERROR_ROUTE, "the GPU has compute capability %d.%d, and 7.0 is needed", major, minor);
    if (!cooperative || !unified)
        return hl_fail(HL_ERROR_ROUTE, "the GPU lacks %s", unified ? "cooperative launches" : "unified addressing");
    return HL_OK;
}

static hl_status find_devices(void)
{
    static const char *const files[] = {"libcuda.so.1", NULL};
    static const symbol symbols[] = {HL_CUDA_CALLS(SYMBOL)};
    static const char doing[] = "looking for a GPU";
    if (device_count)
        return HL_OK;
    HL_TRY(load("the NVIDIA GPU driver", files, symbols, HL_COUNT(symbols)));
    int count, integrated;
    HL_TRY(hl_cuda_check(hl_cuda.cuInit(0), doing));
    HL_TRY(hl_cuda_check(hl_cuda.cuDeviceGetCount(&count), doing));
    count = count < MOST_DEVICES ? count : MOST_DEVICES;
    for (int i = 0; i < count; i++) {
        cu_device device;
        HL_TRY(hl_cuda_check(hl_cuda.cuDeviceGet(&device, i), doing));
        HL_TRY(hl_cuda_check(hl_cuda.cuDeviceGetName(devices[i].name, sizeof devices[i].name, device), doing));
        HL_TRY(hl_cuda_check(hl_cuda.cuDeviceGetAttribute(&integrated, CU_DEVICE_INTEGRATED, device), doing));
        devices[i].is_gpu = true;
        devices[i].shares_memory = integrated;
    }
    device_count = (size_t)count;
    return count ? HL_OK : hl_fail(HL_ERROR_ROUTE, "the NVIDIA GPU driver finds no GPU");
}

hl_status hl_cuda_devices(const hl_device **all, size_t *count)
{
    pthread_mutex_lock(&lock);
    const bool found = find_devices() == HL_OK;
    *all = devices;
    *count = device_count;
    pthread_mutex_unlock(&lock);
    return found ? HL_OK : HL_ERROR_ROUTE;
}

static hl_status start(size_t number)
{
    static const char *const nvrtc_files[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so", NULL};
    static const symbol nvrtc_symbols[] = {HL_NVRTC_CALLS(SYMBOL)};

    HL_TRY(hl_cuda_check(hl_cuda.cuDeviceGet(&hl_cuda.device, (int)number), "looking for a GPU"));
    HL_TRY(describe(hl_cuda.device));
    hl_cuda.is_integrated = devices[number].shares_memory;
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    hl_cuda.launches_wait = blocking && strtol(blocking, NULL, 10) != 0;
    HL_TRY(load("NVRTC, the CUDA toolkit's compiler library,", nvrtc_files, nvrtc_symbols, HL_COUNT(nvrtc_symbols)));
    if (hl_cuda.nvrtcVersion(&hl_cuda.nvrtc_major, &hl_cuda.nvrtc_minor))
        return hl_fail(HL_ERROR_ROUTE, "NVRTC does not give its version");
    return hl_cuda_check(hl_cuda.cuDevicePrimaryCtxRetain(&hl_cuda.context, hl_cuda.device),
                         "opening the GPU's context");
}

/* A failure is not remembered: a GPU that was full or taken may be free next time. */
static hl_status open_device(const char *wanted)
{
    static bool is_open;
    static size_t open_number;
    HL_TRY(find_devices());
    size_t number = open_number;
    if (wanted)
        HL_TRY(hl_device_match("CUDA", devices, device_count, wanted, &number));
    if (is_open && number != open_number)
        return hl_fail(HL_ERROR_ROUTE, "the CUDA routes use one GPU for each process, and this one has opened %zu: %s",
                       open_number, devices[open_number].name);
    if (!is_open)
        HL_TRY(start(number));
    is_open = true;
    open_number = number;
    return HL_OK;
}

hl_status hl_cuda_open_device(const char *wanted)
{
    pthread_mutex_lock(&lock);
    const bool opened = open_device(wanted) == HL_OK;
    pthread_mutex_unlock(&lock);
    return opened ? HL_OK : HL_ERROR_ROUTE;
}

hl_status hl_cuda_enter(void)
{
    return hl_cuda_check(hl_cuda.cuCtxPushCurrent(hl_cuda.context), "entering the GPU's context");
}

void hl_cuda_leave(void)
{
    cu_context ours;
    hl_cuda.cuCtxPopCurrent(&ours);
}

hl_status hl_cuda_check(cu_result result, const char *doing)
{
    if (result == CU_SUCCESS)
        return HL_OK;
    const char *text = NULL;
    hl_cuda.cuGetErrorString(result, &text);
    return hl_fail(result == CU_ERROR_OUT_OF_MEMORY ? HL_ERROR_MEMORY : HL_ERROR_DEVICE, "CUDA error %d while %s: %s",
                   result, doing, text ? text : "unknown error");
}
