/* Critical sections and atomic updates. */
#include "compile/lower.h"

static void exchange(ir_function *f, ir_list *list, const ir_expr *lock, ir_var *old, int value, ir_place place)
{
    ir_stmt *stmt = ir_append(
        f, list,
        (ir_stmt){.kind = IR_ATOMIC, .place = place, .var = old, .address = lock, .value = ir_int(f, IR_U32, value)});
    ir_set_add(f->heap, &ir_notes_of(f, stmt)->targets, lock->object->id);
}

static void call(ir_function *f, ir_list *list, const char *primitive, ir_place place)
{
    ir_effect(f, list, NULL, ir_named(f, primitive), place);
}

static void unlock(ir_function *f, ir_list *list, const ir_expr *lock, ir_place place)
{
    call(f, list, "hl_fence()", place);
    exchange(f, list, lock, ir_declare(f, list, ir_int(f, IR_U32, 0), place), 0, place);
}

static void lower_locks(ir_function *f, ir_list *list, const ir_expr *lock, bool held)
{
    IR_TAKE (stmt, list) {
        const ir_place place = stmt->place;
        lower_locks(f, &stmt->body, lock, held || stmt->kind == IR_CRITICAL);
        lower_locks(f, &stmt->otherwise, lock, held);
        if (stmt->kind == IR_FAIL && held)
            unlock(f, list, lock, place);
        if (stmt->kind != IR_CRITICAL) {
            ir_link(list, stmt);
            continue;
        }
        ir_stmt *wait = ir_append(f, list, (ir_stmt){.kind = IR_LOOP, .place = place});
        ir_var *taken = ir_declare(f, &wait->body, ir_int(f, IR_U32, 0), place);
        exchange(f, &wait->body, lock, taken, 1, place);
        ir_exit(f, &ir_if(f, &wait->body, ir_is_zero(f, ir_use(f, taken)), place)->body, wait);
        call(f, &wait->body, "hl_back_off()", place);
        call(f, list, "hl_fence()", place);
        ir_splice(list, stmt->body);
        unlock(f, list, lock, place);
    }
}

void ir_lower_locks(ir_lowering *l)
{
    enum { MOST_CONTENDERS = 128 };
    ir_function *f = l->f;
    if (!ir_contains(f->body, IR_KIND(IR_CRITICAL)))
        return;
    IR_WALK (f, stmt, f->body)
        if (l->gpu && stmt->kind == IR_SHARE && !stmt->notes->tile_limit &&
            ir_contains(stmt->body, IR_KIND(IR_CRITICAL)))
            stmt->notes->tile_limit = MOST_CONTENDERS;
    ir_list start = {0};
    const ir_place place = f->body.first->place;
    const ir_expr *lock = ir_allocate(f, &start, ir_int(f, IR_I64, 4), NULL, place);
    ir_set_add(f->heap, &ir_notes_of(f, ir_store(f, &start, lock, ir_int(f, IR_U32, 0), place))->targets,
               lock->object->id);
    lower_locks(f, &f->body, lock, false);
    ir_prepend(&f->body, start);
}

/* OpenCL does not promise that a thread which holds a lock ever runs while another waits for it. */
static void serialise_criticals(ir_function *f, ir_list *list)
{
    IR_TAKE (stmt, list) {
        if ((stmt->kind == IR_SHARE || stmt->kind == IR_PARALLEL) && ir_contains(stmt->body, IR_KIND(IR_CRITICAL))) {
            IR_WALK (f, inner, stmt->body)
                ir_notes_of(f, inner)->independent = false;
            ir_serialise(f, &stmt->body, true);
            ir_serialise_one(f, list, stmt, true);
            continue;
        }
        serialise_criticals(f, &stmt->body);
        serialise_criticals(f, &stmt->otherwise);
        ir_link(list, stmt);
    }
}

void ir_serialise_criticals(ir_lowering *l)
{
    serialise_criticals(l->f, &l->f->body);
}

static ir_type bits_type(ir_type type)
{
    const int size = ir_size(type);
    return size == 1 ? IR_U8 : size == 2 ? IR_U16 : size == 4 ? IR_U32 : IR_U64;
}

static bool is_old(const ir_expr *e, const ir_var *old)
{
    while (e->op == IR_CONVERT && ir_is_integer(e->type) && ir_size(e->type) >= ir_size(old->type))
        e = e->operands[0];
    return e->op == IR_VAR && e->var == old && (ir_is_integer(old->type) || e->type == old->type);
}

/* The one instruction that does the update, or NULL. */
static const ir_expr *native_update(const ir_lowering *l, const ir_stmt *stmt)
{
    ir_function *f = l->f;
    const ir_var *old = stmt->var;
    const ir_type bits = bits_type(old->type);
    const ir_expr *value = stmt->value;
    if (!value)
        return ir_primitive(f, bits, "hl_atomic_load", stmt->address, ir_int(f, bits, 0));
    if (ir_size(old->type) < 4)
        return NULL;
    if (!ir_mentions(value, old))
        return ir_primitive(f, bits, "hl_atomic_exchange", stmt->address, ir_reinterpret(f, bits, value));
    if (value->op == IR_CONVERT && ir_is_integer(value->type) && ir_is_integer(value->operands[0]->type))
        value = value->operands[0];
    const char *name = value->op == IR_ADD || value->op == IR_SUB ? "hl_atomic_add"
                       : value->op == IR_AND                      ? "hl_atomic_and"
                       : value->op == IR_OR                       ? "hl_atomic_or"
                       : value->op == IR_XOR                      ? "hl_atomic_xor"
                                                                  : NULL;
    const bool adds_floats = l->gpu && !l->target->opencl;
    if (!name || ir_size(value->type) < ir_size(old->type) || (ir_is_float(value->type) && !adds_floats))
        return NULL;
    const int side = !is_old(value->operands[0], old);
    const ir_expr *by = value->operands[!side];
    if (!is_old(value->operands[side], old) || ir_mentions(by, old) || (side && value->op == IR_SUB) ||
        ir_is_float(value->type) != ir_is_float(old->type))
        return NULL;
    by = ir_is_float(by->type) ? by : ir_convert(f, bits, by);
    if (value->op == IR_SUB)
        by = ir_build(f, (ir_expr){.op = IR_NEG, .type = by->type, .operands = {by}});
    return ir_primitive(f, by->type, name, stmt->address, by);
}

/* Each success makes all the other contenders try again. */
void ir_limit_contention(ir_lowering *l)
{
    enum { MOST_CONTENDERS = 1024 };
    IR_WALK (l->f, share, l->f->body) {
        if (share->kind != IR_SHARE || share->notes->tile_limit)
            continue;
        IR_WALK (l->f, stmt, share->body)
            if (stmt->kind == IR_ATOMIC && !native_update(l, stmt))
                share->notes->tile_limit = MOST_CONTENDERS;
    }
}

static void lower_atomic(const ir_lowering *l, ir_list *list, const ir_stmt *stmt)
{
    ir_function *f = l->f;
    const ir_place place = stmt->place;
    const ir_type bits = bits_type(stmt->var->type);
    const ir_expr *native = native_update(l, stmt);
    ir_var *seen = ir_declare(f, list, ir_int(f, native ? native->type : bits, 0), place);
    ir_effect(f, list, seen,
              native ? native : ir_primitive(f, bits, "hl_atomic_load", stmt->address, ir_int(f, bits, 0)), place);
    ir_stmt *retry = native ? NULL : ir_append(f, list, (ir_stmt){.kind = IR_LOOP, .place = place});
    ir_assign(f, retry ? &retry->body : list, stmt->var, ir_reinterpret(f, stmt->var->type, ir_use(f, seen)), place);
    if (!retry)
        return;
    const ir_expr *expected = ir_hold(f, &retry->body, ir_use(f, seen), place);
    const ir_expr swap = {.op = IR_PRIMITIVE,
                          .type = bits,
                          .name = "hl_atomic_swap_if",
                          .operands = {stmt->address, expected, ir_reinterpret(f, bits, stmt->value)}};
    ir_effect(f, &retry->body, seen, ir_build(f, swap), place);
    ir_exit(f, &ir_if(f, &retry->body, ir_binary(f, IR_EQ, ir_use(f, seen), expected), place)->body, retry);
}

static void lower_atomics(const ir_lowering *l, ir_list *list)
{
    IR_TAKE (stmt, list) {
        lower_atomics(l, &stmt->body);
        lower_atomics(l, &stmt->otherwise);
        if (stmt->kind == IR_ATOMIC)
            lower_atomic(l, list, stmt);
        else
            ir_link(list, stmt);
    }
}

void ir_lower_atomics(ir_lowering *l)
{
    lower_atomics(l, &l->f->body);
}
