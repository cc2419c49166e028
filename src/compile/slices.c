/* A short parallel loop around a long reduction leaves most of a grid idle, or has every block read the same data from
 * afar. It becomes two loops: one reduces each slice of each iteration, and the other combines an iteration's parts. */
#include "compile/lower.h"

#include <math.h>

enum {
    DEEPEST = 4,
    MOST_REDUCTIONS = 16,
    WARP = 32,
    FEWEST_SLICE_TRIPS = 1024,
    WORTH_A_PHASE = 200000,   /* operations of one iteration */
    CACHED_BYTES = 256 << 10, /* what a block's first-level cache holds */
    MUCH_REUSE = 16
};

typedef struct {
    ir_stmt *loops[DEEPEST]; /* those that share their iterations */
    int depth;
    ir_stmt *inner;
} nest;

static bool only_computes(ir_list list)
{
    return !ir_contains(list, ~(IR_KIND(IR_DECLARE) | IR_KIND(IR_ASSIGN) | IR_KIND(IR_IF) | IR_KIND(IR_FOR)));
}

static bool counts_up(const ir_stmt *loop)
{
    int64_t step;
    return loop->kind == IR_FOR && loop->notes && loop->notes->most_trips && !loop->range.down &&
           ir_as_int(loop->range.step, &step) && step == 1;
}

/* The first loop of a list, if all before it may be repeated. */
static ir_stmt *first_loop(ir_list list)
{
    IR_EACH (stmt, list) {
        if (ir_contains(ir_only(stmt), IR_LOOPS))
            return stmt;
        if (!only_computes(ir_only(stmt)))
            break;
    }
    return NULL;
}

static bool find_nest(const ir_stmt *share, nest *n)
{
    ir_stmt *loop = first_loop(share->body);
    if (!loop || !loop->shared || loop != share->body.last || loop->collapse >= DEEPEST)
        return false;
    *n = (nest){0};
    for (const int depth = loop->collapse + 1; n->depth < depth; loop = first_loop(loop->body)) {
        if (!loop || !counts_up(loop) || (n->depth > 0 && loop->next))
            return false;
        n->loops[n->depth++] = loop;
    }
    n->inner = loop;
    return loop && counts_up(loop) && loop->notes->independent && loop->notes->foldable &&
           ir_count_reductions(loop->notes->foldable) <= MOST_REDUCTIONS && only_computes(loop->body);
}

static bool keeps_to_itself(ir_function *f, ir_stmt *share)
{
    const ir_effects effects = ir_effects_of(f, ir_only(share));
    IR_MEMBERS (id, effects.assigned)
        if (ir_assigns_outside(&effects, id) &&
            (ir_live_into(f, ir_only(share), f->vars.at[id]) || ir_live_after(f, share, f->vars.at[id])))
            return false;
    return !share->reductions && !effects.asks_thread && !effects.asks_team && !share->notes->chunked &&
           !share->notes->tile && !share->notes->tile_limit;
}

static bool rereads_from_afar(const ir_lowering *l, const nest *n, double iterations)
{
    const hl_value *sample = l->target->sample;
    double read_bytes = 0, array_bytes = 0;
    IR_EACH (stmt, n->inner->body)
        read_bytes += ir_accessed(stmt) ? ir_size(ir_accessed_type(stmt)) * ir_sample_trips(n->inner, sample) : 0;
    const ir_effects effects = ir_effects_of(l->f, n->inner->body);
    IR_MEMBERS (id, effects.read) {
        const ir_object *object = l->f->objects.at[id];
        array_bytes += object->storage == IR_SLOT ? (double)sample[object->slot].bytes : INFINITY;
    }
    return read_bytes > CACHED_BYTES && read_bytes * iterations > MUCH_REUSE * array_bytes;
}

/* Enough for every block to have one, or, where they share their data, every warp. */
static int count_slices(const ir_lowering *l, const nest *n)
{
    const hl_target *target = l->target;
    double iterations = 1;
    for (int d = 0; d < n->depth; d++)
        iterations *= fmax(ir_sample_trips(n->loops[d], target->sample), 1);
    if (ir_sample_operations(ir_only(n->inner), target->sample) < WORTH_A_PHASE)
        return 1;
    const int each_block = !target->opencl && rereads_from_afar(l, n, iterations) ? target->threads / WARP : 1;
    return (int)fmin(target->blocks * each_block / iterations,
                     ir_sample_trips(n->inner, target->sample) / FEWEST_SLICE_TRIPS);
}

/* Liveness needs the function whole, so this is asked before anything is moved. */
static void plan_slices(const ir_lowering *l, ir_list list)
{
    IR_EACH (stmt, list) {
        nest n;
        if (stmt->kind == IR_SHARE && find_nest(stmt, &n)) {
            const int slices = count_slices(l, &n);
            stmt->notes->slices = slices > 1 && keeps_to_itself(l->f, stmt) ? slices : 0;
        } else if (stmt->kind != IR_PARALLEL) {
            plan_slices(l, stmt->body);
            plan_slices(l, stmt->otherwise);
        }
    }
}

/* ---- Rewriting ---- */

typedef struct {
    ir_function *f;
    int slices;
    const ir_expr *parts[MOST_REDUCTIONS];
} slicer;

static nest planned_nest(const ir_stmt *share)
{
    nest n;
    if (!find_nest(share, &n))
        __builtin_unreachable();
    return n;
}

static const ir_expr *part_of(const slicer *s, const nest *n, int k, ir_type type, ir_var *slice)
{
    ir_function *f = s->f;
    const ir_expr *index = ir_int(f, IR_I64, 0);
    for (int d = 0; d < n->depth; d++) {
        const ir_stmt *loop = n->loops[d];
        const ir_expr *number =
            ir_binary(f, IR_SUB, ir_convert(f, IR_I64, ir_use(f, loop->var)), ir_convert(f, IR_I64, loop->range.first));
        index = ir_binary(f, IR_ADD, ir_binary(f, IR_MUL, index, loop->notes->most_trips), number);
    }
    index = ir_binary(f, IR_ADD, ir_with(f, IR_MUL, index, s->slices), ir_use(f, slice));
    return ir_element(f, s->parts[k], index, ir_size(type));
}

static ir_stmt *for_each_slice(const slicer *s, ir_list *list, ir_place place)
{
    const ir_expr *slices = ir_int(s->f, IR_I64, s->slices);
    ir_stmt *loop = ir_for(s->f, list, ir_int(s->f, IR_I64, 0), slices, ir_int(s->f, IR_I64, 1), place);
    *ir_notes_of(s->f, loop) = (ir_notes){.most_trips = slices, .independent = true, .consecutive = 1};
    return loop;
}

/* Leaves in the innermost shared loop what comes before the reduction, and returns what comes after. */
static ir_list cut_at_reduction(const nest *n)
{
    ir_list *body = &n->loops[n->depth - 1]->body, after = {0}, *into = body;
    IR_TAKE (stmt, body) {
        if (stmt == n->inner)
            into = &after;
        else
            ir_link(into, stmt);
    }
    return after;
}

static void reduce_slices(const slicer *s, ir_stmt *share)
{
    ir_function *f = s->f;
    const ir_effects effects = ir_effects_of(f, share->body); /* a variable has one declaration */
    IR_MEMBERS (id, effects.declared)
        ir_rename(f, share->body, f->vars.at[id], ir_new_var(f, f->vars.at[id]->type, f->vars.at[id]->name));
    const nest n = planned_nest(share);
    const ir_place place = n.inner->place;
    const ir_list whole = share->body;
    share->body = (ir_list){0};
    ir_stmt *slice = for_each_slice(s, &share->body, place);
    slice->body = whole;
    slice->shared = true;
    slice->collapse = n.depth;
    n.loops[0]->shared = false;

    cut_at_reduction(&n);
    ir_list *body = &n.loops[n.depth - 1]->body;
    for (const ir_reduction *r = n.inner->notes->foldable; r; r = r->next)
        ir_assign(f, body, r->var, ir_identity(f, r), place);
    ir_link(body, n.inner)->notes->slice = ir_use(f, slice->var);
    n.inner->notes->slices = s->slices;
    int k = 0;
    for (const ir_reduction *r = n.inner->notes->foldable; r; r = r->next, k++)
        ir_store(f, body, part_of(s, &n, k, r->type, slice->var), ir_use(f, r->var), place);
}

static void combine_slices(const slicer *s, const nest *n)
{
    ir_function *f = s->f;
    const ir_place place = n->inner->place;
    const ir_list after = cut_at_reduction(n);
    ir_list *body = &n->loops[n->depth - 1]->body;
    ir_stmt *slice = for_each_slice(s, body, place);
    slice->notes->foldable = n->inner->notes->foldable;
    int k = 0;
    for (const ir_reduction *r = slice->notes->foldable; r; r = r->next, k++) {
        const ir_expr *part = ir_load(f, r->type, part_of(s, n, k, r->type, slice->var), place);
        part = ir_hold(f, &slice->body, part, place);
        ir_assign(f, &slice->body, r->var, ir_combine(f, r, ir_use(f, r->var), part), place);
    }
    ir_splice(body, after);
}

static void slice_share(ir_lowering *l, ir_list *list, ir_stmt *share)
{
    ir_function *f = l->f;
    const nest n = planned_nest(share);
    slicer s = {f, share->notes->slices};
    const ir_expr *count = ir_int(f, IR_I64, s.slices);
    for (int d = 0; d < n.depth; d++)
        count = ir_binary(f, IR_MUL, count, ir_with(f, IR_MAX, n.loops[d]->notes->most_trips, 0));
    int k = 0;
    for (const ir_reduction *r = n.inner->notes->foldable; r; r = r->next)
        s.parts[k++] = ir_allocate(f, list, ir_with(f, IR_MUL, count, ir_size(r->type)), NULL, share->place);
    reduce_slices(&s, ir_link(list, ir_clone(f, ir_only(share)).first));
    combine_slices(&s, &n);
}

static void slice_list(ir_lowering *l, ir_list *list)
{
    IR_TAKE (stmt, list) {
        slice_list(l, &stmt->body);
        slice_list(l, &stmt->otherwise);
        if (stmt->kind == IR_SHARE && stmt->notes->slices > 1)
            slice_share(l, list, stmt);
        ir_link(list, stmt);
    }
}

void ir_slice_reductions(ir_lowering *l)
{
    plan_slices(l, l->f->body);
    slice_list(l, &l->f->body);
}

void ir_narrow_to_slices(const ir_lowering *l, ir_list *list)
{
    ir_function *f = l->f;
    IR_TAKE (stmt, list) {
        ir_narrow_to_slices(l, &stmt->body);
        ir_narrow_to_slices(l, &stmt->otherwise);
        ir_notes *notes = stmt->notes;
        if (!notes || !notes->slice) {
            ir_link(list, stmt);
            continue;
        }
        stmt->uneven = false;
        ir_take_stretches(l, list, stmt, notes->slice, ir_int(f, IR_I64, notes->slices));
        notes->most_trips = ir_with(f, IR_DIV, notes->most_trips, notes->slices);
        notes->slice = NULL;
    }
}
