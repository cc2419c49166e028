/* What a route takes from a bundle, in place of compiling; or puts into one. */
#ifndef HL_ROUTE_PREBUILT_H
#define HL_ROUTE_PREBUILT_H

#include "base/shelf.h"
#include "base/value.h"

/* The least GPU that some code needs. */
typedef struct hl_gpu_target {
    hl_shelf shelf;
    int architecture; /* 90 for sm_90 */
    int multiprocessors;
    int shared_bytes; /* the most that one block may have */
    int is_integrated;
    int cuda_major; /* of the NVRTC that compiled it */
} hl_gpu_target;

#define HL_PREBUILT_TOO_SMALL "the call is larger than the bundle's GPU code takes; build it with a larger --largest"

typedef struct hl_prebuilt {
    const char *name;                 /* of the bundle */
    const hl_value *sample, *largest; /* what the code is generated for, whatever the job's own are */
    hl_shelf cpu;
    hl_gpu_target *gpus;
    size_t gpu_count;
} hl_prebuilt;

#endif
