#include "cuda/pinned.h"

#include "base/fork.h"
#include "base/memory.h"

#include <stdlib.h>

typedef struct buffer {
    struct buffer *next;
    char *data;
    size_t bytes;
    cu_pointer mapped; /* 0 where there is no GPU */
    bool allocated;    /* as opposed to registered */
} buffer;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static buffer *buffers;

cu_pointer hl_pinned_find(const void *data, size_t bytes)
{
    cu_pointer found = 0;
    hl_lock(&lock);
    for (const buffer *each = buffers; each && !found; each = each->next) {
        const size_t offset = (uintptr_t)data - (uintptr_t)each->data;
        if (each->mapped && offset < each->bytes && bytes <= each->bytes - offset)
            found = each->mapped + offset;
    }
    hl_unlock(&lock);
    return found;
}

static cu_result let_go(const buffer *self)
{
    return self->allocated ? hl_cuda.cuMemFreeHost(self->data) : hl_cuda.cuMemHostUnregister(self->data);
}

/* In the context. */
static hl_status pin(buffer *self)
{
    const unsigned flags = CU_HOST_PORTABLE | CU_HOST_DEVICE_MAP;
    void *memory = self->data;
    HL_TRY(self->allocated
               ? hl_cuda_check(hl_cuda.cuMemHostAlloc(&memory, self->bytes, flags), "allocating pinned memory")
               : hl_cuda_check(hl_cuda.cuMemHostRegister(memory, self->bytes, flags), "pinning a buffer"));
    self->data = memory;
    const hl_status status =
        hl_cuda_check(hl_cuda.cuMemHostGetDevicePointer(&self->mapped, memory, 0), "mapping pinned memory");
    if (status != HL_OK)
        let_go(self);
    return status;
}

static hl_status acquire(buffer *self)
{
    if (hl_cuda_open_without_compiler(NULL) != HL_OK)
        return !self->allocated || (self->data = hl_memory_alloc(self->bytes)) ? HL_OK : HL_ERROR_MEMORY;
    HL_TRY(hl_cuda_enter());
    const hl_status status = pin(self);
    hl_cuda_leave();
    return status;
}

static hl_status add(buffer wanted, void **data)
{
    buffer *self = hl_memory_alloc(sizeof *self);
    if (!self)
        return HL_ERROR_MEMORY;
    *self = wanted;
    const hl_status status = acquire(self);
    if (status != HL_OK) {
        free(self);
        return status;
    }
    *data = self->data;
    hl_lock(&lock);
    self->next = buffers;
    buffers = self;
    hl_unlock(&lock);
    return HL_OK;
}

static hl_status drop(const void *data, bool allocated)
{
    hl_lock(&lock);
    buffer **link = &buffers;
    while (*link && ((*link)->data != data || (*link)->allocated != allocated))
        link = &(*link)->next;
    buffer *self = *link;
    if (self)
        *link = self->next;
    hl_unlock(&lock);
    if (!self)
        return hl_fail(HL_ERROR_USAGE, "%p is not the start of a buffer that is %s", data,
                       allocated ? "from hl_buffer_alloc" : "registered");

    hl_status status = HL_OK;
    if (!self->mapped) {
        free(allocated ? self->data : NULL);
    } else if ((status = hl_cuda_enter()) == HL_OK) {
        status = hl_cuda_check(let_go(self), "unpinning a buffer");
        hl_cuda_leave();
    }
    free(self);
    return status;
}

static bool overlaps_any(const void *data, size_t bytes)
{
    bool found = false;
    hl_lock(&lock);
    for (const buffer *each = buffers; each && !found; each = each->next)
        found =
            (uintptr_t)data - (uintptr_t)each->data < each->bytes || (uintptr_t)each->data - (uintptr_t)data < bytes;
    hl_unlock(&lock);
    return found;
}

hl_status hl_buffer_alloc(size_t bytes, void **data)
{
    if (!data)
        return hl_fail(HL_ERROR_USAGE, "hl_buffer_alloc needs a place for the buffer");
    *data = NULL;
    return add((buffer){.bytes = bytes ? bytes : 1, .allocated = true}, data);
}

void hl_buffer_free(void *data)
{
    if (data)
        drop(data, true);
}

hl_status hl_buffer_register(void *data, size_t bytes)
{
    if (!data || !bytes)
        return hl_fail(HL_ERROR_USAGE, "hl_buffer_register needs an address and a size");
    if (overlaps_any(data, bytes))
        return hl_fail(HL_ERROR_USAGE, "some of the %zu bytes at %p are already pinned", bytes, data);
    return add((buffer){.data = data, .bytes = bytes}, &data);
}

hl_status hl_buffer_unregister(void *data)
{
    return drop(data, false);
}
