/* `omp atomic`: finding the object that a statement updates, and lowering the update as a formula of its old value. */
#include "compile/fold.h"
#include "compile/front/lower.h"
#include "compile/front/parse.h"

static bool same(front *c, const expr *a, const expr *b)
{
    if (!a || !b)
        return a == b;
    if (a->kind != b->kind || a->op != b->op || a->type->kind != b->type->kind || a->kind == E_BLOCK ||
        a->kind == E_LITERAL || a->kind == E_STRING || (a->kind == E_SYMBOL && a->symbol != b->symbol) ||
        (a->kind == E_MEMBER && a->member != b->member) ||
        (a->kind == E_CONSTANT && a->constant->bits != b->constant->bits) ||
        (a->kind == E_CALL && a->argument_count != b->argument_count))
        return false;
    fe_descend(c);
    bool equal = same(c, a->a, b->a) && same(c, a->b, b->b) && same(c, a->c, b->c);
    for (size_t i = 0; equal && a->kind == E_CALL && i < a->argument_count; i++)
        equal = same(c, a->arguments[i], b->arguments[i]);
    fe_ascend(c);
    return equal;
}

/* ---- Matching ---- */

static expr *assignment_in(const stmt *s)
{
    s = fe_unwrapped(s);
    return s->kind == S_EXPRESSION && s->value->kind == E_ASSIGN ? s->value : NULL;
}

static bool match_update(const stmt *s, atomic_form *form)
{
    s = fe_unwrapped(s);
    const bool is_conditional = s->kind == S_IF && !s->otherwise;
    form->condition = is_conditional ? s->value : NULL;
    form->update = assignment_in(is_conditional ? s->body : s);
    form->target = form->update ? form->update->a : NULL;
    return form->update != NULL;
}

static bool match_capture(const stmt *s, atomic_form *form)
{
    form->capture = assignment_in(s);
    form->captured = form->capture && !form->capture->op ? fe_unconverted(form->capture->c) : NULL;
    return form->captured != NULL;
}

static bool match_form(front *c, const directive *d, const stmt *s, atomic_form *form)
{
    if (d->reads) {
        form->captures_old = true;
        form->target = match_capture(s, form) ? form->captured : NULL;
        return form->target != NULL;
    }
    if (!d->captures)
        return match_update(s, form);
    if (s->kind != S_BLOCK) {
        if (!match_capture(s, form) || form->captured->kind != E_ASSIGN)
            return false;
        form->update = form->captured;
        form->target = form->update->a;
        form->captures_old = form->update->yields_old;
        return true;
    }
    for (int capture = 0; s->items.count == 2 && capture < 2; capture++) {
        form->captures_old = capture == 0;
        if (match_capture(s->items.at[capture], form) && match_update(s->items.at[1 - capture], form) &&
            same(c, form->captured, form->target))
            return true;
    }
    return false;
}

void fe_match_atomic(front *c, directive *d, const stmt *body)
{
    const token *after = c->at;
    c->at = d->at;
    if (!match_form(c, d, fe_unwrapped(body), &d->atomic))
        fe_decline(c, "cannot follow this form of `atomic`");
    const type *t = d->atomic.target->type;
    if (!fe_is_real(t) || (t->qualifiers & ~(unsigned)IS_CONST) ||
        (d->atomic.target->kind == E_MEMBER && d->atomic.target->member->is_bit_field))
        d->serial = "an `atomic` of this type runs on one thread";
    else
        fe_address_of(c, d->atomic.target);
    c->at = after;
}

/* ---- Lowering ---- */

typedef struct substitution {
    const expr *target; /* NULL if the new value is not to be made from the old */
    value old;
    HL_LIST(expr *) given;
} substitution;

static bool reads_target(front *c, const substitution *s, const expr *e)
{
    if (!e || e->kind == E_CALL || e->kind == E_DEREFERENCE || e->kind == E_ADDRESS || e->kind == E_MEMBER ||
        e->kind == E_ASSIGN)
        return e && same(c, e, s->target);
    fe_descend(c);
    const bool found =
        same(c, e, s->target) || reads_target(c, s, e->a) || reads_target(c, s, e->b) || reads_target(c, s, e->c);
    fe_ascend(c);
    return found;
}

static void give(front *c, substitution *s, expr *e, value v)
{
    e->given = hl_heap_copy(c->heap, &v, sizeof v);
    HL_PUSH(c->heap, s->given, e);
}

/* Computes, now, every part of `e` that does not depend on the target. */
static void prepare(front *c, substitution *s, expr *e)
{
    if (!e)
        return;
    fe_descend(c);
    if (same(c, e, s->target)) {
        give(c, s, e, s->old);
    } else if (!reads_target(c, s, e)) {
        give(c, s, e, fe_hold_value(c, fe_evaluate(c, e)));
    } else {
        prepare(c, s, e->a);
        prepare(c, s, e->b);
        prepare(c, s, e->c);
    }
    fe_ascend(c);
}

static const ir_expr *new_value(front *c, const directive *d, substitution *s)
{
    expr *update = d->atomic.update;
    if (d->writes)
        s->target = NULL;
    prepare(c, s, d->atomic.condition);
    if (update->op) {
        give(c, s, update->operand, fe_hold_value(c, fe_evaluate(c, update->c)));
        give(c, s, update->old, s->old);
    } else {
        prepare(c, s, update->c);
    }
    ir_list code = {0};
    ir_list *outer = fe_divert(c, &code);
    const ir_expr *formula = fe_evaluate(c, update->op ? update->b : update->c).real;
    if (d->atomic.condition)
        formula = ir_select(c->f, fe_test(c, d->atomic.condition), formula, s->old.real);
    fe_divert(c, outer);
    if (code.first)
        fe_decline(c, "cannot follow this form of `atomic`");
    return formula;
}

void fe_lower_atomic(front *c, const directive *d)
{
    const atomic_form *form = &d->atomic;
    const type *t = form->target->type;
    fe_move_to(c, form->target->at);
    const location target = fe_locate(c, form->target);
    if (!target.address)
        fe_decline(c, "cannot follow this form of `atomic`");
    const ir_expr *address = fe_without_loads(c, target.address);
    if (form->update && form->update->c->has_effects)
        address = fe_hold(c, address);
    ir_var *old = fe_declare(c, fe_ir_type(c, t), NULL, NULL);
    substitution s = {.target = form->target, .old = {t, ir_use(c->f, old)}};
    const ir_expr *formula = form->update ? new_value(c, d, &s) : NULL;
    fe_emit(c, (ir_stmt){.kind = IR_ATOMIC, .var = old, .address = address, .value = formula});
    if (form->capture) {
        give(c, &s, form->captured, form->captures_old ? s.old : (value){t, formula});
        fe_discard(c, form->capture);
    }
    for (size_t i = 0; i < s.given.count; i++)
        s.given.at[i]->given = NULL;
}
