/* One thread's view of a call, and the primitives. Before this come the constants, and lists of the slots in use. */
#define HL_FUNCTION static inline __attribute__((always_inline))

#if HL_NO_FMA
#pragma OPENCL FP_CONTRACT OFF
#endif

/* What one step leaves to the next. Steps alternate between two, so none reads what its own groups write. */
typedef struct {
    ulong addresses; /* the sum of the buffers' */
    uint pause;      /* the barrier that the step stopped at, or 0 if the function has returned */
    uint fault;      /* once set, it stays until the host clears it */
} hl_baton;

#define HL_NUMBER_FIELD(slot) ulong bits_##slot;
#define HL_SIZE_FIELD(slot) ulong bytes_##slot;
#define HL_ARRAY_FIELD(slot) __global char *data_##slot;

typedef struct {
    HL_NUMBERS(HL_NUMBER_FIELD)
    HL_SIZES(HL_SIZE_FIELD)
    HL_INPUTS(HL_ARRAY_FIELD)
    HL_OUTPUTS(HL_ARRAY_FIELD)
    __global char *arena, *tables;
    __global hl_baton *next;
    __global hl_report *report;
    __local ulong *cells;
    __local uint *failed; /* for a group that is the whole team */
    int side, resume, pause;
} hl_member;

#define HL_BITS(slot) hl_self->bits_##slot
#define HL_BYTES(slot) hl_self->bytes_##slot
#define HL_DATA(slot) hl_self->data_##slot
#define HL_ARENA hl_self->arena
#define HL_TABLES hl_self->tables
#define HL_CELLS hl_self->cells
#define HL_RESUME hl_self->resume
#define HL_SIDE hl_self->side
#define HL_NEXT_SIDE (1 - hl_self->side)
#define HL_TILES (HL_BLOCKS * HL_THREADS)
#define HL_BLOCK (HL_BLOCKS == 1 ? 0 : (int)get_group_id(0))
#define HL_BLOCK_THREAD (HL_THREADS == 1 ? 0 : (int)get_local_id(0))
#define hl_is_late(self) ((int)*(volatile __global uint *)&(self)->report->late)
#define hl_pause(self, barrier) ((self)->pause = (barrier))

#if HL_THREADS == 1
#define hl_group_barrier(fences) (void)0
#else
#define hl_group_barrier(fences) barrier(fences)
#endif

#define HL_FAULTS_IN_GROUP (HL_MAY_FAULT && HL_BLOCKS == 1 && !HL_IN_STEPS)

/* Only the first writes the report, which may lie where atomics do not reach. */
HL_FUNCTION void hl_fault(hl_member *hl_self, uint fault)
{
    if (atomic_cmpxchg(&hl_self->next->fault, 0U, fault) == 0)
        hl_self->report->fault = fault;
    if (HL_FAULTS_IN_GROUP)
        atomic_xchg(hl_self->failed, 1U);
}

/* All must read the flag before any can set it again, or they would part ways. */
HL_FUNCTION int hl_barrier(hl_member *hl_self)
{
    hl_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (!HL_FAULTS_IN_GROUP)
        return 0;
    const int failed = *hl_self->failed;
    hl_group_barrier(CLK_LOCAL_MEM_FENCE);
    return failed;
}
