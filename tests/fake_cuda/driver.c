/* The driver's calls about the device, and the controls for tests. */
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER;
fake_cuda_counts counts;
object *objects;

static bool initialised;
static _Thread_local long own_calls;

static struct {
    char prefix[64];
    long countdown;
    const char *hit;
} injection;

static void fail_call(const char *name, long n)
{
    pthread_mutex_lock(&driver_lock);
    snprintf(injection.prefix, sizeof injection.prefix, "%s", name ? name : "");
    injection.countdown = n;
    injection.hit = NULL;
    pthread_mutex_unlock(&driver_lock);
}

static const char *failed_call(void)
{
    pthread_mutex_lock(&driver_lock);
    const char *name = injection.hit;
    pthread_mutex_unlock(&driver_lock);
    return name;
}

static fake_cuda_counts get_counts(void)
{
    pthread_mutex_lock(&driver_lock);
    fake_cuda_counts now = counts;
    pthread_mutex_unlock(&driver_lock);
    now.own_calls = own_calls;
    now.problems = problem_count;
    return now;
}

static void set_sticky_error(int error)
{
    pthread_mutex_lock(&driver_lock);
    if (sticky_error)
        stream_wait(NULL);
    sticky_error = error;
    pthread_mutex_unlock(&driver_lock);
}

EXPORT const fake_cuda fake_cuda_controls = {get_counts, fail_call, failed_call, set_sticky_error};

__attribute__((constructor)) static void inject_from_environment(void)
{
    const char *n = getenv("FAKE_CUDA_FAIL_AT");
    if (n)
        fail_call(getenv("FAKE_CUDA_FAIL_CALL"), strtol(n, NULL, 0));
}

static void lock_driver(void)
{
    pthread_mutex_lock(&driver_lock);
}

static void unlock_driver(void)
{
    pthread_mutex_unlock(&driver_lock);
}

/* Unlike a real driver's, its modules are shared objects, and a fork in the middle of dlopen() hangs the child's next.
 */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(lock_driver, unlock_driver, unlock_driver);
}

__attribute__((destructor)) static void check_at_exit(void)
{
    const fake_cuda_counts now = get_counts();
    if (settings.strict && (now.live || now.problems)) {
        fprintf(stderr, "fake CUDA: %ld objects were never freed, and there were %ld problems\n", now.live,
                now.problems);
        fflush(NULL);
        _exit(70);
    }
}

CUresult call_begin(const char *name, call_needs needs)
{
    pthread_mutex_lock(&driver_lock);
    counts.calls++;
    own_calls++;
    if (settings.trace)
        fprintf(stderr, "fake CUDA: %.6f thread %d: %s\n", now_ns() * 1e-9, gettid(), name);
    if (needs >= NEEDS_INIT && !initialised)
        return problem(CUDA_ERROR_NOT_INITIALIZED, "%s before cuInit", name);
    if (needs >= NEEDS_CONTEXT && !in_primary_context())
        return problem(CUDA_ERROR_INVALID_CONTEXT, "%s outside the primary context", name);
    if (injection.countdown && !strncmp(name, injection.prefix, strlen(injection.prefix)) && !--injection.countdown) {
        injection.hit = name;
        return strstr(name, "Alloc") ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_UNKNOWN;
    }
    if (needs == NEEDS_NO_CAPTURE && spoils_capture())
        return problem(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "%s while a graph is being captured", name);
    return needs >= NEEDS_CONTEXT ? (CUresult)sticky_error : CUDA_SUCCESS;
}

void call_end(const CUresult *unused)
{
    (void)unused;
    pthread_mutex_unlock(&driver_lock);
}

void object_add(object *item, object_kind kind)
{
    *item = (object){objects, kind};
    objects = item;
    counts.live++;
}

void object_remove(object *item)
{
    object **link = &objects;
    while (*link != item)
        link = &(*link)->next;
    *link = item->next;
    counts.live--;
}

bool object_is(const void *handle, object_kind kind)
{
    for (const object *item = objects; item; item = item->next)
        if (item == handle)
            return item->kind == kind;
    return false;
}

EXPORT CUresult cuGetErrorString(CUresult error, const char **text)
{
#define CUDA_ERROR_CASE(name, number, words) \
    case name:                               \
        *text = words;                       \
        return CUDA_SUCCESS;
    switch (error) {
        CUDA_ERROR_TABLE(CUDA_ERROR_CASE)
    }
    *text = NULL;
    return CUDA_ERROR_INVALID_VALUE;
}

EXPORT CUresult cuInit(unsigned flags)
{
    ENTER(NEEDS_NOTHING);
    REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE);
    initialised = settings.devices > 0;
    return initialised ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

EXPORT CUresult cuDeviceGetCount(int *count)
{
    ENTER(NEEDS_INIT);
    *count = (int)settings.devices;
    return CUDA_SUCCESS;
}

bool is_device(int device)
{
    return device >= 0 && device < settings.devices;
}

EXPORT CUresult cuDeviceGet(int *device, int ordinal)
{
    ENTER(NEEDS_INIT);
    *device = ordinal;
    return is_device(ordinal) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

EXPORT CUresult cuDeviceGetName(char *name, int bytes, int device)
{
    ENTER(NEEDS_INIT);
    REQUIRE(is_device(device), CUDA_ERROR_INVALID_DEVICE);
    snprintf(name, (size_t)bytes, device ? "Fake integrated GPU" : "Fake GPU");
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDriverGetVersion(int *version)
{
    *version = (int)settings.version;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceGetAttribute(int *value, int attribute, int device)
{
    ENTER(NEEDS_INIT);
    REQUIRE(is_device(device), CUDA_ERROR_INVALID_DEVICE);
    const struct {
        int attribute, value;
    } known[] = {
        {1, MAX_BLOCK_THREADS},
        {8, DEFAULT_SHARED},
        {10, WARP},
        {13, 1000000}, /* the clock, in kHz */
        {16, settings.multiprocessors},
        {17, settings.time_limit_ms > 0}, /* a display's time limit on kernels */
        {18, device > 0},                 /* integrated */
        {19, 1},                          /* mapped host memory */
        {41, 1},                          /* unified addressing */
        {75, settings.architecture / 10}, /* compute capability, major and minor */
        {76, settings.architecture % 10},
        {81, MULTIPROCESSOR_SHARED},
        {95, 1}, /* cooperative launch */
        {97, MAX_SHARED},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (known[i].attribute == attribute) {
            *value = known[i].value;
            return CUDA_SUCCESS;
        }
    }
    return problem(CUDA_ERROR_INVALID_VALUE, "device attribute %d is not modelled", attribute);
}
