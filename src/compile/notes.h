/* What the passes record about a statement. A clone starts with a copy. */
#ifndef HL_COMPILE_NOTES_H
#define HL_COMPILE_NOTES_H

#include "compile/ir.h"
#include "compile/set.h"

typedef enum ir_checking { IR_NOTHING_TO_CHECK, IR_PROVED, IR_HOISTED, IR_INLINE } ir_checking;

typedef struct ir_notes {
    /* Loads, stores and atomics, from ir_normalise(). */
    ir_set targets;
    bool misaligned; /* not proved to be aligned */
    bool trusted;    /* needs no check */

    /* From the latest ir_find_ranges(). */
    const struct ir_site *site;
    const struct ir_span *span;
    bool guards; /* IR_FAIL: what follows may have been proved safe by it */

    /* Loops. */
    const ir_expr *most_trips; /* from the arguments, or NULL */
    bool independent;          /* iterations may run in any order, apart from `foldable` */
    ir_reduction *foldable;    /* the reductions that may be reordered */
    bool has_own_objects;      /* each iteration allocates some */
    int consecutive;           /* accesses that move by one element an iteration */
    int jumping;               /* accesses in its inner loops that move by something else */
    const ir_expr *pinned;     /* only the iteration with this number runs */
    const ir_expr *slice;      /* only this one of `slices` equal stretches is to run */
    int slices;                /* on an IR_SHARE too, until it is cut */
    int unroll;                /* how far to ask the compiler to unroll it, or 0 */
    const char *limit, *fix;   /* for hl_loop_report */

    ir_checking checking;
    bool rare; /* part of a second copy, for when a hoisted check or an `if` clause fails */

    /* IR_ALLOCATE. */
    const ir_expr *capacity; /* the most bytes, from the arguments */
    bool lanes_share;        /* the lanes of a tile use one copy */

    /* IR_SHARE and IR_SINGLE. */
    int lanes;                    /* GPU threads that work as one tile; 0 counts as 1 */
    bool among_lanes;             /* it divides its work among a tile's lanes, not among the team */
    bool chunked;                 /* each block takes whole chunks of it */
    bool per_block;               /* every block does all of it, on its own mirrors */
    struct ir_exchange *exchange; /* it ends by passing what it wrote to every block's mirrors, or NULL */
    int neighbours;               /* consecutive tiles that go to one block; 0 for a warp's worth */
    int tile_limit;               /* no more tiles than this take part, or 0 */
    ir_var *tile;                 /* holds the tile's number inside, if it is not NULL */

    /* Constructs, from ir_find_long_work(). */
    double operations;  /* the most that one thread does in it */
    bool runs_long;     /* and so may end at the deadline */
    bool was_construct; /* IR_BLOCK: its loops have been seen to */

    bool in_region; /* IR_BARRIER: the threads' variables differ */

    /* For one pass at a time. */
    void *state;
    int mark;
} ir_notes;

ir_notes *ir_notes_of(ir_function *f, ir_stmt *stmt);

#endif
