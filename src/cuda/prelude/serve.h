/* The kernel, which follows the generated text. It lives for one lease, or for one call if `lease_ns` is 0. */

HL_KERNEL void hl_main(const hl_launch launch)
{
    hl_member self = {&launch, hl_block_memory()}, *hl_self = &self;
    if (!hl_part_from_scouts(hl_self))
        return;
    hl_barrier_resume(hl_self);
    const hl_word ended = HL_CONTROL->ended;
    hl_term term = {HL_FIRST_COUNT + HL_CONTROL->served + 1, (hl_word32)HL_CONTROL->turn_at,
                    HL_FIRST_COUNT + (hl_word32)HL_CONTROL->relayed};
    term.looks = hl_nanoseconds();
    term.ends = term.looks + launch.lease_ns;
    hl_read_stop(hl_self, &term);
    if (HL_LEADER)
        hl_host_store(&HL_SIGNALS->phase.word, 2 * ended + 1);

    do {
        if (!hl_receive(hl_self, &term)) {
            /* Keeps the leader from saving before a late block has resumed. */
            hl_team_any(hl_self, false);
            break;
        }
        const hl_word outline = HL_HEADER(0);
        self.faulted = self.failed = false;
        if (HL_WATCHES_CLOCK)
            self.due = hl_nanoseconds() + launch.deadline_ns;
#if HL_SLOTS
        /* By the time that a block with nothing to download asks, the next request may have replaced the header. */
        const hl_word downloads = HL_HEADER(HL_DOWNLOADS_WORD), downloads_end = HL_HEADER(HL_END_WORD);
        if (!hl_upload(hl_self))
            break;
#endif
        hl_body(hl_self);
        /* Slower blocks may still be reading a frame that they share. */
        if (HL_FIRST_BLOCK_ANSWERS && HL_PLACE == HL_IN_GLOBAL)
            hl_barrier(hl_self);
        hl_reply(hl_self, &term, outline);
#if HL_SLOTS
        if (!self.failed && downloads < downloads_end)
            hl_move_frame(hl_self, downloads, downloads_end);
#endif
        term.call++;
        term.turn_at = term.turn_at == (HL_TURNS - 1) * HL_EAGER_BYTES ? 0 : term.turn_at + HL_EAGER_BYTES;
        self.has_served = true;
    } while (launch.lease_ns);

    if (HL_LEADER) {
        HL_BLOCK_STATE->ticket = HL_DISMISSED;
        hl_barrier_save(hl_self);
        HL_CONTROL->served = term.call - 1 - HL_FIRST_COUNT;
        HL_CONTROL->turn_at = term.turn_at;
        HL_CONTROL->relayed = term.relayed - HL_FIRST_COUNT;
        HL_CONTROL->ended = ended + 1;
        hl_host_store(&HL_SIGNALS->phase.word, 2 * ended + 2);
    }
}
