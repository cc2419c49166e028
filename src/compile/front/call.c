/* Calls, every one of which is inlined; and the kernel's own entry. */
#include "compile/front/library.h"
#include "compile/front/parse.h"

/* A struct that was passed by value and is never changed is read where it is, unless it is this small. */
enum { MAX_COPIED_ARGUMENT = 256 };

enum { STEPS_PER_CALL = 32 };

value *fe_arguments(front *c, const expr *call)
{
    value *values = HL_NEW(c->heap, value, call->argument_count);
    size_t calm = 0;
    while (calm < call->argument_count && (call->arguments[calm]->given || !call->arguments[calm]->has_effects))
        calm++;
    for (size_t i = call->argument_count; i-- > 0;) { /* from the right, as gcc does */
        values[i] = fe_evaluate(c, call->arguments[i]);
        if (i > calm)
            values[i] = fe_hold_value(c, values[i]);
    }
    return values;
}

static const stmt *last_item(const stmt *block)
{
    return block->items.count ? block->items.at[block->items.count - 1] : NULL;
}

static void lower_lengths(front *c, const prototype *p)
{
    /* A parameter's own outermost length is not part of its type. */
    for (size_t i = 0; i < p->params.count; i++) {
        symbol *outermost = p->params.at[i]->written_type->length_symbol;
        if (outermost)
            outermost->unneeded = !outermost->initial->pieces.at[0].value->has_effects;
    }
    for (size_t i = 0; i < p->lengths.count; i++)
        if (!p->lengths.at[i]->symbol->unneeded)
            fe_lower_declaration(c, p->lengths.at[i]->symbol);
}

static void lower_body(front *c, const symbol *function)
{
    jump returning;
    fe_open(c, &returning, IR_BLOCK);
    returning.used = !c->out->frame->is_kernel && fe_has_large_locals(c, function->body);
    c->out->frame->returning = &returning;
    c->out->frame->last = last_item(function->body);
    fe_lower_items(c, function->body->items);
    c->out->frame->returning = NULL;
    fe_close(c, &returning);
}

static void refuse_if_uncallable(front *c, const symbol *function)
{
    if (!function->definition)
        fe_decline(c, "calls %s, which is not defined in this file", function->name->text);
    if (function->refusal)
        fe_decline(c, "calls %s, which %s", function->name->text, function->refusal);
}

value fe_inline(front *c, symbol *function, const value *arguments, size_t count)
{
    const prototype *p = function->type->prototype;
    refuse_if_uncallable(c, function);
    if (function->active)
        fe_decline(c, "%s is recursive", function->name->text);
    if (count < p->params.count)
        fe_decline(c, "a call has the wrong number of arguments");
    fe_read_function(c, function);
    fe_spend(c, STEPS_PER_CALL + 2 * p->params.count);

    const token *at = c->at;
    frame *caller = c->out->frame, *callee = c->out->frame = HL_NEW(c->heap, frame, 1);
    function->active = true;
    for (size_t i = 0; i < p->params.count; i++)
        if (p->params.at[i]->last_use)
            fe_define(c, p->params.at[i], fe_convert(c, arguments[i], p->params.at[i]->type));
    lower_lengths(c, p);

    const type *t = function->type->base;
    const stmt *last = last_item(function->body);
    value result = {t};
    if (function->returns == 1 && last && last->kind == S_RETURN && last->value &&
        !fe_has_large_locals(c, function->body)) {
        fe_lower_items(c, (stmt_list){function->body->items.at, function->body->items.count - 1});
        fe_move_to(c, last->at);
        result = fe_hold_value(c, fe_evaluate(c, last->value));
    } else if (t->kind == TYPE_VOID) {
        lower_body(c, function);
    } else {
        callee->result = fe_new_storage(c, t, NULL, false);
        lower_body(c, function);
        result = fe_load(c, callee->result);
    }
    function->active = false;
    c->out->frame = caller;
    c->at = at;
    return result;
}

static value call_function(front *c, symbol *function, const expr *call)
{
    if (function->intrinsic)
        return fe_call_intrinsic(c, function, call);
    refuse_if_uncallable(c, function);
    return fe_convert(c, fe_inline(c, function, fe_arguments(c, call), call->argument_count), call->type);
}

/* Parameters that are pointers of any kind count as alike, since programs cast between such functions. */
static bool could_be_callee(front *c, const symbol *function, const expr *call)
{
    const prototype *p = function->type->prototype;
    bool fits = p->params.count == call->argument_count &&
                (call->type->kind == TYPE_VOID || function->type->base->kind == call->type->kind);
    for (size_t i = 0; fits && i < p->params.count; i++) {
        const type *wanted = p->params.at[i]->type, *given = call->arguments[i]->type;
        fits = (fe_is_integer(wanted) && fe_is_integer(given)) ||
               (wanted->kind == given->kind && wanted->record == given->record);
    }
    fe_spend(c, 1 + p->params.count);
    return fits || fe_compatible(c, function->type, call->a->type->base);
}

/* Tries each function whose address the code takes. */
static value call_through_pointer(front *c, const expr *call)
{
    const ir_expr *number = fe_hold(c, fe_evaluate(c, call->a).real);
    if (number->op == IR_CONSTANT && number->bits > 0 && number->bits <= c->pointed_to.count &&
        could_be_callee(c, c->pointed_to.at[number->bits - 1], call))
        return call_function(c, c->pointed_to.at[number->bits - 1], call);

    value *arguments = fe_arguments(c, call);
    for (size_t i = 0; i < call->argument_count; i++) {
        arguments[i] = fe_hold_value(c, arguments[i]);
        call->arguments[i]->given = &arguments[i];
    }
    const bool has_result = call->type->kind != TYPE_VOID;
    const location result = has_result ? fe_new_storage(c, call->type, NULL, false) : (location){.type = call->type};
    jump called;
    fe_open(c, &called, IR_BLOCK);
    for (size_t i = 0; i < c->pointed_to.count; i++) {
        symbol *function = c->pointed_to.at[i];
        if (!could_be_callee(c, function, call))
            continue;
        ir_list *outer = fe_divert_if(c, ir_binary(c->f, IR_EQ, number, ir_int(c->f, IR_U64, function->number)));
        const value v = call_function(c, function, call);
        if (has_result)
            fe_store(c, result, v);
        fe_jump(c, &called);
        fe_divert(c, outer);
    }
    fe_emit(c, (ir_stmt){.kind = IR_FAIL, .text = "a call through a pointer that holds no function of that type"});
    fe_close(c, &called);
    for (size_t i = 0; i < call->argument_count; i++)
        call->arguments[i]->given = NULL;
    return fe_load(c, result);
}

value fe_lower_call(front *c, const expr *call)
{
    const bool is_direct = call->a->kind == E_SYMBOL && call->a->symbol->kind == SYMBOL_FUNCTION;
    return is_direct ? call_function(c, call->a->symbol, call) : call_through_pointer(c, call);
}

/* ---- The kernel ---- */

static const ir_expr *slot_address(front *c, int slot)
{
    ir_object *object = ir_new_object(c->f, IR_SLOT, c->params.at[slot].about.name);
    object->slot = slot;
    return ir_address(c->f, object);
}

static void receive_argument(front *c, symbol *param, int slot)
{
    const type *t = param->type;
    const bool changes = param->assigned || param->address_taken;
    if (t->kind == TYPE_RECORD || t->kind == TYPE_COMPLEX) {
        const location passed = fe_in_memory(c, t, slot_address(c, slot));
        if (changes || fe_size(c, t) <= MAX_COPIED_ARGUMENT)
            fe_define(c, param, fe_load(c, passed));
        else
            fe_bind(c, param, passed);
        return;
    }
    const ir_expr *passed = t->kind == TYPE_POINTER
                                ? slot_address(c, slot)
                                : ir_build(c->f, (ir_expr){.op = IR_ARGUMENT, .type = fe_ir_type(c, t), .slot = slot});
    fe_define(c, param, (value){t, changes ? passed : ir_use(c->f, fe_declare_settled(c, param->name, passed))});
}

void fe_lower_function(front *c, symbol *function)
{
    const prototype *p = function->type->prototype;
    frame *outermost = c->out->frame = HL_NEW(c->heap, frame, 1);
    c->at = function->at;
    refuse_if_uncallable(c, function);
    for (size_t i = 0; i < p->params.count; i++)
        receive_argument(c, p->params.at[i], (int)i);
    lower_lengths(c, p);
    if (c->unit->result >= 0)
        outermost->result = fe_in_memory(c, function->type->base, slot_address(c, c->unit->result));
    if (c->sets_threads) {
        /* Asking for the real number would limit the team. */
        const ir_expr *usual = c->asks_for_threads ? ir_build(c->f, (ir_expr){.op = IR_MAX_TEAM, .type = IR_I32})
                                                   : ir_int(c->f, IR_I32, INT32_MAX);
        c->out->team_size = ir_use(c->f, fe_declare(c, IR_I32, NULL, usual));
    }
    function->active = true;
    outermost->is_kernel = true;
    lower_body(c, function);
}
