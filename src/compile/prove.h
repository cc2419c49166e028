/* Reasoning about inequalities, by replacing atoms with their bounds from the innermost outwards. */
#ifndef HL_COMPILE_PROVE_H
#define HL_COMPILE_PROVE_H

#include "compile/poly.h"

enum { IR_MOST_NEEDS = 3 };

/* What is known at one place: a list of polynomials that are at least 0, each provided that its `needs` are. */
typedef struct ir_fact {
    const ir_poly *nonnegative, *needs[IR_MOST_NEEDS];
    bool attained; /* it bounds a loop's index, which goes that far if the loop runs through */
    bool of_data;  /* it bounds all of an array's elements, and says little about any one */
    const struct ir_fact *next;
} ir_fact;

const ir_fact *ir_know(hl_heap *heap, const ir_fact *facts, const ir_poly *nonnegative);

/* Adds what follows from `condition` being, or not being, other than 0. */
const ir_fact *ir_assume(ir_function *f, const ir_fact *facts, const ir_poly *condition, bool truth);

/* Whether it is 0 or 1 by its form. */
bool ir_is_truth_value(const ir_poly *p);

/* Whether goal >= 0 is certain. */
bool ir_proves(ir_function *f, const ir_fact *facts, const ir_poly *goal);

/* A test, of atoms at `level` or below, which ensures goal >= 0; or NULL. */
const ir_expr *ir_guard_for(ir_function *f, const ir_fact *facts, const ir_poly *goal, int level);

/* An expression of the arguments that `p` never exceeds, or NULL. `attained` may be NULL. */
const ir_expr *ir_maximum(ir_function *f, const ir_fact *facts, const ir_poly *p, bool *attained);

/* A test of the arguments that holds whenever the place with these facts is reached, given those in `given`. */
const ir_expr *ir_reached_only_if(ir_function *f, const ir_fact *facts, const ir_fact *given);

#endif
