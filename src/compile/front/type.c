#include "compile/front/parse.h"

static const size_t MAX_OBJECT_BYTES = (size_t)1 << 46;

static const struct {
    type type;
    size_t size;
    ir_type ir;
} basics[] = {
    {{TYPE_VOID}, 1},           {{TYPE_BOOL}, 1, IR_U8},   {{TYPE_CHAR}, 1, IR_I8},    {{TYPE_SCHAR}, 1, IR_I8},
    {{TYPE_UCHAR}, 1, IR_U8},   {{TYPE_SHORT}, 2, IR_I16}, {{TYPE_USHORT}, 2, IR_U16}, {{TYPE_INT}, 4, IR_I32},
    {{TYPE_UINT}, 4, IR_U32},   {{TYPE_LONG}, 8, IR_I64},  {{TYPE_ULONG}, 8, IR_U64},  {{TYPE_LLONG}, 8, IR_I64},
    {{TYPE_ULLONG}, 8, IR_U64}, {{TYPE_FLOAT}, 4, IR_F32}, {{TYPE_DOUBLE}, 8, IR_F64}, {{TYPE_LONG_DOUBLE}, 16},
};

/* ---- Making types ---- */

const type *fe_basic(type_kind kind)
{
    return &basics[kind].type;
}

const type *fe_unsigned_of_size(size_t bytes)
{
    return fe_basic(bytes == 1 ? TYPE_UCHAR : bytes == 2 ? TYPE_USHORT : bytes == 4 ? TYPE_UINT : TYPE_ULONG);
}

static void limit_depth(front *c, int depth)
{
    if (depth > MAX_TYPE_DEPTH)
        fe_decline(c, "a type is nested more than %d deep", MAX_TYPE_DEPTH);
}

static const type *make(front *c, type shape)
{
    if (shape.base)
        limit_depth(c, shape.depth = shape.base->depth + 1);
    return hl_heap_copy(c->heap, &shape, sizeof shape);
}

const type *fe_complex_of(front *c, const type *part)
{
    if (part->kind != TYPE_FLOAT && part->kind != TYPE_DOUBLE)
        return fe_exotic(c, "a complex type other than float and double");
    return make(c, (type){.kind = TYPE_COMPLEX, .base = fe_basic(part->kind)});
}

const type *fe_pointer_to(front *c, const type *base)
{
    return make(c, (type){.kind = TYPE_POINTER, .base = base});
}

const type *fe_array_of(front *c, const type *base, int64_t length, symbol *length_symbol)
{
    if (base->kind == TYPE_VOID || base->kind == TYPE_FUNCTION)
        fe_decline(c, "an array's elements must be objects");
    size_t bytes;
    if (length > 0 && !base->sized_at_run_time && fe_element(base)->kind != TYPE_EXOTIC &&
        (__builtin_mul_overflow(fe_size(c, base), length, &bytes) || bytes > MAX_OBJECT_BYTES))
        fe_decline(c, "an array is too large");
    return make(c, (type){.kind = TYPE_ARRAY,
                          .qualifiers = base->qualifiers,
                          .base = base,
                          .length = length,
                          .length_symbol = length_symbol,
                          .sized_at_run_time = length_symbol || base->sized_at_run_time});
}

const type *fe_function_of(front *c, const type *result, prototype *params)
{
    if (result->kind == TYPE_ARRAY || result->kind == TYPE_FUNCTION)
        fe_decline(c, "a function cannot return an array or a function");
    return make(c, (type){.kind = TYPE_FUNCTION, .base = fe_unqualified(c, result), .prototype = params});
}

const type *fe_new_enum(front *c, type_kind underlying, const token *body)
{
    return make(c, (type){.kind = underlying, .enumeration = body});
}

const type *fe_exotic(front *c, const char *what)
{
    return make(c, (type){.kind = TYPE_EXOTIC, .exotic_name = what});
}

const type *fe_new_record(front *c, bool is_union)
{
    record *r = HL_NEW(c->heap, record, 1);
    r->is_union = is_union;
    return make(c, (type){.kind = TYPE_RECORD, .record = r});
}

const type *fe_qualified(front *c, const type *t, unsigned qualifiers)
{
    if ((t->qualifiers & qualifiers) == qualifiers)
        return t;
    type shape = *t;
    shape.qualifiers |= qualifiers;
    if (t->kind == TYPE_ARRAY)
        shape.base = fe_qualified(c, t->base, qualifiers);
    return make(c, shape);
}

const type *fe_unqualified(front *c, const type *t)
{
    if (!t->qualifiers || t->kind == TYPE_ARRAY)
        return t;
    type shape = *t;
    shape.qualifiers = 0;
    return make(c, shape);
}

const type *fe_aligned(front *c, const type *t, size_t alignment)
{
    if (fe_element(t)->kind == TYPE_EXOTIC)
        return t;
    type shape = *(alignment < fe_alignment(c, t) ? fe_qualified(c, t, IS_UNALIGNED) : t);
    shape.alignment = alignment;
    return make(c, shape);
}

/* ---- Asking about them ---- */

bool fe_is_integer(const type *t)
{
    return t->kind >= TYPE_BOOL && t->kind <= TYPE_ULLONG;
}

bool fe_is_real(const type *t)
{
    return t->kind >= TYPE_BOOL && t->kind <= TYPE_LONG_DOUBLE;
}

bool fe_is_arithmetic(const type *t)
{
    return t->kind >= TYPE_BOOL && t->kind <= TYPE_COMPLEX;
}

bool fe_is_scalar(const type *t)
{
    return t->kind >= TYPE_BOOL && t->kind <= TYPE_POINTER;
}

bool fe_is_aggregate(const type *t)
{
    return t->kind == TYPE_ARRAY || t->kind == TYPE_RECORD;
}

bool fe_is_function_pointer(const type *t)
{
    return t->kind == TYPE_POINTER && t->base->kind == TYPE_FUNCTION;
}

const type *fe_element(const type *t)
{
    while (t->kind == TYPE_ARRAY)
        t = t->base;
    return t;
}

const type *fe_part(const type *t)
{
    return t->kind == TYPE_COMPLEX ? t->base : t;
}

const record *fe_record(front *c, const type *t)
{
    record *r = t->record;
    if (!r->complete && r->home && !r->home->started)
        fe_file_specifiers(c, r->home);
    if (!r->complete)
        fe_decline(c, "%s is incomplete", r->spelling ? r->spelling : "a struct");
    return r;
}

static _Noreturn void refuse(front *c, const type *t)
{
    if (t->kind == TYPE_EXOTIC || t->kind == TYPE_LONG_DOUBLE)
        fe_decline(c, "uses %s", t->kind == TYPE_EXOTIC ? t->exotic_name : "long double");
    fe_decline(c, "a number or a pointer is needed here");
}

size_t fe_size(front *c, const type *t)
{
    switch (t->kind) {
    case TYPE_COMPLEX:
        return 2 * fe_size(c, t->base);
    case TYPE_POINTER:
        return 8;
    case TYPE_ARRAY:
        if (t->length < 0)
            fe_decline(c, "an array needs a constant length here");
        return (size_t)t->length * fe_size(c, t->base);
    case TYPE_FUNCTION:
        return 1;
    case TYPE_RECORD:
        return fe_record(c, t)->size;
    case TYPE_EXOTIC:
        refuse(c, t);
    default:
        return basics[t->kind].size;
    }
}

size_t fe_alignment(front *c, const type *t)
{
    if (t->alignment)
        return t->alignment;
    if (t->kind == TYPE_COMPLEX || t->kind == TYPE_ARRAY)
        return fe_alignment(c, t->base);
    if (t->kind == TYPE_EXOTIC)
        refuse(c, t);
    if (t->kind == TYPE_RECORD)
        return fe_record(c, t)->alignment;
    return t->kind == TYPE_POINTER ? 8 : t->kind == TYPE_FUNCTION ? 1 : basics[t->kind].size;
}

bool fe_has_pointers(front *c, const type *t)
{
    t = fe_element(t);
    return t->kind == TYPE_POINTER || (t->kind == TYPE_RECORD && fe_record(c, t)->has_pointers);
}

ir_type fe_ir_type(front *c, const type *t)
{
    if (t->kind == TYPE_POINTER)
        return fe_is_function_pointer(t) ? IR_U64 : IR_PTR;
    if (!fe_is_real(t) || t->kind == TYPE_LONG_DOUBLE)
        refuse(c, t);
    return basics[t->kind].ir;
}

static bool compatible_prototypes(front *c, const prototype *a, const prototype *b)
{
    if (a->old_style || b->old_style)
        return true;
    bool same = a->variadic == b->variadic && a->params.count == b->params.count;
    fe_descend(c);
    for (size_t i = 0; same && i < a->params.count; i++)
        same = fe_compatible(c, a->params.at[i]->type, b->params.at[i]->type);
    fe_ascend(c);
    return same;
}

bool fe_compatible(front *c, const type *a, const type *b)
{
    fe_spend(c, 1);
    if (a->kind != b->kind || a->record != b->record ||
        (a->enumeration && b->enumeration && a->enumeration != b->enumeration))
        return false;
    if (a->kind == TYPE_EXOTIC)
        refuse(c, a);
    if (a->kind == TYPE_POINTER && ((a->base->qualifiers ^ b->base->qualifiers) & ~(unsigned)IS_UNALIGNED))
        return false;
    if (a->kind == TYPE_ARRAY && a->length >= 0 && b->length >= 0 && a->length != b->length)
        return false;
    if (a->kind == TYPE_FUNCTION && !compatible_prototypes(c, a->prototype, b->prototype))
        return false;
    return !a->base || fe_compatible(c, a->base, b->base);
}

const type *fe_promoted(const type *t)
{
    return !fe_is_real(t) ? t : fe_basic(t->kind < TYPE_INT ? TYPE_INT : t->kind);
}

const type *fe_common_type(front *c, const type *a, const type *b)
{
    if (!fe_is_arithmetic(a) || !fe_is_arithmetic(b))
        refuse(c, fe_is_arithmetic(a) ? b : a);
    if (a->kind == TYPE_COMPLEX || b->kind == TYPE_COMPLEX)
        return fe_complex_of(c, fe_common_type(c, fe_part(a), fe_part(b)));
    const type_kind x = fe_promoted(a)->kind, y = fe_promoted(b)->kind;
    const type_kind high = x > y ? x : y, low = x > y ? y : x;
    return fe_basic(high == TYPE_LLONG && low == TYPE_ULONG ? TYPE_ULLONG : high);
}

/* ---- Records ---- */

static size_t round_up(size_t value, size_t unit)
{
    return (value + unit - 1) / unit * unit;
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static size_t member_size(front *c, const member *m)
{
    return m->type->kind == TYPE_ARRAY && m->type->length < 0 && !m->type->sized_at_run_time ? 0 : fe_size(c, m->type);
}

/* Places a member at or after bit `at`, and returns the bit after it. */
static size_t place_member(front *c, record *r, member *m, size_t at, size_t pack)
{
    const size_t natural = larger(fe_alignment(c, m->type), 1), bits = 8 * member_size(c, m);
    size_t alignment = larger(m->packed ? 1 : natural, m->alignment);
    if (pack && alignment > pack)
        alignment = pack;
    if (!m->is_bit_field || m->alignment)
        at = round_up(at, 8 * alignment);
    else if (m->width == 0 || (!m->packed && !pack && at % (8 * natural) + (size_t)m->width > bits))
        at = round_up(at, 8 * natural);
    if (!m->is_bit_field || m->name)
        r->alignment = larger(r->alignment, alignment);
    m->offset = at / 8;
    m->shift = (int)(at % 8);
    return at + (m->is_bit_field ? (size_t)m->width : bits);
}

void fe_lay_out(front *c, record *r, member_list members, size_t alignment, size_t pack)
{
    size_t end = 0;
    r->alignment = larger(alignment, 1);
    for (size_t i = 0; i < members.count; i++) {
        member *m = &members.at[i];
        end = larger(end, place_member(c, r, m, r->is_union ? 0 : end, pack));
        if (end / 8 > MAX_OBJECT_BYTES)
            fe_decline(c, "a struct is too large");
    }
    r->size = round_up(round_up(end, 8) / 8, r->alignment);
    for (size_t i = 0; i < members.count; i++) {
        member m = members.at[i];
        const type *element = fe_element(m.type);
        const size_t natural = larger(fe_alignment(c, m.type), 1);
        if (r->alignment < natural || m.offset % natural)
            m.type = fe_qualified(c, m.type, IS_UNALIGNED);
        const int depth = 1 + m.type->depth + (element->record ? element->record->depth : 0);
        limit_depth(c, r->depth = depth > r->depth ? depth : r->depth);
        r->has_pointers |= fe_has_pointers(c, m.type);
        if (m.name || !m.is_bit_field)
            HL_PUSH(c->heap, r->members, m);
    }
    r->complete = true;
}

const member *fe_find_member(front *c, const type *t, const name *wanted)
{
    const record *r = fe_record(c, t);
    for (size_t i = 0; i < r->members.count; i++) {
        const member *m = &r->members.at[i];
        fe_spend(c, 1);
        if (m->name ? m->name == wanted : fe_find_member(c, m->type, wanted) != NULL)
            return m;
    }
    return NULL;
}
