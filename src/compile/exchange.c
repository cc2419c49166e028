/* The code that moves mirrors: between blocks, and to and from the arrays that they stand for. */
#include "compile/lower.h"

static const ir_expr *offset_in_mirrors(const ir_lowering *l, const ir_expr *address)
{
    const ir_expr *offset = ir_int(l->f, IR_I64, 0);
    for (; address->op == IR_OFFSET; address = address->operands[0])
        offset = ir_binary(l->f, IR_ADD, offset, address->operands[1]);
    if (address->op == IR_VAR)
        return ir_binary(l->f, IR_ADD, offset,
                         ir_binary(l->f, IR_DISTANCE, address, ir_primitive(l->f, IR_PTR, "HL_SHARED", NULL, NULL)));
    for (size_t i = 0; address->op == IR_ADDRESS && i < l->homes.count; i++)
        if (l->homes.at[i].object == address->object)
            offset = ir_binary(l->f, IR_ADD, offset, offset_in_mirrors(l, l->homes.at[i].address));
    return offset;
}

ir_stmt *ir_publish(const ir_lowering *l, ir_list *list, const ir_expr *start, int64_t bytes, ir_place place)
{
    ir_function *f = l->f;
    ir_stmt *loop = ir_for(f, list, ir_int(f, IR_I32, 0), ir_int(f, IR_I32, bytes / 4), ir_int(f, IR_I64, 1), place);
    const ir_expr *address = ir_element(f, start, ir_use(f, loop->var), 4);
    const ir_expr *bits = ir_hold(f, &loop->body, ir_load(f, IR_U32, address, place), place);
    const ir_expr call = {
        .op = IR_PRIMITIVE,
        .type = IR_I32,
        .name = "hl_publish",
        .operands = {ir_convert(f, IR_U32, offset_in_mirrors(l, address)), bits, ir_use(f, l->round)}};
    ir_effect(f, &loop->body, NULL, ir_build(f, call), place);
    return loop;
}

void ir_join_exchange(const ir_lowering *l, ir_list *list, const ir_exchange *exchange, ir_place place)
{
    ir_effect(l->f, list, l->round,
              ir_primitive(l->f, IR_U32, exchange->roll_call ? "hl_join<true>" : "hl_join<false>",
                           ir_named(l->f, "hl_self"), ir_use(l->f, l->round)),
              place);
}

void ir_gather(const ir_lowering *l, ir_list *list, const ir_exchange *exchange, ir_place place)
{
    ir_function *f = l->f;
    const ir_expr *runs = ir_named(f, exchange->roll_call ? "hl_roll_call()" : "hl_no_run()");
    for (size_t i = 0; i < exchange->runs.count; i++) {
        const ir_run *run = &exchange->runs.at[i];
        const char *name = hl_heap_printf(f->heap, "hl_run<%d>", (int)(run->bytes / 4));
        runs = ir_primitive(f, IR_I32, name, ir_convert(f, IR_U32, offset_in_mirrors(l, run->start)), runs);
        if (run->start != exchange->cells)
            continue;
        ir_list *first_thread = &ir_if(f, list, ir_is_zero(f, ir_named(f, "(int)HL_BLOCK_THREAD")), place)->body;
        for (int64_t at = 0; at < run->bytes; at += INT64_C(8) * l->target->blocks)
            ir_publish(l, first_thread,
                       ir_element(f, ir_with(f, IR_OFFSET, run->start, at), ir_named(f, "(int)HL_BLOCK"), 8), 8, place);
    }
    if (exchange->is_answer)
        list = &ir_if(f, list, ir_is_zero(f, ir_named(f, "(int)HL_BLOCK")), place)->body;
    const ir_expr gather = {.op = IR_PRIMITIVE,
                            .type = IR_I32,
                            .name = "hl_gather",
                            .operands = {ir_named(f, "hl_self"), ir_use(f, l->round), runs}};
    ir_effect(f, list, NULL, ir_build(f, gather), place);
}

/* ---- The start and the end of a call ---- */

static void copy_mirror(const ir_lowering *l, ir_list *list, const ir_object *object, bool inwards)
{
    ir_function *f = l->f;
    const ir_expr *mirror = ir_address(f, (ir_object *)object);
    const ir_expr *array = ir_primitive(f, IR_PTR, hl_heap_printf(f->heap, "HL_DATA(%d)", object->slot), NULL, NULL);
    const char *name =
        hl_heap_printf(f->heap, "hl_copy_mirror<%d>", (int)l->program->extents[object->slot].bytes->bits);
    ir_effect(f, list, NULL, ir_primitive(f, IR_I32, name, inwards ? mirror : array, inwards ? array : mirror),
              (ir_place){0});
    l->code->uses[object->slot].value = true;
}

void ir_enclose_mirrors(ir_lowering *l)
{
    ir_function *f = l->f;
    const ir_place nowhere = {0};
    const ir_expr *on_chip = ir_take_shared(l, 4), *kept = ir_primitive(f, IR_PTR, "HL_KEPT", NULL, NULL);
    const ir_expr *wait = ir_named(f, "__syncthreads()");
    ir_list start = {0}, results = {0};
    ir_append(f, &start, (ir_stmt){.kind = IR_DECLARE, .var = l->round, .value = ir_load(f, IR_U32, on_chip, nowhere)});
    ir_list *fresh = &ir_if(f, &start, ir_named(f, "HL_FRESH"), nowhere)->body;
    ir_assign(f, fresh, l->round, ir_load(f, IR_U32, kept, nowhere), nowhere);

    bool arrives = false;
    IR_MEMBERS (id, l->mirrored) {
        const ir_object *object = f->objects.at[id];
        const hl_slot *slot = object->storage == IR_SLOT ? &l->program->slots[object->slot] : NULL;
        if (slot && slot->direction == HL_INOUT)
            copy_mirror(l, slot->bound ? fresh : &start, object, true);
        arrives |= slot && slot->direction == HL_INOUT && !slot->bound;
        if (slot)
            copy_mirror(l, &results, object, false);
    }
    ir_effect(f, arrives ? &start : fresh, NULL, wait, nowhere);
    ir_prepend(&f->body, start);

    ir_effect(f, &f->body, NULL, wait, nowhere);
    ir_list *first_thread = &ir_if(f, &f->body, ir_is_zero(f, ir_named(f, "(int)HL_BLOCK_THREAD")), nowhere)->body;
    ir_store(f, first_thread, on_chip, ir_use(f, l->round), nowhere);
    const ir_expr *is_first_block = ir_is_zero(f, ir_named(f, "(int)HL_BLOCK"));
    ir_store(f, &ir_if(f, first_thread, is_first_block, nowhere)->body, kept, ir_use(f, l->round), nowhere);
    ir_if(f, &f->body, is_first_block, nowhere)->body = results;
    ir_effect(f, &f->body, NULL, wait, nowhere);
}
