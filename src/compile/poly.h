/* Polynomials over whole numbers, with no wrapping. An operation whose result is too large, or that is given NULL,
 * gives NULL. */
#ifndef HL_COMPILE_POLY_H
#define HL_COMPILE_POLY_H

#include "compile/ir.h"

typedef __int128 ir_wide; /* holds the range of every type */
typedef struct ir_poly ir_poly;

/* A value that is not a polynomial of others. */
typedef struct ir_atom {
    int id;
    int level; /* 0 if it follows from the arguments; otherwise 1, plus the loops in which it changes */
    ir_type type;
    ir_wide least, greatest;

    /* Either something that holds its value wherever it can be used, */
    const ir_expr *holder;
    /* or an operation on exact values of `type`. IR_CONVERT wraps its operand into the type; IR_LE says that its one
     * operand is at least 0, and IR_EQ that it is 0. */
    ir_op op;
    const ir_poly *operands[3];

    const ir_poly *at_most; /* or NULL */
} ir_atom;

enum { IR_MOST_DEGREE = 4, IR_MOST_TERMS = 24 };

typedef struct ir_term {
    ir_wide factor;
    const ir_atom *atoms[IR_MOST_DEGREE]; /* the deepest and newest first, then NULLs */
} ir_term;

struct ir_poly {
    int count;
    ir_term terms[]; /* ordered as the atoms are, so the constant is last */
};

const ir_poly *ir_poly_constant(hl_heap *heap, ir_wide value);
const ir_poly *ir_poly_atom(hl_heap *heap, const ir_atom *atom);
const ir_poly *ir_poly_mix(hl_heap *heap, ir_wide a_times, const ir_poly *a, ir_wide b_times, const ir_poly *b);
const ir_poly *ir_poly_add(hl_heap *heap, const ir_poly *a, const ir_poly *b);
const ir_poly *ir_poly_sub(hl_heap *heap, const ir_poly *a, const ir_poly *b);
const ir_poly *ir_poly_mul(hl_heap *heap, const ir_poly *a, const ir_poly *b);
const ir_poly *ir_poly_affine(hl_heap *heap, ir_wide times, const ir_poly *a, ir_wide plus);

/* p = *times * atom + *rest, where *rest does not hold the atom. */
void ir_poly_split(hl_heap *heap, const ir_poly *p, const ir_atom *atom, const ir_poly **times, const ir_poly **rest);

/* Divided by the common factor of its atoms, and rounded down: it is at least 0 exactly when `p` is. */
const ir_poly *ir_poly_lowest_terms(hl_heap *heap, const ir_poly *p);

/* The terms whose atoms are all at `level` or below. */
const ir_poly *ir_poly_outer_part(hl_heap *heap, const ir_poly *p, int level);

bool ir_poly_is_constant(const ir_poly *p, ir_wide *value);
bool ir_poly_equal(const ir_poly *a, const ir_poly *b);
bool ir_same_atoms(const ir_term *a, const ir_term *b);
const ir_atom *ir_poly_top(const ir_poly *p); /* NULL for a constant */
int ir_poly_level(const ir_poly *p);

/* As an IR_I64 expression. If `safe` is not NULL, the conditions for it not to overflow are and-ed into it. */
const ir_expr *ir_poly_expr(ir_function *f, const ir_poly *p, const ir_expr **safe);

/* The same, for a value that may itself not fit, as an unsigned argument may not: it is then far out on its own side.
 */
const ir_expr *ir_poly_clamped(ir_function *f, const ir_poly *p);

#endif
