/* Counts a call's operations by what they cost. Like work.c, it only reads the program. */
#include "compile/work.h"

#include <math.h>
#include <string.h>

/* In plain operations. */
enum { DIVISION = 8, CHEAP_CALL = 2, GATHER = 2, ATOMIC = 40, FEWEST_VECTOR_TRIPS = 8 };

/* In calls of expf. */
enum { COSTLY_CALL = 3 };

typedef struct place {
    const ir_stmt *loop; /* the innermost, or NULL */
    double times;
    bool parallel;
    bool vector;  /* the innermost loop can be vectorised */
    bool in_step; /* some loop around it has enough independent iterations to go through inner ones together */
} place;

static void add_plain(hl_mix *mix, place at, double count, ir_type type)
{
    if (at.vector)
        mix->vector += at.times * count * fmax(ir_size(type) / 4.0, 0.5);
    else
        mix->scalar += at.times * count;
}

static bool starts_with_one(const char *name, const char *const *stems)
{
    while (*stems && strncmp(name, *stems, strlen(*stems)) != 0)
        stems++;
    return *stems != NULL;
}

static void add_call(hl_mix *mix, place at, const ir_expr *call)
{
    static const char *const cheap[] = {"fabs",  "fma",  "fmin",     "floor", "ceil",
                                        "trunc", "rint", "copysign", "hl_",   NULL};
    static const char *const like_division[] = {"sqrt", NULL}, *const like_exp[] = {"exp", "log", "sin", "cos", NULL};
    const double weight = starts_with_one(call->name, like_exp) ? 1 : COSTLY_CALL;
    if (starts_with_one(call->name, cheap))
        add_plain(mix, at, CHEAP_CALL, call->type);
    else if (starts_with_one(call->name, like_division))
        add_plain(mix, at, DIVISION, call->type);
    else if (at.vector)
        mix->vector_calls += at.times * weight * ir_size(call->type) / 4;
    else
        mix->scalar_calls += at.times * weight;
}

/* Addresses are left out, unless they are themselves loaded. */
static void add_access(hl_mix *mix, place at, const ir_expr *address, ir_type type)
{
    if (ir_has_op(address, IR_LOAD))
        mix->scalar += at.times * GATHER;
    add_plain(mix, at, 1, type);
}

static void add_expression(hl_mix *mix, place at, const ir_expr *e)
{
    if (!e || e->count == 0)
        return;
    if (e->op == IR_LOAD) {
        add_access(mix, at, e->operands[0], e->type);
        return;
    }
    if (e->op == IR_CALL)
        add_call(mix, at, e);
    else if (e->op != IR_CONVERT && e->op != IR_OFFSET)
        add_plain(mix, at, e->op == IR_DIV || e->op == IR_REM ? DIVISION : 1, e->type);
    for (int i = 0; i < e->count; i++)
        add_expression(mix, at, e->operands[i]);
}

static bool holds(ir_list list, const ir_stmt *sought)
{
    IR_EACH (stmt, list)
        if (stmt == sought || holds(stmt->body, sought) || holds(stmt->otherwise, sought))
            return true;
    return false;
}

/* The most operations between `var` and the value, or less than 0 if the value does not use it. */
static double distance_from(const ir_var *var, const ir_expr *e)
{
    double longest = e->op == IR_VAR && e->var == var ? 0 : -INFINITY;
    for (int i = 0; i < e->count; i++)
        longest = fmax(longest, distance_from(var, e->operands[i]) + (e->op != IR_CONVERT));
    return longest;
}

/* What each iteration has to wait for, in multiply-adds. */
static double links_of(ir_list list)
{
    double links = 0;
    IR_EACH (stmt, list)
        if (stmt->kind == IR_ASSIGN)
            links = fmax(fmax(links, 1), distance_from(stmt->var, stmt->value) / 2);
    return links;
}

static bool is_rare(ir_list list)
{
    return list.first && list.first->notes && list.first->notes->rare;
}

static place enter_loop(const ir_stmt *loop, const hl_value *values, place at, hl_effort *effort)
{
    const bool counted = loop->kind == IR_FOR && loop->notes;
    const bool known = counted && (loop->notes->pinned || ir_sample_value(loop->notes->most_trips, values, -1) >= 0);
    effort->unbounded |= !known;
    effort->may_not_end |= !counted || loop->range.step->op != IR_CONSTANT;

    const double trips = ir_sample_trips(loop, values);
    const bool wide = counted && (loop->notes->independent || loop->simd) && trips >= FEWEST_VECTOR_TRIPS;
    at.loop = loop;
    at.times *= trips;
    at.vector = known && (wide || at.in_step);
    at.in_step = at.vector;
    if (!at.vector && !ir_contains(loop->body, IR_LOOPS))
        (at.parallel ? &effort->parallel : &effort->serial)->links += at.times * links_of(loop->body);
    return at;
}

static void add_list(ir_list list, const hl_value *values, place at, hl_effort *effort)
{
    hl_mix *mix = at.parallel ? &effort->parallel : &effort->serial;
    IR_EACH (stmt, list) {
        if (stmt->notes && stmt->notes->rare)
            continue;
        add_expression(mix, at, stmt->value);
        if (stmt->kind == IR_STORE)
            add_access(mix, at, stmt->address, stmt->value->type);
        if (stmt->kind == IR_ATOMIC)
            mix->scalar += at.times * ATOMIC;
        effort->guessed |= stmt->kind == IR_EXIT && at.loop && !holds(at.loop->body, stmt->target);
        place inside = ir_is_loop(stmt) ? enter_loop(stmt, values, at, effort) : at;
        inside.parallel |= stmt->kind == IR_SHARE || stmt->kind == IR_PARALLEL;
        /* A vector goes down both branches. */
        if (stmt->kind == IR_IF && stmt->otherwise.first && !at.vector && !is_rare(stmt->body) &&
            !is_rare(stmt->otherwise))
            inside.times /= 2;
        add_list(stmt->body, values, inside, effort);
        add_list(stmt->otherwise, values, inside, effort);
    }
}

hl_effort hl_program_effort(const hl_program *program, const hl_value *values)
{
    hl_effort effort = {0};
    add_list(program->function->body, values, (place){.times = 1}, &effort);
    effort.guessed |= effort.unbounded;
    return effort;
}
