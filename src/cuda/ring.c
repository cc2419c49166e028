#include "cuda/ring.h"

#include "base/memory.h"
#include "cuda/memory.h"
#include "cuda/pinned.h"
#include "cuda/prelude/parcel.h"
#include "cuda/staging.h"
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
    /* With nothing to stage, one thread still posts parcels more slowly than the link takes them. */
    PARCELS_FOR_A_THREAD = 256,
};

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
        memset(hl_ring_slot(ring, slot), 0, sizeof(hl_line));
    lease->launch->slots = lease->launch->notices + notice_bytes;

    HL_TRY(hl_lookout_open(&lease->lookout, lease->stream));
    ring->most_threads = MIN(layout->slots, hl_cores_for_staging(threads));
    hl_pool_join(ring->most_threads);
    if (layout->tuning.by_copier)
        HL_TRY(hl_copier_open(&ring->copier, hl_layout_landing_bytes(layout), ring->most_threads));
    return HL_OK;
}

void hl_ring_close(hl_ring *ring)
{
    if (ring->most_threads)
        hl_pool_leave();
    if (ring->notices)
        hl_cuda.cuMemFreeHost(ring->notices);
    hl_copier_close(&ring->copier);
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
        HL_TRY(hl_cut_loop(layout->program, values, hl_layout_cutter(layout, layout->tuning.doublings), &ring->cut));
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

/* ---- The team ---- */

typedef struct shift {
    const hl_ring *ring;
    uint64_t end;
    bool serves;      /* it starts the kernel */
    bool has_copier;  /* as the last of a team of two or more */
    hl_status status; /* the first thread's */
    atomic_bool stopped;
    atomic_int finished;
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

    const int carriers = member->team - (self->has_copier && member->team > 1);
    if (member->thread == carriers) {
        hl_copier_work(&ring->copier, carriers, &self->finished);
        return;
    }
    hl_errand *errand = carriers < member->team ? &ring->copier.errands[member->thread] : NULL;

    const int share = ring->layout->slots / carriers, first_slot = member->thread * share;
    const int depth = ring->layout->tuning.depth ? MIN(ring->layout->tuning.depth, share) : share;
    uint64_t parcels[HL_MOST_SLOTS] = {0}, posted = 0, done = 0;
    hl_traffic traffic = {0};
    hl_patience patience = {0};
    for (bool more = true; more || done < posted;) {
        const int newest = (int)(posted % (uint64_t)depth), oldest = (int)(done % (uint64_t)depth);
        if (more && posted - done < (uint64_t)depth) {
            parcels[newest] = atomic_fetch_add_explicit(&self->next, 1, memory_order_relaxed);
            more = parcels[newest] < self->end;
            if (more)
                hl_parcel_post(ring, parcels[newest], first_slot + newest, errand, &traffic);
            posted += more;
        } else if (hl_parcel_is_done(ring, parcels[oldest], first_slot + oldest)) {
            hl_parcel_unstage(ring, parcels[oldest], first_slot + oldest, &traffic);
            done++;
            patience = (hl_patience){0};
        } else if (!keep_waiting(self, member->thread, &patience)) {
            break;
        }
    }
    self->finished++;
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
    team = MAX(team, (end - start) / PARCELS_FOR_A_THREAD);
    return (int)MAX(MIN(team, (size_t)ring->most_threads), 1);
}

static hl_status run(hl_ring *ring, uint64_t start, uint64_t end, bool serves)
{
    /* Waking workers keeps this thread for longer than a launch does, so then the launch goes first. */
    const int team = hl_pool_room(team_for(ring, start, end));
    const bool at_once = serves && hl_pool_sleeps(team);
    if (at_once)
        HL_TRY(hl_lease_serve(ring->lease));
    shift self = {.ring = ring, .end = end, .serves = serves && !at_once, .next = start, .unfinished = end - start};
    /* The driver may keep the copier until the kernel ends, so nothing that the kernel needs may come after it. */
    self.has_copier = ring->layout->tuning.by_copier && ring->downloads.start == ring->downloads.end;
    hl_pool_run(&(hl_task){.body = carry, .arena = (char *)&self}, team);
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
