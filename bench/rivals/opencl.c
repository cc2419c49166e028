/* Write, launch, read: scale.c and mlp.c as an OpenCL programmer would serve them. Everything is allocated, built and
 * passed once; a call queues its commands without waiting, and waits once, in the read. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

enum { LAYERS = 4, GROUP = 128, MOST_PLATFORMS = 16 };

/* Both need a multiple of four. */
static const char *source = "kernel void scale(global const float4 *restrict x, global float4 *restrict y, int n) {"
                            "    const int i = get_global_id(0);"
                            "    if (i < n / 4) y[i] = 2 * x[i] + 1;"
                            "}"
                            "kernel __attribute__((reqd_work_group_size(128, 1, 1)))"
                            "void dense(global const float4 *restrict x, global float *restrict y, int n,"
                            "           global const float4 *restrict w, int layer) {"
                            "    local float sums[128];"
                            "    const int row = get_group_id(0), lane = get_local_id(0);"
                            "    w += ((size_t)layer * n + row) * (n / 4);"
                            "    float sum = 0;"
                            "    for (int c = lane; c < n / 4; c += 128) sum += dot(w[c], x[c]);"
                            "    sums[lane] = sum;"
                            "    for (int half_way = 64; half_way > 0; half_way /= 2) {"
                            "        barrier(CLK_LOCAL_MEM_FENCE);"
                            "        if (lane < half_way) sums[lane] += sums[lane + half_way];"
                            "    }"
                            "    if (lane == 0) y[row] = fmax(sums[0], 0.0f);"
                            "}";

typedef struct rival {
    cl_command_queue queue;
    cl_program program;
    cl_kernel kernels[LAYERS];
    cl_mem vectors[2], weights, pinned;
    char *staging; /* the input and then the output, or NULL to use the caller's memory */
    bool stages_input;
    int launches, first_array;
    size_t bytes, threads;
} rival;

static char problem[256];

static bool failed(cl_int error, const char *what)
{
    if (error != CL_SUCCESS)
        snprintf(problem, sizeof problem, "%s gives OpenCL error %d", what, error);
    return error != CL_SUCCESS;
}

#define CHECK(call)              \
    do {                         \
        if (failed(call, #call)) \
            return 1;            \
    } while (0)

/* `call` sets `error`. */
#define MAKE(result, call)        \
    do {                          \
        cl_int error;             \
        (result) = (call);        \
        if (failed(error, #call)) \
            return 1;             \
    } while (0)

/* By its number among all platforms' devices, as Hotloop counts them. */
static cl_device_id find_device(cl_uint number)
{
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint platform_count = 0, count;
    clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count);
    for (cl_uint i = 0; i < platform_count && i < MOST_PLATFORMS; i++) {
        cl_device_id devices[number + 1];
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, number + 1, devices, &count) != CL_SUCCESS)
            continue;
        if (number < count)
            return devices[number];
        number -= count;
    }
    return NULL;
}

static int add_launch(rival *self, const char *name, int n)
{
    const int layer = self->launches++;
    MAKE(self->kernels[layer], clCreateKernel(self->program, name, &error));
    cl_kernel kernel = self->kernels[layer];
    CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), (void *)&self->vectors[layer % 2]));
    CHECK(clSetKernelArg(kernel, 1, sizeof(cl_mem), (void *)&self->vectors[1 - layer % 2]));
    CHECK(clSetKernelArg(kernel, 2, sizeof n, &n));
    if (self->weights) {
        CHECK(clSetKernelArg(kernel, 3, sizeof(cl_mem), (void *)&self->weights));
        CHECK(clSetKernelArg(kernel, 4, sizeof layer, &layer));
    }
    return 0;
}

static int set_up(rival *self, cl_device_id device, bool is_mlp, const char *variant, void *const *args)
{
    /* Kept, as Hotloop keeps its own: a context takes long to make. */
    static cl_context context;
    if (!context)
        MAKE(context, clCreateContext(NULL, 1, &device, NULL, NULL, &error));
    const int n = *(const int *)args[0];
    self->bytes = (size_t)n * sizeof(float);
    self->first_array = is_mlp ? 2 : 1;
    self->threads = is_mlp ? (size_t)n * GROUP : ((size_t)n / 4 + GROUP - 1) / GROUP * GROUP;
    MAKE(self->queue, clCreateCommandQueue(context, device, 0, &error));
    MAKE(self->program, clCreateProgramWithSource(context, 1, &source, NULL, &error));
    CHECK(clBuildProgram(self->program, 1, &device, "-w", NULL, NULL));
    for (int i = 0; i < 2; i++)
        MAKE(self->vectors[i], clCreateBuffer(context, CL_MEM_READ_WRITE, self->bytes, NULL, &error));
    if (is_mlp)
        MAKE(self->weights, clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                                           self->bytes * LAYERS * (size_t)n, args[1], &error));
    if (strstr(variant, "pinned")) {
        self->stages_input = !strstr(variant, "output");
        MAKE(self->pinned, clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, 2 * self->bytes, NULL, &error));
        MAKE(self->staging, clEnqueueMapBuffer(self->queue, self->pinned, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                                               2 * self->bytes, 0, NULL, NULL, &error));
    }
    while (self->launches < (is_mlp ? LAYERS : 1))
        if (add_launch(self, is_mlp ? "dense" : "scale", n))
            return 1;
    return 0;
}

/* `variant` is "pageable", "pinned" or "pinned output". The caller closes the rival, after a failure too. */
EXPORT int rival_open(const char *function, const char *variant, unsigned device, void *const *args, rival **made)
{
    cl_device_id id = find_device(device);
    CHECK(id ? CL_SUCCESS : CL_DEVICE_NOT_FOUND);
    *made = calloc(1, sizeof **made);
    CHECK(*made ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY);
    return set_up(*made, id, strcmp(function, "mlp") == 0, variant, args);
}

EXPORT int rival_call(const rival *self, void *const *args)
{
    const void *x = args[self->first_array];
    void *y = args[self->first_array + 1], *landing = self->staging ? self->staging + self->bytes : y;
    if (self->staging && self->stages_input)
        x = memcpy(self->staging, x, self->bytes);
    CHECK(clEnqueueWriteBuffer(self->queue, self->vectors[0], CL_FALSE, 0, self->bytes, x, 0, NULL, NULL));
    for (int i = 0; i < self->launches; i++)
        CHECK(clEnqueueNDRangeKernel(self->queue, self->kernels[i], 1, NULL, &self->threads, &(size_t){GROUP}, 0, NULL,
                                     NULL));
    CHECK(clEnqueueReadBuffer(self->queue, self->vectors[self->launches % 2], CL_TRUE, 0, self->bytes, landing, 0, NULL,
                              NULL));
    if (landing != y)
        memcpy(y, landing, self->bytes);
    return 0;
}

EXPORT void rival_close(rival *self)
{
    if (!self)
        return;
    if (self->staging)
        clEnqueueUnmapMemObject(self->queue, self->pinned, self->staging, 0, NULL, NULL);
    if (self->queue) {
        clFinish(self->queue);
        clReleaseCommandQueue(self->queue);
    }
    for (int i = 0; i < self->launches; i++)
        if (self->kernels[i])
            clReleaseKernel(self->kernels[i]);
    cl_mem buffers[] = {self->vectors[0], self->vectors[1], self->weights, self->pinned};
    for (size_t i = 0; i < sizeof buffers / sizeof(cl_mem); i++)
        if (buffers[i])
            clReleaseMemObject(buffers[i]);
    if (self->program)
        clReleaseProgram(self->program);
    free(self);
}

EXPORT const char *rival_error(void)
{
    return problem;
}
