/* What the fake driver and the modules from the fake NVRTC know of each other. Both C and C++. */
#ifndef FAKE_CUDA_ABI_H
#define FAKE_CUDA_ABI_H

/* A "cubin" is this header and then a shared object. */
#define FAKE_IMAGE_MAGIC "fakecub"
typedef struct fake_image {
    char magic[8];
    unsigned long bytes;
    int toolkit, architecture, is_ptx;
} fake_image;

typedef struct fake_dim {
    unsigned x, y, z;
} fake_dim;

/* Where one GPU thread is. */
typedef struct fake_place {
    fake_dim thread, block, block_size, grid_size;
    char *dynamic_shared;
} fake_place;

enum { FAKE_NO_VOTE = -1 };
typedef enum fake_warp_op { FAKE_SYNC_WARP, FAKE_SHUFFLE, FAKE_BALLOT } fake_warp_op;

/* The driver fills in each module's `fake_device`. Every one of these but `place` may switch to another fiber. */
typedef struct fake_device_calls {
    const fake_place *(*place)(void);

    /* `threads` is 0 for the whole block. `vote` is 0, 1 or FAKE_NO_VOTE; returns how many voted 1. */
    unsigned (*barrier)(unsigned id, unsigned threads, int vote);
    unsigned long long (*warp)(fake_warp_op op, unsigned mask, unsigned long long value, unsigned source_lane);

    void (*looked)(void); /* the thread has read a word that others may change */
    void (*worked)(void); /* it has changed one */
    void (*spin)(void);   /* it waits for one to change */
    unsigned long long (*nanoseconds)(void);
    void (*trap)(void);
} fake_device_calls;

#define FAKE_MAX_PARAMS 32

/* A module exports one as fake_kernel_NAME for each of its kernels. */
typedef struct fake_kernel {
    void (*run)(void **params);
    unsigned max_threads;
    unsigned param_bytes[FAKE_MAX_PARAMS + 1]; /* ends with 0 */
} fake_kernel;

/* And one as fake_static_shared: the memory behind all of its __shared__ variables. */
typedef struct fake_span {
    char *start, *end;
} fake_span;

#endif
