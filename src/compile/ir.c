#include "compile/ir.h"

#include "compile/fold.h"

int ir_size(ir_type type)
{
    static const int sizes[] = {1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 8};
    return sizes[type];
}

bool ir_is_integer(ir_type type)
{
    return type <= IR_U64;
}

bool ir_is_signed(ir_type type)
{
    return type <= IR_I64;
}

bool ir_is_float(ir_type type)
{
    return type == IR_F32 || type == IR_F64;
}

bool ir_is_comparison(ir_op op)
{
    return op >= IR_EQ && op <= IR_LE;
}

ir_var *ir_new_var(ir_function *f, ir_type type, const char *name)
{
    ir_var *var = HL_NEW(f->heap, ir_var, 1);
    *var = (ir_var){.id = (int)f->vars.count, .type = type, .name = name};
    HL_PUSH(f->heap, f->vars, var);
    return var;
}

ir_object *ir_new_object(ir_function *f, ir_storage storage, const char *name)
{
    ir_object *object = HL_NEW(f->heap, ir_object, 1);
    *object = (ir_object){.id = (int)f->objects.count, .storage = storage, .name = name};
    HL_PUSH(f->heap, f->objects, object);
    return object;
}

const ir_expr *ir_build(ir_function *f, ir_expr shape)
{
    for (shape.count = 0; shape.count < 3 && shape.operands[shape.count];)
        shape.count++;
    const ir_expr *simpler = ir_fold(f, &shape);
    return simpler ? simpler : hl_heap_copy(f->heap, &shape, sizeof shape);
}

const ir_expr *ir_int(ir_function *f, ir_type type, int64_t value)
{
    if (ir_is_float(type))
        return ir_real(f, type, (double)value);
    return ir_build(f, (ir_expr){.op = IR_CONSTANT, .type = type, .bits = ir_wrap(type, (uint64_t)value)});
}

const ir_expr *ir_real(ir_function *f, ir_type type, double value)
{
    return ir_build(f, (ir_expr){.op = IR_CONSTANT, .type = type, .bits = ir_real_bits(type, value)});
}

const ir_expr *ir_use(ir_function *f, ir_var *var)
{
    return ir_build(f, (ir_expr){.op = IR_VAR, .type = var->type, .var = var});
}

const ir_expr *ir_address(ir_function *f, ir_object *object)
{
    return ir_build(f, (ir_expr){.op = IR_ADDRESS, .type = IR_PTR, .object = object});
}

const ir_expr *ir_load(ir_function *f, ir_type type, const ir_expr *address, ir_place place)
{
    return ir_build(f, (ir_expr){.op = IR_LOAD, .type = type, .operands = {address}, .place = place});
}

const ir_expr *ir_convert(ir_function *f, ir_type type, const ir_expr *value)
{
    return ir_build(f, (ir_expr){.op = IR_CONVERT, .type = type, .operands = {value}});
}

const ir_expr *ir_binary(ir_function *f, ir_op op, const ir_expr *a, const ir_expr *b)
{
    const ir_type type = ir_is_comparison(op) ? IR_I32 : op == IR_DISTANCE ? IR_I64 : a->type;
    return ir_build(f, (ir_expr){.op = op, .type = type, .operands = {a, b}});
}

const ir_expr *ir_select(ir_function *f, const ir_expr *condition, const ir_expr *yes, const ir_expr *no)
{
    return ir_build(f, (ir_expr){.op = IR_SELECT, .type = yes->type, .operands = {condition, yes, no}});
}

const ir_expr *ir_is_zero(ir_function *f, const ir_expr *value)
{
    return ir_binary(f, IR_EQ, value, ir_int(f, value->type, 0));
}

bool ir_as_int(const ir_expr *e, int64_t *value)
{
    if (e->op != IR_CONSTANT || !ir_is_integer(e->type))
        return false;
    *value = (int64_t)e->bits;
    return true;
}

ir_stmt *ir_append(ir_function *f, ir_list *list, ir_stmt shape)
{
    ir_stmt *stmt = hl_heap_copy(f->heap, &shape, sizeof shape);
    stmt->next = NULL;
    *(list->last ? &list->last->next : &list->first) = stmt;
    return list->last = stmt;
}

const ir_expr *ir_hold(ir_function *f, ir_list *list, const ir_expr *value, ir_place place)
{
    if (value->op == IR_CONSTANT)
        return value;
    ir_var *var = ir_new_var(f, value->type, NULL);
    ir_append(f, list, (ir_stmt){.kind = IR_DECLARE, .place = place, .var = var, .value = value});
    return ir_use(f, var);
}
