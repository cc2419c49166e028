/* Names in scope. Those at file scope are parsed when they are first asked for. */
#include "compile/front/library.h"
#include "compile/front/parse.h"

bool fe_accept(front *c, int kind)
{
    if (c->at->kind != kind)
        return false;
    c->at++;
    return true;
}

void fe_unexpected(front *c)
{
    const token *t = c->at;
    if (t->kind >= T_NAME)
        fe_decline(c, "cannot parse the code at '%s'", t->name->text);
    if (t->kind < T_END)
        fe_decline(c, "cannot parse the code at '%c'", t->kind);
    fe_decline(c, t->kind == T_END ? "the file ends too soon" : "cannot parse the code");
}

const token *fe_expect(front *c, int kind)
{
    if (!fe_accept(c, kind))
        fe_unexpected(c);
    return c->at - 1;
}

/* ---- Block scope ---- */

void fe_open_scope(front *c)
{
    c->parse.level++;
}

void fe_close_scope(front *c)
{
    for (scoped *s; (s = c->parse.innermost) && s->level == c->parse.level; c->parse.innermost = s->earlier)
        *s->slot = s->hidden;
    c->parse.level--;
}

static scoped *add_scoped(front *c, scoped **slot)
{
    scoped *s = HL_NEW(c->heap, scoped, 1);
    *s = (scoped){slot, *slot, c->parse.innermost, c->parse.context, c->parse.level};
    return *slot = c->parse.innermost = s;
}

/* A declaration that is read on demand does not see the locals of the function that needed it. */
static const scoped *visible(const front *c, const scoped *s)
{
    return s && s->context == c->parse.context ? s : NULL;
}

symbol *fe_new_symbol(front *c, symbol_kind kind, const token *named, const type *t)
{
    symbol *s = HL_NEW(c->heap, symbol, 1);
    *s = (symbol){.kind = kind, .name = named ? named->name : NULL, .at = named ? named : c->at, .type = t};
    return s;
}

void fe_declare_name(front *c, name *n, symbol *s)
{
    if (c->parse.level > 0)
        add_scoped(c, &n->local)->symbol = s;
    else if (n->global && n->global->kind == ENTRY_ENUMERATOR)
        n->global->symbol = s;
    else
        fe_decline(c, "cannot follow the declaration of %s", n->text);
}

void fe_declare_tag(front *c, name *n, const type *t)
{
    if (c->parse.level > 0)
        add_scoped(c, &n->local_tag)->tag = t;
    else
        n->tag = t;
}

/* ---- File scope ---- */

typedef struct bookmark {
    parse_state state;
    const token *at;
} bookmark;

static bookmark visit(front *c, const token *at)
{
    const bookmark mark = {c->parse, c->at};
    fe_descend(c);
    c->parse = (parse_state){.context = ++c->contexts};
    c->at = at;
    return mark;
}

static void come_back(front *c, const bookmark *mark)
{
    c->parse = mark->state;
    c->at = mark->at;
    fe_ascend(c);
}

const specifiers *fe_file_specifiers(front *c, declaration *d)
{
    if (d->specifiers)
        return d->specifiers;
    if (d->started)
        fe_decline(c, "a declaration depends on itself");
    d->started = true;
    const bookmark mark = visit(c, d->begin);
    const specifiers found = fe_parse_specifiers(c);
    come_back(c, &mark);
    return d->specifiers = hl_heap_copy(c->heap, &found, sizeof found);
}

symbol *fe_entry_symbol(front *c, entry *e)
{
    const specifiers *common = e->symbol ? NULL : fe_file_specifiers(c, e->declaration);
    if (e->symbol)
        return e->symbol;
    if (e->started || e->kind == ENTRY_ENUMERATOR)
        fe_decline(c, "cannot follow the declaration of %s", e->named->name->text);
    e->started = true;
    const bookmark mark = visit(c, e->declarator);
    const declarator d = fe_parse_declarator(c, common);
    symbol *s = e->symbol = fe_declared_symbol(c, common, &d);
    if (e->body && s->kind == SYMBOL_FUNCTION) {
        s->definition = e;
        fe_parse_old_style_parameters(c, s->type->prototype);
        if (c->at != e->body)
            fe_unexpected(c);
    } else if (s->kind == SYMBOL_STATIC && fe_accept(c, '=')) {
        s->initial = fe_parse_initializer(c, &s->type);
    } else if (s->kind == SYMBOL_STATIC && e->is_extern) {
        s->refusal = "is not defined in this file";
    }
    if (!s->definition && c->at->kind != ',' && c->at->kind != ';')
        fe_unexpected(c);
    if (e->named->name->threadprivate)
        s->refusal = "is threadprivate";
    come_back(c, &mark);
    return s;
}

symbol *fe_find_global(front *c, name *n)
{
    entry *e = n->global;
    if (!e || (e->kind == ENTRY_FUNCTION && (!e->body || e->named->origin == FROM_SYSTEM))) {
        symbol *known = fe_library_function(c, n);
        if (known || !e)
            return known;
    }
    return fe_entry_symbol(c, e);
}

symbol *fe_find(front *c, name *n)
{
    const scoped *local = visible(c, n->local);
    return local ? local->symbol : fe_find_global(c, n);
}

const type *fe_find_tag(front *c, name *n, int keyword, bool in_this_scope)
{
    const scoped *local = visible(c, n->local_tag);
    if (in_this_scope && c->parse.level > 0)
        return local && local->level == c->parse.level ? local->tag : NULL;
    if (local)
        return local->tag;
    if (!n->tag && n->tag_home && keyword != K_ENUM) {
        /* Its body can wait: a pointer to it needs none, and two structs may point to each other. */
        n->tag = fe_new_record(c, keyword == K_UNION);
        n->tag->record->home = n->tag_home;
    } else if (!n->tag && n->tag_home && !n->tag_home->started) {
        fe_file_specifiers(c, n->tag_home);
    }
    return n->tag;
}

bool fe_starts_type(front *c, const token *t)
{
    if (t->kind != T_NAME)
        return t->kind >= K_TYPEDEF;
    const scoped *local = visible(c, t->name->local);
    return local ? local->symbol->kind == SYMBOL_TYPEDEF : t->name->global && t->name->global->kind == ENTRY_TYPEDEF;
}

void fe_read_function(front *c, symbol *function)
{
    if (function->body || !function->definition)
        return;
    const bookmark mark = visit(c, function->definition->body);
    fe_parse_body(c, function);
    come_back(c, &mark);
}
