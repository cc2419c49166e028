/* The loops under `for`, `simd`, `loop`, `distribute` and `taskloop`. */
#include "compile/effects.h"
#include "compile/fold.h"
#include "compile/front/lower.h"
#include "compile/front/parse.h"

typedef struct level {
    const stmt *loop;
    counted shape;
    const expr *first;
    bool is_own;    /* the loop declares its variable */
    bool dependent; /* its bounds use an outer variable of the nest */
    ir_range range;
    const ir_expr *base; /* a pointer's first value; the IR then counts bytes from it */
    ir_var *counter;
    jump made;
} level;

/* A variable whose value after the last iteration goes to the original. */
typedef struct survivor {
    const listed *item; /* NULL for a loop's own variable */
    const level *level;
    location original;
    value start, step; /* of a linear one */
} survivor;

typedef struct nest {
    construct *k;
    level *levels;
    int depth;
    HL_LIST(survivor) survivors;
} nest;

static void match_level(front *c, const stmt *loop, level *l)
{
    fe_move_to(c, loop->at);
    l->loop = loop;
    const stmt *start = loop->kind == S_LOOP && loop->items.count == 1 ? loop->items.at[0] : NULL;
    if (start && fe_match_counted(loop, &l->shape) && !l->shape.rest && l->shape.stepping == loop->step) {
        const symbol *s = l->shape.counter;
        const expr *e = start->value;
        l->is_own = start->symbol == s;
        if (l->is_own && s->initial && s->initial->pieces.count == 1)
            l->first = s->initial->pieces.at[0].value;
        else if (e && e->kind == E_ASSIGN && !e->op && e->a->kind == E_SYMBOL && e->a->symbol == s)
            l->first = e->c;
    }
    if (!l->first)
        fe_decline(c, "this is not a loop in the form that OpenMP requires");
}

static void match_nest(front *c, nest *n)
{
    const stmt *body = n->k->body;
    n->depth = n->k->directive->collapse;
    n->levels = HL_NEW(c->heap, level, n->depth);
    for (level *l = n->levels; l < n->levels + n->depth; body = l++->loop->body) {
        match_level(c, fe_unwrapped(body), l);
        for (const level *outer = n->levels; outer < l; outer++)
            l->dependent |= fe_mentions(c, l->first, outer->shape.counter) ||
                            fe_mentions(c, l->shape.limit, outer->shape.counter) ||
                            fe_mentions(c, l->shape.amount, outer->shape.counter);
    }
}

static const level *level_of(const nest *n, const symbol *s)
{
    for (int i = 0; i < n->depth; i++)
        if (n->levels[i].shape.counter == s)
            return &n->levels[i];
    return NULL;
}

/* Under `simd` and `loop` the variable keeps its last value without being asked to. */
static bool outlives_loop(front *c, const nest *n, const level *l)
{
    const directive *d = n->k->directive;
    const symbol *s = l->shape.counter;
    if (l->is_own || fe_find_listed(c, d, s, IN_PRIVATE))
        return false;
    return fe_find_listed(c, d, s, IN_LAST | IN_LINEAR) ||
           ((d->parts & (OMP_SIMD | OMP_LOOP)) && (s->other_uses > 0 || s->kind == SYMBOL_STATIC));
}

static const char *nest_problem(front *c, const nest *n)
{
    bool dependent = false, has_last = false;
    for (int i = 0; i < n->depth; i++) {
        if (n->depth > 1 && n->levels[i].shape.counter->type->kind == TYPE_POINTER)
            return "collapsed loops over pointers run on one thread";
        dependent |= n->levels[i].dependent;
        has_last |= outlives_loop(c, n, &n->levels[i]);
    }
    for (size_t i = 0; i < n->k->directive->variables.count; i++) {
        const unsigned clauses = n->k->directive->variables.at[i].clauses;
        if (n->depth > 1 && (clauses & IN_LINEAR))
            return "`linear` on collapsed loops runs on one thread";
        has_last |= (clauses & IN_LAST) != 0;
    }
    return dependent && has_last ? "`lastprivate` on a triangular nest runs on one thread" : NULL;
}

/* In order, a variable that outlives the loop needs no copy. */
static void lower_in_order(front *c, const nest *n)
{
    construct *k = n->k;
    for (size_t i = 0; i < k->directive->variables.count; i++) {
        const listed *item = &k->directive->variables.at[i];
        if ((item->clauses & (IN_PRIVATE | IN_FIRST)) && !(item->clauses & IN_LAST) && !level_of(n, item->symbol))
            fe_privatize(c, k, item);
    }
    for (const level *l = n->levels; l < n->levels + n->depth; l++) {
        if (l->is_own)
            continue;
        symbol *s = l->shape.counter;
        const location copy = fe_private_copy(c, s);
        const bool outlives = outlives_loop(c, n, l);
        if (outlives || fe_mentions(c, l->first, s))
            fe_copy_variable(c, copy, fe_locate_symbol(c, s));
        fe_rebind(c, k, s, copy)->copies_back = outlives;
    }
    fe_lower_loop(c, n->levels[0].loop, k->why_serial);
}

/* ---- Loops whose iterations are independent ---- */

static const ir_expr *bound(front *c, const nest *n, const level *l, const expr *e)
{
    const ir_expr *v = fe_evaluate(c, e).real;
    const bool has_effects = l->first->has_effects || l->shape.limit->has_effects || l->shape.amount->has_effects;
    return !l->dependent && (has_effects || n->survivors.count > 0) ? fe_hold(c, v) : fe_without_loads(c, v);
}

static void lower_bounds(front *c, const nest *n, level *l)
{
    fe_move_to(c, l->loop->at);
    const ir_expr *first = bound(c, n, l, l->first), *limit = bound(c, n, l, l->shape.limit);
    l->range = fe_range(c, &l->shape, limit, bound(c, n, l, l->shape.amount));
    l->range.first = first;
    int64_t step = 1;
    const bool is_constant = ir_as_int(l->range.step, &step);
    if (step <= 0 || (l->shape.comparison == T_NE && (!is_constant || step != 1)))
        fe_decline(c, "this loop's step does not lead to its limit");
    const type *t = l->shape.counter->type;
    if (t->kind == TYPE_POINTER) {
        l->base = fe_hold(c, first);
        l->range.first = fe_long(c, 0);
        l->range.limit = fe_hold(c, ir_binary(c->f, IR_DISTANCE, limit, l->base));
        l->range.step = ir_binary(c->f, IR_MUL, l->range.step, fe_bytes_of(c, t->base));
    }
}

static value counter_value(front *c, const level *l, const ir_expr *count)
{
    return (value){l->shape.counter->type, l->base ? ir_binary(c->f, IR_OFFSET, l->base, count) : count};
}

static const ir_expr *as_unsigned(front *c, const ir_expr *e)
{
    return ir_convert(c->f, IR_U64, e);
}

/* How far it is from `from` to `to`, in the loop's direction. */
static const ir_expr *travel(front *c, const level *l, const ir_expr *from, const ir_expr *to)
{
    from = as_unsigned(c, ir_convert(c->f, l->range.limit->type, from));
    to = as_unsigned(c, ir_convert(c->f, l->range.limit->type, to));
    return l->range.down ? ir_binary(c->f, IR_SUB, from, to) : ir_binary(c->f, IR_SUB, to, from);
}

static const ir_expr *is_last_iteration(front *c, const nest *n)
{
    const ir_expr *all = ir_int(c->f, IR_I32, 1);
    for (const level *l = n->levels; l < n->levels + n->depth; l++) {
        const ir_expr *left = travel(c, l, ir_use(c->f, l->counter), l->range.limit);
        all = ir_binary(c->f, IR_AND, all,
                        ir_binary(c->f, l->range.inclusive ? IR_LT : IR_LE, left, as_unsigned(c, l->range.step)));
    }
    return all;
}

static value value_after_loop(front *c, const level *l)
{
    const ir_expr *next = ir_binary(c->f, l->range.down ? IR_SUB : IR_ADD, as_unsigned(c, ir_use(c->f, l->counter)),
                                    as_unsigned(c, l->range.step));
    return counter_value(c, l, ir_convert(c->f, l->counter->type, next));
}

static value linear_value(front *c, const level *l, const survivor *s)
{
    const ir_expr *done = fe_arithmetic(
        c, '/', ir_convert(c->f, IR_I64, travel(c, l, l->range.first, ir_use(c->f, l->counter))), l->range.step);
    if (l->range.step->op == IR_CONSTANT && l->range.step->bits == 1 && !l->range.down &&
        ir_is_signed(l->counter->type))
        done = ir_binary(c->f, IR_SUB, ir_convert(c->f, IR_I64, ir_use(c->f, l->counter)),
                         ir_convert(c->f, IR_I64, l->range.first));
    const ir_expr *gain = ir_binary(c->f, IR_MUL, done, s->step.real);
    const type *t = s->item->symbol->type;
    if (t->kind == TYPE_POINTER)
        return (value){
            t, ir_binary(c->f, IR_OFFSET, s->start.real, ir_binary(c->f, IR_MUL, gain, fe_bytes_of(c, t->base)))};
    return fe_convert(
        c, (value){fe_basic(TYPE_LONG), ir_binary(c->f, IR_ADD, ir_convert(c->f, IR_I64, s->start.real), gain)}, t);
}

static void find_survivors(front *c, nest *n)
{
    for (const level *l = n->levels; l < n->levels + n->depth; l++)
        if (outlives_loop(c, n, l))
            HL_PUSH(c->heap, n->survivors, (survivor){.level = l, .original = fe_locate_symbol(c, l->shape.counter)});
    for (size_t i = 0; i < n->k->directive->variables.count; i++) {
        const listed *item = &n->k->directive->variables.at[i];
        if (!(item->clauses & (IN_LAST | IN_LINEAR)) || level_of(n, item->symbol))
            continue;
        survivor s = {.item = item, .original = fe_locate_symbol(c, item->symbol)};
        if (item->clauses & IN_LINEAR) {
            const type *t = item->symbol->type;
            if (!item->step || fe_is_function_pointer(t) || (!fe_is_integer(t) && t->kind != TYPE_POINTER))
                fe_decline(c, "a linear variable must be an integer or a pointer");
            s.start = fe_hold_value(c, fe_load(c, s.original));
            s.step = fe_hold_value(c, fe_evaluate(c, item->step));
        }
        HL_PUSH(c->heap, n->survivors, s);
    }
}

static void make_copies(front *c, nest *n)
{
    bool reads_original = false;
    for (size_t i = 0; i < n->k->directive->variables.count; i++) {
        const listed *item = &n->k->directive->variables.at[i];
        reads_original |= (item->clauses & IN_LINEAR) || item->clauses == (IN_FIRST | IN_LAST);
        if ((item->clauses & (IN_PRIVATE | IN_FIRST | IN_LAST)) && !level_of(n, item->symbol))
            fe_privatize(c, n->k, item);
    }
    for (size_t i = 0; i < n->survivors.count; i++) {
        const survivor *s = &n->survivors.at[i];
        const symbol *original = s->item ? s->item->symbol : s->level->shape.counter;
        for (const level *l = n->levels; l < n->levels + n->depth; l++)
            reads_original |= fe_mentions(c, l->first, original) || fe_mentions(c, l->shape.limit, original);
    }
    /* No thread may write the last value before every thread has read the first. */
    if (reads_original && n->k->shared)
        fe_emit(c, (ir_stmt){.kind = IR_BARRIER});
}

static void declare_counters(front *c, nest *n)
{
    for (level *l = n->levels; l < n->levels + n->depth; l++) {
        symbol *s = l->shape.counter;
        l->counter = fe_declare(c, l->base ? IR_I64 : fe_ir_type(c, s->type), l->base ? NULL : s->name, NULL);
        fe_rebind(c, n->k, s, (location){.type = s->type, .fixed = {s->type, ir_use(c->f, l->counter)}});
    }
}

static void open_level(front *c, const nest *n, level *l, ir_reduction *reductions)
{
    if (l->dependent) {
        ir_list code = {0};
        ir_list *outer = fe_divert(c, &code);
        lower_bounds(c, n, l);
        fe_divert(c, outer);
        if (code.first)
            fe_decline(c, "the bounds of a collapsed loop read memory that depends on an outer loop");
    }
    fe_move_to(c, l->loop->at);
    fe_open(c, &l->made, IR_FOR);
    ir_stmt *made = l->made.target;
    made->var = l->counter;
    made->range = l->range;
    made->text = n->k->why_serial;
    if (l == n->levels && n->k->shared) {
        made->shared = true;
        made->uneven = n->k->directive->uneven;
        made->collapse = n->depth - 1;
        made->reductions = reductions;
    }
    /* A reduction in memory belongs to the one loop that its pointer is declared before. */
    if (l == &n->levels[n->depth - 1] && n->k->simd && (n->depth == 1 || !ir_reduces_memory(reductions))) {
        made->simd = true;
        made->reductions = reductions;
        c->out->around.simd_loop = made;
    }
}

static void lower_iteration(front *c, const nest *n, bool counter_is_kept)
{
    for (const level *l = n->levels; l < n->levels + n->depth; l++) {
        symbol *s = l->shape.counter;
        const value now = counter_value(c, l, ir_use(c->f, l->counter));
        if (s->address_taken)
            fe_define(c, s, now);
        else if (l->base)
            fe_bind(c, s, (location){.type = s->type, .fixed = fe_hold_value(c, now)});
    }
    for (size_t i = 0; i < n->survivors.count; i++) {
        const survivor *s = &n->survivors.at[i];
        if (s->start.real) {
            fe_rebind(c, n->k, s->item->symbol, s->original);
            fe_define(c, s->item->symbol, linear_value(c, n->levels, s));
        }
    }
    fe_lower_loop_body(c, n->levels[n->depth - 1].loop, NULL);
    if (n->survivors.count == counter_is_kept)
        return;
    ir_list *outer = fe_divert_if(c, is_last_iteration(c, n));
    for (size_t i = counter_is_kept; i < n->survivors.count; i++) {
        const survivor *s = &n->survivors.at[i];
        if (s->item)
            fe_copy_variable(c, s->original, fe_locate_symbol(c, s->item->symbol));
        else
            fe_store(c, s->original, value_after_loop(c, s->level));
    }
    fe_divert(c, outer);
}

static void lower_independent(front *c, nest *n)
{
    find_survivors(c, n);
    for (level *l = n->levels; l < n->levels + n->depth; l++)
        if (!l->dependent)
            lower_bounds(c, n, l);
    make_copies(c, n);
    declare_counters(c, n);
    ir_reduction *reductions = fe_lower_reductions(c, n->k);

    const surroundings around = c->out->around;
    const size_t start = c->out->statements;
    const int departures = c->out->frame->departures;
    /* With no team to share it, one loop simply leaves its variable where it stopped, even if it never ran. */
    const bool counter_is_kept = !n->k->shared && n->depth == 1 && n->survivors.count > 0 && n->survivors.at[0].level;
    c->out->around.in_part_of_team |= n->k->shared;
    for (level *l = n->levels; l < n->levels + n->depth; l++)
        open_level(c, n, l, reductions);
    lower_iteration(c, n, counter_is_kept);
    for (level *l = n->levels + n->depth; l-- > n->levels;) {
        fe_close(c, &l->made);
        if (fe_varies(c, l->range.limit, start, l->counter) || fe_varies(c, l->range.step, start, l->counter) ||
            (l > n->levels && fe_varies(c, l->range.first, start, l->counter)))
            fe_decline(c, "an OpenMP loop changes its own bounds");
    }
    c->out->around = around;
    c->out->frame->departures = departures;
    if (counter_is_kept)
        fe_store(c, n->survivors.at[0].original, counter_value(c, n->levels, ir_use(c->f, n->levels->counter)));
}

void fe_lower_nest(front *c, construct *k)
{
    nest n = {.k = k};
    match_nest(c, &n);
    const char *problem = k->shared || k->simd ? nest_problem(c, &n) : NULL;
    if (problem) {
        if (k->shared)
            fe_serialize(c, problem);
        k->why_serial = problem;
        k->shared = k->simd = false;
    }
    if (k->shared || k->simd)
        lower_independent(c, &n);
    else
        lower_in_order(c, &n);
}
