#include "cuda/driver.h"

#include "base/fork.h"
#include "route/devices.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

/* Volta brought the memory model and the independent threads that the kernel relies on. */
enum { OLDEST_ARCHITECTURE = 70, MOST_DEVICES = 64, MOST_ARCHITECTURES = 256, OLDEST_NVRTC = 12 };

hl_gpu hl_cuda;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static hl_device devices[MOST_DEVICES];
static size_t device_count;
static bool is_open, has_nvrtc; /* one that suits the open GPU */

typedef struct symbol {
    const char *name;
    void **address;
} symbol;

#define SYMBOL(name, suffix, parameters) {#name #suffix, (void **)&hl_cuda.name},

static hl_status look_up(void *library, const char *what, const symbol *symbols, size_t count)
{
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
    static const symbol symbols[] = {HL_CUDA_CALLS(SYMBOL)};
    static const char doing[] = "looking for a GPU";
    if (device_count)
        return HL_OK;
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return hl_fail(HL_ERROR_ROUTE, "the NVIDIA GPU driver is missing: libcuda.so.1 cannot be loaded");
    HL_TRY(look_up(library, "the NVIDIA GPU driver", symbols, HL_COUNT(symbols)));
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

static hl_status claim_driver(void)
{
    static atomic_int owner;
    return hl_driver_claim(&owner, "CUDA");
}

hl_status hl_cuda_devices(const hl_device **all, size_t *count)
{
    HL_TRY(claim_driver());
    hl_lock(&lock);
    const bool found = find_devices() == HL_OK;
    *all = devices;
    *count = device_count;
    hl_unlock(&lock);
    return found ? HL_OK : HL_ERROR_ROUTE;
}

/* The newest architecture that NVRTC knows and such a GPU can run, or 0. */
static int nearest_architecture(int architecture)
{
    int count, known[MOST_ARCHITECTURES], nearest = 0;
    if (hl_cuda.nvrtcGetNumSupportedArchs(&count) || count > MOST_ARCHITECTURES ||
        hl_cuda.nvrtcGetSupportedArchs(known))
        return 0;
    for (int i = 0; i < count && known[i] <= architecture; i++)
        nearest = known[i];
    return nearest;
}

static hl_status adopt_nvrtc(void *library, int driver, int architecture)
{
    static const symbol symbols[] = {HL_NVRTC_CALLS(SYMBOL)};
    HL_TRY(look_up(library, "NVRTC", symbols, HL_COUNT(symbols)));
    if (hl_cuda.nvrtcVersion(&hl_cuda.nvrtc_major, &hl_cuda.nvrtc_minor))
        return hl_fail(HL_ERROR_ROUTE, "NVRTC does not give its version");
    const int major = hl_cuda.nvrtc_major, minor = hl_cuda.nvrtc_minor, nearest = nearest_architecture(architecture);
    if (major < OLDEST_NVRTC)
        return hl_fail(HL_ERROR_ROUTE, "NVRTC %d.%d is too old: %d is needed", major, minor, OLDEST_NVRTC);
    /* A driver runs machine code from any toolkit up to the end of its own major version. */
    if (major > driver / 1000)
        return hl_fail(HL_ERROR_ROUTE,
                       "NVRTC %d.%d is too new for the driver, which is for CUDA %d.%d; update the driver, or install "
                       "an older NVRTC",
                       major, minor, driver / 1000, driver % 1000 / 10);
    if (!nearest)
        return hl_fail(HL_ERROR_ROUTE, "NVRTC %d.%d no longer compiles for sm_%d; install an older NVRTC", major, minor,
                       architecture);
    hl_cuda.ptx_architecture = nearest == architecture ? 0 : nearest;
    return HL_OK;
}

/* Takes the first that suits the driver and the GPU. */
static hl_status find_nvrtc(int driver, int architecture)
{
    static const char *const files[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"};
    bool found = false;
    for (size_t i = 0; i < HL_COUNT(files); i++) {
        void *library = dlopen(files[i], RTLD_NOW | RTLD_LOCAL);
        if (library && adopt_nvrtc(library, driver, architecture) == HL_OK)
            return HL_OK;
        found |= library != NULL;
    }
    if (!found)
        hl_set_error("NVRTC, the CUDA toolkit's compiler library, is missing: %s cannot be loaded", files[0]);
    return HL_ERROR_ROUTE;
}

static hl_status need_nvrtc(void)
{
    if (!has_nvrtc)
        HL_TRY(find_nvrtc(hl_cuda.driver_version, hl_cuda.architecture));
    has_nvrtc = true;
    return HL_OK;
}

static hl_status start(size_t number, bool compiles)
{
    HL_TRY(hl_cuda_check(hl_cuda.cuDeviceGet(&hl_cuda.device, (int)number), "looking for a GPU"));
    HL_TRY(describe(hl_cuda.device));
    hl_cuda.is_integrated = devices[number].shares_memory;
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    hl_cuda.launches_wait = blocking && strtol(blocking, NULL, 10) != 0;
    HL_TRY(hl_cuda_check(hl_cuda.cuDriverGetVersion(&hl_cuda.driver_version), "asking for the driver's version"));
    has_nvrtc = false;
    if (compiles)
        HL_TRY(need_nvrtc());
    return hl_cuda_check(hl_cuda.cuDevicePrimaryCtxRetain(&hl_cuda.context, hl_cuda.device),
                         "opening the GPU's context");
}

static _Atomic size_t open_number;

hl_status hl_cuda_choose(const char *wanted, size_t *number)
{
    *number = open_number;
    return wanted ? hl_device_match("CUDA", devices, device_count, wanted, number) : HL_OK;
}

/* A failure is not remembered: a GPU that was full or taken may be free next time. */
static hl_status open_device(const char *wanted, bool compiles)
{
    HL_TRY(find_devices());
    size_t number;
    HL_TRY(hl_cuda_choose(wanted, &number));
    if (is_open && number != open_number)
        return hl_fail(HL_ERROR_ROUTE, "the CUDA routes use one GPU for each process, and this one has opened %zu: %s",
                       (size_t)open_number, devices[open_number].name);
    if (!is_open)
        HL_TRY(start(number, compiles));
    is_open = true;
    open_number = number;
    return compiles ? need_nvrtc() : HL_OK;
}

static hl_status open_locked(const char *wanted, bool compiles)
{
    HL_TRY(claim_driver());
    hl_lock(&lock);
    const bool opened = open_device(wanted, compiles) == HL_OK;
    hl_unlock(&lock);
    return opened ? HL_OK : HL_ERROR_ROUTE;
}

hl_status hl_cuda_open_device(const char *wanted)
{
    return open_locked(wanted, true);
}

hl_status hl_cuda_open_without_compiler(const char *wanted)
{
    return open_locked(wanted, false);
}

hl_status hl_cuda_open_compiler(int architecture)
{
    HL_TRY(claim_driver());
    hl_lock(&lock);
    hl_status status = is_open ? need_nvrtc() : find_nvrtc(INT_MAX, architecture);
    if (status == HL_OK && nearest_architecture(architecture) != architecture)
        status = hl_fail(HL_ERROR_ROUTE, "NVRTC %d.%d does not compile for sm_%d", hl_cuda.nvrtc_major,
                         hl_cuda.nvrtc_minor, architecture);
    hl_unlock(&lock);
    return status;
}

/* Unless a thread's mode is relaxed, its queries, waits and allocations fail while any other thread captures a graph,
 * and spoil that capture. */
static _Thread_local struct {
    int depth, own_mode;
} visit;

cu_result hl_cuda_enter_quietly(void)
{
    const cu_result result = hl_cuda.cuCtxPushCurrent(hl_cuda.context);
    if (result == CU_SUCCESS && visit.depth++ == 0) {
        visit.own_mode = CU_CAPTURE_RELAXED;
        hl_cuda.cuThreadExchangeStreamCaptureMode(&visit.own_mode);
    }
    return result;
}

hl_status hl_cuda_enter(void)
{
    HL_TRY(claim_driver());
    return hl_cuda_check(hl_cuda_enter_quietly(), "entering the GPU's context");
}

void hl_cuda_leave(void)
{
    if (--visit.depth == 0 && visit.own_mode != CU_CAPTURE_RELAXED)
        hl_cuda.cuThreadExchangeStreamCaptureMode(&visit.own_mode);
    cu_context ours;
    hl_cuda.cuCtxPopCurrent(&ours);
}

hl_status hl_cuda_check(cu_result result, const char *doing)
{
    if (result == CU_SUCCESS)
        return HL_OK;
    const char *text = NULL;
    hl_cuda.cuGetErrorString(result, &text);
    return hl_fail(result == CU_ERROR_OUT_OF_MEMORY ? HL_ERROR_MEMORY : HL_ERROR_DEVICE, "CUDA error %d while %s: %s%s",
                   result, doing, text ? text : "unknown error",
                   result == CU_ERROR_LAUNCH_TIMEOUT ? " (a GPU that drives a display ends calls that take seconds)"
                                                     : "");
}
