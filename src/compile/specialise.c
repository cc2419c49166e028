#include "compile/passes.h"

typedef struct {
    hl_program *program;
    const hl_assumption *assumptions;
    ir_object **groups;
} specialiser;

static const ir_expr *argument(ir_function *f, ir_op op, int slot)
{
    return ir_build(f, (ir_expr){.op = op, .type = IR_I64, .slot = slot});
}

static const ir_expr *specialise(void *context, const ir_expr *e)
{
    const specialiser *s = context;
    ir_function *f = s->program->function;
    if (e->op == IR_ARGUMENT && s->assumptions[e->slot].bound)
        return ir_build(f, (ir_expr){.op = IR_CONSTANT, .type = e->type, .bits = s->assumptions[e->slot].bits});
    if (e->op != IR_ADDRESS || e->object->storage != IR_SLOT)
        return e;
    const int slot = e->object->slot;
    const hl_assumption *assumed = &s->assumptions[slot];
    if (assumed->absent)
        return ir_int(f, IR_PTR, 0);
    if (!assumed->group)
        return e;
    /* Written as whole elements, which shows that it is aligned. */
    const int64_t alignment = (int64_t)s->program->unit->params[slot].alignment;
    const ir_expr *start = ir_address(f, s->groups[assumed->group - 1]);
    return assumed->at_group_start
               ? start
               : ir_element(f, start, ir_with(f, IR_DIV, argument(f, IR_ARGUMENT, slot), alignment), alignment);
}

static void describe_param(specialiser *s, int slot)
{
    hl_program *program = s->program;
    ir_function *f = program->function;
    const hl_unit_param *param = &program->unit->params[slot];
    const hl_assumption *assumed = &s->assumptions[slot];
    hl_slot *out = &program->slots[slot];
    out->name = param->about.name;
    out->in_memory = param->in_memory && !assumed->absent && !assumed->group;
    out->bound = assumed->bound;
    if (!out->in_memory)
        return;
    ir_extent *extent = &program->extents[slot];
    if (param->about.rank > 0 && !param->dims[0]) {
        extent->bytes = argument(f, IR_BYTES, slot);
        return;
    }
    extent->declared = true;
    extent->bytes = ir_int(f, IR_I64, (int64_t)param->about.element_size);
    for (; extent->rank < param->about.rank; extent->rank++) {
        extent->dims[extent->rank] = ir_rewrite(f, param->dims[extent->rank], specialise, s);
        extent->bytes = ir_binary(f, IR_MUL, extent->bytes, extent->dims[extent->rank]);
    }
}

void ir_specialise(hl_program *program, const hl_assumption *assumptions)
{
    ir_function *f = program->function;
    const int params = program->unit->param_count;
    specialiser s = {program, assumptions ? assumptions : HL_NEW(f->heap, hl_assumption, params)};
    int groups = 0;
    for (int slot = 0; slot < params; slot++)
        groups = s.assumptions[slot].group > groups ? s.assumptions[slot].group : groups;

    program->slot_count = params + groups;
    for (int slot = 0; slot < params; slot++)
        program->slot_count += s.assumptions[slot].has_extremes ? 2 : 0;
    program->slots = HL_NEW(f->heap, hl_slot, program->slot_count);
    program->extents = HL_NEW(f->heap, ir_extent, program->slot_count);
    s.groups = HL_NEW(f->heap, ir_object *, groups);
    for (int slot = 0, next = params + groups; slot < params; slot++) {
        describe_param(&s, slot);
        if (s.assumptions[slot].has_extremes) {
            program->slots[slot].extremes = next;
            program->slots[next++].name = program->slots[slot].name;
            program->slots[next++].name = program->slots[slot].name;
        }
        const int group = s.assumptions[slot].group - 1;
        if (group < 0 || s.groups[group])
            continue;
        s.groups[group] = ir_new_object(f, IR_SLOT, program->slots[slot].name);
        s.groups[group]->slot = params + group;
        program->slots[params + group] = (hl_slot){.name = program->slots[slot].name, .in_memory = true};
        program->extents[params + group].bytes = argument(f, IR_BYTES, params + group);
    }
    IR_WALK (f, stmt, f->body)
        ir_rewrite_stmt(f, stmt, specialise, &s);
}
