/* From syntax trees to IR. Statements go to the end of `c->out->list`.
 *
 * A value is an expression that has not been evaluated yet. Whoever keeps one while emitting code that has side effects
 * must hold it first. */
#ifndef HL_FRONT_LOWER_H
#define HL_FRONT_LOWER_H

#include "compile/front/front.h"
#include "compile/walk.h"

typedef struct value {
    const type *type;
    const ir_expr *real; /* a struct's or a union's address; NULL for void */
    const ir_expr *imaginary;
} value;

/* Memory, if it has an address; else variables, if it has those; else a value that never changes. */
typedef struct location {
    const type *type;
    const ir_expr *address;
    const member *bit_field;
    ir_var *vars[2];
    value fixed;
    ir_place place;
} location;

/* A statement that is being filled, and that IR_EXIT may leave. */
typedef struct jump {
    ir_stmt *target;
    ir_list *outer;
    bool used;
} jump;

/* One inlined call. */
typedef struct frame {
    bool is_kernel;
    location result;
    const stmt *last; /* a `return` here needs no jump */
    jump *returning, *breaking, *continuing;
    struct search *search;
    int departures; /* `goto` and `return` statements so far */
} frame;

typedef struct var_facts {
    bool settled; /* it will not be assigned again */
    const ir_expr *definition;
    size_t assigned_at; /* the count of statements then */
} var_facts;

/* The OpenMP constructs around the code that is being lowered. */
typedef struct surroundings {
    ir_stmt *region, *outermost_region, *simd_loop;
    bool in_part_of_team; /* inside a shared loop, `single`, `master` or `critical` */
    bool in_critical;
} surroundings;

typedef struct mapped {
    int slot;
    const ir_expr *extent; /* NULL if it is not made of arguments */
} mapped;

typedef struct lowering {
    ir_list *list;
    frame *frame;
    size_t statements, image_bytes;
    HL_LIST(var_facts) facts;
    surroundings around;
    const ir_expr *team_size; /* as omp_set_num_threads() left it, if that is called */
    HL_LIST(mapped) maps;
    bool signature_only;
} lowering;

/* ---- Statements and variables: emit.c ---- */

void fe_move_to(front *c, const token *t);
ir_stmt *fe_emit(front *c, ir_stmt shape);
void fe_splice(front *c, ir_list list);

/* Sends statements to `list`, and returns where they went before. */
ir_list *fe_divert(front *c, ir_list *list);
ir_list *fe_divert_if(front *c, const ir_expr *condition);

/* A block that no jump leaves melts into the list around it. */
void fe_open(front *c, jump *j, ir_kind kind);
void fe_close(front *c, jump *j);
void fe_jump(front *c, jump *j);
void fe_jump_if(front *c, const ir_expr *condition, jump *j);

var_facts *fe_facts(front *c, const ir_var *var);
ir_var *fe_declare(front *c, ir_type t, const name *called, const ir_expr *initial);
ir_var *fe_declare_settled(front *c, const name *called, const ir_expr *initial);
void fe_assign(front *c, ir_var *var, const ir_expr *e);
bool fe_is_settled(front *c, const ir_expr *e);

const ir_expr *fe_hold(front *c, const ir_expr *e);          /* so that later statements cannot change it */
const ir_expr *fe_share(front *c, const ir_expr *e);         /* so that it is cheap to use twice */
const ir_expr *fe_without_loads(front *c, const ir_expr *e); /* so that stores cannot change it */
value fe_hold_value(front *c, value v);

/* Whether it reads a variable that has been assigned since `since` statements, or reads `counter`. */
bool fe_varies(front *c, const ir_expr *e, size_t since, const ir_var *counter);

/* The same in constants, IR_ARGUMENT and IR_ADDRESS alone, or NULL. */
const ir_expr *fe_in_arguments(front *c, const ir_expr *e);

const ir_expr *fe_long(front *c, int64_t number);
const ir_expr *fe_offset(front *c, const ir_expr *address, size_t bytes);

/* ---- Arithmetic: arithmetic.c. With constants of real types, these emit nothing. ---- */

bool fe_is_comparison(int op);
value fe_convert(front *c, value v, const type *to);
const ir_expr *fe_truth(front *c, value v); /* 0 or 1 */
value fe_negate(front *c, int op, value v);
const ir_expr *fe_arithmetic(front *c, int op, const ir_expr *a, const ir_expr *b);
value fe_operate(front *c, const expr *operation, value a, value b);

/* ---- Memory: memory.c, bytes.c ---- */

location fe_in_memory(front *c, const type *t, const ir_expr *address);
location fe_member_of(front *c, location whole, const member *m);
location fe_part_of(front *c, location whole, int index);
value fe_load(front *c, location from);
void fe_store(front *c, location to, value v);
const ir_expr *fe_bit_field_value(front *c, const member *m, const ir_expr *bits);
const ir_expr *fe_bytes_of(front *c, const type *t); /* IR_I64 */

/* Both take arrays too, and cover every byte. */
void fe_copy(front *c, location to, location from);
void fe_zero(front *c, location to);

/* ---- Variables of the source: storage.c ---- */

location fe_new_storage(front *c, const type *t, const name *called, bool addressable);
void fe_bind(front *c, symbol *s, location home);
void fe_define(front *c, symbol *s, value initial);
void fe_predeclare(front *c, symbol *s);
void fe_lower_declaration(front *c, symbol *s);
void fe_initialize(front *c, location to, const initializer *init);
location fe_locate_symbol(front *c, symbol *s);
location fe_string_table(front *c, const expr *string);

/* ---- Expressions: evaluate.c, call.c ---- */

value fe_evaluate(front *c, const expr *e);
location fe_locate(front *c, const expr *e);
void fe_discard(front *c, const expr *e);
const ir_expr *fe_test(front *c, const expr *e);

/* Whether it is better followed by jumps than computed. */
bool fe_is_branching(const expr *condition);
void fe_branch(front *c, const expr *condition, bool when, jump *j);

/* Diverts statements to where the condition holds; false if that is nowhere. */
bool fe_enter(front *c, const expr *condition);

value *fe_arguments(front *c, const expr *call);
value fe_lower_call(front *c, const expr *call);
value fe_inline(front *c, symbol *function, const value *arguments, size_t count);
void fe_lower_function(front *c, symbol *function);

/* ---- Statements: control.c, loop.c, goto.c ---- */

void fe_lower(front *c, const stmt *s);
void fe_lower_run(front *c, stmt *const *items, size_t count); /* with no labels to mind */
void fe_lower_items(front *c, stmt_list items);
bool fe_has_large_locals(front *c, const stmt *block);

/* Declares now those variables of `items` that are needed after them. */
void fe_predeclare_survivors(front *c, stmt *const *items, size_t count);

const ir_expr *fe_case_matches(front *c, const label *l, const ir_expr *selector);
void fe_lower_goto(front *c, const stmt *s);

/* Runs statements that are entered in the middle, by searching them for the label. */
void fe_lower_by_search(front *c, stmt *const *items, size_t count);

/* A `for` loop that steps a variable towards a limit. */
typedef struct counted {
    symbol *counter;
    const expr *limit, *amount;
    const expr *stepping; /* the part of the third clause that adds the amount */
    const expr *rest;     /* of the condition, after && */
    int comparison;       /* with the counter on the left */
    bool subtracts;
} counted;

bool fe_match_counted(const stmt *loop, counted *shape);
bool fe_mentions(front *c, const expr *e, const symbol *s);

/* Fills in all but `first`. */
ir_range fe_range(front *c, const counted *shape, const ir_expr *limit, const ir_expr *amount);
void fe_lower_loop_body(front *c, const stmt *loop, jump *breaking);
void fe_lower_loop(front *c, const stmt *loop, const char *why_serial);

/* ---- OpenMP: construct.c, sharing.c, nest.c, atomic.c ---- */

typedef struct rebinding {
    symbol *symbol;
    const location *home;
    const frame *home_frame;
    bool copies_back; /* when the construct ends */
} rebinding;

typedef struct construct {
    const directive *directive;
    const stmt *body;
    bool shared, simd;
    const char *why_serial;
    HL_LIST(rebinding) rebound;
    size_t made_outside; /* how many of those were made before its region opened */
} construct;

void fe_lower_directive(front *c, const stmt *s);
void fe_lower_nest(front *c, construct *k);
void fe_lower_atomic(front *c, const directive *d);

/* Makes the constructs around this point run on one thread, in order. */
void fe_serialize(front *c, const char *why);

/* Gives a variable a new home until fe_restore(). The result lasts until the next rebinding. */
rebinding *fe_rebind(front *c, construct *k, symbol *s, location home);
void fe_restore(front *c, construct *k, size_t keep);
location fe_private_copy(front *c, const symbol *s);
void fe_copy_variable(front *c, location to, location from);
void fe_privatize(front *c, construct *k, const listed *item);

/* Why a reduction cannot run in parallel, or NULL. */
const char *fe_reduction_problem(front *c, const directive *d);
void fe_keep_reductions_in_variables(front *c, construct *k);
ir_reduction *fe_lower_reductions(front *c, construct *k);
void fe_note_maps(front *c, const directive *d);
void fe_apply_maps(front *c);

#endif
