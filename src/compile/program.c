#include "compile/chunking.h"

#include <limits.h>
#include <stdlib.h>

enum { MOST_PROMOTIONS = 8 };

typedef struct {
    hl_program *program;
    const hl_assumption *assumptions;
    hl_heap scratch;
} building;

static void tidy(ir_function *f)
{
    ir_simplify(f);
    for (int round = 0; round < MOST_PROMOTIONS && ir_promote(f); round++)
        ir_simplify(f);
    ir_normalise(f);
}

static void report(void *context)
{
    building *b = context;
    ir_function *checked = ir_clone_function(&b->scratch, b->program->function);
    const ir_ranges ranges = ir_find_ranges(b->program, checked);
    ir_add_checks(&ranges);
    ir_report_loops(b->program, checked);
}

static void build(void *context)
{
    building *b = context;
    hl_program *program = b->program;
    ir_function *f = program->function = ir_clone_function(&program->heap, program->unit->function);
    ir_specialise(program, b->assumptions);
    ir_find_compared(f, program->slots);
    tidy(f);
    ir_reuse_loads(f);
    ir_read_parameters_once(program);
    ir_close_inductions(f);
    ir_simplify(f);
    ir_resolve_sharing(program);
    ir_simplify(f);
    ir_normalise(f);

    ir_study_variables(f);
    const ir_ranges ranges = ir_find_ranges(program, f);
    ir_find_capacities(&ranges);
    ir_find_directions(&ranges, program->slots);
    ir_study_memory(&ranges);
    ir_find_chunking(&ranges, &program->chunking);
    ir_simplify(f);
    ir_find_steering(program);
    program->parallel = program->max_team > 1 && ir_contains(f->body, IR_KIND(IR_SHARE) | IR_KIND(IR_PARALLEL));

    const hl_status status = hl_heap_run(&b->scratch, report, b);
    if (status != HL_OK)
        hl_heap_unwind(&program->heap, status);
}

hl_status hl_program_build(const hl_unit *unit, const hl_assumption *assumptions, bool checked, hl_program **program)
{
    if (!unit->function)
        return hl_fail(HL_ERROR_ROUTE, "%s", unit->declined);
    building b = {calloc(1, sizeof *b.program), assumptions};
    if (!b.program)
        return hl_fail(HL_ERROR_MEMORY, "out of memory while compiling");
    *b.program = (hl_program){.unit = unit, .checked = checked, .max_team = INT_MAX};
    const hl_status status = hl_heap_run(&b.program->heap, build, &b);
    hl_heap_free(&b.scratch);
    if (status != HL_OK)
        hl_program_free(b.program);
    *program = status == HL_OK ? b.program : NULL;
    return status;
}

void hl_program_free(hl_program *program)
{
    if (program)
        hl_heap_free(&program->heap);
    free(program);
}
