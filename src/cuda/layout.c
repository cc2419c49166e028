#include "cuda/layout.h"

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

    /* Past either of these, the copy engines are faster. */
    MAX_MAILBOX_BYTES = 8 * KIB * KIB,
    MAX_MAILBOX_BYTES_EACH = KIB,
};

/* Far past any device, and low enough that sums of sizes cannot overflow. */
#define MAX_BYTES ((size_t)1 << 48)

static bool travels(const hl_slot *slot, hl_direction direction)
{
    /* An array that is only compared still needs an address of its own. */
    const hl_direction own = slot->direction == HL_UNUSED && slot->compared ? HL_IN : slot->direction;
    return slot->in_memory && !slot->bound && own == direction;
}

static void list_arrays(hl_layout *layout, hl_direction direction)
{
    for (int slot = 0; slot < layout->program->slot_count; slot++)
        if (travels(&layout->program->slots[slot], direction))
            layout->arrays.at[layout->arrays.count++] = slot;
}

static void assign_header_words(hl_layout *layout)
{
    int count = 1;
    for (int slot = 0; slot < layout->program->slot_count; slot++) {
        const hl_slot *about = &layout->program->slots[slot];
        if (layout->code->uses[slot].value && !(about->in_memory && about->bound))
            layout->words[slot].value = count++;
        if (layout->code->uses[slot].bytes)
            layout->words[slot].bytes = count++;
    }
    layout->header_bytes = hl_round_up((size_t)count * sizeof(uint64_t), 16);
}

static size_t span(const hl_layout *layout, const hl_value *values, int from, int to)
{
    size_t bytes = 0;
    for (int i = from; i < to; i++)
        bytes += hl_round_up(MIN(values[layout->arrays.at[i]].bytes, MAX_BYTES), 16);
    return bytes;
}

hl_status hl_layout_frame(const hl_layout *layout, const hl_value *values, uint64_t *header, hl_extent *extent)
{
    const size_t in_out = span(layout, values, layout->first_written, layout->first_out);
    extent->request = layout->header_bytes + span(layout, values, 0, layout->first_written) + in_out;
    extent->reply = in_out + span(layout, values, layout->first_out, layout->arrays.count);
    extent->frame = extent->request + extent->reply - in_out;

    int64_t arena = 0;
    const int team = layout->target.blocks * layout->target.threads;
    if ((layout->arena_bytes && !ir_evaluate(layout->arena_bytes, values, team, &arena)) ||
        arena >= (int64_t)MAX_BYTES || extent->frame >= MAX_BYTES)
        return hl_fail(HL_ERROR_MEMORY, "the arrays of %s are too large for a GPU", layout->program->unit->name);
    extent->arena = arena > 0 ? (size_t)arena : 0;
    if (!header)
        return HL_OK;

    /* What is not in the header lands on its first word. */
    for (int slot = 0; slot < layout->slot_count; slot++) {
        header[layout->words[slot].value] = values[slot].bits;
        header[layout->words[slot].bytes] = values[slot].bytes;
    }
    size_t at = layout->header_bytes;
    for (int i = 0; i < layout->arrays.count; i++) {
        header[layout->words[layout->arrays.at[i]].value] = at;
        at += span(layout, values, i, i + 1);
    }
    return HL_OK;
}

/* The grid that suits the work, with more threads if the link would otherwise wait for them. */
static hl_target choose_grid(const hl_layout *layout, const hl_layout_goal *goal)
{
    if (!goal->max_blocks)
        return (hl_target){.machine = HL_GPU, .blocks = 1, .threads = 1, .sample = goal->sample};
    hl_target target = hl_program_gpu_target(goal->program, goal->sample, goal->max_blocks);
    target.shared_bytes = goal->max_shared_bytes - HL_OWN_SHARED_BYTES - MAX_RELAYED_BYTES;
    const size_t bytes = span(layout, goal->sample, 0, layout->arrays.count);
    /* Every thread repeats the serial work, so where that takes longer than the link, more threads only slow it. */
    if (target.blocks > 1 || target.threads < WARP ||
        hl_program_work(goal->program, goal->sample).serial > (double)bytes)
        return target;
    while (target.threads < 1024 && target.threads <= goal->program->max_team / 2 &&
           (size_t)target.threads * 128 < bytes)
        target.threads *= 2;
    return target;
}

static size_t movers(const hl_layout *layout)
{
    return (size_t)MIN(layout->target.blocks, MAX_MOVERS);
}

/* Puts the frame, and for one block the arena too, in shared memory as far as they may go there and fit. */
static void choose_places(hl_layout *layout, size_t max_shared_bytes)
{
    const size_t threads = (size_t)layout->target.threads;
    const hl_extent *capacity = &layout->capacity;
    const size_t worthwhile = MIN(MAX_MAILBOX_BYTES, movers(layout) * threads * MAX_MAILBOX_BYTES_EACH);
    layout->mailbox_bytes = MIN(capacity->frame, MAX(worthwhile, layout->header_bytes));

    const size_t start = layout->frame_at = hl_round_up(HL_OWN_SHARED_BYTES + layout->code->shared_bytes, 128);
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

    const size_t arena_at = hl_round_up(layout->shared_bytes, 128);
    if (layout->target.blocks == 1 && capacity->arena && arena_at + capacity->arena <= max_shared_bytes) {
        layout->arena_at = arena_at;
        layout->shared_bytes = arena_at + capacity->arena;
    }
}

static void choose_transport(hl_layout *layout, const hl_extent *sample)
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
    if (layout->place == HL_IN_SHARED && layout->target.threads >= WARP && layout->target.threads <= 256)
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
    layout->words = calloc(slots, sizeof *layout->words);
    layout->arrays.at = calloc(slots, sizeof *layout->arrays.at);
    if (!layout->words || !layout->arrays.at)
        return hl_fail(HL_ERROR_MEMORY, "out of memory while laying out a call");
    list_arrays(layout, HL_IN);
    layout->first_written = layout->arrays.count;
    list_arrays(layout, HL_INOUT);
    layout->first_out = layout->arrays.count;
    list_arrays(layout, HL_OUT);

    layout->target = choose_grid(layout, goal);
    HL_TRY(hl_code_generate(goal->program, &layout->target, &layout->code));
    layout->target.sample = NULL;
    layout->arena_bytes = layout->code->arena_bytes;
    assign_header_words(layout);

    hl_extent sample, largest;
    HL_TRY(hl_layout_frame(layout, goal->sample, NULL, &sample));
    HL_TRY(hl_layout_frame(layout, goal->largest, NULL, &largest));
    layout->capacity = (hl_extent){
        .request = room_for(sample.request, largest.request, goal->at_least.request),
        .reply = room_for(sample.reply, largest.reply, goal->at_least.reply),
        .frame = room_for(sample.frame, largest.frame, goal->at_least.frame),
        .arena = room_for(sample.arena, largest.arena, goal->at_least.arena),
    };
    layout->capacity.frame = MAX(layout->capacity.frame, layout->capacity.request);
    choose_places(layout, goal->max_shared_bytes);
    choose_transport(layout, &sample);
    return HL_OK;
}

void hl_layout_free(hl_layout *layout)
{
    if (layout->code)
        hl_code_free(layout->code);
    free(layout->words);
    free(layout->arrays.at);
}
