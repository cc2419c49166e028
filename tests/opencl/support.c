#include "opencl/support.h"

hl_opencl_device *device;
driver_calls calls;

static hl_opencl_driver real;
static hl_opencl_device truth;

enum { OUT_OF_RESOURCES = -5, INVALID_BINARY = -42 };

static bool fails(void)
{
    return calls.countdown && --calls.countdown == 0;
}

static cl_program create_program(cl_context context, unsigned count, const char *const *texts, const size_t *lengths,
                                 int *error)
{
    calls.compilations++;
    return real.clCreateProgramWithSource(context, count, texts, lengths, error);
}

static cl_program load_program(cl_context context, unsigned count, const cl_device *devices, const size_t *sizes,
                               void *const *binaries, int *statuses, int *error)
{
    if (!calls.refuses_binaries)
        return real.clCreateProgramWithBinary(context, count, devices, sizes, binaries, statuses, error);
    if (error)
        *error = INVALID_BINARY;
    return NULL;
}

static cl_mem create_buffer(cl_context context, cl_flags flags, size_t bytes, void *host, int *error)
{
    if (fails()) {
        *error = CL_MEM_OBJECT_ALLOCATION_FAILURE;
        return NULL;
    }
    calls.allocations += !host;
    calls.live_buffers++;
    return real.clCreateBuffer(context, flags, bytes, host, error);
}

static int release_buffer(cl_mem buffer)
{
    calls.live_buffers--;
    return real.clReleaseMemObject(buffer);
}

static int launch(cl_queue queue, cl_kernel kernel, unsigned rank, const size_t *offset, const size_t *all,
                  const size_t *group, CL_EVENTS)
{
    calls.launches++;
    return fails() ? OUT_OF_RESOURCES
                   : real.clEnqueueNDRangeKernel(queue, kernel, rank, offset, all, group, wait_count, waits, done);
}

static int write_buffer(cl_queue queue, cl_mem buffer, unsigned blocks, size_t at, size_t bytes, const void *from,
                        CL_EVENTS)
{
    calls.copies++;
    return fails() ? OUT_OF_RESOURCES
                   : real.clEnqueueWriteBuffer(queue, buffer, blocks, at, bytes, from, wait_count, waits, done);
}

static int read_buffer(cl_queue queue, cl_mem buffer, unsigned blocks, size_t at, size_t bytes, void *to, CL_EVENTS)
{
    calls.copies++;
    return fails() ? OUT_OF_RESOURCES
                   : real.clEnqueueReadBuffer(queue, buffer, blocks, at, bytes, to, wait_count, waits, done);
}

static int finish(cl_queue queue)
{
    calls.waits++;
    return real.clFinish(queue);
}

bool watch_driver(void)
{
    const hl_opencl_device *opened;
    if (hl_opencl_open(NULL, false, &opened) != HL_OK) {
        print_message("skipped: %s\n", hl_last_error());
        return false;
    }
    device = (hl_opencl_device *)opened;
    truth = *device;
    real = hl_cl;
    hl_cl.clCreateProgramWithSource = create_program;
    hl_cl.clCreateProgramWithBinary = load_program;
    hl_cl.clCreateBuffer = create_buffer;
    hl_cl.clReleaseMemObject = release_buffer;
    hl_cl.clEnqueueNDRangeKernel = launch;
    hl_cl.clEnqueueWriteBuffer = write_buffer;
    hl_cl.clEnqueueReadBuffer = read_buffer;
    hl_cl.clFinish = finish;
    test_route = HL_ROUTE_OPENCL;
    return true;
}

static cl_mem create_buffer_nv(cl_context context, cl_flags flags, cl_flags where, size_t bytes, void *host, int *error)
{
    if (!truth.create_buffer_nv)
        return create_buffer(context, flags | CL_MEM_ALLOC_HOST_PTR, bytes, host, error);
    calls.live_buffers++;
    return truth.create_buffer_nv(context, flags, where, bytes, host, error);
}

int start_test(void **state)
{
    (void)state;
    *device = truth;
    device->create_buffer_nv = truth.create_buffer_nv ? create_buffer_nv : NULL;
    calls = (driver_calls){0};
    return setenv("HOTLOOP_OPENCL_GRID", truth.about.is_gpu ? "16x32" : "3x1", 1);
}

int end_test(void **state)
{
    (void)state;
    return calls.live_buffers;
}

void wear(disguise which)
{
    device->about.shares_memory = false;
    device->has_fine_sharing = which == CARD_WITH_SVM && truth.has_fine_sharing;
    device->create_buffer_nv = which == NVIDIA_CARD ? create_buffer_nv : NULL;
}
