/* Checks a function against the rules in ir.h. C that bends the rules, such as a jump out of a parallel region, ends up
 * here, and is declined rather than passed on. */
#include "compile/front/front.h"

typedef struct verifier {
    bool *var_declared, *var_live, *object_live;
    const ir_stmt *around[MAX_IR_DEPTH];
    int depth;
    size_t steps;
    const char *problem;
    ir_place place;
} verifier;

static bool require(verifier *v, bool holds, const char *problem)
{
    if (!holds && !v->problem)
        v->problem = problem;
    return !v->problem;
}

static bool is_wide_number(ir_type t)
{
    return t != IR_PTR && ir_size(t) >= 4;
}

static bool is_well_typed(const ir_expr *e)
{
    const ir_type t = e->type, a = e->count > 0 ? e->operands[0]->type : t, b = e->count > 1 ? e->operands[1]->type : a;
    const bool on_bits = e->op == IR_NOT || (e->op >= IR_REM && e->op <= IR_SHR);
    switch (e->op) {
    case IR_CONSTANT:
        return t != IR_PTR || e->bits == 0;
    case IR_VAR:
        return t == e->var->type;
    case IR_LOAD:
        return e->count == 1 && a == IR_PTR;
    case IR_CONVERT:
        return e->count == 1 && t != IR_PTR && a != IR_PTR;
    case IR_BITCAST:
        return is_wide_number(t) && is_wide_number(a) && ir_size(t) == ir_size(a) && ir_is_float(t) != ir_is_float(a);
    case IR_SELECT:
        return e->count == 3 && a == IR_I32 && b == t && e->operands[2]->type == t;
    case IR_OFFSET:
        return t == IR_PTR && a == IR_PTR && b == IR_I64;
    case IR_DISTANCE:
        return t == IR_I64 && a == IR_PTR && b == IR_PTR;
    default:
        if (ir_is_comparison(e->op))
            return e->count == 2 && t == IR_I32 && a == b;
        if (e->op >= IR_NEG && e->op <= IR_MAX)
            return e->count == (e->op <= IR_NOT ? 1 : 2) && is_wide_number(t) && a == t &&
                   (!on_bits || ir_is_integer(t)) && (e->op == IR_SHL || e->op == IR_SHR ? ir_is_integer(b) : b == t);
        return e->op < IR_BYTES;
    }
}

static void verify_expr(verifier *v, const ir_expr *e, bool may_load, int depth)
{
    if (!require(v, depth < MAX_IR_DEPTH && ++v->steps < MAX_STEPS, "an expression is too large"))
        return;
    require(v, is_well_typed(e), "an operator cannot take operands of these types");
    require(v, e->op != IR_LOAD || may_load, "memory is read where OpenMP does not allow it");
    require(v, e->op != IR_VAR || v->var_live[e->var->id], "a value is used outside the code that computes it");
    require(v, e->op != IR_ADDRESS || e->object->storage != IR_LOCAL || v->object_live[e->object->id],
            "an object is used outside its block");
    for (int i = 0; i < e->count; i++)
        verify_expr(v, e->operands[i], may_load, depth + 1);
}

static void verify_operand(verifier *v, const ir_expr *e, ir_type t, bool may_load)
{
    if (e && require(v, e->type == t, "a value has the wrong type"))
        verify_expr(v, e, may_load, 0);
}

static void verify_variable(verifier *v, const ir_var *var)
{
    require(v, v->var_live[var->id], "a variable is used outside its block");
}

static void verify_exit(verifier *v, const ir_stmt *s)
{
    for (int i = v->depth; i-- > 0;) {
        const ir_stmt *outer = v->around[i];
        require(v, !outer->shared && !outer->simd && outer->kind < IR_PARALLEL, "a jump leaves an OpenMP construct");
        if (outer == s->target)
            return;
    }
    require(v, false, "there is nowhere for this jump to go");
}

static void verify_parts(verifier *v, const ir_stmt *s)
{
    switch (s->kind) {
    case IR_DECLARE:
        verify_operand(v, s->value, s->var->type, true);
        require(v, !v->var_declared[s->var->id], "a variable is declared twice");
        v->var_declared[s->var->id] = v->var_live[s->var->id] = true;
        break;
    case IR_ASSIGN:
    case IR_ATOMIC:
        verify_variable(v, s->var);
        verify_operand(v, s->address, IR_PTR, true);
        verify_operand(v, s->value, s->var->type, s->kind == IR_ASSIGN);
        break;
    case IR_ALLOCATE:
        verify_operand(v, s->value, IR_I64, true);
        v->object_live[s->object->id] = true;
        break;
    case IR_STORE:
        verify_operand(v, s->address, IR_PTR, true);
        verify_expr(v, s->value, true, 0);
        break;
    case IR_FOR:
        verify_variable(v, s->var);
        require(v, ir_is_integer(s->var->type) && ir_is_integer(s->range.limit->type), "a loop must count in integers");
        verify_operand(v, s->range.first, s->var->type, true);
        verify_expr(v, s->range.limit, !s->shared && !s->simd, 0);
        verify_operand(v, s->range.step, IR_I64, false);
        break;
    case IR_EXIT:
        verify_exit(v, s);
        break;
    default:
        verify_operand(v, s->value, IR_I32, true);
        verify_operand(v, s->address, IR_I32, true);
    }
    for (const ir_reduction *r = s->reductions; r; r = r->next) {
        verify_variable(v, r->var);
        require(v, r->var->type == (r->count ? IR_PTR : r->type), "a reduction has the wrong type");
        verify_operand(v, r->offset, IR_I64, false);
        verify_operand(v, r->count, IR_I64, false);
    }
}

static void verify_list(verifier *v, ir_list list)
{
    IR_EACH (s, list) {
        if (v->problem)
            return;
        v->place = s->place;
        verify_parts(v, s);
        if (!require(v, v->depth < MAX_IR_DEPTH, "statements are nested too deeply once calls are inlined"))
            return;
        v->around[v->depth++] = s;
        verify_list(v, s->body);
        verify_list(v, s->otherwise);
        v->depth--;
    }
    IR_EACH (s, list)
        if (s->kind == IR_DECLARE)
            v->var_live[s->var->id] = false;
        else if (s->kind == IR_ALLOCATE)
            v->object_live[s->object->id] = false;
}

const char *fe_verify(hl_heap *heap, const ir_function *f)
{
    verifier v = {.var_declared = HL_NEW(heap, bool, f->vars.count),
                  .var_live = HL_NEW(heap, bool, f->vars.count),
                  .object_live = HL_NEW(heap, bool, f->objects.count)};
    verify_list(&v, f->body);
    return v.problem ? hl_heap_printf(f->heap, "%s:%d: %s", v.place.file, v.place.line, v.problem) : NULL;
}
