#include "compile/partials.h"

enum { LINE = 128, WARPS_AT_MOST = 32 };

const ir_expr **ir_save_reduced(ir_function *f, ir_list *list, const ir_stmt *construct)
{
    HL_LIST(const ir_expr *) before = {0};
    for (const ir_reduction *r = construct->reductions; r; r = r->next)
        HL_PUSH(f->heap, before, ir_hold(f, list, ir_use(f, r->var), construct->place));
    return before.at;
}

void ir_start_reduced(ir_function *f, ir_list *list, const ir_stmt *construct)
{
    for (const ir_reduction *r = construct->reductions; r; r = r->next)
        ir_assign(f, list, r->var, ir_identity(f, r), construct->place);
}

static const ir_expr *in_registers(ir_function *f, const ir_expr *value)
{
    return ir_size(value->type) < 4 ? ir_convert(f, IR_I32, value) : value;
}

/* OpenCL C has no templates, so the name holds the type; and its prelude has its own cells in shared memory. */
static ir_expr opencl_step(const ir_partials *p, const char *name, ir_combiner combiner, int lanes,
                           const ir_expr *value, const ir_expr *of_blocks)
{
    hl_heap *heap = p->f->heap;
    const char *fixed = hl_heap_printf(heap, "hl_self, hl_%s, %d", ir_combiner_name(combiner), lanes);
    return (ir_expr){.type = value->type,
                     .name = hl_heap_printf(heap, "%s_%s", ir_type_name(value->type), name),
                     .operands = {ir_named(p->f, fixed), value, of_blocks}};
}

static const ir_expr *effect_value(ir_function *f, ir_list *list, ir_expr call, ir_place place)
{
    call.op = IR_PRIMITIVE;
    return ir_effect_value(f, list, ir_build(f, call), place);
}

/* ---- Among lanes ---- */

const ir_expr *ir_lane_cells(ir_partials *p, int lanes)
{
    if (lanes > 32 && !p->lane_cells)
        p->lane_cells = ir_take_shared(p->l, 8 * WARPS_AT_MOST);
    return lanes > 32 ? p->lane_cells : ir_int(p->f, IR_PTR, 0);
}

static ir_expr across_lanes(const ir_partials *p, const ir_reduction *r, int lanes, const ir_expr *cells)
{
    const ir_expr *value = in_registers(p->f, ir_use(p->f, r->var));
    if (p->l->target->opencl)
        return opencl_step(p, "across", r->combiner, lanes, value, NULL);
    return (ir_expr){.type = value->type,
                     .name = hl_heap_printf(p->f->heap, "hl_across<hl_%s, %d>", ir_combiner_name(r->combiner), lanes),
                     .operands = {value, cells}};
}

void ir_collect_lanes(const ir_partials *p, ir_list *list, const ir_stmt *share, const ir_expr *const *before,
                      const ir_expr *cells)
{
    ir_function *f = p->f;
    int k = 0;
    for (const ir_reduction *r = share->reductions; r; r = r->next, k++) {
        const ir_expr *total = effect_value(f, list, across_lanes(p, r, ir_lanes_of(share), cells), share->place);
        ir_assign(f, list, r->var, ir_combine(f, r, before[k], ir_convert(f, r->type, total)), share->place);
    }
}

const ir_expr *ir_any_lane(const ir_partials *p, ir_list *list, const ir_expr *flag, int lanes, const ir_expr *cells,
                           ir_place place)
{
    if (p->l->target->opencl)
        return effect_value(p->f, list, opencl_step(p, "across", IR_ANY, lanes, flag, NULL), place);
    const char *name = hl_heap_printf(p->f->heap, "hl_any_lane<%d>", lanes);
    return ir_effect_value(p->f, list, ir_primitive(p->f, IR_I32, name, flag, cells), place);
}

/* ---- Among the team ---- */

/* The cell of reduction number `k`, among `count` that each take `bytes`. */
static const ir_expr *cell(const ir_partials *p, const ir_expr *cells, int k, int64_t bytes)
{
    const ir_expr *set = ir_with(p->f, IR_MUL, ir_use(p->f, p->parity), p->most_reduced);
    return ir_element(p->f, cells, ir_with(p->f, IR_ADD, set, k), bytes);
}

static int64_t tile_line(const ir_partials *p)
{
    return (8 * p->most_reduced + LINE - 1) / LINE * LINE;
}

ir_partials ir_make_partials(ir_lowering *l, ir_list *list, ir_list body)
{
    ir_function *f = l->f;
    ir_partials p = {l, f};
    IR_WALK (f, stmt, body) {
        const int count = stmt->kind == IR_FOR ? 0 : ir_count_reductions(stmt->reductions);
        if (count > p.most_reduced && !(stmt->notes && stmt->notes->among_lanes))
            p.most_reduced = count;
    }
    if (!p.most_reduced)
        return p;
    const int64_t both_sets = INT64_C(2) * p.most_reduced;
    p.parity = ir_declare(f, list, ir_int(f, IR_I32, 0), body.first->place);
    if (l->gpu) {
        p.block_cells = ir_take_shared(l, (size_t)both_sets * 8 * WARPS_AT_MOST);
        p.team_cells = ir_take_arena(l, ir_int(f, IR_I64, both_sets * 8 * l->target->blocks));
    } else {
        p.team_cells =
            ir_take_arena(l, ir_with(f, IR_MUL, ir_convert(f, IR_I64, ir_tile_count(l, NULL)), 2 * tile_line(&p)));
    }
    return p;
}

static const ir_expr *cpu_cell(const ir_partials *p, const ir_expr *tile, int k)
{
    const ir_expr *line = ir_binary(p->f, IR_ADD, ir_with(p->f, IR_MUL, tile, 2), ir_use(p->f, p->parity));
    return ir_with(p->f, IR_OFFSET, ir_element(p->f, p->team_cells, line, tile_line(p)), 8 * (int64_t)k);
}

static ir_expr gpu_step(const ir_partials *p, const char *name, const ir_reduction *r, int k, const ir_stmt *construct,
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

void ir_contribute(const ir_partials *p, ir_list *list, const ir_stmt *construct, const ir_expr *tile)
{
    int k = 0;
    for (const ir_reduction *r = construct->reductions; r; r = r->next, k++) {
        const ir_expr *part = ir_use(p->f, r->var);
        if (p->l->gpu)
            effect_value(p->f, list, gpu_step(p, "contribute", r, k, construct, part), construct->place);
        else
            ir_store(p->f, list, cpu_cell(p, tile, k), part, construct->place);
    }
}

void ir_collect(const ir_partials *p, ir_list *list, const ir_stmt *construct, const ir_expr *const *before,
                const ir_expr *tiles)
{
    ir_function *f = p->f;
    const ir_place place = construct->place;
    int k = 0;
    for (const ir_reduction *r = construct->reductions; r; r = r->next, k++) {
        ir_assign(f, list, r->var, before[k], place);
        ir_stmt *each = p->l->gpu ? NULL : ir_for(f, list, ir_int(f, IR_I32, 0), tiles, ir_int(f, IR_I64, 1), place);
        const ir_expr *part =
            each ? ir_load(f, r->type, cpu_cell(p, ir_use(f, each->var), k), place)
                 : effect_value(f, list, gpu_step(p, "team_total", r, k, construct, ir_identity(f, r)), place);
        ir_assign(f, each ? &each->body : list, r->var,
                  ir_combine(f, r, ir_use(f, r->var), ir_convert(f, r->type, part)), place);
    }
    if (construct->reductions)
        ir_assign(f, list, p->parity, ir_with(f, IR_XOR, ir_use(f, p->parity), 1), place);
}
