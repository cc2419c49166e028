/* An array need not be sent in if, on every path, all of it is written and no part is read first. */
#include "compile/pointers.h"
#include "compile/ranges.h"

/* Bytes that have certainly been written. Lists share their tails. */
typedef struct run {
    const ir_object *object;
    const ir_poly *start, *bytes; /* none, if `bytes` is negative */
    const struct run *next;
} run;

enum { MOST_RUNS = 64 };

static const run unreachable;

typedef struct {
    const ir_ranges *ranges;
    ir_set read_first;
} follower;

static bool covers(const follower *w, const run *runs, const ir_fact *facts, const run *part)
{
    ir_function *f = w->ranges->f;
    for (; runs; runs = runs->next) {
        if (runs->object != part->object)
            continue;
        const ir_poly *before = ir_poly_sub(f->heap, part->start, runs->start);
        const ir_poly *after = ir_poly_sub(f->heap, runs->bytes, ir_poly_add(f->heap, before, part->bytes));
        if (ir_proves(f, facts, before) && ir_proves(f, facts, after))
            return true;
    }
    return false;
}

static bool covers_whole(const follower *w, const run *runs, int object)
{
    ir_function *f = w->ranges->f;
    const run whole = {f->objects.at[object], ir_poly_constant(f->heap, 0), w->ranges->sizes[object]};
    return covers(w, runs, w->ranges->given, &whole);
}

static const run *with(const follower *w, const run *runs, run more)
{
    hl_heap *heap = w->ranges->f->heap;
    int count = 0;
    if (!more.start || !more.bytes)
        return runs;
    for (const run *r = runs; r; r = r->next, count++) {
        if (r->object != more.object)
            continue;
        const bool follows = ir_poly_equal(ir_poly_add(heap, r->start, r->bytes), more.start);
        const bool precedes = ir_poly_equal(ir_poly_add(heap, more.start, more.bytes), r->start);
        const ir_poly *joined = follows || precedes ? ir_poly_add(heap, r->bytes, more.bytes) : NULL;
        if (joined)
            more = (run){more.object, follows ? r->start : more.start, joined};
    }
    more.next = runs;
    return count < MOST_RUNS ? hl_heap_copy(heap, &more, sizeof more) : runs;
}

static bool holds(const run *runs, const run *one)
{
    for (; runs; runs = runs->next)
        if (runs == one || (runs->object == one->object && ir_poly_equal(runs->start, one->start) &&
                            ir_poly_equal(runs->bytes, one->bytes)))
            return true;
    return false;
}

static const run *common(const follower *w, const run *a, const run *b)
{
    if (a == &unreachable || b == &unreachable || a == b || !a)
        return a == &unreachable ? b : a;
    const run *rest = common(w, a->next, b);
    if (!holds(b, a))
        return rest;
    run kept = *a;
    kept.next = rest;
    return rest == a->next ? a : hl_heap_copy(w->ranges->f->heap, &kept, sizeof kept);
}

/* What a whole loop writes, if what its iterations write lies end to end. */
static run over_loop(const follower *w, const ir_span *span, const run *each)
{
    ir_function *f = w->ranges->f;
    const ir_poly *stride, *start;
    if (!span->counter || ir_poly_level(each->bytes) > span->level)
        return (run){0};
    ir_poly_split(f->heap, each->start, span->counter, &stride, &start);
    if (ir_poly_level(start) > span->level)
        return (run){0};
    if (stride->count == 0)
        return ir_proves(f, span->facts, ir_poly_affine(f->heap, 1, span->trips, -1)) ? *each : (run){0};
    const bool rises = ir_poly_equal(stride, each->bytes);
    if (!rises && !ir_poly_equal(stride, ir_poly_affine(f->heap, -1, each->bytes, 0)))
        return (run){0};
    if (!ir_proves(f, span->facts, each->bytes) && !ir_proves(f, span->facts, span->trips))
        return (run){0}; /* two negative lengths would make a positive one */
    const ir_poly *lowest =
        rises ? span->least : ir_poly_affine(f->heap, 1, ir_poly_add(f->heap, span->least, span->trips), -1);
    return (run){each->object, ir_poly_add(f->heap, start, ir_poly_mul(f->heap, stride, lowest)),
                 ir_poly_mul(f->heap, each->bytes, span->trips)};
}

static run accessed_run(const follower *w, const ir_stmt *stmt)
{
    const ir_symbol *address = &stmt->notes->site->value;
    return (run){address->object, address->poly, ir_poly_constant(w->ranges->f->heap, ir_size(ir_accessed_type(stmt)))};
}

static const run *follow_access(follower *w, const ir_stmt *stmt, const run *written)
{
    const run part = accessed_run(w, stmt);
    const bool matters = part.object && part.object->storage == IR_SLOT;
    if (stmt->kind == IR_STORE)
        return matters && !ir_set_has(&w->read_first, part.object->id) ? with(w, written, part) : written;
    if (matters && covers(w, written, stmt->notes->site->facts, &part))
        return written;
    IR_MEMBERS (id, stmt->notes->targets)
        if (!ir_set_has(&w->read_first, id) && !covers_whole(w, written, id))
            ir_set_add(w->ranges->f->heap, &w->read_first, id);
    return written;
}

static const run *follow(follower *w, ir_list list, const run *written);

static const run *follow_compound(follower *w, ir_stmt *stmt, const run *before)
{
    ir_notes *notes = ir_notes_of(w->ranges->f, stmt);
    notes->state = (void *)&unreachable; /* what the exits to it have in common */
    const run *after = follow(w, stmt->body, before);
    if (stmt->kind == IR_IF)
        return common(w, after, follow(w, stmt->otherwise, before));
    if (stmt->kind == IR_LOOP)
        return notes->state;
    if (stmt->kind != IR_FOR)
        return common(w, after, notes->state);
    const run *written = before;
    for (const run *each = after; notes->state == &unreachable && each && each != &unreachable; each = each->next)
        if (!holds(before, each))
            written = with(w, written, over_loop(w, notes->span, each));
    return written;
}

static const run *follow(follower *w, ir_list list, const run *written)
{
    for (ir_stmt *stmt = list.first; stmt && written != &unreachable; stmt = stmt->next) {
        if (stmt->kind == IR_EXIT)
            stmt->target->notes->state = (void *)common(w, stmt->target->notes->state, written);
        if (stmt->kind == IR_EXIT || stmt->kind == IR_FAIL)
            written = &unreachable;
        else if (ir_accessed(stmt))
            written = follow_access(w, stmt, written);
        else if (stmt->body.first || stmt->otherwise.first)
            written = follow_compound(w, stmt, written);
    }
    return written;
}

typedef struct {
    const ir_stmt *stmt;
    bool always; /* it runs in every iteration of every loop around it */
} use;

typedef HL_LIST(use) uses;

static bool collect_uses(ir_function *f, ir_list list, bool always, uses *of_object)
{
    IR_EACH (stmt, list) {
        if (ir_accessed(stmt))
            IR_MEMBERS (id, stmt->notes->targets)
                HL_PUSH(f->heap, of_object[id], (use){stmt, always});
        if (!stmt->body.first && !stmt->otherwise.first)
            continue;
        const ir_span *span = stmt->kind == IR_FOR ? stmt->notes->span : NULL;
        const bool runs_through = span ? span->counter && ir_poly_level(span->trips) == 0 && !ir_escapes(f, stmt->body)
                                       : stmt->kind != IR_IF && stmt->kind != IR_LOOP;
        collect_uses(f, stmt->body, always && runs_through, of_object);
        collect_uses(f, stmt->otherwise, false, of_object);
        always = always && !ir_escapes(f, ir_only(stmt));
    }
    return always;
}

static const ir_poly *end_of(const follower *w, const ir_stmt *stmt)
{
    const run part = accessed_run(w, stmt);
    return part.object ? ir_poly_add(w->ranges->f->heap, part.start, part.bytes) : NULL;
}

/* A call trims its arrays before it knows how many threads will run. */
static bool is_known_to_caller(const ir_expr *bytes)
{
    return bytes && !ir_has_op(bytes, IR_MAX_TEAM);
}

static void find_reach(const follower *w, const uses *all, hl_slot *slot, ir_extent *extent)
{
    ir_function *f = w->ranges->f;
    const ir_expr *reach = ir_int(f, IR_I64, 0);
    slot->reach_is_exact = true;
    for (size_t i = 0; i < all->count; i++) {
        const ir_stmt *stmt = all->at[i].stmt;
        const ir_fact *facts = stmt->notes->site->facts;
        bool attained;
        const ir_expr *most = ir_maximum(f, facts, end_of(w, stmt), &attained);
        if (most)
            most = ir_select(f, ir_reached_only_if(f, facts, w->ranges->given), most, ir_int(f, IR_I64, 0));
        if (!is_known_to_caller(most) || extent->reaches.count == MOST_RUNS) {
            slot->reach_is_exact = false;
            return;
        }
        size_t twin = 0;
        while (twin < extent->reaches.count && !ir_same(extent->reaches.at[twin].bytes, most))
            twin++;
        if (twin < extent->reaches.count)
            continue;
        HL_PUSH(f->heap, extent->reaches, (ir_reach){most, stmt->place});
        reach = ir_binary(f, IR_MAX, reach, most);
        slot->reach_is_exact &= attained && all->at[i].always;
    }
    slot->reach = reach;
}

/* For an array of no declared length: the written run that starts it, if every access lies within that. */
static const run *whole_run(const follower *w, const run *written, const ir_object *object, const uses *all)
{
    for (; written; written = written->next) {
        bool whole = written->object == object && written->start->count == 0 && ir_poly_level(written->bytes) == 0 &&
                     is_known_to_caller(ir_poly_expr(w->ranges->f, written->bytes, NULL));
        for (size_t i = 0; whole && i < all->count; i++) {
            const ir_stmt *stmt = all->at[i].stmt;
            whole = ir_proves(w->ranges->f, stmt->notes->site->facts,
                              ir_poly_sub(w->ranges->f->heap, written->bytes, end_of(w, stmt)));
        }
        if (whole)
            return written;
    }
    return NULL;
}

/* The whole of a reduced section is read and written, whichever elements the loop updates. */
static ir_set reduced_objects(ir_function *f)
{
    const ir_pointers pointers = ir_find_pointers(f);
    ir_set objects = {0};
    IR_WALK (f, stmt, f->body)
        for (const ir_reduction *r = stmt->reductions; r; r = r->next)
            if (r->count)
                ir_add_targets(&pointers, ir_use(f, r->var), &objects);
    return objects;
}

void ir_find_directions(const ir_ranges *ranges, hl_slot *slots)
{
    ir_function *f = ranges->f;
    follower w = {ranges};
    const run *written = follow(&w, f->body, NULL);
    written = written == &unreachable ? NULL : written;
    ir_effects effects = ir_effects_of(f, f->body);
    const ir_set sections = reduced_objects(f);
    ir_set_merge(f->heap, &effects.written, &sections);
    ir_set_merge(f->heap, &w.read_first, &sections);
    uses *of_object = HL_NEW(f->heap, uses, f->objects.count);
    collect_uses(f, f->body, true, of_object);

    for (int id = 0; id < (int)f->objects.count; id++) {
        const ir_object *object = f->objects.at[id];
        if (object->storage != IR_SLOT || !slots[object->slot].in_memory)
            continue;
        hl_slot *slot = &slots[object->slot];
        const bool is_param = object->slot < ranges->program->unit->param_count;
        const bool unsized = is_param && !ranges->program->extents[object->slot].declared;
        if (unsized && !ir_set_has(&sections, id))
            find_reach(&w, &of_object[id], slot, &ranges->program->extents[object->slot]);
        if (!ir_set_has(&effects.written, id)) {
            slot->direction = ir_set_has(&effects.read, id) ? HL_IN : HL_UNUSED;
            continue;
        }
        slot->direction = object->slot == ranges->program->unit->result ? HL_OUT : HL_INOUT;
        if (ir_set_has(&w.read_first, id))
            continue;
        const run *whole = unsized ? whole_run(&w, written, object, &of_object[id]) : NULL;
        if (whole)
            slot->reach = ir_poly_clamped(f, whole->bytes);
        slot->reach_is_exact |= whole != NULL;
        if (whole || covers_whole(&w, written, id))
            slot->direction = HL_OUT;
    }
    for (int slot = 0; slot < ranges->program->slot_count; slot++)
        if (slots[slot].reach_is_exact && slots[slot].reach->op == IR_CONSTANT)
            ranges->program->extents[slot].bytes = ir_with(f, IR_MAX, slots[slot].reach, 0);
}

ir_place hl_program_overrun(const hl_program *program, int slot, const hl_value *values, uint64_t bytes)
{
    const ir_extent *extent = &program->extents[slot];
    for (size_t i = 0; i < extent->reaches.count; i++) {
        int64_t reach;
        if (ir_evaluate(extent->reaches.at[i].bytes, values, 1, &reach) && reach > (int64_t)bytes)
            return extent->reaches.at[i].place;
    }
    return program->unit->place;
}
