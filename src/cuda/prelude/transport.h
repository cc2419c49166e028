/* The kernel's side of protocol.h. The first block watches the first HL_WATCHED_BYTES of the request. The first
 * HL_COURIERS blocks take turns at its pieces after that, and the first HL_REPLIERS at those of the reply.
 *
 * Two facts shape this code. Reads of one line of host memory wait for each other, so no two warps poll the same line.
 * And a lone warp spends several nanoseconds on each instruction, so the usual case is short and the rest is apart. */

/* The first block waits for the watched bytes and stores them; false if the lease ends first. A lease always serves a
 * request that it finds, so calls advance however soon it is asked to stop. */
HL_FUNCTION bool hl_watch(hl_member *hl_self, hl_term *term)
{
    /* The host blanked this buffer before it wrote the last request, which this block has read. */
    hl_column<(HL_WATCHED_BYTES + HL_ROW - 1) / HL_ROW> column(hl_self->launch->requests + term->turn_at, HL_INPUTS, 0,
                                                               0, HL_WATCHED_BYTES);
    for (;;) {
        /* A lease's first call does without scouts, whose code would be yet more to fetch. */
        if (HL_SCOUTS && hl_self->has_served && __builtin_expect(hl_await_scouts(hl_self, term), 1))
            return true;
        bool missing, late;
        do {
            hl_spin();
            column.read();
            late = hl_is_past(term->looks);
            missing = column.is_missing();
        } while (missing & !late);
        /* Until some of this request has come, the frame may still hold a reply that is being sent. */
        if (!missing)
            column.store();
        if (HL_PLACE == HL_IN_GLOBAL && HL_BLOCK_THREAD == 0)
            HL_BLOCK_STATE->outline = column.held[0].low;
        if (__builtin_expect(!hl_block_any(missing | (late & hl_self->has_served)), 1))
            return true;

        term->looks = hl_nanoseconds() + HL_WATCH_NS;
        const bool begun = hl_block_any(HL_BLOCK_THREAD == 0 && column.held[0].low != HL_BLANK);
        const bool may_end = HL_BLOCK_THREAD == 0 && hl_self->launch->lease_ns && (hl_self->has_served || !begun);
        if (hl_block_any(may_end && (term->stop || hl_is_past(term->ends))))
            return false;
        hl_read_stop(hl_self, term);
        if (!hl_block_any(missing))
            return true;
        if (begun && hl_is_posted(hl_self, term, 0)) {
            column.settle();
            return true;
        }
    }
}

HL_FUNCTION void hl_receive_piece(hl_member *hl_self, const hl_term *term, hl_word32 piece_at, hl_word32 bytes)
{
    const bool eager = hl_is_eager(piece_at, bytes);
    hl_column<HL_DEPTH> column(hl_self->launch->requests + hl_buffer_at(term, eager), HL_INPUTS, piece_at,
                               HL_WATCHED_BYTES, bytes);
    do {
        hl_spin();
        if (eager) {
            bool missing = true;
#pragma unroll 1
            for (int tries = 0; tries < HL_PATIENCE && missing; tries++) {
                column.read();
                missing = column.is_missing();
            }
            column.store();
            if (!hl_block_any(missing))
                return;
        }
    } while (!hl_is_posted(hl_self, term, piece_at));
    column.settle();
}

/* The first block tells the other couriers the outline, or 0, with the low bits of a count above it. */
HL_FUNCTION hl_word hl_announce(hl_member *hl_self, hl_term *term, hl_word outline)
{
    const hl_word stamp = (hl_word)++term->relayed << HL_OUTLINE_BITS;
    if (HL_BLOCK == 0) {
        if (HL_BLOCK_THREAD == 0)
            hl_device_store(&HL_CONTROL->announced.word, stamp | outline);
        return outline;
    }
    if (HL_BLOCK_THREAD == 0) {
        while ((outline = hl_device_load(&HL_CONTROL->announced.word) ^ stamp) >> HL_OUTLINE_BITS)
            hl_spin();
        HL_BLOCK_STATE->outline = outline;
    }
    hl_block_wait();
    return HL_BLOCK_STATE->outline;
}

/* A courier waits for a request and stores its share, for its own block to see. False if the lease is over. */
HL_FUNCTION bool hl_collect(hl_member *hl_self, hl_term *term)
{
    const bool found = HL_BLOCK == 0 && hl_watch(hl_self, term);
    /* The copy engines fill the frame behind the first-level cache's back, for calls that want no reply here. Acquiring
     * the flag drops what this block had cached; other blocks then pass a barrier. */
    if (HL_USES_COPY_ENGINES && HL_PLACE == HL_IN_GLOBAL && found && !HL_REPLY_BYTES(HL_BLOCK_STATE->outline))
        while (!hl_is_posted(hl_self, term, 0))
            hl_spin();
    if (HL_REQUEST_CAPACITY <= HL_WATCHED_BYTES)
        return found;
    hl_word outline = !found ? 0 : HL_PLACE == HL_IN_GLOBAL ? HL_BLOCK_STATE->outline : HL_HEADER(0);
    if (HL_COURIERS > 1)
        outline = hl_announce(hl_self, term, outline);
    const hl_word32 bytes = HL_REQUEST_BYTES(outline);
    if (bytes > HL_WATCHED_BYTES) {
#pragma unroll 1
        for (hl_word32 at = HL_BLOCK * HL_PIECE; at < bytes; at += HL_COURIERS * HL_PIECE)
            hl_receive_piece(hl_self, term, at, bytes);
    }
    return outline;
}

/* Copies the first block's request to the other blocks, each 4 bytes in a word with a count, so that nobody waits for
 * a barrier. It always sends the whole capacity, so an old word is never more than one count behind. */
HL_FUNCTION void hl_relay(hl_member *hl_self, hl_term *term)
{
    const int count = HL_BLOCKS > 1 && HL_PLACE != HL_IN_GLOBAL ? HL_REQUEST_CAPACITY / 8 : 1;
    const int rows = (count + HL_THREADS - 1) / HL_THREADS;
    const hl_word stamp = (hl_word)++term->relayed << 32;
    hl_pair *relay = (hl_pair *)hl_self->launch->relay + HL_BLOCK_THREAD;
    hl_word *copy = (hl_word *)HL_INPUTS + HL_BLOCK_THREAD;
    const int left = count - HL_BLOCK_THREAD;
    if (HL_BLOCK == 0) {
        hl_word words[rows];
        HL_EACH (k, rows)
            words[k] = k * HL_THREADS < left ? copy[k * HL_THREADS] : 0;
        HL_EACH (k, rows)
            if (k * HL_THREADS < left)
                hl_device_store_pair(relay + k * HL_THREADS, {stamp | (hl_word32)words[k], stamp | words[k] >> 32});
        return;
    }
    /* One thread waits, so that idle blocks do not crowd the stores out. */
    while (HL_BLOCK_THREAD == 0 && (hl_device_load(&relay->low) ^ stamp) >> 32)
        hl_spin();
    hl_block_wait();
    hl_pair held[rows];
    HL_EACH (k, rows)
        held[k] = {stamp, stamp};
    for (hl_word stale = ~0ull; stale >> 32; hl_spin()) {
        stale = 0;
        HL_EACH (k, rows)
            hl_device_load_pair_if(k * HL_THREADS < left, relay + k * HL_THREADS, &held[k]);
        HL_EACH (k, rows)
            stale |= (held[k].low ^ stamp) | (held[k].high ^ stamp);
    }
    HL_EACH (k, rows)
        if (k * HL_THREADS < left)
            copy[k * HL_THREADS] = (hl_word32)held[k].low | held[k].high << 32;
    hl_block_wait();
}

/* Brings the next request to the whole team. False for all if the lease is over. */
HL_FUNCTION bool hl_receive(hl_member *hl_self, hl_term *term)
{
    const bool found = HL_BLOCK < HL_COURIERS && hl_collect(hl_self, term);
    if (HL_BLOCKS == 1)
        return found;
    if (HL_PLACE == HL_IN_GLOBAL)
        return !hl_team_any(hl_self, HL_BLOCK == 0 && !found);

    if (HL_BLOCK == 0 && !found) {
        if (HL_BLOCK_THREAD == 0)
            *(hl_word *)HL_INPUTS = 0;
        hl_block_wait();
    }
    hl_relay(hl_self, term);
    return HL_HEADER(0);
}

HL_FUNCTION void hl_reply_piece(hl_member *hl_self, const hl_term *term, hl_word outline, hl_word32 piece_at,
                                bool eager)
{
    const hl_word32 at = piece_at + HL_BLOCK_THREAD * 16, bytes = HL_REPLY_BYTES(outline);
    const char *source = HL_OUTPUTS + (HL_REPLY_AT(outline) + at);
    char *target = hl_self->launch->replies + (hl_buffer_at(term, eager) + at);
    hl_pair held[HL_DEPTH];
    HL_EACH (k, HL_DEPTH)
        held[k] = at + k * HL_ROW < bytes ? *(const hl_pair *)(source + k * HL_ROW) : hl_pair{0, 0};
    HL_EACH (k, HL_DEPTH)
        hl_host_store_pair_if(at + k * HL_ROW < bytes, (hl_pair *)(target + k * HL_ROW), held[k]);
    bool needs_flag = !eager;
    HL_EACH (k, HL_DEPTH)
        needs_flag |= hl_has_blank(held[k]);
    /* Release: pairs with the acquire in the host's is_flagged(). */
    if (hl_block_any(needs_flag) && HL_BLOCK_THREAD == 0)
        hl_host_release(&((hl_line *)hl_self->launch->reply_flags)[piece_at / HL_PIECE].word, term->call);
}

/* A failed call sends none of its results, so the host takes any word of a reply as proof of success. */
HL_FUNCTION void hl_reply(hl_member *hl_self, const hl_term *term, hl_word outline)
{
    const hl_word32 bytes = HL_REPLY_BYTES(outline);
    if (__builtin_expect(hl_self->failed || !bytes, 0)) {
        /* Release: pairs with the acquire in hl_mailbox_await(), after which the host may have the frame copied. */
        if (HL_LEADER)
            hl_host_release(&HL_SIGNALS->verdict.word,
                            1 + (hl_self->failed ? hl_device_load(&HL_CONTROL->fault.word) : 0));
    } else if (HL_REPLY_CAPACITY <= HL_PIECE) {
        if (HL_BLOCK == 0)
            hl_reply_piece(hl_self, term, outline, 0, true);
    } else if (HL_BLOCK < HL_REPLIERS) {
#pragma unroll 1
        for (hl_word32 at = HL_BLOCK * HL_PIECE; at < bytes; at += HL_REPLIERS * HL_PIECE)
            hl_reply_piece(hl_self, term, outline, at, hl_is_eager(at, bytes));
    }
}
