/* Measuring one call against a layout. */
#include "cuda/layout.h"

#include <sys/param.h>

enum { FULL_GRID_BYTES = 16 << 20 };

/* Far past any device, and low enough that sums of sizes cannot overflow. */
#define MAX_BYTES ((size_t)1 << 48)

size_t hl_layout_span(const hl_layout *layout, const hl_value *values, int from, int to)
{
    size_t bytes = 0;
    for (int i = from; i < to; i++)
        bytes += hl_round_up(MIN(values[layout->arrays.at[i]].bytes, MAX_BYTES), 16);
    return bytes;
}

size_t hl_layout_streamed_bytes(const hl_layout *layout, const hl_value *values)
{
    size_t bytes = 0;
    for (int i = 0; i < layout->streams; i++)
        bytes += MIN(values[layout->program->chunking.streams[i].slot].bytes, MAX_BYTES);
    return bytes;
}

size_t hl_layout_grid_bytes(const hl_layout *layout, const hl_value *values)
{
    return MIN(hl_layout_streamed_bytes(layout, values), FULL_GRID_BYTES);
}

int64_t hl_layout_chunk_trips(const hl_layout *layout, const hl_value *values, int doublings)
{
    hl_cut cut = {.strides = layout->strides};
    return hl_cut_loop(layout->program, values, hl_layout_cutter(layout, doublings), &cut) ? 0 : cut.chunk_trips;
}

hl_status hl_layout_frame(const hl_layout *layout, const hl_value *values, uint64_t *header, hl_extent *extent)
{
    const size_t in_out = hl_layout_span(layout, values, layout->first_written, layout->first_out);
    extent->request = layout->header_bytes + hl_layout_span(layout, values, 0, layout->first_written) + in_out;
    extent->reply = in_out + hl_layout_span(layout, values, layout->first_out, layout->arrays.count);
    extent->frame = extent->request + extent->reply - in_out;

    int64_t arena = 0;
    const int team = layout->target.blocks * layout->target.threads;
    if (layout->arena_bytes && !ir_evaluate(layout->arena_bytes, values, team, &arena))
        arena = INT64_MAX;
    HL_TRY(hl_program_check_arena(layout->program, arena));
    if (arena >= (int64_t)MAX_BYTES || extent->frame >= MAX_BYTES)
        return hl_fail(HL_ERROR_MEMORY, "the arrays of %s are too large for a GPU", layout->program->unit->name);
    extent->arena = arena > 0 ? (size_t)arena : 0;
    hl_cut cut = {.strides = layout->strides};
    if (layout->streams)
        HL_TRY(hl_cut_loop(layout->program, values, hl_layout_cutter(layout, layout->tuning.doublings), &cut));
    extent->buffer = cut.buffer_bytes;
    extent->streamed = hl_layout_grid_bytes(layout, values);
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
        at += hl_layout_span(layout, values, i, i + 1);
    }
    return HL_OK;
}
