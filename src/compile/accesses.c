/* The instruction for each load and store on a GPU. */
#include "compile/lower.h"

/* Weights and tables change only while no kernel runs, so they may go through the cache that barriers do not clear. */
static bool is_fixed(const ir_lowering *l, const ir_set *targets)
{
    IR_MEMBERS (id, *targets) {
        const ir_object *object = l->f->objects.at[id];
        const hl_slot *slot = object->storage == IR_SLOT ? &l->program->slots[object->slot] : NULL;
        if (object->storage != IR_TABLE && !(slot && slot->bound && slot->direction == HL_IN))
            return false;
    }
    return targets->count > 0;
}

void ir_choose_accesses(ir_lowering *l)
{
    ir_function *f = l->f;
    IR_WALK (f, stmt, f->body) {
        const ir_expr *address = stmt->notes ? ir_accessed(stmt) : NULL;
        if (!address)
            continue;
        const ir_type type = ir_accessed_type(stmt);
        const bool fixed = stmt->kind == IR_DECLARE && address->op != IR_ADDRESS && is_fixed(l, &stmt->notes->targets);
        if (!stmt->notes->misaligned && !fixed)
            continue;
        const char *name = !stmt->notes->misaligned ? "hl_load_fixed"
                           : stmt->kind == IR_STORE ? "hl_store_bytes"
                                                    : "hl_load_bytes";
        name = hl_heap_printf(f->heap, "%s<%s>", name, ir_type_name(type));
        stmt->value = ir_primitive(f, type, name, address, stmt->kind == IR_STORE ? stmt->value : NULL);
        stmt->kind = stmt->kind == IR_STORE ? IR_EFFECT : stmt->kind;
        stmt->address = NULL;
    }
}
