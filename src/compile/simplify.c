#include "compile/fold.h"
#include "compile/passes.h"

enum { MOST_ROUNDS = 12 };

typedef struct {
    int uses, definitions;
    bool reduced;
    const ir_list *home;  /* the list that declares it */
    bool fixed;           /* has the one value for the rest of that list */
    const ir_expr *known; /* what stands for it there */
} variable;

typedef struct {
    ir_function *f;
    variable *vars;
    int *object_uses;
    bool changed;
} simplifier;

static const ir_expr *count_use(void *context, const ir_expr *e)
{
    simplifier *s = context;
    if (e->op == IR_VAR)
        s->vars[e->var->id].uses++;
    if (e->op == IR_ADDRESS)
        s->object_uses[e->object->id]++;
    return e;
}

static void take_census(simplifier *s)
{
    ir_function *f = s->f;
    for (size_t i = 0; i < f->vars.count; i++)
        s->vars[i] = (variable){0};
    for (size_t i = 0; i < f->objects.count; i++)
        s->object_uses[i] = 0;
    IR_WALK (f, stmt, f->body) {
        ir_rewrite_stmt(f, stmt, count_use, s);
        if (stmt->var) {
            s->vars[stmt->var->id].definitions += stmt->kind != IR_DECLARE || stmt->value;
            s->vars[stmt->var->id].uses += stmt->kind != IR_DECLARE && stmt->kind != IR_ASSIGN;
        }
        for (const ir_reduction *r = stmt->reductions; r; r = r->next) {
            s->vars[r->var->id].reduced = true;
            s->vars[r->var->id].uses++;
        }
        if (stmt->notes)
            stmt->notes->mark = 0;
        if (stmt->notes && stmt->notes->tile)
            s->vars[stmt->notes->tile->id].uses++;
        if (stmt->kind == IR_EXIT)
            ir_notes_of(f, stmt->target)->mark++;
    }
}

static const ir_expr *propagate(void *context, const ir_expr *e)
{
    simplifier *s = context;
    const ir_expr *simpler = e;
    if (e->op == IR_VAR && s->vars[e->var->id].known)
        simpler = s->vars[e->var->id].known;
    if ((e->op == IR_EQ || e->op == IR_NE) && ir_is_fixed_address(e->operands[0]) && e->operands[1]->op == IR_CONSTANT)
        simpler = ir_int(s->f, IR_I32, e->op == IR_NE);
    s->changed |= simpler != e;
    return simpler;
}

/* Returns whether the statement is still needed. */
static bool simplify_definition(simplifier *s, const ir_list *list, ir_stmt *stmt)
{
    variable *var = &s->vars[stmt->var->id];
    if (stmt->kind == IR_DECLARE)
        var->home = list;
    const ir_expr *value = stmt->value;
    if (value && var->definitions == 1 && var->home == list && !var->reduced) {
        var->fixed = true;
        if (value->op == IR_CONSTANT || ir_is_fixed_address(value) ||
            (value->op == IR_VAR && s->vars[value->var->id].fixed && value->var != stmt->var))
            var->known = value;
    }
    return var->uses > 0;
}

static bool jumps(const ir_stmt *stmt)
{
    return stmt && (stmt->kind == IR_EXIT || stmt->kind == IR_FAIL);
}

/* `if (j < 0) j = 0` as an expression, whose range can be followed. */
static void select_for_if(simplifier *s, ir_stmt *stmt)
{
    const ir_stmt *yes = stmt->body.first, *no = stmt->otherwise.first;
    if (!yes || yes->next || yes->kind != IR_ASSIGN || !ir_is_integer(yes->var->type) || ir_may_fault(yes->value))
        return;
    if (no && (no->next || no->kind != IR_ASSIGN || no->var != yes->var || ir_may_fault(no->value)))
        return;
    if (!no && !ir_mentions(stmt->value, yes->var))
        return; /* it would come to read a variable that it only wrote */
    const ir_expr *value = ir_select(s->f, stmt->value, yes->value, no ? no->value : ir_use(s->f, yes->var));
    *stmt = (ir_stmt){.kind = IR_ASSIGN, .place = stmt->place, .var = yes->var, .value = value};
}

/* `t = a > m ? a : m; m = t` as one statement, which can be seen to be a reduction. */
static void skip_temporary(simplifier *s, const ir_stmt *before, ir_stmt *copy)
{
    if (!before || (before->kind != IR_ASSIGN && before->kind != IR_DECLARE) || !before->value ||
        copy->value->op != IR_VAR || copy->value->var != before->var)
        return;
    const variable *temporary = &s->vars[before->var->id];
    if (temporary->uses != 1 || temporary->definitions != 1 || ir_may_fault(before->value) ||
        ir_mentions(before->value, before->var))
        return;
    copy->value = before->value;
    s->changed = true;
}

static void simplify_list(simplifier *s, ir_list *list, const ir_stmt *falls_out_of);

/* Adds what is left of one statement to `list`. `falls_out_of` is the block that ends when this statement does. */
static bool simplify_stmt(simplifier *s, ir_list *list, ir_stmt *stmt, const ir_stmt *falls_out_of)
{
    ir_rewrite_stmt(s->f, stmt, propagate, s);
    const ir_stmt *ends_with_body = stmt->kind == IR_BLOCK ? stmt : stmt->kind == IR_IF ? falls_out_of : NULL;
    simplify_list(s, &stmt->body, ends_with_body);
    simplify_list(s, &stmt->otherwise, ends_with_body);
    switch (stmt->kind) {
    case IR_ASSIGN:
        skip_temporary(s, list->last, stmt);
        return simplify_definition(s, list, stmt);
    case IR_DECLARE:
        return simplify_definition(s, list, stmt);
    case IR_ALLOCATE:
        return s->object_uses[stmt->object->id] > 0;
    case IR_EXIT:
        return stmt->target != falls_out_of;
    case IR_BLOCK:
        if (stmt->notes && stmt->notes->mark)
            return true;
        ir_splice(list, stmt->body);
        return false;
    case IR_IF:
        if (stmt->value->op == IR_CONSTANT) {
            ir_splice(list, stmt->value->bits ? stmt->body : stmt->otherwise);
            return false;
        }
        if (!stmt->body.first && !stmt->otherwise.first)
            return false;
        select_for_if(s, stmt);
        return true;
    default:
        return true;
    }
}

static void simplify_list(simplifier *s, ir_list *list, const ir_stmt *falls_out_of)
{
    IR_TAKE (stmt, list) {
        if (!jumps(list->last) && simplify_stmt(s, list, stmt, stmt_next ? NULL : falls_out_of))
            ir_link(list, stmt);
        else
            s->changed = true;
    }
}

void ir_simplify(ir_function *f)
{
    simplifier s = {f, HL_NEW(f->heap, variable, f->vars.count), HL_NEW(f->heap, int, f->objects.count), true};
    for (int round = 0; s.changed && round < MOST_ROUNDS; round++) {
        s.changed = false;
        take_census(&s);
        simplify_list(&s, &f->body, NULL);
    }
}
