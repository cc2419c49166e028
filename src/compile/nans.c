/* Every complex product ends with a branch that recovers infinities from NaNs, and no loop with it is vectorised. NaNs
 * are rare, so a loop runs without such branches, and in its original form only if one would have been taken. */
#include "compile/lower.h"

#define PURE (IR_KIND(IR_DECLARE) | IR_KIND(IR_ASSIGN) | IR_KIND(IR_IF))

static bool tests_for_nans(const ir_expr *e)
{
    if (e->op == IR_AND)
        return tests_for_nans(e->operands[0]) && tests_for_nans(e->operands[1]);
    return e->op == IR_NE && ir_is_float(e->operands[0]->type) && ir_same(e->operands[0], e->operands[1]);
}

static bool is_recovery(ir_function *f, const ir_stmt *stmt)
{
    return stmt->kind == IR_IF && !stmt->otherwise.first && stmt->value->op == IR_AND && tests_for_nans(stmt->value) &&
           !ir_contains(f, stmt->body, ~PURE);
}

static bool has_recovery(ir_function *f, ir_list list)
{
    IR_WALK (f, stmt, list)
        if (is_recovery(f, stmt))
            return true;
    return false;
}

static bool depends_on_floats(const ir_expr *e)
{
    for (int i = 0; i < e->count; i++)
        if (depends_on_floats(e->operands[i]))
            return true;
    return ir_is_float(e->type);
}

/* Whether the path and the addresses are the same whatever the floats are, so that a wrong run does no harm. */
static bool floats_steer_nothing(ir_function *f, ir_list list)
{
    IR_EACH (stmt, list) {
        if (is_recovery(f, stmt))
            continue;
        IR_FIELDS (field, stmt)
            if (!ir_is_float((*field)->type) && depends_on_floats(*field))
                return false;
        if (!floats_steer_nothing(f, stmt->body) || !floats_steer_nothing(f, stmt->otherwise))
            return false;
    }
    return true;
}

/* Each loop has its own `clean`, which to the loops inside it is a reduction. */
static void drop_recoveries(ir_function *f, ir_list *list, ir_var *clean)
{
    IR_TAKE (stmt, list) {
        if (is_recovery(f, stmt)) {
            if (clean)
                ir_assign(f, list, clean, ir_binary(f, IR_AND, ir_use(f, clean), ir_is_zero(f, stmt->value)),
                          stmt->place);
            continue;
        }
        ir_list start = {0};
        const bool counts = clean && stmt->kind == IR_FOR && has_recovery(f, stmt->body);
        ir_var *own = counts && ir_contains(f, stmt->body, IR_LOOPS)
                          ? ir_declare(f, &start, ir_int(f, IR_I32, 1), stmt->place)
                          : clean;
        if (counts)
            ir_add_reduction(f, &ir_notes_of(f, stmt)->foldable, (ir_reduction){IR_BIT_AND, clean, IR_I32});
        drop_recoveries(f, &stmt->body, own);
        drop_recoveries(f, &stmt->otherwise, clean);
        ir_splice(&start, stmt->body);
        stmt->body = start;
        if (own != clean)
            ir_assign(f, &stmt->body, clean, ir_binary(f, IR_AND, ir_use(f, clean), ir_use(f, own)), stmt->place);
        ir_link(list, stmt);
    }
}

/* Runs `trial` for its verdict, and returns the test whose body follows a failed one, with the variables restored. */
static ir_stmt *try_first(ir_function *f, ir_list *list, ir_list trial, bool keep_results)
{
    const ir_place place = trial.first->place;
    const ir_effects effects = ir_effects_of(f, trial);
    ir_list restore = {0};
    IR_MEMBERS (id, effects.assigned)
        if (ir_assigns_outside(&effects, id))
            ir_assign(f, &restore, f->vars.at[id], ir_hold(f, list, ir_use(f, f->vars.at[id]), place), place);
    ir_var *clean = ir_declare(f, list, ir_int(f, IR_I32, 1), place);
    drop_recoveries(f, &trial, clean);
    ir_splice(list, trial);
    if (!keep_results)
        ir_splice(list, restore);
    ir_stmt *failed = ir_if(f, list, ir_is_zero(f, ir_use(f, clean)), place);
    failed->body = keep_results ? restore : (ir_list){0};
    return failed;
}

/* A copy of an independent loop up to its last recovery, if nothing is stored before that. */
static ir_list probe_of(ir_function *f, ir_stmt *loop)
{
    if (!loop->notes || !loop->notes->independent || ir_contains(f, loop->body, IR_LOOPS))
        return (ir_list){0};
    const ir_list probe = ir_clone(f, ir_only(loop));
    ir_list *body = &probe.first->body;
    IR_EACH (stmt, *body)
        body->last = has_recovery(f, ir_only(stmt)) ? stmt : body->last;
    body->last->next = NULL;
    return ir_contains(f, *body, ~PURE) ? (ir_list){0} : probe;
}

static ir_stmt *as_rare(ir_function *f, ir_stmt *loop)
{
    IR_WALK (f, stmt, ir_only(loop))
        if (stmt->notes)
            stmt->notes->independent = false;
    return loop;
}

static void skip_in(ir_function *f, ir_list *list)
{
    IR_TAKE (stmt, list) {
        const bool applies = stmt->kind == IR_FOR && has_recovery(f, stmt->body);
        const ir_effects effects = applies ? ir_effects_of(f, ir_only(stmt)) : (ir_effects){0};
        const unsigned repeatable = PURE | IR_KIND(IR_FOR) | IR_KIND(IR_STORE) | IR_KIND(IR_BLOCK);
        if (applies && !(effects.kinds & ~repeatable) && !ir_set_meets(&effects.read, &effects.written) &&
            floats_steer_nothing(f, ir_only(stmt))) {
            ir_stmt *failed = try_first(f, list, ir_clone(f, ir_only(stmt)), true);
            ir_link(&failed->body, as_rare(f, stmt));
            continue;
        }
        const ir_list probe = applies && floats_steer_nothing(f, ir_only(stmt)) ? probe_of(f, stmt) : (ir_list){0};
        if (probe.first) {
            ir_stmt *failed = try_first(f, list, probe, false);
            failed->otherwise = ir_clone(f, ir_only(stmt));
            drop_recoveries(f, &failed->otherwise, NULL);
            ir_link(&failed->body, as_rare(f, stmt));
            continue;
        }
        skip_in(f, &stmt->body);
        skip_in(f, &stmt->otherwise);
        ir_link(list, stmt);
    }
}

void ir_skip_nan_recovery(ir_lowering *l)
{
    if (has_recovery(l->f, l->f->body))
        skip_in(l->f, &l->f->body);
}
