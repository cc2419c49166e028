#include "compile/chunking.h"

#include "compile/fold.h"
#include "compile/pointers.h"

enum { LONGEST_TEST = 64, MOST_TESTS = 32 };

typedef struct {
    const ir_ranges *ranges;
    ir_function *f;
    ir_stmt *share, *loop;
    const ir_expr *reached; /* IR_I32, from the arguments */
    const ir_poly *first;   /* the counter in iteration 0 */
    HL_LIST(hl_stream) streams;
    const char *obstacle; /* the first that an array met */
} candidate;

static const char *at(ir_function *f, const ir_stmt *stmt, const char *reason)
{
    return hl_heap_printf(f->heap, "%s:%d: %s", stmt->place.file, stmt->place.line, reason);
}

static bool refuse(candidate *c, const ir_stmt *stmt, const ir_object *object, const char *reason)
{
    if (!c->obstacle)
        c->obstacle = at(c->f, stmt, hl_heap_printf(c->f->heap, "'%s' %s", object->name, reason));
    return false;
}

static bool fills_window(const candidate *c, const ir_accesses *all, const ir_poly *stride)
{
    ir_wide bytes;
    if (all->count != 1 || all->at[0]->kind != IR_STORE || !ir_poly_is_constant(stride, &bytes) ||
        bytes != ir_size(ir_accessed_type(all->at[0])))
        return false;
    IR_EACH (stmt, c->loop->body)
        if (stmt == all->at[0])
            return true;
    return false;
}

static bool find_written(candidate *c, const ir_object *object, const ir_accesses *all, hl_stream *stream)
{
    ir_function *f = c->f;
    ir_window window;
    if (!ir_find_window(f, c->loop->notes->span, all, &window) || ir_poly_level(window.start) > 0 ||
        ir_poly_level(window.stride) > 0)
        return refuse(c, all->at[0], object, "is not written in separate stretches that follow from the arguments");
    const ir_poly *start = ir_poly_add(f->heap, window.start, ir_poly_mul(f->heap, window.stride, c->first));
    if (!start || window.stride->terms[0].factor < 0)
        return refuse(c, all->at[0], object, "is used from its end backwards");
    stream->start = ir_poly_expr(f, start, NULL);
    stream->width = stream->stride = ir_with(f, IR_MAX, ir_poly_expr(f, window.stride, NULL), 0);
    if (fills_window(c, all, window.stride))
        stream->direction = HL_OUT;
    return true;
}

static bool find_read(candidate *c, const ir_object *object, const ir_accesses *all, hl_stream *stream)
{
    ir_function *f = c->f;
    const ir_poly *stride = NULL;
    const ir_expr *before = NULL, *end = NULL; /* how far below and above the moving origin it goes */
    for (size_t i = 0; i < all->count; i++) {
        const ir_site *site = all->at[i]->notes->site;
        const ir_poly *own, *rest;
        ir_poly_split(f->heap, site->value.poly, c->loop->notes->span->counter, &own, &rest);
        rest = ir_poly_add(f->heap, rest, ir_poly_mul(f->heap, own, c->first));
        const ir_expr *below = ir_maximum(f, site->facts, ir_poly_affine(f->heap, -1, rest, 0), NULL);
        const ir_expr *above =
            ir_maximum(f, site->facts, ir_poly_affine(f->heap, 1, rest, ir_size(ir_accessed_type(all->at[i]))), NULL);
        if (own->count == 0 || ir_poly_level(own) > 0 || (stride && !ir_poly_equal(own, stride)) || !below || !above ||
            !ir_proves(f, site->facts, own))
            return refuse(c, all->at[i], object, "is not read in a stretch that moves forwards with the loop");
        stride = own;
        before = before && !ir_same(before, below) ? ir_binary(f, IR_MAX, before, below) : below;
        end = end && !ir_same(end, above) ? ir_binary(f, IR_MAX, end, above) : above;
    }
    if (!stride)
        return false;
    stream->start = ir_binary(f, IR_SUB, ir_int(f, IR_I64, 0), before);
    stream->stride = ir_with(f, IR_MAX, ir_poly_expr(f, stride, NULL), 0);
    stream->width = ir_with(f, IR_MAX, ir_binary(f, IR_ADD, before, end), 0);
    return true;
}

static bool find_stream(candidate *c, const ir_object *object, const ir_set *reduced, hl_stream *stream)
{
    enum { MOST_ACCESSES = 64 };
    const hl_slot *slot = &c->ranges->program->slots[object->slot];
    const ir_accesses inside = ir_accesses_to(c->f, c->loop->body, object);
    if (slot->bound || inside.count == 0)
        return false;
    const ir_accesses all = ir_accesses_to(c->f, c->f->body, object);
    const ir_stmt *last = all.at[all.count - 1];
    if (all.count > inside.count)
        return refuse(c, c->loop, object,
                      last->notes->rare
                          ? "is needed whole if the `if` clause is false or num_threads is 1; bind what they test"
                          : "is also used outside this loop");
    bool plain = !slot->compared && !ir_set_has(reduced, object->id) && inside.count <= MOST_ACCESSES;
    for (size_t i = 0; i < inside.count; i++)
        plain &= inside.at[i]->notes->site->value.object == object && inside.at[i]->kind != IR_ATOMIC;
    if (!plain)
        return refuse(c, inside.at[0], object, "is needed whole");
    *stream = (hl_stream){.slot = object->slot, .direction = slot->direction};
    return (slot->direction == HL_IN ? find_read : find_written)(c, object, &inside, stream);
}

static void examine(candidate *c)
{
    ir_function *f = c->f;
    const ir_span *span = c->loop->notes->span;
    if (!span->counter || ir_poly_level(span->trips) > 0 || ir_poly_level(span->least) > 0 || c->loop->range.down) {
        c->obstacle = at(f, c->loop, "the loop does not count upwards over a range that follows from the arguments");
        return;
    }
    if (ir_contains(c->loop->body, IR_KIND(IR_CRITICAL))) {
        c->obstacle = at(f, c->loop, "the loop has a critical section");
        return;
    }
    const ir_pointers pointers = ir_find_pointers(f);
    ir_set reduced = {0};
    for (const ir_reduction *r = c->share->reductions; r; r = r->next)
        ir_add_targets(&pointers, ir_use(f, r->var), &reduced);
    c->first = span->least;
    for (size_t i = 0; i < f->objects.count; i++) {
        hl_stream stream;
        if (f->objects.at[i]->storage == IR_SLOT && find_stream(c, f->objects.at[i], &reduced, &stream))
            HL_PUSH(f->heap, c->streams, stream);
    }
    if (!c->obstacle)
        c->obstacle = at(f, c->loop, "the loop uses no array that is passed with each call");
}

/* A loop whose threads keep anything else of their own is never an IR_SHARE outside a region. */
static bool suits_any_cut(const ir_stmt *share)
{
    for (const ir_reduction *r = share->reductions; r; r = r->next)
        if (ir_is_float(r->type))
            return false;
    return true;
}

static const ir_expr *only_value(ir_function *f, const ir_var *var)
{
    const ir_expr *value = NULL;
    IR_WALK (f, stmt, f->body) {
        if (stmt->var == var && stmt->kind != IR_DECLARE)
            return NULL;
        value = stmt->var == var ? stmt->value : value;
    }
    return value;
}

/* `e` for ir_evaluate, or NULL if it is not a short expression of the integer arguments. */
static const ir_expr *from_arguments(ir_function *f, const ir_expr *e, int *budget)
{
    if (!e || --*budget < 0 || !ir_is_integer(e->type) || ir_may_fault(e))
        return NULL;
    if (e->op == IR_VAR)
        return from_arguments(f, only_value(f, e->var), budget);
    if (e->op != IR_CONSTANT && e->op != IR_ARGUMENT && (e->op < IR_CONVERT || e->op > IR_SELECT))
        return NULL;
    ir_expr shape = *e;
    for (int i = 0; i < e->count; i++)
        if (!(shape.operands[i] = from_arguments(f, e->operands[i], budget)))
            return NULL;
    return e->count ? ir_build(f, shape) : e;
}

static const ir_expr *both(ir_function *f, const ir_expr *a, const ir_expr *b)
{
    return ir_select(f, a, b, ir_int(f, IR_I32, 0));
}

/* Of the loops that run once or not at all, as the arguments say, takes the one with the most streams. */
static void search(const ir_ranges *ranges, ir_list list, const ir_expr *reached, int *tests, candidate *best)
{
    ir_function *f = ranges->f;
    IR_EACH (stmt, list) {
        const bool matters = stmt->kind == IR_IF && ir_contains(ir_only(stmt), IR_KIND(IR_SHARE) | IR_KIND(IR_EXIT));
        const ir_expr *test =
            matters && ++*tests <= MOST_TESTS ? from_arguments(f, stmt->value, &(int){LONGEST_TEST}) : NULL;
        if (stmt->kind == IR_SHARE) {
            candidate c = {ranges, f, stmt, stmt->body.first, reached};
            while (!c.loop->shared)
                c.loop = c.loop->next;
            examine(&c);
            *best = !best->share || c.streams.count > best->streams.count ? c : *best;
        } else if (stmt->kind == IR_BLOCK) {
            search(ranges, stmt->body, reached, tests, best);
        } else if (test) {
            search(ranges, stmt->body, both(f, reached, test), tests, best);
            search(ranges, stmt->otherwise, both(f, reached, ir_is_zero(f, test)), tests, best);
        }
        /* Such as `if (n < 1) return;`. */
        if (test && stmt->body.last && stmt->body.last->kind == IR_EXIT && !ir_escapes(f, stmt->otherwise))
            reached = both(f, reached, ir_is_zero(f, test));
        else if (ir_escapes(f, ir_only(stmt)))
            return;
    }
}

void ir_find_chunking(const ir_ranges *ranges, hl_chunking *chunking)
{
    ir_function *f = ranges->f;
    const hl_unit *unit = ranges->program->unit;
    candidate best = {0};
    search(ranges, f->body, ir_int(f, IR_I32, 1), &(int){0}, &best);
    if (best.streams.count && ranges->program->max_team >= 1024) {
        const ir_expr *trips = ir_poly_expr(f, best.loop->notes->span->trips, NULL);
        *chunking = (hl_chunking){NULL, ir_select(f, best.reached, trips, ir_int(f, IR_I64, 0)), best.streams.at,
                                  (int)best.streams.count, suits_any_cut(best.share)};
        best.share->notes->chunked = true;
        return;
    }
    chunking->declined =
        best.share && !best.streams.count
            ? best.obstacle
            : hl_heap_printf(
                  f->heap,
                  "%s:%d: %s has no parallel loop that runs at most once, as its arguments say, on a large team",
                  unit->place.file, unit->place.line, unit->name);
}
