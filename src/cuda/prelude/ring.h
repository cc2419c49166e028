/* The kernel's side of parcel.h. All of a block's threads call each of these. */
#if HL_SLOTS

#define HL_PARCEL ((hl_parcel *)(hl_self->shared + HL_PARCEL_AT))
#define HL_WINDOW(number) (((const hl_window *)(HL_PARCEL + 1))[number])
#define HL_PARCEL_BYTES (sizeof(hl_parcel) + HL_WINDOWS * sizeof(hl_window))
#define HL_SLOT (hl_self->launch->slots + (hl_word)HL_BLOCK_STATE->slot * HL_SLOT_BYTES)
#define HL_LABEL (HL_SLOT + sizeof(hl_line))
#define HL_BUFFER \
    (HL_BUFFER_AT ? hl_self->shared + HL_BUFFER_AT : hl_self->launch->buffers + (hl_word)HL_BLOCK * HL_BUFFER_BYTES)
#define HL_PACKED_BUFFER (HL_BUFFER + HL_BUFFER_BYTES / 2)

#define HL_CHUNK_FIRST (HL_PARCEL->first)
#define HL_CHUNK_TRIPS (HL_PARCEL->trips)
#define HL_CHUNK_AT(slot, byte) \
    HL_ALIGNED(HL_BUFFER + (HL_WINDOW(HL_STREAM_##slot).at - HL_WINDOW(HL_STREAM_##slot).offset) + (byte))

/* Polls take the link from the data, so only the blocks that are next in line make them. */
#define HL_POLLERS 32

/* Pairs that each thread has in flight. */
#define HL_MOVE_DEPTH 4

HL_FUNCTION void hl_fetch_pairs(hl_pair *to, const hl_pair *from, hl_word32 count)
{
#pragma unroll 1
    for (hl_word32 at = HL_BLOCK_THREAD; at < count; at += HL_MOVE_DEPTH * HL_THREADS) {
        hl_pair held[HL_MOVE_DEPTH] = {};
        HL_EACH (k, HL_MOVE_DEPTH)
            hl_host_load_pair_if(at + k * HL_THREADS < count, from + at + k * HL_THREADS, &held[k]);
        HL_EACH (k, HL_MOVE_DEPTH)
            if (at + k * HL_THREADS < count)
                to[at + k * HL_THREADS] = held[k];
    }
}

HL_FUNCTION void hl_send_pairs(hl_pair *to, const hl_pair *from, hl_word32 count)
{
    for (hl_word32 at = HL_BLOCK_THREAD; at < count; at += HL_THREADS)
        hl_host_store_pair_if(true, to + at, from[at]);
}

/* Takes whole pairs, and so up to 15 bytes more at each end. */
HL_FUNCTION void hl_fetch_window(char *base, const hl_window window)
{
    const hl_word32 skew = window.at % 16;
    hl_fetch_pairs((hl_pair *)(base + window.at - skew), (const hl_pair *)(window.from - skew),
                   (skew + (hl_word32)window.bytes + 15) / 16);
}

/* Writes the window's bytes alone, since they may go straight to the caller's array. */
HL_FUNCTION void hl_send_window(const char *base, const hl_window window)
{
    const char *from = base + window.at;
    char *to = (char *)window.to;
    const hl_word32 bytes = window.bytes, to_pair = -window.at % 16, head = to_pair < bytes ? to_pair : bytes;
    const hl_word32 pairs = (bytes - head) / 16, edge = HL_BLOCK_THREAD;
    hl_send_pairs((hl_pair *)(to + head), (const hl_pair *)(from + head), pairs);
    if (edge < bytes - 16 * pairs) {
        const hl_word32 at = edge < head ? edge : edge + 16 * pairs;
        hl_host_store_byte(to + at, from[at]);
    }
}

#if HL_PACKED
/* HL_DECODED_SIZES and HL_ENCODED_SIZES are sums of element sizes, so that only those in use are compiled. */
#define HL_EACH_SIZE(X) X(1) X(2) X(4) X(8)

HL_FUNCTION void hl_fetch_packed(hl_member *hl_self, const hl_window &window)
{
    hl_fetch_pairs((hl_pair *)HL_PACKED_BUFFER, (const hl_pair *)window.from, window.packed_from / 16);
#define HL_DECODE(size)                                          \
    if (HL_DECODED_SIZES & size && window.element_bytes == size) \
        hl_decode<size>(HL_BUFFER + window.at, HL_PACKED_BUFFER, window.bytes);
    HL_EACH_SIZE(HL_DECODE)
}

HL_FUNCTION void hl_send_packed(hl_member *hl_self, const hl_window &window)
{
    hl_word32 bytes = 0;
#define HL_ENCODE(size)                                          \
    if (HL_ENCODED_SIZES & size && window.element_bytes == size) \
        bytes = hl_encode<size>(HL_PACKED_BUFFER, HL_BUFFER + window.at, window.bytes);
    HL_EACH_SIZE(HL_ENCODE)
    hl_send_pairs((hl_pair *)window.to, (const hl_pair *)HL_PACKED_BUFFER, bytes / 16);
    if (HL_BLOCK_THREAD == 0)
        hl_host_store((hl_word *)(HL_LABEL + ((const char *)&window.packed_to - (const char *)HL_PARCEL)), bytes);
}
#else
#define hl_fetch_packed(self, window) (void)0
#define hl_send_packed(self, window) (void)0
#endif

/* For the first thread. False if the host has given up, or a block has failed a check in this call's chunks. */
HL_FUNCTION bool hl_await_notice(hl_member *hl_self, hl_word leg_start)
{
    const hl_word parcel = hl_self->parcel;
    const hl_word *notice = (const hl_word *)hl_self->launch->notices + HL_NOTICE_AT(parcel, HL_TAKERS, HL_SLOTS);
    for (hl_word noticed = leg_start;; hl_nap()) {
        if (parcel < noticed + HL_POLLERS ||
            parcel < (noticed = hl_device_load(&HL_CONTROL->noticed.word)) + HL_POLLERS) {
            /* Acquire: pairs with the release in hl_parcel_post(). */
            const hl_word found = hl_host_acquire(notice);
            if (found == HL_CANCELLED || found >> HL_SLOT_BITS == parcel + 1) {
                hl_device_raise(&HL_CONTROL->noticed.word, found >> HL_SLOT_BITS);
                HL_BLOCK_STATE->slot = found % (1 << HL_SLOT_BITS);
                return found != HL_CANCELLED;
            }
        }
        if (HL_MAY_FAULT && HL_STREAMS && hl_device_load(&HL_CONTROL->failed_chunks.word) > leg_start)
            return false;
    }
}

/* Brings in the block's next parcel. False if it will never come. */
HL_FUNCTION bool hl_open_parcel(hl_member *hl_self, hl_word leg_start, bool chunk)
{
    if (hl_block_any(HL_BLOCK_THREAD == 0 && !hl_await_notice(hl_self, leg_start)))
        return false;
    hl_fetch_pairs((hl_pair *)HL_PARCEL, (const hl_pair *)HL_LABEL, HL_PARCEL_BYTES / 16);
    hl_block_wait();
#pragma unroll 1
    for (int i = 0; i < (chunk ? HL_STREAMS : 1); i++)
        if (HL_PACKED && chunk && HL_WINDOW(i).packed_from)
            hl_fetch_packed(hl_self, HL_WINDOW(i));
        else if (HL_WINDOW(i).from)
            hl_fetch_window(chunk ? HL_BUFFER : hl_self->launch->frame, HL_WINDOW(i));
    hl_block_wait();
    return true;
}

HL_FUNCTION void hl_close_parcel(hl_member *hl_self, bool chunk)
{
#pragma unroll 1
    for (int i = 0; i < (chunk ? HL_STREAMS : 1); i++)
        if (HL_PACKED && chunk && HL_WINDOW(i).packed_to)
            hl_send_packed(hl_self, HL_WINDOW(i));
        else if (HL_WINDOW(i).to)
            hl_send_window(chunk ? HL_BUFFER : hl_self->launch->frame, HL_WINDOW(i));
    hl_word *flag = (hl_word *)HL_SLOT;
    hl_block_wait();
    /* Release: pairs with the acquire in hl_parcel_is_done(). The first thread goes on to the next notice. */
    if (HL_BLOCK_THREAD == HL_THREADS - 1)
        hl_host_release(flag, hl_self->parcel + 1);
    hl_self->parcel += HL_TAKERS;
}

/* A leg of uploads or downloads. False if the host has given up. */
HL_FUNCTION bool hl_move_frame(hl_member *hl_self, hl_word leg_start, hl_word leg_end)
{
    while (hl_self->parcel < leg_end) {
        if (!hl_open_parcel(hl_self, leg_start, false))
            return false;
        hl_close_parcel(hl_self, false);
    }
    return true;
}

HL_FUNCTION bool hl_upload(hl_member *hl_self)
{
    const hl_word start = HL_HEADER(HL_UPLOADS_WORD), end = HL_HEADER(HL_CHUNKS_WORD);
    hl_self->parcel = HL_BLOCK < HL_TAKERS ? start + HL_BLOCK : ~0ull;
    hl_self->has_chunk = false;
    return start == end || !hl_team_any(hl_self, !hl_move_frame(hl_self, start, end));
}

HL_FUNCTION int hl_next_chunk(hl_member *hl_self)
{
    const hl_word end = HL_HEADER(HL_DOWNLOADS_WORD);
    if (hl_block_any(hl_self->faulted)) {
        if (HL_BLOCK_THREAD == 0)
            hl_device_store(&HL_CONTROL->failed_chunks.word, end);
        return 0;
    }
    if (hl_self->has_chunk)
        hl_close_parcel(hl_self, true);
    return hl_self->has_chunk = hl_self->parcel < end && hl_open_parcel(hl_self, HL_HEADER(HL_CHUNKS_WORD), true);
}

#endif
