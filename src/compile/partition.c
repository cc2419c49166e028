/* What one thread does for each construct. */
#include "compile/lower.h"

#include <string.h>

enum { LINE = 128, WARPS_AT_MOST = 32 };

typedef struct {
    ir_lowering *l;
    ir_function *f;
    ir_stmt *end, *abandon; /* leaving the second skips the GPU's last barrier */
    bool can_fail, in_region;
    const char *barrier; /* NULL where ir_split_steps() deals with them */

    /* Partial results alternate between two sets of cells, so that a reduction needs only its one barrier. */
    int most_reduced;
    ir_var *parity;
    const ir_expr *team_cells, *block_cells, *lane_cells;
} partitioner;

/* Where the code in hand stands. */
typedef struct {
    const ir_expr *tile, *tiles; /* for the shared loop */
    bool in_region;
    ir_stmt *on_fault;
    ir_var *failed; /* to set on a fault, or NULL */
} context;

static void lower_list(partitioner *p, ir_list *list, context c);

static const ir_expr *templated(const partitioner *p, const char *name, int lanes)
{
    return ir_named(p->f, hl_heap_printf(p->f->heap, p->l->target->opencl ? "%s(%d)" : "%s<%d>()", name, lanes));
}

static const ir_expr *thread_number(const partitioner *p)
{
    return p->l->gpu ? ir_gpu_tile(p->l, &(ir_notes){0}) : ir_named(p->f, "(int)HL_THREAD");
}

static const ir_expr *team_size(const partitioner *p)
{
    return ir_named(p->f, p->l->gpu ? "(int)HL_TILES" : "(int)HL_TEAM");
}

static const ir_expr *answer_queries(void *partition, const ir_expr *e)
{
    return e->op == IR_THREAD ? thread_number(partition) : e->op == IR_TEAM ? team_size(partition) : e;
}

static void team_barrier(const partitioner *p, ir_list *list, ir_place place)
{
    if (!p->barrier) {
        ir_notes_of(p->f, ir_append(p->f, list, (ir_stmt){.kind = IR_BARRIER, .place = place}))->in_region =
            p->in_region;
        return;
    }
    ir_var *failed = p->can_fail ? ir_declare(p->f, list, ir_int(p->f, IR_I32, 0), place) : NULL;
    ir_effect(p->f, list, failed, ir_named(p->f, p->barrier), place);
    if (failed)
        ir_exit(p->f, &ir_if(p->f, list, ir_use(p->f, failed), place)->body, p->abandon);
}

static void leave_on_fault(const partitioner *p, ir_list *list, context c)
{
    if (c.failed)
        ir_assign(p->f, list, c.failed, ir_int(p->f, IR_I32, 1), c.on_fault->place);
    ir_exit(p->f, list, c.on_fault);
}

void ir_report_fault(ir_lowering *l, ir_list *list, hl_status status, const char *cause, ir_place place)
{
    ir_function *f = l->f;
    const char *text = hl_heap_printf(f->heap, "%s:%d: %s", place.file, place.line, cause);
    size_t number = 0;
    while (number < l->faults.count && strcmp(l->faults.at[number].text, text) != 0)
        number++;
    if (number == l->faults.count)
        HL_PUSH(f->heap, l->faults, (hl_fault_cause){status, text});
    ir_effect(f, list, NULL, ir_named(f, hl_heap_printf(f->heap, "hl_fault(hl_self, %zu)", number + 1)), place);
}

/* ---- Reductions ---- */

static const ir_expr *in_registers(ir_function *f, const ir_expr *value)
{
    return ir_size(value->type) < 4 ? ir_convert(f, IR_I32, value) : value;
}

/* OpenCL C has no templates, so the name holds the type; and its prelude has its own cells in shared memory. */
static ir_expr opencl_step(const partitioner *p, const char *name, ir_combiner combiner, int lanes,
                           const ir_expr *value, const ir_expr *of_blocks)
{
    hl_heap *heap = p->f->heap;
    const char *fixed = hl_heap_printf(heap, "hl_self, hl_%s, %d", ir_combiner_name(combiner), lanes);
    return (ir_expr){.type = value->type,
                     .name = hl_heap_printf(heap, "%s_%s", ir_type_name(value->type), name),
                     .operands = {ir_named(p->f, fixed), value, of_blocks}};
}

static ir_expr across_lanes(const partitioner *p, const ir_reduction *r, int lanes, const ir_expr *cells)
{
    const ir_expr *value = in_registers(p->f, ir_use(p->f, r->var));
    if (p->l->target->opencl)
        return opencl_step(p, "across", r->combiner, lanes, value, NULL);
    return (ir_expr){.type = value->type,
                     .name = hl_heap_printf(p->f->heap, "hl_across<hl_%s, %d>", ir_combiner_name(r->combiner), lanes),
                     .operands = {value, cells}};
}

static const ir_expr *cells_for_lanes(partitioner *p, int lanes)
{
    if (lanes > 32 && !p->lane_cells)
        p->lane_cells = ir_take_shared(p->l, 8 * WARPS_AT_MOST);
    return lanes > 32 ? p->lane_cells : ir_int(p->f, IR_PTR, 0);
}

static ir_expr any_lane(const partitioner *p, const ir_expr *flag, int lanes, const ir_expr *cells)
{
    if (p->l->target->opencl)
        return opencl_step(p, "across", IR_ANY, lanes, flag, NULL);
    return (ir_expr){
        .type = IR_I32, .name = hl_heap_printf(p->f->heap, "hl_any_lane<%d>", lanes), .operands = {flag, cells}};
}

static const ir_expr *effect_value(ir_function *f, ir_list *list, ir_expr call, ir_place place)
{
    call.op = IR_PRIMITIVE;
    ir_var *result = ir_declare(f, list, ir_int(f, call.type, 0), place);
    ir_effect(f, list, result, ir_build(f, call), place);
    return ir_use(f, result);
}

/* The cell of reduction number `k`, among `count` that each take `bytes`. */
static const ir_expr *cell(const partitioner *p, const ir_expr *cells, int k, int64_t bytes)
{
    const ir_expr *set = ir_with(p->f, IR_MUL, ir_use(p->f, p->parity), p->most_reduced);
    return ir_element(p->f, cells, ir_with(p->f, IR_ADD, set, k), bytes);
}

static int64_t tile_line(const partitioner *p)
{
    return (8 * p->most_reduced + LINE - 1) / LINE * LINE;
}

static const ir_expr *cpu_cell(const partitioner *p, const ir_expr *tile, int k)
{
    const ir_expr *line = ir_binary(p->f, IR_ADD, ir_with(p->f, IR_MUL, tile, 2), ir_use(p->f, p->parity));
    return ir_with(p->f, IR_OFFSET, ir_element(p->f, p->team_cells, line, tile_line(p)), 8 * (int64_t)k);
}

static ir_expr gpu_step(const partitioner *p, const char *name, const ir_reduction *r, int k, const ir_stmt *construct,
                        const ir_expr *value)
{
    const ir_notes *notes = construct->notes;
    const int64_t blocks = notes->per_block ? 1 : p->l->target->blocks;
    const ir_expr *of_blocks = notes->exchange ? ir_with(p->f, IR_OFFSET, notes->exchange->cells, 8 * blocks * k)
                                               : cell(p, p->team_cells, k, 8 * blocks);
    const int lanes = r->in_each_lane ? 1 : ir_lanes_of(construct);
    value = in_registers(p->f, value);
    if (p->l->target->opencl)
        return opencl_step(p, name, r->combiner, lanes, value, of_blocks);
    name = hl_heap_printf(p->f->heap, "hl_%s<hl_%s, %d, %d>", name, ir_combiner_name(r->combiner), lanes, (int)blocks);
    return (ir_expr){.type = value->type,
                     .name = name,
                     .operands = {value, cell(p, p->block_cells, k, INT64_C(8) * WARPS_AT_MOST), of_blocks}};
}

static void contribute(const partitioner *p, ir_list *list, const ir_stmt *construct, context c)
{
    int k = 0;
    for (const ir_reduction *r = construct->reductions; r; r = r->next, k++) {
        const ir_expr *part = ir_use(p->f, r->var);
        if (p->l->gpu)
            effect_value(p->f, list, gpu_step(p, "contribute", r, k, construct, part), construct->place);
        else
            ir_store(p->f, list, cpu_cell(p, c.tile, k), part, construct->place);
    }
}

static void collect(const partitioner *p, ir_list *list, const ir_stmt *construct, const ir_expr *const *before,
                    context c)
{
    ir_function *f = p->f;
    const ir_place place = construct->place;
    int k = 0;
    if (construct->notes->exchange)
        ir_gather(p->l, list, construct->notes->exchange, place);
    else if (construct->notes->per_block)
        ir_effect(f, list, NULL, templated(p, "hl_sync_lanes", p->l->target->threads), place);
    else
        team_barrier(p, list, place);
    for (const ir_reduction *r = construct->reductions; r; r = r->next, k++) {
        ir_assign(f, list, r->var, before[k], place);
        ir_stmt *each = p->l->gpu ? NULL : ir_for(f, list, ir_int(f, IR_I32, 0), c.tiles, ir_int(f, IR_I64, 1), place);
        const ir_expr *part =
            each ? ir_load(f, r->type, cpu_cell(p, ir_use(f, each->var), k), place)
                 : effect_value(f, list, gpu_step(p, "team_total", r, k, construct, ir_identity(f, r)), place);
        ir_assign(f, each ? &each->body : list, r->var,
                  ir_combine(f, r, ir_use(f, r->var), ir_convert(f, r->type, part)), place);
    }
    if (construct->reductions)
        ir_assign(f, list, p->parity, ir_with(f, IR_XOR, ir_use(f, p->parity), 1), place);
}

static const ir_expr **save_reduced(const partitioner *p, ir_list *list, const ir_stmt *construct)
{
    HL_LIST(const ir_expr *) before = {0};
    for (const ir_reduction *r = construct->reductions; r; r = r->next)
        HL_PUSH(p->f->heap, before, ir_hold(p->f, list, ir_use(p->f, r->var), construct->place));
    return before.at;
}

static void start_reduced(const partitioner *p, ir_list *list, const ir_stmt *construct)
{
    for (const ir_reduction *r = construct->reductions; r; r = r->next)
        ir_assign(p->f, list, r->var, ir_identity(p->f, r), construct->place);
}

/* ---- The deadline on a GPU. Threads that share a path may read different times, and must still leave together. ----
 */

typedef struct {
    partitioner *p;
    context c;
    int lanes;
} tile_watch;

static void look_as_tile(void *watch, ir_list *list, ir_place place)
{
    const tile_watch *w = watch;
    partitioner *p = w->p;
    const ir_expr *late = ir_is_late(p->f, list, place);
    if (w->lanes > 1)
        late = effect_value(p->f, list, any_lane(p, late, w->lanes, cells_for_lanes(p, w->lanes)), place);
    leave_on_fault(p, ir_fault_if(p->l, list, late, place), w->c);
}

static void look_as_team(void *partition, ir_list *list, ir_place place)
{
    const partitioner *p = partition;
    ir_fault_if(p->l, list, ir_is_late(p->f, list, place), place);
    team_barrier(p, list, place);
}

static void watch_construct(partitioner *p, ir_list *body, const ir_stmt *construct, context c)
{
    const ir_notes *notes = construct->notes;
    if (p->l->gpu && notes && notes->runs_long)
        ir_watch_loops(p->l, body, look_as_tile, &(tile_watch){p, c, notes->among_lanes ? 1 : ir_lanes_of(construct)});
}

/* Returns the list for what the construct becomes, where the looks of the code around it do not go. */
static ir_list *set_apart(const partitioner *p, ir_list *list, ir_stmt *construct)
{
    if (!p->l->gpu || !p->l->code->watches_clock)
        return list;
    const ir_notes *notes = ir_notes_of(p->f, construct);
    ir_stmt *block = ir_append(p->f, list, (ir_stmt){.kind = IR_BLOCK, .place = construct->place});
    *ir_notes_of(p->f, block) =
        (ir_notes){.operations = notes->operations, .runs_long = notes->runs_long, .was_construct = true};
    return &block->body;
}

/* ---- Constructs ---- */

/* On a GPU a thread that faults goes on from the end of the body, where others may be waiting for it. */
static void lower_body(partitioner *p, ir_list *list, ir_stmt *construct, context c)
{
    ir_stmt *block =
        ir_append(p->f, list, (ir_stmt){.kind = IR_BLOCK, .place = construct->place, .body = construct->body});
    c.on_fault = p->l->gpu ? block : c.on_fault;
    lower_list(p, &block->body, c);
    watch_construct(p, &block->body, construct, c);
}

static void lower_lane_share(partitioner *p, ir_list *list, ir_stmt *share, context outer)
{
    ir_function *f = p->f;
    const ir_place place = share->place;
    const int lanes = ir_lanes_of(share);
    context c = {templated(p, "hl_lane", lanes), ir_int(f, IR_I32, lanes)};
    if (ir_can_fail(p->l, share))
        c.failed = ir_declare(f, list, ir_int(f, IR_I32, 0), place);
    const ir_expr *cells = cells_for_lanes(p, lanes);

    const ir_expr **before = save_reduced(p, list, share);
    start_reduced(p, list, share);
    lower_body(p, list, share, c);
    int k = 0;
    for (const ir_reduction *r = share->reductions; r; r = r->next, k++) {
        const ir_expr call = across_lanes(p, r, lanes, cells);
        ir_assign(f, list, r->var,
                  ir_combine(f, r, before[k], ir_convert(f, r->type, effect_value(f, list, call, place))), place);
    }
    if (c.failed) {
        const ir_expr call = any_lane(p, ir_use(f, c.failed), lanes, cells);
        leave_on_fault(p, &ir_if(f, list, effect_value(f, list, call, place), place)->body, outer);
    }
}

static void lower_share(partitioner *p, ir_list *list, ir_stmt *share, context c)
{
    ir_function *f = p->f;
    const ir_place place = share->place;
    const ir_expr **before = save_reduced(p, list, share);
    ir_list *each_tile = list, *working = list;
    if (p->l->gpu && c.in_region && share->reductions)
        team_barrier(p, list, place); /* a thread that has faulted in the region would not come to the reduction */
    c.tiles = c.in_region && !p->l->gpu ? team_size(p) : ir_tile_count(p->l, share->notes);
    c.tile = p->l->gpu ? ir_gpu_tile(p->l, share->notes) : thread_number(p);
    if (share->notes->per_block || share->notes->chunked)
        c.tile = ir_with(f, IR_DIV, ir_named(f, "(int)HL_BLOCK_THREAD"), ir_lanes_of(share));
    if (share->notes->exchange)
        ir_join_exchange(p->l, list, share->notes->exchange, place);
    if (!p->l->gpu && !c.in_region) {
        ir_stmt *tiles = ir_for(f, list, c.tile, c.tiles, team_size(p), place);
        c.tile = ir_use(f, tiles->var);
        each_tile = working = &tiles->body;
    }
    start_reduced(p, each_tile, share);
    if (share->notes->chunked)
        working = ir_for_each_chunk(p->l, each_tile, share);
    else if (share->notes->tile_limit)
        working = &ir_if(f, each_tile, ir_binary(f, IR_LT, c.tile, c.tiles), place)->body;
    if (share->notes->tile)
        ir_assign(f, working, share->notes->tile, c.tile, place);
    lower_body(p, working, share, c);
    contribute(p, each_tile, share, c);
    if (share->reductions || share->notes->exchange)
        collect(p, list, share, before, c);
}

static void lower_region(partitioner *p, ir_list *list, ir_stmt *region, context c)
{
    p->in_region = c.in_region = true;
    c.tile = thread_number(p);
    c.tiles = team_size(p);
    const ir_expr **before = save_reduced(p, list, region);
    start_reduced(p, list, region);
    lower_list(p, &region->body, c);
    watch_construct(p, &region->body, region, c);
    ir_splice(list, region->body);
    if (p->l->gpu || !region->reductions)
        team_barrier(p, list, region->place);
    p->in_region = false;
    contribute(p, list, region, c);
    if (region->reductions)
        collect(p, list, region, before, c);
}

static void lower_single(partitioner *p, ir_list *list, ir_stmt *single, context c)
{
    const ir_notes *notes = ir_notes_of(p->f, single);
    const ir_expr *number = notes->among_lanes ? templated(p, "hl_lane", ir_lanes_of(single))
                            : notes->per_block ? ir_named(p->f, "(int)HL_BLOCK_THREAD")
                                               : thread_number(p);
    lower_body(p, &ir_if(p->f, list, ir_is_zero(p->f, number), single->place)->body, single, c);
}

static void lower_stmt(partitioner *p, ir_list *list, ir_stmt *stmt, context c)
{
    ir_function *f = p->f;
    ir_rewrite_stmt(f, stmt, answer_queries, p);
    switch (stmt->kind) {
    case IR_FAIL:
        ir_report_fault(p->l, list, HL_ERROR_CHECK, stmt->text, stmt->place);
        leave_on_fault(p, list, c);
        return;
    case IR_BARRIER:
        if (ir_lanes_of(stmt) > 1)
            ir_effect(f, list, NULL, templated(p, "hl_sync_lanes", ir_lanes_of(stmt)), stmt->place);
        else
            team_barrier(p, list, stmt->place);
        return;
    case IR_SHARE:
        (stmt->notes->among_lanes ? lower_lane_share : lower_share)(p, set_apart(p, list, stmt), stmt, c);
        return;
    case IR_PARALLEL:
        lower_region(p, set_apart(p, list, stmt), stmt, c);
        return;
    case IR_SINGLE:
        lower_single(p, set_apart(p, list, stmt), stmt, c);
        return;
    default:
        break;
    }
    lower_list(p, &stmt->body, c);
    lower_list(p, &stmt->otherwise, c);
    stmt->reductions = NULL;
    if (stmt->shared) {
        /* OpenMP's static schedule gives threads stretches in order, which code that sees their numbers may rely on. */
        const bool in_order = c.in_region && p->l->program->sees_team && !stmt->uneven;
        const bool has_neighbours = p->l->gpu && p->l->target->threads > 1;
        (has_neighbours && !in_order ? ir_take_turns : ir_take_stretches)(p->l, list, stmt, c.tile, c.tiles);
        return;
    }
    if (stmt->notes && stmt->notes->pinned) {
        ir_assign(f, list, stmt->var, ir_index_at(f, stmt, stmt->notes->pinned), stmt->place);
        *stmt = (ir_stmt){.kind = IR_BLOCK, .place = stmt->place, .body = stmt->body};
    }
    ir_link(list, stmt);
}

static void lower_list(partitioner *p, ir_list *list, context c)
{
    IR_TAKE (stmt, list)
        lower_stmt(p, list, stmt, c);
}

static void make_cells(partitioner *p, ir_list *list, ir_list body)
{
    ir_function *f = p->f;
    IR_WALK (f, stmt, body) {
        const int count = stmt->kind == IR_FOR ? 0 : ir_count_reductions(stmt->reductions);
        if (count > p->most_reduced && !(stmt->notes && stmt->notes->among_lanes))
            p->most_reduced = count;
    }
    if (!p->most_reduced)
        return;
    const int64_t both_sets = INT64_C(2) * p->most_reduced;
    p->parity = ir_declare(f, list, ir_int(f, IR_I32, 0), body.first->place);
    if (p->l->gpu) {
        p->block_cells = ir_take_shared(p->l, (size_t)both_sets * 8 * WARPS_AT_MOST);
        p->team_cells = ir_take_arena(p->l, ir_int(f, IR_I64, both_sets * 8 * p->l->target->blocks));
    } else {
        p->team_cells =
            ir_take_arena(p->l, ir_with(f, IR_MUL, ir_convert(f, IR_I64, ir_tile_count(p->l, NULL)), 2 * tile_line(p)));
    }
}

void ir_partition(ir_lowering *l)
{
    ir_function *f = l->f;
    const ir_list body = f->body;
    partitioner p = {l, f, .can_fail = ir_can_fail(l, NULL)};
    p.barrier = "hl_barrier(hl_self)";
    IR_WALK (f, stmt, body)
        if (l->gpu && stmt->kind == IR_PARALLEL && ir_can_fail(l, stmt))
            p.barrier = l->target->opencl ? NULL : "hl_one_barrier(hl_self)";
    if (l->target->opencl && l->target->blocks > 1)
        p.barrier = NULL;
    f->body = (ir_list){0};
    make_cells(&p, &f->body, body);
    p.abandon = ir_append(f, &f->body, (ir_stmt){.kind = IR_BLOCK});
    p.end = ir_append(f, &p.abandon->body, (ir_stmt){.kind = IR_BLOCK, .body = body});
    lower_list(&p, &p.end->body, (context){.on_fault = p.end});
    if (l->gpu && l->code->watches_clock)
        ir_watch_loops(l, &p.end->body, look_as_team, &p);
    ir_prepend(&f->body, l->stints);
    if (l->gpu && !l->target->opencl && !l->code->first_block_answers)
        ir_effect(f, &p.abandon->body, NULL, ir_named(f, p.barrier), p.end->place);
}
