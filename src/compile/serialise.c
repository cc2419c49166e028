/* The serial meaning of OpenMP's constructs. */
#include "compile/passes.h"

static const ir_expr *team_of_one(void *context, const ir_expr *e)
{
    return e->op == IR_THREAD || e->op == IR_TEAM ? ir_int(context, IR_I32, e->op == IR_TEAM) : e;
}

void ir_serialise_one(ir_function *f, ir_list *list, ir_stmt *stmt, bool alone)
{
    ir_rewrite_stmt(f, stmt, team_of_one, f);
    stmt->shared = false;
    if (stmt->kind == IR_PARALLEL || stmt->kind == IR_SHARE || stmt->kind == IR_SINGLE || stmt->kind == IR_BARRIER ||
        (stmt->kind == IR_CRITICAL && alone)) {
        *stmt = (ir_stmt){.kind = IR_BLOCK, .place = stmt->place, .body = stmt->body};
    } else if (stmt->kind == IR_ATOMIC && alone) {
        const ir_expr *old = ir_hold(f, list, ir_load(f, stmt->var->type, stmt->address, stmt->place), stmt->place);
        *ir_notes_of(f, list->last) = *ir_notes_of(f, stmt);
        ir_assign(f, list, stmt->var, old, stmt->place);
        if (!stmt->value)
            return;
        stmt->kind = IR_STORE;
        stmt->var = NULL;
    }
    ir_link(list, stmt);
}

void ir_serialise(ir_function *f, ir_list *list, bool alone)
{
    IR_TAKE (stmt, list) {
        ir_serialise(f, &stmt->body, alone);
        ir_serialise(f, &stmt->otherwise, alone);
        ir_serialise_one(f, list, stmt, alone);
    }
}
