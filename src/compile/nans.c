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

/* A branch on NaNs that does nothing but change floats. */
static bool is_recovery(ir_function *f, const ir_stmt *stmt)
{
    if (stmt->kind != IR_IF || stmt->otherwise.first || stmt->value->op != IR_AND || !tests_for_nans(stmt->value))
        return false;
    const ir_effects effects = ir_effects_of(f, stmt->body);
    IR_MEMBERS (id, effects.assigned)
        if (ir_assigns_outside(&effects, id) && !ir_is_float(f->vars.at[id]->type))
            return false;
    return !(effects.kinds & ~PURE);
}

static const ir_stmt *first_recovery(ir_function *f, ir_list list)
{
    IR_WALK (f, stmt, list)
        if (is_recovery(f, stmt))
            return stmt;
    return NULL;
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

static const ir_expr *tested_value(const ir_stmt *recovery)
{
    const ir_expr *test = recovery->value;
    while (test->op == IR_AND)
        test = test->operands[0];
    return test->operands[0];
}

static void add_to(ir_function *f, ir_list *list, ir_var *sum, const ir_expr *value, ir_place place)
{
    ir_assign(f, list, sum, ir_binary(f, IR_ADD, ir_use(f, sum), ir_convert(f, sum->type, value)), place);
}

/* The values that were tested are added up instead, since a sum keeps any NaN. Each loop has a `sum` of its own, which
 * to the loops inside it is a reduction. */
static void drop_recoveries(ir_function *f, ir_list *list, ir_var *sum)
{
    IR_TAKE (stmt, list) {
        if (is_recovery(f, stmt)) {
            if (sum)
                add_to(f, list, sum, tested_value(stmt), stmt->place);
            continue;
        }
        ir_list start = {0};
        ir_var *own = sum;
        if (sum && stmt->kind == IR_FOR && first_recovery(f, stmt->body)) {
            ir_add_reduction(f, &ir_notes_of(f, stmt)->foldable, (ir_reduction){IR_SUM, sum, sum->type});
            if (ir_contains(stmt->body, IR_LOOPS))
                own = ir_declare(f, &start, ir_real(f, sum->type, -0.0), stmt->place);
        }
        drop_recoveries(f, &stmt->body, own);
        drop_recoveries(f, &stmt->otherwise, sum);
        ir_prepend(&stmt->body, start);
        if (own != sum)
            add_to(f, &stmt->body, sum, ir_use(f, own), stmt->place);
        ir_link(list, stmt);
    }
}

/* Runs `trial` for its verdict, and returns the test whose body follows a failed one, with the variables restored. */
static ir_stmt *try_first(ir_function *f, ir_list *list, ir_list trial, bool keep_results)
{
    const ir_place place = trial.first->place;
    const ir_list restore = ir_save_assigned(f, list, trial, place);
    ir_var *sum = ir_declare(f, list, ir_real(f, tested_value(first_recovery(f, trial))->type, 0), place);
    drop_recoveries(f, &trial, sum);
    ir_splice(list, trial);
    if (!keep_results)
        ir_splice(list, restore);
    ir_stmt *failed = ir_if(f, list, ir_binary(f, IR_NE, ir_use(f, sum), ir_use(f, sum)), place);
    failed->body = keep_results ? restore : (ir_list){0};
    return failed;
}

/* A copy of an independent loop up to its last recovery, if nothing is stored before that. */
static ir_list probe_of(ir_function *f, ir_stmt *loop)
{
    if (!loop->notes || !loop->notes->independent || ir_contains(loop->body, IR_LOOPS))
        return (ir_list){0};
    const ir_list probe = ir_clone(f, ir_only(loop));
    ir_list *body = &probe.first->body;
    IR_EACH (stmt, *body)
        body->last = first_recovery(f, ir_only(stmt)) ? stmt : body->last;
    body->last->next = NULL;
    return ir_contains(*body, ~PURE) ? (ir_list){0} : probe;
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
        const bool applies =
            stmt->kind == IR_FOR && first_recovery(f, stmt->body) && floats_steer_nothing(f, ir_only(stmt));
        const ir_effects effects = applies ? ir_effects_of(f, ir_only(stmt)) : (ir_effects){0};
        const unsigned repeatable = PURE | IR_KIND(IR_FOR) | IR_KIND(IR_STORE) | IR_KIND(IR_BLOCK);
        if (applies && !(effects.kinds & ~repeatable) && !ir_set_meets(&effects.read, &effects.written)) {
            ir_stmt *failed = try_first(f, list, ir_clone(f, ir_only(stmt)), true);
            ir_link(&failed->body, as_rare(f, stmt));
            continue;
        }
        const ir_list probe = applies ? probe_of(f, stmt) : (ir_list){0};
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
    if (first_recovery(l->f, l->f->body))
        skip_in(l->f, &l->f->body);
}
