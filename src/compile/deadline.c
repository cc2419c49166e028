/* Ending a call at its deadline. Loops that may run long count their operations, and look at the clock after each
 * stint of them. Code whose loops are all known to be short stays as it is. */
#include "compile/lower.h"

#include <math.h>

/* In operations. A look at the clock takes nanoseconds, but under OpenCL it is a read of host memory. */
enum { CPU_STINT = 1 << 20, CUDA_STINT = 1 << 16, OPENCL_STINT = 1 << 21, WAIT = 64, LOOP = 2 };

static double stint(const ir_lowering *l)
{
    return !l->gpu ? CPU_STINT : l->target->opencl ? OPENCL_STINT : CUDA_STINT;
}

/* Whether the variable gets past its limit before it wraps round. A signed one may not overflow. */
static bool cannot_wrap(const ir_stmt *loop)
{
    const ir_range *range = &loop->range;
    const ir_type type = loop->var->type;
    int64_t step, limit;
    if (!ir_as_int(range->step, &step) || step <= 0 || step > INT32_MAX)
        return false;
    if (!range->down && ir_as_int(range->limit, &limit) && limit >= 0 &&
        limit < (INT64_MAX >> (64 - 8 * ir_size(type))) - step)
        return true;
    return (ir_size(type) >= 4 && ir_is_signed(type) && ir_is_signed(range->limit->type)) ||
           (type == range->limit->type && step == 1 && !range->inclusive);
}

double ir_most_trips(ir_function *f, const ir_stmt *loop)
{
    int64_t trips;
    const ir_expr *most = loop->notes ? loop->notes->most_trips : NULL;
    const bool known = loop->kind == IR_FOR && cannot_wrap(loop) &&
                       (ir_as_int(ir_trips(f, loop), &trips) || (most && ir_as_int(most, &trips)));
    return known && trips >= 0 ? fmax((double)trips, 1) : INFINITY;
}

/* Of a statement, apart from those in it. */
static double own_operations(const ir_lowering *l, ir_stmt *stmt)
{
    if (stmt->body.first || stmt->otherwise.first || ir_is_loop(stmt))
        return 1;
    const bool may_wait = IR_KIND(stmt->kind) & (IR_KIND(IR_EFFECT) | IR_KIND(IR_ATOMIC) | IR_KIND(IR_BARRIER));
    return 1 + ir_sample_operations(ir_only(stmt), l->target->sample) + (may_wait ? WAIT : 0);
}

/* ---- Finding long work ---- */

static double measure(const ir_lowering *l, ir_list list, const ir_stmt *construct);

static double measure_construct(const ir_lowering *l, ir_stmt *construct, const ir_stmt *outer)
{
    ir_notes *notes = ir_notes_of(l->f, construct);
    notes->operations = notes->chunked ? INFINITY : measure(l, construct->body, construct);
    /* Every warp repeats this one, and none could leave it alone. ir_spread() makes it only of a bounded loop. */
    if (notes->among_lanes && !outer)
        notes->operations = fmin(notes->operations, stint(l));
    notes->runs_long = notes->operations > stint(l);
    return notes->operations;
}

static double parts_of(const ir_lowering *l, const ir_stmt *loop, const ir_stmt *construct)
{
    if (!l->gpu || !loop->shared || !construct || construct->kind != IR_SHARE)
        return 1;
    return construct->notes->among_lanes ? ir_lanes_of(construct) : (double)ir_tile_count(l, construct->notes)->bits;
}

/* The most that one thread does. */
static double measure(const ir_lowering *l, ir_list list, const ir_stmt *construct)
{
    double total = 0;
    IR_EACH (stmt, list) {
        total += own_operations(l, stmt);
        if (stmt->kind == IR_SHARE || stmt->kind == IR_SINGLE || stmt->kind == IR_PARALLEL)
            total += measure_construct(l, stmt, construct);
        else if (ir_is_loop(stmt))
            total += ceil(ir_most_trips(l->f, stmt) / parts_of(l, stmt, construct)) *
                     (LOOP + measure(l, stmt->body, construct));
        else
            total += fmax(measure(l, stmt->body, construct), measure(l, stmt->otherwise, construct));
    }
    return total;
}

void ir_find_long_work(ir_lowering *l)
{
    l->code->watches_clock = measure(l, l->f->body, NULL) > stint(l);
}

bool ir_can_fail(const ir_lowering *l, const ir_stmt *construct)
{
    return construct
               ? (construct->notes && construct->notes->runs_long) || ir_contains(construct->body, IR_KIND(IR_FAIL))
               : l->code->watches_clock || ir_contains(l->f->body, IR_KIND(IR_FAIL));
}

/* ---- Watching ---- */

typedef struct {
    ir_lowering *l;
    ir_look look;
    void *context;
    ir_var *left; /* of the stint */
    int watched;  /* loops and constructs so far */
} watcher;

/* Whoever leaves has nothing left, and so looks again as soon as it comes back. */
static void spend(watcher *w, ir_list *list, const ir_expr *operations, ir_place place)
{
    ir_function *f = w->l->f;
    const ir_expr *whole = ir_int(f, IR_I32, (int64_t)stint(w->l));
    if (!w->left)
        w->left = ir_declare(f, &w->l->stints, whole, place);
    ir_assign(f, list, w->left, ir_binary(f, IR_SUB, ir_use(f, w->left), operations), place);
    ir_list *spent = &ir_if(f, list, ir_with(f, IR_LT, ir_use(f, w->left), 0), place)->body;
    ir_assign(f, spent, w->left, ir_int(f, IR_I32, 0), place);
    w->look(w->context, spent, place);
    ir_assign(f, spent, w->left, whole, place);
    w->watched++;
}

static void spend_each_trip(watcher *w, ir_stmt *loop, int64_t each)
{
    ir_list start = {0};
    spend(w, &start, ir_int(w->l->f, IR_I32, each), loop->place);
    ir_prepend(&loop->body, start);
    if (loop->notes) {
        loop->notes->independent = false;
        loop->notes->unroll = 1;
    }
}

/* A way out would stop the loop from being vectorised, so it runs a stint at a time. Its own test still comes between
 * stints, as it may never end. */
static void spend_each_stint(watcher *w, ir_list *list, ir_stmt *loop, int64_t each)
{
    ir_function *f = w->l->f;
    const ir_place place = loop->place;
    ir_stmt rest = *loop;
    const ir_expr *index = rest.range.first = ir_use(f, loop->var);
    ir_assign(f, list, loop->var, loop->range.first, place);
    *loop = (ir_stmt){.kind = IR_LOOP, .place = place};

    ir_exit(f, &ir_if(f, &loop->body, ir_has_ended(f, &rest), place)->body, loop);

    const ir_expr *further = ir_with(f, IR_SUB, ir_convert(f, IR_U64, ir_trips(f, &rest)), 1);
    further = ir_convert(f, IR_I32, ir_with(f, IR_MIN, further, (int64_t)stint(w->l) / each));
    const ir_expr *trips = ir_hold(f, &loop->body, ir_with(f, IR_ADD, further, 1), place);
    spend(w, &loop->body, ir_with(f, IR_MUL, trips, each), place);

    ir_stmt *inner = ir_for(f, &loop->body, ir_int(f, IR_I32, 0), trips, ir_int(f, IR_I64, 1), place);
    inner->body = rest.body;
    inner->notes = rest.notes;
    const ir_type wide = ir_size(index->type) < 4 ? IR_I32 : index->type;
    const ir_expr *next = ir_binary(f, rest.range.down ? IR_SUB : IR_ADD, ir_convert(f, wide, index),
                                    ir_convert(f, wide, rest.range.step));
    ir_assign(f, &inner->body, rest.var, ir_convert(f, index->type, next), place);
}

/* Returns the operations that are left for a loop around the list to count. */
static double watch(watcher *w, ir_list *list)
{
    double total = 0;
    IR_TAKE (stmt, list) {
        const int before = w->watched;
        total += own_operations(w->l, stmt);
        if (stmt->kind == IR_BLOCK && stmt->notes && stmt->notes->was_construct) {
            total += WAIT + (stmt->notes->runs_long ? 0 : stmt->notes->operations);
            w->watched++;
        } else if (ir_is_loop(stmt)) {
            const double each = fmin(LOOP + watch(w, &stmt->body), stint(w->l));
            const double all = ir_most_trips(w->l->f, stmt) * each;
            if (all <= stint(w->l))
                total += all;
            else if (stmt->kind == IR_FOR && w->watched == before)
                spend_each_stint(w, list, stmt, (int64_t)each);
            else
                spend_each_trip(w, stmt, (int64_t)each);
        } else {
            const double taken = watch(w, &stmt->body);
            total += fmax(taken, watch(w, &stmt->otherwise));
        }
        ir_link(list, stmt);
    }
    return total;
}

void ir_watch_loops(ir_lowering *l, ir_list *list, ir_look look, void *context)
{
    watch(&(watcher){l, look, context}, list);
}

const ir_expr *ir_is_late(ir_function *f, ir_list *list, ir_place place)
{
    return ir_effect_value(f, list, ir_named(f, "hl_is_late(hl_self)"), place);
}

ir_list *ir_fault_if(ir_lowering *l, ir_list *list, const ir_expr *late, ir_place place)
{
    ir_list *then = &ir_if(l->f, list, late, place)->body;
    ir_report_fault(l, then, HL_ERROR_DEADLINE, "the deadline passed in this loop",
                    place.file ? place : l->program->unit->place);
    return then;
}

typedef struct {
    ir_lowering *l;
    ir_stmt *whole;
} way_out;

static void look_and_leave(void *context, ir_list *list, ir_place place)
{
    const way_out *out = context;
    ir_function *f = out->l->f;
    ir_exit(f, ir_fault_if(out->l, list, ir_is_late(f, list, place), place), out->whole);
}

void ir_watch_on_cpu(ir_lowering *l)
{
    ir_function *f = l->f;
    ir_list body = {0};
    way_out out = {l, ir_append(f, &body, (ir_stmt){.kind = IR_BLOCK, .body = f->body})};
    f->body = body;
    ir_watch_loops(l, &out.whole->body, look_and_leave, &out);
    ir_prepend(&f->body, l->stints);
}
