/* A grid's barrier costs several trips to the L2 cache, and clears every L1. So each block keeps its own copy, a
 * mirror, of the small arrays that pass between phases. Short work on them is done by every block for itself; longer
 * loops are shared as usual, and their results go to all blocks in an exchange (prelude/exchange.h). */
#include "compile/lower.h"
#include "compile/ranges.h"

enum {
    LARGEST_MIRROR = 16 << 10,
    ALL_MIRRORS = 40 << 10,
    LARGEST_EXCHANGE = 8 << 10, /* every block reads twice this, which soon costs more than a barrier */
    REPEATED_OPERATIONS = 16000,
    MOST_REDUCTIONS = 4,
    WORDS_FOR_LANES = 4
};

typedef struct {
    ir_set targets;
    const ir_expr *own, *first; /* addresses of this iteration's window, and of the first's */
    int64_t window_bytes, bytes;
} written_run;

typedef struct {
    ir_stmt *stmt, *loop;
    ir_set written;
    bool repeatable, exchangeable;
    HL_LIST(written_run) runs;
} unit;

typedef struct {
    ir_lowering *l;
    ir_function *f;
    int64_t *sizes; /* of each object that could be mirrored, or 0 */
    HL_LIST(unit) units;
} planner;

static int64_t rounded(int64_t bytes)
{
    return (bytes + 15) / 16 * 16;
}

/* ---- What each construct allows ---- */

static bool is_whole_words(const ir_poly *p)
{
    for (int i = 0; i < p->count; i++)
        if (p->terms[i].factor % 4)
            return false;
    return true;
}

/* The stores to an object, if all go through one pointer to its start. That may be one of several, as when two buffers
 * swap roles; `room` is the size of the smallest. */
static ir_accesses stores_to(const planner *p, const unit *u, int object, int64_t *room)
{
    ir_accesses stores = {0};
    *room = INT64_MAX;
    IR_WALK (p->f, stmt, u->loop->body) {
        if (stmt->kind != IR_STORE || !ir_set_has(&stmt->notes->targets, object))
            continue;
        HL_PUSH(p->f->heap, stores, stmt);
        const ir_symbol *address = &stmt->notes->site->value, *first = &stores.at[0]->notes->site->value;
        if (!address->from_start || address->object != first->object || address->base != first->base ||
            (address->base && address->base->level > u->loop->notes->span->level))
            return (ir_accesses){0};
        IR_MEMBERS (id, stmt->notes->targets)
            *room = rounded(p->sizes[id]) < *room ? rounded(p->sizes[id]) : *room;
    }
    return stores;
}

static bool find_run(const planner *p, unit *u, int object)
{
    ir_function *f = p->f;
    const ir_span *span = u->loop->notes->span;
    int64_t room;
    const ir_accesses stores = stores_to(p, u, object, &room);
    ir_window window;
    ir_wide stride, trips;
    if (!stores.count || !ir_find_window(f, span, &stores, &window) || !ir_poly_is_constant(window.stride, &stride) ||
        !ir_poly_is_constant(span->trips, &trips) || stride < 4 || stride % 4 || trips < 1 ||
        stride * trips > LARGEST_EXCHANGE || !is_whole_words(window.start))
        return false;
    const ir_poly *first = ir_poly_mix(f->heap, 1, window.start, stride, span->least);
    const ir_poly *own = ir_poly_mix(f->heap, 1, window.start, stride, ir_poly_atom(f->heap, span->counter));
    if (!own || !ir_proves(f, span->facts, first) ||
        !ir_proves(f, span->facts, ir_poly_affine(f->heap, -1, first, room - stride * trips)))
        return false;
    const ir_notes *store = stores.at[0]->notes;
    const ir_symbol *address = &store->site->value;
    const ir_expr *base = address->base ? address->base->holder : ir_address(f, f->objects.at[address->object->id]);
    if (store->targets.at[0] == object)
        HL_PUSH(f->heap, u->runs,
                (written_run){store->targets, ir_binary(f, IR_OFFSET, base, ir_poly_expr(f, own, NULL)),
                              ir_binary(f, IR_OFFSET, base, ir_poly_expr(f, first, NULL)), (int64_t)stride,
                              (int64_t)(stride * trips)});
    return true;
}

/* A construct that can fault does neither: blocks would wait for what it left unwritten, or come to disagree. */
static void study_unit(planner *p, ir_stmt *stmt)
{
    ir_function *f = p->f;
    const ir_effects effects = ir_effects_of(f, stmt->body);
    const bool plain = !ir_can_fail(p->l, stmt) && !(effects.kinds & IR_KIND(IR_ATOMIC)) &&
                       !ir_notes_of(f, stmt)->tile &&
                       (!stmt->notes->tile_limit || ir_lanes_of(stmt) == p->l->target->threads);
    unit u = {stmt};
    IR_MEMBERS (id, effects.written)
        if (!ir_set_has(&effects.allocated, id))
            ir_set_add(f->heap, &u.written, id);
    IR_EACH (inner, stmt->body)
        u.loop = inner->shared ? inner : u.loop;
    u.repeatable = plain && (stmt->kind == IR_SINGLE ||
                             ir_sample_operations(stmt->body, p->l->target->sample) <= REPEATED_OPERATIONS);
    u.exchangeable = plain && !u.repeatable && !stmt->notes->tile_limit && u.loop &&
                     ir_count_reductions(stmt->reductions) <= MOST_REDUCTIONS;
    int64_t bytes = 0;
    IR_MEMBERS (id, u.written)
        u.exchangeable = u.exchangeable && p->sizes[id] && find_run(p, &u, id);
    for (size_t i = 0; i < u.runs.count; i++)
        bytes += u.runs.at[i].bytes;
    u.exchangeable &= bytes <= LARGEST_EXCHANGE;
    HL_PUSH(f->heap, p->units, u);
}

static void survey(planner *p, ir_list list, bool units)
{
    IR_EACH (stmt, list) {
        int64_t bytes;
        if (!units && stmt->kind == IR_ALLOCATE && ir_as_int(stmt->notes->capacity, &bytes) && bytes <= LARGEST_MIRROR)
            p->sizes[stmt->object->id] = bytes;
        if (stmt->kind != IR_SHARE && stmt->kind != IR_SINGLE) {
            survey(p, stmt->body, units);
            survey(p, stmt->otherwise, units);
        } else if (units && !(stmt->notes && stmt->notes->among_lanes)) {
            study_unit(p, stmt);
        }
    }
}

/* ---- Choosing ---- */

static bool writes_only(const unit *u, const bool *mirrored)
{
    IR_MEMBERS (id, u->written)
        if (!mirrored[id])
            return false;
    return u->repeatable || u->exchangeable;
}

/* The largest set such that a construct that writes one of them writes nothing else, and can do so on mirrors.
 * Returns whether every construct is of that kind. */
static bool choose(const planner *p, bool *mirrored, bool slots_too)
{
    int64_t total = 0;
    for (size_t i = 0; i < p->f->objects.count; i++)
        mirrored[i] = false;
    for (size_t i = 0; i < p->units.count; i++)
        IR_MEMBERS (id, p->units.at[i].written)
            if (!mirrored[id] && p->sizes[id] > 0 && (slots_too || p->f->objects.at[id]->storage == IR_LOCAL) &&
                total + rounded(p->sizes[id]) <= ALL_MIRRORS) {
                mirrored[id] = true;
                total += rounded(p->sizes[id]);
            }
    bool all = true;
    for (bool dropped = true; dropped;) {
        dropped = false;
        for (size_t i = 0; i < p->units.count; i++) {
            if (writes_only(&p->units.at[i], mirrored))
                continue;
            all = false;
            IR_MEMBERS (id, p->units.at[i].written) {
                dropped |= mirrored[id];
                mirrored[id] = false;
            }
        }
    }
    return all;
}

/* ---- Rewriting ---- */

/* An iteration stores to its own block's mirror as it likes, and at its end sends its whole window. */
static void publish_window(const ir_lowering *l, const unit *u, const written_run *run)
{
    ir_function *f = l->f;
    const int lanes = ir_lanes_of(u->stmt);
    const bool spread = lanes > 1 && run->window_bytes / 4 >= WORDS_FOR_LANES;
    ir_list *list = &u->loop->body;
    if (lanes > 1) {
        ir_stmt *construct =
            ir_append(f, list, (ir_stmt){.kind = spread ? IR_SHARE : IR_SINGLE, .place = u->stmt->place});
        *ir_notes_of(f, construct) = (ir_notes){.lanes = lanes, .among_lanes = true};
        list = &construct->body;
    }
    ir_stmt *loop = ir_publish(l, list, run->own, run->window_bytes, u->stmt->place);
    ir_notes_of(f, loop);
    loop->shared = spread;
    ir_notes_of(f, loop->body.first)->targets = run->targets;
}

static const ir_expr *take_mirror(ir_lowering *l, int64_t bytes)
{
    l->mirror_bytes += rounded(bytes);
    return ir_take_shared(l, (size_t)bytes);
}

static void make_exchange(ir_lowering *l, const unit *u)
{
    ir_function *f = l->f;
    ir_exchange *exchange = u->stmt->notes->exchange = HL_NEW(f->heap, ir_exchange, 1);
    for (size_t i = 0; i < u->runs.count; i++) {
        const written_run *run = &u->runs.at[i];
        publish_window(l, u, run);
        HL_PUSH(f->heap, exchange->runs, (ir_run){run->first, run->bytes});
    }
    const int64_t bytes = INT64_C(8) * l->target->blocks * ir_count_reductions(u->stmt->reductions);
    const int64_t trips = u->runs.count ? u->runs.at[0].bytes / u->runs.at[0].window_bytes : 0;
    exchange->roll_call = !bytes && trips <= (int64_t)(l->target->blocks - 1) * ir_tiles_together(u->stmt->notes);
    if (bytes) {
        exchange->cells = take_mirror(l, bytes);
        HL_PUSH(f->heap, exchange->runs, (ir_run){exchange->cells, bytes});
    }
}

/* The first block may answer only once every block has joined a round, and has no more use for the request. */
static void end_with_exchange(const ir_lowering *l)
{
    ir_function *f = l->f;
    bool settled = false;
    ir_simplify(f);
    IR_EACH (stmt, f->body) {
        const ir_effects effects = ir_effects_of(f, ir_only(stmt));
        IR_MEMBERS (id, effects.read) {
            const ir_object *object = f->objects.at[id];
            settled &=
                object->storage != IR_SLOT || l->program->slots[object->slot].bound || ir_set_has(&l->mirrored, id);
        }
        settled |= stmt->notes && stmt->notes->exchange;
    }
    ir_stmt *last = f->body.last;
    if (settled && last->notes && last->notes->exchange) {
        const ir_effects effects = ir_effects_of(f, ir_only(last));
        last->notes->exchange->is_answer = !last->reductions;
        IR_MEMBERS (id, effects.written) {
            const ir_object *object = f->objects.at[id];
            last->notes->exchange->is_answer &= object->storage != IR_SLOT || !l->program->slots[object->slot].bound;
        }
    }
    if (settled)
        return;
    ir_notes_of(f, ir_append(f, &f->body, (ir_stmt){.kind = IR_BARRIER}))->lanes = l->target->threads;
    ir_notes_of(f, ir_append(f, &f->body, (ir_stmt){.kind = IR_SHARE}))->exchange =
        hl_heap_copy(f->heap, &(ir_exchange){.is_answer = true, .roll_call = true}, sizeof(ir_exchange));
}

void ir_mirror_arrays(ir_lowering *l)
{
    ir_function *f = l->f;
    const size_t room = ALL_MIRRORS + (16 << 10);
    if (l->target->shared_bytes < room || ir_contains(f->body, IR_KIND(IR_PARALLEL)))
        return;
    ir_find_ranges(l->program, f);
    planner p = {l, f, HL_NEW(f->heap, int64_t, f->objects.count)};
    for (size_t i = 0; i < f->objects.count; i++) {
        const ir_expr *bytes =
            f->objects.at[i]->storage == IR_SLOT ? l->program->extents[f->objects.at[i]->slot].bytes : NULL;
        if (bytes && bytes->op == IR_CONSTANT && bytes->bits <= LARGEST_MIRROR)
            p.sizes[i] = (int64_t)bytes->bits;
    }
    survey(&p, f->body, false);
    survey(&p, f->body, true);

    /* The caller's arrays are worth mirroring only if that saves the grid's last barrier too. */
    bool *mirrored = HL_NEW(f->heap, bool, f->objects.count);
    const bool alone = !ir_can_fail(l, NULL) && choose(&p, mirrored, true);
    if (!alone)
        choose(&p, mirrored, false);

    l->round = ir_new_var(f, IR_U32, NULL);
    for (size_t i = 0; i < f->objects.count; i++)
        if (mirrored[i]) {
            ir_set_add(f->heap, &l->mirrored, (int)i);
            HL_PUSH(f->heap, l->homes, (ir_home){f->objects.at[i], .address = take_mirror(l, p.sizes[i])});
        }
    bool exchanges = alone;
    for (size_t i = 0; i < p.units.count; i++) {
        const unit *u = &p.units.at[i];
        if (!writes_only(u, mirrored))
            continue;
        u->stmt->notes->per_block = u->repeatable;
        if (u->exchangeable)
            make_exchange(l, u);
        exchanges |= u->exchangeable;
    }
    l->code->first_block_answers = alone;
    l->code->kept_bytes = exchanges ? (size_t)(128 + 2 * (2 * l->mirror_bytes + 8 * (int64_t)l->target->blocks)) : 0;
    l->round = exchanges ? l->round : NULL;
    if (alone)
        end_with_exchange(l);
}
