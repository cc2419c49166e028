/* The team's barrier. Threads may reach it from different places in the text. */

/* Each block adds 1 to a counter, and HL_RAISED more if it raises the flag. Barriers alternate between two counters,
 * so a complete count stays as it is until every block has read it, and all blocks see the same flag. */
#define HL_RAISED 0x10000u

/* For the first thread of each block. */
HL_FUNCTION bool hl_blocks_any(hl_member *hl_self, bool mine)
{
    hl_word *counter = &HL_CONTROL->arrivals[hl_self->parity].word;
    /* Release and acquire: pair with the same two lines in every other block. */
    hl_device_add_release(counter, mine ? HL_RAISED + 1 : 1);
    hl_word now;
    while (((now = hl_device_acquire(counter)) - hl_self->seen) % HL_RAISED != HL_BLOCKS)
        hl_spin();

    const bool any = now - hl_self->seen > HL_RAISED;
    hl_self->seen = hl_self->seen_other;
    hl_self->seen_other = now;
    hl_self->parity ^= 1;
    return any;
}

/* Waits for the team and orders its memory. True if it is true for any thread. */
HL_FUNCTION bool hl_team_any(hl_member *hl_self, bool mine)
{
    const bool in_block = hl_block_any(mine);
    if (HL_BLOCKS == 1)
        return in_block;
    return hl_block_any(HL_BLOCK_THREAD == 0 && hl_blocks_any(hl_self, in_block));
}

HL_FUNCTION int hl_barrier(hl_member *hl_self)
{
    if (HL_MAY_FAULT)
        return hl_self->failed = hl_team_any(hl_self, hl_self->faulted);
    hl_block_wait();
    if (HL_BLOCKS > 1) {
        if (HL_BLOCK_THREAD == 0)
            hl_blocks_any(hl_self, false);
        hl_block_wait();
    }
    return 0;
}

/* Every lease passes a barrier between these two, so no block resumes from what its own lease has saved. */
HL_FUNCTION void hl_barrier_resume(hl_member *hl_self)
{
    hl_self->parity = (hl_word32)HL_CONTROL->parity;
    hl_self->seen = HL_CONTROL->seen[0];
    hl_self->seen_other = HL_CONTROL->seen[1];
}

HL_FUNCTION void hl_barrier_save(hl_member *hl_self)
{
    HL_CONTROL->parity = hl_self->parity;
    HL_CONTROL->seen[0] = hl_self->seen;
    HL_CONTROL->seen[1] = hl_self->seen_other;
}
