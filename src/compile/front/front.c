#include "compile/front/front.h"

#include <stdarg.h>
#include <stdio.h>

void fe_decline(front *c, const char *format, ...)
{
    char reason[512];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    c->declined = hl_heap_printf(&c->unit->heap, "%s:%d: %s", c->at->file, c->at->line, reason);
    hl_heap_unwind(c->heap, HL_ERROR_ROUTE);
}

void fe_descend(front *c)
{
    if (++c->recursion > MAX_RECURSION)
        fe_decline(c, "expressions, statements and calls are nested more than %d deep", MAX_RECURSION);
    fe_spend(c, 1);
}

void fe_ascend(front *c)
{
    c->recursion--;
}

void fe_spend(front *c, size_t steps)
{
    c->steps += steps;
    if (c->steps > MAX_STEPS)
        fe_decline(c, "the function is too large once its calls are inlined");
}

ir_place fe_place(const token *t)
{
    return (ir_place){t->file, t->line};
}

const char *fe_keep_name(front *c, const name *n)
{
    return n ? hl_heap_copy(&c->unit->heap, n->text, n->length + 1) : NULL;
}
