/* One thread's view of the call. The host defines the grid, the layout and a macro for each slot before this. */

typedef char *hl_address;

struct hl_launch {
    HL_LAUNCH_FIELDS(hl_address)
    hl_address bound[HL_BOUND_COUNT + 1];
};

/* At the start of the block's shared memory. */
struct hl_block_state {
    hl_word outline; /* of the request that it has found, or 0 if the lease is over */

    hl_word32 slot; /* of the ring, for the parcel in hand */

    /* See scout.h. */
    volatile hl_word ticket;
    volatile hl_word32 sent[HL_SCOUTS + 1];
};

struct hl_member {
    const hl_launch *launch;
    char *shared;
    bool has_served; /* a call, since the launch */
    bool faulted;    /* this thread has failed a check */
    bool failed;     /* what the last barrier said */
    hl_word due;     /* the call's deadline */

    /* The first thread's record of the grid barrier: the next counter, and both as they stood when last complete. */
    hl_word32 parity;
    hl_word seen, seen_other;

    hl_word parcel; /* the one in hand, or the block's next */
    bool has_chunk;
};

#define hl_block_any hl_threads_any<HL_THREADS>
#if HL_SCOUTS
/* Scouts are in the block but not in the team. */
#undef __syncthreads
#define __syncthreads hl_block_wait
#endif

#define HL_TILES (HL_BLOCKS * HL_THREADS)
#define HL_LEADER (HL_BLOCK == 0 && HL_BLOCK_THREAD == 0)
#define HL_BLOCK_STATE ((hl_block_state *)hl_self->shared)
#define HL_CONTROL ((hl_control *)hl_self->launch->control)
#define HL_SIGNALS ((hl_signals *)hl_self->launch->signals)
#define HL_ALIGNED(address) ((char *)__builtin_assume_aligned(address, 16))

#define HL_INPUTS (HL_PLACE == HL_IN_GLOBAL ? hl_self->launch->frame : hl_self->shared + HL_FRAME_AT)
#define HL_OUTPUTS (HL_PLACE == HL_IN_SHARED || HL_PLACE == HL_IN_FIRST_BLOCK ? HL_INPUTS : hl_self->launch->frame)
#define HL_HEADER(index) (((const hl_word *)HL_INPUTS)[index])

#define HL_BITS(slot) HL_VALUE_##slot
#define HL_DATA(slot) HL_ALIGNED(HL_VALUE_##slot)
#define HL_BYTES(slot) HL_BYTES_##slot
#define HL_SHARED HL_ALIGNED(hl_self->shared + HL_OWN_SHARED_BYTES)
#define HL_KEPT HL_ALIGNED(hl_self->launch->kept)
#define HL_FRESH (!hl_self->has_served)
#define HL_ARENA HL_ALIGNED(HL_ARENA_AT ? hl_self->shared + HL_ARENA_AT : hl_self->launch->arena)

/* The thread may be waiting for another, in a loop of the user's. */
HL_FUNCTION int hl_is_late(hl_member *hl_self)
{
    hl_spin();
    return hl_nanoseconds() >= hl_self->due;
}

HL_FUNCTION void hl_fault(hl_member *hl_self, int check)
{
    hl_device_store(&HL_CONTROL->fault.word, (hl_word)check);
    hl_self->faulted = true;
}
