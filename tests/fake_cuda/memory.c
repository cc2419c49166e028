/* Device memory and pinned memory, each allocation between guard pages, and the copies between them. */
#include "driver.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, GUARD = 16 * PAGE, ALIGNMENT = 256, HOST_DEVICE_MAP = 2 };

/* The memory ends as near to the second guard as its alignment lets it. Poison fills the slack on both sides. */
typedef struct allocation {
    object object;
    char *pages, *start;
    size_t page_bytes, bytes;
    bool mapped;
} allocation;

static size_t bytes_in_use;
int frees_waiting;

static size_t round_up(size_t bytes, size_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

static allocation *allocate(object_kind kind, size_t bytes)
{
    if (bytes > ((size_t)settings.memory_mib << 20) - bytes_in_use)
        return NULL;
    const size_t page_bytes = round_up(bytes, PAGE);
    allocation *memory = malloc(sizeof *memory);
    char *reserved = memory ? mmap(NULL, page_bytes + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : NULL;
    if (!memory || reserved == MAP_FAILED || mprotect(reserved + GUARD, page_bytes, PROT_READ | PROT_WRITE)) {
        free(memory);
        return NULL;
    }
    *memory = (allocation){.pages = reserved + GUARD, .page_bytes = page_bytes, .bytes = bytes};
    memory->start = memory->pages + page_bytes - round_up(bytes, ALIGNMENT);
    poison(memory->pages, page_bytes);
    bytes_in_use += bytes;
    object_add(&memory->object, kind);
    return memory;
}

/* The allocation that holds all of the range, or NULL. */
static allocation *find(object_kind kind, const char *start, size_t bytes)
{
    for (object *item = objects; item; item = item->next) {
        allocation *memory = (allocation *)item;
        if (item->kind != kind)
            continue;
        const size_t offset = (uintptr_t)start - (uintptr_t)memory->start;
        if (offset < memory->bytes && bytes <= memory->bytes - offset)
            return memory;
    }
    return NULL;
}

static bool is_poison(const char *from, const char *to)
{
    for (; from < to; from++)
        if (*from != (char)(POISON >> (uintptr_t)from % 8 * 8))
            return false;
    return true;
}

static CUresult release(object_kind kind, const char *start, CUresult entered)
{
    frees_waiting++;
    stream_wait(NULL);
    frees_waiting--;
    allocation *memory = find(kind, start, 0);
    if (!memory || memory->start != start)
        return problem(CUDA_ERROR_INVALID_VALUE, "freeing %p, which is not a live allocation of that kind", start);
    if (!is_poison(memory->pages, start) || !is_poison(start + memory->bytes, memory->pages + memory->page_bytes))
        problem(CUDA_ERROR_ILLEGAL_ADDRESS, "something wrote just outside the %zu bytes at %p", memory->bytes, start);

    /* The addresses are never used again, so a stale pointer always crashes. */
    (void)mmap(memory->pages, memory->page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    bytes_in_use -= memory->bytes;
    object_remove(&memory->object);
    free(memory);
    return entered;
}

EXPORT CUresult cuMemAlloc_v2(char **start, size_t bytes)
{
    ENTER(NEEDS_NO_CAPTURE);
    REQUIRE(bytes > 0, CUDA_ERROR_INVALID_VALUE);
    const allocation *memory = allocate(DEVICE_MEMORY, bytes);
    if (!memory)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *start = memory->start;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemHostAlloc(char **start, size_t bytes, unsigned flags)
{
    ENTER(NEEDS_NO_CAPTURE);
    REQUIRE(bytes > 0 && flags < 8, CUDA_ERROR_INVALID_VALUE);
    allocation *memory = allocate(HOST_MEMORY, bytes);
    if (!memory)
        return CUDA_ERROR_OUT_OF_MEMORY;
    memory->mapped = flags & HOST_DEVICE_MAP;
    *start = memory->start;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemGetInfo_v2(size_t *unused, size_t *total)
{
    ENTER(NEEDS_CONTEXT);
    *total = (size_t)settings.memory_mib << 20;
    *unused = *total - bytes_in_use;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemFree_v2(char *start)
{
    ENTER_TO_FREE(NEEDS_NO_CAPTURE);
    return start ? release(DEVICE_MEMORY, start, entered) : entered;
}

EXPORT CUresult cuMemFreeHost(char *start)
{
    ENTER_TO_FREE(NEEDS_NO_CAPTURE);
    return start ? release(HOST_MEMORY, start, entered) : entered;
}

EXPORT CUresult cuMemHostRegister_v2(char *start, size_t bytes, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(start && bytes > 0 && flags < 16, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(!find(REGISTRATION, start, 0) && !find(HOST_MEMORY, start, 0), CUDA_ERROR_INVALID_VALUE);
    allocation *memory = malloc(sizeof *memory);
    if (!memory)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *memory = (allocation){.start = start, .bytes = bytes, .mapped = flags & HOST_DEVICE_MAP};
    object_add(&memory->object, REGISTRATION);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemHostUnregister(char *start)
{
    ENTER_TO_FREE(NEEDS_CONTEXT);
    stream_wait(NULL);
    allocation *memory = find(REGISTRATION, start, 0);
    REQUIRE(memory && memory->start == start, CUDA_ERROR_INVALID_VALUE);
    object_remove(&memory->object);
    free(memory);
    return entered;
}

EXPORT CUresult cuMemHostGetDevicePointer_v2(char **mapped, char *start, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    const allocation *memory = find(HOST_MEMORY, start, 0);
    memory = memory ? memory : find(REGISTRATION, start, 0);
    REQUIRE(memory && memory->mapped && flags == 0, CUDA_ERROR_INVALID_VALUE);
    *mapped = start;
    return CUDA_SUCCESS;
}

typedef struct transfer {
    work work;
    char *to;
    const char *from; /* NULL to fill with `value` */
    unsigned char value;
    size_t bytes;
} transfer;

static CUresult run_transfer(work *item)
{
    const transfer *job = (transfer *)item;
    if (job->from)
        memcpy(job->to, job->from, job->bytes);
    else
        memset(job->to, job->value, job->bytes);
    return CUDA_SUCCESS;
}

static CUresult add_transfer(stream *queue, const char *on_device, const char *on_host, transfer job)
{
    REQUIRE(object_is(queue, STREAM), CUDA_ERROR_INVALID_HANDLE);
    if (!job.bytes)
        return CUDA_SUCCESS;
    if (!find(DEVICE_MEMORY, on_device, job.bytes) && !find(HOST_MEMORY, on_device, job.bytes))
        return problem(CUDA_ERROR_INVALID_VALUE, "%zu bytes at %p are not within one allocation", job.bytes, on_device);
    REQUIRE(!find(DEVICE_MEMORY, on_host, 0), CUDA_ERROR_INVALID_VALUE);
    transfer *queued = malloc(sizeof *queued);
    if (!queued)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *queued = job;
    queued->work.run = run_transfer;
    stream_add(queue, &queued->work);

    /* A copy to or from pageable memory may wait for the stream, and may not. */
    static uint64_t random;
    random += settings.seed;
    if (on_host && !find(HOST_MEMORY, on_host, job.bytes) && random_below(&random, 2))
        stream_wait(queue);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemsetD8Async(char *to, unsigned char value, size_t bytes, stream *queue)
{
    ENTER(NEEDS_CONTEXT);
    return add_transfer(queue, to, NULL, (transfer){.to = to, .value = value, .bytes = bytes});
}

EXPORT CUresult cuMemcpyHtoDAsync_v2(char *to, const char *from, size_t bytes, stream *queue)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(from || !bytes, CUDA_ERROR_INVALID_VALUE);
    return add_transfer(queue, to, from, (transfer){.to = to, .from = from, .bytes = bytes});
}

EXPORT CUresult cuMemcpyDtoHAsync_v2(char *to, const char *from, size_t bytes, stream *queue)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(to || !bytes, CUDA_ERROR_INVALID_VALUE);
    return add_transfer(queue, from, to, (transfer){.to = to, .from = from, .bytes = bytes});
}
