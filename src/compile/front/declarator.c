/* Declarators, parameter lists, and declarations inside functions. */
#include "compile/front/parse.h"

/* ---- Parameters ---- */

static void set_parameter_type(front *c, symbol *param, const declarator *d)
{
    const type *t = d->attributes.unknown ? fe_exotic(c, d->attributes.unknown) : d->type;
    param->written_type = t;
    param->type = t->kind == TYPE_ARRAY      ? fe_pointer_to(c, t->base)
                  : t->kind == TYPE_FUNCTION ? fe_pointer_to(c, t)
                                             : t;
}

static symbol *parse_parameter(front *c, bool old_style)
{
    declarator d = {.type = fe_basic(TYPE_INT)};
    if (old_style) {
        d.named = fe_expect(c, T_NAME);
    } else {
        if (!fe_starts_type(c, c->at) && c->at->kind != T_NAME)
            fe_unexpected(c);
        const specifiers common = fe_parse_specifiers(c);
        d = fe_parse_declarator(c, &common);
    }
    symbol *param = fe_new_symbol(c, SYMBOL_LOCAL, d.named, NULL);
    set_parameter_type(c, param, &d);
    if (d.named)
        fe_declare_name(c, d.named->name, param);
    return param;
}

static prototype *parse_parameters(front *c)
{
    prototype *p = HL_NEW(c->heap, prototype, 1);
    stmt_list *outer = c->parse.lengths;
    const token *first = c->at;
    p->old_style = first->kind == ')' || (first->kind == T_NAME && !fe_starts_type(c, first) &&
                                          (first[1].kind == ',' || first[1].kind == ')'));
    c->parse.lengths = &p->lengths;
    fe_open_scope(c);
    if (first->kind != ')')
        do {
            p->variadic = fe_accept(c, T_ELLIPSIS);
            if (!p->variadic)
                HL_PUSH(c->heap, p->params, parse_parameter(c, p->old_style));
        } while (!p->variadic && fe_accept(c, ','));
    fe_expect(c, ')');
    fe_close_scope(c);
    c->parse.lengths = outer;
    if (p->params.count == 1 && p->params.at[0]->type->kind == TYPE_VOID)
        p->params.count = 0;
    return p;
}

void fe_parse_old_style_parameters(front *c, prototype *params)
{
    c->parse.lengths = &params->lengths;
    fe_open_scope(c);
    while (params->old_style && fe_starts_type(c, c->at)) {
        const specifiers common = fe_parse_specifiers(c);
        do {
            const declarator d = fe_parse_declarator(c, &common);
            size_t i = 0;
            while (d.named && i < params->params.count && params->params.at[i]->name != d.named->name)
                i++;
            if (!d.named || i == params->params.count)
                fe_unexpected(c);
            fe_spend(c, i);
            set_parameter_type(c, params->params.at[i], &d);
            fe_declare_name(c, d.named->name, params->params.at[i]);
        } while (fe_accept(c, ','));
        fe_expect(c, ';');
    }
    fe_close_scope(c);
}

/* ---- Declarators ---- */

static const type *parse_suffixes(front *c, const type *t);

/* A length that is not constant is kept in a variable of its own, since what it is made of may change. */
static symbol *declare_length(front *c, expr *length)
{
    if (!c->parse.lengths || !fe_is_integer(length->type))
        fe_decline(c, "an array needs a constant length here");
    symbol *s = fe_new_symbol(c, SYMBOL_LOCAL, NULL, fe_basic(TYPE_LONG));
    s->initial = fe_initializer_of(c, fe_cast(c, length, s->type));
    fe_add_statement(c, c->parse.lengths, (stmt){.kind = S_DECLARE, .at = c->at, .symbol = s});
    return s;
}

static const type *parse_array(front *c, const type *t)
{
    while (c->at->kind >= K_STATIC && c->at->kind <= K_ATOMIC)
        c->at++;
    int64_t length = -1;
    symbol *variable = NULL;
    if (c->at->kind == '*' && c->at[1].kind == ']') {
        c->at++;
        variable = declare_length(c, fe_integer(c, TYPE_LONG, 1));
    } else if (c->at->kind != ']') {
        expr *given = fe_parse_assignment(c);
        if (!fe_integer_value(given, &length))
            variable = declare_length(c, given);
        else if (length < 0)
            fe_decline(c, "an array has a negative length");
    }
    fe_expect(c, ']');
    return fe_array_of(c, parse_suffixes(c, t), length, variable);
}

static const type *parse_suffixes(front *c, const type *t)
{
    fe_descend(c);
    if (fe_accept(c, '['))
        t = parse_array(c, t);
    else if (fe_accept(c, '('))
        t = fe_function_of(c, t, parse_parameters(c));
    fe_ascend(c);
    return t;
}

static void parse_pointers(front *c, declarator *d)
{
    for (bool after_star = false;; c->at++) {
        fe_parse_attributes(c, &d->attributes);
        if (c->at->kind == '*')
            d->type = fe_pointer_to(c, d->type);
        else if (after_star && c->at->kind >= K_HINT && c->at->kind <= K_ATOMIC)
            d->type = fe_qualified(c, d->type, fe_qualifier(c->at->kind));
        else
            return;
        after_star = true;
    }
}

static void parse_declarator(front *c, declarator *d)
{
    parse_pointers(c, d);
    const token *open = c->at;
    if (open->kind != '(' || open[1].kind == ')' || (fe_starts_type(c, open + 1) && open[1].kind != K_ATTRIBUTE)) {
        if (open->kind == T_NAME)
            d->named = c->at++;
        d->type = parse_suffixes(c, d->type);
        return;
    }
    /* What follows the parentheses applies first. */
    c->at = fe_skip(open);
    d->type = parse_suffixes(c, d->type);
    const token *end = c->at;
    c->at = open + 1;
    fe_descend(c);
    parse_declarator(c, d);
    fe_ascend(c);
    fe_expect(c, ')');
    c->at = end;
}

declarator fe_parse_declarator(front *c, const specifiers *common)
{
    if (!common->type)
        fe_decline(c, "__auto_type needs a local variable with an initialiser");
    declarator d = {.type = common->type, .attributes = common->attributes};
    parse_declarator(c, &d);
    if (fe_accept(c, K_ASM))
        c->at = fe_skip(c->at);
    fe_parse_attributes(c, &d.attributes);
    return d;
}

static const type *type_with_attributes(front *c, const declarator *d)
{
    if (d->attributes.unknown)
        return fe_exotic(c, d->attributes.unknown);
    return d->attributes.alignment ? fe_aligned(c, d->type, d->attributes.alignment) : d->type;
}

const type *fe_parse_type_name(front *c)
{
    if (!fe_starts_type(c, c->at))
        fe_unexpected(c);
    const specifiers common = fe_parse_specifiers(c);
    const declarator d = fe_parse_declarator(c, &common);
    if (d.named)
        fe_unexpected(c);
    return type_with_attributes(c, &d);
}

/* ---- Declarations ---- */

symbol *fe_declared_symbol(front *c, const specifiers *common, const declarator *d)
{
    if (!d->named)
        fe_unexpected(c);
    if (common->storage == K_TYPEDEF) {
        if (d->type->kind == TYPE_RECORD && !d->type->record->spelling)
            d->type->record->spelling = d->named->name->text;
        return fe_new_symbol(c, SYMBOL_TYPEDEF, d->named, type_with_attributes(c, d));
    }
    const bool is_static = common->storage || c->parse.level == 0;
    const symbol_kind kind = d->type->kind == TYPE_FUNCTION ? SYMBOL_FUNCTION
                             : is_static                    ? SYMBOL_STATIC
                                                            : SYMBOL_LOCAL;
    symbol *s = fe_new_symbol(c, kind, d->named, d->type);
    if (d->attributes.unknown)
        s->refusal = hl_heap_printf(c->heap, "has %s", d->attributes.unknown);
    if (common->thread_local)
        s->refusal = "is thread-local";
    return s;
}

static symbol *parse_automatic(front *c, const specifiers *common)
{
    declarator d = {.named = fe_expect(c, T_NAME), .attributes = common->attributes};
    fe_expect(c, '=');
    expr *value = fe_decayed(c, fe_parse_assignment(c));
    d.type = fe_unqualified(c, value->type);
    symbol *s = fe_declared_symbol(c, common, &d);
    s->initial = fe_initializer_of(c, value);
    fe_declare_name(c, d.named->name, s);
    return s;
}

static symbol *parse_local(front *c, const specifiers *common)
{
    const declarator d = fe_parse_declarator(c, common);
    symbol *s = fe_declared_symbol(c, common, &d);
    if (s->kind == SYMBOL_FUNCTION && c->at->kind == '{')
        fe_decline(c, "defines the nested function %s", s->name->text);
    if (s->kind == SYMBOL_FUNCTION || common->storage == K_EXTERN) {
        symbol *global = fe_find_global(c, d.named->name);
        s->refusal = "is not defined in this file";
        fe_declare_name(c, d.named->name, global && global->kind == s->kind ? global : s);
        return s;
    }
    fe_declare_name(c, d.named->name, s);
    if (s->kind != SYMBOL_TYPEDEF && fe_accept(c, '='))
        s->initial = fe_parse_initializer(c, &s->type);
    return s;
}

void fe_parse_local_declaration(front *c, stmt_list *items)
{
    stmt_list *outer = c->parse.lengths;
    c->parse.lengths = items;
    const specifiers common = fe_parse_specifiers(c);
    if (c->at->kind != ';')
        do {
            symbol *s = common.type ? parse_local(c, &common) : parse_automatic(c, &common);
            if (s->kind == SYMBOL_LOCAL)
                fe_add_statement(c, items, (stmt){.kind = S_DECLARE, .at = s->at, .symbol = s});
        } while (fe_accept(c, ','));
    fe_expect(c, ';');
    c->parse.lengths = outer;
}
