/* Each block takes whole chunks of the chunked loop, and finds the streamed arrays in buffers of its own. */
#include "compile/lower.h"

void ir_choose_chunks(ir_lowering *l)
{
    const hl_chunking *chunking = &l->program->chunking;
    if (l->target->chunk_trips && chunking->declined)
        hl_heap_fail(l->f->heap, HL_ERROR_ROUTE, "%s", chunking->declined);
    IR_WALK (l->f, stmt, l->f->body) {
        if (stmt->kind != IR_SHARE || !stmt->notes->chunked)
            continue;
        stmt->notes->chunked = l->target->chunk_trips > 0;
        if (!stmt->notes->chunked)
            continue;
        stmt->body.last->collapse = 0;
        stmt->body.last->notes->most_trips = ir_int(l->f, IR_I64, l->target->chunk_trips);
    }
}

static void follow_stream(ir_function *f, ir_list body, const hl_stream *stream, ir_list *start)
{
    const char *origin = hl_heap_printf(f->heap, "HL_CHUNK_AT(%d, 0)", stream->slot);
    const ir_expr *base = ir_hold(f, start, ir_primitive(f, IR_PTR, origin, NULL, NULL), body.first->place);
    IR_WALK (f, stmt, body) {
        const ir_expr *address = stmt->notes ? ir_accessed(stmt) : NULL;
        ir_object *object = address && stmt->notes->targets.count ? f->objects.at[stmt->notes->targets.at[0]] : NULL;
        if (!object || object->storage != IR_SLOT || object->slot != stream->slot)
            continue;
        address = ir_binary(f, IR_OFFSET, base, ir_binary(f, IR_DISTANCE, address, ir_address(f, object)));
        if (stmt->kind == IR_STORE)
            stmt->address = address;
        else
            stmt->value = ir_load(f, stmt->var->type, address, stmt->place);
    }
}

/* Checks may have made copies of the loop. The loops that lanes share are inside those. */
static void narrow(ir_function *f, ir_list list, const ir_expr *first, const ir_expr *end)
{
    IR_EACH (stmt, list) {
        if (stmt->shared) {
            stmt->range = (ir_range){ir_index_at(f, stmt, first), ir_index_at(f, stmt, end), stmt->range.step};
            continue;
        }
        narrow(f, stmt->body, first, end);
        narrow(f, stmt->otherwise, first, end);
    }
}

ir_list *ir_for_each_chunk(const ir_lowering *l, ir_list *list, ir_stmt *share)
{
    ir_function *f = l->f;
    const ir_place place = share->place;
    if (share->notes->tile)
        hl_heap_fail(f->heap, HL_ERROR_ROUTE,
                     "%s:%d: the loop reduces an array by more than atomic updates of integers", place.file,
                     place.line);
    ir_stmt *each = ir_append(f, list, (ir_stmt){.kind = IR_LOOP, .place = place});
    ir_list *start = &each->body;
    const ir_expr *more = ir_effect_value(f, start, ir_named(f, "hl_next_chunk(hl_self)"), place);
    ir_exit(f, &ir_if(f, start, ir_is_zero(f, more), place)->body, each);

    const ir_expr *first = ir_hold(f, start, ir_primitive(f, IR_I64, "(hl_i64)HL_CHUNK_FIRST", NULL, NULL), place);
    const ir_expr *end = ir_hold(
        f, start, ir_binary(f, IR_ADD, first, ir_primitive(f, IR_I64, "(hl_i64)HL_CHUNK_TRIPS", NULL, NULL)), place);
    for (int i = 0; i < l->program->chunking.stream_count; i++)
        follow_stream(f, share->body, &l->program->chunking.streams[i], start);
    narrow(f, share->body, first, end);
    return start;
}
