#include "cuda/layout.h"

#include "cuda/prelude/parcel.h"
#include "cuda/prelude/protocol.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    KIB = 1024,
    WARP = 32,
    MAX_DEPTH = 8,
    MAX_WIDE_DEPTH = 5, /* for blocks of more than 256 threads, which have fewer registers each */
    MAX_MOVERS = 32,    /* blocks that talk to the host */
    MAX_WATCHED_BYTES = 20 * KIB,
    MAX_BYTES_FOR_3_SCOUTS = 256,
    MAX_BYTES_FOR_2_SCOUTS = 1280,
    MAX_RELAYED_BYTES = 20 * KIB,
    MAX_RELAYED_EACH = 80, /* bytes for each thread */
    MAX_EAGER_BYTES = 128 * KIB,

    /* Past this, each way, a ring is faster than the mailbox. */
    MAX_BYTES_BESIDE_RING = 256 * KIB,
    FEWEST_RING_THREADS = 256,
    BYTES_A_BARRIER = 16 * KIB, /* what one block moves in the time that a grid's barrier takes */

    /* With no ring, past either of these the copy engines are faster. */
    MAX_MAILBOX_BYTES = 8 * KIB * KIB,
    MAX_MAILBOX_BYTES_EACH = KIB,

    USUAL_STAGING_BYTES = 256 * KIB * KIB,
    FEWEST_STAGING_BYTES = 64 * KIB,
    SLOTS_A_BLOCK = 4,
    GRID_GROWTH = 4,
    BYTES_A_BLOCK = 16 * KIB,
};

int hl_layout_stream(const hl_layout *layout, int slot)
{
    for (int i = 0; i < layout->streams; i++)
        if (layout->program->chunking.streams[i].slot == slot)
            return i;
    return -1;
}

static void list_arrays(hl_layout *layout, hl_direction direction)
{
    for (int slot = 0; slot < layout->program->slot_count; slot++)
        if (hl_slot_travels(&layout->program->slots[slot], direction) && hl_layout_stream(layout, slot) < 0)
            layout->arrays.at[layout->arrays.count++] = slot;
}

static void assign_header_words(hl_layout *layout, bool has_ring)
{
    int count = has_ring ? HL_END_WORD + 1 : 1;
    for (int slot = 0; slot < layout->program->slot_count; slot++) {
        const hl_slot *about = &layout->program->slots[slot];
        if (layout->code->uses[slot].value && !(about->in_memory && about->bound) && hl_layout_stream(layout, slot) < 0)
            layout->words[slot].value = count++;
        if (layout->code->uses[slot].bytes)
            layout->words[slot].bytes = count++;
    }
    layout->header_bytes = hl_round_up((size_t)count * sizeof(uint64_t), 16);
}

static size_t label_bytes(const hl_layout *layout)
{
    return hl_round_up(sizeof(hl_parcel) + (size_t)MAX(layout->streams, 1) * sizeof(hl_window), 128);
}

/* The grid that suits the work, with more threads if the link would otherwise wait for them. */
static hl_target choose_grid(const hl_layout *layout, const hl_layout_goal *goal)
{
    if (!goal->max_blocks)
        return (hl_target){.machine = HL_GPU, .blocks = 1, .threads = 1, .sample = goal->sample};
    hl_target target = hl_program_gpu_target(goal->program, goal->sample, goal->max_blocks);
    target.shared_bytes = goal->max_shared_bytes - HL_OWN_SHARED_BYTES - MAX_RELAYED_BYTES;
    if (layout->streams)
        target.shared_bytes -= label_bytes(layout);
    const size_t bytes = hl_layout_span(layout, goal->sample, 0, layout->arrays.count);
    /* Every thread repeats the serial work, so where that takes longer than the link, more threads only slow it. */
    if (target.blocks > 1 || target.threads < WARP ||
        hl_program_work(goal->program, goal->sample).serial > (double)bytes)
        return target;
    while (target.threads < 1024 && target.threads <= goal->program->max_team / 2 &&
           (size_t)target.threads * 128 < bytes)
        target.threads *= 2;
    return target;
}

static size_t longer_way(const hl_layout *layout, const hl_value *values)
{
    return MAX(hl_layout_span(layout, values, 0, layout->first_out),
               hl_layout_span(layout, values, layout->first_written, layout->arrays.count));
}

/* Enough blocks to keep the link busy with `bytes`, however little work each has. */
static void widen(hl_layout *layout, const hl_layout_goal *goal, size_t bytes)
{
    hl_target *target = &layout->target;
    const int threads = MAX(target->threads, FEWEST_RING_THREADS);
    const int most = MIN(MIN(MAX_MOVERS, goal->max_blocks), goal->program->max_team / threads);
    if (most < target->blocks)
        return;
    target->blocks = MAX(target->blocks, (int)MIN(bytes / BYTES_A_BLOCK, (size_t)most));
    target->threads = threads;
}

static void widen_for_frame(hl_layout *layout, const hl_layout_goal *goal)
{
    const size_t bytes = longer_way(layout, goal->sample);
    if (bytes <= MAX_BYTES_BESIDE_RING)
        return;
    const hl_work work = hl_program_work(goal->program, goal->sample);
    if (goal->program->parallel && work.serial <= (double)bytes && work.phases * BYTES_A_BARRIER <= (double)bytes)
        widen(layout, goal, bytes);
}

static hl_status widen_for_chunks(hl_layout *layout, const hl_layout_goal *goal)
{
    widen(layout, goal, MAX(hl_layout_grid_bytes(layout, goal->sample), hl_layout_grid_bytes(layout, goal->largest)));
    /* The code decides the order of an iteration's own sums, so it is the same however the loop is tuned. */
    layout->target.chunk_trips = hl_layout_chunk_trips(layout, goal->sample, 0);
    return layout->target.chunk_trips ? HL_OK : HL_ERROR_ROUTE;
}

static size_t movers(const hl_layout *layout)
{
    return (size_t)MIN(layout->target.blocks, MAX_MOVERS);
}

static bool needs_ring(const hl_layout *layout, const hl_layout_goal *goal)
{
    const size_t longest = MAX(MAX(longer_way(layout, goal->sample), longer_way(layout, goal->largest)),
                               MAX(goal->at_least.request, goal->at_least.reply));
    /* One block spends most of each parcel waiting for the link. */
    return layout->streams || (longest > MAX_BYTES_BESIDE_RING && (layout->target.blocks > 1 || goal->is_integrated));
}

/* The slots have half of the staging memory, and the blocks' buffers the rest. */
static void size_ring(hl_layout *layout)
{
    const size_t half = layout->staging_bytes / 2;
    const size_t usual = hl_cut_usual_bytes(layout->program, hl_layout_cutter(layout, layout->tuning.doublings));
    layout->room_bytes = hl_round_up(MAX(layout->capacity.buffer, usual), 128);
    layout->capacity.buffer = layout->streams ? layout->room_bytes : 0;
    layout->buffer_bytes = (layout->packed ? 2 : 1) * layout->capacity.buffer;
    layout->takers = (int)MAX(MIN(half / MAX(layout->buffer_bytes, 1), (size_t)layout->target.blocks), 1);
    layout->slot_bytes = sizeof(hl_line) + label_bytes(layout) + 2 * layout->room_bytes;
    const size_t each = layout->slot_bytes + (size_t)layout->takers * sizeof(uint64_t) +
                        (layout->tuning.by_copier ? layout->room_bytes : 0);
    layout->slots = (int)MAX(MIN(half / each, (size_t)MIN(HL_MOST_SLOTS, SLOTS_A_BLOCK * layout->takers)), 1);
}

/* Puts the frame, and for one block the arena too, in shared memory as far as they may go there and fit. */
static void choose_places(hl_layout *layout, const hl_layout_goal *goal)
{
    const size_t max_shared_bytes = goal->max_shared_bytes;
    const size_t threads = (size_t)layout->target.threads;
    const hl_extent *capacity = &layout->capacity;
    const size_t worthwhile = layout->slots ? MAX_BYTES_BESIDE_RING + layout->header_bytes
                              : goal->is_integrated
                                  ? MAX_MAILBOX_BYTES
                                  : MIN(MAX_MAILBOX_BYTES, movers(layout) * threads * MAX_MAILBOX_BYTES_EACH);
    layout->mailbox_bytes = MIN(capacity->frame, MAX(worthwhile, layout->header_bytes));

    layout->parcel_at = hl_round_up(HL_OWN_SHARED_BYTES + layout->code->shared_bytes, 128);
    const size_t start = layout->frame_at = layout->parcel_at + (layout->slots ? label_bytes(layout) : 0);
    const bool frame_fits = capacity->frame == layout->mailbox_bytes && start + capacity->frame <= max_shared_bytes;
    const bool relayable = capacity->request <= MIN(MAX_RELAYED_BYTES, MAX_RELAYED_EACH * threads) &&
                           start + capacity->request <= max_shared_bytes;
    if (layout->target.blocks == 1)
        layout->place = frame_fits ? HL_IN_SHARED : HL_IN_GLOBAL;
    else if (layout->code->first_block_answers)
        layout->place = relayable && frame_fits ? HL_IN_FIRST_BLOCK : HL_IN_GLOBAL;
    else
        layout->place = relayable && layout->first_written == layout->first_out ? HL_IN_RELAYED : HL_IN_GLOBAL;

    layout->shared_bytes = start;
    if (layout->place != HL_IN_GLOBAL)
        layout->shared_bytes += layout->place == HL_IN_RELAYED ? capacity->request : capacity->frame;
    if (layout->place != HL_IN_GLOBAL && layout->target.blocks > 1)
        layout->relay_bytes = 2 * capacity->request;

    const size_t buffer_at = hl_round_up(layout->shared_bytes, 128);
    if (layout->buffer_bytes && buffer_at + layout->buffer_bytes <= max_shared_bytes) {
        layout->buffer_at = buffer_at;
        layout->shared_bytes = buffer_at + layout->buffer_bytes;
    }

    const size_t arena_at = hl_round_up(layout->shared_bytes, 128);
    if (layout->target.blocks == 1 && capacity->arena && arena_at + capacity->arena <= max_shared_bytes) {
        layout->arena_at = arena_at;
        layout->shared_bytes = arena_at + capacity->arena;
    }
}

static void choose_transport(hl_layout *layout, const hl_extent *sample, bool may_have_scouts)
{
    const size_t row_bytes = (size_t)layout->target.threads * 16;
    const size_t couriers = layout->place == HL_IN_GLOBAL ? movers(layout) : 1;
    const size_t repliers = layout->place == HL_IN_FIRST_BLOCK ? 1 : movers(layout);

    /* Deep enough for a typical message to take each block one trip across the link. */
    const size_t depth =
        MAX(howmany(sample->request, couriers * row_bytes), howmany(sample->reply, repliers * row_bytes));
    layout->depth = (int)MIN(depth, layout->target.threads > 256 ? MAX_WIDE_DEPTH : MAX_DEPTH);
    layout->piece_bytes = row_bytes * (size_t)layout->depth;
    layout->couriers = (int)MIN(couriers, howmany(layout->capacity.request, layout->piece_bytes));
    layout->repliers = (int)repliers;

    layout->eager_bytes = layout->mailbox_bytes <= MAX_EAGER_BYTES ? hl_round_up(layout->mailbox_bytes, 128)
                                                                   : hl_round_up(MAX_EAGER_BYTES, layout->piece_bytes);
    const size_t watchable = MIN(MAX_WATCHED_BYTES, MIN(layout->piece_bytes, layout->mailbox_bytes));
    layout->watched_bytes = sample->request <= watchable ? sample->request : 16;

    /* Each scout costs the host a copy, and the block a warp's registers. */
    if (may_have_scouts && layout->place == HL_IN_SHARED && !layout->streams && layout->target.threads >= WARP &&
        layout->target.threads <= 256)
        layout->scouts = sample->request <= MAX_BYTES_FOR_3_SCOUTS   ? 3
                         : sample->request <= MAX_BYTES_FOR_2_SCOUTS ? 2
                                                                     : 0;
}

static size_t room_for(size_t sample, size_t largest, size_t at_least)
{
    return hl_round_up(MAX(MAX(sample, largest), at_least), 16);
}

hl_status hl_layout_plan(const hl_layout_goal *goal, hl_layout *layout)
{
    const size_t slots = (size_t)goal->program->slot_count + 1;
    layout->program = goal->program;
    layout->slot_count = goal->program->slot_count;
    layout->streams = goal->chunked ? goal->program->chunking.stream_count : 0;
    layout->staging_bytes = goal->staging_bytes ? MAX(goal->staging_bytes, FEWEST_STAGING_BYTES) : USUAL_STAGING_BYTES;
    layout->packed = goal->packed;
    layout->tuning = goal->tuning;
    layout->strides = calloc(slots, sizeof *layout->strides);
    layout->words = calloc(slots, sizeof *layout->words);
    layout->arrays.at = calloc(slots, sizeof *layout->arrays.at);
    if (!layout->strides || !layout->words || !layout->arrays.at)
        return hl_fail(HL_ERROR_MEMORY, "out of memory while laying out a call");
    list_arrays(layout, HL_IN);
    layout->first_written = layout->arrays.count;
    list_arrays(layout, HL_INOUT);
    layout->first_out = layout->arrays.count;
    list_arrays(layout, HL_OUT);

    layout->target = choose_grid(layout, goal);
    if (layout->streams)
        HL_TRY(widen_for_chunks(layout, goal));
    else
        widen_for_frame(layout, goal);
    layout->target.has_deadline = goal->deadline_ns > 0;
    HL_TRY(hl_code_generate(goal->program, &layout->target, &layout->code));
    layout->target.sample = NULL;
    layout->arena_bytes = layout->code->arena_bytes;
    const bool has_ring = goal->may_have_ring && needs_ring(layout, goal);
    assign_header_words(layout, has_ring);

    hl_extent sample, largest;
    HL_TRY(hl_layout_frame(layout, goal->sample, NULL, &sample));
    HL_TRY(hl_layout_frame(layout, goal->largest, NULL, &largest));
    layout->capacity = (hl_extent){
        .request = room_for(sample.request, largest.request, goal->at_least.request),
        .reply = room_for(sample.reply, largest.reply, goal->at_least.reply),
        .frame = room_for(sample.frame, largest.frame, goal->at_least.frame),
        .arena = room_for(sample.arena, largest.arena, goal->at_least.arena),
        .buffer = room_for(sample.buffer, largest.buffer, MIN(goal->at_least.buffer, layout->staging_bytes / 8)),
        .streamed = MAX(GRID_GROWTH * MAX(sample.streamed, BYTES_A_BLOCK), largest.streamed),
    };
    layout->capacity.frame = MAX(layout->capacity.frame, layout->capacity.request);
    if (has_ring)
        size_ring(layout);
    choose_places(layout, goal);
    choose_transport(layout, &sample, goal->may_have_scouts);
    return HL_OK;
}

void hl_layout_free(hl_layout *layout)
{
    if (layout->code)
        hl_code_free(layout->code);
    free(layout->strides);
    free(layout->words);
    free(layout->arrays.at);
}
