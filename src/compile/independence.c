/* Whether a loop's iterations may run in any order: because a pragma says so, or because it can be proved. */
#include "compile/ranges.h"

enum { MOST_PROVED_ACCESSES = 64 };

/* ---- By variables ---- */

static bool selects_extreme(const ir_expr *value, const ir_var *var, ir_combiner *combiner)
{
    const ir_expr *test = value->operands[0], *yes = value->operands[1], *no = value->operands[2];
    if (test->op != IR_LT && test->op != IR_LE)
        return false;
    const ir_expr *own = yes->op == IR_VAR && yes->var == var ? yes : no, *other = own == yes ? no : yes;
    if (own->op != IR_VAR || own->var != var || ir_mentions(other, var))
        return false;
    const bool least = ir_same(test->operands[0], yes) && ir_same(test->operands[1], no);
    *combiner = least ? IR_LEAST : IR_GREATEST;
    return least || (ir_same(test->operands[0], no) && ir_same(test->operands[1], yes));
}

/* Whether `value` is `var` combined with things that do not depend on it. */
static bool combines(const ir_expr *value, const ir_var *var, ir_combiner *combiner)
{
    static const ir_op ops[] = {IR_ADD, IR_MUL, IR_MIN, IR_MAX, IR_AND, IR_OR, IR_XOR};
    if (value->op == IR_SELECT)
        return selects_extreme(value, var, combiner);
    for (ir_combiner c = IR_SUM; c <= IR_BIT_XOR; c++) {
        if (value->op != ops[c] && !(value->op == IR_SUB && c == IR_SUM))
            continue;
        const int side = ir_mentions(value->operands[1], var);
        const ir_expr *own = value->operands[side];
        if (ir_mentions(value->operands[!side], var) || (side && value->op == IR_SUB))
            return false;
        const bool direct = own->op == IR_VAR && own->var == var;
        if (!direct && !(combines(own, var, combiner) && *combiner == c))
            return false;
        *combiner = c;
        return true;
    }
    return false;
}

static bool only_accumulates(ir_function *f, const ir_stmt *loop, const ir_var *var, ir_combiner *combiner)
{
    int updates = 0;
    IR_WALK (f, stmt, loop->body) {
        ir_combiner here;
        if (stmt->var == var) {
            if (stmt->kind != IR_ASSIGN || !combines(stmt->value, var, &here) || (updates++ && here != *combiner))
                return false;
            *combiner = here;
            continue;
        }
        IR_FIELDS (field, stmt)
            if (ir_mentions(*field, var))
                return false;
    }
    return true;
}

static void hold_back(ir_notes *notes, const char *limit, const char *fix)
{
    notes->independent = false;
    if (!notes->limit) {
        notes->limit = limit;
        notes->fix = fix;
    }
}

typedef struct {
    ir_function *f;
    int *uses; /* outside the loop in hand */
} student;

static void study_variable(const student *s, ir_stmt *loop, ir_var *var, const ir_reduction *declared)
{
    static const char *const spellings[] = {"+", "*", "min", "max"};
    ir_function *f = s->f;
    ir_notes *notes = loop->notes;
    const char *name = var->name ? var->name : "a value";
    ir_combiner combiner = IR_SUM;
    if (declared) {
        ir_add_reduction(f, &notes->foldable, *declared);
    } else if (var == loop->var || !ir_live_into(f, loop->body, var)) {
        notes->independent &= !s->uses[var->id] || !ir_live_after(f, loop, var);
    } else if (!only_accumulates(f, loop, var, &combiner)) {
        hold_back(notes, hl_heap_printf(f->heap, "each iteration needs '%s' from the one before", name), NULL);
    } else if (ir_is_integer(var->type)) {
        ir_add_reduction(f, &notes->foldable, (ir_reduction){combiner, var, var->type});
    } else {
        const bool has_loops = ir_contains(f, loop->body, IR_LOOPS);
        hold_back(notes,
                  hl_heap_printf(f->heap, "'%s' must be accumulated one value at a time, in the order written", name),
                  hl_heap_printf(f->heap, "if the order may change, add #pragma omp %s reduction(%s:%s)",
                                 has_loops ? "parallel for" : "simd", spellings[combiner], name));
    }
}

static void study_loop(const student *s, ir_stmt *loop, const ir_reduction *inherited)
{
    ir_function *f = s->f;
    ir_notes *notes = ir_notes_of(f, loop);
    const unsigned ordered = IR_KIND(IR_ATOMIC) | IR_KIND(IR_CRITICAL),
                   shared = IR_KIND(IR_SHARE) | IR_KIND(IR_PARALLEL);
    ir_effects effects = ir_effects_of(f, loop->body);
    notes->independent = loop->range.step->op == IR_CONSTANT && (int64_t)loop->range.step->bits > 0 && !notes->limit;
    notes->has_own_objects = effects.allocated.count > 0;
    if (effects.kinds & (shared | IR_KIND(IR_BARRIER) | IR_KIND(IR_SINGLE))) {
        notes->independent = false;
        return;
    }
    if (loop->text)
        hold_back(notes, loop->text, NULL);
    if (effects.kinds & ordered)
        hold_back(notes, effects.kinds & IR_KIND(IR_CRITICAL) ? "threads take turns in its critical section" : NULL,
                  effects.kinds & IR_KIND(IR_CRITICAL) ? "use a reduction clause or atomic instead" : NULL);
    if (ir_escapes(f, loop->body))
        hold_back(notes, "it may be left early", NULL);
    for (const ir_reduction *r = loop->reductions; r; r = r->next)
        notes->independent &= !r->count;

    ir_count_uses(f, ir_only(loop), s->uses, -1);
    ir_set_add(f->heap, &effects.assigned, loop->var->id);
    IR_MEMBERS (id, effects.assigned) {
        const ir_reduction *declared = ir_reduction_of(loop->reductions, f->vars.at[id]);
        ir_combiner combiner = IR_SUM;
        if (!declared && ir_reduction_of(inherited, f->vars.at[id]) &&
            only_accumulates(f, loop, f->vars.at[id], &combiner))
            declared = ir_reduction_of(inherited, f->vars.at[id]);
        if (!ir_set_has(&effects.declared, id))
            study_variable(s, loop, f->vars.at[id], declared);
    }
    ir_count_uses(f, ir_only(loop), s->uses, 1);
}

static void study_list(const student *s, ir_list list, const ir_reduction *inherited)
{
    IR_EACH (stmt, list) {
        if (stmt->kind == IR_FOR)
            study_loop(s, stmt, inherited);
        study_list(s, stmt->body, stmt->reductions ? stmt->reductions : inherited);
        study_list(s, stmt->otherwise, inherited);
    }
}

void ir_study_variables(ir_function *f)
{
    const student s = {f, ir_use_counts(f)};
    study_list(&s, f->body, NULL);
}

/* ---- By memory ---- */

bool ir_find_window(ir_function *f, const ir_span *span, const ir_accesses *all, ir_window *found)
{
    const ir_symbol *first = &all->at[0]->notes->site->value;
    const ir_poly *stride, *window = NULL, *within;
    if (!span->counter || all->count > MOST_PROVED_ACCESSES || (!first->from_start && first->base->level > span->level))
        return false;
    ir_poly_split(f->heap, first->poly, span->counter, &stride, &within);
    if (stride->count == 0 || ir_poly_level(stride) > span->level)
        return false;
    const ir_poly *moved = ir_poly_mul(f->heap, stride, ir_poly_atom(f->heap, span->counter));
    const ir_poly *width = ir_poly_affine(f->heap, stride->terms[0].factor < 0 ? -1 : 1, stride, 0);
    for (size_t i = 0; i < all->count; i++) {
        const ir_symbol *address = &all->at[i]->notes->site->value;
        const ir_poly *start = ir_poly_outer_part(f->heap, address->poly, span->level);
        ir_wide ahead;
        if (first->from_start ? !address->from_start : address->base != first->base)
            return false;
        if (!window || (ir_poly_is_constant(ir_poly_sub(f->heap, start, window), &ahead) && ahead < 0))
            window = start;
    }
    for (size_t i = 0; i < all->count; i++) {
        const ir_site *site = all->at[i]->notes->site;
        within = ir_poly_sub(f->heap, site->value.poly, ir_poly_add(f->heap, moved, window));
        const ir_poly *room =
            ir_poly_affine(f->heap, 1, ir_poly_sub(f->heap, width, within), -ir_size(ir_accessed_type(all->at[i])));
        if (!ir_proves(f, site->facts, within) || !ir_proves(f, site->facts, room))
            return false;
    }
    *found = (ir_window){window, stride};
    return true;
}

/* The length of the ring, if `atom` is (counter + something fixed) % length, or the same with a mask; or else 0. */
static ir_wide ring_length(ir_function *f, const ir_span *span, const ir_atom *atom)
{
    ir_wide length;
    if (atom->holder || (atom->op != IR_REM && atom->op != IR_AND) || !ir_poly_is_constant(atom->operands[1], &length))
        return 0;
    const ir_poly *fixed = ir_poly_sub(f->heap, atom->operands[0], ir_poly_atom(f->heap, span->counter));
    if (!fixed || ir_poly_level(fixed) > span->level || (atom->op == IR_AND && (length & (length + 1))))
        return 0;
    return length + (atom->op == IR_AND);
}

/* Whether the accesses go less than once round a ring buffer, or round copies of it that lie end to end. */
static bool go_round_ring(ir_function *f, const ir_span *span, const ir_accesses *all)
{
    const ir_symbol *first = &all->at[0]->notes->site->value;
    const ir_atom *place = ir_poly_top(first->poly);
    const ir_wide length = place && span->counter && first->object ? ring_length(f, span, place) : 0;
    if (length < 1 || length > INT32_MAX ||
        !ir_proves(f, span->facts, ir_poly_affine(f->heap, -1, span->trips, length)))
        return false;
    const ir_poly *times, *rest;
    ir_wide stride, apart;
    ir_poly_split(f->heap, first->poly, place, &times, &rest);
    if (!ir_poly_is_constant(times, &stride) || ir_poly_level(rest) > span->level)
        return false;
    for (size_t i = 0; i < all->count; i++) {
        const ir_symbol *address = &all->at[i]->notes->site->value;
        if (address->object != first->object || stride < ir_size(ir_accessed_type(all->at[i])) ||
            !ir_poly_is_constant(ir_poly_sub(f->heap, address->poly, first->poly), &apart) || apart % (stride * length))
            return false;
    }
    return true;
}

static const ir_poly *stride_of(ir_function *f, const ir_poly *p, const ir_span *span)
{
    const ir_poly *stride = NULL, *rest;
    if (p && span->counter)
        ir_poly_split(f->heap, p, span->counter, &stride, &rest);
    return stride;
}

/* A local array whose stores do not move with the index may be a private copy, which a pragma does not speak of. */
static bool stores_move(ir_function *f, const ir_span *span, const ir_accesses *all)
{
    for (size_t i = 0; i < all->count; i++) {
        const ir_poly *stride = stride_of(f, all->at[i]->notes->site->value.poly, span);
        if (all->at[i]->kind == IR_STORE && (!stride || stride->count == 0))
            return false;
    }
    return true;
}

static void note_strides(ir_function *f, ir_stmt *loop, const ir_stmt *access)
{
    const ir_span *span = loop->notes->span;
    const ir_symbol *address = &access->notes->site->value;
    const ir_poly *stride = stride_of(f, address->poly, span);
    bool jumps = address->base && address->base->level > span->level;
    for (int t = 0; t < address->poly->count; t++)
        for (int a = 0; a < IR_MOST_DEGREE && address->poly->terms[t].atoms[a]; a++)
            jumps |= address->poly->terms[t].atoms[a]->level == span->level + 1;
    ir_wide bytes;
    const int size = ir_size(ir_accessed_type(access));
    if (ir_poly_is_constant(stride, &bytes) && (bytes == size || bytes == -size))
        loop->notes->consecutive++;
    else
        loop->notes->jumping += jumps && access->notes->site->level > span->level + 1;
}

/* Returns whether overlapping arguments make the order matter, whatever the pragmas say. */
static bool study_accesses(const ir_ranges *ranges, ir_stmt *loop, bool promised)
{
    ir_function *f = ranges->f;
    ir_notes *notes = loop->notes;
    const ir_effects effects = ir_effects_of(f, loop->body);
    bool overlaps = false;
    IR_MEMBERS (id, effects.written) {
        const bool overlap = ir_is_overlap(ranges->program, id);
        const ir_object *object = f->objects.at[id];
        if (ir_set_has(&effects.allocated, id) ||
            (!overlap && (!notes->independent || (promised && object->storage == IR_SLOT))))
            continue;
        ir_accesses all = {0};
        IR_WALK (f, stmt, loop->body)
            if (ir_accessed(stmt) && ir_set_has(&stmt->notes->targets, id))
                HL_PUSH(f->heap, all, stmt);
        if ((promised && !overlap && stores_move(f, notes->span, &all)) ||
            ir_find_window(f, notes->span, &all, &(ir_window){0}) || go_round_ring(f, notes->span, &all))
            continue;
        overlaps |= overlap;
        if (overlap)
            hold_back(notes, "it writes to arrays that overlap", NULL);
        else if (!promised && object->name)
            hold_back(notes, hl_heap_printf(f->heap, "iterations may use the same element of '%s'", object->name),
                      "if they never do, say so with #pragma omp simd or #pragma omp parallel for");
        notes->independent = false;
    }
    return overlaps;
}

static bool sections_are_bounded(const ir_stmt *share)
{
    for (const ir_reduction *r = share->reductions; r; r = r->next)
        if (r->count && !r->most)
            return false;
    return true;
}

/* `collapsed` counts the loops, from this level down, that an outer `collapse` clause speaks for. */
static bool study_memory(const ir_ranges *ranges, ir_list *list, int collapsed)
{
    ir_function *f = ranges->f;
    bool needs_order = false;
    IR_TAKE (stmt, list) {
        const bool is_for = stmt->kind == IR_FOR;
        if (is_for) {
            const ir_span *span = stmt->notes->span;
            stmt->notes->most_trips = ir_maximum(f, span->facts, span->trips, NULL);
            IR_WALK (f, inner, stmt->body) {
                const ir_poly *slope = inner->kind == IR_FOR ? stride_of(f, inner->notes->span->trips, span) : NULL;
                stmt->uneven |= slope && slope->count > 0;
                if (ir_accessed(inner))
                    note_strides(f, stmt, inner);
            }
            const bool shared = stmt->shared || collapsed > 0;
            needs_order |= study_accesses(ranges, stmt, shared || stmt->simd) && shared;
        }
        const int below = !is_for ? collapsed : stmt->shared ? stmt->collapse : collapsed - 1;
        bool inside = study_memory(ranges, &stmt->body, below);
        inside |= study_memory(ranges, &stmt->otherwise, below);
        if (stmt->kind == IR_SHARE && !inside && !sections_are_bounded(stmt)) {
            hold_back(stmt->body.last->notes, "the length of a reduced array does not follow from the arguments", NULL);
            inside = true;
        }
        if (stmt->kind == IR_SHARE && inside) {
            ir_serialise(f, &stmt->body, true);
            ir_serialise_one(f, list, stmt, true);
        } else {
            needs_order |= inside;
            ir_link(list, stmt);
        }
    }
    return needs_order;
}

void ir_study_memory(const ir_ranges *ranges)
{
    study_memory(ranges, &ranges->f->body, 0);
}
