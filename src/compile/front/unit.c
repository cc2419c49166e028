/* The front end's entry. The signature comes first, so that it is known even if the body is then declined. */
#include "compile/front/library.h"
#include "compile/front/parse.h"

#include <stdlib.h>
#include <string.h>

typedef struct job {
    front *c;
    const char *text, *wanted;
    size_t length;
    entry *chosen;
    symbol *function;
    hl_status status;
} job;

static void read_signature(void *context)
{
    job *j = context;
    front *c = j->c;
    c->f = HL_NEW(&c->unit->heap, ir_function, 1);
    c->f->heap = &c->unit->heap;
    c->at = fe_lex(c, j->text, j->length, FROM_MAIN_FILE);
    fe_index(c, c->at);
    fe_index(c, fe_lex(c, hl_front_library_text, strlen(hl_front_library_text), FROM_PRELUDE));
    j->chosen = fe_choose_function(c, j->wanted);
    c->at = j->chosen->named;
    c->unit->name = fe_keep_name(c, c->at->name);
    c->unit->place = fe_place(c->at);
    j->function = fe_entry_symbol(c, j->chosen);
    if (!j->function->definition)
        fe_unexpected(c);
    fe_describe_signature(c, j->function);
}

static void read_body(void *context)
{
    job *j = context;
    front *c = j->c;
    c->at = c->unsupported_pragma ? c->unsupported_pragma : j->function->at;
    if (c->unsupported_pragma)
        fe_decline(c, "cannot follow this pragma");
    if (j->function->type->prototype->variadic)
        fe_decline(c, "takes a variable number of arguments");

    /* All of it is parsed first, since how a global is kept depends on every use of it. */
    fe_read_function(c, j->function);
    for (size_t i = 0; i < c->reached.count; i++)
        fe_read_function(c, c->reached.at[i]);

    fe_divert(c, &c->f->body);
    fe_lower_function(c, j->function);
    c->declined = fe_verify(c->heap, c->f);
    if (c->declined)
        hl_heap_unwind(c->heap, HL_ERROR_ROUTE);
    fe_apply_maps(c);
}

static void read_unit(void *context)
{
    job *j = context;
    front *c = j->c;
    hl_unit *unit = c->unit;
    hl_status status = hl_heap_run(c->heap, read_signature, j);
    if (status == HL_ERROR_ROUTE)
        hl_heap_fail(c->heap, HL_ERROR_SOURCE, "%s", c->declined);
    if (status != HL_OK)
        hl_heap_unwind(c->heap, status);

    const size_t without_globals = c->params.count;
    status = hl_heap_run(c->heap, read_body, j);
    if (status == HL_OK) {
        unit->function = c->f;
    } else if (status == HL_ERROR_ROUTE) {
        c->params.count = without_globals;
        unit->declined = c->declined;
        unit->has_effects = fe_has_effects(c, j->chosen);
    } else {
        hl_heap_unwind(c->heap, status);
    }
    unit->param_count = (int)c->params.count;
    unit->params = hl_heap_copy(&unit->heap, c->params.at, c->params.count * sizeof *c->params.at);
}

static void read_with_scratch_heap(void *context)
{
    job *j = context;
    j->status = hl_heap_run(j->c->heap, read_unit, j);
}

hl_status hl_unit_parse(const char *text, size_t length, const char *function, hl_unit **unit)
{
    *unit = NULL;
    if (length > MAX_SOURCE_BYTES)
        return hl_fail(HL_ERROR_SOURCE, "the source is %zu bytes after preprocessing; the limit is %d MiB", length,
                       MAX_SOURCE_BYTES >> 20);
    hl_unit *made = calloc(1, sizeof *made);
    if (!made)
        return hl_fail(HL_ERROR_MEMORY, "out of memory while compiling");
    made->result = -1;

    hl_heap scratch = {0};
    lowering out = {0};
    front c = {.heap = &scratch, .unit = made, .out = &out};
    job j = {.c = &c, .text = text, .length = length, .wanted = function};
    hl_status status = hl_heap_run(&made->heap, read_with_scratch_heap, &j);
    hl_heap_free(&scratch);
    if (status == HL_OK)
        status = j.status;
    if (status == HL_OK)
        *unit = made;
    else
        hl_unit_free(made);
    return status;
}

void hl_unit_free(hl_unit *unit)
{
    if (unit)
        hl_heap_free(&unit->heap);
    free(unit);
}
