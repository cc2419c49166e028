/* `key[i]` written twice is one value, and has to be seen as one: for a test of it to protect its use as a subscript,
 * and for `count[key[i]]++` to read and write one address. */
#include "compile/passes.h"

enum { REMEMBERED = 24 };

/* The latest loads whose values still hold, oldest first. */
typedef struct {
    const ir_stmt *at[REMEMBERED];
    int count;
} loads;

typedef struct {
    ir_function *f;
    ir_set assigned;
    const ir_expr **same_as; /* for each variable, or NULL */
} reuser;

static const ir_expr *earlier_value(void *context, const ir_expr *e)
{
    const reuser *r = context;
    return e->op == IR_VAR && r->same_as[e->var->id] ? r->same_as[e->var->id] : e;
}

static void forget_changed(ir_function *f, loads *known, ir_stmt *stmt)
{
    const unsigned others_run =
        IR_KIND(IR_PARALLEL) | IR_KIND(IR_BARRIER) | IR_KIND(IR_CRITICAL) | IR_KIND(IR_ATOMIC) | IR_KIND(IR_SINGLE);
    if (!known->count || stmt->kind == IR_DECLARE)
        return;
    const ir_effects effects = ir_effects_of(f, ir_only(stmt));
    bool ends_with_barrier = false;
    IR_WALK (f, inner, ir_only(stmt))
        ends_with_barrier |= inner->shared;
    int kept = 0;
    for (int i = 0; i < known->count && !(effects.kinds & others_run) && !ends_with_barrier; i++)
        if (ir_is_invariant(&effects, known->at[i]->value) &&
            !ir_set_meets(&known->at[i]->notes->targets, &effects.written))
            known->at[kept++] = known->at[i];
    known->count = kept;
}

static void reuse_or_remember(const reuser *r, loads *known, ir_stmt *load)
{
    const bool keeps_value = !ir_set_has(&r->assigned, load->var->id);
    for (int i = 0; i < known->count; i++)
        if (ir_same(known->at[i]->value, load->value)) {
            load->value = ir_use(r->f, known->at[i]->var);
            r->same_as[load->var->id] = keeps_value ? load->value : NULL;
            return;
        }
    if (!keeps_value)
        return;
    for (int i = 1; known->count == REMEMBERED && i < REMEMBERED; i++)
        known->at[i - 1] = known->at[i];
    known->count -= known->count == REMEMBERED;
    known->at[known->count++] = load;
}

static void reuse_in(reuser *r, ir_list list, loads known)
{
    IR_EACH (stmt, list) {
        ir_rewrite_stmt(r->f, stmt, earlier_value, r);
        if (stmt->kind == IR_DECLARE && ir_accessed(stmt))
            reuse_or_remember(r, &known, stmt);
        const bool runs_once = stmt->kind == IR_IF || stmt->kind == IR_BLOCK;
        if (!runs_once)
            forget_changed(r->f, &known, stmt);
        if (stmt->body.first || stmt->otherwise.first) {
            reuse_in(r, stmt->body, known);
            reuse_in(r, stmt->otherwise, known);
        }
        if (runs_once)
            forget_changed(r->f, &known, stmt);
    }
}

void ir_reuse_loads(ir_function *f)
{
    reuser r = {f, ir_effects_of(f, f->body).assigned, HL_NEW(f->heap, const ir_expr *, f->vars.count)};
    IR_WALK (f, stmt, f->body)
        for (const ir_reduction *reduction = stmt->reductions; reduction; reduction = reduction->next)
            ir_set_add(f->heap, &r.assigned, reduction->var->id);
    reuse_in(&r, f->body, (loads){0});
}
