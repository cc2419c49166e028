/* Appending statements, and keeping track of which variables can still change. */
#include "compile/fold.h"
#include "compile/front/lower.h"

enum { MAX_SUBSTITUTIONS = 64 };

/* Code from the system's headers and our own prelude keeps the place of its caller. */
void fe_move_to(front *c, const token *t)
{
    if (t->origin < FROM_SYSTEM)
        c->at = t;
}

static ir_stmt *new_statement(front *c, ir_stmt shape)
{
    if (++c->out->statements > MAX_STATEMENTS)
        fe_decline(c, "the function has more than %d statements once its calls are inlined", MAX_STATEMENTS);
    if (!shape.place.file)
        shape.place = fe_place(c->at);
    return hl_heap_copy(c->f->heap, &shape, sizeof shape);
}

void fe_splice(front *c, ir_list list)
{
    ir_splice(c->out->list, list);
}

ir_stmt *fe_emit(front *c, ir_stmt shape)
{
    ir_stmt *s = new_statement(c, shape);
    fe_splice(c, (ir_list){s, s});
    return s;
}

ir_list *fe_divert(front *c, ir_list *list)
{
    ir_list *before = c->out->list;
    c->out->list = list;
    return before;
}

ir_list *fe_divert_if(front *c, const ir_expr *condition)
{
    if (condition->op == IR_CONSTANT && condition->bits)
        return c->out->list;
    return fe_divert(c, &fe_emit(c, (ir_stmt){.kind = IR_IF, .value = condition})->body);
}

void fe_open(front *c, jump *j, ir_kind kind)
{
    *j = (jump){.target = new_statement(c, (ir_stmt){.kind = kind})};
    j->outer = fe_divert(c, &j->target->body);
}

void fe_close(front *c, jump *j)
{
    fe_divert(c, j->outer);
    fe_splice(c, j->target->kind == IR_BLOCK && !j->used ? j->target->body : (ir_list){j->target, j->target});
}

void fe_jump(front *c, jump *j)
{
    if (!j)
        fe_decline(c, "there is nowhere for this jump to go");
    j->used = true;
    fe_emit(c, (ir_stmt){.kind = IR_EXIT, .target = j->target});
}

void fe_jump_if(front *c, const ir_expr *condition, jump *j)
{
    if (condition->op == IR_CONSTANT && !condition->bits)
        return;
    ir_list *outer = fe_divert_if(c, condition);
    fe_jump(c, j);
    fe_divert(c, outer);
}

/* ---- Variables ---- */

var_facts *fe_facts(front *c, const ir_var *var)
{
    while (c->out->facts.count <= (size_t)var->id)
        HL_PUSH(c->heap, c->out->facts, (var_facts){0});
    return &c->out->facts.at[var->id];
}

ir_var *fe_declare(front *c, ir_type t, const name *called, const ir_expr *initial)
{
    ir_var *var = ir_new_var(c->f, t, fe_keep_name(c, called));
    fe_emit(c, (ir_stmt){.kind = IR_DECLARE, .var = var, .value = initial});
    return var;
}

ir_var *fe_declare_settled(front *c, const name *called, const ir_expr *initial)
{
    ir_var *var = fe_declare(c, initial->type, called, initial);
    *fe_facts(c, var) = (var_facts){.settled = true, .definition = initial};
    return var;
}

void fe_assign(front *c, ir_var *var, const ir_expr *e)
{
    fe_emit(c, (ir_stmt){.kind = IR_ASSIGN, .var = var, .value = e});
    fe_facts(c, var)->assigned_at = c->out->statements;
}

bool fe_is_settled(front *c, const ir_expr *e)
{
    return e->op == IR_CONSTANT || e->op == IR_ADDRESS || e->op == IR_ARGUMENT ||
           (e->op == IR_VAR && fe_facts(c, e->var)->settled);
}

const ir_expr *fe_hold(front *c, const ir_expr *e)
{
    return ir_is_fixed_address(e) || fe_is_settled(c, e) ? e : ir_use(c->f, fe_declare_settled(c, NULL, e));
}

const ir_expr *fe_share(front *c, const ir_expr *e)
{
    const bool is_cheap =
        e->count == 0 || (e->op == IR_OFFSET && e->operands[0]->count == 0 && e->operands[1]->op == IR_CONSTANT);
    return is_cheap ? e : fe_hold(c, e);
}

const ir_expr *fe_without_loads(front *c, const ir_expr *e)
{
    return ir_may_fault(e) ? fe_hold(c, e) : e;
}

value fe_hold_value(front *c, value v)
{
    if (v.type->kind == TYPE_RECORD) {
        const location copy = fe_new_storage(c, fe_unqualified(c, v.type), NULL, true);
        fe_store(c, copy, v);
        return fe_load(c, copy);
    }
    if (v.real)
        v.real = fe_hold(c, v.real);
    if (v.imaginary)
        v.imaginary = fe_hold(c, v.imaginary);
    return v;
}

bool fe_varies(front *c, const ir_expr *e, size_t since, const ir_var *counter)
{
    fe_spend(c, 1);
    if (e->op == IR_VAR)
        return e->var == counter || fe_facts(c, e->var)->assigned_at > since;
    for (int i = 0; i < e->count; i++)
        if (fe_varies(c, e->operands[i], since, counter))
            return true;
    return false;
}

static const ir_expr *substitute(front *c, const ir_expr *e, int *budget)
{
    if (!e || --*budget < 0 || e->op == IR_LOAD || e->op >= IR_CALL ||
        (e->op == IR_ARGUMENT && e->slot >= c->unit->argument_count))
        return NULL;
    if (e->op == IR_VAR)
        return substitute(c, fe_facts(c, e->var)->definition, budget);
    ir_expr shape = *e;
    for (int i = 0; i < e->count; i++) {
        shape.operands[i] = substitute(c, e->operands[i], budget);
        if (!shape.operands[i])
            return NULL;
    }
    return ir_build(c->f, shape);
}

const ir_expr *fe_in_arguments(front *c, const ir_expr *e)
{
    int budget = MAX_SUBSTITUTIONS;
    return substitute(c, e, &budget);
}

const ir_expr *fe_long(front *c, int64_t number)
{
    return ir_int(c->f, IR_I64, number);
}

const ir_expr *fe_offset(front *c, const ir_expr *address, size_t bytes)
{
    return ir_binary(c->f, IR_OFFSET, address, fe_long(c, (int64_t)bytes));
}
