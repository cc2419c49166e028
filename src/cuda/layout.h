/* How a program's calls are laid out and carried: pure arithmetic, fixed before the kernel is compiled. */
#ifndef HL_CUDA_LAYOUT_H
#define HL_CUDA_LAYOUT_H

#include "cuda/cut.h"
#include "route/route.h"

enum { HL_MOST_SLOTS = 256 };

/* The sizes of one call, or the most that a kernel has room for. */
typedef struct hl_extent {
    size_t request, reply, frame, arena;
    size_t buffer;   /* for the windows of one chunk */
    size_t streamed; /* the chunked loop's arrays, as far as their size bears on the grid */
} hl_extent;

typedef struct hl_slot_list {
    int *at;
    int count;
} hl_slot_list;

/* For each slot, the words of the header that hold its number or offset, and its size. 0 for none. */
typedef struct hl_header_words {
    int value, bytes;
} hl_header_words;

typedef struct hl_layout {
    const hl_program *program;
    hl_target target;
    hl_code *code;

    const ir_expr *arena_bytes;
    int slot_count;
    hl_header_words *words;
    size_t header_bytes;
    hl_slot_list arrays;          /* that travel, in the frame's order */
    int first_written, first_out; /* where its in-out and out parts start */

    hl_extent capacity;
    int place;                               /* HL_IN_GLOBAL and so on */
    size_t frame_at, arena_at, shared_bytes; /* in shared memory; `arena_at` is 0 for a global arena */
    size_t relay_bytes;

    /* See prelude/transport.h. A call whose frame is larger than `mailbox_bytes` goes by the copy engines, unless
     * there is a ring, which takes each way that is larger. */
    int couriers, repliers, depth, scouts;
    size_t piece_bytes, watched_bytes, eager_bytes, mailbox_bytes;

    /* See prelude/parcel.h. With no `slots` there is no ring, and with no `streams` no chunked loop. */
    int slots, takers, streams;
    hl_stride *strides; /* scratch, for measuring calls */
    size_t staging_bytes;
    hl_tuning tuning;
    size_t slot_bytes, room_bytes; /* a slot has this much room each way */
    bool packed;
    size_t buffer_bytes;         /* for each block; if it is `packed`, the second half holds packed bytes */
    size_t parcel_at, buffer_at; /* in shared memory; `buffer_at` is 0 for buffers in global memory */
} hl_layout;

typedef struct hl_layout_goal {
    const hl_program *program;
    const hl_value *sample, *largest;
    hl_extent at_least;
    int max_blocks; /* 0 for a single thread */
    size_t max_shared_bytes;
    size_t staging_bytes; /* as in hl_options */
    int64_t deadline_ns;  /* 0 for none */
    bool may_have_ring, may_have_scouts, chunked, packed;
    bool is_integrated; /* the GPU's memory is the host's, so a copy engine gains nothing */
    hl_tuning tuning;
} hl_layout_goal;

/* `layout` starts as zeros, and is to be freed even after a failure. */
hl_status hl_layout_plan(const hl_layout_goal *goal, hl_layout *layout);
void hl_layout_free(hl_layout *layout);

/* Measures a call. Also fills `header`, from its second word on, unless that is NULL. */
hl_status hl_layout_frame(const hl_layout *layout, const hl_value *values, uint64_t *header, hl_extent *extent);

static inline size_t hl_layout_notice_bytes(const hl_layout *layout)
{
    return hl_round_up((size_t)layout->takers * (size_t)layout->slots * sizeof(uint64_t), 128);
}

static inline size_t hl_layout_ring_bytes(const hl_layout *layout)
{
    return hl_layout_notice_bytes(layout) + (size_t)layout->slots * layout->slot_bytes;
}

/* In global memory. */
static inline size_t hl_layout_buffers_bytes(const hl_layout *layout)
{
    return layout->buffer_at ? 0 : (size_t)layout->takers * layout->buffer_bytes;
}

/* Likewise: where the copy engine puts each slot's uploads. */
static inline size_t hl_layout_landing_bytes(const hl_layout *layout)
{
    return layout->tuning.by_copier ? (size_t)layout->slots * layout->room_bytes : 0;
}

static inline hl_cutter hl_layout_cutter(const hl_layout *layout, int doublings)
{
    return (hl_cutter){layout->target.blocks, doublings, layout->staging_bytes};
}

/* The iterations in a chunk of this call, or 0 if it cannot be cut. */
int64_t hl_layout_chunk_trips(const hl_layout *layout, const hl_value *values, int doublings);

/* All the arrays of the chunked loop together. */
size_t hl_layout_streamed_bytes(const hl_layout *layout, const hl_value *values);

/* The same, as hl_extent.streamed. */
size_t hl_layout_grid_bytes(const hl_layout *layout, const hl_value *values);

/* What the travelling arrays from `from` up to `to` take of the frame. */
size_t hl_layout_span(const hl_layout *layout, const hl_value *values, int from, int to);

/* The number of the stream that a slot is, or -1. */
int hl_layout_stream(const hl_layout *layout, int slot);

#endif
