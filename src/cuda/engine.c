#include "cuda/engine.h"

#include "cuda/compile.h"
#include "cuda/memory.h"

#include <stdlib.h>
#include <sys/param.h>

/* A hint, which the driver exceeds if one block needs more. It leaves room for a second small kernel. */
enum { SMALL_SHARED_PERCENT = 25 };

static hl_status load_kernel(hl_engine *engine, hl_engine_style style)
{
    const hl_layout *layout = &engine->layout;
    hl_lease *lease = &engine->lease;
    hl_blob cubin;
    HL_TRY(hl_cuda_compile(layout, style.no_fma, style.target, &cubin));
    cu_module module;
    const cu_result loaded = hl_cuda.cuModuleLoadData(&module, cubin.data);
    free(cubin.data);
    HL_TRY(hl_cuda_check(loaded, "loading the kernel"));
    engine->module = module;
    HL_TRY(hl_cuda_check(hl_cuda.cuModuleGetFunction(&lease->function, module, HL_CUDA_ENTRY), "loading the kernel"));

    lease->blocks = (unsigned)layout->target.blocks;
    lease->threads = (unsigned)(layout->target.threads + 32 * layout->scouts);
    lease->shared_bytes = (unsigned)layout->shared_bytes;
    HL_TRY(hl_cuda_check(
        hl_cuda.cuFuncSetAttribute(lease->function, CU_FUNCTION_MAX_DYNAMIC_SHARED_BYTES, (int)layout->shared_bytes),
        "reserving shared memory"));
    /* Such a grid keeps its weights in the first-level cache, which has what shared memory leaves. */
    if (layout->code->first_block_answers)
        HL_TRY(
            hl_cuda_check(hl_cuda.cuFuncSetAttribute(lease->function, CU_FUNCTION_SHARED_PERCENT, SMALL_SHARED_PERCENT),
                          "reserving the cache"));
    int fitting;
    HL_TRY(hl_cuda_check(hl_cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor(&fitting, lease->function,
                                                                             (int)lease->threads, layout->shared_bytes),
                         "sizing the grid"));
    if (fitting * hl_cuda.multiprocessors < layout->target.blocks)
        return hl_fail(HL_ERROR_ROUTE, "%u blocks of %u threads do not fit on the GPU at once", lease->blocks,
                       lease->threads);
    return HL_OK;
}

static hl_status map_mailbox(hl_engine *engine)
{
    cu_pointer base;
    HL_TRY(hl_cuda_allocate_mapped(hl_mailbox_bytes(&engine->layout), &engine->mapped, &base));
    void *memory = engine->mapped;
    hl_mailbox *mailbox = &engine->mailbox;
    hl_mailbox_init(mailbox, &engine->layout, memory);
    mailbox->tend = hl_lease_tend;
    mailbox->context = &engine->lease;
    engine->lease.signals = mailbox->signals;

    const cu_pointer shift = base - (uintptr_t)memory;
    hl_launch *launch = engine->lease.launch;
    launch->signals = (uintptr_t)mailbox->signals + shift;
    launch->request_flags = (uintptr_t)mailbox->request_flags + shift;
    launch->reply_flags = (uintptr_t)mailbox->reply_flags + shift;
    launch->requests = (uintptr_t)mailbox->requests + shift;
    launch->copies = (uintptr_t)mailbox->copies + shift;
    launch->replies = (uintptr_t)mailbox->replies + shift;
    return HL_OK;
}

/* One allocation, which starts with the control block. */
static hl_status allocate_buffers(hl_engine *engine)
{
    const hl_layout *layout = &engine->layout;
    hl_launch *launch = engine->lease.launch;
    const size_t kept_at = sizeof(hl_control) + hl_round_up(layout->relay_bytes, 128);
    const size_t frame_at = kept_at + hl_round_up(layout->code->kept_bytes, 128);
    const size_t arena_at = frame_at + hl_round_up(layout->capacity.frame, 128);
    const size_t buffers_at = arena_at + hl_round_up(layout->capacity.arena, 128);
    HL_TRY(hl_cuda_allocate(buffers_at + hl_layout_buffers_bytes(layout), &launch->control));
    launch->buffers = launch->control + buffers_at;
    launch->relay = launch->control + sizeof(hl_control);
    launch->kept = launch->control + kept_at;
    launch->frame = launch->control + frame_at;
    launch->arena = launch->control + arena_at;
    return hl_cuda_check(hl_cuda.cuMemsetD8Async(launch->control, 0, frame_at, engine->lease.stream),
                         "clearing GPU memory");
}

static hl_status build(hl_engine *engine, const hl_layout_goal *goal, hl_engine_style style)
{
    HL_TRY(hl_layout_plan(goal, &engine->layout));
    engine->header = calloc(1, engine->layout.header_bytes);
    engine->lease.launch = calloc(1, sizeof(hl_launch) + ((size_t)goal->program->slot_count + 1) * sizeof(cu_pointer));
    if (!engine->header || !engine->lease.launch)
        return hl_fail(HL_ERROR_MEMORY, "out of memory while preparing the GPU");
    engine->lease.launch->deadline_ns = (uint64_t)goal->deadline_ns;
    HL_TRY(load_kernel(engine, style));
    HL_TRY(map_mailbox(engine));
    if (!style.resident)
        engine->mailbox.scouts = 0; /* they begin with a launch's second call */
    HL_TRY(hl_cuda_stream_create(&engine->lease.stream));
    HL_TRY(allocate_buffers(engine));
    if (engine->layout.slots)
        HL_TRY(hl_ring_open(&engine->ring, &engine->layout, &engine->lease, style.threads));
    return hl_lease_open(&engine->lease, style.resident);
}

hl_status hl_engine_open(const hl_layout_goal *goal, hl_engine_style style, cu_stream copies, hl_engine **engine)
{
    hl_engine *made = malloc(sizeof *made);
    if (!made)
        return hl_fail(HL_ERROR_MEMORY, "out of memory while preparing the GPU");
    *made =
        (hl_engine){.copies = copies, .lease = {.lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER}};
    const hl_status status = build(made, goal, style);
    if (status == HL_OK)
        *engine = made;
    else
        hl_engine_close(made);
    return status;
}

void hl_engine_close(hl_engine *engine)
{
    hl_lease *lease = &engine->lease;
    hl_lease_close(lease);
    if (lease->stream)
        hl_cuda.cuStreamDestroy(lease->stream);
    if (lease->launch)
        hl_cuda_free(lease->launch->control);
    if (engine->mapped)
        hl_cuda.cuMemFreeHost(engine->mapped);
    hl_ring_close(&engine->ring);
    if (engine->module)
        hl_cuda.cuModuleUnload(engine->module);
    hl_layout_free(&engine->layout);
    free(lease->launch);
    free(engine->header);
    free(engine);
}

/* ---- Calls ---- */

/* Moves the arrays from `first` up to `last` between the caller's memory and the frame, where they start at `at`. */
static hl_status copy_arrays(const hl_engine *engine, const hl_value *values, int first, int last, size_t at, bool up)
{
    HL_TRY(hl_cuda_enter());
    hl_status status = HL_OK;
    for (int i = first; i < last && status == HL_OK; i++) {
        const hl_value *array = &values[engine->layout.arrays.at[i]];
        const cu_pointer there = engine->lease.launch->frame + at;
        status = up ? hl_cuda_upload(there, array->data, array->bytes, engine->copies)
                    : hl_cuda_download(array->data, there, array->bytes, engine->copies);
        at += hl_round_up(array->bytes, 16);
    }
    hl_cuda_leave();
    return status;
}

static hl_status abandon_on_failure(hl_engine *engine, hl_status status)
{
    if (status == HL_OK)
        return status;
    engine->broken = true;
    if (engine->by_ring)
        hl_ring_cancel(&engine->ring);
    hl_lease_rest(&engine->lease);
    if (engine->by_ring) {
        /* Until it ends, the kernel may be writing to the caller's pinned arrays. */
        if (hl_cuda_enter_quietly() == CU_SUCCESS) {
            hl_cuda.cuStreamSynchronize(engine->lease.stream);
            hl_cuda_leave();
        }
    }
    return status;
}

static size_t reply_at(const hl_engine *engine)
{
    return engine->size.frame - engine->size.reply;
}

hl_status hl_engine_plan(hl_engine *engine, const hl_value *values, const hl_extent *size)
{
    const hl_layout *layout = &engine->layout;
    engine->size = *size;
    if (!layout->slots) {
        engine->downloads = size->frame > layout->mailbox_bytes;
        /* A relayed request is read from shared memory, so it always takes the mailbox. */
        engine->uploads = engine->downloads && layout->place == HL_IN_GLOBAL;
        return HL_OK;
    }
    engine->uploads = size->request > layout->mailbox_bytes;
    engine->downloads = size->reply > layout->mailbox_bytes || reply_at(engine) >= HL_OUTLINE_LIMIT;
    engine->by_ring = engine->uploads || engine->downloads || layout->streams;
    return hl_ring_plan(&engine->ring, values, engine->uploads ? size->request : 0, engine->downloads ? size->reply : 0,
                        engine->header);
}

hl_status hl_engine_submit(hl_engine *engine, const hl_value *values)
{
    const hl_layout *layout = &engine->layout;
    if (engine->uploads && !engine->by_ring)
        HL_TRY(copy_arrays(engine, values, 0, layout->first_out, layout->header_bytes, true));
    const uint64_t request_bytes =
        MAX(engine->uploads ? layout->header_bytes : engine->size.request, layout->watched_bytes);
    const uint64_t reply_bytes = engine->downloads ? 0 : engine->size.reply;
    engine->header[0] = HL_OUTLINE(request_bytes, reply_bytes ? reply_at(engine) : 0, reply_bytes);

    /* Once a resident kernel has seen the request it waits for this thread, which must then stay out of the driver. */
    if (engine->by_ring && engine->lease.has_keeper)
        HL_TRY(hl_lease_serve(&engine->lease));
    /* Chunks come back as soon as their kernel has been launched, which no keeper does. */
    const uint64_t launched = layout->streams ? engine->lease.launched : 0;
    hl_mailbox_begin(&engine->mailbox, request_bytes, reply_bytes);
    hl_mailbox_put(&engine->mailbox, engine->header, layout->header_bytes);
    for (int i = 0; i < layout->first_out; i++)
        hl_mailbox_put(&engine->mailbox, values[layout->arrays.at[i]].data, values[layout->arrays.at[i]].bytes);
    hl_mailbox_end(&engine->mailbox);
    const hl_status status = engine->by_ring ? hl_ring_feed(&engine->ring) : hl_lease_serve(&engine->lease);
    engine->has_written = layout->streams && engine->lease.launched != launched;
    hl_mailbox_tidy(&engine->mailbox);
    return abandon_on_failure(engine, status);
}

hl_status hl_engine_wait(hl_engine *engine, const hl_value *values)
{
    const hl_layout *layout = &engine->layout;
    uint64_t fault;
    HL_TRY(abandon_on_failure(engine, hl_mailbox_await(&engine->mailbox, &fault)));
    if (fault > layout->code->fault_count)
        return hl_fail(HL_ERROR_DEVICE, "%s has overwritten GPU memory that is not its own",
                       layout->program->unit->name);
    if (fault)
        return hl_code_fail(layout->code, fault);
    engine->has_written = true;
    if (engine->downloads && engine->by_ring)
        return abandon_on_failure(engine, hl_ring_collect(&engine->ring));
    if (engine->downloads)
        return copy_arrays(engine, values, layout->first_written, layout->arrays.count, reply_at(engine), false);
    for (int i = layout->first_written; i < layout->arrays.count; i++) {
        const hl_value *array = &values[layout->arrays.at[i]];
        HL_TRY(abandon_on_failure(engine, hl_mailbox_get(&engine->mailbox, array->data, array->bytes)));
    }
    return HL_OK;
}

hl_traffic hl_engine_traffic(const hl_engine *engine)
{
    const hl_traffic *ring = &engine->ring.traffic;
    return (hl_traffic){ring->to_gpu +
                            (engine->by_ring && engine->uploads ? engine->layout.header_bytes : engine->size.request),
                        ring->from_gpu + (engine->by_ring && engine->downloads ? 0 : engine->size.reply),
                        hl_layout_ring_bytes(&engine->layout) + hl_layout_buffers_bytes(&engine->layout) +
                            hl_layout_landing_bytes(&engine->layout)};
}
