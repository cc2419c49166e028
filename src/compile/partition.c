/* What one thread does for each construct. */
#include "compile/partials.h"

#include <string.h>

typedef struct {
    ir_lowering *l;
    ir_function *f;
    ir_stmt *end, *abandon; /* leaving the second skips the GPU's last barrier */
    bool can_fail, in_region;
    const char *barrier; /* NULL where ir_split_steps() deals with them */
    ir_partials partials;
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

static void collect(const partitioner *p, ir_list *list, const ir_stmt *construct, const ir_expr *const *before,
                    context c)
{
    const ir_place place = construct->place;
    if (construct->notes->exchange)
        ir_gather(p->l, list, construct->notes->exchange, place);
    else if (construct->notes->per_block)
        ir_effect(p->f, list, NULL, templated(p, "hl_sync_lanes", p->l->target->threads), place);
    else
        team_barrier(p, list, place);
    ir_collect(&p->partials, list, construct, before, c.tiles);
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
        late = ir_any_lane(&p->partials, list, late, w->lanes, ir_lane_cells(&p->partials, w->lanes), place);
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
    const ir_expr *cells = ir_lane_cells(&p->partials, lanes);

    const ir_expr **before = ir_save_reduced(f, list, share);
    ir_start_reduced(f, list, share);
    lower_body(p, list, share, c);
    ir_collect_lanes(&p->partials, list, share, before, cells);
    if (c.failed) {
        const ir_expr *any_failed = ir_any_lane(&p->partials, list, ir_use(f, c.failed), lanes, cells, place);
        leave_on_fault(p, &ir_if(f, list, any_failed, place)->body, outer);
    }
}

static void lower_share(partitioner *p, ir_list *list, ir_stmt *share, context c)
{
    ir_function *f = p->f;
    const ir_place place = share->place;
    const ir_expr **before = ir_save_reduced(f, list, share);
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
    ir_start_reduced(f, each_tile, share);
    if (share->notes->chunked)
        working = ir_for_each_chunk(p->l, each_tile, share);
    else if (share->notes->tile_limit)
        working = &ir_if(f, each_tile, ir_binary(f, IR_LT, c.tile, c.tiles), place)->body;
    if (share->notes->tile)
        ir_assign(f, working, share->notes->tile, c.tile, place);
    lower_body(p, working, share, c);
    ir_contribute(&p->partials, each_tile, share, c.tile);
    if (share->reductions || share->notes->exchange)
        collect(p, list, share, before, c);
}

static void lower_region(partitioner *p, ir_list *list, ir_stmt *region, context c)
{
    p->in_region = c.in_region = true;
    c.tile = thread_number(p);
    c.tiles = team_size(p);
    const ir_expr **before = ir_save_reduced(p->f, list, region);
    ir_start_reduced(p->f, list, region);
    lower_list(p, &region->body, c);
    watch_construct(p, &region->body, region, c);
    ir_splice(list, region->body);
    if (p->l->gpu || !region->reductions)
        team_barrier(p, list, region->place);
    p->in_region = false;
    ir_contribute(&p->partials, list, region, c.tile);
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
    p.partials = ir_make_partials(l, &f->body, body);
    p.abandon = ir_append(f, &f->body, (ir_stmt){.kind = IR_BLOCK});
    p.end = ir_append(f, &p.abandon->body, (ir_stmt){.kind = IR_BLOCK, .body = body});
    lower_list(&p, &p.end->body, (context){.on_fault = p.end});
    if (l->gpu && l->code->watches_clock)
        ir_watch_loops(l, &p.end->body, look_as_team, &p);
    ir_prepend(&f->body, l->stints);
    if (l->gpu && !l->target->opencl && !l->code->first_block_answers)
        ir_effect(f, &p.abandon->body, NULL, ir_named(f, p.barrier), p.end->place);
}
