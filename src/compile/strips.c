/* Whether a loop gains from going in step, and how many iterations should. */
#include "compile/jam.h"

#include <math.h>

enum {
    LIKELY_TILES = 16,
    NARROWEST_STRIP = 16,
    NARROW_STRIP = 32,
    WIDE_STRIP = 64,
    LIGHT_OPERATIONS = 12,
    UNROLLED_TRIPS = 8,
    LONG_REDUCTION = 512,
    OPERATIONS_A_JUMP = 12, /* a vector of elements that are far apart is read one at a time */
    MINOR_SHARE = 4,        /* inner loops that vectorise by themselves count from one part in so many */
    WOVEN_BYTES = 32 << 10  /* a strip's local arrays, which should fit in the first-level cache */
};

/* How far a value moves when the index grows by one; NaN if that is not a constant. */
static double stride_of(const ir_jammer *j, const ir_expr *e)
{
    int64_t factor;
    if (e->op == IR_ADDRESS || ir_is_uniform(j, e))
        return 0;
    if (e->op == IR_VAR)
        return e->var == j->loop->var ? 1 : NAN;
    if (e->op == IR_CONVERT && ir_is_integer(e->operands[0]->type))
        return stride_of(j, e->operands[0]);
    if (e->op == IR_OFFSET || e->op == IR_ADD || e->op == IR_SUB)
        return stride_of(j, e->operands[0]) + (e->op == IR_SUB ? -1 : 1) * stride_of(j, e->operands[1]);
    for (int i = 0; e->op == IR_MUL && i < 2; i++)
        if (ir_as_int(e->operands[i], &factor))
            return (double)factor * stride_of(j, e->operands[!i]);
    return NAN;
}

bool ir_jumps(const ir_jammer *j, const ir_stmt *access)
{
    const double bytes = fabs(stride_of(j, ir_accessed(access)) * (double)j->loop->range.step->bits);
    return bytes != 0 && bytes != ir_size(ir_accessed_type(access));
}

/* In one iteration. */
typedef struct tally {
    double jumps;
    double vector_operations; /* in the innermost loops that vectorise by themselves */
    double heaviest;          /* of the inner loops' bodies */
    double own_bytes;
    bool gains, all_wait;
} tally;

static void add_loop(const ir_lowering *l, ir_stmt *inner, double times, tally *t)
{
    const hl_value *sample = l->target->sample;
    const bool innermost = !ir_contains(inner->body, IR_LOOPS);
    const ir_notes *notes = ir_notes_of(l->f, inner);
    int64_t trips;
    const bool unrolls = ir_as_int(ir_trips(l->f, inner), &trips) && trips <= UNROLLED_TRIPS;
    if (innermost && !unrolls && notes->independent &&
        (!notes->foldable || ir_sample_trips(inner, sample) > LONG_REDUCTION))
        t->vector_operations += times * ir_sample_operations(ir_only(inner), sample);
    t->heaviest = fmax(t->heaviest, innermost ? ir_sample_operations(inner->body, sample) : 2 * LIGHT_OPERATIONS);
    t->gains |= !unrolls || !innermost;
    t->all_wait &= innermost && !unrolls && !notes->independent;
}

static void add_list(const ir_lowering *l, const ir_jammer *j, ir_list list, double times, tally *t)
{
    IR_EACH (stmt, list) {
        t->jumps += ir_accessed(stmt) && ir_jumps(j, stmt) ? times : 0;
        t->own_bytes += stmt->kind == IR_ALLOCATE ? (double)stmt->value->bits : 0;
        if (stmt->kind == IR_FOR)
            add_loop(l, stmt, times, t);
        add_list(l, j, stmt->body, stmt->kind == IR_FOR ? times * ir_sample_trips(stmt, l->target->sample) : times, t);
        add_list(l, j, stmt->otherwise, times, t);
    }
}

/* An iteration's array that is too large for the stack has left no trace of whose it is. */
static bool may_own_arena(const ir_lowering *l, const ir_stmt *loop)
{
    const ir_effects effects = ir_effects_of(l->f, loop->body);
    for (size_t i = 0; i < l->homes.count; i++)
        if (ir_set_has(&effects.addressed, l->homes.at[i].object->id))
            return true;
    return false;
}

bool ir_may_jam(const ir_lowering *l, const ir_stmt *loop)
{
    if (loop->kind != IR_FOR || !loop->notes || !loop->notes->independent || loop->notes->rare ||
        ir_size(loop->var->type) < 4 || !ir_contains(loop->body, IR_KIND(IR_FOR)) ||
        ir_contains(loop->body, IR_KIND(IR_LOOP) | IR_KIND(IR_EFFECT)) ||
        (loop->notes->has_own_objects && may_own_arena(l, loop)))
        return false;
    IR_WALK (l->f, inner, loop->body)
        if (inner->kind == IR_FOR)
            IR_WALK (l->f, stmt, inner->body)
                if (stmt->var && ir_reduction_of(loop->notes->foldable, stmt->var))
                    return false;
    return true;
}

int ir_strip_width(const ir_lowering *l, const ir_jammer *j)
{
    const ir_stmt *loop = j->loop;
    tally t = {.all_wait = true};
    add_list(l, j, j->body, 1, &t);
    const double operations = ir_sample_operations(j->body, l->target->sample);
    const double trips_each = ir_sample_trips(loop, l->target->sample) / (loop->shared ? LIKELY_TILES : 1);
    const bool is_light = t.heaviest <= LIGHT_OPERATIONS;
    if (!t.gains || t.vector_operations * MINOR_SHARE > operations || t.own_bytes * NARROWEST_STRIP > WOVEN_BYTES)
        return 0;
    /* Where the strip's elements are far apart, a few scalar iterations in step still overlap one another's waits. */
    if ((loop->notes->jumping || t.own_bytes > 0) && t.jumps * OPERATIONS_A_JUMP > operations)
        return t.all_wait && is_light && trips_each >= IR_SCALAR_STRIP ? IR_SCALAR_STRIP : 0;
    int width = is_light && t.own_bytes == 0 ? WIDE_STRIP : NARROW_STRIP;
    while (width > NARROWEST_STRIP &&
           (width * t.own_bytes > WOVEN_BYTES || (loop->notes->jumping && width > trips_each)))
        width /= 2;
    return trips_each >= NARROWEST_STRIP ? width : 0;
}
