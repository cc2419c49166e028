/* Reading and writing locations. */
#include "compile/fold.h"
#include "compile/front/lower.h"

#include <string.h>

location fe_in_memory(front *c, const type *t, const ir_expr *address)
{
    return (location){.type = t, .address = address, .place = fe_place(c->at)};
}

location fe_member_of(front *c, location whole, const member *m)
{
    whole.type = fe_qualified(c, m->type, whole.type->qualifiers);
    whole.address = fe_offset(c, whole.address, m->offset);
    whole.bit_field = m->is_bit_field ? m : NULL;
    return whole;
}

location fe_part_of(front *c, location whole, int index)
{
    const type *t = fe_qualified(c, whole.type->base, whole.type->qualifiers);
    return (location){.type = t,
                      .address = whole.address ? fe_offset(c, whole.address, (size_t)index * fe_size(c, t)) : NULL,
                      .vars = {whole.vars[index]},
                      .fixed = {t, index ? whole.fixed.imaginary : whole.fixed.real},
                      .place = whole.place};
}

const ir_expr *fe_bytes_of(front *c, const type *t)
{
    if (!t->sized_at_run_time)
        return fe_long(c, (int64_t)fe_size(c, t));
    if (!t->length_symbol && t->length < 0)
        fe_decline(c, "an array needs a length here");
    const ir_expr *length =
        t->length_symbol ? fe_load(c, fe_locate_symbol(c, t->length_symbol)).real : fe_long(c, t->length);
    return ir_binary(c->f, IR_MUL, length, fe_bytes_of(c, t->base));
}

static void refuse_volatile(front *c, const location *l)
{
    if (l->type->qualifiers & (IS_VOLATILE | IS_ATOMIC))
        fe_decline(c, "uses %s object", l->type->qualifiers & IS_ATOMIC ? "an _Atomic" : "a volatile");
}

/* ---- A byte at a time: bit-fields, and members of packed structs ---- */

static bool is_bytewise(front *c, const location *l)
{
    return l->bit_field || ((l->type->qualifiers & IS_UNALIGNED) && fe_size(c, l->type) > 1);
}

/* The bits that it takes up, counted from its address. */
static member span_of(front *c, const location *l)
{
    const member span = l->bit_field ? *l->bit_field : (member){.width = 8 * (int)fe_size(c, l->type)};
    if (span.shift + span.width > 64 || fe_ir_type(c, l->type) == IR_PTR)
        fe_decline(c, "uses a misaligned %s", l->bit_field ? "bit-field of more than 8 bytes" : "pointer");
    return span;
}

static const ir_expr *shifted(front *c, ir_op op, const ir_expr *e, int count)
{
    return ir_binary(c->f, op, e, ir_int(c->f, IR_I32, count));
}

const ir_expr *fe_bit_field_value(front *c, const member *m, const ir_expr *bits)
{
    const ir_type t = fe_ir_type(c, m->type);
    const ir_expr *top = shifted(c, IR_SHL, ir_convert(c->f, IR_U64, bits), 64 - m->width);
    return ir_convert(c->f, t,
                      shifted(c, IR_SHR, ir_convert(c->f, ir_is_signed(t) ? IR_I64 : IR_U64, top), 64 - m->width));
}

static const ir_expr *load_number(front *c, ir_type t, const ir_expr *address, ir_place place)
{
    int64_t offset;
    const ir_object *table = ir_named_object(address, &offset);
    if (!table || table->storage != IR_TABLE || offset < 0 || (size_t)offset + (size_t)ir_size(t) > table->table_bytes)
        return ir_load(c->f, t, address, place);
    uint64_t bits = 0;
    memcpy(&bits, (const char *)table->initial + offset, (size_t)ir_size(t));
    if (t == IR_PTR && bits)
        fe_decline(c, "converts between a pointer and a number");
    return ir_build(c->f, (ir_expr){.op = IR_CONSTANT, .type = t, .bits = ir_wrap(t, bits)});
}

static const ir_expr *load_bytewise(front *c, const location *from)
{
    const member span = span_of(c, from);
    const ir_type t = fe_ir_type(c, from->type), wide = span.shift + span.width > 32 ? IR_U64 : IR_U32;
    const ir_expr *address = fe_share(c, from->address), *bits = ir_int(c->f, wide, 0);
    for (int at = 0; at < span.shift + span.width; at += 8) {
        const ir_expr *byte = load_number(c, IR_U8, fe_offset(c, address, (size_t)at / 8), from->place);
        bits = ir_binary(c->f, IR_OR, bits, shifted(c, IR_SHL, ir_convert(c->f, wide, byte), at));
    }
    if (from->bit_field)
        return fe_bit_field_value(c, from->bit_field, shifted(c, IR_SHR, bits, span.shift));
    return ir_reinterpret(c->f, t, bits);
}

static void store_bytewise(front *c, const location *to, const ir_expr *e)
{
    const member span = span_of(c, to);
    if (ir_is_float(e->type))
        e = ir_reinterpret(c->f, e->type == IR_F32 ? IR_U32 : IR_U64, e);
    const ir_expr *bits = fe_hold(c, shifted(c, IR_SHL, ir_convert(c->f, IR_U64, e), span.shift));
    const ir_expr *start = fe_share(c, to->address);
    const uint64_t mask = UINT64_MAX >> (64 - span.width) << span.shift;
    for (int at = 0; at < span.shift + span.width; at += 8) {
        const ir_expr *address = fe_offset(c, start, (size_t)at / 8), *byte = shifted(c, IR_SHR, bits, at);
        const int64_t changed = (int64_t)(mask >> at & 0xff);
        if (changed != 0xff) {
            const ir_expr *old = ir_convert(c->f, IR_U64, ir_load(c->f, IR_U8, address, to->place));
            byte = ir_binary(c->f, IR_OR, ir_binary(c->f, IR_AND, byte, ir_int(c->f, IR_U64, changed)),
                             ir_binary(c->f, IR_AND, old, ir_int(c->f, IR_U64, 0xff ^ changed)));
        }
        fe_emit(c,
                (ir_stmt){
                    .kind = IR_STORE, .place = to->place, .address = address, .value = ir_convert(c->f, IR_U8, byte)});
    }
}

/* ---- Any location ---- */

value fe_load(front *c, location from)
{
    const type *t = from.type;
    refuse_volatile(c, &from);
    if (t->kind == TYPE_RECORD || t->kind == TYPE_VOID)
        return (value){t, t->kind == TYPE_RECORD ? from.address : NULL};
    if (t->kind == TYPE_COMPLEX) {
        from.address = from.address ? fe_share(c, from.address) : NULL;
        const ir_expr *real = fe_load(c, fe_part_of(c, from, 0)).real;
        return (value){t, real, fe_load(c, fe_part_of(c, from, 1)).real};
    }
    if (!from.address)
        return (value){t, from.vars[0] ? ir_use(c->f, from.vars[0]) : from.fixed.real};
    const ir_type loaded = fe_ir_type(c, t);
    return (value){t,
                   is_bytewise(c, &from) ? load_bytewise(c, &from) : load_number(c, loaded, from.address, from.place)};
}

void fe_store(front *c, location to, value v)
{
    refuse_volatile(c, &to);
    if (to.type->kind == TYPE_RECORD) {
        fe_copy(c, to, fe_in_memory(c, v.type, v.real));
    } else if (to.type->kind == TYPE_COMPLEX) {
        v.imaginary = fe_hold(c, v.imaginary);
        to.address = to.address ? fe_share(c, to.address) : NULL;
        fe_store(c, fe_part_of(c, to, 0), (value){to.type->base, v.real});
        fe_store(c, fe_part_of(c, to, 1), (value){to.type->base, v.imaginary});
    } else if (to.vars[0]) {
        fe_assign(c, to.vars[0], v.real);
    } else if (!to.address) {
        fe_decline(c, "assigns to something that cannot be changed here");
    } else if (is_bytewise(c, &to)) {
        store_bytewise(c, &to, v.real);
    } else {
        fe_emit(c, (ir_stmt){.kind = IR_STORE, .place = to.place, .address = to.address, .value = v.real});
    }
}
