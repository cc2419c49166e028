/* Fitting loops to a GPU: the size of the grid, and how many threads work on one iteration. */
#include "compile/lower.h"

#include <math.h>

enum {
    WARP = 32,
    MOST_THREADS = 1024,
    MOST_GROUPS = 8,             /* of more than a warp each: a block has 16 barriers */
    OPERATIONS_A_PHASE = 100000, /* what one block gets through while a grid passes a barrier */
    OPERATIONS_A_BLOCK = 30000,  /* in a phase: below this, more blocks only crowd the barrier */
    FEWEST_BLOCKS = 32,
    WORTH_A_BARRIER = 24,     /* operations of one thread */
    LONGEST_REPEATED = 4096,  /* trips of a loop that every warp had better compute for itself */
    PRIVATE_BYTES = 256 << 20 /* for the local arrays of all tiles */
};

static int power_of_two_from(double value, int least, int most)
{
    int power = least;
    while (power < most && power < value)
        power *= 2;
    return power;
}

hl_target hl_program_gpu_target(const hl_program *program, const hl_value *sample, int max_blocks)
{
    const hl_work work = hl_program_work(program, sample);
    hl_target target = {HL_GPU, 1, 1, .sample = sample};
    if (program->max_team < WARP)
        return target;
    const int most = program->max_team >= MOST_THREADS ? MOST_THREADS : program->max_team >= 2 * WARP ? 2 * WARP : WARP;
    target.threads = power_of_two_from(fmax(work.widest, (work.serial - work.chained) / 64), WARP, most);
    if (most < MOST_THREADS || work.parallel < OPERATIONS_A_PHASE * (work.phases + 2) || work.widest <= WARP)
        return target;

    /* A power of two divides most loops evenly, and leaves a few multiprocessors to others. */
    const int round = power_of_two_from(max_blocks + 1, 1, 1 << 20) / 2;
    const int wanted = power_of_two_from(work.parallel / work.phases / OPERATIONS_A_BLOCK, FEWEST_BLOCKS, 1 << 20);
    target.blocks = (int)fmin(fmin(round * 8 >= max_blocks * 7 ? round : max_blocks, wanted), ceil(work.widest / WARP));
    const double each_block = work.parallel / work.phases / target.blocks;
    /* More warps hide more latency, but each lengthens the block's barriers, and repeats the serial code. */
    const bool mostly_repeats = 4 * work.chained > work.parallel / target.blocks / 256;
    const int warranted = each_block < OPERATIONS_A_PHASE * 0.4 || mostly_repeats ? 256
                          : each_block < OPERATIONS_A_PHASE * 3                   ? 512
                                                                                  : MOST_THREADS;
    target.threads = power_of_two_from(work.widest / target.blocks, 256, warranted);
    return target;
}

static void wrap(ir_function *f, ir_list *list, ir_stmt *stmt, ir_kind kind, int lanes, bool among_lanes)
{
    ir_stmt *construct = ir_append(f, list, (ir_stmt){.kind = kind, .place = stmt->place});
    *ir_notes_of(f, construct) = (ir_notes){.lanes = lanes, .among_lanes = among_lanes};
    if (kind == IR_SHARE) {
        construct->reductions = ir_notes_of(f, stmt)->foldable;
        stmt->shared = true;
    }
    ir_link(&construct->body, stmt);
}

/* ---- Lanes ---- */

typedef struct {
    ir_lowering *l;
    int lanes;
    ir_set own; /* objects that each lane can have a copy of, so that all lanes store to them */
} tile;

static bool is_spread(const ir_lowering *l, const ir_stmt *stmt)
{
    return ir_suits_lanes(stmt, l->target->sample) && !ir_widest_for_lanes(stmt->body, l->target->sample);
}

static void spread_over_lanes(const tile *t, ir_list *list)
{
    IR_TAKE (stmt, list) {
        if (is_spread(t->l, stmt)) {
            wrap(t->l->f, list, stmt, IR_SHARE, t->lanes, true);
        } else if (stmt->kind == IR_STORE && !ir_set_meets(&stmt->notes->targets, &t->own)) {
            wrap(t->l->f, list, stmt, IR_SINGLE, t->lanes, true);
        } else {
            if (stmt->kind == IR_ALLOCATE)
                stmt->notes->lanes_share = !ir_set_has(&t->own, stmt->object->id);
            spread_over_lanes(t, &stmt->body);
            spread_over_lanes(t, &stmt->otherwise);
            ir_link(list, stmt);
        }
    }
}

/* False if some store could reach both a lane's own object and one that is shared. */
static bool find_own_objects(tile *t, const ir_stmt *share, const ir_effects *effects)
{
    ir_function *f = t->l->f;
    ir_set shared = {0};
    IR_WALK (f, stmt, share->body) {
        const ir_effects inside = is_spread(t->l, stmt) ? ir_effects_of(f, stmt->body) : (ir_effects){0};
        IR_MEMBERS (id, inside.written)
            if (!ir_set_has(&inside.allocated, id))
                ir_set_add(f->heap, &shared, id);
    }
    IR_MEMBERS (id, effects->allocated)
        if (!ir_set_has(&shared, id))
            ir_set_add(f->heap, &t->own, id);
    IR_WALK (f, stmt, share->body)
        if (stmt->kind == IR_STORE && ir_set_meets(&stmt->notes->targets, &t->own))
            IR_MEMBERS (id, stmt->notes->targets)
                if (!ir_set_has(&t->own, id))
                    return false;
    return true;
}

static int choose_lanes(const ir_lowering *l, const ir_stmt *share, const ir_stmt *loop)
{
    const hl_target *target = l->target;
    const ir_stmt *inner = ir_widest_for_lanes(loop->body, target->sample);
    if (!inner)
        return 1;
    const double spare = (double)ir_tile_count(l, share->notes)->bits / fmax(ir_sample_trips(loop, target->sample), 1);
    const double trips = ir_sample_trips(inner, target->sample);
    /* Neighbouring threads should touch neighbouring elements. */
    const bool coalesces = loop->notes->jumping > 0 && inner->notes->consecutive > 0;
    int lanes = power_of_two_from(floor(spare / 2) + 1, spare < 2 ? 1 : 2, target->threads);
    lanes = coalesces && lanes < WARP ? WARP : lanes;
    /* Adding up across warps costs as much as several rounds, unless each round has to wait for the last anyway. */
    const bool only_reduces = !ir_contains(inner->body, IR_KIND(IR_STORE));
    const int useful =
        power_of_two_from(trips <= WARP ? trips : fmax(trips / (only_reduces ? 16 : 2), WARP), 1, MOST_THREADS);
    lanes = lanes < useful ? lanes : useful;
    if (target->opencl) /* only a whole group can wait for its threads */
        return lanes > 1 && (lanes >= WARP || lanes * 4 >= target->threads) ? target->threads : 1;
    return lanes > WARP && target->threads / lanes > MOST_GROUPS ? WARP : lanes;
}

static int mentions_outside_lanes(ir_function *f, ir_list list, const ir_var *var)
{
    int count = 0;
    IR_EACH (stmt, list) {
        if (stmt->kind == IR_SHARE && ir_reduction_of(stmt->reductions, var))
            continue;
        count += stmt->var == var;
        IR_FIELDS (field, stmt)
            count += ir_mentions(*field, var);
        count += mentions_outside_lanes(f, stmt->body, var) + mentions_outside_lanes(f, stmt->otherwise, var);
    }
    return count;
}

/* Where the team's reduction is only ever updated across lanes, they need not add up their parts each time. */
static void leave_parts_in_lanes(ir_function *f, ir_stmt *share)
{
    ir_reduction *all = NULL;
    for (const ir_reduction *r = share->reductions; r; r = r->next) {
        ir_add_reduction(f, &all, *r);
        all->in_each_lane = !mentions_outside_lanes(f, share->body, r->var);
        IR_WALK (f, inner, share->body) {
            const ir_reduction *same = inner->kind == IR_SHARE ? ir_reduction_of(inner->reductions, r->var) : NULL;
            all->in_each_lane &= !same || same->combiner == r->combiner;
        }
    }
    share->reductions = all;
    IR_WALK (f, inner, share->body) {
        const ir_reduction *before = inner->kind == IR_SHARE ? inner->reductions : NULL;
        inner->reductions = before ? NULL : inner->reductions;
        for (const ir_reduction *r = before; r; r = r->next) {
            const ir_reduction *outer = ir_reduction_of(all, r->var);
            if (!outer || !outer->in_each_lane)
                ir_add_reduction(f, &inner->reductions, *r);
        }
    }
}

static void fit_share(ir_lowering *l, ir_stmt *share)
{
    ir_function *f = l->f;
    const ir_stmt *loop = NULL;
    double private_bytes = 0;
    IR_WALK (f, stmt, share->body) {
        loop = !loop && stmt->shared ? stmt : loop;
        if (stmt->kind == IR_ALLOCATE && !stmt->notes->rare)
            private_bytes += ir_sample_value(stmt->notes->capacity, l->target->sample, 0);
    }
    const ir_effects effects = ir_effects_of(f, share->body);
    tile t = {l, loop && !share->notes->tile_limit ? choose_lanes(l, share, loop) : 1};
    if (t.lanes > 1 && !(effects.kinds & IR_KIND(IR_ATOMIC)) && find_own_objects(&t, share, &effects)) {
        share->notes->lanes = t.lanes;
        spread_over_lanes(&t, &share->body);
        leave_parts_in_lanes(f, share);
    }
    /* Neighbouring iterations often read the same lines, so a block takes as many in a row as keeps all blocks busy. */
    const int in_block = l->target->threads / ir_lanes_of(share);
    if (loop)
        share->notes->neighbours =
            power_of_two_from(ir_sample_trips(loop, l->target->sample) / l->target->blocks, 1, in_block);
    if (!share->notes->tile_limit && !share->notes->chunked &&
        private_bytes * l->target->blocks * l->target->threads > PRIVATE_BYTES)
        share->notes->tile_limit = (int)fmax(PRIVATE_BYTES / private_bytes, 1);
}

/* ---- Serial code ---- */

/* A serial loop around short independent ones is left to one block, whose own barriers are cheap. */
static bool suits_one_block(const ir_lowering *l, ir_stmt *stmt)
{
    ir_function *f = l->f;
    const ir_stmt *inner =
        stmt->kind == IR_FOR && l->target->blocks > 1 ? ir_widest_for_lanes(stmt->body, l->target->sample) : NULL;
    if (!inner || ir_sample_operations(ir_only((ir_stmt *)inner), l->target->sample) > OPERATIONS_A_PHASE / 8.0 ||
        ir_escapes(f, ir_only(stmt)))
        return false;
    const ir_effects effects = ir_effects_of(f, ir_only(stmt));
    IR_MEMBERS (id, effects.assigned)
        if (ir_assigns_outside(&effects, id) && ir_live_after(f, stmt, f->vars.at[id]))
            return false;
    return !(effects.kinds & (IR_KIND(IR_SHARE) | IR_KIND(IR_PARALLEL))) && ir_writes_outside(&effects);
}

static void give_to_one_block(ir_lowering *l, ir_list *list, ir_stmt *stmt)
{
    ir_stmt *share = ir_append(l->f, list, (ir_stmt){.kind = IR_SHARE, .place = stmt->place});
    const ir_effects effects = ir_effects_of(l->f, ir_only(ir_link(&share->body, stmt)));
    tile t = {l, l->target->threads};
    *ir_notes_of(l->f, share) = (ir_notes){.tile_limit = 1};
    if (t.lanes > 1 && find_own_objects(&t, share, &effects)) {
        share->notes->lanes = t.lanes;
        spread_over_lanes(&t, &share->body);
    }
}

static void spread_serial(ir_lowering *l, ir_list *list, bool repeated)
{
    ir_function *f = l->f;
    const hl_value *sample = l->target->sample;
    IR_TAKE (stmt, list) {
        const bool independent = stmt->kind == IR_FOR && stmt->notes && stmt->notes->independent;
        const double trips = independent ? ir_sample_trips(stmt, sample) : 0;
        const bool worth_it = trips >= 4 && trips * fmax(ir_sample_operations(stmt->body, sample), 2) >=
                                                WORTH_A_BARRIER * (repeated ? 4 : 1);
        const double most = independent && l->target->has_deadline ? ir_most_trips(f, stmt) : trips;
        if (worth_it && most <= LONGEST_REPEATED && !ir_contains(stmt->body, IR_LOOPS | IR_KIND(IR_STORE))) {
            wrap(f, list, stmt, IR_SHARE, l->target->opencl ? l->target->threads : WARP, true);
        } else if (worth_it) {
            wrap(f, list, stmt, IR_SHARE, 1, false);
            fit_share(l, list->last);
        } else if (stmt->kind == IR_FOR && stmt->notes->state) {
            give_to_one_block(l, list, stmt);
        } else {
            if (stmt->kind == IR_SHARE) {
                fit_share(l, stmt);
            } else if (stmt->kind != IR_PARALLEL) {
                spread_serial(l, &stmt->body, repeated || ir_is_loop(stmt));
                spread_serial(l, &stmt->otherwise, repeated);
            }
            ir_link(list, stmt);
        }
    }
}

/* Liveness needs the function whole, so this is asked before anything is moved. */
static void find_nests_for_one_block(const ir_lowering *l, ir_list list)
{
    IR_EACH (stmt, list) {
        if (stmt->kind == IR_SHARE || stmt->kind == IR_PARALLEL)
            continue;
        const bool suits = suits_one_block(l, stmt);
        ir_notes_of(l->f, stmt)->state = suits ? stmt : NULL;
        find_nests_for_one_block(l, stmt->body);
        find_nests_for_one_block(l, stmt->otherwise);
    }
}

void ir_spread(ir_lowering *l)
{
    find_nests_for_one_block(l, l->f->body);
    spread_serial(l, &l->f->body, false);
}
