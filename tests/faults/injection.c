#include "injection.h"

#include "cuda/driver.h"
#include "opencl/driver.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static _Atomic(const char *) wanted;
static atomic_int countdown;
static atomic_bool has_struck;
static atomic_long live;

void injection_arm(const char *call, int nth)
{
    has_struck = false;
    countdown = nth;
    wanted = call;
}

bool injection_has_struck(void)
{
    return has_struck;
}

long injection_live_count(void)
{
    return live;
}

static bool strikes(const char *call)
{
    const char *now = wanted;
    if (!now || strcmp(now, call) != 0 || --countdown != 0)
        return false;
    errno = ENOMEM;
    has_struck = true;
    return true;
}

/* ---- Allocations. The C library hands over some blocks of its own, so only those that were seen are counted. ---- */

enum { MOST_BLOCKS = 4096 };
static _Atomic(void *) blocks[MOST_BLOCKS];

static bool exchange_block(void *old, void *block)
{
    for (int i = 0; i < MOST_BLOCKS; i++) {
        void *expected = old;
        if (blocks[i] == old && atomic_compare_exchange_strong(&blocks[i], &expected, block))
            return true;
    }
    return false;
}

static void *note(void *block)
{
    live += block && exchange_block(NULL, block);
    return block;
}

static void forget(void *block)
{
    live -= block && exchange_block(block, NULL);
}

#define WRAP_ALLOCATOR(name, parameters, arguments)                               \
    void *__real_##name parameters;                                               \
    void *__wrap_##name parameters                                                \
    {                                                                             \
        return strikes(INJECT_ALLOCATION) ? NULL : note(__real_##name arguments); \
    }
WRAP_ALLOCATOR(malloc, (size_t bytes), (bytes))
WRAP_ALLOCATOR(calloc, (size_t count, size_t bytes), (count, bytes))
WRAP_ALLOCATOR(aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes))
WRAP_ALLOCATOR(strdup, (const char *text), (text))

void *__real_realloc(void *block, size_t bytes);
void *__wrap_realloc(void *block, size_t bytes)
{
    if (strikes(INJECT_ALLOCATION))
        return NULL;
    forget(block);
    return note(__real_realloc(block, bytes));
}

void __real_free(void *block);
void __wrap_free(void *block)
{
    forget(block);
    __real_free(block);
}

int __wrap_asprintf(char **text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const int length = strikes(INJECT_ALLOCATION) ? -1 : vasprintf(text, format, args);
    va_end(args);
    note(length < 0 ? NULL : *text);
    return length;
}

void *__real_mmap(void *at, size_t bytes, int access, int flags, int file, off_t offset);
void *__wrap_mmap(void *at, size_t bytes, int access, int flags, int file, off_t offset)
{
    return strikes(INJECT_ALLOCATION) ? MAP_FAILED : __real_mmap(at, bytes, access, flags, file, offset);
}

int __real_pthread_create(pthread_t *thread, const pthread_attr_t *how, void *(*run)(void *), void *context);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *how, void *(*run)(void *), void *context)
{
    const int error = strikes(INJECT_ALLOCATION) ? EAGAIN : __real_pthread_create(thread, how, run, context);
    live += !error;
    return error;
}

int __real_pthread_join(pthread_t thread, void **result);
int __wrap_pthread_join(pthread_t thread, void **result)
{
    live--;
    return __real_pthread_join(thread, result);
}

/* ---- Drivers. Every parameter and result is a word, so one type of function can stand in for all. ---- */

#define WORDS long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k
typedef long (*driver_function)(WORDS);
enum { CUDA_UNKNOWN = 999, NVRTC_INTERNAL = 11, OPENCL_OUT_OF_RESOURCES = -5 };

#define TEXT(expanded) #expanded
#define SPELL(macros) TEXT(macros)

static bool frees(const char *name)
{
    return strstr(name, "Free") || strstr(name, "Destroy") || strstr(name, "Release") || strstr(name, "Unload") ||
           strstr(name, "Unmap") || strstr(name, "Pop");
}

/* A call that makes something returns NULL, and gives its error through its last parameter if it has one for that. */
static long fail_opencl(const char *result, const char *parameters, const long *words)
{
    if (strcmp(result, "int") == 0)
        return OPENCL_OUT_OF_RESOURCES;
    for (const char *at = parameters; (at = strchr(at, ',')); at++)
        words++;
    if (strstr(parameters, "*error") && *words)
        *(int *)*words = OPENCL_OUT_OF_RESOURCES; /* NOLINT(performance-no-int-to-ptr) */
    return 0;
}

/* A wait that fails has still waited: a driver does not leave work running behind an error. */
static long stand_in(driver_function real, const char *name, const char *result, const char *parameters, WORDS)
{
    const bool fails = strikes(name), is_opencl = strncmp(name, "cl", 2) == 0;
    const bool waits = strstr(name, "Finish") || strstr(name, "Wait") || strstr(name, "Synchronize");
    const long outcome = !fails || frees(name) || waits ? real(a, b, c, d, e, f, g, h, i, j, k) : 0;
    if (is_opencl && !strstr(name, "Event") && !strstr(name, "Unmap"))
        live += frees(name) ? -1 : (strstr(name, "Create") || strstr(name, "Alloc")) && outcome;
    if (!fails)
        return outcome;
    return is_opencl      ? fail_opencl(result, parameters, (const long[]){a, b, c, d, e, f, g, h, i, j, k})
           : *name == 'n' ? NVRTC_INTERNAL
                          : CUDA_UNKNOWN;
}

#define STAND_IN(result, name, parameters)                                                                \
    static driver_function real_##name;                                                                   \
    static long stand_in_##name(WORDS)                                                                    \
    {                                                                                                     \
        return stand_in(real_##name, #name, #result, SPELL(parameters), a, b, c, d, e, f, g, h, i, j, k); \
    }
#define CUDA_STAND_IN(name, suffix, parameters) STAND_IN(int, name, parameters)
HL_CUDA_CALLS(CUDA_STAND_IN)
HL_NVRTC_CALLS(CUDA_STAND_IN)
HL_OPENCL_CALLS(STAND_IN)
HL_OPENCL_SVM_CALLS(STAND_IN)

#define CUDA_NAME(name, suffix, parameters) #name,
#define OPENCL_NAME(result, name, parameters) #name,
const char *const injection_calls[] = {HL_CUDA_CALLS(CUDA_NAME) HL_NVRTC_CALLS(CUDA_NAME) HL_OPENCL_CALLS(OPENCL_NAME)
                                           HL_OPENCL_SVM_CALLS(OPENCL_NAME) NULL};

static void replace(void *entry, driver_function *real, driver_function substitute)
{
    if (*real)
        return;
    memcpy((void *)real, entry, sizeof *real);
    if (*real)
        memcpy(entry, (void *)&substitute, sizeof substitute);
}

void injection_watch_drivers(void)
{
#define WATCH_CUDA(name, suffix, parameters) replace((void *)&hl_cuda.name, &real_##name, stand_in_##name);
#define WATCH_OPENCL(result, name, parameters) replace((void *)&hl_cl.name, &real_##name, stand_in_##name);
    HL_CUDA_CALLS(WATCH_CUDA)
    HL_NVRTC_CALLS(WATCH_CUDA)
    HL_OPENCL_CALLS(WATCH_OPENCL)
    HL_OPENCL_SVM_CALLS(WATCH_OPENCL)
}
