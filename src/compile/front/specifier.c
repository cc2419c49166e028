/* Declaration specifiers: basic types, structs, unions, enums and attributes. */
#include "compile/front/parse.h"

#include <limits.h>
#include <string.h>

enum { DEFAULT_ALIGNMENT = 16, MAX_ALIGNMENT = 1 << 28 };

static const char harmless_attributes[] =
    "access alloc_align alloc_size always_inline artificial assume_aligned cold common const deprecated error "
    "externally_visible fallthrough flatten format format_arg gnu_inline hot leaf malloc may_alias maybe_unused "
    "no_icf no_instrument_function no_sanitize no_sanitize_address no_sanitize_thread no_sanitize_undefined "
    "no_stack_protector noclone nocommon nodebug nodiscard noinline noipa nonnull nonstring noplt noreturn nothrow "
    "optimize pure retain returns_nonnull section sentinel simd target target_clones unused used visibility "
    "warn_unused_result warning ";

static void raise_alignment(front *c, attributes *found, int64_t alignment)
{
    if (alignment < 0 || alignment > MAX_ALIGNMENT || (alignment & (alignment - 1)))
        fe_decline(c, "an alignment must be a power of two");
    if ((size_t)alignment > found->alignment)
        found->alignment = (size_t)alignment;
}

static void parse_attribute(front *c, attributes *found)
{
    const name *n = c->at++->name;
    const bool wrapped = n->length > 4 && strncmp(n->text, "__", 2) == 0 && strcmp(n->text + n->length - 2, "__") == 0;
    const char *word = wrapped ? fe_name(c, n->text + 2, n->length - 4)->text : n->text;
    const token *after = c->at->kind == '(' ? fe_skip(c->at) : c->at;
    if (strcmp(word, "aligned") == 0)
        raise_alignment(c, found, fe_accept(c, '(') ? fe_parse_integer(c) : DEFAULT_ALIGNMENT);
    else if (strcmp(word, "packed") == 0)
        found->packed = true;
    else if (!fe_listed(harmless_attributes, word))
        found->unknown = hl_heap_printf(c->heap, "the attribute %s", word);
    c->at = after;
}

void fe_parse_attributes(front *c, attributes *found)
{
    while (fe_accept(c, K_ATTRIBUTE)) {
        fe_expect(c, '(');
        fe_expect(c, '(');
        do
            if (c->at->kind >= T_NAME)
                parse_attribute(c, found);
        while (fe_accept(c, ','));
        fe_expect(c, ')');
        fe_expect(c, ')');
    }
}

void fe_parse_static_assert(front *c)
{
    fe_expect(c, '(');
    if (!fe_parse_integer(c))
        fe_decline(c, "a static assertion fails");
    if (fe_accept(c, ','))
        fe_parse_string(c);
    fe_expect(c, ')');
    fe_expect(c, ';');
}

/* ---- Structs, unions and enums ---- */

static member parse_member(front *c, const specifiers *common)
{
    declarator d = fe_parse_declarator(c, common);
    member m = {.name = d.named ? d.named->name : NULL, .type = d.type, .is_bit_field = fe_accept(c, ':')};
    if (m.is_bit_field) {
        const int64_t width = fe_parse_integer(c);
        if (!fe_is_integer(m.type) || width < (m.name != NULL) || width > 8 * (int64_t)fe_size(c, m.type))
            fe_decline(c, "a bit-field has a wrong type or width");
        m.width = (int)width;
        fe_parse_attributes(c, &d.attributes);
    }
    if (d.attributes.unknown)
        fe_decline(c, "uses %s", d.attributes.unknown);
    if ((!m.name && !m.is_bit_field) || m.type->kind == TYPE_VOID || m.type->kind == TYPE_FUNCTION)
        fe_unexpected(c);
    m.packed = d.attributes.packed;
    m.alignment = d.attributes.alignment;
    return m;
}

static void parse_member_declaration(front *c, member_list *members)
{
    const specifiers common = fe_parse_specifiers(c);
    if (fe_accept(c, ';')) {
        if (common.type && common.type->kind == TYPE_RECORD && !common.type->record->spelling)
            HL_PUSH(c->heap, *members, (member){.type = common.type, .alignment = common.attributes.alignment});
        return;
    }
    do
        HL_PUSH(c->heap, *members, parse_member(c, &common));
    while (fe_accept(c, ','));
    if (c->at->kind != '}')
        fe_expect(c, ';');
}

static void parse_record_body(front *c, record *r, attributes found)
{
    member_list members = {0};
    while (!fe_accept(c, '}'))
        if (fe_accept(c, K_STATIC_ASSERT))
            fe_parse_static_assert(c);
        else if (!fe_accept(c, ';'))
            parse_member_declaration(c, &members);
    const size_t pack = c->at[-1].detail;
    fe_parse_attributes(c, &found);
    if (found.unknown)
        fe_decline(c, "uses %s", found.unknown);
    if (r->complete)
        fe_decline(c, "a struct or union is defined twice");
    for (size_t i = 0; i < members.count; i++)
        members.at[i].packed |= found.packed;
    fe_lay_out(c, r, members, found.alignment, pack);
}

static const type *parse_record(front *c, int keyword, name *tag, attributes found)
{
    const type *t = tag ? fe_find_tag(c, tag, keyword, c->at->kind == '{' || c->at->kind == ';') : NULL;
    if (!t) {
        t = fe_new_record(c, keyword == K_UNION);
        if (tag)
            fe_declare_tag(c, tag, t);
    }
    if (t->kind != TYPE_RECORD)
        fe_unexpected(c);
    if (tag && !t->record->spelling)
        t->record->spelling = hl_heap_printf(c->heap, "%s %s", keyword == K_UNION ? "union" : "struct", tag->text);
    if (fe_accept(c, '{'))
        parse_record_body(c, t->record, found);
    return t;
}

static type_kind enum_kind(int64_t lowest, uint64_t highest, bool packed)
{
    type_kind kind = packed ? TYPE_SCHAR : TYPE_INT;
    for (int bits = packed ? 8 : 32; bits < 64; bits *= 2, kind += 2)
        if (lowest >= -(INT64_C(1) << (bits - 1)) && highest < UINT64_C(1) << (bits - (lowest < 0)))
            break;
    return kind + (lowest >= 0);
}

static const type *parse_enum_body(front *c, attributes found)
{
    const token *body = c->at;
    HL_LIST(symbol *) wide = {0};
    int64_t lowest = 0;
    uint64_t highest = 0, next = 0;
    bool negative = false;
    do {
        if (c->at->kind == '}')
            break;
        const token *named = fe_expect(c, T_NAME);
        fe_parse_attributes(c, &found);
        int64_t value = (int64_t)next;
        if (fe_accept(c, '=')) {
            const expr *given = fe_parse_conditional(c);
            if (!fe_integer_value(given, &value))
                fe_decline(c, "an enumerator needs a constant value");
            negative = ir_is_signed(given->constant->type);
        }
        negative &= value < 0;
        if (negative && value < lowest)
            lowest = value;
        if (!negative && (uint64_t)value > highest)
            highest = (uint64_t)value;
        next = (uint64_t)value + 1;

        const bool is_int = negative ? value >= INT_MIN : (uint64_t)value <= INT_MAX;
        symbol *s = fe_new_symbol(c, SYMBOL_CONSTANT, named, NULL);
        s->constant = fe_integer(c,
                                 is_int     ? TYPE_INT
                                 : negative ? TYPE_LONG
                                            : enum_kind(0, (uint64_t)value, false),
                                 value);
        fe_declare_name(c, named->name, s);
        if (!is_int)
            HL_PUSH(c->heap, wide, s);
    } while (fe_accept(c, ','));
    fe_expect(c, '}');
    fe_parse_attributes(c, &found);
    if (found.unknown)
        fe_decline(c, "uses %s", found.unknown);

    const type *t = fe_new_enum(c, enum_kind(lowest, highest, found.packed), body);
    for (size_t i = 0; i < wide.count; i++)
        wide.at[i]->constant = fe_cast(c, wide.at[i]->constant, t);
    return t;
}

static const type *parse_tagged(front *c, int keyword)
{
    attributes found = {0};
    fe_parse_attributes(c, &found);
    name *tag = c->at->kind == '{' ? NULL : fe_expect(c, T_NAME)->name;
    if (keyword != K_ENUM)
        return parse_record(c, keyword, tag, found);
    if (tag && c->at->kind != '{') {
        const type *t = fe_find_tag(c, tag, keyword, false);
        if (!t || !fe_is_integer(t))
            fe_decline(c, "enum %s is incomplete", tag->text);
        return t;
    }
    fe_expect(c, '{');
    const type *t = parse_enum_body(c, found);
    if (tag)
        fe_declare_tag(c, tag, t);
    return t;
}

/* ---- The list of specifiers ---- */

unsigned fe_qualifier(int keyword)
{
    return keyword == K_CONST ? IS_CONST : keyword == K_VOLATILE ? IS_VOLATILE : keyword == K_ATOMIC ? IS_ATOMIC : 0;
}

static const type *parse_typeof(front *c)
{
    fe_expect(c, '(');
    const type *t = fe_starts_type(c, c->at) ? fe_parse_type_name(c) : fe_parse_expression(c)->type;
    fe_expect(c, ')');
    return t;
}

static void parse_alignas(front *c, attributes *found)
{
    fe_expect(c, '(');
    raise_alignment(c, found,
                    fe_starts_type(c, c->at) ? (int64_t)fe_alignment(c, fe_parse_type_name(c)) : fe_parse_integer(c));
    fe_expect(c, ')');
}

/* How often each keyword from K_VOID to K_COMPLEX was seen. */
typedef struct type_words {
    int seen[K_COMPLEX - K_VOID + 1];
    bool any;
} type_words;

static int seen(const type_words *words, int keyword)
{
    return words->seen[keyword - K_VOID];
}

static type_kind basic_kind(const type_words *w)
{
    if (seen(w, K_VOID) || seen(w, K_BOOL))
        return seen(w, K_VOID) ? TYPE_VOID : TYPE_BOOL;
    if (seen(w, K_FLOAT))
        return TYPE_FLOAT;
    const bool integer = seen(w, K_CHAR) || seen(w, K_SHORT) || seen(w, K_INT) || seen(w, K_LONG) ||
                         seen(w, K_SIGNED) || seen(w, K_UNSIGNED);
    if (seen(w, K_DOUBLE) || (seen(w, K_COMPLEX) && !integer))
        return seen(w, K_LONG) ? TYPE_LONG_DOUBLE : TYPE_DOUBLE;
    if (seen(w, K_CHAR) && !seen(w, K_SIGNED) && !seen(w, K_UNSIGNED))
        return TYPE_CHAR;
    const type_kind kind = seen(w, K_CHAR)       ? TYPE_SCHAR
                           : seen(w, K_SHORT)    ? TYPE_SHORT
                           : seen(w, K_LONG) > 1 ? TYPE_LLONG
                           : seen(w, K_LONG)     ? TYPE_LONG
                                                 : TYPE_INT;
    return kind + (seen(w, K_UNSIGNED) > 0);
}

static const type *parse_named_type(front *c, const token *t)
{
    switch (t->kind) {
    case T_NAME:
        return fe_find(c, t->name)->type;
    case K_EXOTIC:
        return fe_exotic(c, t->name->text);
    case K_TYPEOF:
        return parse_typeof(c);
    case K_ATOMIC:
        return fe_qualified(c, parse_typeof(c), IS_ATOMIC);
    default:
        return parse_tagged(c, t->kind);
    }
}

specifiers fe_parse_specifiers(front *c)
{
    specifiers found = {0};
    type_words words = {0};
    unsigned qualifiers = 0;
    bool automatic = false;
    fe_descend(c);
    for (;;) {
        fe_parse_attributes(c, &found.attributes);
        const token *t = c->at;
        if (t->kind != K_EXTENSION && (!fe_starts_type(c, t) || (t->kind == T_NAME && (found.type || words.any))))
            break;
        c->at++;
        if (t->kind == K_TYPEDEF || t->kind == K_EXTERN || t->kind == K_STATIC) {
            found.storage = t->kind;
        } else if (t->kind == K_ALIGNAS) {
            parse_alignas(c, &found.attributes);
        } else if (t->kind >= K_VOID && t->kind <= K_COMPLEX) {
            words.seen[t->kind - K_VOID]++;
            words.any = true;
        } else if (t->kind == K_AUTO_TYPE) {
            automatic = true;
        } else if (t->kind == T_NAME || t->kind >= K_EXOTIC || (t->kind == K_ATOMIC && c->at->kind == '(')) {
            found.type = parse_named_type(c, t);
        } else {
            qualifiers |= fe_qualifier(t->kind);
            found.thread_local |= t->kind == K_THREAD_LOCAL;
        }
    }
    fe_ascend(c);
    if (found.type && words.any && found.type->kind != TYPE_EXOTIC)
        fe_decline(c, "a declaration names two types");
    if (!found.type && !words.any && c->at->kind == T_NAME && (c->at[1].kind == T_NAME || c->at[1].kind == '*'))
        fe_decline(c, "unknown type name %s", c->at->name->text);
    if (!found.type) {
        found.type = fe_basic(basic_kind(&words));
        if (seen(&words, K_COMPLEX))
            found.type = fe_complex_of(c, found.type);
    }
    found.type = automatic ? NULL : fe_qualified(c, found.type, qualifiers);
    return found;
}
