/* Whether a loop's accesses let its iterations run in any order: because a pragma says so, or by proof. */
#include "compile/pointers.h"
#include "compile/ranges.h"

enum { MOST_PROVED_ACCESSES = 64 };

ir_accesses ir_accesses_to(ir_function *f, ir_list list, const ir_object *object)
{
    ir_accesses all = {0};
    IR_WALK (f, stmt, list)
        if (ir_accessed(stmt) && ir_set_has(&stmt->notes->targets, object->id))
            HL_PUSH(f->heap, all, stmt);
    return all;
}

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

static const ir_poly *magnitude(ir_function *f, const ir_poly *p)
{
    return p && p->count && p->terms[0].factor < 0 ? ir_poly_affine(f->heap, -1, p, 0) : p;
}

/* Whether a term is at least `width`, or a multiple of something that is, as whole rows are. */
static bool clears(ir_function *f, const ir_fact *facts, const ir_term *term, const ir_poly *width)
{
    const ir_poly *part = ir_poly_constant(f->heap, term->factor < 0 ? -term->factor : term->factor);
    for (int a = IR_MOST_DEGREE - 1; a >= 0; a--) {
        if (!term->atoms[a])
            continue;
        if (ir_proves(f, facts, ir_poly_sub(f->heap, part, width)))
            return true;
        part = ir_poly_mul(f->heap, part, ir_poly_atom(f->heap, term->atoms[a]));
    }
    return ir_proves(f, facts, ir_poly_sub(f->heap, part, width));
}

/* Whether `other` looks set to reach, in another iteration, what `store` does: x[i + 1], x[i + k] or x[2 * i]. */
static bool trails(ir_function *f, const ir_span *span, const ir_site *store, const ir_site *other)
{
    const ir_poly *apart = ir_poly_sub(f->heap, other->value.poly, store->value.poly);
    if (store->value.object != other->value.object || store->value.base != other->value.base ||
        (apart && apart->count == 0) || ir_poly_level(other->value.poly) <= span->level)
        return false;
    const ir_poly *gains = stride_of(f, apart, span), *stride = stride_of(f, store->value.poly, span);
    if (!apart || !gains || gains->count > 0)
        return true;
    ir_wide step, gap;
    const bool steady = ir_poly_is_constant(stride, &step);
    if (steady && (step == 0 || (ir_poly_is_constant(apart, &gap) && gap % step)))
        return false;
    const ir_poly *width = ir_poly_mul(f->heap, magnitude(f, stride), span->trips);
    if (ir_proves(f, store->facts, ir_poly_sub(f->heap, magnitude(f, apart), width)))
        return false;
    for (int t = 0; t < apart->count; t++)
        if (!(steady && !apart->terms[t].atoms[0] && apart->terms[t].factor % step) &&
            !clears(f, store->facts, &apart->terms[t], width))
            return true;
    return false;
}

/* `simd` promises less than `for`: a statement may depend on an earlier one of an earlier iteration, as it does when
 * an array is shifted in place. */
static bool may_depend_forwards(ir_function *f, const ir_span *span, const ir_accesses *all)
{
    if (all->count > MOST_PROVED_ACCESSES)
        return true;
    for (size_t i = 0; i < all->count; i++)
        for (size_t k = 0; all->at[i]->kind == IR_STORE && k < all->count; k++)
            if (trails(f, span, all->at[i]->notes->site, all->at[k]->notes->site))
                return true;
    return false;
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

/* What the constructs around a list say of it. */
typedef struct {
    const ir_ranges *ranges;
    const ir_pointers *pointers;
    int collapsed;  /* the loops, from this level down, that an outer `collapse` clause speaks for */
    bool in_region; /* whose threads have memory of their own, so that sharing a loop promises nothing about any */
    ir_set reduced; /* nor does it about these objects, of which each tile has a copy */
} setting;

static bool pragma_covers(const setting *around, const ir_stmt *loop, int object, const ir_accesses *all)
{
    ir_function *f = around->ranges->f;
    const ir_span *span = loop->notes->span;
    if (f->objects.at[object]->storage != IR_SLOT && !stores_move(f, span, all))
        return false;
    if ((loop->shared || around->collapsed > 0) && !around->in_region && !ir_set_has(&around->reduced, object))
        return true;
    return loop->simd && !may_depend_forwards(f, span, all);
}

/* Returns whether overlapping arguments make the order matter, whatever the pragmas say. */
static bool study_accesses(const setting *around, ir_stmt *loop)
{
    ir_function *f = around->ranges->f;
    ir_notes *notes = loop->notes;
    const ir_effects effects = ir_effects_of(f, loop->body);
    const bool has_pragma = loop->shared || loop->simd || around->collapsed > 0;
    bool overlaps = false;
    IR_MEMBERS (id, effects.written) {
        const bool overlap = ir_is_overlap(around->ranges->program, id);
        const ir_object *object = f->objects.at[id];
        if (ir_set_has(&effects.allocated, id) || (!overlap && !notes->independent))
            continue;
        const ir_accesses all = ir_accesses_to(f, loop->body, object);
        if (!all.count || (!overlap && pragma_covers(around, loop, id, &all)) ||
            ir_find_window(f, notes->span, &all, &(ir_window){0}) || go_round_ring(f, notes->span, &all))
            continue;
        overlaps |= overlap;
        if (overlap)
            ir_hold_back(notes, "it writes to arrays that overlap", NULL);
        else if (!loop->shared && around->collapsed <= 0 && object->name)
            ir_hold_back(notes, hl_heap_printf(f->heap, "iterations may use the same element of '%s'", object->name),
                         has_pragma ? NULL
                                    : "if they never do, say so with #pragma omp simd or #pragma omp parallel for");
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

static setting inside_of(const setting *around, const ir_stmt *stmt)
{
    ir_function *f = around->ranges->f;
    setting inside = *around;
    if (stmt->kind == IR_FOR)
        inside.collapsed = stmt->shared ? stmt->collapse : around->collapsed - 1;
    inside.in_region |= stmt->kind == IR_PARALLEL;
    for (const ir_reduction *r = stmt->kind == IR_SHARE ? stmt->reductions : NULL; r; r = r->next)
        if (r->count)
            ir_add_targets(around->pointers, ir_use(f, r->var), &inside.reduced);
    return inside;
}

/* A region's threads may count on the static schedule, which is why only other loops are found to be uneven. */
static void note_shape(const setting *around, ir_stmt *loop)
{
    ir_function *f = around->ranges->f;
    const ir_span *span = loop->notes->span;
    loop->notes->most_trips = ir_maximum(f, span->facts, span->trips, NULL);
    IR_WALK (f, inner, loop->body) {
        const ir_poly *slope = inner->kind == IR_FOR ? stride_of(f, inner->notes->span->trips, span) : NULL;
        loop->uneven |= !around->in_region && slope && slope->count > 0;
        if (ir_accessed(inner))
            note_strides(f, loop, inner);
    }
}

/* Returns whether a shared loop in the list needs one thread. */
static bool study_memory(const setting *around, ir_list *list)
{
    ir_function *f = around->ranges->f;
    bool needs_order = false;
    IR_TAKE (stmt, list) {
        if (stmt->kind == IR_FOR) {
            note_shape(around, stmt);
            needs_order |= study_accesses(around, stmt) && (stmt->shared || around->collapsed > 0);
        }
        const setting below = inside_of(around, stmt);
        bool inside = study_memory(&below, &stmt->body);
        inside |= study_memory(&below, &stmt->otherwise);
        if (stmt->kind == IR_SHARE && !inside && !sections_are_bounded(stmt)) {
            IR_EACH (loop, stmt->body)
                if (loop->shared)
                    ir_hold_back(loop->notes, "the length of a reduced array does not follow from the arguments", NULL);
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
    const ir_pointers pointers = ir_find_pointers(ranges->f);
    study_memory(&(setting){ranges, &pointers}, &ranges->f->body);
}
