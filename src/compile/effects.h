/* What statements in normal form do to variables, memory and control. */
#ifndef HL_COMPILE_EFFECTS_H
#define HL_COMPILE_EFFECTS_H

#include "compile/walk.h"

typedef struct ir_effects {
    ir_set used, assigned, declared; /* variables; a declaration does not count as an assignment */
    ir_set read, written, allocated; /* objects */
    ir_set addressed;                /* objects that it names */
    unsigned kinds;                  /* IR_KIND of each statement */
    bool asks_thread, asks_team, asks_max_team;
} ir_effects;

ir_effects ir_effects_of(ir_function *f, ir_list list);
void ir_add_uses(ir_function *f, ir_effects *effects, const ir_expr *e);

/* Whether it assigns a variable, or writes an object, that comes from outside. */
bool ir_assigns_outside(const ir_effects *effects, int var);
bool ir_writes_outside(const ir_effects *effects);

/* Adds to `list` copies of the outside variables that `trial` assigns, and returns the code that puts them back. */
ir_list ir_save_assigned(ir_function *f, ir_list *list, ir_list trial, ir_place place);

/* Whether the value of `e` is the same wherever in the statements it is computed, memory aside. */
bool ir_is_invariant(const ir_effects *effects, const ir_expr *e);

/* Whether an IR_EXIT in the list has a target outside it. */
bool ir_escapes(ir_function *f, ir_list list);

/* Whether the value that `var` has when the list starts may be read in it. */
bool ir_live_into(ir_function *f, ir_list list, const ir_var *var);

/* Whether the value that `var` has after `stmt` may be read anywhere. */
bool ir_live_after(ir_function *f, const ir_stmt *stmt, const ir_var *var);

/* How often each variable is read in a list, added `times` over to `counts`. */
void ir_count_uses(ir_function *f, ir_list list, int *counts, int times);
int *ir_use_counts(ir_function *f); /* for the whole function */

const ir_reduction *ir_reduction_of(const ir_reduction *reductions, const ir_var *var);
int ir_count_reductions(const ir_reduction *reductions);
bool ir_reduces_memory(const ir_reduction *reductions);

#endif
