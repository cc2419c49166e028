/* Where each access may fall, and how far each loop goes, as polynomials; and what is concluded from that. */
#ifndef HL_COMPILE_RANGES_H
#define HL_COMPILE_RANGES_H

#include "compile/passes.h"
#include "compile/symbols.h"

/* An access, a division or an IR_ALLOCATE. */
typedef struct ir_site {
    ir_symbol value; /* the address, the divisor or the size */
    const ir_fact *facts;
    int level; /* as in ir_atom */
} ir_site;

/* A loop. Atoms at `level` or below do not change while it runs. */
typedef struct ir_span {
    int level;
    const ir_fact *facts;   /* where it starts */
    const ir_poly *trips;   /* about how many, or NULL */
    const ir_atom *counter; /* takes each of `trips` values from `least` on, once; or NULL */
    const ir_poly *least;
} ir_span;

typedef struct ir_ranges {
    ir_function *f;
    const hl_program *program;
    const ir_poly **sizes; /* of each object */
    const ir_fact *given;  /* what the signature promises */
} ir_ranges;

/* Gives each statement of a function in normal form its `site` or `span`. It adds declarations, which hold atoms. */
ir_ranges ir_find_ranges(const hl_program *program, ir_function *f);

/* Fills in each slot's direction and reach. */
void ir_find_directions(const ir_ranges *ranges, hl_slot *slots);

/* Which loops' iterations are independent, in two steps: by their variables, and then, with ranges, by their memory.
 * The second also notes trips and strides, and takes back the sharing of a loop that turns out to need one thread. */
void ir_study_variables(ir_function *f);
void ir_study_memory(const ir_ranges *ranges);
void ir_hold_back(ir_notes *notes, const char *limit, const char *fix); /* not independent; keeps the first reason */

typedef HL_LIST(const ir_stmt *) ir_accesses;
ir_accesses ir_accesses_to(ir_function *f, ir_list list, const ir_object *object);

/* The bytes from `start` + `stride` * the loop's counter, as many as the stride. */
typedef struct ir_window {
    const ir_poly *start, *stride;
} ir_window;

/* Whether these accesses keep, in each iteration of a loop, to a window that no other iteration touches. */
bool ir_find_window(ir_function *f, const ir_span *span, const ir_accesses *all, ir_window *found);

/* Checks what is not proved, before a loop where possible. Notes on each loop how it went. */
void ir_add_checks(const ir_ranges *ranges);

/* Gives each IR_ALLOCATE its capacity, or fails with HL_ERROR_ROUTE. */
void ir_find_capacities(const ir_ranges *ranges);

#endif
