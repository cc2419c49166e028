/* How each parallel region runs. Most are dissolved: the code around their loops means the same for a team of one, so
 * it joins the serial code, and only the loops are shared out. The rest keep a life for each thread. */
#ifndef HL_COMPILE_REGIONS_H
#define HL_COMPILE_REGIONS_H

#include "compile/passes.h"

/* Code that asks for its thread number often sizes arrays for no more than this. */
enum { IR_LARGEST_VISIBLE_TEAM = 64 };

typedef struct {
    ir_stmt *stmt;
    ir_effects effects;
    ir_set locked, published; /* shared variables that it assigns: in memory throughout, and only on their way out */
    ir_set scratch;           /* private objects that each iteration can have to itself */
} ir_shared_loop;

typedef struct {
    ir_stmt *stmt;
    ir_effects effects;
    HL_LIST(ir_shared_loop) loops;
    bool keeps_threads;
    const char *obstacle, *fix;
} ir_region;

/* Leaves no region inside another, and makes a shared loop of one that is written for a fixed number of threads. */
void ir_settle_teams(ir_function *f);

ir_region *ir_examine_region(const hl_program *program, ir_stmt *construct);

/* Shared variables that must be in memory while the threads of a region run on their own. */
ir_set ir_shared_by_threads(ir_function *f, const ir_region *r);

#endif
