/* Conversions and operators, on values whose types already agree. */
#include "compile/front/library.h"

bool fe_is_comparison(int op)
{
    return op == '<' || op == '>' || op == T_LE || op == T_GE || op == T_EQ || op == T_NE;
}

static bool is_zero_or_one(const ir_expr *e)
{
    if (e->op == IR_AND || e->op == IR_OR)
        return is_zero_or_one(e->operands[0]) && is_zero_or_one(e->operands[1]);
    return ir_is_comparison(e->op);
}

static const ir_expr *is_not_zero(front *c, const ir_expr *e)
{
    if (ir_is_integer(e->type) && ir_size(e->type) < 4)
        e = ir_convert(c->f, IR_I32, e);
    return is_zero_or_one(e) ? e : ir_binary(c->f, IR_NE, e, ir_int(c->f, e->type, 0));
}

const ir_expr *fe_truth(front *c, value v)
{
    const ir_expr *real = is_not_zero(c, v.real);
    return v.imaginary ? ir_binary(c->f, IR_OR, real, is_not_zero(c, v.imaginary)) : real;
}

static const ir_expr *convert_pointer(front *c, value v, const type *to)
{
    const bool both = to->kind == v.type->kind;
    if (to->kind == TYPE_POINTER && v.real->op == IR_CONSTANT && v.real->bits == 0)
        return ir_int(c->f, fe_ir_type(c, to), 0);
    if (!both || fe_is_function_pointer(to) != fe_is_function_pointer(v.type))
        fe_decline(c, both ? "converts between a function pointer and a data pointer"
                           : "converts between a pointer and a number");
    return v.real;
}

value fe_convert(front *c, value v, const type *to)
{
    if (to->kind == TYPE_VOID)
        return (value){to};
    if (to->kind == TYPE_RECORD && to->record == v.type->record)
        return v;
    if (!fe_is_scalar(v.type))
        fe_ir_type(c, v.type);
    if (to->kind == TYPE_BOOL)
        return (value){to, v.type->kind == TYPE_BOOL ? v.real : ir_convert(c->f, IR_U8, fe_truth(c, v))};
    if (to->kind == TYPE_POINTER || v.type->kind == TYPE_POINTER)
        return (value){to, convert_pointer(c, v, to)};
    const ir_type part = fe_ir_type(c, fe_part(to));
    value converted = {to, ir_convert(c->f, part, v.real)};
    if (to->kind == TYPE_COMPLEX)
        converted.imaginary = v.imaginary ? ir_convert(c->f, part, v.imaginary) : ir_int(c->f, part, 0);
    return converted;
}

static const ir_expr *unary(front *c, ir_op op, const ir_expr *e)
{
    return ir_build(c->f, (ir_expr){.op = op, .type = e->type, .operands = {e}});
}

value fe_negate(front *c, int op, value v)
{
    if (v.imaginary) /* ~ is the conjugate */
        return (value){v.type, op == '-' ? unary(c, IR_NEG, v.real) : v.real, unary(c, IR_NEG, v.imaginary)};
    return (value){v.type, unary(c, op == '-' ? IR_NEG : IR_NOT, v.real)};
}

const ir_expr *fe_arithmetic(front *c, int op, const ir_expr *a, const ir_expr *b)
{
    static const ir_op operations[T_NAME] = {
        ['+'] = IR_ADD, ['-'] = IR_SUB, ['*'] = IR_MUL,   ['/'] = IR_DIV,   ['%'] = IR_REM, ['&'] = IR_AND,
        ['|'] = IR_OR,  ['^'] = IR_XOR, [T_SHL] = IR_SHL, [T_SHR] = IR_SHR, [T_EQ] = IR_EQ, [T_NE] = IR_NE,
        ['<'] = IR_LT,  ['>'] = IR_LT,  [T_LE] = IR_LE,   [T_GE] = IR_LE,
    };
    if (op == '/' || op == '%')
        return ir_build(c->f,
                        (ir_expr){.op = operations[op], .type = a->type, .operands = {a, b}, .place = fe_place(c->at)});
    return op == '>' || op == T_GE ? ir_binary(c->f, operations[op], b, a) : ir_binary(c->f, operations[op], a, b);
}

static value pointer_arithmetic(front *c, const expr *operation, value a, value b)
{
    const ir_expr *stride = fe_bytes_of(c, a.type->base);
    if (b.type->kind == TYPE_POINTER)
        return (value){operation->type, fe_arithmetic(c, '/', ir_binary(c->f, IR_DISTANCE, a.real, b.real), stride)};
    const ir_expr *index = operation->op == '-' ? unary(c, IR_NEG, b.real) : b.real;
    return (value){operation->type, ir_binary(c->f, IR_OFFSET, a.real, ir_binary(c->f, IR_MUL, index, stride))};
}

static value complex_arithmetic(front *c, const expr *operation, value a, value b)
{
    const int op = operation->op;
    const type *t = a.imaginary ? a.type : b.type;
    if (op == T_EQ || op == T_NE) {
        a = fe_convert(c, a, t);
        b = fe_convert(c, b, t);
        return (value){operation->type,
                       ir_binary(c->f, op == T_EQ ? IR_AND : IR_OR, fe_arithmetic(c, op, a.real, b.real),
                                 fe_arithmetic(c, op, a.imaginary, b.imaginary))};
    }
    if (op == '+' || op == '-') {
        const ir_expr *imaginary = !b.imaginary  ? a.imaginary
                                   : a.imaginary ? fe_arithmetic(c, op, a.imaginary, b.imaginary)
                                   : op == '-'   ? unary(c, IR_NEG, b.imaginary)
                                                 : b.imaginary;
        return (value){t, fe_arithmetic(c, op, a.real, b.real), imaginary};
    }
    if (b.imaginary && (a.imaginary || op == '/')) {
        const char *word = op == '/' ? "hl_divide" : t->base->kind == TYPE_FLOAT ? "hl_multiplyf" : "hl_multiply";
        return fe_convert(c, fe_call_library(c, word, (value[]){a, b}, 2), t);
    }
    const value scaled = b.imaginary ? b : a;
    const ir_expr *factor = fe_share(c, b.imaginary ? a.real : b.real);
    const ir_op scaling = op == '*' ? IR_MUL : IR_DIV;
    return (value){t, ir_binary(c->f, scaling, scaled.real, factor),
                   ir_binary(c->f, scaling, scaled.imaginary, factor)};
}

value fe_operate(front *c, const expr *operation, value a, value b)
{
    if (a.imaginary || b.imaginary)
        return complex_arithmetic(c, operation, a, b);
    if (a.type->kind == TYPE_POINTER && !fe_is_comparison(operation->op))
        return pointer_arithmetic(c, operation, a, b);
    return (value){operation->type, fe_arithmetic(c, operation->op, a.real, b.real)};
}
