/* Iterations that go in step each need their own local arrays. A strip's copies are woven into one, element by element,
 * so that a subscript that is the same for all of them names a whole vector. */
#include "compile/jam.h"

static const ir_object *base_of(const ir_expr *address)
{
    while (address->op == IR_OFFSET)
        address = address->operands[0];
    return address->op == IR_ADDRESS ? address->object : NULL;
}

static const ir_expr *offset_of(ir_function *f, const ir_expr *address)
{
    return address->op == IR_OFFSET ? ir_binary(f, IR_ADD, offset_of(f, address->operands[0]), address->operands[1])
                                    : ir_int(f, IR_I64, 0);
}

static int count_mentions(const ir_expr *e, const ir_set *objects)
{
    int count = e->op == IR_ADDRESS && ir_set_has(objects, e->object->id);
    for (int i = 0; i < e->count; i++)
        count += count_mentions(e->operands[i], objects);
    return count;
}

static const ir_object *own_target(const ir_jammer *j, const ir_stmt *stmt)
{
    const ir_object *object = ir_accessed(stmt) ? base_of(ir_accessed(stmt)) : NULL;
    return object && ir_set_has(&j->effects.allocated, object->id) ? object : NULL;
}

bool ir_can_interleave(const ir_jammer *j)
{
    int *element_bytes = HL_NEW(j->f->heap, int, j->f->objects.count);
    IR_WALK (j->f, stmt, j->body) {
        const ir_object *object = own_target(j, stmt);
        int mentions = 0;
        IR_FIELDS (field, stmt)
            mentions += count_mentions(*field, &j->effects.allocated);
        if (mentions != (object != NULL))
            return false;
        if (!object)
            continue;
        const int bytes = ir_size(ir_accessed_type(stmt));
        if (!stmt->notes || stmt->notes->misaligned || !ir_is_uniform(j, offset_of(j->f, ir_accessed(stmt))) ||
            (element_bytes[object->id] && element_bytes[object->id] != bytes))
            return false;
        element_bytes[object->id] = bytes;
    }
    return true;
}

static void weave_list(const ir_jammer *j, ir_list *list, const ir_expr *const *woven, int width)
{
    ir_function *f = j->f;
    IR_TAKE (stmt, list) {
        const ir_object *object = own_target(j, stmt);
        if (object) {
            const ir_type type = ir_accessed_type(stmt);
            const ir_expr *row = ir_binary(f, IR_OFFSET, woven[object->id],
                                           ir_with(f, IR_MUL, offset_of(f, ir_accessed(stmt)), width)),
                          *address = ir_element(f, row, ir_use(f, j->lane), ir_size(type));
            if (stmt->kind == IR_STORE)
                stmt->address = address;
            else
                stmt->value = ir_load(f, type, address, stmt->place);
        }
        weave_list(j, &stmt->body, woven, width);
        weave_list(j, &stmt->otherwise, woven, width);
        if (stmt->kind != IR_ALLOCATE)
            ir_link(list, stmt);
    }
}

void ir_interleave(ir_jammer *j, ir_list *list, int width)
{
    ir_function *f = j->f;
    const ir_expr **woven = HL_NEW(f->heap, const ir_expr *, f->objects.count);
    IR_WALK (f, stmt, j->body)
        if (stmt->kind == IR_ALLOCATE && !woven[stmt->object->id])
            woven[stmt->object->id] = ir_allocate(f, list, ir_with(f, IR_MUL, stmt->value, width), NULL, stmt->place);
    j->lane = ir_declare(f, list, ir_int(f, j->loop->var->type, 0), j->loop->place);
    weave_list(j, &j->body, woven, width);
}
