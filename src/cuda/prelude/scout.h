/* A request waits half a trip across the link, on average, for the next poll to leave. So the host writes a short one
 * HL_SCOUTS times, and as many warps outside the team each poll a copy, evenly spaced. The team posts a ticket and
 * sleeps at a barrier. The first scout to have the whole request, or to run out of time, takes the ticket and wakes the
 * team, which never waits for the polls that lost. Only a grid of one block has scouts. */

/* One word, so that it needs no fence: a count, the buffer's turn, and the low half of the time of the next look. */
#define HL_TICKET(count, turn, looks) ((hl_word)((count) << 2 | (turn)) << 32 | (hl_word32)(looks))
#define HL_TICKET_TURN(ticket) ((hl_word32)((ticket) >> 32) % 4)
#define HL_DISMISSED (~0ull)

/* Between one scout's poll and the next one's: about the trip, divided by the number of scouts. */
#define HL_SCOUT_CYCLES (1800 / (HL_SCOUTS ? HL_SCOUTS : 1))

#define hl_meet_scout hl_threads_any<HL_SCOUTS ? HL_THREADS + 32 : 1>

HL_FUNCTION void hl_keep_distance(hl_member *hl_self, int scout)
{
    volatile hl_word32 *sent = HL_BLOCK_STATE->sent;
    hl_word32 now;
    for (hl_word32 ahead = sent[scout ? scout - 1 : HL_SCOUTS - 1]; (now = hl_cycles()) - ahead < HL_SCOUT_CYCLES;)
        hl_spin();
    sent[scout] = now;
}

HL_FUNCTION void hl_scout(hl_member *hl_self)
{
    const int scout = (HL_BLOCK_THREAD - HL_THREADS) / 32;
    hl_block_state *state = HL_BLOCK_STATE;
    for (hl_word ticket; (ticket = hl_first_lane(state->ticket)) != HL_DISMISSED; hl_nap()) {
        if (!ticket)
            continue;
        const hl_word32 turn = HL_TICKET_TURN(ticket);
        const char *buffer = scout ? hl_self->launch->copies + HL_COPY_AT(scout, turn, HL_WATCHED_BYTES)
                                   : hl_self->launch->requests + turn * HL_EAGER_BYTES;
        hl_column<(HL_WATCHED_BYTES + 511) / 512, 32> column(buffer, HL_INPUTS, 0, 0, HL_WATCHED_BYTES);
        bool late;
        do {
            hl_spin();
            hl_keep_distance(hl_self, scout);
            column.read();
            late = hl_warp_any(((hl_word32)(ticket - hl_nanoseconds()) > HL_WATCH_NS) | (state->ticket != ticket));
        } while (hl_warp_any(column.is_missing()) & !late);
        if (hl_warp_any(HL_BLOCK_THREAD % 32 == 0 && hl_block_take(&state->ticket, ticket))) {
            if (!late)
                column.store();
            hl_meet_scout(!late);
        }
    }
}

/* True for the team, and false for a scout once its work is over. */
HL_FUNCTION bool hl_part_from_scouts(hl_member *hl_self)
{
    if (!HL_SCOUTS)
        return true;
    if (HL_BLOCK_THREAD == 0)
        HL_BLOCK_STATE->ticket = 0;
    hl_threads_any<HL_THREADS + 32 * HL_SCOUTS>(false);
    if (HL_BLOCK_THREAD < HL_THREADS)
        return true;
    hl_scout(hl_self);
    return false;
}

/* True if a scout has stored the watched bytes, and false if it is time for the leader's look. */
HL_FUNCTION bool hl_await_scouts(hl_member *hl_self, hl_term *term)
{
    term->tickets++;
    if (HL_BLOCK_THREAD == 0)
        HL_BLOCK_STATE->ticket = HL_TICKET(term->tickets, term->turn_at / HL_EAGER_BYTES, term->looks);
    return hl_meet_scout(false);
}
