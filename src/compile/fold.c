#include "compile/fold.h"

#include <math.h>
#include <string.h>

uint64_t ir_wrap(ir_type type, uint64_t bits)
{
    const int spare = 64 - 8 * ir_size(type);
    return ir_is_signed(type) ? (uint64_t)((int64_t)(bits << spare) >> spare) : bits << spare >> spare;
}

uint64_t ir_real_bits(ir_type type, double value)
{
    uint64_t bits = 0;
    const float narrow = (float)value;
    if (type == IR_F32)
        memcpy(&bits, &narrow, sizeof narrow);
    else
        memcpy(&bits, &value, sizeof value);
    return bits;
}

double ir_real_value(ir_type type, uint64_t bits)
{
    float narrow;
    double wide;
    memcpy(&narrow, &bits, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    return type == IR_F32 ? narrow : wide;
}

bool ir_type_holds(ir_type to, ir_type from)
{
    if (!ir_is_integer(to) || !ir_is_integer(from))
        return false;
    return to == from || (ir_size(to) > ir_size(from) && (ir_is_signed(to) || !ir_is_signed(from)));
}

bool ir_may_fault(const ir_expr *e)
{
    int64_t divisor = 0;
    if (e->op == IR_LOAD)
        return true;
    if ((e->op == IR_DIV || e->op == IR_REM) && ir_is_integer(e->type) &&
        (!ir_as_int(e->operands[1], &divisor) || divisor == 0 || divisor == -1))
        return true;
    for (int i = 0; i < e->count; i++)
        if (ir_may_fault(e->operands[i]))
            return true;
    return false;
}

typedef enum { UNDEFINED, OVERFLOWED, EXACT } outcome;

static outcome convert_constant(ir_type to, ir_type from, uint64_t bits, uint64_t *result)
{
    if (ir_is_float(from)) {
        const double value = ir_real_value(from, bits);
        if (!ir_is_float(to) && !(fabs(value) < 0x1p63 || (to == IR_U64 && value > 0 && value < 0x1p64)))
            return UNDEFINED;
        *result = ir_is_float(to) ? ir_real_bits(to, value)
                                  : ir_wrap(to, value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value);
    } else if (to == IR_F32) { /* not through double, which would round twice */
        *result = ir_real_bits(to, ir_is_signed(from) ? (float)(int64_t)bits : (float)bits);
    } else if (to == IR_F64) {
        *result = ir_real_bits(to, ir_is_signed(from) ? (double)(int64_t)bits : (double)bits);
    } else {
        *result = ir_wrap(to, bits);
    }
    return EXACT;
}

/* Double has more than twice float's precision, so these four operations round to the right float. */
static outcome compute_real(ir_op op, ir_type type, double a, double b, uint64_t *result)
{
    switch (op) {
    case IR_NEG:
        *result = ir_real_bits(type, -a);
        return EXACT;
    case IR_ADD:
    case IR_SUB:
    case IR_MUL:
    case IR_DIV:
        *result = ir_real_bits(type, op == IR_ADD ? a + b : op == IR_SUB ? a - b : op == IR_MUL ? a * b : a / b);
        return EXACT;
    case IR_EQ:
    case IR_NE:
    case IR_LT:
    case IR_LE:
        *result = op == IR_EQ ? a == b : op == IR_NE ? a != b : op == IR_LT ? a < b : a <= b;
        return EXACT;
    default:
        return UNDEFINED;
    }
}

static outcome compute_integer(ir_op op, ir_type type, uint64_t a_bits, uint64_t b_bits, uint64_t *result)
{
    const bool is_signed = ir_is_signed(type);
    const __int128 a = is_signed ? (__int128)(int64_t)a_bits : (__int128)a_bits;
    const __int128 b = is_signed ? (__int128)(int64_t)b_bits : (__int128)b_bits;
    const int count = (int)(b_bits & (uint64_t)(8 * ir_size(type) - 1));
    __int128 exact;
    switch (op) {
    // clang-format off
    case IR_NEG: exact = -a; break;
    case IR_NOT: exact = ~a; break;
    case IR_ADD: exact = a + b; break;
    case IR_SUB: exact = a - b; break;
    case IR_MUL: exact = is_signed ? a * b : (__int128)(a_bits * b_bits); break;
    case IR_AND: exact = a & b; break;
    case IR_OR:  exact = a | b; break;
    case IR_XOR: exact = a ^ b; break;
    case IR_SHL: exact = a * ((__int128)1 << count); break;
    case IR_SHR: exact = a >> count; break;
    case IR_MIN: exact = a < b ? a : b; break;
    case IR_MAX: exact = a > b ? a : b; break;
    case IR_EQ:  exact = a == b; break;
    case IR_NE:  exact = a != b; break;
    case IR_LT:  exact = a < b; break;
    case IR_LE:  exact = a <= b; break;
    // clang-format on
    case IR_DIV:
    case IR_REM:
        if (b == 0 || (b == -1 && (int64_t)ir_wrap(type, (uint64_t)-a) != -a))
            return UNDEFINED;
        exact = op == IR_DIV ? a / b : a % b;
        break;
    default:
        return UNDEFINED;
    }
    *result = ir_wrap(type, (uint64_t)exact);
    if (type == IR_U64 && op >= IR_ADD && op <= IR_MUL) /* sizes that wrap are not sizes */
        return *result != exact || (op == IR_MUL && a_bits && *result / a_bits != b_bits) ? OVERFLOWED : EXACT;
    return is_signed && (int64_t)*result != exact ? OVERFLOWED : EXACT;
}

static outcome compute(const ir_expr *e, const uint64_t *operands, uint64_t *result)
{
    const ir_type type = e->operands[0]->type;
    if (e->op == IR_CONVERT)
        return convert_constant(e->type, type, operands[0], result);
    if (e->op == IR_BITCAST || e->op == IR_SELECT) {
        *result = e->op == IR_BITCAST ? ir_wrap(e->type, operands[0]) : operands[operands[0] ? 1 : 2];
        return EXACT;
    }
    if (ir_is_float(type))
        return compute_real(e->op, type, ir_real_value(type, operands[0]), ir_real_value(type, operands[1]), result);
    return compute_integer(e->op, type, operands[0], operands[1], result);
}

bool ir_evaluate(const ir_expr *e, const hl_value *values, int team, int64_t *result)
{
    switch (e->op) {
    case IR_CONSTANT:
        *result = (int64_t)e->bits;
        return true;
    case IR_ARGUMENT:
        *result = (int64_t)values[e->slot].bits;
        return true;
    case IR_BYTES:
        *result = (int64_t)values[e->slot].bytes;
        return true;
    case IR_MAX_TEAM:
        *result = team;
        return true;
    default:
        break;
    }
    if (e->op == IR_CONVERT && ir_type_holds(e->type, e->operands[0]->type))
        return ir_evaluate(e->operands[0], values, team, result);
    int64_t operands[3] = {0};
    for (int i = 0; i < e->count; i++)
        if (!ir_evaluate(e->operands[i], values, team, &operands[i]))
            return false;
    return e->count > 0 && compute(e, (const uint64_t *)operands, (uint64_t *)result) == EXACT;
}

static bool equals(const ir_expr *e, int64_t value)
{
    int64_t constant;
    return ir_as_int(e, &constant) && constant == value;
}

/* A comparison that is itself compared with 0. */
static const ir_expr *fold_truth(ir_function *f, const ir_expr *test, bool negated)
{
    if (!negated)
        return test;
    if (test->op == IR_EQ || test->op == IR_NE)
        return ir_binary(f, test->op == IR_EQ ? IR_NE : IR_EQ, test->operands[0], test->operands[1]);
    if (ir_is_float(test->operands[0]->type))
        return NULL;
    return ir_binary(f, test->op == IR_LT ? IR_LE : IR_LT, test->operands[1], test->operands[0]);
}

static const ir_expr *fold_identity(ir_function *f, const ir_expr *e)
{
    const ir_expr *a = e->operands[0], *b = e->operands[1];
    switch (e->op) {
    case IR_CONVERT:
        if (a->type == e->type)
            return a;
        if (a->op == IR_CONVERT && ir_is_integer(e->type) && ir_type_holds(a->type, a->operands[0]->type))
            return ir_convert(f, e->type, a->operands[0]);
        return NULL;
    case IR_ADD:
    case IR_OR:
    case IR_XOR:
        return equals(a, 0) ? b : equals(b, 0) ? a : NULL;
    case IR_SUB:
    case IR_SHL:
    case IR_SHR:
        return equals(b, 0) ? a : NULL;
    case IR_MUL:
    case IR_AND:
        if ((equals(a, 0) && !ir_may_fault(b)) || (equals(b, 0) && !ir_may_fault(a)))
            return ir_int(f, e->type, 0);
        if (e->op == IR_AND && !(ir_is_comparison(a->op) || ir_is_comparison(b->op)))
            return NULL;
        return equals(a, 1) ? b : equals(b, 1) ? a : NULL;
    case IR_DIV:
        return equals(b, 1) ? a : NULL;
    case IR_EQ:
    case IR_NE:
        return ir_is_comparison(a->op) && equals(b, 0) ? fold_truth(f, a, e->op == IR_EQ) : NULL;
    case IR_SELECT:
        return a->op == IR_CONSTANT ? e->operands[a->bits ? 1 : 2] : NULL;
    case IR_OFFSET:
        if (a->op == IR_OFFSET && a->operands[1]->op == IR_CONSTANT && b->op == IR_CONSTANT)
            return ir_binary(f, IR_OFFSET, a->operands[0], ir_binary(f, IR_ADD, a->operands[1], b));
        return equals(b, 0) ? a : NULL;
    case IR_DISTANCE:
        if (a->op == IR_OFFSET)
            return ir_binary(f, IR_ADD, ir_binary(f, IR_DISTANCE, a->operands[0], b), a->operands[1]);
        return a->op == IR_ADDRESS && b->op == IR_ADDRESS && a->object == b->object ? ir_int(f, IR_I64, 0) : NULL;
    default:
        return NULL;
    }
}

const ir_expr *ir_fold(ir_function *f, const ir_expr *e)
{
    uint64_t operands[3] = {0}, bits;
    int constants = 0;
    while (constants < e->count && e->operands[constants]->op == IR_CONSTANT) {
        operands[constants] = e->operands[constants]->bits;
        constants++;
    }
    if (e->count > 0 && constants == e->count && compute(e, operands, &bits) != UNDEFINED)
        return ir_build(f, (ir_expr){.op = IR_CONSTANT, .type = e->type, .bits = bits});
    return fold_identity(f, e);
}
