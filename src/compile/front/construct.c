/* Lowering OpenMP's constructs. `teams` with a loop is a parallel region; without one, it is a league of one team. */
#include "compile/front/lower.h"

void fe_serialize(front *c, const char *why)
{
    ir_stmt *region = c->out->around.region, *loop = c->out->around.simd_loop;
    if (region && !region->text)
        region->text = why;
    if (loop) {
        loop->simd = false;
        loop->text = why;
    }
}

static bool opens_region(const directive *d)
{
    return (d->parts & OMP_PARALLEL) || ((d->parts & OMP_TEAMS) && (d->parts & OMP_LOOPS));
}

/* False, having made the team one thread, if only some of the team would get here. */
static bool has_whole_team(front *c)
{
    if (c->out->around.in_part_of_team)
        fe_serialize(c, "a construct that needs the whole team is inside one that does not have it");
    return c->out->around.region && !c->out->around.in_part_of_team;
}

static void barrier(front *c)
{
    if (has_whole_team(c))
        fe_emit(c, (ir_stmt){.kind = IR_BARRIER});
}

static void lower_loops(front *c, construct *k)
{
    const directive *d = k->directive;
    const bool team_is_free = c->out->around.region && !c->out->around.in_part_of_team;
    const bool binds_to_team =
        opens_region(d) || (d->parts & OMP_FOR) || ((d->parts & OMP_LOOP) && team_is_free && !d->binds_to_thread);
    if (!k->why_serial) {
        k->shared = binds_to_team && has_whole_team(c);
        k->simd = !d->not_simd && ((d->parts & OMP_SIMD) || ((d->parts & OMP_LOOP) && !k->shared));
        k->why_serial = d->not_simd;
        if (binds_to_team && !c->out->around.region)
            k->why_serial = "it is outside any parallel region";
        else if ((d->parts & OMP_LOOPS) == OMP_DISTRIBUTE && !binds_to_team)
            k->why_serial = "`distribute` is only shared out where it is all that its `teams` does";
    }
    fe_lower_nest(c, k);
}

static void privatize_all(front *c, construct *k)
{
    for (size_t i = 0; i < k->directive->variables.count; i++) {
        const listed *item = &k->directive->variables.at[i];
        if ((item->clauses & (IN_PRIVATE | IN_FIRST)) && !(item->clauses & IN_LAST))
            fe_privatize(c, k, item);
    }
}

/* Opens `single`, `master` or `critical`, where there is a team for it to matter to. */
static void open_exclusive(front *c, const directive *d)
{
    surroundings *around = &c->out->around;
    if (d->filter) {
        const ir_expr *thread = ir_build(c->f, (ir_expr){.op = IR_THREAD, .type = IR_I32});
        fe_divert_if(c, ir_binary(c->f, IR_EQ, thread, fe_evaluate(c, d->filter).real));
    } else if (d->parts & OMP_CRITICAL) {
        /* All critical sections share one lock, so one inside another already has it. */
        if (around->region && !around->in_critical)
            fe_divert(c, &fe_emit(c, (ir_stmt){.kind = IR_CRITICAL})->body);
        around->in_critical |= around->region != NULL;
    } else if (has_whole_team(c)) {
        fe_divert(c, &fe_emit(c, (ir_stmt){.kind = IR_SINGLE})->body);
    }
    around->in_part_of_team = around->region != NULL;
}

static void lower_inside_region(front *c, construct *k)
{
    const directive *d = k->directive;
    const surroundings around = c->out->around;
    ir_list *outer = c->out->list;
    if (!(d->parts & OMP_LOOPS) && (d->parts & OMP_PARALLEL))
        privatize_all(c, k);
    if (d->parts & (OMP_SINGLE | OMP_MASTER | OMP_CRITICAL))
        open_exclusive(c, d);
    if (d->parts & OMP_LOOPS) {
        lower_loops(c, k);
    } else if ((d->parts & OMP_ATOMIC) && !d->serial && (around.region || around.simd_loop)) {
        fe_lower_atomic(c, d);
    } else {
        if (!(d->parts & OMP_PARALLEL))
            privatize_all(c, k);
        fe_lower_items(c, k->body->items);
    }
    fe_restore(c, k, k->made_outside);
    fe_divert(c, outer);
    c->out->around = around;
    if ((d->parts & OMP_SINGLE) && !d->nowait)
        barrier(c);
}

static const ir_expr *team_size(front *c, const directive *d)
{
    const ir_expr *size = d->threads ? fe_hold(c, fe_evaluate(c, d->threads).real) : c->out->team_size;
    if (!d->thread_limit || !c->asks_for_threads)
        return size;
    const ir_expr *limit = fe_hold(c, fe_evaluate(c, d->thread_limit).real);
    return size ? ir_binary(c->f, IR_MIN, size, limit) : limit;
}

static void lower_construct(front *c, construct k, const expr *condition)
{
    const directive *d = k.directive;
    const surroundings around = c->out->around;
    const bool is_region = opens_region(d);
    ir_list *outer = c->out->list;
    if (!k.why_serial && (is_region || !around.region))
        fe_keep_reductions_in_variables(c, &k);
    const size_t kept = k.made_outside = k.rebound.count;
    if (is_region) {
        ir_stmt shape = {.kind = IR_PARALLEL, .address = team_size(c, d)};
        shape.value = condition ? fe_without_loads(c, fe_test(c, condition)) : NULL;
        shape.reductions = k.why_serial || (d->parts & OMP_LOOPS) ? NULL : fe_lower_reductions(c, &k);
        k.made_outside = k.rebound.count;
        ir_stmt *region = fe_emit(c, shape);
        c->out->around = (surroundings){.region = region,
                                        .outermost_region = around.region ? around.outermost_region : region,
                                        .in_critical = around.in_critical};
        fe_divert(c, &c->out->around.region->body);
    } else if (condition) {
        fe_discard(c, condition);
    }
    if (k.why_serial && (is_region || d->parts != OMP_SIMD))
        fe_serialize(c, k.why_serial);
    lower_inside_region(c, &k);
    fe_restore(c, &k, kept);
    fe_divert(c, outer);
    c->out->around = around;
    fe_restore(c, &k, 0);
}

/* A loop may be free of dependences only while its `if` clause holds, so there is a version for each answer. */
static void lower_both_ways(front *c, const construct *k)
{
    const directive *d = k->directive;
    directive *otherwise = hl_heap_copy(c->heap, d, sizeof *d);
    otherwise->not_simd = "its `if` clause is false here";
    ir_stmt *choice = fe_emit(c, (ir_stmt){.kind = IR_IF, .value = fe_test(c, d->simd_condition)});
    ir_list *outer = fe_divert(c, &choice->body);
    lower_construct(c, *k, d->condition == d->simd_condition ? NULL : d->condition);
    fe_divert(c, &choice->otherwise);
    fe_move_to(c, d->at);
    lower_construct(c, (construct){.directive = otherwise, .body = k->body}, d->condition);
    fe_divert(c, outer);
}

void fe_lower_directive(front *c, const stmt *s)
{
    const directive *d = s->directive;
    const construct k = {
        .directive = d, .body = s->body, .why_serial = d->serial ? d->serial : fe_reduction_problem(c, d)};
    fe_note_maps(c, d);
    /* `atomic` and `flush` concern every thread, not just the innermost team. */
    ir_stmt *outermost = c->out->around.outermost_region;
    if (d->serial && (d->parts & (OMP_ATOMIC | OMP_STANDALONE)) && outermost && !outermost->text)
        outermost->text = d->serial;
    if (d->parts & OMP_STANDALONE) {
        if (d->serial)
            fe_serialize(c, d->serial);
        if (d->parts & OMP_BARRIER)
            barrier(c);
    } else if (d->simd_condition && !k.why_serial && !d->not_simd) {
        lower_both_ways(c, &k);
    } else {
        lower_construct(c, k, d->condition);
    }
}
