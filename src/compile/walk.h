/* Visiting, rewriting and copying the IR. */
#ifndef HL_COMPILE_WALK_H
#define HL_COMPILE_WALK_H

#include "compile/notes.h"

/* ---- Statements ---- */

typedef struct ir_walker {
    hl_heap *heap;
    ir_stmt *last;
    HL_LIST(ir_stmt *) pending;
    bool done;
} ir_walker;

ir_stmt *ir_walk_next(ir_walker *walker, ir_stmt *stmt);

/* Every statement in a list and below it, parents first. */
#define IR_WALK(f, stmt, list)                                                                               \
    for (ir_walker stmt##_walker = {(f)->heap, (list).last}; !stmt##_walker.done; stmt##_walker.done = true) \
        for (ir_stmt *stmt = (list).first; stmt; stmt = ir_walk_next(&stmt##_walker, stmt))

/* Empties a list and visits what it held, so that the loop's body can build it anew. */
ir_stmt *ir_take(ir_list *list);
#define IR_TAKE(stmt, list) \
    for (ir_stmt *stmt = ir_take(list), *stmt##_next; stmt && (stmt##_next = stmt->next, 1); stmt = stmt##_next)

/* A statement as a list to read. */
ir_list ir_only(ir_stmt *stmt);

ir_stmt *ir_link(ir_list *list, ir_stmt *stmt);
void ir_splice(ir_list *list, ir_list more);
void ir_prepend(ir_list *list, ir_list more);

/* Copies keep the variables and objects of the original. */
ir_list ir_clone(ir_function *f, ir_list list);
ir_function *ir_clone_function(hl_heap *heap, const ir_function *original);

bool ir_is_loop(const ir_stmt *stmt);
bool ir_contains(ir_list list, unsigned kinds);
#define IR_KIND(kind) (1U << (kind))
#define IR_LOOPS (IR_KIND(IR_FOR) | IR_KIND(IR_LOOP))

/* The address that a statement in normal form loads from or stores to, or NULL; and the type that it moves. */
const ir_expr *ir_accessed(const ir_stmt *stmt);
ir_type ir_accessed_type(const ir_stmt *stmt);

/* ---- Shorthand for building ---- */

ir_var *ir_declare(ir_function *f, ir_list *list, const ir_expr *value, ir_place place);
void ir_assign(ir_function *f, ir_list *list, ir_var *var, const ir_expr *value, ir_place place);
ir_stmt *ir_store(ir_function *f, ir_list *list, const ir_expr *address, const ir_expr *value, ir_place place);
const ir_expr *ir_allocate(ir_function *f, ir_list *list, const ir_expr *bytes, const char *name, ir_place place);
void ir_add_reduction(ir_function *f, ir_reduction **reductions, ir_reduction one);
void ir_exit(ir_function *f, ir_list *list, ir_stmt *target);
ir_stmt *ir_if(ir_function *f, ir_list *list, const ir_expr *condition, ir_place place);
void ir_fail_if(ir_function *f, ir_list *list, const ir_expr *condition, const char *text, ir_place place);

/* A loop of a new variable over first, first + step, ... below limit. */
ir_stmt *ir_for(ir_function *f, ir_list *list, const ir_expr *first, const ir_expr *limit, const ir_expr *step,
                ir_place place);

const ir_expr *ir_with(ir_function *f, ir_op op, const ir_expr *a, int64_t constant);
const ir_expr *ir_reinterpret(ir_function *f, ir_type type, const ir_expr *value); /* the same bits */
const ir_expr *ir_element(ir_function *f, const ir_expr *base, const ir_expr *index, int64_t size);

/* `a` and `b` may be NULL. An effect's result goes to `var`, which may be NULL too. */
const ir_expr *ir_primitive(ir_function *f, ir_type type, const char *text, const ir_expr *a, const ir_expr *b);
const ir_expr *ir_named(ir_function *f, const char *primitive); /* an IR_I32 with no operands */
void ir_effect(ir_function *f, ir_list *list, ir_var *var, const ir_expr *primitive, ir_place place);
const ir_expr *ir_effect_value(ir_function *f, ir_list *list, const ir_expr *primitive, ir_place place);

/* ---- Expressions ---- */

typedef struct ir_fields {
    const ir_expr **at[7];
    int count;
} ir_fields;

ir_fields ir_fields_of(ir_stmt *stmt);

/* A pointer to each expression of one statement, apart from those of its reductions. */
#define IR_FIELDS(field, stmt)                                                                     \
    for (ir_fields field##_all = ir_fields_of(stmt); field##_all.count > 0; field##_all.count = 0) \
        for (const ir_expr ***field##_at = field##_all.at, **field;                                \
             field##_at < field##_all.at + field##_all.count && (field = *field##_at); field##_at++)

/* Sees each node after its operands, and returns it or what replaces it. */
typedef const ir_expr *(*ir_rewriter)(void *context, const ir_expr *e);
const ir_expr *ir_rewrite(ir_function *f, const ir_expr *e, ir_rewriter rewriter, void *context);
void ir_rewrite_stmt(ir_function *f, ir_stmt *stmt, ir_rewriter rewriter, void *context);

const ir_expr *ir_substitute(ir_function *f, const ir_expr *e, const ir_var *var, const ir_expr *value);
void ir_rename(ir_function *f, ir_list list, const ir_var *from, ir_var *to);

bool ir_same(const ir_expr *a, const ir_expr *b);
bool ir_mentions(const ir_expr *e, const ir_var *var);
bool ir_has_op(const ir_expr *e, ir_op op);

/* The object that an address names, `offset` constant bytes in; or NULL. */
const ir_object *ir_named_object(const ir_expr *address, int64_t *offset);
bool ir_is_fixed_address(const ir_expr *e);

#endif
