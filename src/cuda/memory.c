#include "cuda/memory.h"

#include <pthread.h>

hl_status hl_cuda_allocate(size_t bytes, cu_pointer *memory)
{
    cu_pointer allocated;
    const hl_status status = hl_cuda_check(hl_cuda.cuMemAlloc(&allocated, bytes ? bytes : 1), "allocating GPU memory");
    if (status != HL_OK)
        return hl_fail(status, "%s (%zu bytes)", hl_last_error(), bytes);
    *memory = allocated;
    return HL_OK;
}

void hl_cuda_free(cu_pointer memory)
{
    if (memory)
        hl_cuda.cuMemFree(memory);
}

hl_status hl_cuda_allocate_mapped(size_t bytes, void **memory, cu_pointer *mapped)
{
    void *allocated;
    HL_TRY(hl_cuda_check(hl_cuda.cuMemHostAlloc(&allocated, bytes, CU_HOST_DEVICE_MAP), "allocating pinned memory"));
    *memory = allocated;
    return hl_cuda_check(hl_cuda.cuMemHostGetDevicePointer(mapped, allocated, 0), "mapping pinned memory");
}

hl_status hl_cuda_stream_create(cu_stream *stream)
{
    cu_stream made;
    HL_TRY(hl_cuda_check(hl_cuda.cuStreamCreate(&made, CU_STREAM_NON_BLOCKING), "creating a stream"));
    *stream = made;
    return HL_OK;
}

static hl_status complete(cu_result started, cu_stream stream, const char *doing)
{
    return hl_cuda_check(started == CU_SUCCESS ? hl_cuda.cuStreamSynchronize(stream) : started, doing);
}

hl_status hl_cuda_upload(cu_pointer to, const void *from, size_t bytes, cu_stream stream)
{
    return bytes ? complete(hl_cuda.cuMemcpyHtoDAsync(to, from, bytes, stream), stream, "copying to the GPU") : HL_OK;
}

hl_status hl_cuda_download(void *to, cu_pointer from, size_t bytes, cu_stream stream)
{
    return bytes ? complete(hl_cuda.cuMemcpyDtoHAsync(to, from, bytes, stream), stream, "copying from the GPU") : HL_OK;
}

static hl_status copy_to_device(const hl_binding *binding, cu_stream stream, cu_pointer *copy)
{
    cu_pointer memory;
    HL_TRY(hl_cuda_allocate(binding->bytes, &memory));
    const hl_status status = hl_cuda_upload(memory, binding->data, binding->bytes, stream);
    if (status == HL_OK)
        *copy = memory;
    else
        hl_cuda_free(memory);
    return status;
}

static void free_shared_copy(void *copy)
{
    if (hl_cuda_enter() != HL_OK)
        return;
    hl_cuda_free((uintptr_t)copy);
    hl_cuda_leave();
}

static hl_status share_copy(hl_binding *binding, cu_stream stream, cu_pointer *copy)
{
    /* Clones may be prepared at the same time. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    hl_status status = HL_OK;
    pthread_mutex_lock(&lock);
    *copy = (uintptr_t)atomic_load(&binding->cuda.copy);
    if (!*copy && (status = copy_to_device(binding, stream, copy)) == HL_OK) {
        binding->cuda.free = free_shared_copy;
        atomic_store(&binding->cuda.copy, (void *)(uintptr_t)*copy); /* NOLINT(performance-no-int-to-ptr) */
    }
    pthread_mutex_unlock(&lock);
    return status;
}

hl_status hl_placed_open(const hl_slot *slot, hl_binding *binding, cu_stream stream, hl_placed *placed)
{
    *placed = (hl_placed){.binding = binding, .is_state = hl_writes(slot->direction)};
    return (placed->is_state ? copy_to_device(binding, stream, &placed->memory)
                             : share_copy(binding, stream, &placed->memory));
}

void hl_placed_close(const hl_placed *placed)
{
    if (placed->is_state)
        hl_cuda_free(placed->memory);
}
