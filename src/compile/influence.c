/* Which arrays decide where the function reads and how long it runs, and whose addresses it looks at. */
#include "compile/fold.h"
#include "compile/passes.h"
#include "compile/pointers.h"

typedef struct {
    ir_function *f;
    ir_effects steering; /* `used` variables and `read` objects */
} tracer;

static bool leaves_loop(const ir_list *list)
{
    return list->last && list->last->kind == IR_EXIT && list->last->target->kind == IR_LOOP;
}

static void trace(tracer *t, const ir_stmt *stmt)
{
    ir_effects *steering = &t->steering;
    const ir_expr *address = ir_accessed(stmt), *value = stmt->value;
    const bool sets_steering_var = stmt->var && ir_set_has(&steering->used, stmt->var->id);
    if (address)
        ir_add_uses(t->f, steering, address);
    if (address && sets_steering_var)
        ir_set_merge(t->f->heap, &steering->read, &stmt->notes->targets);
    if (stmt->kind == IR_FOR) {
        ir_add_uses(t->f, steering, stmt->range.first);
        ir_add_uses(t->f, steering, stmt->range.limit);
        ir_add_uses(t->f, steering, stmt->range.step);
    }
    if (!value)
        return;
    if (!address && value->count == 2 && ir_may_fault(value))
        ir_add_uses(t->f, steering, value->operands[1]);
    if (sets_steering_var || stmt->kind == IR_ALLOCATE ||
        (stmt->kind == IR_IF && (leaves_loop(&stmt->body) || leaves_loop(&stmt->otherwise))) ||
        (stmt->address && stmt->notes && ir_set_meets(&stmt->notes->targets, &steering->read)))
        ir_add_uses(t->f, steering, value);
}

static void find_compared(const ir_pointers *pointers, const ir_expr *e, ir_set *compared)
{
    for (int i = 0; i < e->count; i++) {
        find_compared(pointers, e->operands[i], compared);
        if (ir_is_comparison(e->op) || e->op == IR_DISTANCE)
            ir_add_targets(pointers, e->operands[i], compared);
    }
}

void ir_find_compared(ir_function *f, hl_slot *slots)
{
    const ir_pointers pointers = ir_find_pointers(f);
    ir_set compared = {0};
    IR_WALK (f, stmt, f->body)
        IR_FIELDS (field, stmt)
            find_compared(&pointers, *field, &compared);
    IR_MEMBERS (id, compared)
        if (f->objects.at[id]->storage == IR_SLOT)
            slots[f->objects.at[id]->slot].compared = true;
}

void ir_find_steering(hl_program *program)
{
    ir_function *f = program->function;
    tracer t = {f};
    HL_LIST(const ir_stmt *) all = {0};
    IR_WALK (f, stmt, f->body)
        HL_PUSH(f->heap, all, stmt);
    for (size_t known = SIZE_MAX; known != t.steering.used.count + t.steering.read.count;) {
        known = t.steering.used.count + t.steering.read.count;
        for (size_t i = all.count; i-- > 0;)
            trace(&t, all.at[i]);
    }
    IR_MEMBERS (id, t.steering.read) {
        const ir_object *object = f->objects.at[id];
        if (object->storage != IR_SLOT || object->slot >= program->unit->param_count)
            continue;
        const hl_type type = program->unit->params[object->slot].about.type;
        program->slots[object->slot].steers =
            (type <= HL_U64 || type == HL_STRUCT) && program->slots[object->slot].direction != HL_OUT;
    }
}
