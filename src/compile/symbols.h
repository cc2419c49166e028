/* Integer and pointer expressions as polynomials. */
#ifndef HL_COMPILE_SYMBOLS_H
#define HL_COMPILE_SYMBOLS_H

#include "compile/prove.h"

/* An integer is `poly`. A pointer is `poly` bytes past `object`, or else past the pointer that `base` holds. */
typedef struct ir_symbol {
    const ir_poly *poly;
    bool wraps; /* the value is only congruent to `poly`, modulo its type's range */
    const ir_object *object;
    const ir_atom *base;
    bool from_start; /* `poly` counts from the start of an object, even if it is not known which */
} ir_symbol;

/* Where a walk over the function has got to. Signed arithmetic is taken not to overflow, as C allows. */
typedef struct ir_scope {
    ir_function *f;
    ir_symbol *vars; /* for the variables that existed when the walk began */
    const ir_fact *facts;
    int level;
    ir_list *list; /* takes the declarations that hold new atoms */
    ir_place place;
    int largest_team; /* if omp_get_max_threads() is only settled once the call runs; or 0 */
    int atom_count;
    struct ir_known_atom *known[256];
} ir_scope;

/* A new atom, which `holder` keeps for as long as it is used. */
ir_symbol ir_opaque(ir_scope *scope, const ir_expr *holder);

ir_symbol ir_symbol_of(ir_scope *scope, const ir_expr *e);

/* For what may not be computed a second time: `poly` is NULL where it would have to be held. */
ir_symbol ir_symbol_if_any(ir_scope *scope, const ir_expr *e);

/* The value itself, never just a congruent one. */
const ir_poly *ir_exact(ir_scope *scope, const ir_expr *e);

const ir_poly *ir_quotient(ir_scope *scope, const ir_poly *dividend, int64_t divisor);

ir_wide ir_least_of(ir_type type);
ir_wide ir_greatest_of(ir_type type);

#endif
