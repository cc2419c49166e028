/* The passes that make a program, in the order in which they run. */
#ifndef HL_COMPILE_PASSES_H
#define HL_COMPILE_PASSES_H

#include "compile/effects.h"
#include "compile/program.h"

/* Builds the assumptions into the function and fills in the slots, apart from what analysis finds. */
void ir_specialise(hl_program *program, const hl_assumption *assumptions);

/* Fills in each slot's `compared`, before tests of pointers are folded away; and `steers`, at the end. */
void ir_find_compared(ir_function *f, hl_slot *slots);
void ir_find_steering(hl_program *program);

/* Propagates constants and copies, and removes what is dead. */
void ir_simplify(ir_function *f);

/* Turns the members of local objects into variables, where every access names one. Returns whether it did. */
bool ir_promote(ir_function *f);

/* Normal form: a load, or a division that may fault, is the whole value of a declaration; so loop limits are fixed.
 * Every access gets its `targets`. */
void ir_normalise(ir_function *f);

/* Makes an IR_LOOP of an IR_FOR, and adds to `list` what comes before it. */
void ir_test_each_time(ir_function *f, ir_list *list, ir_stmt *loop);

/* Replaces a load by an earlier one of the same address, where nothing can have changed it. */
void ir_reuse_loads(ir_function *f);

/* Reads an integer that stays put in a read-only array, such as `p->rows`, once at the start. */
void ir_read_parameters_once(hl_program *program);

/* Computes a variable that a loop advances in step, such as the `p` of `*p++`, from the loop's own. */
void ir_close_inductions(ir_function *f);

/* Decides how each OpenMP construct runs. Afterwards serial code holds IR_SHAREs, and IR_PARALLELs whose threads have
 * lives of their own; neither is nested, and variables that threads share are in memory. */
void ir_resolve_sharing(hl_program *program);

/* Leaves only the serial meaning of the constructs in a list. If `alone`, no other thread is running. */
void ir_serialise(ir_function *f, ir_list *list, bool alone);
void ir_serialise_one(ir_function *f, ir_list *list, ir_stmt *stmt, bool alone); /* adds it; not its insides */

/* Whether it is the memory that covers several overlapping arguments, about which no pragma can be trusted. */
bool ir_is_overlap(const hl_program *program, int object);

/* Fills in the program's loop reports from `checked`, a copy of its function with checks. */
void ir_report_loops(hl_program *program, ir_function *checked);

/* The IR_I64 number of iterations, and the variable's value in one of them. */
const ir_expr *ir_trips(ir_function *f, const ir_stmt *loop);
const ir_expr *ir_index_at(ir_function *f, const ir_stmt *loop, const ir_expr *iteration);

/* The opposite of an IR_FOR's own test. */
const ir_expr *ir_has_ended(ir_function *f, const ir_stmt *loop);

#endif
