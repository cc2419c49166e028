/* The state of one run of the front end: tokens, then an index of the file, then syntax trees of what the function
 * reaches, then IR. */
#ifndef HL_FRONT_FRONT_H
#define HL_FRONT_FRONT_H

#include "compile/front/syntax.h"

/* docs/kernels.md states these. */
enum {
    MAX_SOURCE_BYTES = 16 << 20,
    MAX_BRACKETS = 256,
    MAX_RECURSION = 1024,
    MAX_TYPE_DEPTH = 64,
    MAX_STATEMENTS = 100000,
    MAX_STEPS = 10000000,
    MAX_IR_DEPTH = 400,
    MAX_INITIAL_BYTES = 256 << 20
};

/* A declaration at file scope, whose specifiers are parsed when one of its names is first needed. */
typedef struct declaration {
    const token *begin;
    const struct specifiers *specifiers;
    bool started;
} declaration;

typedef enum entry_kind { ENTRY_OBJECT, ENTRY_FUNCTION, ENTRY_TYPEDEF, ENTRY_ENUMERATOR } entry_kind;

/* The most telling declarator of a name at file scope. */
typedef struct entry {
    entry_kind kind;
    const token *named, *declarator, *end;
    const token *body; /* a function's { */
    declaration *declaration;
    bool is_static, is_extern, has_initializer, started;
    symbol *symbol;

    HL_LIST(struct entry *) callers;
    bool reaches_pragma, scanned;
} entry;

typedef struct scoped {
    struct scoped **slot, *hidden, *earlier;
    int context, level;
    symbol *symbol;
    const type *tag;
} scoped;

/* Set aside while a declaration at file scope is read on demand. */
typedef struct parse_state {
    int context, level;
    scoped *innermost;
    symbol *function;
    stmt_list *block;   /* takes the objects of compound literals */
    stmt_list *lengths; /* takes the lengths of variable-length arrays */
    stmt_list finished; /* every statement of the function, each after those inside it */
    stmt *in_switch;
    directive *in_directive;
    int labels;
} parse_state;

typedef HL_LIST(hl_unit_param) param_list;

struct front {
    hl_heap *heap; /* for all that does not outlive the front end */
    hl_unit *unit;
    ir_function *f;
    const token *at; /* where the parser is, or what is being lowered */
    const char *declined;
    int recursion;
    size_t steps;

    name **names;
    size_t name_count, name_capacity;
    const char *main_file;
    const token *unsupported_pragma;
    HL_LIST(entry *) definitions; /* of functions */

    parse_state parse;
    int contexts;
    HL_LIST(symbol *) reached, pointed_to; /* functions */
    bool asks_for_threads, sets_threads;

    param_list params;
    struct lowering *out;
};

/* Unwinds with HL_ERROR_ROUTE, having set `declined` to the reason, at the place of `c->at`. */
_Noreturn void fe_decline(front *c, const char *format, ...) HL_PRINTF(2);

/* Every recursion is bracketed by these, and every walk that the input could make long spends steps. */
void fe_descend(front *c);
void fe_ascend(front *c);
void fe_spend(front *c, size_t steps);

ir_place fe_place(const token *t);

/* A copy that lives as long as the unit; NULL for NULL. */
const char *fe_keep_name(front *c, const name *n);

void fe_index(front *c, const token *tokens);
entry *fe_choose_function(front *c, const char *wanted);
bool fe_has_effects(front *c, entry *function);

/* Fills in the unit's arguments and result. */
void fe_describe_signature(front *c, symbol *function);

/* False if no caller could supply an object of this type. Leaves `dims` alone. */
bool fe_describe_object(front *c, const type *t, hl_unit_param *param);

/* Why the function breaks a rule of ir.h or one of the limits, as "file:line: reason", or NULL. */
const char *fe_verify(hl_heap *heap, const ir_function *f);

#endif
