#include "opencl/memory.h"

#include <pthread.h>
#include <string.h>

/* Generated code counts on the first, and swaps bytes and halves within whole words. */
enum { ALIGNMENT = 16, WORD = 4 };

hl_status hl_opencl_reserve(const hl_opencl_device *device, const char *what, size_t bytes, hl_buffer *buffer)
{
    if (buffer->memory && bytes <= buffer->bytes)
        return HL_OK;
    const size_t most = device->most_buffer_bytes / ALIGNMENT * ALIGNMENT;
    if (bytes > most)
        return hl_fail(HL_ERROR_ROUTE, "%s takes %zu bytes, and the largest buffer on %s has %zu", what, bytes,
                       device->about.name, most);
    /* At least half as much again, so that slowly growing calls seldom allocate. */
    size_t room = buffer->bytes + buffer->bytes / 2;
    room = ((bytes > room ? bytes : room) / ALIGNMENT + 1) * ALIGNMENT;
    room = room < most ? room : most;
    hl_opencl_free(buffer->memory);
    int error;
    buffer->memory = hl_cl.clCreateBuffer(device->context, CL_MEM_READ_WRITE, room, NULL, &error);
    buffer->bytes = buffer->memory ? room : 0;
    return hl_opencl_check(error, "allocating a buffer");
}

hl_status hl_opencl_fill(const hl_opencl_device *device, cl_queue queue, const char *what, const void *data,
                         size_t bytes, hl_buffer *buffer)
{
    HL_TRY(hl_opencl_reserve(device, what, bytes, buffer));
    if (!bytes)
        return HL_OK;
    /* A blocking write only promises that `data` is free again, and other queues may use the buffer. */
    const int error = hl_cl.clEnqueueWriteBuffer(queue, buffer->memory, false, 0, bytes, data, CL_IN_ORDER);
    return hl_opencl_check(error ? error : hl_cl.clFinish(queue), "copying to the device");
}

bool hl_opencl_can_wrap(const hl_opencl_device *device, const void *data, size_t bytes)
{
    return device->about.shares_memory && (uintptr_t)data % ALIGNMENT == 0 && bytes >= WORD &&
           bytes <= device->most_buffer_bytes;
}

hl_status hl_opencl_wrap(const hl_opencl_device *device, void *data, size_t bytes, bool writes, cl_mem *memory)
{
    int error;
    const cl_flags access = writes ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY;
    *memory = hl_cl.clCreateBuffer(device->context, access | CL_MEM_USE_HOST_PTR, bytes, data, &error);
    return hl_opencl_check(error, "sharing an array with the device");
}

void hl_opencl_free(cl_mem memory)
{
    if (memory)
        hl_cl.clReleaseMemObject(memory);
}

static void free_shared_copy(void *copy)
{
    if (hl_opencl_claim() == HL_OK)
        hl_opencl_free(copy);
}

static hl_status make_shared_copy(const hl_opencl_device *device, cl_queue queue, const char *what, hl_binding *binding)
{
    hl_buffer copy = {0};
    const hl_status status = hl_opencl_can_wrap(device, binding->data, binding->bytes)
                                 ? hl_opencl_wrap(device, binding->data, binding->bytes, false, &copy.memory)
                                 : hl_opencl_fill(device, queue, what, binding->data, binding->bytes, &copy);
    if (status != HL_OK) {
        hl_opencl_free(copy.memory);
        return status;
    }
    binding->opencl.free = free_shared_copy;
    atomic_store(&binding->opencl.copy, copy.memory);
    return HL_OK;
}

hl_status hl_opencl_share(const hl_opencl_device *device, cl_queue queue, const char *what, hl_binding *binding,
                          cl_mem *memory)
{
    /* Clones may be prepared at the same time. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    const hl_status status = binding->opencl.copy ? HL_OK : make_shared_copy(device, queue, what, binding);
    pthread_mutex_unlock(&lock);
    if (status == HL_OK)
        *memory = binding->opencl.copy;
    return status;
}

static hl_status map(cl_queue queue, int error, size_t bytes, hl_pinned *pinned)
{
    if (error == CL_SUCCESS)
        pinned->data = hl_cl.clEnqueueMapBuffer(queue, pinned->memory, true, CL_MAP_READ | CL_MAP_WRITE, 0, bytes,
                                                CL_IN_ORDER, &error);
    return hl_opencl_check(error, "allocating pinned memory");
}

hl_status hl_pinned_open(const hl_opencl_device *device, cl_queue queue, size_t bytes, hl_pinned *pinned)
{
    int error;
    pinned->memory =
        hl_cl.clCreateBuffer(device->context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes, NULL, &error);
    return map(queue, error, bytes, pinned);
}

/* OpenCL does not say that a mapped buffer is the memory itself, and not a copy of it. */
static bool is_the_buffer_itself(cl_queue queue, const hl_pinned *pinned)
{
    const char word[] = "hotloop";
    char seen[sizeof word] = {0};
    memcpy(pinned->data, word, sizeof word);
    return hl_cl.clEnqueueReadBuffer(queue, pinned->memory, true, 0, sizeof seen, seen, CL_IN_ORDER) == CL_SUCCESS &&
           memcmp(seen, word, sizeof word) == 0;
}

hl_status hl_pinned_open_mailbox(const hl_opencl_device *device, cl_queue queue, size_t bytes, hl_pinned *pinned)
{
    if (device->has_fine_sharing) {
        pinned->data = hl_cl.clSVMAlloc(device->context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, bytes, 0);
        return hl_opencl_check(pinned->data ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY, "allocating shared memory");
    }
    if (!device->create_buffer_nv)
        return HL_OK;
    int error;
    pinned->memory =
        device->create_buffer_nv(device->context, CL_MEM_READ_WRITE, CL_MEM_LOCATION_HOST_NV, bytes, NULL, &error);
    if (map(queue, error, bytes, pinned) != HL_OK || !is_the_buffer_itself(queue, pinned))
        hl_pinned_close(device, queue, pinned);
    return HL_OK;
}

void hl_pinned_close(const hl_opencl_device *device, cl_queue queue, hl_pinned *pinned)
{
    if (pinned->data && pinned->memory) {
        hl_cl.clEnqueueUnmapMemObject(queue, pinned->memory, pinned->data, CL_IN_ORDER);
        hl_cl.clFinish(queue);
    } else if (pinned->data) {
        hl_cl.clSVMFree(device->context, pinned->data);
    }
    hl_opencl_free(pinned->memory);
    *pinned = (hl_pinned){0};
}
