/* The grammar of statements. A label is an item of its own, before the statement that it marks. */
#include "compile/front/parse.h"

#include <string.h>

stmt *fe_add_statement(front *c, stmt_list *items, stmt shape)
{
    shape.end = c->at;
    shape.end_label = c->parse.labels;
    fe_spend(c, 4);
    stmt *s = hl_heap_copy(c->heap, &shape, sizeof shape);
    if (items)
        HL_PUSH(c->heap, *items, s);
    HL_PUSH(c->heap, c->parse.finished, s);
    return s;
}

stmt *fe_unwrapped(const stmt *s)
{
    while (s->kind == S_BLOCK && s->items.count == 1)
        s = s->items.at[0];
    return (stmt *)s;
}

static stmt start(const front *c, stmt_kind kind)
{
    return (stmt){.kind = kind, .at = c->at, .first_label = c->parse.labels};
}

/* ---- Labels ---- */

static label *named_label(front *c)
{
    name *n = fe_expect(c, T_NAME)->name;
    if (!n->label || n->label->function != c->parse.function) {
        n->label = HL_NEW(c->heap, label, 1);
        n->label->function = c->parse.function;
    }
    return n->label;
}

static label *parse_case(front *c)
{
    stmt *owner = c->parse.in_switch;
    if (!owner)
        fe_unexpected(c);
    label *l = HL_NEW(c->heap, label, 1);
    *l = (label){.is_case = true, .first_jump = owner->at, .last_jump = owner->at};
    if (c->at++->kind == K_CASE) {
        l->low = l->high = fe_cast(c, fe_integer(c, TYPE_LONG, fe_parse_integer(c)), owner->value->type);
        if (fe_accept(c, T_ELLIPSIS))
            l->high = fe_cast(c, fe_integer(c, TYPE_LONG, fe_parse_integer(c)), owner->value->type);
    }
    HL_PUSH(c->heap, owner->cases, l);
    return l;
}

static stmt parse_label(front *c)
{
    stmt s = start(c, S_LABEL);
    s.label = c->at->kind == T_NAME ? named_label(c) : parse_case(c);
    if (s.label->at)
        fe_decline(c, "a label is defined twice");
    s.label->at = s.at;
    s.label->number = c->parse.labels++;
    fe_expect(c, ':');
    return s;
}

static void include_jumps(stmt *s, const token *first, const token *last)
{
    if (first && (!s->first_jump || first < s->first_jump))
        s->first_jump = first;
    if (last && (!s->last_jump || last > s->last_jump))
        s->last_jump = last;
}

/* Once every `goto` has been seen, finds the statements that are entered other than at their start. */
static void find_entries(front *c)
{
    for (size_t i = 0; i < c->parse.finished.count; i++) {
        stmt *s = c->parse.finished.at[i];
        if (s->kind == S_GOTO && !s->label->at) {
            c->at = s->at;
            fe_decline(c, "jumps to a label that is not defined");
        }
        if (s->kind == S_LABEL)
            include_jumps(s, s->label->first_jump, s->label->last_jump);
        for (size_t k = 0; k < s->items.count; k++)
            include_jumps(s, s->items.at[k]->first_jump, s->items.at[k]->last_jump);
        if (s->body)
            include_jumps(s, s->body->first_jump, s->body->last_jump);
        if (s->otherwise)
            include_jumps(s, s->otherwise->first_jump, s->otherwise->last_jump);
        s->entered = s->first_jump && (s->first_jump < s->at || s->last_jump >= s->end);
    }
}

/* ---- Statements ---- */

static expr *parse_parenthesized(front *c)
{
    fe_expect(c, '(');
    expr *e = fe_parse_expression(c);
    fe_expect(c, ')');
    return e;
}

static bool at_declaration(front *c)
{
    const token *t = c->at;
    while (t->kind == K_EXTENSION)
        t++;
    return fe_starts_type(c, t);
}

static void parse_simple(front *c, stmt_list *items)
{
    stmt s = start(c, S_EXPRESSION);
    if (at_declaration(c)) {
        fe_parse_local_declaration(c, items);
    } else if (!fe_accept(c, ';')) {
        s.value = fe_parse_expression(c);
        fe_expect(c, ';');
        fe_add_statement(c, items, s);
    }
}

/* The variable that the first clause of a `for` just assigns, or NULL. */
static symbol *counter_of(const stmt *loop)
{
    const expr *e = loop->items.count == 1 ? loop->items.at[0]->value : NULL;
    return e && e->kind == E_ASSIGN && !e->op && e->a->kind == E_SYMBOL ? e->a->symbol : NULL;
}

static void parse_for(front *c, stmt *s)
{
    fe_open_scope(c);
    fe_expect(c, '(');
    parse_simple(c, &s->items);
    symbol *counter = counter_of(s);
    if (counter)
        counter->other_uses -= counter->counting_loops++ == 0;
    if (c->at->kind != ';')
        s->value = fe_condition(c, fe_parse_expression(c));
    fe_expect(c, ';');
    if (c->at->kind != ')')
        s->step = fe_parse_expression(c);
    fe_expect(c, ')');
    s->body = fe_parse_substatement(c);
    if (counter)
        counter->counting_loops--;
    fe_close_scope(c);
}

static void parse_switch(front *c, stmt *s)
{
    stmt *outer = c->parse.in_switch;
    s->value = fe_promote(c, parse_parenthesized(c));
    if (!fe_is_integer(s->value->type))
        fe_decline(c, "a switch needs an integer");
    c->parse.in_switch = s;
    s->body = fe_parse_substatement(c);
    c->parse.in_switch = outer;
}

static void parse_goto(front *c, stmt *s)
{
    if (c->at->kind == '*')
        fe_decline(c, "uses a computed goto");
    s->label = named_label(c);
    if (!s->label->first_jump)
        s->label->first_jump = s->at;
    s->label->last_jump = s->at;
}

static void parse_return(front *c, stmt *s)
{
    c->parse.function->returns++;
    if (c->at->kind != ';')
        s->value = fe_cast(c, fe_parse_expression(c), c->parse.function->type->base);
}

static stmt parse_keyword_statement(front *c)
{
    stmt s = start(c, S_LOOP);
    switch (c->at++->kind) {
    case K_IF:
        s.kind = S_IF;
        s.value = fe_condition(c, parse_parenthesized(c));
        s.body = fe_parse_substatement(c);
        s.otherwise = fe_accept(c, K_ELSE) ? fe_parse_substatement(c) : NULL;
        return s;
    case K_SWITCH:
        s.kind = S_SWITCH;
        parse_switch(c, &s);
        return s;
    case K_FOR:
        parse_for(c, &s);
        return s;
    case K_WHILE:
        s.value = fe_condition(c, parse_parenthesized(c));
        s.body = fe_parse_substatement(c);
        return s;
    case K_DO:
        s.tests_last = true;
        s.body = fe_parse_substatement(c);
        fe_expect(c, K_WHILE);
        s.value = fe_condition(c, parse_parenthesized(c));
        break;
    case K_GOTO:
        s.kind = S_GOTO;
        parse_goto(c, &s);
        break;
    case K_RETURN:
        s.kind = S_RETURN;
        parse_return(c, &s);
        break;
    default:
        s.kind = s.at->kind == K_BREAK ? S_BREAK : S_CONTINUE;
    }
    fe_expect(c, ';');
    return s;
}

/* False if what it read only marks the statement that follows. */
static bool parse_item(front *c, stmt_list *items)
{
    switch (c->at->kind == T_NAME && c->at[1].kind == ':' ? K_CASE : c->at->kind) {
    case K_CASE:
    case K_DEFAULT:
        fe_add_statement(c, items, parse_label(c));
        return false;
    case T_PRAGMA:
        return fe_add_statement(c, items, fe_parse_directive(c))->body != NULL;
    case '{':
        HL_PUSH(c->heap, *items, fe_parse_block(c));
        return true;
    case K_STATIC_ASSERT:
        c->at++;
        fe_parse_static_assert(c);
        return true;
    case K_ASM:
        fe_decline(c, "uses inline assembly");
    case K_IF:
    case K_SWITCH:
    case K_FOR:
    case K_WHILE:
    case K_DO:
    case K_GOTO:
    case K_RETURN:
    case K_BREAK:
    case K_CONTINUE:
        fe_add_statement(c, items, parse_keyword_statement(c));
        return true;
    default:
        parse_simple(c, items);
        return true;
    }
}

static stmt *parse_items(front *c, bool braced)
{
    stmt block = start(c, S_BLOCK);
    stmt_list *outer_block = c->parse.block, *outer_lengths = c->parse.lengths;
    c->parse.block = c->parse.lengths = &block.items;
    fe_descend(c);
    fe_open_scope(c);
    if (braced)
        fe_expect(c, '{');
    for (bool done = false; braced ? !fe_accept(c, '}') : !done;)
        done = parse_item(c, &block.items);
    fe_close_scope(c);
    fe_ascend(c);
    c->parse.block = outer_block;
    c->parse.lengths = outer_lengths;
    return fe_add_statement(c, NULL, block);
}

stmt *fe_parse_block(front *c)
{
    return parse_items(c, true);
}

stmt *fe_parse_substatement(front *c)
{
    return parse_items(c, c->at->kind == '{');
}

void fe_parse_body(front *c, symbol *function)
{
    const prototype *p = function->type->prototype;
    c->parse.function = function;
    fe_open_scope(c);
    for (size_t i = 0; i < p->params.count; i++)
        if (p->params.at[i]->name)
            fe_declare_name(c, p->params.at[i]->at->name, p->params.at[i]);
    function->body = fe_parse_block(c);
    fe_close_scope(c);
    find_entries(c);
}
