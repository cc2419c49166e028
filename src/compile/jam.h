/* What the parts of ir_jam_loops() share. */
#ifndef HL_COMPILE_JAM_H
#define HL_COMPILE_JAM_H

#include "compile/lower.h"

/* The width of a strip whose iterations only overlap their waits, and fill no vector. */
enum { IR_SCALAR_STRIP = 8 };

typedef struct ir_jammer {
    ir_function *f;
    ir_stmt *loop;
    ir_list body; /* a copy of the loop's, to work on */
    ir_effects effects;
    ir_set uniform; /* variables of the body that are the same for every iteration */
    ir_set expanded;
    const ir_expr **arrays; /* in the order of `expanded` */
    ir_var *lane;           /* the iteration's place in its strip, if there are interleaved arrays */
    const ir_expr *first, *count;
} ir_jammer;

bool ir_is_uniform(const ir_jammer *j, const ir_expr *e);

/* Whether an access is neither the same for all iterations, nor to the element next to the last one's. */
bool ir_jumps(const ir_jammer *j, const ir_stmt *access);

/* Cheap reasons against it. */
bool ir_may_jam(const ir_lowering *l, const ir_stmt *loop);

/* The width of a strip, or 0 if the inner loops do as well or better by themselves. */
int ir_strip_width(const ir_lowering *l, const ir_jammer *j);

/* Whether each of the body's local arrays has elements of one size, which only uniform subscripts reach. */
bool ir_can_interleave(const ir_jammer *j);

/* Moves the body's allocations to `list`, with room for a strip. */
void ir_interleave(ir_jammer *j, ir_list *list, int width);

#endif
