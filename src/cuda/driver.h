/* The CUDA driver and NVRTC, loaded when first needed. These declarations follow cuda.h and nvrtc.h. */
#ifndef HL_CUDA_DRIVER_H
#define HL_CUDA_DRIVER_H

#include "base/error.h"

typedef int cu_result;
typedef int cu_device;
typedef uint64_t cu_pointer;
typedef struct cu_context_ *cu_context;
typedef struct cu_module_ *cu_module;
typedef struct cu_function_ *cu_function;
typedef struct cu_stream_ *cu_stream;
typedef struct cu_graph_ *cu_graph;
typedef struct cu_node_ *cu_node;
typedef struct cu_replay_ *cu_replay; /* an instantiated graph */
typedef struct nvrtc_program_ *nvrtc_program;

typedef struct cu_kernel_node {
    cu_function function;
    unsigned grid[3], block[3], shared_bytes;
    void **parameters, **extra;
} cu_kernel_node;

typedef union cu_node_attribute {
    int cooperative;
    _Alignas(8) char room[64];
} cu_node_attribute;

enum {
    CU_SUCCESS = 0,
    CU_ERROR_OUT_OF_MEMORY = 2,
    CU_ERROR_NOT_READY = 600,
    CU_ERROR_LAUNCH_TIMEOUT = 702,

    CU_DEVICE_CLOCK_KHZ = 13,
    CU_DEVICE_MULTIPROCESSORS = 16,
    CU_DEVICE_INTEGRATED = 18,
    CU_DEVICE_UNIFIED_ADDRESSING = 41,
    CU_DEVICE_MAJOR = 75,
    CU_DEVICE_MINOR = 76,
    CU_DEVICE_COOPERATIVE_LAUNCH = 95,
    CU_DEVICE_SHARED_BYTES_OPT_IN = 97,

    CU_FUNCTION_MAX_DYNAMIC_SHARED_BYTES = 8,
    CU_FUNCTION_SHARED_PERCENT = 9,
    CU_HOST_PORTABLE = 1, /* these two for both allocating and registering */
    CU_HOST_DEVICE_MAP = 2,
    CU_NODE_COOPERATIVE = 2,
    CU_STREAM_NON_BLOCKING = 1,
    CU_CAPTURE_RELAXED = 2,
};

/* X(name, suffix of the exported symbol, parameters). Every one returns a cu_result. */
#define HL_CUDA_CALLS(X)                                                                                              \
    X(cuInit, , (unsigned flags))                                                                                     \
    X(cuGetErrorString, , (cu_result result, const char **text))                                                      \
    X(cuDeviceGetCount, , (int *count))                                                                               \
    X(cuDeviceGet, , (cu_device * device, int ordinal))                                                               \
    X(cuDeviceGetName, , (char *name, int bytes, cu_device device))                                                   \
    X(cuDriverGetVersion, , (int *version))                                                                           \
    X(cuDeviceGetAttribute, , (int *value, int attribute, cu_device device))                                          \
    X(cuDevicePrimaryCtxRetain, , (cu_context * context, cu_device device))                                           \
    X(cuCtxPushCurrent, _v2, (cu_context context))                                                                    \
    X(cuCtxPopCurrent, _v2, (cu_context * context))                                                                   \
    X(cuThreadExchangeStreamCaptureMode, , (int *mode))                                                               \
    X(cuModuleLoadData, , (cu_module * module, const void *image))                                                    \
    X(cuModuleUnload, , (cu_module module))                                                                           \
    X(cuModuleGetFunction, , (cu_function * function, cu_module module, const char *name))                            \
    X(cuFuncSetAttribute, , (cu_function function, int attribute, int value))                                         \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, , (int *blocks, cu_function function, int threads, size_t shared)) \
    X(cuMemAlloc, _v2, (cu_pointer * memory, size_t bytes))                                                           \
    X(cuMemFree, _v2, (cu_pointer memory))                                                                            \
    X(cuMemHostAlloc, , (void **memory, size_t bytes, unsigned flags))                                                \
    X(cuMemHostGetDevicePointer, _v2, (cu_pointer * mapped, void *memory, unsigned flags))                            \
    X(cuMemFreeHost, , (void *memory))                                                                                \
    X(cuMemHostRegister, _v2, (void *memory, size_t bytes, unsigned flags))                                           \
    X(cuMemHostUnregister, , (void *memory))                                                                          \
    X(cuMemsetD8Async, , (cu_pointer to, unsigned char value, size_t bytes, cu_stream stream))                        \
    X(cuMemcpyHtoDAsync, _v2, (cu_pointer to, const void *from, size_t bytes, cu_stream stream))                      \
    X(cuMemcpyDtoHAsync, _v2, (void *to, cu_pointer from, size_t bytes, cu_stream stream))                            \
    X(cuStreamCreate, , (cu_stream * stream, unsigned flags))                                                         \
    X(cuStreamDestroy, _v2, (cu_stream stream))                                                                       \
    X(cuStreamQuery, , (cu_stream stream))                                                                            \
    X(cuStreamSynchronize, , (cu_stream stream))                                                                      \
    X(cuGraphCreate, , (cu_graph * graph, unsigned flags))                                                            \
    X(cuGraphDestroy, , (cu_graph graph))                                                                             \
    X(cuGraphAddKernelNode, ,                                                                                         \
      (cu_node * node, cu_graph graph, const cu_node *after, size_t count, const cu_kernel_node *kernel))             \
    X(cuGraphKernelNodeSetAttribute, , (cu_node node, int attribute, const cu_node_attribute *value))                 \
    X(cuGraphInstantiateWithFlags, , (cu_replay * replay, cu_graph graph, unsigned long long flags))                  \
    X(cuGraphExecDestroy, , (cu_replay replay))                                                                       \
    X(cuGraphLaunch, , (cu_replay replay, cu_stream stream))

/* Likewise; 0 is success. */
#define HL_NVRTC_CALLS(X)                                                                                         \
    X(nvrtcVersion, , (int *major, int *minor))                                                                   \
    X(nvrtcGetNumSupportedArchs, , (int *count))                                                                  \
    X(nvrtcGetSupportedArchs, , (int *architectures))                                                             \
    X(nvrtcCreateProgram, ,                                                                                       \
      (nvrtc_program * program, const char *text, const char *name, int header_count, const char *const *headers, \
       const char *const *header_names))                                                                          \
    X(nvrtcDestroyProgram, , (nvrtc_program * program))                                                           \
    X(nvrtcCompileProgram, , (nvrtc_program program, int option_count, const char *const *options))               \
    X(nvrtcGetProgramLogSize, , (nvrtc_program program, size_t * bytes))                                          \
    X(nvrtcGetProgramLog, , (nvrtc_program program, char *log))                                                   \
    X(nvrtcGetPTXSize, , (nvrtc_program program, size_t * bytes))                                                 \
    X(nvrtcGetPTX, , (nvrtc_program program, char *ptx))                                                          \
    X(nvrtcGetCUBINSize, , (nvrtc_program program, size_t * bytes))                                               \
    X(nvrtcGetCUBIN, , (nvrtc_program program, char *cubin))

#define HL_DECLARE_CALL(name, suffix, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */

/* One GPU and its primary context, which are kept for the life of the process. */
typedef struct hl_gpu {
    HL_CUDA_CALLS(HL_DECLARE_CALL)
    HL_NVRTC_CALLS(HL_DECLARE_CALL)
    cu_device device;
    cu_context context;
    bool is_integrated; /* its memory is the host's */
    int architecture;   /* 90 for sm_90 */
    int multiprocessors;
    int shared_bytes;   /* the most that one block may have */
    bool launches_wait; /* for the kernel's end, so that the host cannot feed it */
    int driver_version; /* 13000 for CUDA 13.0 */
    int nvrtc_major, nvrtc_minor;
    int ptx_architecture; /* if NVRTC is older than the GPU, what it compiles for instead; else 0 */
} hl_gpu;

/* Valid once hl_cuda_open has succeeded. */
extern hl_gpu hl_cuda;

/* `wanted` is as hl_options.device, and NULL takes the GPU that is open, or else the first. HL_ERROR_ROUTE says what is
 * missing. */
hl_status hl_cuda_open_device(const char *wanted);

/* The GPU alone, for a bundle's code; and NVRTC alone, to make such code. */
hl_status hl_cuda_open_without_compiler(const char *wanted);
hl_status hl_cuda_open_compiler(int architecture);

static inline hl_status hl_cuda_open(void)
{
    return hl_cuda_open_device(NULL);
}

/* Driver calls go between these two, which leave the thread's own context and capture mode as they were. They may
 * nest. */
hl_status hl_cuda_enter(void);
void hl_cuda_leave(void);

/* hl_cuda_enter, leaving hl_last_error() alone. */
cu_result hl_cuda_enter_quietly(void);

/* `doing` completes "while ...". */
hl_status hl_cuda_check(cu_result result, const char *doing);

#endif
