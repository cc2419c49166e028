/* The grammar of expressions. */
#include "compile/front/parse.h"

static expr *parse_unary(front *c);

static expr *parse_name(front *c)
{
    name *n = c->at->name;
    if (c->parse.function && fe_listed("__func__ __FUNCTION__ __PRETTY_FUNCTION__ ", n->text)) {
        c->at++;
        return fe_string(c, c->parse.function->name->text);
    }
    expr *builtin = fe_parse_builtin(c);
    if (builtin)
        return builtin;
    symbol *s = fe_find(c, n);
    if (!s && c->at[1].kind == '(') {
        prototype *unknown = HL_NEW(c->heap, prototype, 1);
        unknown->old_style = true;
        s = fe_new_symbol(c, SYMBOL_FUNCTION, c->at, fe_function_of(c, fe_basic(TYPE_INT), unknown));
    }
    if (!s)
        fe_decline(c, "%s is not declared", n->text);
    if (s->kind == SYMBOL_TYPEDEF)
        fe_unexpected(c);
    expr *e = fe_use(c, s);
    c->at++;
    return e;
}

static expr *block_expression(front *c, stmt *body, expr *last)
{
    const type *t = last ? fe_unqualified(c, last->type) : fe_basic(TYPE_VOID);
    return fe_node(c, (expr){.kind = E_BLOCK, .type = t, .body = body, .a = last, .has_effects = true});
}

static expr *parse_statement_expression(front *c)
{
    if (!c->parse.function)
        fe_unexpected(c);
    stmt *body = fe_parse_block(c);
    const stmt *last = body->items.count ? body->items.at[body->items.count - 1] : NULL;
    if (!last || last->kind != S_EXPRESSION)
        return block_expression(c, body, NULL);
    body->items.count--;
    return block_expression(c, body, fe_decayed(c, last->value));
}

static expr *parse_primary(front *c)
{
    switch (c->at->kind) {
    case T_NAME:
        return parse_name(c);
    case T_NUMBER:
        return fe_parse_number(c);
    case T_CHARACTER:
        return fe_parse_character(c);
    case T_STRING:
        return fe_parse_string(c);
    case K_GENERIC:
        return fe_parse_generic(c);
    default:
        fe_expect(c, '(');
        expr *e = c->at->kind == '{' ? parse_statement_expression(c) : fe_parse_expression(c);
        fe_expect(c, ')');
        return e;
    }
}

static expr *parse_call(front *c, const token *at, expr *callee)
{
    HL_LIST(expr *) arguments = {0};
    if (c->at->kind != ')')
        do
            HL_PUSH(c->heap, arguments, fe_parse_assignment(c));
        while (fe_accept(c, ','));
    fe_expect(c, ')');
    return fe_call(c, at, callee, arguments.at, arguments.count);
}

static expr *increment(front *c, const token *at, expr *target)
{
    return fe_assignment(c, at, at->kind == T_INCREMENT ? '+' : '-', target, fe_integer(c, TYPE_INT, 1));
}

static expr *parse_postfix(front *c, expr *e)
{
    for (;;) {
        const token *at = c->at;
        if (fe_accept(c, '[')) {
            e = fe_dereference(c, fe_binary(c, at, '+', e, fe_parse_expression(c)));
            fe_expect(c, ']');
        } else if (fe_accept(c, '(')) {
            e = parse_call(c, at, e);
        } else if (fe_accept(c, '.') || fe_accept(c, T_ARROW)) {
            const name *wanted = c->at->name;
            if (c->at->kind != T_NAME)
                fe_unexpected(c);
            e = fe_member(c, at->kind == '.' ? e : fe_dereference(c, e), wanted);
            c->at++;
        } else if (fe_accept(c, T_INCREMENT) || fe_accept(c, T_DECREMENT)) {
            e = increment(c, at, e);
            e->yields_old = true;
        } else {
            return e;
        }
    }
}

static expr *parse_compound_literal(front *c, const type *t)
{
    symbol *s = fe_new_symbol(c, c->parse.block ? SYMBOL_LOCAL : SYMBOL_STATIC, NULL, NULL);
    const initializer *initial = fe_parse_initializer(c, &t);
    s->type = t;
    if (!c->parse.block) {
        s->initial = initial;
        return fe_use(c, s);
    }
    /* It lives as long as the block, however deep in an expression it is. */
    s->assigned = s->address_taken = true;
    fe_add_statement(c, c->parse.block, (stmt){.kind = S_DECLARE, .at = s->at, .symbol = s});
    return fe_node(c, (expr){.kind = E_LITERAL, .type = t, .symbol = s, .initial = initial, .has_effects = true});
}

static bool at_parenthesized_type(front *c)
{
    return c->at->kind == '(' && fe_starts_type(c, c->at + 1);
}

/* `lengths` takes the declarations that a variable-length array needs. */
static const type *parse_parenthesized_type(front *c, stmt_list *lengths)
{
    stmt_list *outer = c->parse.lengths;
    c->parse.lengths = lengths;
    fe_expect(c, '(');
    const type *t = fe_parse_type_name(c);
    fe_expect(c, ')');
    c->parse.lengths = outer;
    return t;
}

static expr *after_lengths(front *c, stmt_list lengths, expr *e)
{
    if (lengths.count == 0)
        return e;
    return block_expression(c, fe_add_statement(c, NULL, (stmt){.kind = S_BLOCK, .at = e->at, .items = lengths}), e);
}

static expr *parse_cast(front *c)
{
    stmt_list lengths = {0};
    const type *t = parse_parenthesized_type(c, &lengths);
    if (c->at->kind == '{')
        return parse_postfix(c, parse_compound_literal(c, t));
    expr *operand = parse_unary(c);
    expr *e = fe_cast(c, operand, t);
    if (e->kind == E_CONSTANT)
        e = fe_constant(c, fe_unqualified(c, t), e->constant);
    else if (e == operand &&
             e->kind != E_LONG_DOUBLE) /* even a cast that changes nothing ends a bit-field's narrowness */
        e = fe_node(c, (expr){.kind = E_CONVERT, .type = fe_unqualified(c, t), .a = e});
    return after_lengths(c, lengths, e);
}

static expr *parse_measure(front *c, int keyword)
{
    stmt_list lengths = {0};
    expr *operand = NULL;
    const bool of_type = at_parenthesized_type(c) && fe_skip(c->at)->kind != '{';
    const type *t = of_type ? parse_parenthesized_type(c, &lengths) : (operand = parse_unary(c))->type;
    if (keyword == K_ALIGNOF && operand && (operand->kind == E_SYMBOL || operand->kind == E_MEMBER))
        fe_decline(c, "asks for the alignment of a variable");
    if (keyword == K_ALIGNOF)
        return fe_integer(c, TYPE_ULONG, (int64_t)fe_alignment(c, t));
    expr *size = fe_size_of(c, t);
    if (!t->sized_at_run_time)
        return size;
    return operand ? fe_binary(c, size->at, ',', operand, size) : after_lengths(c, lengths, size);
}

static expr *parse_prefixed(front *c)
{
    const token *at = c->at;
    switch (c->at++->kind) {
    case K_EXTENSION:
        return parse_unary(c);
    case T_INCREMENT:
    case T_DECREMENT:
        return increment(c, at, parse_unary(c));
    case '&':
        return fe_address_of(c, parse_unary(c));
    case '*':
        return fe_dereference(c, parse_unary(c));
    case '+':
    case '-':
    case '~':
    case '!':
    case K_REAL:
    case K_IMAG:
        return fe_unary(c, at->kind, parse_unary(c));
    case K_SIZEOF:
    case K_ALIGNOF:
        return parse_measure(c, at->kind);
    case T_AND:
        fe_decline(c, "takes the address of a label");
    default:
        c->at = at;
        return at_parenthesized_type(c) ? parse_cast(c) : parse_postfix(c, parse_primary(c));
    }
}

static expr *parse_unary(front *c)
{
    fe_descend(c);
    expr *e = parse_prefixed(c);
    fe_ascend(c);
    return e;
}

/* 0 for what is no binary operator. */
static int precedence(int kind)
{
    switch (kind) {
        // clang-format off
    case T_OR: return 1;
    case T_AND: return 2;
    case '|': return 3;
    case '^': return 4;
    case '&': return 5;
    case T_EQ: case T_NE: return 6;
    case '<': case '>': case T_LE: case T_GE: return 7;
    case T_SHL: case T_SHR: return 8;
    case '+': case '-': return 9;
    case '*': case '/': case '%': return 10;
    default: return 0;
        // clang-format on
    }
}

static expr *parse_binary(front *c, int above)
{
    expr *e = parse_unary(c);
    for (int level; (level = precedence(c->at->kind)) > above;) {
        const token *at = c->at++;
        fe_descend(c);
        e = fe_binary(c, at, at->kind, e, parse_binary(c, level));
        fe_ascend(c);
    }
    return e;
}

expr *fe_parse_conditional(front *c)
{
    expr *e = parse_binary(c, 0);
    if (!fe_accept(c, '?'))
        return e;
    fe_descend(c);
    expr *yes = c->at->kind == ':' ? NULL : fe_parse_expression(c);
    fe_expect(c, ':');
    expr *no = fe_parse_conditional(c);
    e = yes ? fe_choice(c, e, yes, no) : fe_unless_zero(c, e, no);
    fe_ascend(c);
    return e;
}

expr *fe_parse_assignment(front *c)
{
    expr *e = fe_parse_conditional(c);
    const token *at = c->at;
    if (!fe_accept(c, '=') && !fe_accept(c, T_UPDATE))
        return e;
    fe_descend(c);
    e = fe_assignment(c, at, at->detail, e, fe_parse_assignment(c));
    fe_ascend(c);
    return e;
}

expr *fe_parse_expression(front *c)
{
    expr *e = fe_parse_assignment(c);
    for (const token *at = c->at; fe_accept(c, ','); at = c->at)
        e = fe_binary(c, at, ',', e, fe_parse_assignment(c));
    return e;
}

int64_t fe_parse_integer(front *c)
{
    int64_t value;
    if (!fe_integer_value(fe_parse_conditional(c), &value))
        fe_decline(c, "a constant integer is needed here");
    return value;
}
