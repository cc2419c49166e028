#include "compile/ranges.h"

#include "compile/fold.h"
#include "compile/pointers.h"

_Static_assert(HL_U64 - HL_I8 == IR_U64 - IR_I8, "the integer types are in the same order");

typedef struct {
    ir_scope scope;
    ir_ranges ranges;
    ir_pointers pointers;
} surveyor;

static bool survey_list(surveyor *s, ir_list *list);

/* The integer and pointer variables from outside that a statement assigns. */
static ir_set changed_by(const surveyor *s, ir_stmt *stmt)
{
    ir_function *f = s->scope.f;
    ir_set declared = {0}, changed = {0};
    IR_WALK (f, inner, ir_only(stmt))
        if (inner->var && !ir_is_float(inner->var->type) && !ir_set_has(&declared, inner->var->id))
            ir_set_add(f->heap, inner->kind == IR_DECLARE ? &declared : &changed, inner->var->id);
    return changed;
}

static void forget(surveyor *s, const ir_set *vars)
{
    ir_scope *scope = &s->scope;
    IR_MEMBERS (id, *vars) {
        const ir_expr *value = ir_use(scope->f, scope->f->vars.at[id]);
        scope->vars[id] = ir_opaque(scope, ir_hold(scope->f, scope->list, value, scope->place));
        scope->vars[id].from_start = !s->pointers.vars[id].moves;
    }
}

static void record_site(surveyor *s, ir_stmt *stmt, ir_symbol value)
{
    const ir_site site = {value, s->scope.facts, s->scope.level};
    ir_notes_of(s->scope.f, stmt)->site = hl_heap_copy(s->scope.f->heap, &site, sizeof site);
}

/* Surveys a list inside a statement, after `start`, which has been built for it already. */
static bool survey_inside(surveyor *s, ir_list *list, ir_list start)
{
    ir_list *outer = s->scope.list;
    const bool falls_through = survey_list(s, list);
    ir_prepend(list, start);
    s->scope.list = outer;
    return falls_through;
}

static bool survey_if(surveyor *s, ir_stmt *stmt, ir_set *changed)
{
    ir_scope *scope = &s->scope;
    const ir_poly *condition = ir_exact(scope, stmt->value);
    const ir_fact *before = scope->facts;
    ir_symbol *other = HL_NEW(scope->f->heap, ir_symbol, changed->count);
    IR_MEMBERS (id, *changed)
        other[id_at] = scope->vars[id];

    scope->facts = ir_assume(scope->f, before, condition, true);
    const bool body_falls = survey_inside(s, &stmt->body, (ir_list){0});
    const ir_fact *after_body = scope->facts;
    IR_MEMBERS (id, *changed)
        scope->vars[id] = other[id_at];

    scope->facts = ir_assume(scope->f, before, condition, false);
    const bool otherwise_falls = survey_inside(s, &stmt->otherwise, (ir_list){0});
    if (!body_falls)
        changed->count = 0;
    else
        scope->facts = otherwise_falls ? before : after_body;
    return body_falls || otherwise_falls;
}

static void add_index_fact(ir_scope *scope, const ir_poly *nonnegative, const ir_poly *const needs[3], bool attained)
{
    ir_fact fact = {nonnegative, .attained = attained, .next = scope->facts};
    for (int i = 0, kept = 0; i < IR_MOST_NEEDS; i++)
        if (needs[i])
            fact.needs[kept++] = needs[i];
    if (nonnegative && ir_poly_top(nonnegative))
        scope->facts = hl_heap_copy(scope->f->heap, &fact, sizeof fact);
}

static const ir_poly *unless_proved(const ir_scope *scope, const ir_poly *need)
{
    if (!need)
        return ir_poly_constant(scope->f->heap, -1);
    return ir_proves(scope->f, scope->facts, need) ? NULL : need;
}

typedef struct {
    const ir_poly *first, *last, *step; /* `last` is as far as the test lets the index go */
} extent;

/* Tells the body what its index may be. The scope is already the body's. */
static void enter_for(ir_scope *scope, ir_stmt *loop, const extent *e, ir_span *span)
{
    ir_function *f = scope->f;
    hl_heap *heap = f->heap;
    const ir_type type = loop->var->type;
    const int sign = loop->range.down ? -1 : 1;
    const ir_poly *distance = ir_poly_mix(heap, sign, e->last, -sign, e->first);

    const ir_poly *advances = unless_proved(scope, ir_poly_affine(heap, 1, e->step, -1));
    const ir_poly *compares = ir_type_holds(loop->range.limit->type, type) ? NULL : unless_proved(scope, e->first);
    const ir_poly *stays = NULL;
    if (!ir_is_signed(type) || ir_size(type) < 4 || !ir_is_signed(loop->range.limit->type)) {
        const ir_poly *beyond = ir_poly_mix(heap, 1, e->last, sign, e->step);
        const ir_wide lowest = ir_is_signed(loop->range.limit->type) ? ir_least_of(type) : 0;
        if (loop->range.down)
            stays = unless_proved(scope, ir_poly_affine(heap, 1, beyond, -lowest));
        else if (!ir_is_signed(type) || ir_size(type) < 4)
            stays = unless_proved(scope, ir_poly_affine(heap, -1, beyond, ir_greatest_of(type)));
    }
    const bool plain = !advances && !compares && !stays;
    const bool rectangular = plain && distance && ir_poly_level(distance) == 0;
    const ir_poly *const needs[] = {advances, compares, stays}, *const none[3] = {0};
    ir_wide step = 0;
    const bool even = ir_poly_is_constant(e->step, &step) && step >= 1 && step <= INT32_MAX;
    /* The step is added first, since division would round a distance just below 0 up to one trip. */
    span->trips = even && step > 1 ? ir_quotient(scope, ir_poly_affine(heap, 1, distance, step), (int64_t)step)
                                   : ir_poly_affine(heap, 1, distance, 1);
    const ir_poly *last_turn = ir_poly_affine(heap, 1, span->trips, -1);
    if (!compares)
        scope->facts = ir_know(heap, scope->facts, distance);

    if (plain && even && step > 1 && last_turn) {
        /* Counting turns shows that `i += 4` never stops at n - 1 if n is a multiple of 4. */
        const ir_expr *moved =
            ir_binary(f, IR_SUB, ir_convert(f, IR_I64, ir_use(f, loop->var)), ir_poly_expr(f, e->first, NULL));
        const ir_poly *turn = ir_opaque(scope, ir_with(f, IR_DIV, moved, sign * (int64_t)step)).poly;
        scope->vars[loop->var->id] = (ir_symbol){ir_poly_mix(heap, 1, e->first, sign * step, turn)};
        add_index_fact(scope, turn, none, rectangular);
        add_index_fact(scope, ir_poly_mix(heap, 1, distance, -step, turn), none, false);
        add_index_fact(scope, ir_poly_sub(heap, last_turn, turn), none, rectangular);
        span->counter = ir_poly_top(turn);
        span->least = ir_poly_constant(heap, 0);
        return;
    }
    scope->vars[loop->var->id] = ir_opaque(scope, ir_use(f, loop->var));
    const ir_poly *index = scope->vars[loop->var->id].poly;
    add_index_fact(scope, ir_poly_mix(heap, sign, index, -sign, e->first), needs, rectangular);
    add_index_fact(scope, ir_poly_mix(heap, sign, e->last, -sign, index),
                   ir_type_holds(loop->range.limit->type, type) ? none : needs, rectangular && step == 1);
    if (plain && step == 1 && distance) {
        span->counter = ir_poly_top(index);
        span->least = loop->range.down ? e->last : e->first;
    }
}

static void survey_loop(surveyor *s, ir_stmt *loop, const ir_set *changed)
{
    ir_scope *scope = &s->scope;
    ir_span *span = HL_NEW(scope->f->heap, ir_span, 1);
    *span = (ir_span){scope->level, scope->facts};
    ir_notes_of(scope->f, loop)->span = span;
    extent e = {0};
    if (loop->kind == IR_FOR) {
        const int short_by = loop->range.inclusive ? 0 : loop->range.down ? 1 : -1;
        e = (extent){ir_exact(scope, loop->range.first),
                     ir_poly_affine(scope->f->heap, 1, ir_exact(scope, loop->range.limit), short_by),
                     ir_exact(scope, loop->range.step)};
    }
    ir_list start = {0}, *outer = scope->list;
    scope->list = &start;
    scope->level++;
    forget(s, changed);
    if (loop->kind == IR_FOR)
        enter_for(scope, loop, &e, span);
    scope->list = outer;
    survey_inside(s, &loop->body, start);
    scope->level--;
    scope->facts = span->facts;
}

/* Each thread starts its own copies of reduced variables afresh. */
static void survey_construct(surveyor *s, ir_stmt *stmt, const ir_set *changed)
{
    ir_scope *scope = &s->scope;
    const ir_fact *before = scope->facts;
    for (ir_reduction *r = stmt->reductions; r; r = r->next)
        if (r->count)
            r->most = ir_maximum(scope->f, before, ir_exact(scope, r->count), NULL);
    ir_list start = {0}, *outer = scope->list;
    scope->list = &start;
    if (stmt->reductions)
        forget(s, changed);
    scope->list = outer;
    survey_inside(s, &stmt->body, start);
    scope->facts = before;
}

/* Returns the variables that are unknown once the statement has run. */
static ir_set survey_simple(surveyor *s, ir_stmt *stmt)
{
    ir_scope *scope = &s->scope;
    const ir_expr *value = stmt->value, *address = ir_accessed(stmt);
    const bool divides = !address && stmt->kind == IR_DECLARE && value && ir_may_fault(value);
    ir_set unknown = {0};
    if (address)
        record_site(s, stmt, ir_symbol_of(scope, address));
    if (divides)
        record_site(s, stmt, (ir_symbol){ir_exact(scope, value->operands[1])});
    if (stmt->kind == IR_ALLOCATE) {
        record_site(s, stmt, (ir_symbol){ir_exact(scope, value)});
        s->ranges.sizes[stmt->object->id] = stmt->notes->site->value.poly;
        scope->facts = ir_know(scope->f->heap, scope->facts, stmt->notes->site->value.poly);
    }
    if (!stmt->var || ir_is_float(stmt->var->type))
        return unknown;
    ir_symbol symbol = {0};
    if (value && !address && stmt->kind != IR_EFFECT)
        symbol = divides ? ir_symbol_if_any(scope, value) : ir_symbol_of(scope, value);
    if (symbol.poly)
        scope->vars[stmt->var->id] = symbol;
    else
        ir_set_add(scope->f->heap, &unknown, stmt->var->id);
    return unknown;
}

/* An element of a bound table of subscripts lies between extremes that were found when it was bound. */
static void know_extremes(surveyor *s, const ir_stmt *load)
{
    ir_scope *scope = &s->scope;
    const ir_object *object = load->notes->site->value.object;
    const hl_program *program = s->ranges.program;
    const int extremes = object && object->storage == IR_SLOT ? program->slots[object->slot].extremes : 0;
    const ir_type type = load->var->type;
    if (!extremes || load->notes->misaligned ||
        (int)program->unit->params[object->slot].about.type != HL_I8 + (int)type)
        return;
    for (int greatest = 0; greatest < 2; greatest++) {
        const ir_expr extreme = {.op = IR_ARGUMENT, .type = type, .slot = extremes + greatest};
        const ir_poly *bound = ir_exact(scope, ir_build(scope->f, extreme));
        const int sign = greatest ? 1 : -1;
        const ir_poly *slack = ir_poly_mix(scope->f->heap, sign, bound, -sign, scope->vars[load->var->id].poly);
        const ir_fact fact = {slack, .of_data = true, .next = scope->facts};
        scope->facts = hl_heap_copy(scope->f->heap, &fact, sizeof fact);
    }
}

/* Returns whether control can reach the end. */
static bool survey_list(surveyor *s, ir_list *list)
{
    bool falls_through = true;
    IR_TAKE (stmt, list) {
        s->scope.list = list;
        s->scope.place = stmt->place;
        const bool compound = stmt->body.first || stmt->kind == IR_IF || ir_is_loop(stmt);
        ir_set unknown = compound ? changed_by(s, stmt) : survey_simple(s, stmt);
        if (stmt->kind == IR_IF)
            falls_through &= survey_if(s, stmt, &unknown);
        else if (ir_is_loop(stmt))
            survey_loop(s, stmt, &unknown);
        else if (compound)
            survey_construct(s, stmt, &unknown);
        falls_through &= stmt->kind != IR_EXIT && stmt->kind != IR_FAIL;
        if (stmt->kind == IR_FAIL)
            ir_notes_of(s->scope.f, stmt)->guards = true;
        ir_link(list, stmt);
        forget(s, &unknown);
        if (stmt->kind == IR_DECLARE && ir_accessed(stmt) && ir_is_integer(stmt->var->type))
            know_extremes(s, stmt);
    }
    return falls_through;
}

/* The caller has checked that no dimension is negative and that no product of them overflows. */
static const ir_poly *declared_size(ir_scope *scope, const ir_extent *of, size_t element_size)
{
    hl_heap *heap = scope->f->heap;
    const ir_poly *size = ir_poly_constant(heap, (ir_wide)element_size);
    for (int d = 0; d < of->rank; d++) {
        const ir_poly *dim = ir_symbol_of(scope, of->dims[d]).poly;
        scope->facts = ir_know(heap, ir_know(heap, scope->facts, ir_poly_affine(heap, -1, dim, INT64_MAX)), dim);
        size = ir_poly_mul(heap, size, dim);
    }
    if (of->rank > 1)
        scope->facts = ir_know(heap, scope->facts, ir_poly_affine(heap, -1, size, INT64_MAX));
    return size ? size : ir_exact(scope, of->bytes);
}

ir_ranges ir_find_ranges(const hl_program *program, ir_function *f)
{
    ir_list start = {0};
    surveyor *s = HL_NEW(f->heap, surveyor, 1);
    s->scope = (ir_scope){.f = f, .vars = HL_NEW(f->heap, ir_symbol, f->vars.count), .level = 1, .list = &start};
    s->scope.largest_team = program->sees_team ? program->max_team : 0;
    s->pointers = ir_find_pointers(f);
    s->ranges = (ir_ranges){f, program, HL_NEW(f->heap, const ir_poly *, f->objects.count)};
    for (size_t i = 0; i < f->objects.count; i++) {
        const ir_object *object = f->objects.at[i];
        const ir_extent *of = object->storage == IR_SLOT ? &program->extents[object->slot] : NULL;
        if (object->storage == IR_TABLE)
            s->ranges.sizes[i] = ir_poly_constant(f->heap, (ir_wide)object->table_bytes);
        else if (of && of->declared)
            s->ranges.sizes[i] = declared_size(&s->scope, of, program->unit->params[object->slot].about.element_size);
        else if (of && of->bytes)
            s->ranges.sizes[i] = ir_exact(&s->scope, of->bytes);
    }
    s->ranges.given = s->scope.facts;
    survey_inside(s, &f->body, start);
    return s->ranges;
}

void ir_find_capacities(const ir_ranges *ranges)
{
    ir_function *f = ranges->f;
    IR_WALK (f, stmt, f->body) {
        if (stmt->kind != IR_ALLOCATE || stmt->notes->capacity)
            continue;
        const ir_site *site = stmt->notes->site;
        const ir_expr *most = ir_maximum(f, site->facts, site->value.poly, NULL);
        if (!most)
            hl_heap_fail(f->heap, HL_ERROR_ROUTE, "%s:%d: the size of '%s' does not follow from the arguments",
                         stmt->place.file, stmt->place.line, stmt->object->name ? stmt->object->name : "a local array");
        /* An array that only small cases declare takes no room in large ones. */
        const ir_expr *reached = ir_reached_only_if(f, site->facts, ranges->given);
        if (most->op != IR_CONSTANT)
            most = ir_select(f, reached, most, ir_int(f, IR_I64, 0));
        stmt->notes->capacity = ir_with(f, IR_MAX, most, 0);
    }
}
