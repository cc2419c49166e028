/* Regions whose number of threads is known: one inside another has one, and `num_threads` may name a constant. */
#include "compile/lower.h"
#include "compile/regions.h"

/* An inner `parallel for` runs on one thread, but still says that its iterations are independent. */
static void keep_independence(ir_function *f, const ir_stmt *inner)
{
    if (inner->text || inner->value || inner->reductions)
        return;
    const ir_effects effects = ir_effects_of(f, inner->body);
    IR_EACH (stmt, inner->body) {
        if (!stmt->shared || effects.asks_thread)
            continue;
        const ir_effects loop = ir_effects_of(f, stmt->body);
        bool writes_private = false;
        IR_MEMBERS (id, loop.written)
            writes_private |= ir_set_has(&effects.allocated, id) && !ir_set_has(&loop.allocated, id);
        stmt->simd |= !writes_private;
    }
}

static void flatten_nesting(ir_function *f, ir_list *list, bool in_work, bool in_critical)
{
    IR_TAKE (stmt, list) {
        const bool misplaced = in_work && (stmt->shared || stmt->kind == IR_SINGLE || stmt->kind == IR_BARRIER);
        if (stmt->kind == IR_PARALLEL) {
            keep_independence(f, stmt);
            ir_serialise(f, &stmt->body, false);
        }
        const bool is_work = stmt->shared || stmt->kind == IR_SINGLE || stmt->kind == IR_CRITICAL;
        flatten_nesting(f, &stmt->body, in_work || is_work, in_critical || stmt->kind == IR_CRITICAL);
        flatten_nesting(f, &stmt->otherwise, in_work, in_critical);
        if (stmt->kind == IR_PARALLEL || misplaced || (stmt->kind == IR_CRITICAL && in_critical))
            ir_serialise_one(f, list, stmt, true);
        else
            ir_link(list, stmt);
    }
}

typedef struct {
    const ir_expr *thread, *team;
} member;

static const ir_expr *as_member(void *context, const ir_expr *e)
{
    const member *m = context;
    return e->op == IR_THREAD ? m->thread : e->op == IR_TEAM ? m->team : e;
}

/* Whether its threads divide the work by their numbers, and never wait for one another. */
static bool is_fixed_team(ir_function *f, const ir_stmt *region)
{
    int64_t threads;
    if (!region->address || !ir_as_int(region->address, &threads) || threads < 2 || threads > IR_LARGEST_VISIBLE_TEAM ||
        region->value || region->text)
        return false;
    if (ir_reduces_memory(region->reductions))
        return false;
    IR_WALK (f, stmt, region->body)
        if (stmt->shared || stmt->kind == IR_BARRIER || stmt->kind == IR_SINGLE)
            return false;
    return ir_effects_of(f, region->body).asks_thread;
}

/* Each iteration plays one thread, with that thread's own copies of the reduced variables. */
static void loop_over_members(ir_function *f, ir_stmt *region)
{
    const ir_place place = region->place;
    const ir_list body = region->body;
    region->body = (ir_list){0};
    ir_stmt *loop = ir_for(f, &region->body, ir_int(f, IR_I32, 0), region->address, ir_int(f, IR_I64, 1), place);
    loop->shared = true;
    member m = {ir_use(f, loop->var), region->address};
    IR_WALK (f, stmt, body)
        ir_rewrite_stmt(f, stmt, as_member, &m);

    ir_list combine = {0};
    for (const ir_reduction *r = region->reductions; r; r = r->next) {
        ir_var *own = ir_declare(f, &loop->body, ir_identity(f, r), place);
        ir_rename(f, body, r->var, own);
        ir_assign(f, &combine, r->var, ir_combine(f, r, ir_use(f, r->var), ir_use(f, own)), place);
    }
    ir_splice(&loop->body, body);
    ir_splice(&loop->body, combine);
}

/* A team of one takes the iterations in order, as if an `if` clause were false. */
static void ask_if_alone(ir_function *f, ir_stmt *region)
{
    int64_t threads;
    if (!region->address || (ir_as_int(region->address, &threads) && threads > 1))
        return;
    const ir_expr *several = ir_binary(f, IR_LT, ir_int(f, IR_I32, 1), region->address);
    region->value = region->value ? ir_select(f, region->value, several, ir_int(f, IR_I32, 0)) : several;
}

void ir_settle_teams(ir_function *f)
{
    IR_WALK (f, stmt, f->body)
        if (stmt->kind == IR_PARALLEL)
            ask_if_alone(f, stmt);

    /* Arrays that are sized by omp_get_max_threads() have no room for more threads than really run. */
    const bool sized_by_team = ir_effects_of(f, f->body).asks_max_team;
    IR_WALK (f, stmt, f->body) {
        if (stmt->kind != IR_PARALLEL)
            continue;
        flatten_nesting(f, &stmt->body, false, false);
        if (!sized_by_team && is_fixed_team(f, stmt))
            loop_over_members(f, stmt);
    }
}
