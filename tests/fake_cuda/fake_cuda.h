/* What a test can ask of the fake driver. README.md lists the environment variables that it also obeys. */
#ifndef FAKE_CUDA_H
#define FAKE_CUDA_H

#include <dlfcn.h>
#include <stddef.h>

typedef struct fake_cuda_counts {
    long live;      /* allocations, streams, events and modules that have not been freed */
    long calls;     /* to the driver, not counting those that name an error */
    long own_calls; /* those of the thread that asks */
    long launches;  /* of kernels, so far */
    long running;   /* kernels that are queued or have not ended */
    long problems;  /* misuses and kernel crashes, each described on stderr */
} fake_cuda_counts;

typedef struct fake_cuda {
    fake_cuda_counts (*counts)(void);

    /* Fails the n-th call from now, counting from 1; 0 cancels. If `name` is not NULL, only calls whose names start
     * with it count. Calls that free something still free it. */
    void (*fail_call)(const char *name, long n);

    /* The name of the call that fail_call() hit, or NULL if none has been hit yet. */
    const char *(*failed_call)(void);

    /* As a crash in any kernel of the process does: ends all kernels, and fails every later call with `error`.
     * An `error` of 0 makes the device work again. */
    void (*set_sticky_error)(int error);
} fake_cuda;

/* NULL if the driver is a real one, or there is none. */
static inline const fake_cuda *fake_cuda_find(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    return driver ? dlsym(driver, "fake_cuda_controls") : NULL;
}

#endif
