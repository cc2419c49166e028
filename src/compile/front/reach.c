/* What functions reach, judged from their tokens alone, so that it is known even for code that cannot be parsed. */
#include "compile/front/library.h"

#include <string.h>

typedef HL_LIST(entry *) entry_list;

enum { MAX_LISTED = 20 };

static bool is_reference(const token *t)
{
    return t->kind == T_NAME && t[-1].kind != '.' && t[-1].kind != T_ARROW;
}

/* ---- Choosing the function ---- */

static void find_callers(front *c, entry_list functions)
{
    entry_list parallel = {0};
    for (size_t i = 0; i < functions.count; i++) {
        entry *caller = functions.at[i];
        for (const token *t = caller->body; t < caller->end; t++) {
            entry *callee = is_reference(t) && t[1].kind != '[' && t[1].kind != '=' ? t->name->global : NULL;
            caller->reaches_pragma |= t->kind == T_PRAGMA;
            if (callee && callee->body && callee != caller)
                HL_PUSH(c->heap, callee->callers, caller);
        }
        if (caller->reaches_pragma)
            HL_PUSH(c->heap, parallel, caller);
    }
    for (size_t i = 0; i < parallel.count; i++)
        for (size_t k = 0; k < parallel.at[i]->callers.count; k++) {
            entry *caller = parallel.at[i]->callers.at[k];
            if (!caller->reaches_pragma)
                HL_PUSH(c->heap, parallel, caller);
            caller->reaches_pragma = true;
        }
}

static bool is_not_main(const entry *e)
{
    return !fe_is_word(e->named, "main");
}

static bool is_in_main_file(const entry *e)
{
    return e->named->origin == FROM_MAIN_FILE;
}

static bool reaches_pragma(const entry *e)
{
    return e->reaches_pragma;
}

static bool is_outermost(const entry *e)
{
    return e->callers.count == 0;
}

static bool is_public(const entry *e)
{
    return !e->is_static;
}

static entry_list keep(front *c, entry_list all, bool (*wanted)(const entry *))
{
    entry_list kept = {0};
    for (size_t i = 0; i < all.count; i++)
        if (wanted(all.at[i]))
            HL_PUSH(c->heap, kept, all.at[i]);
    return kept;
}

static entry_list prefer(front *c, entry_list all, bool (*wanted)(const entry *))
{
    const entry_list kept = keep(c, all, wanted);
    return kept.count > 0 ? kept : all;
}

static const char *list_names(front *c, entry_list functions)
{
    hl_text text = {0};
    for (size_t i = 0; i < functions.count && i <= MAX_LISTED; i++)
        hl_text_add(c->heap, &text, "%s%s", i ? ", " : "", i < MAX_LISTED ? functions.at[i]->named->name->text : "...");
    return text.at ? text.at : "none";
}

entry *fe_choose_function(front *c, const char *wanted)
{
    const char *file = c->main_file ? c->main_file : "the source";
    const entry_list defined = {c->definitions.at, c->definitions.count};
    if (wanted) {
        entry *named = fe_name(c, wanted, strlen(wanted))->global;
        if (!named || !named->body)
            hl_heap_fail(c->heap, HL_ERROR_USAGE, "%s defines no function called %s; it defines: %s", file, wanted,
                         list_names(c, prefer(c, defined, is_in_main_file)));
        return named;
    }
    entry_list left = keep(c, defined, is_not_main);
    if (left.count == 0)
        hl_heap_fail(c->heap, HL_ERROR_USAGE, "%s defines no function%s", file,
                     defined.count ? " other than main" : "");
    find_callers(c, left);
    bool (*const preferences[])(const entry *) = {is_in_main_file, reaches_pragma, is_outermost, is_public};
    for (size_t i = 0; i < HL_COUNT(preferences); i++)
        left = prefer(c, left, preferences[i]);
    if (left.count > 1)
        hl_heap_fail(c->heap, HL_ERROR_USAGE, "%s has several functions that could be the kernel; name one of: %s",
                     file, list_names(c, left));
    return left.at[0];
}

/* ---- Effects ---- */

/* Whether this looks like the name in a declaration of a variable, which hides any function of that name. */
static bool declares_variable(const token *t)
{
    const token *before = t - 1;
    if (before->kind == '*' && before[-1].kind == '(' && t[1].kind == ')')
        return !t->name->global;
    while (before->kind == '*' || before->kind == K_HINT || before->kind == K_CONST)
        before--;
    const entry *named = before->kind == T_NAME ? before->name->global : NULL;
    return t[1].kind != '(' && (before->kind >= K_VOID || (named && named->kind == ENTRY_TYPEDEF));
}

static bool is_outside_effect(front *c, const token *t, const entry *user)
{
    const entry *known = t->name->global;
    if (declares_variable(t))
        t->name->hidden_in = user;
    if (known ? known->kind == ENTRY_OBJECT ? !known->is_extern : known->kind != ENTRY_FUNCTION : t[1].kind != '(')
        return false;
    const bool calls_outside = known && t[1].kind == '(';
    return (calls_outside || t->name->hidden_in != user) && !fe_is_harmless(c, t->name);
}

bool fe_has_effects(front *c, entry *function)
{
    entry_list reached = {0};
    HL_PUSH(c->heap, reached, function);
    function->scanned = true;
    for (size_t i = 0; i < reached.count; i++) {
        const entry *user = reached.at[i];
        for (const token *t = user->named + 1; t < user->end; t++) {
            while (t->kind == T_PRAGMA || t->kind == K_ATTRIBUTE)
                t = fe_skip(t->kind == T_PRAGMA ? t : t + 1);
            if (t >= user->end)
                break;
            if (t->kind == K_ASM || t->kind == K_EXTERN)
                return true;
            if (!is_reference(t))
                continue;
            entry *used = t->name->global;
            if (!used || !(used->body || used->has_initializer)) {
                if (is_outside_effect(c, t, user))
                    return true;
            } else if (!used->scanned) {
                used->scanned = true;
                HL_PUSH(c->heap, reached, used);
            }
        }
    }
    return false;
}
