/* _Generic, and the built-ins that take types or choose by them. */
#include "compile/front/library.h"
#include "compile/front/parse.h"

#include <math.h>
#include <string.h>

typedef HL_LIST(expr *) expr_list;

static void skip_argument(front *c)
{
    while (c->at->kind != ',' && c->at->kind != ')' && c->at->kind != T_END)
        c->at = fe_skip(c->at);
}

/* Only the chosen arm is parsed, since the others often use types that would be declined. */
expr *fe_parse_generic(front *c)
{
    fe_expect(c, K_GENERIC);
    fe_expect(c, '(');
    const type *t = fe_decayed(c, fe_parse_assignment(c))->type;
    const token *chosen = NULL, *fallback = NULL;
    while (fe_accept(c, ',')) {
        const type *arm = fe_accept(c, K_DEFAULT) ? NULL : fe_parse_type_name(c);
        fe_expect(c, ':');
        if (!arm) {
            fallback = c->at;
        } else if (!(arm->qualifiers & ~(unsigned)IS_UNALIGNED) && fe_compatible(c, t, arm)) {
            if (chosen)
                fe_decline(c, "cannot tell two arms of a _Generic apart");
            chosen = c->at;
        }
        skip_argument(c);
    }
    const token *end = fe_expect(c, ')');
    if (!chosen && !fallback)
        fe_decline(c, "no arm of a _Generic fits");
    c->at = chosen ? chosen : fallback;
    expr *e = fe_parse_assignment(c);
    if (c->at->kind != ',' && c->at != end)
        fe_unexpected(c);
    c->at = end + 1;
    return e;
}

static expr *parse_offsetof(front *c)
{
    const type *t = fe_parse_type_name(c);
    expr *offset = fe_integer(c, TYPE_ULONG, 0);
    for (const token *at = fe_expect(c, ','); at; at = fe_accept(c, '.') || fe_accept(c, '[') ? c->at - 1 : NULL) {
        if (t->kind != (at->kind == '[' ? TYPE_ARRAY : TYPE_RECORD))
            fe_unexpected(c);
        if (at->kind == '[') {
            t = t->base;
            offset = fe_binary(c, at, '+', offset, fe_binary(c, at, '*', fe_parse_expression(c), fe_size_of(c, t)));
            fe_expect(c, ']');
            continue;
        }
        const name *wanted = fe_expect(c, T_NAME)->name;
        for (const member *m = NULL; !m || !m->name; t = m->type) {
            m = fe_find_member(c, t, wanted);
            if (!m)
                fe_decline(c, "there is no member called %s", wanted->text);
            offset = fe_binary(c, at, '+', offset, fe_integer(c, TYPE_ULONG, (int64_t)m->offset));
        }
    }
    return offset;
}

static expr *parse_types_compatible(front *c)
{
    const type *a = fe_parse_type_name(c);
    fe_expect(c, ',');
    return fe_integer(c, TYPE_INT, fe_compatible(c, a, fe_parse_type_name(c)));
}

static expr *parse_choose(front *c)
{
    const bool first = fe_parse_integer(c) != 0;
    fe_expect(c, ',');
    if (!first) {
        skip_argument(c);
        fe_expect(c, ',');
    }
    expr *e = fe_parse_assignment(c);
    if (first) {
        fe_expect(c, ',');
        skip_argument(c);
    }
    return e;
}

static expr *parse_constant_p(front *c)
{
    return fe_integer(c, TYPE_INT, fe_parse_assignment(c)->kind == E_CONSTANT);
}

static expr *parse_complex(front *c)
{
    expr *real = fe_parse_assignment(c);
    fe_expect(c, ',');
    expr *imaginary = fe_cast(c, fe_parse_assignment(c), real->type);
    return fe_node(c, (expr){.kind = E_COMPLEX, .type = fe_complex_of(c, real->type), .a = real, .b = imaginary});
}

static expr_list parse_arguments(front *c)
{
    expr_list arguments = {0};
    do
        HL_PUSH(c->heap, arguments, fe_decayed(c, fe_parse_assignment(c)));
    while (fe_accept(c, ','));
    return arguments;
}

/* The condition itself, so that `if (likely(a && b))` is seen for what it is. */
static expr *parse_expect(front *c)
{
    const expr_list arguments = parse_arguments(c);
    expr *e = fe_cast(c, arguments.at[0], fe_basic(TYPE_LONG));
    for (size_t i = 1; i < arguments.count; i++)
        if (arguments.at[i]->has_effects)
            e = fe_binary(c, c->at, ',', arguments.at[i], e);
    return e;
}

static expr *call_named(front *c, const char *text, expr_list arguments)
{
    symbol *function = fe_library_function(c, fe_name(c, text, strlen(text)));
    if (!function)
        fe_decline(c, "calls %s, which is not defined in this file", text);
    return fe_call(c, c->at, fe_use(c, function), arguments.at, arguments.count);
}

/* <tgmath.h> lists every version of a function, then the arguments. */
static expr *parse_tgmath(front *c)
{
    const token *first = c->at;
    while (c->at->kind == T_NAME && c->at[1].kind == ',' && c->at->name->global && !c->at->name->local &&
           c->at->name->global->kind == ENTRY_FUNCTION)
        c->at += 2;
    const token *end = c->at;
    const expr_list arguments = parse_arguments(c);
    const symbol *sample = end > first ? fe_library_function(c, first->name) : NULL;
    if (!sample || sample->type->prototype->params.count != arguments.count)
        fe_decline(c, "cannot follow this use of <tgmath.h>");

    const type *wanted = fe_basic(TYPE_FLOAT);
    for (size_t i = 0; i < arguments.count; i++)
        if (fe_part(sample->type->prototype->params.at[i]->type)->kind == TYPE_FLOAT) {
            const type *given = arguments.at[i]->type;
            wanted = fe_common_type(c, wanted, fe_is_integer(given) ? fe_basic(TYPE_DOUBLE) : given);
        }
    for (const token *t = first; t < end; t += 2) {
        const symbol *version = fe_library_function(c, t->name);
        const type *takes =
            version && version->type->prototype->params.count ? version->type->prototype->params.at[0]->type : NULL;
        if (takes && fe_part(takes)->kind == fe_part(wanted)->kind && takes->kind >= wanted->kind)
            return call_named(c, t->name->text, arguments);
    }
    fe_decline(c, "cannot follow this use of <tgmath.h>");
}

/* isnan() and its like have a version for each type. */
static expr *parse_classifier(front *c, const char *word)
{
    const expr_list arguments = parse_arguments(c);
    const bool is_float = arguments.at[arguments.count - 1]->type->kind == TYPE_FLOAT;
    return call_named(c, is_float ? hl_heap_printf(c->heap, "%sf", word) : word, arguments);
}

static expr *special_number(front *c, const char *word)
{
    const type *t = fe_basic(fe_listed("inff huge_valf nanf ", word) ? TYPE_FLOAT : TYPE_DOUBLE);
    const bool is_nan = word[0] == 'n';
    if (is_nan && fe_parse_string(c)->type->length != 1)
        fe_decline(c, "makes a NaN with a payload");
    return fe_constant(c, t, ir_real(c->f, fe_ir_type(c, t), is_nan ? NAN : INFINITY));
}

static const struct {
    const char *words;
    expr *(*parse)(front *c);
    expr *(*parse_word)(front *c, const char *word);
} builtins[] = {
    {"offsetof ", parse_offsetof},
    {"types_compatible_p ", parse_types_compatible},
    {"choose_expr ", parse_choose},
    {"constant_p ", parse_constant_p},
    {"complex ", parse_complex},
    {"expect expect_with_probability ", parse_expect},
    {"tgmath ", parse_tgmath},
    {"isnan isinf isinf_sign isfinite isnormal signbit fpclassify ", NULL, parse_classifier},
    {"inf inff huge_val huge_valf nan nanf ", NULL, special_number},
};

expr *fe_parse_builtin(front *c)
{
    const char *word = fe_after_builtin_prefix(c->at->name->text);
    if (!word || c->at[1].kind != '(')
        return NULL;
    if (strncmp(word, "va_", 3) == 0)
        fe_decline(c, "takes a variable number of arguments");
    for (size_t i = 0; i < HL_COUNT(builtins); i++)
        if (fe_listed(builtins[i].words, word)) {
            c->at += 2;
            expr *e = builtins[i].parse ? builtins[i].parse(c) : builtins[i].parse_word(c, word);
            fe_expect(c, ')');
            return e;
        }
    return NULL;
}
