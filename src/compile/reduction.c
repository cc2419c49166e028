/* The arithmetic of reductions, and the reduction of arrays. */
#include "compile/lower.h"
#include "compile/pointers.h"
#include "compile/symbols.h"

#include <math.h>

enum { COPIES_BYTES = 32 << 20, MOST_COPIES = 2048 };

const char *ir_combiner_name(ir_combiner combiner)
{
    static const char *const names[] = {"sum",    "product", "least", "greatest", "bit_and",
                                        "bit_or", "bit_xor", "all",   "any"};
    return names[combiner];
}

const ir_expr *ir_identity(ir_function *f, const ir_reduction *r)
{
    const bool real = ir_is_float(r->type);
    switch (r->combiner) {
    case IR_LEAST:
        return real ? ir_real(f, r->type, INFINITY) : ir_int(f, r->type, (int64_t)ir_greatest_of(r->type));
    case IR_GREATEST:
        return real ? ir_real(f, r->type, -INFINITY) : ir_int(f, r->type, (int64_t)ir_least_of(r->type));
    case IR_SUM:
        return real ? ir_real(f, r->type, -0.0) : ir_int(f, r->type, 0);
    default:
        return ir_int(f, r->type, r->combiner == IR_BIT_AND ? -1 : r->combiner == IR_PRODUCT || r->combiner == IR_ALL);
    }
}

const ir_expr *ir_combine(ir_function *f, const ir_reduction *r, const ir_expr *a, const ir_expr *b)
{
    static const ir_op ops[] = {IR_ADD, IR_MUL, IR_MIN, IR_MAX, IR_AND, IR_OR, IR_XOR, IR_AND, IR_OR};
    const ir_op op = ops[r->combiner];
    if (r->combiner >= IR_ALL)
        return ir_convert(f, r->type, ir_binary(f, op, ir_with(f, IR_NE, a, 0), ir_with(f, IR_NE, b, 0)));
    ir_type type = ir_size(r->type) < 4 ? IR_I32 : r->type;
    if (r->combiner <= IR_PRODUCT && ir_is_integer(type)) /* a partial result may overflow where the whole does not */
        type = ir_size(type) == 8 ? IR_U64 : IR_U32;
    return ir_convert(f, r->type, ir_binary(f, op, ir_convert(f, type, b), ir_convert(f, type, a)));
}

/* ---- Arrays, as atomic updates ---- */

static const ir_expr *without_conversions(const ir_expr *e)
{
    while (e->op == IR_CONVERT && ir_is_integer(e->type) && ir_is_integer(e->operands[0]->type))
        e = e->operands[0];
    return e;
}

static bool updates(const ir_stmt *store, const ir_stmt *load, const int *uses)
{
    const ir_expr *value = without_conversions(store->value);
    if (!ir_same(store->address, ir_accessed(load)) || uses[load->var->id] != 1 ||
        store->value->type != load->var->type)
        return false;
    return (value->op == IR_ADD || value->op == IR_SUB || (value->op >= IR_AND && value->op <= IR_XOR)) &&
           ir_is_integer(value->type) && ir_mentions(value, load->var);
}

/* Finds, and if `rewrite` joins, each load of the objects and the store that follows it. */
static bool pair_updates(ir_function *f, ir_list list, const ir_set *objects, const int *uses, bool rewrite)
{
    ir_stmt *load = NULL;
    IR_EACH (stmt, list) {
        if (!pair_updates(f, stmt->body, objects, uses, rewrite) ||
            !pair_updates(f, stmt->otherwise, objects, uses, rewrite))
            return false;
        if (!ir_accessed(stmt) || !ir_set_meets(&stmt->notes->targets, objects))
            continue;
        if (stmt->kind != (load ? IR_STORE : IR_DECLARE) || (load && !updates(stmt, load, uses)))
            return false;
        if (load && rewrite) {
            stmt->kind = IR_ATOMIC;
            stmt->var = load->var;
            load->value = NULL;
        }
        load = load ? NULL : stmt;
    }
    return !load;
}

static bool make_atomic(const ir_pointers *pointers, const int *uses, ir_stmt *share, const ir_reduction *r)
{
    ir_function *f = pointers->f;
    if (!ir_is_integer(r->type) || ir_size(r->type) < 4)
        return false;
    const ir_set *objects = &pointers->vars[r->var->id].targets;
    return pair_updates(f, share->body, objects, uses, false) && pair_updates(f, share->body, objects, uses, true);
}

/* ---- Arrays, as a copy for each tile ---- */

static ir_stmt *for_each(ir_function *f, ir_list *list, const ir_expr *count, const ir_expr *most, ir_place place)
{
    ir_stmt *loop = ir_for(f, list, ir_int(f, IR_I64, 0), count, ir_int(f, IR_I64, 1), place);
    *ir_notes_of(f, loop) = (ir_notes){.most_trips = most, .independent = true};
    return loop;
}

static const ir_expr *trusted_load(ir_function *f, ir_list *list, ir_type type, const ir_expr *address, ir_place place)
{
    const ir_expr *value = ir_hold(f, list, ir_load(f, type, address, place), place);
    ir_notes_of(f, list->last)->trusted = true;
    return value;
}

static void combine_copies(ir_function *f, ir_list *list, const ir_reduction *r, const ir_expr *copies,
                           const ir_expr *tiles, ir_place place)
{
    const int size = ir_size(r->type);
    ir_stmt *share = ir_append(f, list, (ir_stmt){.kind = IR_SHARE, .place = place});
    ir_notes_of(f, share);
    ir_stmt *element = for_each(f, &share->body, r->count, r->most, place);
    element->shared = true;
    const ir_expr *at = ir_use(f, element->var);
    const ir_expr *address = ir_element(f, ir_binary(f, IR_OFFSET, ir_use(f, r->var), r->offset), at, size);
    ir_var *total =
        ir_declare(f, &element->body, ir_hold(f, &element->body, ir_load(f, r->type, address, place), place), place);

    ir_stmt *tile = for_each(f, &element->body, tiles, tiles, place);
    ir_add_reduction(f, &tile->notes->foldable, (ir_reduction){r->combiner, total, r->type});
    const ir_expr *index = ir_binary(f, IR_ADD, ir_binary(f, IR_MUL, ir_use(f, tile->var), r->count), at);
    const ir_expr *part = trusted_load(f, &tile->body, r->type, ir_element(f, copies, index, size), place);
    ir_assign(f, &tile->body, total, ir_combine(f, r, ir_use(f, total), part), place);
    ir_store(f, &element->body, address, ir_use(f, total), place);
}

static void copy_for_each_tile(ir_lowering *l, ir_list *before, ir_stmt *share, const ir_reduction *r, ir_list *after)
{
    ir_function *f = l->f;
    const ir_place place = share->place;
    const int size = ir_size(r->type);
    const ir_expr *tiles = ir_convert(f, IR_I64, ir_tile_count(l, share->notes));
    const ir_expr *most = ir_with(f, IR_MUL, ir_with(f, IR_MAX, r->most, 0), size);
    const ir_expr *copies = ir_allocate(f, before, ir_binary(f, IR_MUL, tiles, most), NULL, place);

    ir_list body = {0};
    const ir_expr *own = ir_allocate(f, &body, ir_with(f, IR_MUL, r->count, size), "the reduced section", place);
    ir_notes_of(f, body.last)->capacity = most;
    ir_stmt *loop = for_each(f, &body, r->count, r->most, place);
    ir_store(f, &loop->body, ir_element(f, own, ir_use(f, loop->var), size), ir_identity(f, r), place);

    const ir_expr *back = ir_build(f, (ir_expr){.op = IR_NEG, .type = IR_I64, .operands = {r->offset}});
    ir_rename(f, share->body, r->var, ir_declare(f, &body, ir_binary(f, IR_OFFSET, own, back), place));
    ir_splice(&body, share->body);

    loop = for_each(f, &body, r->count, r->most, place);
    const ir_expr *at = ir_use(f, loop->var);
    const ir_expr *row = ir_binary(f, IR_MUL, ir_convert(f, IR_I64, ir_use(f, share->notes->tile)), r->count);
    const ir_expr *part = trusted_load(f, &loop->body, r->type, ir_element(f, own, at, size), place);
    ir_notes_of(f, ir_store(f, &loop->body, ir_element(f, copies, ir_binary(f, IR_ADD, row, at), size), part, place))
        ->trusted = true;
    share->body = body;
    combine_copies(f, after, r, copies, tiles, place);
}

static void privatise(ir_lowering *l, ir_list *list)
{
    ir_function *f = l->f;
    IR_TAKE (stmt, list) {
        ir_list after = {0};
        privatise(l, &stmt->body);
        privatise(l, &stmt->otherwise);
        for (ir_reduction **r = &stmt->reductions; *r;) {
            if (!(*r)->count) {
                r = &(*r)->next;
                continue;
            }
            if (stmt->kind == IR_SHARE && !stmt->notes->tile) {
                stmt->notes->tile = ir_new_var(f, IR_I32, NULL);
                ir_append(f, list, (ir_stmt){.kind = IR_DECLARE, .place = stmt->place, .var = stmt->notes->tile});
            }
            if (stmt->kind == IR_SHARE)
                copy_for_each_tile(l, list, stmt, *r, &after);
            *r = (*r)->next;
        }
        ir_link(list, stmt);
        ir_splice(list, after);
    }
}

/* A GPU has too many threads for a copy each. */
static void plan_for_gpu(ir_lowering *l, const ir_pointers *pointers, const int *uses, ir_stmt *share)
{
    double bytes = 0;
    for (ir_reduction **r = &share->reductions; *r;) {
        if ((*r)->count && make_atomic(pointers, uses, share, *r)) {
            *r = (*r)->next;
            continue;
        }
        bytes += (*r)->count ? ir_size((*r)->type) * fmax(ir_sample_value((*r)->most, l->target->sample, 1), 1) : 0;
        r = &(*r)->next;
    }
    if (bytes > 0)
        share->notes->tile_limit = (int)fmin(fmax(COPIES_BYTES / bytes, 1), MOST_COPIES);
}

void ir_privatise_sections(ir_lowering *l)
{
    if (l->gpu) {
        const ir_pointers pointers = ir_find_pointers(l->f);
        const int *uses = ir_use_counts(l->f);
        IR_WALK (l->f, stmt, l->f->body)
            if (stmt->kind == IR_SHARE)
                plan_for_gpu(l, &pointers, uses, stmt);
    }
    privatise(l, &l->f->body);
}
