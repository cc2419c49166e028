#include "compile/lower.h"
#include "compile/ranges.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    hl_heap scratch;
    ir_lowering lowering;
} generating;

/* What the program's omp_get_max_threads() is. Code that goes on to use thread numbers needs the real team. */
static const ir_expr *settle_team(void *context, const ir_expr *e)
{
    const ir_lowering *l = context;
    if (e->op != IR_MAX_TEAM || (l->team && !l->program->sees_team))
        return e;
    return l->team ? ir_build(l->f, (ir_expr){.op = IR_TEAM, .type = IR_I32}) : ir_int(l->f, IR_I32, 1);
}

static void lower(void *context)
{
    generating *g = context;
    ir_lowering *l = &g->lowering;
    ir_function *f = l->f = ir_clone_function(&g->scratch, l->program->function);
    const bool opencl = l->target->opencl;
    IR_WALK (f, stmt, f->body)
        ir_rewrite_stmt(f, stmt, settle_team, l);
    if (l->team) {
        ir_choose_chunks(l);
        if (opencl)
            ir_serialise_criticals(l);
        ir_privatise_sections(l);
        if (l->gpu && l->target->blocks > 1)
            ir_slice_reductions(l);
        ir_collapse_nests(l);
    } else {
        ir_serialise(f, &f->body, true);
    }
    ir_normalise(f);
    const ir_ranges ranges = ir_find_ranges(l->program, f);
    ir_add_checks(&ranges);
    ir_narrow_to_slices(l, &f->body);
    ir_simplify(f);

    if (l->team)
        (opencl ? ir_limit_contention : ir_lower_locks)(l);
    if (l->gpu)
        ir_hoist_loads(l);
    if (l->team) {
        if (l->gpu)
            ir_spread(l);
        ir_isolate_stores(l);
    }
    if (l->target->has_deadline)
        ir_find_long_work(l);
    if (l->team) {
        if (l->gpu && !opencl && l->target->blocks > 1 && !l->target->chunk_trips)
            ir_mirror_arrays(l);
        ir_place_barriers(l);
    }
    ir_place_objects(l);
    ir_partition(l);
    ir_lower_atomics(l);
    if (l->round)
        ir_enclose_mirrors(l);
    if (l->gpu && !opencl) {
        ir_speculate_divisions(l);
        ir_choose_accesses(l);
    } else if (!l->gpu) {
        ir_skip_nan_recovery(l);
        ir_jam_loops(l);
        ir_widen_reductions(l);
        if (l->code->watches_clock)
            ir_watch_on_cpu(l);
    }
    ir_simplify(f);
    if (opencl) {
        ir_split_steps(l);
        ir_adapt_to_opencl(l);
    }
    l->code->text = ir_print(l);
    l->code->arena_bytes = ir_arena_bytes(l);
    l->code->faults = l->faults.at;
    l->code->fault_count = l->faults.count;
}

static const ir_expr *keep_expr(hl_heap *heap, const ir_expr *e)
{
    ir_expr *copy = hl_heap_copy(heap, e, sizeof *e);
    for (int i = 0; i < e->count; i++)
        copy->operands[i] = keep_expr(heap, e->operands[i]);
    return copy;
}

/* Only the results outlive the passes' memory. */
static void generate(void *context)
{
    generating *g = context;
    hl_code *code = g->lowering.code;
    hl_heap *heap = &code->heap;
    code->uses = HL_NEW(heap, hl_slot_use, g->lowering.program->slot_count);
    const hl_status status = hl_heap_run(&g->scratch, lower, g);
    if (status != HL_OK)
        hl_heap_unwind(heap, status);
    code->text = hl_heap_copy(heap, code->text, strlen(code->text) + 1);
    code->arena_bytes = code->arena_bytes ? keep_expr(heap, code->arena_bytes) : NULL;
    code->tables = code->tables ? hl_heap_copy(heap, code->tables, code->table_bytes) : NULL;
    code->faults = hl_heap_copy(heap, code->faults, code->fault_count * sizeof *code->faults);
    for (size_t i = 0; i < code->fault_count; i++)
        code->faults[i].text = hl_heap_printf(heap, "%s", code->faults[i].text);
}

hl_status hl_code_generate(const hl_program *program, const hl_target *target, hl_code **code)
{
    const bool gpu = target->machine == HL_GPU;
    const bool team =
        gpu ? target->blocks * target->threads > 1 : target->machine == HL_MANY_CORES && program->parallel;
    generating g = {.lowering = {NULL, program, target, calloc(1, sizeof **code), gpu, team}};
    if (!g.lowering.code)
        return hl_fail(HL_ERROR_MEMORY, "out of memory while compiling");
    const hl_status status = hl_heap_run(&g.lowering.code->heap, generate, &g);
    hl_heap_free(&g.scratch);
    if (status != HL_OK)
        hl_code_free(g.lowering.code);
    *code = status == HL_OK ? g.lowering.code : NULL;
    return status;
}

hl_status hl_program_check_arena(const hl_program *program, int64_t bytes)
{
    const hl_unit *unit = program->unit;
    if (!unit->local_bytes || bytes <= 0 || (uint64_t)bytes <= unit->local_bytes)
        return HL_OK;
    return hl_fail(HL_ERROR_ARGUMENT, "the local arrays of %s would be over their limit of %zu bytes", unit->name,
                   unit->local_bytes);
}

hl_status hl_code_fail(const hl_code *code, uint64_t fault)
{
    return hl_fail(code->faults[fault - 1].status, "%s", code->faults[fault - 1].text);
}

void hl_code_free(hl_code *code)
{
    if (code)
        hl_heap_free(&code->heap);
    free(code);
}
