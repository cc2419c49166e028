/* Copying and filling memory, in the types that it holds, so that the passes can see what happens to each element. */
#include "compile/front/library.h"
#include "compile/front/parse.h"

#include <string.h>

enum { MAX_UNROLLED_ELEMENTS = 16, MAX_UNROLLED_BYTES = 128, MAX_TRACED_DEPTH = 6 };

/* A pass over elements, as a loop or unrolled: for (sweep s = start_sweep(...); next_element(c, &s);) */
typedef struct sweep {
    const ir_expr *count;
    int64_t stride, unrolled, done; /* `unrolled` is -1 for a loop */
    bool overlapping, backwards;
    const ir_expr *offset; /* of the current element */
    jump loop;
} sweep;

static sweep start_sweep(front *c, const ir_expr *count, const type *element)
{
    sweep s = {.count = fe_without_loads(c, count), .stride = (int64_t)fe_size(c, element)};
    if (!ir_as_int(count, &s.unrolled) || s.unrolled < 0 || s.unrolled > MAX_UNROLLED_ELEMENTS ||
        (s.unrolled > 1 && s.unrolled * s.stride > MAX_UNROLLED_BYTES))
        s.unrolled = -1;
    return s;
}

static bool next_element(front *c, sweep *s)
{
    const int64_t index = s->done++;
    fe_spend(c, 1);
    if (s->unrolled >= 0) {
        s->offset = fe_long(c, (s->backwards ? s->unrolled - 1 - index : index) * s->stride);
        return index < s->unrolled;
    }
    if (index > 0) {
        fe_close(c, &s->loop);
        return false;
    }
    ir_var *counter = fe_declare(c, IR_I64, NULL, NULL);
    const ir_expr *zero = fe_long(c, 0), *one = fe_long(c, 1);
    fe_open(c, &s->loop, IR_FOR);
    ir_stmt *loop = s->loop.target;
    loop->var = counter;
    loop->range = s->backwards ? (ir_range){ir_binary(c->f, IR_SUB, s->count, one), zero, one, true, true}
                               : (ir_range){zero, s->count, one};
    loop->implicit = true;
    loop->simd = !s->overlapping;
    s->offset = ir_binary(c->f, IR_MUL, ir_use(c->f, counter), fe_long(c, s->stride));
    return true;
}

/* The location `offset` bytes into another, as a `t` that is no better aligned. */
static location inside(front *c, location whole, const type *t, const ir_expr *offset)
{
    whole.type = fe_qualified(c, fe_unqualified(c, t), whole.type->qualifiers | (t->qualifiers & IS_UNALIGNED));
    whole.address = ir_binary(c->f, IR_OFFSET, whole.address, offset);
    return whole;
}

/* ---- Objects. These fill with zeros where `from` has no address. ---- */

static void transfer(front *c, location to, location from);

static void transfer_part(front *c, location to, location from, const type *t, const ir_expr *offset)
{
    transfer(c, inside(c, to, t, offset), from.address ? inside(c, from, t, offset) : from);
}

static void transfer_bytes(front *c, location to, location from, size_t first, size_t end)
{
    if (end > first)
        transfer_part(c, to, from, fe_array_of(c, fe_basic(TYPE_UCHAR), (int64_t)(end - first), NULL),
                      fe_long(c, (int64_t)first));
}

static const type *union_cover(front *c, const type *t)
{
    const record *r = t->record;
    const type *cover = NULL;
    fe_spend(c, r->members.count);
    for (size_t i = r->members.count; i-- > 0;) {
        const member *m = &r->members.at[i];
        if (r->has_pointers && m->type->kind != TYPE_POINTER)
            fe_decline(c, "copies a union that holds both pointers and numbers");
        if (!m->is_bit_field && m->type->kind != TYPE_BOOL && m->type->length >= 0 && fe_size(c, m->type) == r->size)
            cover = m->type;
    }
    const size_t width = r->alignment < 8 ? r->alignment : 8;
    return cover ? cover : fe_array_of(c, fe_unsigned_of_size(width), (int64_t)(r->size / width), NULL);
}

static void transfer_members(front *c, location to, location from)
{
    const record *r = fe_record(c, to.type);
    if (r->is_union) {
        transfer_part(c, to, from, union_cover(c, to.type), fe_long(c, 0));
        return;
    }
    size_t done = 0;
    for (size_t i = 0; i < r->members.count; i++) {
        const member *m = &r->members.at[i];
        fe_spend(c, 1);
        if (m->is_bit_field || m->type->length < 0)
            continue;
        transfer_bytes(c, to, from, done, m->offset);
        transfer_part(c, to, from, m->type, fe_long(c, (int64_t)m->offset));
        done = m->offset + fe_size(c, m->type);
    }
    transfer_bytes(c, to, from, done, r->size);
}

static const ir_expr *element_count(front *c, const type *t)
{
    const size_t size = fe_size(c, fe_element(t));
    return size ? fe_arithmetic(c, '/', fe_bytes_of(c, t), fe_long(c, (int64_t)size)) : fe_long(c, 0);
}

static void transfer(front *c, location to, location from)
{
    const type *t = to.type;
    if (!fe_is_aggregate(t)) {
        const value zero = {fe_basic(TYPE_INT), ir_int(c->f, IR_I32, 0)};
        fe_store(c, to, from.address ? fe_load(c, from) : fe_convert(c, zero, t));
        return;
    }
    fe_descend(c);
    to.address = fe_share(c, to.address);
    from.address = from.address ? fe_share(c, from.address) : NULL;
    if (t->kind == TYPE_RECORD)
        transfer_members(c, to, from);
    else
        for (sweep s = start_sweep(c, element_count(c, t), fe_element(t)); next_element(c, &s);)
            transfer_part(c, to, from, fe_element(t), s.offset);
    fe_ascend(c);
}

void fe_copy(front *c, location to, location from)
{
    transfer(c, to, from);
}

void fe_zero(front *c, location to)
{
    transfer(c, to, (location){0});
}

/* ---- memcpy, memmove and memset ---- */

static const ir_expr *as_signed(front *c, const ir_expr *e)
{
    const bool widened = e->op == IR_CONVERT && ir_size(e->type) == 8 && ir_is_integer(e->operands[0]->type);
    return ir_convert(c->f, IR_I64, widened ? e->operands[0] : e);
}

/* bytes / size as an IR_I64, if the form of `bytes` shows that nothing is left over; otherwise NULL. */
static const ir_expr *quotient(front *c, const ir_expr *bytes, int64_t size, int depth)
{
    int64_t constant;
    if (size == 1)
        return as_signed(c, bytes);
    if (ir_as_int(bytes, &constant))
        return constant % size == 0 ? fe_long(c, constant / size) : NULL;
    if (depth == MAX_TRACED_DEPTH || !ir_is_integer(bytes->type) || ir_size(bytes->type) < 4)
        return NULL;
    if (bytes->op == IR_MUL && (ir_size(bytes->type) == 8 || ir_is_signed(bytes->type))) {
        for (int i = 1; i >= 0; i--) {
            const ir_expr *part = quotient(c, bytes->operands[i], size, depth + 1);
            if (part)
                return ir_binary(c->f, IR_MUL, part, as_signed(c, bytes->operands[1 - i]));
        }
        return NULL;
    }
    if (bytes->op == IR_CONVERT && ir_size(bytes->type) == 8)
        return quotient(c, bytes->operands[0], size, depth + 1);

    /* What a variable was made from may have changed since, and a narrower one keeps only powers of two. */
    const ir_expr *source = bytes->op == IR_VAR ? fe_facts(c, bytes->var)->definition
                            : bytes->op == IR_CONVERT && !(size & (size - 1)) && size <= 8 ? bytes->operands[0]
                                                                                           : NULL;
    const ir_expr *part = source ? quotient(c, source, size, depth + 1) : NULL;
    const ir_expr *in_arguments = part && bytes->op == IR_VAR ? fe_in_arguments(c, part) : NULL;
    return in_arguments ? in_arguments : part ? fe_arithmetic(c, '/', as_signed(c, bytes), fe_long(c, size)) : NULL;
}

/* What a pointer pointed to before it became a `void *`. */
static location pointee(front *c, const expr *argument, value pointer)
{
    while (argument->kind == E_CONVERT && argument->type->kind == TYPE_POINTER &&
           argument->type->base->kind == TYPE_VOID)
        argument = argument->a;
    const type *t = argument->type->kind == TYPE_POINTER ? fe_element(argument->type->base) : NULL;
    if (!t || t->kind == TYPE_VOID || t->kind == TYPE_BOOL || t->kind == TYPE_FUNCTION || fe_size(c, t) == 0)
        t = fe_basic(TYPE_UCHAR);
    /* Casting to a wider type just to pass it here promises nothing about alignment. */
    const type *original = fe_unconverted(argument)->type;
    if (argument->kind == E_CONVERT && original->kind == TYPE_POINTER &&
        fe_alignment(c, original->base) < fe_alignment(c, t))
        t = fe_qualified(c, t, IS_UNALIGNED);
    return fe_in_memory(c, fe_qualified(c, fe_part(t), t->qualifiers), fe_share(c, pointer.real));
}

static size_t known_alignment(front *c, const type *t)
{
    const size_t alignment = t->qualifiers & IS_UNALIGNED ? 1 : fe_alignment(c, t);
    return alignment < 8 ? alignment : 8;
}

/* Sees memory as the widest unsigned integers that its alignment and the size allow. */
static const type *plain_words(front *c, const type *t, size_t width, const ir_expr *bytes)
{
    if (fe_has_pointers(c, t))
        fe_decline(c, "treats pointers as bytes");
    while (width > known_alignment(c, t) || !quotient(c, bytes, (int64_t)width, 0))
        width /= 2;
    return fe_unsigned_of_size(width);
}

static bool divides(front *c, const type *t, const ir_expr *bytes)
{
    return quotient(c, bytes, (int64_t)fe_size(c, t), 0) != NULL;
}

/* Gives both sides elements of one size, keeping their own types where it can. */
static void agree_on_elements(front *c, location *to, location *from, const ir_expr *bytes)
{
    const type *a = to->type, *b = from->type;
    const bool numbers = fe_is_real(a) && fe_is_real(b);
    const bool alike =
        a->kind == b->kind && a->record == b->record && fe_is_function_pointer(a) == fe_is_function_pointer(b);
    if ((alike || (numbers && fe_size(c, a) == fe_size(c, b))) && divides(c, a, bytes))
        return;
    const type *wider = fe_size(c, a) > fe_size(c, b) ? a : b;
    location *other = wider == a ? from : to;
    if (numbers && bytes->op == IR_CONSTANT && bytes->bits == fe_size(c, wider)) {
        other->type = fe_qualified(c, wider, IS_UNALIGNED);
        return;
    }
    to->type = from->type = plain_words(c, b, fe_size(c, plain_words(c, a, 8, bytes)), bytes);
}

static value with_same_bits(front *c, value v, const type *t)
{
    return fe_is_real(t) ? (value){t, ir_reinterpret(c->f, fe_ir_type(c, t), v.real)} : v;
}

static void copy_elements(front *c, location to, location from, sweep s)
{
    while (next_element(c, &s)) {
        value v = fe_load(c, inside(c, from, from.type, s.offset));
        if (s.overlapping && to.type->kind == TYPE_RECORD)
            v = fe_hold_value(c, v);
        fe_store(c, inside(c, to, to.type, s.offset), with_same_bits(c, v, to.type));
    }
}

value fe_lower_memcpy(front *c, const char *word, const expr *call)
{
    const value *arguments = fe_arguments(c, call);
    location to = pointee(c, call->arguments[0], arguments[0]), from = pointee(c, call->arguments[1], arguments[1]);
    agree_on_elements(c, &to, &from, arguments[2].real);
    sweep s = start_sweep(c, quotient(c, arguments[2].real, (int64_t)fe_size(c, to.type), 0), to.type);
    if (strcmp(word, "memmove") == 0 && s.unrolled != 1) {
        ir_stmt *choice =
            fe_emit(c, (ir_stmt){.kind = IR_IF, .value = ir_binary(c->f, IR_LE, to.address, from.address)});
        ir_list *outer = fe_divert(c, &choice->body);
        s.overlapping = true;
        copy_elements(c, to, from, s);
        fe_divert(c, &choice->otherwise);
        s.backwards = true;
        copy_elements(c, to, from, s);
        fe_divert(c, outer);
    } else {
        s.overlapping = strcmp(word, "memmove") == 0;
        copy_elements(c, to, from, s);
    }
    return (value){call->type, to.address};
}

value fe_lower_memset(front *c, const char *word, const expr *call)
{
    (void)word;
    const value *arguments = fe_arguments(c, call);
    const ir_expr *byte = ir_convert(c->f, IR_U8, arguments[1].real), *bytes = arguments[2].real;
    const bool zeros = byte->op == IR_CONSTANT && byte->bits == 0;
    location to = pointee(c, call->arguments[0], arguments[0]);
    if (!(zeros || fe_is_real(to.type)) || !divides(c, to.type, bytes))
        to.type = plain_words(c, to.type, 8, bytes);

    value pattern = {0};
    if (!zeros) {
        const ir_expr *repeated =
            ir_binary(c->f, IR_MUL, ir_convert(c->f, IR_U64, byte), ir_int(c->f, IR_U64, 0x0101010101010101));
        pattern = fe_convert(c, (value){fe_basic(TYPE_ULONG), repeated}, fe_unsigned_of_size(fe_size(c, to.type)));
        pattern = fe_hold_value(c, with_same_bits(c, pattern, to.type));
    }
    for (sweep s = start_sweep(c, quotient(c, bytes, (int64_t)fe_size(c, to.type), 0), to.type); next_element(c, &s);)
        if (zeros)
            fe_zero(c, inside(c, to, to.type, s.offset));
        else
            fe_store(c, inside(c, to, to.type, s.offset), pattern);
    return (value){call->type, to.address};
}
