/* The passes that fit a program to one target, in the order in which they run. */
#ifndef HL_COMPILE_LOWER_H
#define HL_COMPILE_LOWER_H

#include "compile/work.h"

/* Where an object that is not on a thread's stack lives: copy `index` of `copies`, each `stride` bytes long. */
typedef struct ir_home {
    const ir_object *object;
    const ir_expr *stride, *copies, *index;
    const ir_expr *address; /* if it is not in the arena */
} ir_home;

typedef struct ir_run {
    const ir_expr *start; /* an address in a mirror */
    int64_t bytes;
} ir_run;

typedef struct ir_exchange {
    HL_LIST(ir_run) runs;
    bool is_answer;       /* only the first block has any use for it */
    bool roll_call;       /* some block may have nothing to send */
    const ir_expr *cells; /* the run that holds each block's part of each reduction, or NULL */
} ir_exchange;

typedef struct ir_lowering {
    ir_function *f;
    const hl_program *program;
    const hl_target *target;
    hl_code *code;
    bool gpu, team; /* `team`: more than one thread runs it */
    HL_LIST(ir_home) homes;
    ir_set on_stack; /* objects */

    /* Mirrors: objects of which each block keeps a copy, side by side at the start of its shared memory. */
    ir_set mirrored;
    int64_t mirror_bytes;
    ir_var *round; /* numbers the exchanges */

    HL_LIST(hl_fault_cause) faults;
    ir_list stints; /* declarations that ir_watch_loops() needs at the function's start */
} ir_lowering;

/* Keeps or clears the mark on the chunked loop, as the target asks. */
void ir_choose_chunks(ir_lowering *l);

/* OpenCL: runs each construct that holds a critical section on one thread. */
void ir_serialise_criticals(ir_lowering *l);

/* Gives each tile its own copy of a reduced array, or makes the updates atomic. */
void ir_privatise_sections(ir_lowering *l);

/* GPU: cuts long reductions in short parallel loops into slices. Their ranges stay whole until they are checked. */
void ir_slice_reductions(ir_lowering *l);
void ir_narrow_to_slices(const ir_lowering *l, ir_list *list);

/* Makes one loop of a collapsed nest, where that helps. */
void ir_collapse_nests(ir_lowering *l);

/* Critical sections become a lock; at the end, atomics become primitives. */
void ir_lower_locks(ir_lowering *l);
void ir_lower_atomics(ir_lowering *l);

/* OpenCL: leaves few threads to a loop whose atomic updates may have to be tried again. */
void ir_limit_contention(ir_lowering *l);

/* GPU: reads before a loop what does not change in it. */
void ir_hoist_loads(ir_lowering *l);

/* GPU: shares independent serial loops among the team, and inner loops among lanes. */
void ir_spread(ir_lowering *l);

/* Every thread repeats the serial code, but for its stores: those are left to one, in an IR_SINGLE. */
void ir_isolate_stores(ir_lowering *l);

/* With a deadline: notes whether the function, and each construct, may run long enough to need watching. */
void ir_find_long_work(ir_lowering *l);

/* GPU: mirrors the small arrays that pass from one phase to the next, so that they need no barrier of the grid. */
void ir_mirror_arrays(ir_lowering *l);

/* Puts an IR_BARRIER wherever one thread's access must wait for another's. A phase is what lies between two. */
void ir_place_barriers(ir_lowering *l);

/* Finds a home for each local object that is shared or large. */
void ir_place_objects(ir_lowering *l);
const ir_expr *ir_arena_bytes(const ir_lowering *l);

/* Turns the constructs into what one thread does: its tiles, its part in reductions, barriers, and leaving on a fault.
 */
void ir_partition(ir_lowering *l);

/* CPU: takes the recovery from NaNs out of loops. */
void ir_skip_nan_recovery(ir_lowering *l);

/* CPU: vectorises across the iterations of an outer loop, where its inner loops do not vectorise well themselves. */
void ir_jam_loops(ir_lowering *l);

/* CPU: keeps several vectors of partial results in a reduction loop. */
void ir_widen_reductions(ir_lowering *l);

/* CPU: makes long loops end at the deadline. On a GPU ir_partition() does, since it knows who must leave together. */
void ir_watch_on_cpu(ir_lowering *l);

/* GPU: takes the branches of division and square root out of loops. */
void ir_speculate_divisions(ir_lowering *l);

/* GPU: picks the instruction for each load and store. */
void ir_choose_accesses(ir_lowering *l);

/* Once all else is in place: fills the mirrors at the start of a call, and empties them at its end. */
void ir_enclose_mirrors(ir_lowering *l);

/* OpenCL: makes the function return at each IR_BARRIER that is left, and go on from there when it is next called. */
void ir_split_steps(ir_lowering *l);

/* OpenCL: spells functions as OpenCL C does, notes the features that they need, and moves tables to a buffer. */
void ir_adapt_to_opencl(ir_lowering *l);

const char *ir_print(const ir_lowering *l);

/* ---- Shared by those ---- */

/* As ir_hoist_loads(), for the loads in a list that are `wanted`, or for all if that is NULL. */
typedef bool (*ir_load_filter)(const void *context, const ir_stmt *load);
void ir_hoist_some_loads(ir_function *f, ir_list *list, ir_load_filter wanted, const void *context);

const char *ir_combiner_name(ir_combiner combiner); /* as the preludes spell it */
const ir_expr *ir_identity(ir_function *f, const ir_reduction *r);
const ir_expr *ir_combine(ir_function *f, const ir_reduction *r, const ir_expr *a, const ir_expr *b);

/* IR_I32: how many tiles an IR_SHARE has; and on a GPU, the one that this thread belongs to. */
const ir_expr *ir_tile_count(const ir_lowering *l, const ir_notes *share);
const ir_expr *ir_gpu_tile(const ir_lowering *l, const ir_notes *share);
int ir_tiles_together(const ir_notes *share); /* consecutive ones in a block */
int ir_lanes_of(const ir_stmt *stmt);

/* Each takes some memory for the length of a call, and returns its address. */
const ir_expr *ir_take_arena(ir_lowering *l, const ir_expr *bytes);
const ir_expr *ir_take_shared(ir_lowering *l, size_t bytes);

/* Add to `list` what tile number `tile` does of a shared loop, on a CPU and on a GPU. */
void ir_take_stretches(const ir_lowering *l, ir_list *list, ir_stmt *loop, const ir_expr *tile, const ir_expr *tiles);
void ir_take_turns(const ir_lowering *l, ir_list *list, ir_stmt *loop, const ir_expr *tile, const ir_expr *tiles);

/* Adds a loop over the block's chunks, fits the chunked loop to one of them, and returns the list where it belongs. */
ir_list *ir_for_each_chunk(const ir_lowering *l, ir_list *list, ir_stmt *share);

/* Adds a loop that sends part of a mirror to every block, and returns it. */
ir_stmt *ir_publish(const ir_lowering *l, ir_list *list, const ir_expr *start, int64_t bytes, ir_place place);

/* The start and the end of an exchange. */
void ir_join_exchange(const ir_lowering *l, ir_list *list, const ir_exchange *exchange, ir_place place);
void ir_gather(const ir_lowering *l, ir_list *list, const ir_exchange *exchange, ir_place place);

/* Adds a loop's iterations to `list` as strips of `width`, and then the rest. `add_strip` is given each one's first
 * index and length, both of the index's type. */
void ir_in_strips(ir_function *f, ir_list *list, const ir_stmt *loop, int width,
                  void (*add_strip)(void *context, ir_list *list, const ir_expr *first, const ir_expr *count),
                  void *context);

/* Adds a loop over one strip, whose body starts by setting the index of `loop`. */
ir_stmt *ir_across_strip(ir_function *f, ir_list *list, const ir_stmt *loop, const ir_expr *first,
                         const ir_expr *count);

/* OpenCL: the objects whose pointers mix with others, and so cannot have an address space of their own. */
ir_set ir_find_mixed_objects(ir_function *f);

/* Whether a construct, or the function if that is NULL, may fail a check or meet the deadline. */
bool ir_can_fail(const ir_lowering *l, const ir_stmt *construct);

/* Adds the call that records a fault, which returns. */
void ir_report_fault(ir_lowering *l, ir_list *list, hl_status status, const char *cause, ir_place place);

/* For any call; infinite if that is not known, or if the loop may never end. */
double ir_most_trips(ir_function *f, const ir_stmt *loop);

/* Has long loops run what `look` adds, now and then. Threads that take the same path do so at the same trips. */
typedef void (*ir_look)(void *context, ir_list *list, ir_place place);
void ir_watch_loops(ir_lowering *l, ir_list *list, ir_look look, void *context);

/* For a look: reading this thread's clock; and recording the deadline's fault, after which the list returned goes on.
 */
const ir_expr *ir_is_late(ir_function *f, ir_list *list, ir_place place);
ir_list *ir_fault_if(ir_lowering *l, ir_list *list, const ir_expr *late, ir_place place);

const char *ir_type_name(ir_type type);

#endif
