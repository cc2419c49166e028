/* Serial code on a team. Each thread repeats it, so all hold the same variables and take the same path without talking.
 * A stretch that stores is run by the first thread alone, which then passes on what the others need through memory. */
#include "compile/lower.h"

#define CONSTRUCTS (IR_KIND(IR_SHARE) | IR_KIND(IR_PARALLEL))

typedef struct {
    ir_function *f;
    int *uses;
    HL_LIST(ir_stmt *) singles;
} isolator;

typedef HL_LIST(ir_stmt *) stretch;

typedef struct {
    ir_stmt *block;
    ir_var *which;
    HL_LIST(ir_stmt *) targets;
} way_out;

static void redirect_exits(ir_function *f, ir_list *list, way_out *out)
{
    IR_TAKE (stmt, list) {
        ir_notes_of(f, stmt)->state = out;
        redirect_exits(f, &stmt->body, out);
        redirect_exits(f, &stmt->otherwise, out);
        if (stmt->kind == IR_EXIT && ir_notes_of(f, stmt->target)->state != out) {
            HL_PUSH(f->heap, out->targets, stmt->target);
            ir_assign(f, list, out->which, ir_int(f, IR_I32, (int64_t)out->targets.count), stmt->place);
            stmt->target = out->block;
        }
        ir_link(list, stmt);
    }
}

static void add_single(isolator *s, ir_list *list, ir_list body)
{
    ir_function *f = s->f;
    const ir_place place = body.first->place;
    way_out *out = HL_NEW(f->heap, way_out, 1);
    if (ir_escapes(f, body)) {
        ir_list block = {0};
        out->which = ir_declare(f, list, ir_int(f, IR_I32, 0), place);
        out->block = ir_append(f, &block, (ir_stmt){.kind = IR_BLOCK, .place = place, .body = body});
        redirect_exits(f, &out->block->body, out);
        body = block;
    }
    HL_PUSH(f->heap, s->singles, ir_append(f, list, (ir_stmt){.kind = IR_SINGLE, .place = place, .body = body}));
    for (size_t i = 0; i < out->targets.count; i++)
        ir_exit(f, &ir_if(f, list, ir_with(f, IR_EQ, ir_use(f, out->which), (int64_t)i + 1), place)->body,
                out->targets.at[i]);
}

/* Whether the variables that it sets are read only in the stretch, whose own uses have been taken off the count. */
static bool stays_inside(const isolator *s, ir_stmt *stmt)
{
    IR_WALK (s->f, inner, ir_only(stmt))
        if (inner->var && s->uses[inner->var->id])
            return false;
    return !ir_escapes(s->f, ir_only(stmt));
}

/* The single runs from the first statement that stores, or reads what is stored, or serves nothing else, to the last
 * store. Loads that come before it can be repeated by everyone at no cost in barriers. */
static void close_stretch(isolator *s, ir_list *list, stretch *run, bool ends_list)
{
    ir_function *f = s->f;
    size_t first = run->count, end = 0;
    ir_set written = {0};
    for (size_t i = run->count; i-- > 0;) {
        const ir_effects effects = ir_effects_of(f, ir_only(run->at[i]));
        const bool stores = effects.kinds & IR_KIND(IR_STORE);
        end = stores && !end ? i + 1 : end;
        first = stores || ir_set_meets(&effects.read, &written) ? i : first;
        ir_set_merge(f->heap, &written, &effects.written);
    }
    for (size_t i = 0; i < end; i++)
        ir_count_uses(f, ir_only(run->at[i]), s->uses, -1);
    while (end && first > 0 && stays_inside(s, run->at[first - 1]))
        first--;
    for (size_t i = 0; i < end; i++)
        ir_count_uses(f, ir_only(run->at[i]), s->uses, 1);

    ir_list body = {0};
    for (size_t i = 0; i < run->count; i++) {
        ir_stmt *stmt = run->at[i];
        const bool outlives = stmt->kind == IR_ALLOCATE && !(ends_list && end == run->count);
        if (outlives)
            stmt->value = stmt->notes->capacity;
        ir_link(i >= first && i < end && !outlives ? &body : list, stmt);
        if (i + 1 == end)
            add_single(s, list, body);
    }
    run->count = 0;
}

static void isolate(isolator *s, ir_list *list)
{
    stretch run = {0};
    IR_TAKE (stmt, list) {
        if (!ir_contains(ir_only(stmt), CONSTRUCTS)) {
            HL_PUSH(s->f->heap, run, stmt);
            continue;
        }
        close_stretch(s, list, &run, false);
        if (!(IR_KIND(stmt->kind) & CONSTRUCTS)) {
            isolate(s, &stmt->body);
            isolate(s, &stmt->otherwise);
        }
        ir_link(list, stmt);
    }
    close_stretch(s, list, &run, true);
}

static ir_set *needed_by_others(const isolator *s, ir_stmt *single)
{
    ir_function *f = s->f;
    ir_effects effects = ir_effects_of(f, single->body);
    ir_set *needed = HL_NEW(f->heap, ir_set, 1);
    ir_set_merge(f->heap, &effects.assigned, &effects.declared);
    ir_count_uses(f, single->body, s->uses, -1);
    IR_MEMBERS (id, effects.assigned)
        if (s->uses[id] && ir_live_after(f, single, f->vars.at[id]))
            ir_set_add(f->heap, needed, id);
    ir_count_uses(f, single->body, s->uses, 1);
    return needed;
}

static bool guards_what_follows(ir_function *f, const ir_stmt *single)
{
    IR_WALK (f, stmt, single->body)
        if (stmt->notes && stmt->notes->guards)
            return true;
    return false;
}

/* The others learn of a fault at a barrier. Passing variables on brings one anyway. */
static void broadcast(ir_function *f, ir_list *list)
{
    IR_TAKE (stmt, list) {
        ir_list after = {0};
        if (stmt->kind == IR_SINGLE) {
            const ir_set *needed = stmt->notes->state;
            const ir_expr *cells =
                needed->count ? ir_allocate(f, list, ir_int(f, IR_I64, 8 * (int64_t)needed->count), NULL, stmt->place)
                              : NULL;
            if (!needed->count && guards_what_follows(f, stmt))
                ir_append(f, &after, (ir_stmt){.kind = IR_BARRIER, .place = stmt->place});
            IR_MEMBERS (id, *needed) {
                ir_var *var = f->vars.at[id];
                const ir_expr *cell = ir_with(f, IR_OFFSET, cells, 8 * (int64_t)id_at);
                ir_notes *notes = ir_notes_of(f, ir_store(f, &stmt->body, cell, ir_use(f, var), stmt->place));
                ir_set_add(f->heap, &notes->targets, cells->object->id);
                const ir_expr *value = ir_hold(f, &after, ir_load(f, var->type, cell, stmt->place), stmt->place);
                *ir_notes_of(f, after.last) = *notes;
                ir_assign(f, &after, var, value, stmt->place);
            }
        } else if (!(IR_KIND(stmt->kind) & CONSTRUCTS)) {
            broadcast(f, &stmt->body);
            broadcast(f, &stmt->otherwise);
        }
        ir_link(list, stmt);
        ir_splice(list, after);
    }
}

void ir_isolate_stores(ir_lowering *l)
{
    ir_function *f = l->f;
    isolator s = {f, ir_use_counts(f)};
    isolate(&s, &f->body);
    s.uses = ir_use_counts(f);
    for (size_t i = 0; i < s.singles.count; i++)
        ir_notes_of(f, s.singles.at[i])->state = needed_by_others(&s, s.singles.at[i]);
    broadcast(f, &f->body);
}
