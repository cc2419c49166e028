/* A construct's tiles, and the iterations of a shared loop that each takes. */
#include "compile/lower.h"

#include <math.h>

enum {
    PIECES_WHEN_UNEVEN = 8,
    UNROLLED_OPERATIONS = 256,
    MOST_UNROLLED = 32,
    MOST_UNROLLED_BLIND = 8,
    MOST_WOVEN = 12,
    LIGHT_OPERATIONS = 8
};

static int lanes_in(const ir_notes *share)
{
    return share && share->lanes ? share->lanes : 1;
}

int ir_lanes_of(const ir_stmt *stmt)
{
    return lanes_in(stmt->notes);
}

const ir_expr *ir_tile_count(const ir_lowering *l, const ir_notes *share)
{
    if (!l->gpu)
        return ir_build(l->f, (ir_expr){.op = IR_MAX_TEAM, .type = IR_I32});
    const int tiles =
        (share->per_block || share->chunked ? 1 : l->target->blocks) * l->target->threads / lanes_in(share);
    return ir_int(l->f, IR_I32, share->tile_limit && share->tile_limit < tiles ? share->tile_limit : tiles);
}

int ir_tiles_together(const ir_notes *share)
{
    const int lanes = lanes_in(share), in_warp = lanes < 32 ? 32 / lanes : 1;
    return share->neighbours > in_warp && !share->tile_limit ? share->neighbours : in_warp;
}

const ir_expr *ir_gpu_tile(const ir_lowering *l, const ir_notes *share)
{
    return ir_named(l->f, hl_heap_printf(l->f->heap, "HL_TILE(%d, %d)", lanes_in(share), ir_tiles_together(share)));
}

/* ---- CPU ---- */

/* A CPU tile takes one stretch, in whole vectors if the loop is long; or, of an uneven loop, several short ones. */
void ir_take_stretches(const ir_lowering *l, ir_list *list, ir_stmt *loop, const ir_expr *tile, const ir_expr *tiles)
{
    ir_function *f = l->f;
    const ir_place place = loop->place;
    const ir_expr *trips = ir_hold(f, list, ir_convert(f, IR_U64, ir_trips(f, loop)), place);
    const ir_expr *piece = ir_convert(f, IR_U64, tile), *pieces = ir_convert(f, IR_U64, tiles);
    loop->range.first = ir_hold(f, list, loop->range.first, place);
    if (loop->uneven) {
        const ir_expr *step = pieces;
        pieces = ir_with(f, IR_MUL, step, PIECES_WHEN_UNEVEN);
        ir_stmt *each = ir_for(f, list, piece, pieces, step, place);
        piece = ir_use(f, each->var);
        list = &each->body;
    }
    const ir_expr *ends[2];
    for (int i = 0; i < 2; i++) {
        const ir_expr cut = {.op = IR_PRIMITIVE,
                             .type = IR_U64,
                             .name = "hl_cut",
                             .operands = {trips, ir_with(f, IR_ADD, piece, i), pieces}};
        ends[i] = ir_hold(f, list, ir_index_at(f, loop, ir_build(f, cut)), place);
    }
    loop->range = (ir_range){ends[0], ends[1], loop->range.step, loop->range.down};
    ir_link(list, loop);
}

/* ---- GPU ---- */

typedef struct {
    ir_function *f;
    ir_stmt *loop;
    const ir_expr *stride; /* of the index, from one of a tile's rounds to the next */
} turns;

static const ir_expr *index_after(const turns *t, int rounds)
{
    ir_var *var = t->loop->var;
    const ir_expr *moved = ir_with(t->f, IR_MUL, t->stride, rounds),
                  *now = ir_convert(t->f, moved->type, ir_use(t->f, var));
    return ir_convert(t->f, var->type, ir_binary(t->f, t->loop->range.down ? IR_SUB : IR_ADD, now, moved));
}

/* The compiler may not move one round's loads above the stores of the round before, so each would wait for memory in
 * turn. Iterations are independent, so their statements are dealt out here instead: the first of each, then the second.
 * A round that is not `wanted` computes the first one's values again, and does nothing with them. */
static void weave(const turns *t, ir_list *list, int count, const ir_expr *const *wanted)
{
    ir_function *f = t->f;
    const ir_stmt *loop = t->loop;
    ir_effects effects = ir_effects_of(f, loop->body);
    ir_set_merge(f->heap, &effects.assigned, &effects.declared);
    ir_stmt *next[MOST_WOVEN] = {0};
    for (int round = 0; round < count; round++) {
        const ir_list copy = ir_clone(f, loop->body);
        const ir_expr *index = ir_select(f, wanted[round], index_after(t, round), ir_use(f, loop->var));
        ir_rename(f, copy, loop->var, ir_declare(f, list, index, loop->place));
        IR_MEMBERS (id, effects.assigned)
            if (!ir_reduction_of(loop->notes->foldable, f->vars.at[id]))
                ir_rename(f, copy, f->vars.at[id], ir_new_var(f, f->vars.at[id]->type, NULL));
        next[round] = copy.first;
    }
    while (next[0])
        for (int round = 0; round < count; round++) {
            ir_stmt *stmt = next[round];
            next[round] = stmt->next;
            const bool harmless = stmt->kind == IR_DECLARE ||
                                  (stmt->kind == IR_ASSIGN && !ir_reduction_of(loop->notes->foldable, stmt->var));
            ir_link(harmless ? list : &ir_if(f, list, wanted[round], stmt->place)->body, stmt);
        }
}

/* Only stores and reductions may depend on `wanted`, or a round that is not could load through an unset variable. */
static bool can_weave(ir_function *f, const ir_stmt *loop)
{
    const unsigned simple = IR_KIND(IR_DECLARE) | IR_KIND(IR_ASSIGN) | IR_KIND(IR_STORE) | IR_KIND(IR_IF);
    const ir_effects effects = ir_effects_of(f, loop->body);
    if (!loop->notes->independent || loop->notes->rare || effects.kinds & ~simple || !effects.read.count)
        return false;
    IR_EACH (stmt, loop->body) {
        const ir_effects inside = stmt->kind == IR_IF ? ir_effects_of(f, ir_only(stmt)) : (ir_effects){0};
        IR_MEMBERS (id, inside.assigned)
            if (ir_assigns_outside(&inside, id) && !ir_reduction_of(loop->notes->foldable, f->vars.at[id]))
                return false;
    }
    return true;
}

/* Each tile has `fewest` rounds, if that is not negative, or one more. */
static void take_woven_turns(const turns *t, ir_list *list, const ir_expr *rounds, int64_t fewest, int width)
{
    ir_function *f = t->f;
    const ir_place place = t->loop->place;
    const ir_expr *wanted[MOST_WOVEN], *left = rounds;
    const bool is_short = fewest >= 0 && fewest + (rounds->op != IR_CONSTANT) <= width;
    if (!is_short) {
        ir_stmt *each =
            ir_for(f, list, ir_int(f, rounds->type, 0), ir_with(f, IR_DIV, rounds, width), ir_int(f, IR_I64, 1), place);
        ir_notes_of(f, each)->unroll = 1;
        for (int round = 0; round < width; round++)
            wanted[round] = ir_int(f, IR_I32, 1);
        weave(t, &each->body, width, wanted);
        ir_assign(f, &each->body, t->loop->var, index_after(t, width), place);
        left = ir_hold(f, list, ir_with(f, IR_REM, rounds, width), place);
    }
    for (int round = 0; round < width; round++)
        wanted[round] = round == 0 || (is_short && round < fewest)
                            ? ir_int(f, IR_I32, 1)
                            : ir_binary(f, IR_LT, ir_int(f, left->type, round), left);
    weave(t, &ir_if(f, list, ir_with(f, IR_NE, left, 0), place)->body, is_short ? width : width - 1, wanted);
}

static int within_budget(const ir_lowering *l, const ir_stmt *loop, int times, double operations)
{
    const double size = ir_sample_operations(loop->body, l->target->sample);
    while (times > 1 && times * size > operations)
        times /= 2;
    return times;
}

/* A GPU tile takes every so-manieth iteration, so that neighbours touch neighbouring memory. */
void ir_take_turns(const ir_lowering *l, ir_list *list, ir_stmt *loop, const ir_expr *tile, const ir_expr *tiles)
{
    ir_function *f = l->f;
    const ir_place place = loop->place;
    const int64_t count = (int64_t)tiles->bits;
    const ir_type narrow = ir_size(loop->var->type) == 8 ? IR_U64 : IR_U32;
    const ir_expr *trips = ir_hold(f, list, ir_convert(f, narrow, ir_trips(f, loop)), place);
    const ir_expr *whole = ir_with(f, IR_DIV, trips, count), *left_over = ir_with(f, IR_REM, trips, count),
                  *rounds = whole;
    if (left_over->op != IR_CONSTANT || left_over->bits)
        rounds = ir_binary(f, IR_ADD, whole,
                           ir_convert(f, narrow, ir_binary(f, IR_LT, ir_convert(f, narrow, tile), left_over)));
    rounds = ir_hold(f, list, rounds, place);
    ir_assign(f, list, loop->var, ir_index_at(f, loop, tile), place);
    if (trips->op == IR_CONSTANT && trips->bits <= (uint64_t)count) {
        ir_if(f, list, ir_with(f, IR_NE, rounds, 0), place)->body = loop->body;
        return;
    }

    const ir_type wide = ir_size(loop->var->type) < 4 ? IR_U32 : loop->var->type;
    const turns t = {f, loop, ir_convert(f, wide, ir_with(f, IR_MUL, loop->range.step, count))};
    const int likely = (int)fmin(ceil(ir_sample_trips(loop, l->target->sample) / (double)count), MOST_UNROLLED + 1);
    const int width = within_budget(l, loop, likely < MOST_WOVEN ? likely : MOST_WOVEN, UNROLLED_OPERATIONS / 2.0);
    /* With no stores the compiler overlaps the rounds by itself, but not those that are left over after unrolling. */
    const bool is_light = ir_sample_operations(loop->body, l->target->sample) <= LIGHT_OPERATIONS;
    const bool helps = ir_contains(loop->body, IR_KIND(IR_STORE)) || (is_light && rounds->op != IR_CONSTANT);
    if (width > 1 && helps && can_weave(f, loop)) {
        take_woven_turns(&t, list, rounds, whole->op == IR_CONSTANT ? (int64_t)whole->bits : -1, width);
        return;
    }
    ir_stmt *each = ir_for(f, list, ir_int(f, narrow, 0), rounds, ir_int(f, IR_I64, 1), place);
    const int most = rounds->op == IR_CONSTANT && rounds->bits <= MOST_UNROLLED ? MOST_UNROLLED : MOST_UNROLLED_BLIND;
    if (likely <= 1)
        ir_notes_of(f, each)->unroll = 1;
    else if (!loop->notes->rare && !ir_contains(loop->body, IR_LOOPS | IR_KIND(IR_EFFECT)))
        ir_notes_of(f, each)->unroll = within_budget(l, loop, most, UNROLLED_OPERATIONS);
    each->body = loop->body;
    ir_assign(f, &each->body, loop->var, index_after(&t, 1), place);
}
