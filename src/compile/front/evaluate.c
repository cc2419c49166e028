/* Lowering expressions. Where C leaves the order of operands open, it follows gcc's usual one. */
#include "compile/fold.h"
#include "compile/front/lower.h"

enum { LEVELS_PER_STATEMENT = 32, MAX_SPECULATED = 8 };

/* ---- Locations ---- */

static location locate(front *c, const expr *e)
{
    switch (e->kind) {
    case E_SYMBOL:
        return fe_locate_symbol(c, e->symbol);
    case E_STRING:
        return fe_string_table(c, e);
    case E_LITERAL: {
        const location home = fe_locate_symbol(c, e->symbol);
        fe_initialize(c, home, e->initial);
        return home;
    }
    case E_DEREFERENCE:
        return fe_in_memory(c, e->type, fe_evaluate(c, e->a).real);
    case E_MEMBER:
        if (e->a->type->record->is_union && e->a->type->record->has_pointers)
            fe_decline(c, "uses a union that holds pointers");
        return fe_member_of(c, fe_locate(c, e->a), e->member);
    case E_PART:
        return fe_part_of(c, fe_locate(c, e->a), e->op);
    default: {
        const value v = fe_evaluate(c, e);
        return e->type->kind == TYPE_RECORD ? fe_in_memory(c, v.type, v.real) : (location){.type = e->type, .fixed = v};
    }
    }
}

/* Returns where we were. */
static const token *step_into(front *c, const expr *e)
{
    const token *before = c->at;
    fe_descend(c);
    if (e->kind == E_SYMBOL || e->kind == E_DEREFERENCE || e->kind == E_BINARY || e->kind == E_ASSIGN ||
        e->kind == E_CALL)
        fe_move_to(c, e->at);
    return before;
}

static void step_out(front *c, const token *before)
{
    c->at = before;
    fe_ascend(c);
}

location fe_locate(front *c, const expr *e)
{
    const token *before = step_into(c, e);
    const location l = locate(c, e);
    step_out(c, before);
    return l;
}

static value address_of(front *c, const expr *e)
{
    const expr *object = e->a;
    if (object->kind == E_SYMBOL && object->symbol->kind == SYMBOL_FUNCTION)
        return (value){e->type, ir_int(c->f, IR_U64, object->symbol->number)};
    const ir_expr *address = fe_locate(c, object).address;
    if (!address)
        fe_decline(c, "takes the address of something that has none");
    return (value){e->type, address};
}

/* ---- Operators ---- */

static value with_given(front *c, const expr *formula, expr *stand_in, value v)
{
    stand_in->given = &v;
    const value result = fe_evaluate(c, formula);
    stand_in->given = NULL;
    return result;
}

static value assign(front *c, const expr *e, bool wanted)
{
    location target = {0};
    const bool target_first = !e->op && e->c->kind == E_CALL && e->a->has_effects;
    if (target_first) {
        target = fe_locate(c, e->a);
        target.address = target.address ? fe_hold(c, target.address) : NULL;
    }
    value v = fe_evaluate(c, e->c), old = {0};
    if (!target_first) {
        if (e->a->has_effects)
            v = fe_hold_value(c, v);
        target = fe_locate(c, e->a);
    }
    if (e->op) {
        old = fe_load(c, target);
        if (wanted && e->yields_old)
            old = fe_hold_value(c, old);
        e->operand->given = &v;
        v = with_given(c, e->b, e->old, old);
        e->operand->given = NULL;
    }
    if (wanted && !e->yields_old) {
        if (target.bit_field)
            v.real = fe_bit_field_value(c, target.bit_field, v.real);
        v = fe_hold_value(c, v);
    }
    fe_store(c, target, v);
    return e->yields_old ? old : v;
}

static void evaluate_pair(front *c, const expr *e, value *a, value *b)
{
    /* gcc moves a lone variable to the right of an operator that allows it. */
    const bool commutes = e->op != '-' && e->op != '/' && e->op != '%' && e->op != T_SHL && e->op != T_SHR;
    *a = fe_evaluate(c, e->a);
    if (e->b->has_effects && !(commutes && e->a->kind == E_SYMBOL && e->a->type->kind != TYPE_POINTER))
        *a = fe_hold_value(c, *a);
    *b = fe_evaluate(c, e->b);
}

/* ---- Conditions ---- */

const ir_expr *fe_test(front *c, const expr *e)
{
    return fe_truth(c, fe_evaluate(c, e));
}

/* Whether it is safe and cheap to run these statements, and compute this value, when C would not. */
static bool can_speculate(ir_list statements, value v)
{
    int count = 0;
    IR_EACH (s, statements)
        if (++count > MAX_SPECULATED || s->kind != IR_DECLARE || !s->value || ir_may_fault(s->value) ||
            ir_has_op(s->value, IR_CALL))
            return false;
    return !ir_may_fault(v.real) && !(v.imaginary && ir_may_fault(v.imaginary));
}

static value evaluate_aside(front *c, const expr *e, ir_list *statements)
{
    ir_list *outer = fe_divert(c, statements);
    const value v = fe_evaluate(c, e);
    fe_divert(c, outer);
    return v;
}

static const ir_expr *logical(front *c, const expr *e)
{
    const bool is_and = e->kind == E_AND;
    const ir_expr *left = fe_test(c, e->a);
    if (left->op == IR_CONSTANT)
        return (left->bits != 0) == is_and ? fe_test(c, e->b) : left;
    ir_list statements = {0};
    const value right = evaluate_aside(c, e->b, &statements);
    if (can_speculate(statements, right)) {
        fe_splice(c, statements);
        return ir_binary(c->f, is_and ? IR_AND : IR_OR, left, fe_truth(c, right));
    }
    ir_var *result = fe_declare(c, IR_I32, NULL, ir_int(c->f, IR_I32, !is_and));
    ir_list *outer = fe_divert_if(c, is_and ? left : ir_is_zero(c->f, left));
    fe_splice(c, statements);
    fe_assign(c, result, fe_truth(c, right));
    fe_divert(c, outer);
    return ir_use(c->f, result);
}

bool fe_is_branching(const expr *condition)
{
    while (condition->kind == E_NOT)
        condition = condition->a;
    return (condition->kind == E_AND || condition->kind == E_OR) && (condition->may_fault || condition->has_effects);
}

static bool has_just_jumped(const front *c)
{
    return c->out->list->last && c->out->list->last->kind == IR_EXIT;
}

void fe_branch(front *c, const expr *condition, bool when, jump *j)
{
    fe_descend(c);
    if (!fe_is_branching(condition)) {
        const ir_expr *test = fe_test(c, condition);
        fe_jump_if(c, when ? test : ir_is_zero(c->f, test), j);
    } else if (condition->kind == E_NOT) {
        fe_branch(c, condition->a, !when, j);
    } else {
        /* The left operand decides when it is true of ||, or false of &&. */
        const bool decisive = condition->kind == E_OR;
        jump undecided;
        fe_open(c, &undecided, IR_BLOCK);
        fe_branch(c, condition->a, decisive, decisive == when ? j : &undecided);
        if (!has_just_jumped(c))
            fe_branch(c, condition->b, when, j);
        fe_close(c, &undecided);
    }
    fe_ascend(c);
}

bool fe_enter(front *c, const expr *condition)
{
    if (!fe_is_branching(condition)) {
        const ir_expr *test = fe_test(c, condition);
        if (test->op == IR_CONSTANT)
            return test->bits != 0;
        fe_divert_if(c, test);
        return true;
    }
    if (condition->kind == E_AND) {
        fe_descend(c);
        const bool possible = fe_enter(c, condition->a) && fe_enter(c, condition->b);
        fe_ascend(c);
        return possible;
    }
    jump unless = {.target = fe_emit(c, (ir_stmt){.kind = IR_BLOCK})};
    fe_divert(c, &unless.target->body);
    fe_branch(c, condition, false, &unless);
    return true;
}

static void settle(front *c, const location *result)
{
    for (int i = 0; i < 2 && result->vars[i]; i++)
        fe_facts(c, result->vars[i])->settled = true;
}

/* `result` may be NULL. */
static void run_arm(front *c, const expr *arm, const location *result)
{
    if (result)
        fe_store(c, *result, fe_evaluate(c, arm));
    else
        fe_discard(c, arm);
}

static value choose_by_jumps(front *c, const expr *e)
{
    location result = {0};
    if (e->type->kind != TYPE_VOID)
        result = fe_new_storage(c, e->type, NULL, false);
    jump chosen;
    fe_open(c, &chosen, IR_BLOCK);
    if (fe_enter(c, e->a)) {
        run_arm(c, e->b, result.type ? &result : NULL);
        fe_jump(c, &chosen);
    }
    fe_divert(c, &chosen.target->body);
    if (!has_just_jumped(c))
        run_arm(c, e->c, result.type ? &result : NULL);
    fe_close(c, &chosen);
    settle(c, &result);
    return result.type ? fe_load(c, result) : (value){e->type};
}

static value choose(front *c, const expr *e)
{
    if (!fe_is_scalar(e->type) || (fe_is_branching(e->a) && (e->b->may_fault || e->c->may_fault)))
        return choose_by_jumps(c, e);
    const ir_expr *test = fe_test(c, e->a);
    if (test->op == IR_CONSTANT)
        return fe_evaluate(c, test->bits ? e->b : e->c);
    ir_stmt shape = {.kind = IR_IF, .value = test};
    const value yes = evaluate_aside(c, e->b, &shape.body), no = evaluate_aside(c, e->c, &shape.otherwise);
    if (can_speculate(shape.body, yes) && can_speculate(shape.otherwise, no)) {
        fe_splice(c, shape.body);
        fe_splice(c, shape.otherwise);
        test = yes.imaginary ? fe_share(c, test) : test;
        return (value){e->type, ir_select(c->f, test, yes.real, no.real),
                       yes.imaginary ? ir_select(c->f, test, yes.imaginary, no.imaginary) : NULL};
    }
    const location result = fe_new_storage(c, e->type, NULL, false);
    ir_stmt *choice = fe_emit(c, shape);
    ir_list *outer = fe_divert(c, &choice->body);
    fe_store(c, result, yes);
    fe_divert(c, &choice->otherwise);
    fe_store(c, result, no);
    fe_divert(c, outer);
    settle(c, &result);
    return fe_load(c, result);
}

/* ---- Any expression ---- */

static value evaluate(front *c, const expr *e)
{
    value a, b;
    switch (e->kind) {
    case E_CONSTANT:
        return (value){e->type, e->constant};
    case E_LONG_DOUBLE:
        fe_decline(c, "uses long double");
    case E_ADDRESS:
        return address_of(c, e);
    case E_CONVERT:
        if (e->type->kind != TYPE_VOID)
            return fe_convert(c, fe_evaluate(c, e->a), e->type);
        fe_discard(c, e->a);
        return (value){e->type};
    case E_UNARY:
        return fe_negate(c, e->op, fe_evaluate(c, e->a));
    case E_NOT:
        return (value){e->type, ir_is_zero(c->f, fe_test(c, e->a))};
    case E_BINARY:
        evaluate_pair(c, e, &a, &b);
        return fe_operate(c, e, a, b);
    case E_COMPLEX:
        evaluate_pair(c, e, &a, &b);
        fe_ir_type(c, fe_part(e->type));
        return (value){e->type, a.real, b.real};
    case E_AND:
    case E_OR:
        return (value){e->type, logical(c, e)};
    case E_CHOICE:
        return choose(c, e);
    case E_COMMA:
        fe_discard(c, e->a);
        return fe_evaluate(c, e->b);
    case E_ASSIGN:
        return assign(c, e, true);
    case E_LET:
        return with_given(c, e->b, e->old, fe_hold_value(c, fe_evaluate(c, e->a)));
    case E_CALL:
        return fe_lower_call(c, e);
    case E_BLOCK:
        fe_lower_items(c, e->body->items);
        return e->a ? fe_evaluate(c, e->a) : (value){e->type};
    case E_SIZE:
        return (value){e->type, ir_convert(c->f, IR_U64, fe_bytes_of(c, e->measured))};
    default:
        return fe_load(c, locate(c, e));
    }
}

value fe_evaluate(front *c, const expr *e)
{
    if (e->given)
        return *e->given;
    const token *before = step_into(c, e);
    value v = evaluate(c, e);
    if (e->height % LEVELS_PER_STATEMENT == LEVELS_PER_STATEMENT - 1 && fe_is_scalar(v.type))
        v = fe_hold_value(c, v);
    step_out(c, before);
    return v;
}

void fe_discard(front *c, const expr *e)
{
    if (!e->has_effects)
        return;
    const token *before = step_into(c, e);
    ir_list *outer = c->out->list;
    if (e->kind == E_ASSIGN) {
        assign(c, e, false);
    } else if (e->kind == E_AND) {
        if (fe_enter(c, e->a))
            fe_discard(c, e->b);
        fe_divert(c, outer);
    } else if (e->kind == E_OR || e->kind == E_CHOICE || e->kind == E_LET || e->kind == E_CALL) {
        evaluate(c, e);
    } else if (e->kind == E_LITERAL) {
        locate(c, e);
    } else {
        if (e->kind == E_BLOCK)
            fe_lower_items(c, e->body->items);
        if (e->a)
            fe_discard(c, e->a);
        if (e->b)
            fe_discard(c, e->b);
    }
    step_out(c, before);
}
