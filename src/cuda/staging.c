#include "cuda/staging.h"

#include "cuda/prelude/parcel.h"

#include <string.h>
#include <sys/param.h>

enum {
    KIB = 1024,
    MOST_CACHED_BYTES = 32 * KIB * KIB, /* larger results are written past the caches */
    SMALLEST_PACKED = KIB,
    SMALLEST_COPIED = 16 * KIB,
    PARCELS_A_RETRY = 61, /* between tries to pack a stubborn stream */
};

typedef struct window {
    hl_flow *flow;
    hl_span span;
    size_t at, room; /* on the device, and in each half of a slot */
    bool up, down;
} window;

static bool is_chunk(const hl_ring *ring, uint64_t parcel)
{
    return parcel >= ring->chunks.start && parcel < ring->chunks.end;
}

static hl_parcel trips_of(const hl_ring *ring, uint64_t parcel)
{
    const int64_t first = (int64_t)(parcel - ring->chunks.start) * ring->cut.chunk_trips;
    return (hl_parcel){(uint64_t)first, (uint64_t)MIN(ring->cut.chunk_trips, ring->cut.trips - first)};
}

static window chunk_window(const hl_ring *ring, uint64_t parcel, int number)
{
    const hl_stream *stream = &ring->layout->program->chunking.streams[number];
    const hl_stride *stride = &ring->cut.strides[number];
    hl_flow *flow = &ring->flows[stream->slot];
    const hl_parcel trips = trips_of(ring, parcel);
    const hl_span span = hl_cut_window(stride, (int64_t)trips.first, (int64_t)trips.trips, flow->bytes);
    const size_t at = stride->at + span.offset % 16;
    return (window){
        flow, span, at, at, span.bytes && stream->direction != HL_OUT, span.bytes && hl_writes(stream->direction)};
}

static window frame_window(const hl_ring *ring, uint64_t parcel)
{
    const bool up = parcel < ring->uploads.end;
    const hl_leg *leg = up ? &ring->uploads : &ring->downloads;
    size_t offset = (parcel - leg->start) * leg->parcel_bytes;
    for (const int *slot = ring->layout->arrays.at + (up ? 0 : ring->layout->first_written);; slot++) {
        hl_flow *flow = &ring->flows[*slot];
        if (offset < flow->bytes)
            return (window){
                flow, {offset, MIN(leg->parcel_bytes, flow->bytes - offset)}, flow->frame_at + offset, 0, up, !up};
        offset -= hl_round_up(flow->bytes, leg->parcel_bytes);
    }
}

static int window_count(const hl_ring *ring, uint64_t parcel)
{
    return is_chunk(ring, parcel) ? ring->layout->streams : 1;
}

static window window_of(const hl_ring *ring, uint64_t parcel, int number)
{
    return is_chunk(ring, parcel) ? chunk_window(ring, parcel, number) : frame_window(ring, parcel);
}

static hl_parcel *label_of(const hl_ring *ring, int slot)
{
    return (hl_parcel *)(hl_ring_slot(ring, slot) + sizeof(hl_line));
}

/* Each way has a half of its own, so that a line has only one writer. */
static char *staged_at(const hl_ring *ring, int slot, const window *w, bool up, bool packed)
{
    return hl_ring_slot(ring, slot + 1) - (up ? 2 : 1) * ring->layout->room_bytes + w->room -
           (packed ? w->room % 16 : 0);
}

static cu_pointer seen_by_gpu(const hl_ring *ring, const char *staged)
{
    return ring->lease->launch->slots + (size_t)(staged - ring->slots);
}

static cu_pointer mapped_at(const hl_ring *ring, int slot, const window *w, bool up, bool packed)
{
    if (w->flow->pinned)
        return w->flow->pinned + w->span.offset;
    return seen_by_gpu(ring, staged_at(ring, slot, w, up, packed));
}

static bool should_pack(const window *w, uint64_t parcel, bool up)
{
    const hl_flow *flow = w->flow;
    return flow->element_bytes && !flow->pinned && w->span.bytes >= SMALLEST_PACKED &&
           w->span.offset % flow->element_bytes == 0 &&
           (!atomic_load_explicit(&flow->stubborn[up], memory_order_relaxed) || parcel % PARCELS_A_RETRY == 0);
}

static size_t note_packed(const window *w, bool up, size_t packed_bytes)
{
    const bool stubborn = packed_bytes > w->span.bytes - w->span.bytes / 8;
    if (stubborn != atomic_load_explicit(&w->flow->stubborn[up], memory_order_relaxed))
        atomic_store_explicit(&w->flow->stubborn[up], stubborn, memory_order_relaxed);
    return packed_bytes;
}

/* The GPU's address for staged bytes, which it reads in whole pairs. */
static cu_pointer land(const hl_ring *ring, int slot, const char *staged, size_t bytes, hl_errand *errand)
{
    const size_t at = (size_t)(staged - staged_at(ring, slot, &(window){0}, true, false)), skew = at % 16;
    const cu_pointer there = ring->copier.landing + (size_t)slot * ring->layout->room_bytes + at;
    const bool landed = errand && bytes >= SMALLEST_COPIED &&
                        hl_errand_run(errand, there - skew, staged - skew, hl_round_up(skew + bytes, 16));
    return landed ? there : seen_by_gpu(ring, staged);
}

static hl_window stage(const hl_ring *ring, uint64_t parcel, int slot, const window *w, hl_errand *errand)
{
    hl_window told = {
        .at = w->at, .bytes = w->span.bytes, .offset = w->span.offset, .element_bytes = w->flow->element_bytes};
    if (w->down) {
        told.packed_to = should_pack(w, parcel, false);
        told.to = mapped_at(ring, slot, w, false, told.packed_to);
    }
    if (!w->up)
        return told;
    const bool packs = should_pack(w, parcel, true);
    const char *plain = w->flow->data + w->span.offset;
    char *staged = staged_at(ring, slot, w, true, packs);
    if (packs)
        told.packed_from =
            note_packed(w, true, ring->codec->encode(staged, plain, told.bytes, (int)told.element_bytes));
    else if (!w->flow->pinned)
        ring->codec->copy(staged, plain, told.bytes);
    told.from = w->flow->pinned ? mapped_at(ring, slot, w, true, false)
                                : land(ring, slot, staged, packs ? told.packed_from : told.bytes, errand);
    return told;
}

void hl_parcel_post(const hl_ring *ring, uint64_t parcel, int slot, hl_errand *errand, hl_traffic *traffic)
{
    hl_parcel *label = label_of(ring, slot);
    if (is_chunk(ring, parcel))
        *label = trips_of(ring, parcel);
    for (int i = 0; i < window_count(ring, parcel); i++) {
        const window w = window_of(ring, parcel, i);
        const hl_window told = ((hl_window *)(label + 1))[i] = stage(ring, parcel, slot, &w, errand);
        traffic->to_gpu += told.packed_from ? told.packed_from : w.up ? told.bytes : 0;
    }
    const uint64_t at = HL_NOTICE_AT(parcel, (uint64_t)ring->layout->takers, (uint64_t)ring->layout->slots);
    /* Release: pairs with the acquire in hl_await_notice(). */
    __atomic_store_n(&ring->notices[at], HL_NOTICE(parcel, (uint64_t)slot), __ATOMIC_RELEASE);
}

bool hl_parcel_is_done(const hl_ring *ring, uint64_t parcel, int slot)
{
    /* Acquire: pairs with the release in hl_close_parcel(). */
    return __atomic_load_n((const uint64_t *)hl_ring_slot(ring, slot), __ATOMIC_ACQUIRE) == parcel + 1;
}

void hl_parcel_unstage(const hl_ring *ring, uint64_t parcel, int slot, hl_traffic *traffic)
{
    for (int i = 0; i < window_count(ring, parcel); i++) {
        const window w = window_of(ring, parcel, i);
        if (!w.down)
            continue;
        const size_t packed_bytes =
            w.flow->element_bytes ? ((const hl_window *)(label_of(ring, slot) + 1))[i].packed_to : 0;
        const char *staged = staged_at(ring, slot, &w, false, packed_bytes);
        char *plain = w.flow->data + w.span.offset;
        if (packed_bytes)
            ring->codec->decode(plain, staged, w.span.bytes, (int)w.flow->element_bytes);
        else if (!w.flow->pinned && w.flow->bytes > MOST_CACHED_BYTES)
            ring->codec->copy(plain, staged, w.span.bytes);
        else if (!w.flow->pinned)
            memcpy(plain, staged, w.span.bytes);
        traffic->from_gpu += packed_bytes ? note_packed(&w, false, packed_bytes) : w.span.bytes;
    }
}
