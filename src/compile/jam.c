/* An inner loop that carries a value cannot be vectorised, and one that reduces ends with a slow sum across a vector.
 * If all iterations of the loop around it take the same path, a strip of them can go in step instead: the loop over the
 * strip moves inside, and a variable that outlives one such loop becomes an array. Each iteration's order is kept. */
#include "compile/fold.h"
#include "compile/lower.h"

enum {
    LIKELY_TILES = 16,
    SCALAR_STRIP = 8,
    NARROW_STRIP = 32,
    WIDE_STRIP = 64,
    LIGHT_OPERATIONS = 12,
    MOST_ARRAYS = 48,
    SMALL_EXPRESSION = 16,
    UNROLLED_TRIPS = 8
};

typedef struct {
    ir_function *f;
    ir_stmt *loop;
    ir_effects effects;
    ir_set uniform; /* variables of the body that are the same for every iteration */
    ir_set expanded;
    const ir_expr **arrays; /* in the order of `expanded` */
    const ir_expr *first, *count;
} jammer;

static bool is_uniform(const jammer *j, const ir_expr *e)
{
    for (int i = 0; i < e->count; i++)
        if (!is_uniform(j, e->operands[i]))
            return false;
    return e->op != IR_VAR || ir_set_has(&j->uniform, e->var->id) ||
           (e->var != j->loop->var && ir_is_invariant(&j->effects, e));
}

static bool has_loops(ir_stmt *stmt)
{
    return ir_contains(ir_only(stmt), IR_LOOPS);
}

static bool is_fixed(const jammer *j, const ir_stmt *stmt)
{
    return stmt->kind == IR_DECLARE && stmt->value && !ir_set_has(&j->effects.assigned, stmt->var->id);
}

static int size_of(const ir_expr *e)
{
    int size = 1;
    for (int i = 0; i < e->count; i++)
        size += size_of(e->operands[i]);
    return size;
}

static bool follows_from_index(const jammer *j, const ir_expr *e)
{
    return !ir_is_float(e->type) && !ir_may_fault(e) && size_of(e) <= SMALL_EXPRESSION &&
           is_uniform(j, ir_substitute(j->f, e, j->loop->var, ir_int(j->f, j->loop->var->type, 1)));
}

/* Finds the uniform variables, and whether they alone decide the path. Subscripts that follow from the index are
 * written out where they are used, since from an array they would look like a gather. */
static bool goes_in_step(jammer *j, ir_list list)
{
    IR_EACH (stmt, list) {
        if (is_fixed(j, stmt) && is_uniform(j, stmt->value)) {
            ir_set_add(j->f->heap, &j->uniform, stmt->var->id);
        } else if (is_fixed(j, stmt) && follows_from_index(j, stmt->value)) {
            IR_WALK (j->f, user, ((ir_list){stmt->next, list.last}))
                IR_FIELDS (field, user)
                    *field = ir_substitute(j->f, *field, stmt->var, stmt->value);
        } else if (has_loops(stmt)) {
            IR_FIELDS (field, stmt)
                if (!is_uniform(j, *field))
                    return false;
            if (stmt->kind == IR_FOR)
                ir_set_add(j->f->heap, &j->uniform, stmt->var->id);
            if (!goes_in_step(j, stmt->body) || !goes_in_step(j, stmt->otherwise))
                return false;
        } else if (ir_escapes(j->f, ir_only(stmt))) {
            return false;
        }
    }
    return true;
}

/* An index that is declared apart from its loop may also be assigned, or read once that loop is over. */
static bool indices_are_plain(ir_function *f, ir_list list, const ir_set *idle)
{
    IR_EACH (stmt, list) {
        ir_effects own = {0};
        IR_FIELDS (field, stmt)
            ir_add_uses(f, &own, *field);
        if (ir_set_meets(&own.used, idle) || (stmt->kind == IR_ASSIGN && ir_set_has(idle, stmt->var->id)))
            return false;
        ir_set others = {0};
        if (stmt->kind == IR_FOR)
            IR_MEMBERS (id, *idle)
                if (id != stmt->var->id)
                    ir_set_add(f->heap, &others, id);
        if (!indices_are_plain(f, stmt->body, stmt->kind == IR_FOR ? &others : idle) ||
            !indices_are_plain(f, stmt->otherwise, idle))
            return false;
    }
    return true;
}

static bool runs_once(const jammer *j, const ir_stmt *stmt)
{
    return stmt->kind == IR_DECLARE && ir_set_has(&j->uniform, stmt->var->id);
}

static bool varies(const jammer *j, int id)
{
    return (ir_set_has(&j->effects.assigned, id) || ir_set_has(&j->effects.declared, id)) &&
           !ir_set_has(&j->uniform, id) && !ir_reduction_of(j->loop->notes->foldable, j->f->vars.at[id]);
}

/* A stretch is the statements between two inner loops. What one reads but has not declared must be an array. */
static void find_arrays(jammer *j, ir_list list)
{
    ir_set declared = {0};
    IR_EACH (stmt, list) {
        if (has_loops(stmt)) {
            declared = (ir_set){0};
            find_arrays(j, stmt->body);
            find_arrays(j, stmt->otherwise);
            continue;
        }
        const ir_effects effects = ir_effects_of(j->f, ir_only(stmt));
        ir_set_merge(j->f->heap, &declared, &effects.declared);
        IR_MEMBERS (id, effects.used)
            if (varies(j, id) && !ir_set_has(&declared, id))
                ir_set_add(j->f->heap, &j->expanded, id);
    }
}

static void add_stretch(const jammer *j, ir_list *list, ir_list stretch)
{
    ir_function *f = j->f;
    if (!stretch.first)
        return;
    const ir_effects effects = ir_effects_of(f, stretch);
    ir_stmt *lane = ir_across_strip(f, list, j->loop, j->first, j->count);
    ir_list stores = {0};
    IR_MEMBERS (id, j->expanded) {
        ir_var *var = f->vars.at[id];
        const ir_expr *element = ir_element(f, j->arrays[id_at], ir_use(f, lane->var), ir_size(var->type));
        const bool declared = ir_set_has(&effects.declared, id), set = declared || ir_set_has(&effects.assigned, id);
        if (!declared && (set || ir_set_has(&effects.used, id)))
            ir_assign(f, &lane->body, var, ir_load(f, var->type, element, lane->place), lane->place);
        if (set)
            ir_store(f, &stores, element, ir_use(f, var), lane->place);
    }
    ir_splice(&lane->body, stretch);
    ir_splice(&lane->body, stores);
}

static void jam_list(const jammer *j, ir_list *list)
{
    ir_list stretch = {0};
    IR_TAKE (stmt, list) {
        const bool inner = has_loops(stmt);
        if (inner) {
            add_stretch(j, list, stretch);
            stretch = (ir_list){0};
            jam_list(j, &stmt->body);
            jam_list(j, &stmt->otherwise);
            stmt->notes = NULL;
        }
        if (stmt->kind == IR_FOR)
            ir_effect(j->f, &stmt->body, NULL, ir_named(j->f, "hl_keep_loop()"), stmt->place);
        ir_link(inner || runs_once(j, stmt) ? list : &stretch, stmt);
    }
    add_stretch(j, list, stretch);
}

static bool inner_loops_vectorise(ir_function *f, const ir_stmt *loop)
{
    IR_WALK (f, inner, loop->body) {
        if (inner->kind != IR_FOR || ir_contains(inner->body, IR_LOOPS))
            continue;
        int accesses = 0;
        IR_WALK (f, stmt, inner->body)
            accesses += ir_accessed(stmt) != NULL;
        if (!ir_notes_of(f, inner)->independent || inner->notes->consecutive < accesses)
            return false;
    }
    return true;
}

static void add_strip(void *context, ir_list *list, const ir_expr *first, const ir_expr *count)
{
    jammer *j = context;
    ir_list body = ir_clone(j->f, j->loop->body);
    /* A strip of unknown length keeps its variables in memory, which costs more than going in step gains. */
    if (count->op != IR_CONSTANT && inner_loops_vectorise(j->f, j->loop)) {
        ir_splice(&ir_across_strip(j->f, list, j->loop, first, count)->body, body);
        return;
    }
    j->first = first;
    j->count = count;
    jam_list(j, &body);
    ir_splice(list, body);
}

/* The width of a strip, or 0 if the inner loops do as well or better by themselves. */
static int strip_width(const ir_lowering *l, ir_stmt *loop)
{
    const hl_value *sample = l->target->sample;
    if (loop->kind != IR_FOR || !loop->notes || !loop->notes->independent || loop->notes->rare ||
        loop->notes->has_own_objects || ir_size(loop->var->type) < 4 ||
        ir_contains(loop->body, IR_KIND(IR_LOOP) | IR_KIND(IR_EFFECT) | IR_KIND(IR_ALLOCATE)))
        return 0;
    double heaviest = 0;
    bool gains = false, waits = true;
    IR_WALK (l->f, inner, loop->body) {
        if (inner->kind != IR_FOR)
            continue;
        IR_WALK (l->f, stmt, inner->body)
            if (stmt->var && ir_reduction_of(loop->notes->foldable, stmt->var))
                return 0;
        const bool innermost = !ir_contains(inner->body, IR_LOOPS);
        const ir_notes *notes = ir_notes_of(l->f, inner);
        int64_t trips;
        const bool unrolls = ir_as_int(ir_trips(l->f, inner), &trips) && trips <= UNROLLED_TRIPS;
        if (innermost && !unrolls && notes->independent && (!notes->foldable || ir_sample_trips(inner, sample) > 512))
            return 0;
        const double operations = innermost ? ir_sample_operations(inner->body, sample) : 2 * LIGHT_OPERATIONS;
        heaviest = operations > heaviest ? operations : heaviest;
        gains |= !unrolls || !innermost;
        waits &= innermost && !unrolls && !notes->independent;
    }
    const double trips_each = ir_sample_trips(loop, sample) / (loop->shared ? LIKELY_TILES : 1);
    /* Where the strip's elements are far apart, a few scalar iterations in step still overlap one another's waits. */
    if (loop->notes->jumping)
        return gains && waits && heaviest <= LIGHT_OPERATIONS && trips_each >= SCALAR_STRIP ? SCALAR_STRIP : 0;
    const int width = heaviest <= LIGHT_OPERATIONS ? WIDE_STRIP : NARROW_STRIP;
    return gains && trips_each >= NARROW_STRIP / 2.0 ? width : 0;
}

static bool jam(const ir_lowering *l, ir_list *list, ir_stmt *loop)
{
    ir_function *f = l->f;
    const int width = strip_width(l, loop);
    if (!width)
        return false;
    jammer j = {f, loop, ir_effects_of(f, loop->body)};
    ir_set indices = {0};
    IR_WALK (f, inner, loop->body)
        if (inner->kind == IR_FOR)
            ir_set_add(f->heap, &indices, inner->var->id);
    if (!indices_are_plain(f, loop->body, &indices) || !goes_in_step(&j, loop->body))
        return false;
    find_arrays(&j, loop->body);
    if (j.expanded.count > MOST_ARRAYS)
        return false;
    list = &ir_append(f, list, (ir_stmt){.kind = IR_BLOCK, .place = loop->place})->body;
    j.arrays = HL_NEW(f->heap, const ir_expr *, j.expanded.count);
    IR_MEMBERS (id, j.expanded)
        j.arrays[id_at] =
            ir_allocate(f, list, ir_int(f, IR_I64, (int64_t)width * ir_size(f->vars.at[id]->type)), NULL, loop->place);
    ir_in_strips(f, list, loop, width, add_strip, &j);
    return true;
}

/* The innermost loop that can be jammed is the one whose accesses are likeliest to be neighbours. */
static bool jam_in(const ir_lowering *l, ir_list *list)
{
    bool any = false;
    IR_TAKE (stmt, list) {
        bool inside = jam_in(l, &stmt->body);
        inside |= jam_in(l, &stmt->otherwise);
        if (inside)
            ir_notes_of(l->f, stmt)->has_own_objects = true;
        const bool jammed = !inside && jam(l, list, stmt);
        if (!jammed)
            ir_link(list, stmt);
        any |= inside || jammed;
    }
    return any;
}

void ir_jam_loops(ir_lowering *l)
{
    jam_in(l, &l->f->body);
}
