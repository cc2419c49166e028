/* Lowering statements. */
#include "compile/front/lower.h"

/* A block with a local of this size ends in the IR too, so that the memory can be used again. */
enum { LARGE_LOCAL_BYTES = 4096 };

bool fe_has_large_locals(front *c, const stmt *block)
{
    for (size_t i = 0; i < block->items.count; i++) {
        const type *t = block->items.at[i]->kind == S_DECLARE ? block->items.at[i]->symbol->type : NULL;
        if (t && fe_is_aggregate(t) && (t->sized_at_run_time || fe_size(c, t) >= LARGE_LOCAL_BYTES))
            return true;
    }
    return false;
}

void fe_lower_run(front *c, stmt *const *items, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fe_lower(c, items[i]);
}

void fe_predeclare_survivors(front *c, stmt *const *items, size_t count)
{
    fe_spend(c, count);
    for (size_t i = 0; i < count; i++) {
        symbol *s = items[i]->kind == S_DECLARE ? items[i]->symbol : NULL;
        const bool is_length = s && !s->name && !s->address_taken;
        if (s && (is_length || s->address_taken || (s->last_use && s->last_use >= items[count - 1]->end)))
            fe_predeclare(c, s);
    }
}

static void lower_if(front *c, const stmt *s)
{
    if (s->body->entered || (s->otherwise && s->otherwise->entered)) {
        fe_lower_by_search(c, (stmt *const *)&s, 1);
        return;
    }
    if (s->otherwise && !fe_is_branching(s->value)) {
        const ir_expr *test = fe_test(c, s->value);
        if (test->op == IR_CONSTANT) {
            fe_lower(c, test->bits ? s->body : s->otherwise);
            return;
        }
        ir_stmt *choice = fe_emit(c, (ir_stmt){.kind = IR_IF, .value = test});
        ir_list *outer = fe_divert(c, &choice->body);
        fe_lower_items(c, s->body->items);
        fe_divert(c, &choice->otherwise);
        fe_lower_items(c, s->otherwise->items);
        fe_divert(c, outer);
        return;
    }
    jump done;
    fe_open(c, &done, IR_BLOCK);
    const bool possible = fe_enter(c, s->value), certain = possible && c->out->list == &done.target->body;
    if (possible)
        fe_lower_items(c, s->body->items);
    if (s->otherwise && !certain) {
        if (possible)
            fe_jump(c, &done);
        fe_divert(c, &done.target->body);
        fe_lower_items(c, s->otherwise->items);
    }
    fe_close(c, &done);
}

/* ---- switch ---- */

const ir_expr *fe_case_matches(front *c, const label *l, const ir_expr *selector)
{
    if (l->low == l->high)
        return ir_binary(c->f, IR_EQ, selector, l->low->constant);
    return ir_binary(c->f, IR_AND, ir_binary(c->f, IR_LE, l->low->constant, selector),
                     ir_binary(c->f, IR_LE, selector, l->high->constant));
}

static const ir_expr *either(front *c, const ir_expr *so_far, const ir_expr *test)
{
    return so_far ? fe_hold(c, ir_binary(c->f, IR_OR, so_far, test)) : test;
}

static const ir_expr *no_case_matches(front *c, const stmt *s, const ir_expr *selector)
{
    const ir_expr *any = ir_int(c->f, IR_I32, 0);
    for (size_t i = 0; i < s->cases.count; i++)
        if (s->cases.at[i]->low)
            any = either(c, any, fe_case_matches(c, s->cases.at[i], selector));
    return ir_is_zero(c->f, any);
}

static bool is_case(const stmt *s)
{
    return s->kind == S_LABEL && s->label->is_case;
}

static bool has_plain_cases(const stmt *s)
{
    for (size_t i = 0; i < s->body->items.count; i++)
        if (s->body->items.at[i]->entered && !is_case(s->body->items.at[i]))
            return false;
    return true;
}

static void skip_declarations(stmt *const *items, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (items[i]->kind == S_DECLARE)
            items[i]->symbol->predeclared = false;
}

/* The statements after each group of labels run if one of those matches, or if the ones before ran and fell through. */
static void lower_cases(front *c, const stmt *s, const ir_expr *selector)
{
    stmt *const *items = s->body->items.at;
    const size_t count = s->body->items.count;
    const ir_expr *runs = NULL;
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t code = first;
        while (code < count && is_case(items[code]))
            code++;
        for (end = code; end < count && !is_case(items[end]);)
            end++;
        for (size_t i = first; i < code; i++) {
            const label *l = items[i]->label;
            if (!l->low && end == count) { /* a last `default` takes all that gets this far */
                runs = ir_int(c->f, IR_I32, 1);
                break;
            }
            runs = either(c, runs, l->low ? fe_case_matches(c, l, selector) : no_case_matches(c, s, selector));
        }
        if (end < count)
            fe_predeclare_survivors(c, items + code, end - code);
        if (!runs || (runs->op == IR_CONSTANT && !runs->bits)) {
            skip_declarations(items + code, end - code);
            continue;
        }
        ir_list *outer = fe_divert_if(c, runs);
        fe_lower_run(c, items + code, end - code);
        const ir_list *ran = fe_divert(c, outer);
        if (ran->last && ran->last->kind == IR_EXIT)
            runs = NULL;
    }
}

static void lower_switch(front *c, const stmt *s)
{
    fe_spend(c, s->body->items.count);
    if (!has_plain_cases(s)) {
        fe_lower_by_search(c, (stmt *const *)&s, 1);
        return;
    }
    const ir_expr *selector = fe_hold(c, fe_evaluate(c, s->value).real);
    jump breaking, *outer = c->out->frame->breaking;
    fe_open(c, &breaking, IR_BLOCK);
    c->out->frame->breaking = &breaking;
    lower_cases(c, s, selector);
    c->out->frame->breaking = outer;
    fe_close(c, &breaking);
}

/* ---- Any statement ---- */

static void lower_return(front *c, const stmt *s)
{
    frame *here = c->out->frame;
    if (s->value && here->result.type) {
        location result = here->result;
        result.place = fe_place(c->at);
        fe_store(c, result, fe_evaluate(c, s->value));
    } else if (s->value) {
        fe_discard(c, s->value);
    }
    here->departures++;
    if (s != here->last || c->out->list != &here->returning->target->body)
        fe_jump(c, here->returning);
}

static void lower_block(front *c, const stmt *s)
{
    jump scope;
    fe_open(c, &scope, IR_BLOCK);
    scope.used = fe_has_large_locals(c, s);
    fe_lower_items(c, s->items);
    fe_close(c, &scope);
}

void fe_lower(front *c, const stmt *s)
{
    fe_descend(c);
    fe_move_to(c, s->at);
    switch (s->kind) {
    case S_EXPRESSION:
        fe_discard(c, s->value);
        break;
    case S_DECLARE:
        fe_lower_declaration(c, s->symbol);
        break;
    case S_BLOCK:
        lower_block(c, s);
        break;
    case S_IF:
        lower_if(c, s);
        break;
    case S_LOOP:
        fe_lower_loop(c, s, NULL);
        break;
    case S_SWITCH:
        lower_switch(c, s);
        break;
    case S_LABEL:
        break;
    case S_GOTO:
        fe_lower_goto(c, s);
        break;
    case S_BREAK:
    case S_CONTINUE:
        fe_jump(c, s->kind == S_BREAK ? c->out->frame->breaking : c->out->frame->continuing);
        break;
    case S_RETURN:
        lower_return(c, s);
        break;
    case S_DIRECTIVE:
        fe_lower_directive(c, s);
        break;
    }
    fe_ascend(c);
}
