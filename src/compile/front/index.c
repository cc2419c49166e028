/* Finds where each name at file scope is declared, by skipping tokens. Nothing here can fail. */
#include "compile/front/front.h"

#include <string.h>

typedef struct outline {
    entry common; /* what its declarators share */
    bool is_typedef, has_type;
} outline;

/* Of several declarations of a name, the one with the highest rank says most. */
static int rank(const entry *e)
{
    return e->body || e->has_initializer ? 2 : !e->is_extern;
}

static void add_entry(front *c, entry found)
{
    name *n = found.named->name;
    entry **slot = &n->global;
    if (found.named->origin == FROM_PRELUDE) {
        const size_t prefix = strlen("library_");
        slot = &fe_name(c, n->text + prefix, n->length - prefix)->library;
    }
    const entry *earlier = *slot;
    if (earlier && (earlier->kind == ENTRY_TYPEDEF || rank(earlier) > rank(&found)))
        return;
    found.is_static |= earlier && earlier->is_static;
    *slot = hl_heap_copy(c->heap, &found, sizeof found);
    if (found.body && found.named->origin < FROM_SYSTEM)
        HL_PUSH(c->heap, c->definitions, *slot);
}

static const token *skip_attributes(const token *t)
{
    while (t->kind == K_ATTRIBUTE || t->kind == K_ASM)
        t = fe_skip(t + 1);
    return t;
}

/* Notes the tag and the enumerators that a struct, union or enum defines. Returns what follows its tag. */
static const token *index_tag(front *c, const token *keyword, declaration *home)
{
    const token *t = skip_attributes(keyword + 1);
    name *tag = t->kind == T_NAME ? t++->name : NULL;
    if (t->kind != '{')
        return t;
    if (tag && !tag->tag_home)
        tag->tag_home = home;
    if (keyword->kind == K_ENUM)
        for (const token *item = t + 1; item < t->partner; item = fe_skip(item))
            if (item->kind == T_NAME && (item == t + 1 || item[-1].kind == ','))
                add_entry(c, (entry){.kind = ENTRY_ENUMERATOR, .named = item, .declaration = home});
    return t;
}

static bool is_tag_keyword(const token *t)
{
    return t->kind == K_STRUCT || t->kind == K_UNION || t->kind == K_ENUM;
}

static const token *index_tagged_type(front *c, const token *keyword, declaration *home)
{
    const token *body = index_tag(c, keyword, home);
    if (body->kind != '{')
        return body;
    for (const token *t = body; t < body->partner; t++)
        if (is_tag_keyword(t))
            index_tag(c, t, home);
    return fe_skip(body);
}

/* An unknown name counts as a type where a declarator follows it, so that the function is still found. */
static bool names_type(const token *t)
{
    const entry *known = t->name->global;
    return (known && known->kind == ENTRY_TYPEDEF) || t[1].kind == T_NAME || t[1].kind == '*';
}

static const token *index_specifiers(front *c, const token *t, outline *o)
{
    while (t->kind >= K_TYPEDEF || t->kind == K_EXTENSION || (t->kind == T_NAME && !o->has_type && names_type(t))) {
        const bool has_operand = t[1].kind == '(' && (t->kind == K_ATTRIBUTE || t->kind == K_ALIGNAS ||
                                                      t->kind == K_TYPEOF || t->kind == K_ATOMIC);
        o->has_type |= t->kind >= K_VOID || t->kind == T_NAME || (t->kind == K_ATOMIC && has_operand);
        o->is_typedef |= t->kind == K_TYPEDEF;
        o->common.is_static |= t->kind == K_STATIC;
        o->common.is_extern |= t->kind == K_EXTERN;
        t = is_tag_keyword(t) ? index_tagged_type(c, t, o->common.declaration) : has_operand ? fe_skip(t + 1) : t + 1;
    }
    return t;
}

static const token *declared_name(const token *t)
{
    for (;; t++) {
        t = skip_attributes(t);
        if (t->kind != '*' && t->kind != '(' && !(t->kind >= K_HINT && t->kind <= K_ATOMIC))
            return t->kind == T_NAME ? t : NULL;
    }
}

static bool declares_function(const token *named)
{
    return named[1].kind == '(' || (named[-1].kind == '(' && named[1].kind == ')' && named[2].kind == '(');
}

/* In `f(a, b) int a, b; {`, the semicolons do not end the definition. */
static bool has_old_style_parameters(const token *named)
{
    if (named[1].kind != '(' || named[2].kind != T_NAME || (named[3].kind != ',' && named[3].kind != ')'))
        return false;
    const token *after = skip_attributes(fe_skip(named + 1));
    return after->kind == T_NAME || after->kind >= K_TYPEDEF;
}

/* Returns the comma or semicolon that ends it, or a function's body. */
static const token *index_declarator(front *c, const token *t, const outline *o)
{
    entry found = o->common;
    found.declarator = t;
    found.named = declared_name(t);
    const bool is_function = found.named && declares_function(found.named);
    const bool old_style = is_function && has_old_style_parameters(found.named);
    for (; t->kind != T_END && (old_style || (t->kind != ',' && t->kind != ';')); t = fe_skip(t)) {
        found.has_initializer |= t->kind == '=';
        if (t->kind == '{' && !found.has_initializer)
            break;
    }
    found.kind = o->is_typedef ? ENTRY_TYPEDEF : is_function ? ENTRY_FUNCTION : ENTRY_OBJECT;
    found.body = found.kind == ENTRY_FUNCTION && t->kind == '{' ? t : NULL;
    found.end = fe_skip(t);
    if (found.named)
        add_entry(c, found);
    return t;
}

static void index_pragma(front *c, const token *pragma)
{
    const bool lists_variables = fe_is_word(pragma + 1, "threadprivate");
    for (const token *t = pragma + 2; t < pragma->partner; t++)
        if (lists_variables && t->kind == T_NAME)
            t->name->threadprivate = true;
        else if (t <= pragma + 3 && t->origin != FROM_SYSTEM && fe_is_word(t, "variant"))
            c->unsupported_pragma = pragma;
}

void fe_index(front *c, const token *tokens)
{
    for (const token *t = tokens; t->kind != T_END; t = fe_skip(t)) {
        if (t->kind == T_PRAGMA) {
            index_pragma(c, t);
        } else if (t->kind >= T_NAME) {
            outline o = {.common.declaration = HL_NEW(c->heap, declaration, 1)};
            o.common.declaration->begin = t;
            t = index_declarator(c, index_specifiers(c, t, &o), &o);
            while (t->kind == ',')
                t = index_declarator(c, t + 1, &o);
        }
    }
}
