#include "compile/fold.h"
#include "compile/passes.h"

const ir_expr *ir_trips(ir_function *f, const ir_stmt *loop)
{
    const ir_range *range = &loop->range;
    const ir_expr *first = ir_convert(f, range->limit->type, range->first);
    const ir_expr *low = range->down ? range->limit : first, *high = range->down ? first : range->limit;
    const ir_expr *step = ir_with(f, IR_MAX, range->step, 1);
    if (ir_size(low->type) < 8) {
        const ir_expr *span = ir_binary(f, IR_SUB, ir_convert(f, IR_I64, high), ir_convert(f, IR_I64, low));
        span = ir_binary(f, IR_ADD, span, ir_with(f, IR_SUB, step, !range->inclusive));
        return ir_binary(f, IR_DIV, ir_with(f, IR_MAX, span, 0), step);
    }
    const ir_expr *span = ir_binary(f, IR_SUB, ir_convert(f, IR_U64, high), ir_convert(f, IR_U64, low));
    span = ir_binary(f, IR_DIV, ir_with(f, IR_SUB, span, !range->inclusive), ir_convert(f, IR_U64, step));
    return ir_select(f, ir_binary(f, range->inclusive ? IR_LE : IR_LT, low, high),
                     ir_convert(f, IR_I64, ir_with(f, IR_ADD, span, 1)), ir_int(f, IR_I64, 0));
}

const ir_expr *ir_index_at(ir_function *f, const ir_stmt *loop, const ir_expr *iteration)
{
    const ir_type type = ir_size(loop->var->type) == 8 ? IR_U64 : IR_U32;
    const ir_expr *moved = ir_binary(f, IR_MUL, ir_convert(f, type, iteration), ir_convert(f, type, loop->range.step));
    const ir_expr *first = ir_convert(f, type, loop->range.first);
    return ir_convert(f, loop->var->type, ir_binary(f, loop->range.down ? IR_SUB : IR_ADD, first, moved));
}

const ir_expr *ir_has_ended(ir_function *f, const ir_stmt *loop)
{
    const ir_range *range = &loop->range;
    const ir_expr *index = ir_convert(f, range->limit->type, ir_use(f, loop->var));
    const ir_op ends = range->inclusive ? IR_LT : IR_LE;
    return range->down ? ir_binary(f, ends, index, range->limit) : ir_binary(f, ends, range->limit, index);
}

/* Whether `e` is `var`, or a copy of it that the loop's body declares before `update`. */
static bool is_old_value(const ir_stmt *loop, const ir_effects *effects, const ir_stmt *update, const ir_expr *e)
{
    if (e->op != IR_VAR)
        return false;
    for (const ir_stmt *stmt = loop->body.first; stmt != update; stmt = stmt->next)
        if (stmt->kind == IR_DECLARE && stmt->var == e->var && stmt->value)
            return stmt->value->op == IR_VAR && stmt->value->var == update->var &&
                   !ir_set_has(&effects->assigned, e->var->id);
    return e->var == update->var;
}

static bool advances_in_step(ir_function *f, const ir_stmt *loop, const ir_effects *effects, const ir_stmt *update)
{
    if (update->kind != IR_ASSIGN || !ir_assigns_outside(effects, update->var->id) || ir_is_float(update->var->type))
        return false;
    const ir_expr *value = update->value;
    if ((value->op != IR_ADD && value->op != IR_SUB && value->op != IR_OFFSET) ||
        !is_old_value(loop, effects, update, value->operands[0]) || !ir_is_invariant(effects, value->operands[1]) ||
        ir_mentions(value->operands[1], loop->var))
        return false;
    IR_WALK (f, stmt, ir_only((ir_stmt *)loop))
        if ((stmt->var == update->var && stmt != update) || ir_reduction_of(stmt->reductions, update->var))
            return false;
    return true;
}

static const ir_expr *advanced(ir_function *f, ir_var *var, const ir_expr *step, const ir_expr *times)
{
    const ir_expr *by = step->operands[1];
    return ir_binary(f, step->op, ir_use(f, var), ir_binary(f, IR_MUL, ir_convert(f, by->type, times), by));
}

static void close_loop(ir_function *f, ir_list *list, ir_stmt *loop, ir_list *after)
{
    int64_t step;
    if (loop->shared || !ir_as_int(loop->range.step, &step) || step < 1 || ir_escapes(f, loop->body))
        return;
    ir_effects effects = ir_effects_of(f, loop->body);
    if (effects.kinds & IR_KIND(IR_PARALLEL))
        return;
    const ir_expr *done = NULL;
    ir_list start = {0};
    IR_EACH (update, loop->body) {
        if (!advances_in_step(f, loop, &effects, update))
            continue;
        if (!done) {
            if (!ir_is_invariant(&effects, loop->range.first) || ir_mentions(loop->range.first, loop->var))
                loop->range.first = ir_hold(f, list, loop->range.first, loop->place);
            const ir_expr *index = ir_convert(f, IR_I64, ir_use(f, loop->var));
            const ir_expr *first = ir_convert(f, IR_I64, loop->range.first);
            done = loop->range.down ? ir_binary(f, IR_SUB, first, index) : ir_binary(f, IR_SUB, index, first);
            done = ir_with(f, IR_DIV, done, step);
        }
        ir_var *var = update->var;
        ir_assign(f, after, var, advanced(f, var, update->value, ir_trips(f, loop)), loop->place);
        ir_rename(f, loop->body, var, ir_declare(f, &start, advanced(f, var, update->value, done), loop->place));
        ir_set_add(f->heap, &effects.declared, update->var->id); /* its new name is no more invariant than the old */
    }
    ir_prepend(&loop->body, start);
}

static void close_in(ir_function *f, ir_list *list)
{
    IR_TAKE (stmt, list) {
        ir_list after = {0};
        close_in(f, &stmt->body);
        close_in(f, &stmt->otherwise);
        if (stmt->kind == IR_FOR)
            close_loop(f, list, stmt, &after);
        ir_link(list, stmt);
        ir_splice(list, after);
    }
}

void ir_close_inductions(ir_function *f)
{
    close_in(f, &f->body);
}
