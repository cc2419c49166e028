/* The parser. Each function reads from `c->at`, and declines what it cannot take. */
#ifndef HL_FRONT_PARSE_H
#define HL_FRONT_PARSE_H

#include "compile/front/front.h"

/* ---- Tokens and scopes: scope.c ---- */

bool fe_accept(front *c, int kind);
const token *fe_expect(front *c, int kind);
_Noreturn void fe_unexpected(front *c);

void fe_open_scope(front *c);
void fe_close_scope(front *c);
symbol *fe_new_symbol(front *c, symbol_kind kind, const token *named, const type *t);
void fe_declare_name(front *c, name *n, symbol *s);
void fe_declare_tag(front *c, name *n, const type *t);

/* These read a declaration at file scope if need be, and return NULL if there is none. */
symbol *fe_find(front *c, name *n);
symbol *fe_find_global(front *c, name *n);
const type *fe_find_tag(front *c, name *n, int keyword, bool in_this_scope);
bool fe_starts_type(front *c, const token *t);

const struct specifiers *fe_file_specifiers(front *c, declaration *d);
symbol *fe_entry_symbol(front *c, entry *e);

/* Parses the body of a defined function, once. */
void fe_read_function(front *c, symbol *function);

/* ---- Declarations: specifier.c, declarator.c ---- */

typedef struct attributes {
    size_t alignment;
    bool packed;
    const char *unknown; /* one that could change the meaning */
} attributes;

typedef struct specifiers {
    const type *type; /* NULL for __auto_type */
    int storage;      /* K_TYPEDEF, K_EXTERN, K_STATIC or 0 */
    bool thread_local;
    attributes attributes;
} specifiers;

typedef struct declarator {
    const token *named; /* NULL if it is abstract */
    const type *type;
    attributes attributes; /* those of the specifiers too */
} declarator;

void fe_parse_attributes(front *c, attributes *found);
unsigned fe_qualifier(int keyword);
specifiers fe_parse_specifiers(front *c);
void fe_parse_static_assert(front *c);
declarator fe_parse_declarator(front *c, const specifiers *common);
const type *fe_parse_type_name(front *c);
void fe_parse_old_style_parameters(front *c, prototype *params);

/* The symbol for a declarator, which is not yet in any scope. */
symbol *fe_declared_symbol(front *c, const specifiers *common, const declarator *d);
void fe_parse_local_declaration(front *c, stmt_list *items);

/* ---- Initialisers: initializer.c ---- */

/* Completes `*t` if it is an array of unknown length. */
const initializer *fe_parse_initializer(front *c, const type **t);
const initializer *fe_initializer_of(front *c, expr *value);

/* ---- Expressions: expression.c, literal.c, builtin.c ---- */

expr *fe_parse_expression(front *c);
expr *fe_parse_assignment(front *c);
expr *fe_parse_conditional(front *c);
int64_t fe_parse_integer(front *c);
expr *fe_parse_number(front *c);
expr *fe_parse_character(front *c);
expr *fe_parse_string(front *c);
expr *fe_string(front *c, const char *text);
expr *fe_parse_generic(front *c);

/* NULL unless the parser is at a built-in that is not an ordinary function. */
expr *fe_parse_builtin(front *c);

/* ---- Making typed expressions: typing.c. Each takes its place from `c->at`, unless it is given one. ---- */

expr *fe_node(front *c, expr shape);
expr *fe_constant(front *c, const type *t, const ir_expr *value);
expr *fe_integer(front *c, type_kind kind, int64_t value);
bool fe_integer_value(const expr *e, int64_t *value);
expr *fe_use(front *c, symbol *s);
expr *fe_decayed(front *c, expr *e);
expr *fe_promote(front *c, expr *e);
expr *fe_cast(front *c, expr *e, const type *to);
expr *fe_condition(front *c, expr *e);
expr *fe_address_of(front *c, expr *e);
expr *fe_dereference(front *c, expr *e);
expr *fe_member(front *c, expr *e, const name *wanted);
expr *fe_unary(front *c, int op, expr *e);
expr *fe_binary(front *c, const token *at, int op, expr *a, expr *b);
expr *fe_choice(front *c, expr *condition, expr *yes, expr *no);
expr *fe_unless_zero(front *c, expr *first, expr *otherwise);                      /* GNU's ?: */
expr *fe_assignment(front *c, const token *at, int op, expr *target, expr *value); /* `op` is 0 for plain = */
expr *fe_call(front *c, const token *at, expr *callee, expr **arguments, size_t count);
expr *fe_size_of(front *c, const type *t);
expr *fe_unconverted(const expr *e);

/* ---- Statements: statement.c, directive.c, atomic.c ---- */

stmt *fe_add_statement(front *c, stmt_list *items, stmt shape);
stmt *fe_parse_block(front *c);
stmt *fe_parse_substatement(front *c); /* always a block */
void fe_parse_body(front *c, symbol *function);
stmt fe_parse_directive(front *c);

/* Applies the default data-sharing of the tasks around the parser to a variable that it has met. */
void fe_note_use_in_tasks(front *c, symbol *s);
listed *fe_find_listed(front *c, const directive *d, const symbol *s, unsigned clauses);
void fe_match_atomic(front *c, directive *d, const stmt *body);

/* The one statement inside any number of braces, or the innermost block that has several. */
stmt *fe_unwrapped(const stmt *s);

#endif
