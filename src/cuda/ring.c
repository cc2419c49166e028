#include "cuda/ring.h"

#include "base/memory.h"
#include "cuda/memory.h"
#include "cuda/pinned.h"
#include "cuda/prelude/parcel.h"
#include "pool/cores.h"
#include "pool/patience.h"
#include "pool/pool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    KIB = 1024,
    BYTES_FOR_A_THREAD = 32 * KIB,
    SMALL_TEAM = 8, /* as many as the caller's own cache can keep supplied with chunks */
    BYTES_FOR_A_FURTHER_THREAD = 256 * KIB,
    SMALLEST_PARCEL = 8 * KIB,
    MOST_CACHED_BYTES = 32 * KIB * KIB, /* larger results are written past the caches */
    SMALLEST_PACKED = KIB,
    PARCELS_A_RETRY = 61, /* between tries to pack a stubborn stream */
};

static char *slot_at(const hl_ring *ring, int slot)
{
    return ring->slots + (size_t)slot * ring->layout->slot_bytes;
}

/* ---- Setting up ---- */

hl_status hl_ring_open(hl_ring *ring, const hl_layout *layout, hl_lease *lease, int threads)
{
    ring->layout = layout;
    ring->lease = lease;
    ring->flows = hl_memory_zeroed((size_t)layout->slot_count * sizeof *ring->flows);
    ring->cut.strides = hl_memory_zeroed((size_t)layout->streams * sizeof *ring->cut.strides);
    if (!ring->flows || !ring->cut.strides)
        return HL_ERROR_MEMORY;
    ring->codec = hl_codec_get(0);
    for (int i = 0; layout->packed && i < layout->streams; i++) {
        const int slot = layout->program->chunking.streams[i].slot;
        ring->flows[slot].element_bytes = hl_cut_element_bytes(layout->program, slot);
    }

    const size_t notice_bytes = hl_layout_notice_bytes(layout), bytes = hl_layout_ring_bytes(layout);
    void *memory = NULL;
    const hl_status status = hl_cuda_allocate_mapped(bytes, &memory, &lease->launch->notices);
    ring->notices = memory;
    HL_TRY(status);
    memset(memory, 0, notice_bytes);
    ring->slots = (char *)memory + notice_bytes;
    for (int slot = 0; slot < layout->slots; slot++)
        memset(slot_at(ring, slot), 0, sizeof(hl_line));
    lease->launch->slots = lease->launch->notices + notice_bytes;

    HL_TRY(hl_lookout_open(&lease->lookout, lease->stream));
    const hl_cores *machine = hl_cores_get();
    ring->most_threads = MIN(layout->slots, threads ? MIN(threads, machine->processors) : machine->cores);
    hl_pool_join(ring->most_threads);
    return HL_OK;
}

void hl_ring_close(hl_ring *ring)
{
    if (ring->most_threads)
        hl_pool_leave();
    if (ring->notices)
        hl_cuda.cuMemFreeHost(ring->notices);
    free(ring->flows);
    free(ring->cut.strides);
}

/* ---- Planning ---- */

static hl_flow *follow(hl_ring *ring, const hl_value *values, int slot)
{
    const hl_value *array = &values[slot];
    hl_flow *flow = &ring->flows[slot];
    flow->data = array->data;
    flow->bytes = array->bytes;
    flow->pinned = array->bits % 16 ? 0 : hl_pinned_find(array->data, array->bytes);
    return flow;
}

/* The travelling arrays from `first` up to `last`, which have `bytes` together. */
static hl_leg plan_frame_leg(const hl_ring *ring, uint64_t start, int first, int last, size_t bytes)
{
    const hl_layout *layout = ring->layout;
    const size_t usual = MAX(hl_round_up(bytes / (size_t)layout->takers, SMALLEST_PARCEL), SMALLEST_PARCEL);
    hl_leg leg = {start, start, MIN(usual, layout->room_bytes)};
    for (int i = first; bytes && i < last; i++)
        leg.end += howmany(ring->flows[layout->arrays.at[i]].bytes, leg.parcel_bytes);
    return leg;
}

hl_status hl_ring_plan(hl_ring *ring, const hl_value *values, size_t upload_bytes, size_t download_bytes,
                       uint64_t *header)
{
    const hl_layout *layout = ring->layout;
    size_t at = layout->header_bytes;
    for (int i = 0; (upload_bytes || download_bytes) && i < layout->arrays.count; i++) {
        hl_flow *flow = follow(ring, values, layout->arrays.at[i]);
        flow->frame_at = at;
        at += hl_round_up(flow->bytes, 16);
    }
    if (layout->streams)
        HL_TRY(hl_cut_loop(layout->program, values, layout->target.blocks, layout->staging_bytes, &ring->cut));
    for (int i = 0; i < layout->streams; i++)
        follow(ring, values, layout->program->chunking.streams[i].slot);

    const uint64_t start = hl_round_up(ring->downloads.end, (size_t)layout->takers);
    ring->uploads = plan_frame_leg(ring, start, 0, layout->first_out, upload_bytes);
    ring->chunks = (hl_leg){ring->uploads.end, ring->uploads.end + (uint64_t)ring->cut.chunks};
    ring->downloads =
        plan_frame_leg(ring, ring->chunks.end, layout->first_written, layout->arrays.count, download_bytes);
    header[HL_UPLOADS_WORD] = start;
    header[HL_CHUNKS_WORD] = ring->chunks.start;
    header[HL_DOWNLOADS_WORD] = ring->downloads.start;
    header[HL_END_WORD] = ring->downloads.end;
    ring->traffic = (hl_traffic){0};
    return HL_OK;
}

/* ---- One parcel ---- */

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
    return (hl_parcel *)(slot_at(ring, slot) + sizeof(hl_line));
}

/* Each way has a half of its own, so that a line has only one writer. */
static char *staged_at(const hl_ring *ring, int slot, const window *w, bool up, bool packed)
{
    return slot_at(ring, slot + 1) - (up ? 2 : 1) * ring->layout->room_bytes + w->room - (packed ? w->room % 16 : 0);
}

static cu_pointer mapped_at(const hl_ring *ring, int slot, const window *w, bool up, bool packed)
{
    if (w->flow->pinned)
        return w->flow->pinned + w->span.offset;
    return ring->lease->launch->slots + (size_t)(staged_at(ring, slot, w, up, packed) - ring->slots);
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

static hl_window stage(const hl_ring *ring, uint64_t parcel, int slot, const window *w)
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
    told.from = mapped_at(ring, slot, w, true, packs);
    if (packs)
        told.packed_from =
            note_packed(w, true, ring->codec->encode(staged, plain, told.bytes, (int)told.element_bytes));
    else if (!w->flow->pinned)
        ring->codec->copy(staged, plain, told.bytes);
    return told;
}

static void post(const hl_ring *ring, uint64_t parcel, int slot, hl_traffic *traffic)
{
    hl_parcel *label = label_of(ring, slot);
    if (is_chunk(ring, parcel))
        *label = trips_of(ring, parcel);
    for (int i = 0; i < window_count(ring, parcel); i++) {
        const window w = window_of(ring, parcel, i);
        const hl_window told = ((hl_window *)(label + 1))[i] = stage(ring, parcel, slot, &w);
        traffic->to_gpu += told.packed_from ? told.packed_from : w.up ? told.bytes : 0;
    }
    const uint64_t at = HL_NOTICE_AT(parcel, (uint64_t)ring->layout->takers, (uint64_t)ring->layout->slots);
    /* Release: pairs with the acquire in hl_await_notice(). */
    __atomic_store_n(&ring->notices[at], HL_NOTICE(parcel, (uint64_t)slot), __ATOMIC_RELEASE);
}

static bool is_done(const hl_ring *ring, uint64_t parcel, int slot)
{
    /* Acquire: pairs with the release in hl_close_parcel(). */
    return __atomic_load_n((const uint64_t *)slot_at(ring, slot), __ATOMIC_ACQUIRE) == parcel + 1;
}

static void unstage(const hl_ring *ring, uint64_t parcel, int slot, hl_traffic *traffic)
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

/* ---- The team ---- */

typedef struct shift {
    const hl_ring *ring;
    uint64_t end;
    bool serves;      /* it starts the kernel */
    hl_status status; /* the first thread's */
    atomic_bool stopped;
    _Alignas(HL_LINE) _Atomic uint64_t next;
    _Alignas(HL_LINE) _Atomic uint64_t unfinished, to_gpu, from_gpu;
} shift;

/* Spins once. The first thread watches the kernel for all. */
static bool keep_waiting(shift *self, int thread, hl_patience *patience)
{
    if (thread > 0) {
        hl_keep_waiting(patience);
    } else {
        hl_lease *lease = self->ring->lease;
        const int64_t waited = hl_spin_once(patience);
        if (__atomic_load_n(&lease->signals->verdict.word, __ATOMIC_RELAXED) > 1 ||
            (waited && (self->status = hl_lease_tend(lease, waited)) != HL_OK))
            self->stopped = true;
    }
    return !atomic_load_explicit(&self->stopped, memory_order_relaxed);
}

/* Each thread goes round slots of its own, which then stay in its cache. */
static void carry(hl_member *member)
{
    shift *self = (shift *)member->arena;
    const hl_ring *ring = self->ring;
    if (member->thread == 0 && self->serves && (self->status = hl_lease_serve(ring->lease)) != HL_OK)
        self->stopped = true;

    const int depth = ring->layout->slots / member->team, first_slot = member->thread * depth;
    uint64_t parcels[HL_MOST_SLOTS] = {0}, posted = 0, done = 0;
    hl_traffic traffic = {0};
    hl_patience patience = {0};
    for (bool more = true; more || done < posted;) {
        const int newest = (int)(posted % (uint64_t)depth), oldest = (int)(done % (uint64_t)depth);
        if (more && posted - done < (uint64_t)depth) {
            parcels[newest] = atomic_fetch_add_explicit(&self->next, 1, memory_order_relaxed);
            more = parcels[newest] < self->end;
            if (more)
                post(ring, parcels[newest], first_slot + newest, &traffic);
            posted += more;
        } else if (is_done(ring, parcels[oldest], first_slot + oldest)) {
            unstage(ring, parcels[oldest], first_slot + oldest, &traffic);
            done++;
            patience = (hl_patience){0};
        } else if (!keep_waiting(self, member->thread, &patience)) {
            break;
        }
    }
    self->to_gpu += traffic.to_gpu;
    self->from_gpu += traffic.from_gpu;
    self->unfinished -= done;
    while (member->thread == 0 && self->unfinished && !self->stopped && keep_waiting(self, 0, &patience))
        continue;
}

static int team_for(const hl_ring *ring, uint64_t start, uint64_t end)
{
    size_t staged = 0;
    for (int slot = 0; slot < ring->layout->slot_count; slot++)
        staged += ring->flows[slot].pinned ? 0 : ring->flows[slot].bytes;
    size_t team = MIN(staged / BYTES_FOR_A_THREAD, end - start);
    if (ring->layout->streams)
        team = MIN(team, MAX(staged / BYTES_FOR_A_FURTHER_THREAD, SMALL_TEAM));
    return (int)MAX(MIN(team, (size_t)ring->most_threads), 1);
}

static hl_status run(hl_ring *ring, uint64_t start, uint64_t end, bool serves)
{
    shift self = {.ring = ring, .end = end, .serves = serves, .next = start, .unfinished = end - start};
    hl_pool_run(&(hl_task){.body = carry, .arena = (char *)&self}, team_for(ring, start, end));
    ring->traffic.to_gpu += self.to_gpu;
    ring->traffic.from_gpu += self.from_gpu;
    return self.status;
}

hl_status hl_ring_feed(hl_ring *ring)
{
    return run(ring, ring->uploads.start, ring->chunks.end, !ring->lease->has_keeper);
}

hl_status hl_ring_collect(hl_ring *ring)
{
    return run(ring, ring->downloads.start, ring->downloads.end, false);
}

void hl_ring_cancel(hl_ring *ring)
{
    for (int i = 0; i < ring->layout->takers * ring->layout->slots; i++)
        __atomic_store_n(&ring->notices[i], HL_CANCELLED, __ATOMIC_RELAXED);
}
