/* An inner loop that carries a value cannot be vectorised, and one that reduces ends with a slow sum across a vector.
 * If all iterations of the loop around it take the same path, a strip of them can go in step instead: the loop over the
 * strip moves inside, and a variable that outlives one such loop becomes an array. Each iteration's order is kept. */
#include "compile/jam.h"

#include "compile/fold.h"

enum { MOST_ARRAYS = 48, SMALL_EXPRESSION = 16 };

/* An iteration's own array is at the same address for all, until it is interleaved. */
static bool is_same(const ir_jammer *j, const ir_expr *e, bool as_address)
{
    for (int i = 0; i < e->count; i++)
        if (!is_same(j, e->operands[i], as_address))
            return false;
    if (e->op == IR_ADDRESS)
        return as_address || !ir_set_has(&j->effects.allocated, e->object->id);
    return e->op != IR_VAR || ir_set_has(&j->uniform, e->var->id) ||
           (e->var != j->loop->var && ir_is_invariant(&j->effects, e));
}

bool ir_is_uniform(const ir_jammer *j, const ir_expr *e)
{
    return is_same(j, e, false);
}

static bool has_loops(ir_stmt *stmt)
{
    return ir_contains(ir_only(stmt), IR_LOOPS);
}

static bool is_fixed(const ir_jammer *j, const ir_stmt *stmt)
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

static bool follows_from_index(const ir_jammer *j, const ir_expr *e)
{
    return !ir_is_float(e->type) && !ir_may_fault(e) && size_of(e) <= SMALL_EXPRESSION &&
           is_same(j, ir_substitute(j->f, e, j->loop->var, ir_int(j->f, j->loop->var->type, 1)), true);
}

/* Finds the uniform variables, and whether they alone decide the path. Subscripts that follow from the index are
 * written out where they are used, since from an array they would look like a gather. */
static bool goes_in_step(ir_jammer *j, ir_list list)
{
    IR_EACH (stmt, list) {
        if (is_fixed(j, stmt) && ir_is_uniform(j, stmt->value)) {
            ir_set_add(j->f->heap, &j->uniform, stmt->var->id);
        } else if (is_fixed(j, stmt) && follows_from_index(j, stmt->value)) {
            IR_WALK (j->f, user, ((ir_list){stmt->next, list.last}))
                IR_FIELDS (field, user)
                    *field = ir_substitute(j->f, *field, stmt->var, stmt->value);
            stmt->value = NULL;
        } else if (has_loops(stmt)) {
            IR_FIELDS (field, stmt)
                if (!ir_is_uniform(j, *field))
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

static bool runs_once(const ir_jammer *j, const ir_stmt *stmt)
{
    return stmt->kind == IR_DECLARE && ir_set_has(&j->uniform, stmt->var->id);
}

static bool varies(const ir_jammer *j, int id)
{
    return (ir_set_has(&j->effects.assigned, id) || ir_set_has(&j->effects.declared, id)) &&
           !ir_set_has(&j->uniform, id) && !ir_reduction_of(j->loop->notes->foldable, j->f->vars.at[id]);
}

/* A stretch is the statements between two inner loops. What one reads but has not declared must be an array. */
static void find_arrays(ir_jammer *j, ir_list list)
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

static void add_stretch(const ir_jammer *j, ir_list *list, ir_list stretch)
{
    ir_function *f = j->f;
    if (!stretch.first)
        return;
    const ir_effects effects = ir_effects_of(f, stretch);
    ir_stmt *lane = ir_across_strip(f, list, j->loop, j->first, j->count);
    if (j->lane)
        ir_assign(f, &lane->body, j->lane, ir_use(f, lane->var), lane->place);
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

static void jam_list(const ir_jammer *j, ir_list *list)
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

static bool inner_loops_vectorise(ir_function *f, ir_list body)
{
    IR_WALK (f, inner, body) {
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
    ir_jammer *j = context;
    ir_list body = ir_clone(j->f, j->body);
    /* A strip of unknown length keeps its variables in memory, which costs more than going in step gains. */
    if (count->op != IR_CONSTANT && !j->lane && inner_loops_vectorise(j->f, j->body)) {
        ir_splice(&ir_across_strip(j->f, list, j->loop, first, count)->body, body);
        return;
    }
    j->first = first;
    j->count = count;
    jam_list(j, &body);
    ir_splice(list, body);
}

static bool may_run_twice(const ir_jammer *j)
{
    IR_WALK (j->f, stmt, j->body)
        if (ir_accessed(stmt) && !stmt->notes)
            return false;
    IR_MEMBERS (id, j->effects.written)
        if (ir_set_has(&j->effects.read, id) && !ir_set_has(&j->effects.allocated, id))
            return false;
    return !j->loop->notes->foldable;
}

/* A short strip runs partly one iteration at a time. So the last one is whole too, and repeats some of the one before.
 */
static void in_overlapping_strips(ir_jammer *j, ir_list *list, int width)
{
    ir_function *f = j->f;
    ir_stmt *loop = j->loop;
    const ir_place place = loop->place;
    const ir_type type = loop->var->type;
    const ir_expr *trips = ir_hold(f, list, ir_convert(f, IR_U64, ir_trips(f, loop)), place);
    loop->range.first = ir_hold(f, list, loop->range.first, place);
    ir_stmt *is_short = ir_if(f, list, ir_with(f, IR_LT, trips, width), place);
    const ir_expr *few = ir_hold(f, &is_short->body, ir_convert(f, type, trips), place);
    add_strip(j, &ir_if(f, &is_short->body, ir_with(f, IR_NE, few, 0), place)->body, loop->range.first, few);
    ir_stmt *strip = ir_for(f, &is_short->otherwise, ir_int(f, IR_U64, 0), trips, ir_int(f, IR_I64, width), place);
    const ir_expr *done = ir_binary(f, IR_MIN, ir_use(f, strip->var), ir_with(f, IR_SUB, trips, width));
    add_strip(j, &strip->body, ir_hold(f, &strip->body, ir_index_at(f, loop, done), place), ir_int(f, type, width));
    ir_effect(f, &strip->body, NULL, ir_named(f, "hl_keep_loop()"), place);
}

static bool jumps_in_loop(const void *context, const ir_stmt *load)
{
    return ir_jumps(context, load);
}

/* What is read one element at a time is read as seldom as can be. */
static void hoist_jumps(ir_jammer *j)
{
    ir_hoist_some_loads(j->f, &j->body, jumps_in_loop, j);
    j->effects = ir_effects_of(j->f, j->body);
}

static bool jam(const ir_lowering *l, ir_list *list, ir_stmt *loop)
{
    ir_function *f = l->f;
    if (!ir_may_jam(l, loop))
        return false;
    ir_jammer j = {f, loop, ir_clone(f, loop->body), ir_effects_of(f, loop->body)};
    ir_set indices = {0};
    IR_WALK (f, inner, j.body)
        if (inner->kind == IR_FOR)
            ir_set_add(f->heap, &indices, inner->var->id);
    if (!indices_are_plain(f, j.body, &indices) || !goes_in_step(&j, j.body) || !ir_can_interleave(&j))
        return false;
    hoist_jumps(&j);
    const int width = ir_strip_width(l, &j);
    find_arrays(&j, j.body);
    if (!width || j.expanded.count > MOST_ARRAYS)
        return false;
    list = &ir_append(f, list, (ir_stmt){.kind = IR_BLOCK, .place = loop->place})->body;
    const bool overlaps = width > IR_SCALAR_STRIP && may_run_twice(&j);
    if (j.effects.allocated.count)
        ir_interleave(&j, list, width);
    loop->notes->has_own_objects = false;
    j.arrays = HL_NEW(f->heap, const ir_expr *, j.expanded.count);
    IR_MEMBERS (id, j.expanded)
        j.arrays[id_at] =
            ir_allocate(f, list, ir_int(f, IR_I64, (int64_t)width * ir_size(f->vars.at[id]->type)), NULL, loop->place);
    if (overlaps)
        in_overlapping_strips(&j, list, width);
    else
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
