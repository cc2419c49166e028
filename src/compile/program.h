/* A function specialised and analysed, and the text that it becomes for a target. Nothing here changes once built. */
#ifndef HL_COMPILE_PROGRAM_H
#define HL_COMPILE_PROGRAM_H

#include "compile/unit.h"

/* What the code may assume about one parameter. All zeros is the general case. */
typedef struct hl_assumption {
    bool bound;
    uint64_t bits; /* of a bound number */
    bool absent;   /* an array that is NULL */

    /* A bound array of integers that nothing writes, whose least and greatest elements each call will give. */
    bool has_extremes;

    /* Arrays that overlap share a group, numbered from 1. Slot `param_count + group - 1` then holds the memory that
     * covers them all, and each one's own slot holds the number of bytes from there to its start. */
    int group;
    bool at_group_start;
} hl_assumption;

typedef struct hl_slot {
    const char *name;
    bool in_memory; /* hl_value.data and .bytes, as opposed to .bits; false for absent and grouped arrays */
    bool bound;
    hl_direction direction; /* of memory: HL_IN is never written, HL_OUT need not be sent */
    bool steers;            /* as in hl_param */
    bool compared;          /* its address is tested or compared, so NULL and overlap matter even if it is only read */

    /* For an array with no declared length: no access goes past this many bytes, or NULL if that is not known. Calls
     * must trim hl_value.bytes to it, because `direction` speaks of that part alone. It may evaluate to less than 0.
     * If `reach_is_exact`, the function always goes that far; calls must refuse a shorter array, as the code does not.
     */
    const ir_expr *reach;
    bool reach_is_exact;

    /* With `has_extremes`: this slot and the next, which follow the groups', hold the least and the greatest element as
     * numbers. Otherwise 0. */
    int extremes;
} hl_slot;

static inline bool hl_writes(hl_direction direction)
{
    return direction == HL_OUT || direction == HL_INOUT;
}

/* Whether each call moves the slot's memory this way between the host and a device. */
static inline bool hl_slot_travels(const hl_slot *slot, hl_direction direction)
{
    /* An array that is only compared still needs an address of its own. */
    const hl_direction own = slot->direction == HL_UNUSED && slot->compared ? HL_IN : slot->direction;
    return slot->in_memory && !slot->bound && own == direction;
}

/* The slot's `reach` in one call. False if that is not known, or overflows. */
static inline bool hl_slot_reach(const hl_slot *slot, const hl_value *values, uint64_t *bytes)
{
    int64_t reach;
    if (!slot->reach || !ir_evaluate(slot->reach, values, 1, &reach))
        return false;
    *bytes = reach < 0 ? 0 : (uint64_t)reach;
    return true;
}

/* How far one access goes. */
typedef struct ir_reach {
    const ir_expr *bytes;
    ir_place place;
} ir_reach;

/* The size of a slot's memory, as IR_I64 expressions of the arguments. */
typedef struct ir_extent {
    const ir_expr *bytes, *dims[HL_MAX_RANK];
    int rank;
    bool declared;             /* by the signature, and not by the array that is passed */
    HL_LIST(ir_reach) reaches; /* what hl_slot.reach is the most of */
} ir_extent;

/* An unbound array that only the chunked loop uses. Iteration k, counting from 0, keeps to the `width` bytes from
 * `start` + k * `stride`, as far as those lie in the array. These are for ir_evaluate. Whenever the loop runs, `stride`
 * is not negative; and if the array is written, `width` is the same as `stride`. */
typedef struct hl_stream {
    int slot;
    const ir_expr *start, *stride, *width;
    hl_direction direction; /* HL_OUT: each iteration writes all of its bytes before it reads any */
} hl_stream;

/* A parallel loop that a call runs at most once, and whose arrays can come piece by piece. */
typedef struct hl_chunking {
    const char *declined; /* "file:line: reason" if there is no such loop */
    const ir_expr *trips; /* 0 or less exactly when no iteration runs, unless a check fails first */
    hl_stream *streams;
    int stream_count;
    bool any_cut; /* the results have the same bits whichever thread takes each iteration */
} hl_chunking;

typedef struct hl_program {
    hl_heap heap;
    const hl_unit *unit;
    ir_function *function;
    hl_slot *slots;
    ir_extent *extents;
    int slot_count;
    bool checked;   /* subscripts and divisors are checked */
    bool parallel;  /* some loop or region can use more than one thread */
    bool sees_team; /* some region depends on how many threads run it */
    int max_team;   /* the most threads that may run it */
    hl_chunking chunking;
    hl_loop_report *loops;
    size_t loop_count;
} hl_program;

/* `assumptions` has an entry for each parameter, or is NULL. The unit must outlive the program.
 * HL_ERROR_ROUTE says that the function has to run from the original file; the message is "file:line: reason". */
hl_status hl_program_build(const hl_unit *unit, const hl_assumption *assumptions, bool checked, hl_program **program);
void hl_program_free(hl_program *program);

/* Where the function goes past the first `bytes` of an array whose reach is exact. */
ir_place hl_program_overrun(const hl_program *program, int slot, const hl_value *values, uint64_t bytes);

/* A rough count for one call, from the numbers in `values`. A loop of unknown length counts as a short one. */
typedef struct hl_work {
    double parallel, serial; /* operations inside and outside parallel loops */
    double chained; /* those of `serial` that no independent loop holds, so that every GPU thread repeats them */
    double phases;  /* parallel loops started */
    double widest;  /* the most threads that one of them could use, simd lanes included */
} hl_work;

hl_work hl_program_work(const hl_program *program, const hl_value *values);

/* How many parts that work repays cutting loops into, on this many cores; or `threads`, unless that is 0. */
int hl_program_tiles(const hl_program *program, const hl_value *values, int threads, int cores);

/* Operations on 32 bits, by what they cost. */
typedef struct hl_mix {
    double vector, scalar;             /* in loops that can be vectorised, and elsewhere */
    double vector_calls, scalar_calls; /* of math functions */
    double links;                      /* trips of loops in which each waits for the last */
} hl_mix;

/* A finer count, for predicting times. */
typedef struct hl_effort {
    hl_mix parallel, serial;
    bool guessed;     /* some loop's length is not known, or it may be left early */
    bool unbounded;   /* some loop's length is not known */
    bool may_not_end; /* with other numbers or data than the caller's */
} hl_effort;

hl_effort hl_program_effort(const hl_program *program, const hl_value *values);

/* Whether many threads go through a slot's memory about once, with no atomics, so that it may as well lie far away.
 */
bool hl_program_passes_once(const hl_program *program, int slot, const hl_value *values);

/* ---- Code ---- */

typedef enum hl_machine { HL_ONE_CORE, HL_MANY_CORES, HL_GPU } hl_machine;

typedef struct hl_target {
    hl_machine machine;
    /* HL_GPU only. `threads` is 1, or a power of two from 32 to 1024; the product is at most the program's max_team. */
    int blocks, threads;
    size_t shared_bytes; /* of each block's shared memory, which the code may take */
    int64_t chunk_trips; /* not 0: the blocks take the chunked loop a chunk each, typically of this many iterations */
    const hl_value *sample; /* a typical call, to tune for; only its numbers and sizes are read */

    /* HL_GPU in OpenCL C 1.2, which has no warps and no barrier of the grid. `threads` may be any power of two. */
    bool opencl;

    bool has_deadline;
} hl_target;

/* The grid that suits `sample`, with no more than `max_blocks` blocks, one to a multiprocessor. */
hl_target hl_program_gpu_target(const hl_program *program, const hl_value *sample, int max_blocks);

/* The same for an OpenCL device, whose groups have `threads` each if there are several, and up to `most_threads` if
 * not.
 */
hl_target hl_program_opencl_target(const hl_program *program, const hl_value *sample, int max_blocks, int threads,
                                   int most_threads);

/* Cuts an OpenCL grid down to the team that the program allows. */
hl_target hl_program_limit_opencl(const hl_program *program, hl_target target);

/* What OpenCL leaves optional, or lacks. */
typedef enum hl_feature {
    HL_DOUBLE,
    HL_SUBNORMALS,
    HL_ROUNDED_DIVISION,
    HL_WIDE_ATOMICS,
    HL_BESSEL,
    HL_FEATURE_COUNT
} hl_feature;

typedef struct hl_slot_use {
    bool value, bytes;
} hl_slot_use;

typedef struct hl_fault_cause {
    hl_status status;
    const char *text; /* "file:line: cause" */
} hl_fault_cause;

/* The text defines `HL_FUNCTION void hl_body(hl_member *hl_self)`, which every thread of the team calls. It is both C
 * and C++, or else OpenCL C, and needs a prelude before it: docs/primitives.md lists the primitives. */
typedef struct hl_code {
    hl_heap heap;
    const char *text;
    hl_slot_use *uses; /* for each slot: which of HL_BITS or HL_DATA, and HL_BYTES, the text mentions */

    /* For ir_evaluate, with the team as HL_TILES: the scratch memory that a call needs, aligned to 128 bytes. It may
     * hold anything when the call starts. NULL for none. */
    const ir_expr *arena_bytes;
    size_t shared_bytes; /* behind HL_SHARED */
    size_t kept_bytes;   /* behind HL_KEPT */

    /* A grid whose blocks share nothing but tagged words. hl_body cannot fault, and ends with a barrier of the block
     * alone. By then the first block has written all results itself, and knows that every block has started the call.
     */
    bool first_block_answers;

    /* OpenCL. If there are `pauses`, a call takes several launches, or steps: hl_body returns at each barrier of the
     * team, and the next step goes on from there. */
    int pauses;
    bool is_straight;                 /* every call that does not fault pauses at each barrier once, in order */
    bool keeps_addresses;             /* from one step to the next */
    ir_place needs[HL_FEATURE_COUNT]; /* the first use of each, or zeros */
    const void *tables;               /* behind HL_TABLES */
    size_t table_bytes;

    bool watches_clock;     /* it has a deadline and may run long, so it asks hl_is_late() */
    hl_fault_cause *faults; /* hl_fault(hl_self, n) means faults[n - 1] */
    size_t fault_count;
} hl_code;

/* Safe to call from several threads at once. The program must outlive the code. */
hl_status hl_code_generate(const hl_program *program, const hl_target *target, hl_code **code);
void hl_code_free(hl_code *code);

/* Refuses an arena that is over the limit. */
hl_status hl_program_check_arena(const hl_program *program, int64_t bytes);

/* The failure of a call in which hl_fault() recorded this number. */
hl_status hl_code_fail(const hl_code *code, uint64_t fault);

#endif
