#include "compile/effects.h"

void ir_add_uses(ir_function *f, ir_effects *effects, const ir_expr *e)
{
    if (e->op == IR_VAR)
        ir_set_add(f->heap, &effects->used, e->var->id);
    if (e->op == IR_ADDRESS)
        ir_set_add(f->heap, &effects->addressed, e->object->id);
    effects->asks_thread |= e->op == IR_THREAD;
    effects->asks_team |= e->op == IR_TEAM;
    effects->asks_max_team |= e->op == IR_MAX_TEAM;
    for (int i = 0; i < e->count; i++)
        ir_add_uses(f, effects, e->operands[i]);
}

ir_effects ir_effects_of(ir_function *f, ir_list list)
{
    ir_effects effects = {0};
    IR_WALK (f, stmt, list) {
        effects.kinds |= IR_KIND(stmt->kind);
        IR_FIELDS (field, stmt)
            ir_add_uses(f, &effects, *field);
        for (const ir_reduction *r = stmt->reductions; r; r = r->next)
            if (r->count) {
                ir_set_add(f->heap, &effects.used, r->var->id);
                ir_add_uses(f, &effects, r->offset);
                ir_add_uses(f, &effects, r->count);
            }
        if (stmt->var)
            ir_set_add(f->heap, stmt->kind == IR_DECLARE ? &effects.declared : &effects.assigned, stmt->var->id);
        if (stmt->kind == IR_ALLOCATE)
            ir_set_add(f->heap, &effects.allocated, stmt->object->id);
        if (!ir_accessed(stmt) || !stmt->notes)
            continue;
        if (stmt->kind != IR_STORE)
            ir_set_merge(f->heap, &effects.read, &stmt->notes->targets);
        if (stmt->kind != IR_DECLARE && stmt->value)
            ir_set_merge(f->heap, &effects.written, &stmt->notes->targets);
    }
    return effects;
}

bool ir_assigns_outside(const ir_effects *effects, int var)
{
    return ir_set_has(&effects->assigned, var) && !ir_set_has(&effects->declared, var);
}

ir_list ir_save_assigned(ir_function *f, ir_list *list, ir_list trial, ir_place place)
{
    const ir_effects effects = ir_effects_of(f, trial);
    ir_list restore = {0};
    IR_MEMBERS (id, effects.assigned)
        if (ir_assigns_outside(&effects, id))
            ir_assign(f, &restore, f->vars.at[id], ir_hold(f, list, ir_use(f, f->vars.at[id]), place), place);
    return restore;
}

bool ir_writes_outside(const ir_effects *effects)
{
    IR_MEMBERS (object, effects->written)
        if (!ir_set_has(&effects->allocated, object))
            return true;
    return false;
}

bool ir_is_invariant(const ir_effects *effects, const ir_expr *e)
{
    for (int i = 0; i < e->count; i++)
        if (!ir_is_invariant(effects, e->operands[i]))
            return false;
    if (e->op == IR_ADDRESS)
        return !ir_set_has(&effects->allocated, e->object->id);
    return e->op != IR_VAR ||
           !(ir_set_has(&effects->assigned, e->var->id) || ir_set_has(&effects->declared, e->var->id));
}

bool ir_escapes(ir_function *f, ir_list list)
{
    IR_WALK (f, stmt, list)
        if (stmt->kind == IR_EXIT)
            ir_notes_of(f, stmt->target)->mark = 0;
    IR_WALK (f, stmt, list) {
        if (stmt->kind == IR_EXIT && !stmt->target->notes->mark)
            return true;
        if (stmt->notes)
            stmt->notes->mark = 1;
    }
    return false;
}

static void count_uses(const ir_expr *e, int *counts, int times)
{
    if (e->op == IR_VAR)
        counts[e->var->id] += times;
    for (int i = 0; i < e->count; i++)
        count_uses(e->operands[i], counts, times);
}

void ir_count_uses(ir_function *f, ir_list list, int *counts, int times)
{
    IR_WALK (f, stmt, list) {
        IR_FIELDS (field, stmt)
            count_uses(*field, counts, times);
        for (const ir_reduction *r = stmt->reductions; r; r = r->next) {
            counts[r->var->id] += times;
            if (r->count) {
                count_uses(r->offset, counts, times);
                count_uses(r->count, counts, times);
            }
        }
    }
}

int *ir_use_counts(ir_function *f)
{
    int *counts = HL_NEW(f->heap, int, f->vars.count);
    ir_count_uses(f, f->body, counts, 1);
    return counts;
}

const ir_reduction *ir_reduction_of(const ir_reduction *reductions, const ir_var *var)
{
    while (reductions && reductions->var != var)
        reductions = reductions->next;
    return reductions;
}

int ir_count_reductions(const ir_reduction *reductions)
{
    int count = 0;
    for (; reductions; reductions = reductions->next)
        count++;
    return count;
}

bool ir_reduces_memory(const ir_reduction *reductions)
{
    while (reductions && !reductions->count)
        reductions = reductions->next;
    return reductions != NULL;
}

/* Follows one value of one variable forwards, until it is read or nothing new is reached. */
typedef struct {
    ir_function *f;
    const ir_var *var;
    const ir_stmt *source;
    bool read, again;
} tracker;

enum { AT_HEAD = 1, AT_EXIT = 2 };

static void note_reads(tracker *t, ir_stmt *stmt, bool held)
{
    if (!held)
        return;
    IR_FIELDS (field, stmt)
        t->read |= ir_mentions(*field, t->var) && !(stmt->kind == IR_ATOMIC && stmt->var == t->var);
    for (const ir_reduction *r = stmt->reductions; r; r = r->next)
        t->read |= r->var == t->var || (r->count && (ir_mentions(r->count, t->var) || ir_mentions(r->offset, t->var)));
}

static bool track(tracker *t, ir_list list, bool held);

static bool track_loop(tracker *t, ir_stmt *loop, bool held)
{
    ir_notes *notes = ir_notes_of(t->f, loop);
    const bool at_head = (held || notes->mark & AT_HEAD) && loop->var != t->var;
    note_reads(t, loop, notes->mark & AT_HEAD && loop->var != t->var);
    if (track(t, loop->body, at_head) && !(notes->mark & AT_HEAD)) {
        notes->mark |= AT_HEAD;
        t->again = true;
    }
    return (loop->kind == IR_FOR && at_head) || notes->mark & AT_EXIT;
}

static bool track(tracker *t, ir_list list, bool held)
{
    for (ir_stmt *stmt = list.first; stmt && !t->read; stmt = stmt == list.last ? NULL : stmt->next) {
        note_reads(t, stmt, held);
        if (ir_is_loop(stmt)) {
            held = track_loop(t, stmt, held);
        } else if (stmt->kind == IR_IF || stmt->kind == IR_SINGLE) {
            const bool after_body = track(t, stmt->body, held);
            held = track(t, stmt->otherwise, held) || after_body;
        } else if (stmt->kind == IR_EXIT || stmt->kind == IR_FAIL) {
            if (held && stmt->target)
                ir_notes_of(t->f, stmt->target)->mark |= AT_EXIT;
            held = false;
        } else if (stmt->body.first) {
            held = track(t, stmt->body, held);
            held |= stmt->notes && stmt->notes->mark & AT_EXIT;
        } else {
            held &= stmt->var != t->var;
        }
        held |= stmt == t->source;
    }
    return held;
}

static bool is_read(tracker t, ir_list list)
{
    IR_WALK (t.f, stmt, list)
        if (stmt->notes)
            stmt->notes->mark = 0;
    do {
        t.again = false;
        track(&t, list, !t.source);
    } while (t.again && !t.read);
    return t.read;
}

bool ir_live_into(ir_function *f, ir_list list, const ir_var *var)
{
    return is_read((tracker){.f = f, .var = var}, list);
}

bool ir_live_after(ir_function *f, const ir_stmt *stmt, const ir_var *var)
{
    return is_read((tracker){.f = f, .var = var, .source = stmt}, f->body);
}
