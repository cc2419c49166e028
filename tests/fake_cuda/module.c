/* Modules, which are shared objects from the fake NVRTC, and launches of their kernels. */
#include "driver.h"
#include "grid.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_DYNAMIC_SHARED_ATTRIBUTE = 8, SHARED_PERCENT_ATTRIBUTE = 9, COOPERATIVE_ATTRIBUTE = 2, MAX_FUNCTIONS = 16 };

typedef struct function {
    char name[64];
    struct module *module;
    const fake_kernel *kernel;
    size_t max_dynamic_shared;
} function;

typedef struct module {
    object object;
    int file; /* stays open, because the loader knows the library by this number */
    void *library;
    fake_span static_shared;
    pthread_mutex_t static_shared_lock;
    function functions[MAX_FUNCTIONS];
    int function_count;
} module;

static void *load_library(int file, const fake_image *image)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), file);
    return write(file, image + 1, image->bytes) == (ssize_t)image->bytes ? dlopen(path, RTLD_NOW) : NULL;
}

/* Like a free, loading and unloading wait for every kernel that has been launched. */
EXPORT CUresult cuModuleLoadData(module **loaded, const fake_image *image)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(image && !strcmp(image->magic, FAKE_IMAGE_MAGIC), CUDA_ERROR_INVALID_IMAGE);
    REQUIRE(image->toolkit <= settings.version / 1000, CUDA_ERROR_INVALID_IMAGE);
    REQUIRE(image->is_ptx ? image->architecture <= settings.architecture : image->architecture == settings.architecture,
            CUDA_ERROR_NO_BINARY_FOR_GPU);
    stream_wait(NULL);
    const int file = memfd_create("cubin", MFD_CLOEXEC);
    void *library = load_library(file, image);
    module *code = library ? calloc(1, sizeof *code) : NULL;
    if (!code) {
        close(file);
        return problem(CUDA_ERROR_INVALID_IMAGE, "cannot load a module: %s", dlerror());
    }
    code->file = file;
    code->library = library;
    code->static_shared = *(fake_span *)dlsym(library, "fake_static_shared");
    *(fake_device_calls *)dlsym(library, "fake_device") = grid_device_calls;
    pthread_mutex_init(&code->static_shared_lock, NULL);
    object_add(&code->object, MODULE);
    *loaded = code;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuModuleUnload(module *code)
{
    ENTER_TO_FREE(NEEDS_CONTEXT);
    REQUIRE(object_is(code, MODULE), CUDA_ERROR_INVALID_HANDLE);
    object_remove(&code->object);
    stream_wait(NULL);
    dlclose(code->library);
    close(code->file);
    pthread_mutex_destroy(&code->static_shared_lock);
    free(code);
    return entered;
}

static size_t static_shared_bytes(const module *code)
{
    return code->static_shared.end - code->static_shared.start;
}

EXPORT CUresult cuModuleGetFunction(function **found, module *code, const char *name)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(object_is(code, MODULE), CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(static_shared_bytes(code) <= DEFAULT_SHARED, CUDA_ERROR_INVALID_IMAGE);
    char symbol[128];
    snprintf(symbol, sizeof symbol, "fake_kernel_%s", name);
    const fake_kernel *kernel = dlsym(code->library, symbol);
    if (!kernel)
        return CUDA_ERROR_NOT_FOUND;
    int i = 0;
    while (i < code->function_count && code->functions[i].kernel != kernel)
        i++;
    REQUIRE(i < MAX_FUNCTIONS, CUDA_ERROR_OUT_OF_MEMORY);
    *found = &code->functions[i];
    if (i == code->function_count) {
        code->function_count++;
        **found = (function){"", code, kernel, DEFAULT_SHARED - static_shared_bytes(code)};
        snprintf((*found)->name, sizeof(*found)->name, "%s", name);
    }
    return CUDA_SUCCESS;
}

static bool is_function(const function *entry)
{
    for (const object *item = objects; item; item = item->next)
        for (int i = 0; item->kind == MODULE && i < ((const module *)item)->function_count; i++)
            if (entry == &((const module *)item)->functions[i])
                return true;
    return false;
}

EXPORT CUresult cuFuncSetAttribute(function *entry, int attribute, int bytes)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(is_function(entry), CUDA_ERROR_INVALID_HANDLE);
    if (attribute == SHARED_PERCENT_ATTRIBUTE && bytes >= 0 && bytes <= 100)
        return CUDA_SUCCESS;
    REQUIRE(attribute == MAX_DYNAMIC_SHARED_ATTRIBUTE, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(bytes >= 0 && bytes + static_shared_bytes(entry->module) <= MAX_SHARED, CUDA_ERROR_INVALID_VALUE);
    entry->max_dynamic_shared = bytes;
    return CUDA_SUCCESS;
}

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static unsigned blocks_per_multiprocessor(const function *entry, uint64_t threads, size_t dynamic_shared)
{
    if (threads == 0 || threads > least(entry->kernel->max_threads, MAX_BLOCK_THREADS) ||
        dynamic_shared > entry->max_dynamic_shared)
        return 0;
    const size_t shared = dynamic_shared + static_shared_bytes(entry->module) + RESERVED_SHARED;
    const unsigned warps = (threads + WARP - 1) / WARP;
    return least(least(MULTIPROCESSOR_THREADS / WARP / warps, MULTIPROCESSOR_SHARED / shared), MULTIPROCESSOR_BLOCKS);
}

EXPORT CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, function *entry, int threads, size_t shared)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(is_function(entry), CUDA_ERROR_INVALID_HANDLE);
    *blocks = (int)blocks_per_multiprocessor(entry, threads, shared);
    return CUDA_SUCCESS;
}

typedef struct kernel_work {
    work work;
    grid_launch launch;
    _Alignas(16) char params[];
} kernel_work;

static CUresult run_kernel(work *item)
{
    return grid_run(&((kernel_work *)item)->launch);
}

/* Copies the parameters to `job`, unless that is NULL, and returns the room that they take. */
static size_t copy_params(const fake_kernel *kernel, void *const *params, kernel_work *job)
{
    size_t offset = 0;
    for (int i = 0; kernel->param_bytes[i]; i++) {
        if (job)
            job->launch.params[i] = memcpy(job->params + offset, params[i], kernel->param_bytes[i]);
        offset += (kernel->param_bytes[i] + 15) & ~15u;
    }
    return offset;
}

static CUresult launch(function *entry, fake_dim grid, fake_dim block, unsigned shared, stream *queue, void **params,
                       bool cooperative)
{
    REQUIRE(is_function(entry) && object_is(queue, STREAM), CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(volume(grid) > 0 && volume(grid) <= INT32_MAX, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(params || !entry->kernel->param_bytes[0], CUDA_ERROR_INVALID_VALUE);
    const unsigned fit = blocks_per_multiprocessor(entry, volume(block), shared);
    if (!fit)
        return problem(CUDA_ERROR_INVALID_VALUE,
                       "%s may have %u threads and %zu bytes of shared memory, not %lu and %u", entry->name,
                       entry->kernel->max_threads, entry->max_dynamic_shared, volume(block), shared);
    const uint64_t capacity = fit * settings.multiprocessors;
    REQUIRE(!cooperative || volume(grid) <= capacity, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);

    /* Only a cooperative launch promises that blocks run together. */
    const unsigned resident = cooperative ? volume(grid) : least((volume(grid) + 1) / 2, capacity);
    kernel_work *job = malloc(sizeof *job + copy_params(entry->kernel, params, NULL));
    if (!job)
        return CUDA_ERROR_OUT_OF_MEMORY;
    job->work = (work){.run = run_kernel, .is_kernel = true, .room = resident * (MULTIPROCESSOR_ROOM / fit)};
    job->launch = (grid_launch){
        .name = entry->name,
        .kernel = entry->kernel,
        .grid_size = grid,
        .block_size = block,
        .resident_blocks = resident,
        .dynamic_shared = shared,
        .static_shared = entry->module->static_shared,
        .static_shared_lock = &entry->module->static_shared_lock,
        .seed = settings.seed * 0x9e3779b97f4a7c15ull + counts.launches,
    };
    copy_params(entry->kernel, params, job);
    stream_add(queue, &job->work);
    if (settings.launches_block)
        stream_wait(queue);
    return CUDA_SUCCESS;
}

/* ---- Graphs of one kernel. A graph, its node and what it is instantiated as are all the same record. ---- */

typedef struct kernel_node {
    function *entry;
    fake_dim grid, block;
    unsigned shared;
    void **params, **extra;
} kernel_node;

typedef struct graph {
    object object;
    kernel_node node;
    bool cooperative;
    kernel_work *params;
} graph;

static CUresult set_node(graph *record, const kernel_node *node, void *const *params)
{
    REQUIRE(is_function(node->entry) && !node->extra && !record->params, CUDA_ERROR_INVALID_VALUE);
    record->params = malloc(sizeof *record->params + copy_params(node->entry->kernel, params, NULL));
    if (!record->params)
        return CUDA_ERROR_OUT_OF_MEMORY;
    copy_params(node->entry->kernel, params, record->params);
    record->node = *node;
    return CUDA_SUCCESS;
}

static CUresult add_graph(graph **made, object_kind kind)
{
    if (!(*made = calloc(1, sizeof **made)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    object_add(&(*made)->object, kind);
    return CUDA_SUCCESS;
}

static CUresult destroy_graph(graph *record, object_kind kind, CUresult entered)
{
    REQUIRE(object_is(record, kind), CUDA_ERROR_INVALID_HANDLE);
    object_remove(&record->object);
    free(record->params);
    free(record);
    return entered;
}

EXPORT CUresult cuGraphCreate(graph **made, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(!flags, CUDA_ERROR_INVALID_VALUE);
    return add_graph(made, GRAPH);
}

EXPORT CUresult cuGraphAddKernelNode(graph **node, graph *record, const void *after, size_t count,
                                     const kernel_node *kernel)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(object_is(record, GRAPH) && !after && !count, CUDA_ERROR_INVALID_VALUE);
    *node = record;
    return set_node(record, kernel, kernel->params);
}

EXPORT CUresult cuGraphKernelNodeSetAttribute(graph *node, int attribute, const int *value)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(object_is(node, GRAPH) && attribute == COOPERATIVE_ATTRIBUTE, CUDA_ERROR_INVALID_VALUE);
    node->cooperative = *value;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuGraphInstantiateWithFlags(graph **made, const graph *record, unsigned long long flags)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(object_is(record, GRAPH) && record->params && !flags, CUDA_ERROR_INVALID_VALUE);
    const CUresult result = add_graph(made, GRAPH_INSTANCE);
    if (result)
        return result;
    (*made)->cooperative = record->cooperative;
    return set_node(*made, &record->node, record->params->launch.params);
}

EXPORT CUresult cuGraphLaunch(const graph *record, stream *queue)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE(object_is(record, GRAPH_INSTANCE), CUDA_ERROR_INVALID_HANDLE);
    const kernel_node *node = &record->node;
    return launch(node->entry, node->grid, node->block, node->shared, queue, record->params->launch.params,
                  record->cooperative);
}

EXPORT CUresult cuGraphDestroy(graph *record)
{
    ENTER_TO_FREE(NEEDS_CONTEXT);
    return destroy_graph(record, GRAPH, entered);
}

EXPORT CUresult cuGraphExecDestroy(graph *record)
{
    ENTER_TO_FREE(NEEDS_CONTEXT);
    return destroy_graph(record, GRAPH_INSTANCE, entered);
}
