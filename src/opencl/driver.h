/* The OpenCL ICD loader, loaded when first needed. These declarations follow CL/cl.h. */
#ifndef HL_OPENCL_DRIVER_H
#define HL_OPENCL_DRIVER_H

#include "base/error.h"

typedef struct cl_platform_ *cl_platform;
typedef struct cl_device_ *cl_device;
typedef struct cl_context_ *cl_context;
typedef struct cl_queue_ *cl_queue;
typedef struct cl_mem_ *cl_mem;
typedef struct cl_program_ *cl_program;
typedef struct cl_kernel_ *cl_kernel;
typedef struct cl_event_ *cl_event;
typedef uint64_t cl_flags;

enum {
    CL_SUCCESS = 0,
    CL_MEM_OBJECT_ALLOCATION_FAILURE = -4,
    CL_OUT_OF_HOST_MEMORY = -6,

    CL_PLATFORM_VERSION = 0x0901,
    CL_PLATFORM_NAME = 0x0902,

    CL_DEVICE_TYPE = 0x1000,
    CL_DEVICE_VENDOR_ID = 0x1001,
    CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002,
    CL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004,
    CL_DEVICE_MAX_WORK_ITEM_SIZES = 0x1005,
    CL_DEVICE_ADDRESS_BITS = 0x100D,
    CL_DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010,
    CL_DEVICE_MAX_PARAMETER_SIZE = 0x1017,
    CL_DEVICE_SINGLE_FP_CONFIG = 0x101B,
    CL_DEVICE_ENDIAN_LITTLE = 0x1026,
    CL_DEVICE_COMPILER_AVAILABLE = 0x1028,
    CL_DEVICE_NAME = 0x102B,
    CL_DRIVER_VERSION = 0x102D,
    CL_DEVICE_PROFILE = 0x102E,
    CL_DEVICE_VERSION = 0x102F,
    CL_DEVICE_EXTENSIONS = 0x1030,
    CL_DEVICE_HOST_UNIFIED_MEMORY = 0x1035,
    CL_DEVICE_SVM_CAPABILITIES = 0x1053,
    CL_CONTEXT_PLATFORM = 0x1084,
    CL_PROGRAM_BINARY_SIZES = 0x1165,
    CL_PROGRAM_BINARIES = 0x1166,
    CL_PROGRAM_BUILD_LOG = 0x1183,

    CL_DEVICE_TYPE_CPU = 1 << 1,
    CL_DEVICE_TYPE_GPU = 1 << 2,
    CL_DEVICE_TYPE_ACCELERATOR = 1 << 3,
    CL_FP_DENORM = 1 << 0,
    CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT = 1 << 7,
    CL_DEVICE_SVM_FINE_GRAIN_BUFFER = 1 << 1,

    CL_MEM_READ_WRITE = 1 << 0,
    CL_MEM_READ_ONLY = 1 << 2,
    CL_MEM_USE_HOST_PTR = 1 << 3,
    CL_MEM_ALLOC_HOST_PTR = 1 << 4,
    CL_MEM_COPY_HOST_PTR = 1 << 5,
    CL_MEM_SVM_FINE_GRAIN_BUFFER = 1 << 10,
    CL_MEM_LOCATION_HOST_NV = 1 << 0,
    CL_MAP_READ = 1 << 0,
    CL_MAP_WRITE = 1 << 1,
};

/* The end of every command's parameters, and the arguments for a command that only follows its queue. */
#define CL_EVENTS unsigned wait_count, const cl_event *waits, cl_event *done
#define CL_IN_ORDER 0, NULL, NULL

/* X(result, name, parameters): all of OpenCL 1.2. */
#define HL_OPENCL_CALLS(X)                                                                                            \
    X(int, clGetPlatformIDs, (unsigned room, cl_platform *platforms, unsigned *count))                                \
    X(int, clGetPlatformInfo, (cl_platform platform, unsigned what, size_t room, void *value, size_t *bytes))         \
    X(int, clGetDeviceIDs, (cl_platform platform, cl_flags type, unsigned room, cl_device *all, unsigned *count))     \
    X(int, clGetDeviceInfo, (cl_device device, unsigned what, size_t room, void *value, size_t *bytes))               \
    X(void *, clGetExtensionFunctionAddressForPlatform, (cl_platform platform, const char *name))                     \
    X(cl_context, clCreateContext,                                                                                    \
      (const intptr_t *properties, unsigned count, const cl_device *devices, void *notify, void *data, int *error))   \
    X(cl_queue, clCreateCommandQueue, (cl_context context, cl_device device, cl_flags properties, int *error))        \
    X(int, clReleaseCommandQueue, (cl_queue queue))                                                                   \
    X(cl_mem, clCreateBuffer, (cl_context context, cl_flags flags, size_t bytes, void *host, int *error))             \
    X(int, clReleaseMemObject, (cl_mem buffer))                                                                       \
    X(cl_program, clCreateProgramWithSource,                                                                          \
      (cl_context context, unsigned count, const char *const *texts, const size_t *lengths, int *error))              \
    X(cl_program, clCreateProgramWithBinary,                                                                          \
      (cl_context context, unsigned count, const cl_device *devices, const size_t *sizes, void *const *binaries,      \
       int *statuses, int *error))                                                                                    \
    X(int, clBuildProgram,                                                                                            \
      (cl_program program, unsigned count, const cl_device *devices, const char *options, void *notify, void *data))  \
    X(int, clGetProgramInfo, (cl_program program, unsigned what, size_t room, void *value, size_t *bytes))            \
    X(int, clGetProgramBuildInfo,                                                                                     \
      (cl_program program, cl_device device, unsigned what, size_t room, void *value, size_t *bytes))                 \
    X(int, clReleaseProgram, (cl_program program))                                                                    \
    X(cl_kernel, clCreateKernel, (cl_program program, const char *name, int *error))                                  \
    X(int, clReleaseKernel, (cl_kernel kernel))                                                                       \
    X(int, clSetKernelArg, (cl_kernel kernel, unsigned index, size_t bytes, const void *value))                       \
    X(int, clEnqueueNDRangeKernel,                                                                                    \
      (cl_queue queue, cl_kernel kernel, unsigned rank, const size_t *offset, const size_t *all, const size_t *group, \
       CL_EVENTS))                                                                                                    \
    X(int, clEnqueueWriteBuffer,                                                                                      \
      (cl_queue queue, cl_mem buffer, unsigned blocks, size_t at, size_t bytes, const void *from, CL_EVENTS))         \
    X(int, clEnqueueReadBuffer,                                                                                       \
      (cl_queue queue, cl_mem buffer, unsigned blocks, size_t at, size_t bytes, void *to, CL_EVENTS))                 \
    X(void *, clEnqueueMapBuffer,                                                                                     \
      (cl_queue queue, cl_mem buffer, unsigned blocks, cl_flags flags, size_t at, size_t bytes, CL_EVENTS,            \
       int *error))                                                                                                   \
    X(int, clEnqueueUnmapMemObject, (cl_queue queue, cl_mem buffer, void *mapped, CL_EVENTS))                         \
    X(int, clWaitForEvents, (unsigned count, const cl_event *events))                                                 \
    X(int, clReleaseEvent, (cl_event event))                                                                          \
    X(int, clFlush, (cl_queue queue))                                                                                 \
    X(int, clFinish, (cl_queue queue))

/* From OpenCL 2.0, and NULL if the loader is older. */
#define HL_OPENCL_SVM_CALLS(X)                                                                \
    X(void *, clSVMAlloc, (cl_context context, cl_flags flags, size_t bytes, unsigned align)) \
    X(void, clSVMFree, (cl_context context, void *memory))                                    \
    X(int, clSetKernelArgSVMPointer, (cl_kernel kernel, unsigned index, const void *pointer))

#define HL_DECLARE_OPENCL_CALL(result, name, parameters) \
    result(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */

typedef struct hl_opencl_driver {
    HL_OPENCL_CALLS(HL_DECLARE_OPENCL_CALL)
    HL_OPENCL_SVM_CALLS(HL_DECLARE_OPENCL_CALL)
} hl_opencl_driver;

/* Valid once hl_opencl_load has succeeded. */
extern hl_opencl_driver hl_cl;

/* HL_ERROR_ROUTE in a child that was forked after its parent's first claim. */
hl_status hl_opencl_claim(void);

/* HL_ERROR_ROUTE says what is missing. Not for two threads at once. */
hl_status hl_opencl_load(void);

/* `doing` completes "while ...". */
hl_status hl_opencl_check(int result, const char *doing);

#endif
