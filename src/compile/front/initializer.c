/* Initialisers, flattened to a list of pieces at byte offsets. */
#include "compile/front/parse.h"

enum { STEPS_PER_COPY = 8 };

/* An aggregate that is being filled, and which of its elements or members is next. */
typedef struct level {
    const type *type;
    size_t offset;
    int64_t index;
} level;

/* The innermost level is last. All but the first were entered without a brace. */
typedef HL_LIST(level) cursor;

/* GNU's [first ... last], which repeats the pieces of its first element. */
typedef struct repeat {
    int64_t copies;
    size_t stride, depth;
} repeat;

static void add_piece(front *c, initializer *init, piece p)
{
    const size_t end = p.offset + fe_size(c, p.type);
    init->overlaps |= p.offset < init->reach;
    if (end > init->reach)
        init->reach = end;
    HL_PUSH(c->heap, init->pieces, p);
}

const initializer *fe_initializer_of(front *c, expr *value)
{
    initializer *init = HL_NEW(c->heap, initializer, 1);
    add_piece(c, init, (piece){.type = value->type, .value = value});
    return init;
}

static bool is_string_for(front *c, const type *t, const expr *value)
{
    return value->kind == E_STRING && t->kind == TYPE_ARRAY && fe_is_integer(t->base) &&
           fe_size(c, t->base) == fe_size(c, value->type->base);
}

/* Returns how many elements it gives an array. */
static int64_t add_value(front *c, initializer *init, piece p, expr *value)
{
    if (!is_string_for(c, p.type, value)) {
        p.value = fe_cast(c, value, p.type);
        add_piece(c, init, p);
        return 0;
    }
    const int64_t room = p.type->length, length = value->type->length;
    if (room > length && p.offset < init->reach)
        add_piece(c, init, p);
    p.type = fe_array_of(c, p.type->base, room >= 0 && room < length ? room : length, NULL);
    p.value = value;
    add_piece(c, init, p);
    return length;
}

static bool is_full(front *c, const level *l)
{
    if (l->type->kind == TYPE_ARRAY)
        return l->type->length >= 0 && l->index >= l->type->length;
    return (size_t)l->index >= fe_record(c, l->type)->members.count;
}

static level *innermost(const cursor *at)
{
    return &at->at[at->count - 1];
}

static piece next_piece(front *c, const cursor *at)
{
    const level *l = innermost(at);
    if (is_full(c, l))
        fe_decline(c, "an initialiser has too many elements");
    if (l->type->kind == TYPE_ARRAY) {
        size_t offset;
        if (__builtin_mul_overflow(l->index, fe_size(c, l->type->base), &offset) || offset > MAX_INITIAL_BYTES)
            fe_decline(c, "an initialiser is too large");
        return (piece){.offset = l->offset + offset, .type = l->type->base};
    }
    const member *m = &l->type->record->members.at[l->index];
    if (m->type->kind == TYPE_ARRAY && m->type->length < 0)
        fe_decline(c, "initialises a flexible array member");
    return (piece){.offset = l->offset + m->offset,
                   .type = fe_qualified(c, m->type, l->type->qualifiers),
                   .bit_field = m->is_bit_field ? m : NULL};
}

static void enter(front *c, cursor *at)
{
    const piece p = next_piece(c, at);
    if (!fe_is_aggregate(p.type))
        fe_unexpected(c);
    HL_PUSH(c->heap, *at, (level){p.type, p.offset, 0});
}

static void advance(front *c, cursor *at)
{
    for (;; at->count--) {
        level *l = innermost(at);
        const record *r = l->type->record;
        l->index = r && r->is_union ? (int64_t)r->members.count : l->index + 1;
        if (at->count == 1 || !is_full(c, l))
            return;
    }
}

static void designate_member(front *c, cursor *at)
{
    const name *wanted = fe_expect(c, T_NAME)->name;
    for (;; enter(c, at)) {
        level *l = innermost(at);
        const member *m = l->type->kind == TYPE_RECORD ? fe_find_member(c, l->type, wanted) : NULL;
        if (!m)
            fe_decline(c, "there is no member called %s", wanted->text);
        l->index = m - l->type->record->members.at;
        if (m->name)
            return;
    }
}

static void designate_element(front *c, const cursor *at, repeat *range)
{
    level *l = innermost(at);
    const int64_t first = fe_parse_integer(c), last = fe_accept(c, T_ELLIPSIS) ? fe_parse_integer(c) : first;
    if (l->type->kind != TYPE_ARRAY || first < 0 || last < first || last > MAX_INITIAL_BYTES ||
        (l->type->length >= 0 && last >= l->type->length) || (last > first && range->copies))
        fe_decline(c, "cannot follow this array designator");
    l->index = first;
    if (last > first)
        *range = (repeat){last - first, fe_size(c, l->type->base), at->count - 1};
    fe_expect(c, ']');
}

static repeat parse_designators(front *c, cursor *at)
{
    repeat range = {0};
    if (c->at->kind != '.' && c->at->kind != '[')
        return range;
    for (at->count = 1;; enter(c, at)) {
        if (c->at++->kind == '.')
            designate_member(c, at);
        else
            designate_element(c, at, &range);
        if (c->at->kind != '.' && c->at->kind != '[')
            break;
    }
    fe_accept(c, '=');
    return range;
}

static void repeat_pieces(front *c, initializer *init, size_t first, repeat range)
{
    const size_t end = init->pieces.count;
    for (size_t copy = 1; end > first && copy <= (size_t)range.copies; copy++)
        for (size_t i = first; i < end; i++) {
            piece p = init->pieces.at[i];
            if (p.value && p.value->has_effects)
                fe_decline(c, "a range of elements is initialised with side effects");
            p.offset += copy * range.stride;
            fe_spend(c, STEPS_PER_COPY);
            add_piece(c, init, p);
        }
}

static int64_t parse_any(front *c, initializer *init, piece whole);

static void parse_element(front *c, initializer *init, cursor *at)
{
    if (c->at->kind == '{') {
        parse_any(c, init, next_piece(c, at));
        return;
    }
    expr *value = fe_parse_assignment(c);
    piece p = next_piece(c, at);
    while (fe_is_aggregate(p.type) && !is_string_for(c, p.type, value) &&
           !(p.type->record && p.type->record == value->type->record)) {
        enter(c, at);
        p = next_piece(c, at);
    }
    add_value(c, init, p, value);
}

static int64_t parse_elements(front *c, initializer *init, piece whole)
{
    cursor at = {0};
    int64_t length = 0;
    HL_PUSH(c->heap, at, (level){whole.type, whole.offset, 0});
    while (c->at->kind != '}') {
        const repeat range = parse_designators(c, &at);
        const size_t first = init->pieces.count;
        parse_element(c, init, &at);
        repeat_pieces(c, init, first, range);
        at.at[range.depth].index += range.copies;
        if (at.at[0].index >= length)
            length = at.at[0].index + 1;
        advance(c, &at);
        if (!fe_accept(c, ','))
            break;
    }
    return length;
}

/* Returns how many elements it gives an array. */
static int64_t parse_any(front *c, initializer *init, piece whole)
{
    if (!fe_accept(c, '{'))
        return add_value(c, init, whole, fe_parse_assignment(c));
    fe_descend(c);
    int64_t length = 0;
    const bool is_text = whole.type->kind == TYPE_ARRAY && fe_is_integer(whole.type->base) && c->at->kind == T_STRING &&
                         c->at[1].kind != '[';
    if (fe_is_aggregate(whole.type) && !is_text) {
        if (whole.offset < init->reach)
            add_piece(c, init, whole);
        length = parse_elements(c, init, whole);
    } else if (c->at->kind != '}') {
        length = parse_any(c, init, whole);
        fe_accept(c, ',');
    }
    fe_expect(c, '}');
    fe_ascend(c);
    return length;
}

const initializer *fe_parse_initializer(front *c, const type **t)
{
    if ((*t)->sized_at_run_time)
        fe_decline(c, "a variable-length array has an initialiser");
    initializer *init = HL_NEW(c->heap, initializer, 1);
    const int64_t length = parse_any(c, init, (piece){.type = *t});
    if ((*t)->kind == TYPE_ARRAY && (*t)->length < 0)
        *t = fe_array_of(c, (*t)->base, length, NULL);
    return init;
}
