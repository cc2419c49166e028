#include "compile/pointers.h"

enum { LOW_BITS = 15 };

bool ir_add_targets(const ir_pointers *pointers, const ir_expr *address, ir_set *targets)
{
    hl_heap *heap = pointers->f->heap;
    if (address->type != IR_PTR)
        return false;
    if (address->op == IR_ADDRESS)
        return ir_set_add(heap, targets, address->object->id);
    if (address->op == IR_VAR)
        return ir_set_merge(heap, targets, &pointers->vars[address->var->id].targets);
    if (address->op == IR_LOAD)
        return ir_set_merge(heap, targets, &pointers->stored.targets);
    bool grew = false;
    for (int i = 0; i < address->count; i++)
        grew |= ir_add_targets(pointers, address->operands[i], targets);
    return grew;
}

/* The lowest bit that may be set, and all above it. */
static uint64_t low_bits(const ir_pointers *pointers, const ir_expr *e)
{
    uint64_t of[3] = {0}, bits = LOW_BITS;
    for (int i = 0; i < e->count && e->op != IR_LOAD; i++)
        of[i] = low_bits(pointers, e->operands[i]);
    switch (ir_is_float(e->type) ? IR_CALL : e->op) {
    // clang-format off
    case IR_CONSTANT: bits = e->bits; break;
    case IR_ADDRESS:  bits = 0; break;
    case IR_VAR:      bits = pointers->vars[e->var->id].low_bits; break;
    case IR_LOAD:     bits = e->type == IR_PTR ? pointers->stored.low_bits : bits; break;
    case IR_MUL:      bits = (of[0] & -of[0]) * (of[1] & -of[1]); break;
    case IR_AND:      bits = of[0] & of[1]; break;
    case IR_SELECT:   bits = of[1] | of[2]; break;
    // clang-format on
    case IR_CONVERT:
    case IR_NEG:
    case IR_ADD:
    case IR_SUB:
    case IR_MIN:
    case IR_MAX:
    case IR_OFFSET:
    case IR_DISTANCE:
        bits = of[0] | of[1];
        break;
    default:
        break;
    }
    return (bits | -bits) & LOW_BITS;
}

bool ir_is_aligned(const ir_pointers *pointers, const ir_expr *address, int alignment)
{
    return (low_bits(pointers, address) & (uint64_t)(alignment - 1)) == 0;
}

static bool may_be_moved(const ir_pointers *pointers, const ir_expr *e)
{
    if (e->op == IR_SELECT)
        return may_be_moved(pointers, e->operands[1]) || may_be_moved(pointers, e->operands[2]);
    if (e->op == IR_VAR || e->op == IR_LOAD)
        return e->op == IR_LOAD || pointers->vars[e->var->id].moves;
    return e->op != IR_ADDRESS;
}

static bool flow(const ir_pointers *pointers, struct ir_pointee *into, const ir_expr *value)
{
    const struct ir_pointee before = *into;
    into->low_bits |= low_bits(pointers, value);
    into->moves |= may_be_moved(pointers, value);
    return ir_add_targets(pointers, value, &into->targets) || into->low_bits != before.low_bits ||
           into->moves != before.moves;
}

static bool flow_through(ir_pointers *pointers, const ir_stmt *stmt)
{
    struct ir_pointee *var = stmt->var ? &pointers->vars[stmt->var->id] : NULL;
    bool grew = false;
    if (stmt->address && stmt->value && stmt->value->type == IR_PTR)
        grew = flow(pointers, &pointers->stored, stmt->value);
    if (!var)
        return grew;
    if (stmt->kind == IR_FOR) {
        grew = flow(pointers, var, stmt->range.first);
        return flow(pointers, var, stmt->range.step) || grew;
    }
    if (stmt->kind == IR_ATOMIC)
        return flow(pointers, var, ir_load(pointers->f, stmt->var->type, stmt->address, stmt->place)) || grew;
    return stmt->value && flow(pointers, var, stmt->value);
}

ir_pointers ir_find_pointers(ir_function *f)
{
    ir_pointers pointers = {f, HL_NEW(f->heap, struct ir_pointee, f->vars.count)};
    for (bool grew = true; grew;) {
        grew = false;
        IR_WALK (f, stmt, f->body)
            grew |= flow_through(&pointers, stmt);
    }
    return pointers;
}
