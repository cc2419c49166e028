/* A collapsed nest becomes one shared loop around the old ones, each pinned to one iteration. They keep their ranges,
 * so checks still see rows and columns rather than quotients and remainders. */
#include "compile/fold.h"
#include "compile/lower.h"

enum { DEEPEST = 8, ROWS_FOR_ANY_CPU = 256, FEWEST_TRIPS_IN_STEP = 32 };

typedef struct {
    ir_stmt *loops[DEEPEST];
    const ir_expr *trips[DEEPEST];
    int depth;
} nest;

/* The one loop in a body that otherwise only declares, with its trips in terms of what is outside `outermost`. */
static bool extend(ir_function *f, nest *n, const ir_effects *outermost)
{
    const ir_list body = n->loops[n->depth - 1]->body;
    ir_stmt *inner = body.last;
    if (!inner || inner->kind != IR_FOR || inner->range.step->op != IR_CONSTANT)
        return false;
    const ir_expr *trips = ir_trips(f, inner);
    HL_LIST(const ir_stmt *) before = {0};
    IR_EACH (stmt, body) {
        if (stmt == inner)
            break;
        if (stmt->kind != IR_DECLARE)
            return false;
        HL_PUSH(f->heap, before, stmt);
    }
    for (size_t i = before.count; i-- > 0;)
        if (before.at[i]->value && !ir_may_fault(before.at[i]->value) &&
            !ir_set_has(&outermost->assigned, before.at[i]->var->id))
            trips = ir_substitute(f, trips, before.at[i]->var, before.at[i]->value);
    if (!ir_is_invariant(outermost, trips))
        return false;
    n->loops[n->depth] = inner;
    n->trips[n->depth++] = trips;
    return true;
}

/* By itself, or by going through the loops inside it in step. */
static bool may_vectorise(const ir_lowering *l, const nest *n, int depth)
{
    const ir_stmt *loop = n->loops[depth];
    const bool may_go_in_step = depth == n->depth - 1 && !loop->notes->jumping &&
                                !ir_contains(loop->body, IR_KIND(IR_LOOP)) &&
                                ir_sample_trips(loop, l->target->sample) >= FEWEST_TRIPS_IN_STEP;
    return loop->notes->independent && (!ir_contains(loop->body, IR_LOOPS) || may_go_in_step);
}

/* A CPU does better to keep the last loop whole, where it can be vectorised, and to leave a long nest alone. */
static int depth_worth_collapsing(const ir_lowering *l, const nest *n)
{
    if (l->gpu)
        return n->depth;
    double trips = 1;
    int depth = 0;
    for (int64_t known; depth < n->depth && trips < ROWS_FOR_ANY_CPU; depth++) {
        const bool fixed = ir_as_int(n->trips[depth], &known);
        if (depth > 0 && may_vectorise(l, n, depth) && trips >= 16)
            break;
        trips *= fixed ? (double)known : 16;
    }
    return depth;
}

static void collapse(ir_lowering *l, ir_list *list, ir_stmt *outer)
{
    ir_function *f = l->f;
    const ir_place place = outer->place;
    const ir_effects effects = ir_effects_of(f, ir_only(outer));
    nest n = {{outer}, {ir_trips(f, outer)}, 1};
    while (outer->range.step->op == IR_CONSTANT && n.depth <= outer->collapse && n.depth < DEEPEST &&
           extend(f, &n, &effects))
        continue;
    const int worth = depth_worth_collapsing(l, &n);
    n.depth = worth < n.depth ? worth : n.depth;
    if (n.depth < 2) {
        ir_link(list, outer);
        return;
    }

    const ir_expr *total = ir_int(f, IR_I64, 1), *most = total;
    for (int d = 0; d < n.depth; d++) {
        const ir_expr *known = n.loops[d]->notes->most_trips;
        n.trips[d] = ir_hold(f, list, n.trips[d], place);
        total = ir_binary(f, IR_MUL, total, n.trips[d]);
        most = most && known ? ir_binary(f, IR_MUL, most, known) : NULL;
    }
    int64_t fixed;
    const ir_type type = ir_as_int(total, &fixed) && fixed >= 0 && fixed < INT32_MAX ? IR_U32 : IR_U64;
    ir_stmt *flat = ir_for(f, list, ir_int(f, type, 0), total, ir_int(f, IR_I64, 1), place);
    const ir_notes *innermost = n.loops[n.depth - 1]->notes;
    *ir_notes_of(f, flat) =
        (ir_notes){.most_trips = most, .consecutive = innermost->consecutive, .jumping = innermost->jumping};
    flat->shared = true;
    flat->uneven = outer->uneven;
    outer->shared = false;

    const ir_expr *left = ir_use(f, flat->var);
    for (int d = n.depth - 1; d >= 0; d--) {
        n.loops[d]->notes->independent = false;
        n.loops[d]->notes->pinned = left;
        if (d == 0)
            break;
        const ir_expr *trips = ir_convert(f, type, n.trips[d]);
        const ir_expr *rows = ir_hold(f, &flat->body, ir_binary(f, IR_DIV, left, trips), place);
        ir_notes_of(f, flat->body.last)->trusted = true;
        n.loops[d]->notes->pinned = ir_binary(f, IR_SUB, left, ir_binary(f, IR_MUL, rows, trips));
        left = rows;
    }
    ir_link(&flat->body, outer);
}

void ir_collapse_nests(ir_lowering *l)
{
    IR_WALK (l->f, share, l->f->body)
        if (share->kind == IR_SHARE)
            IR_TAKE (stmt, &share->body) {
                if (stmt->shared && stmt->collapse > 0)
                    collapse(l, &share->body, stmt);
                else
                    ir_link(&share->body, stmt);
            }
}
