/* Deciding how a region runs. */
#include "compile/regions.h"

#include "compile/fold.h"

bool ir_is_overlap(const hl_program *program, int object)
{
    const ir_object *o = program->function->objects.at[object];
    return o->storage == IR_SLOT && o->slot >= program->unit->param_count;
}

static const char *name_of(const ir_var *var)
{
    return var->name ? var->name : "a variable";
}

static bool defined_elsewhere(ir_function *f, const ir_region *r, const ir_stmt *loop, const ir_var *var)
{
    int definitions = 0;
    IR_WALK (f, stmt, r->stmt->body)
        definitions += stmt->var == var && (stmt->kind != IR_DECLARE || stmt->value);
    IR_WALK (f, stmt, loop->body)
        definitions -= stmt->var == var;
    return definitions > 0;
}

static bool appears_in(ir_function *f, ir_list list, ir_kind kind, const ir_var *var)
{
    IR_WALK (f, stmt, list) {
        if (stmt->kind != kind)
            continue;
        if (kind == IR_FOR && stmt->var == var)
            return true;
        const ir_effects inside = kind == IR_FOR ? (ir_effects){0} : ir_effects_of(f, stmt->body);
        if (ir_set_has(&inside.used, var->id) || ir_set_has(&inside.assigned, var->id))
            return true;
    }
    return false;
}

static void examine_variable(ir_function *f, ir_region *r, ir_shared_loop *loop, const ir_var *var)
{
    const bool carried = ir_live_into(f, loop->stmt->body, var), kept = ir_live_after(f, loop->stmt, var);
    if (ir_set_has(&r->effects.declared, var->id)) {
        r->keeps_threads |= kept || (carried && defined_elsewhere(f, r, loop->stmt, var));
    } else if (!carried && !kept) {
        return;
    } else if (appears_in(f, loop->stmt->body, IR_FOR, var)) {
        r->obstacle = hl_heap_printf(f->heap, "the inner index '%s' is shared", name_of(var));
        r->fix = hl_heap_printf(f->heap, "add private(%s)", name_of(var));
    } else if (appears_in(f, r->stmt->body, IR_CRITICAL, var)) {
        ir_set_add(f->heap, &loop->locked, var->id);
    } else if (carried) {
        r->obstacle = hl_heap_printf(f->heap, "iterations pass the shared variable '%s' to one another", name_of(var));
        r->fix = hl_heap_printf(f->heap, "name '%s' in a reduction or private clause", name_of(var));
    } else {
        ir_set_add(f->heap, &loop->published, var->id);
    }
}

static bool names_object(const ir_expr *e, int object)
{
    for (int i = 0; i < e->count; i++)
        if (names_object(e->operands[i], object))
            return true;
    return e->op == IR_ADDRESS && e->object->id == object;
}

static bool is_named_outside(ir_list list, const ir_stmt *loop, int object)
{
    IR_EACH (stmt, list) {
        IR_FIELDS (field, stmt)
            if (names_object(*field, object))
                return true;
        if ((stmt != loop && is_named_outside(stmt->body, loop, object)) ||
            is_named_outside(stmt->otherwise, loop, object))
            return true;
    }
    return false;
}

static void examine_loop(ir_function *f, ir_region *r, ir_stmt *stmt)
{
    ir_shared_loop loop = {stmt, ir_effects_of(f, stmt->body)};
    if (ir_escapes(f, stmt->body))
        r->obstacle = "a jump leaves the parallel loop";
    IR_MEMBERS (id, loop.effects.assigned) {
        const ir_var *var = f->vars.at[id];
        if (ir_assigns_outside(&loop.effects, id) && !ir_reduction_of(stmt->reductions, var) &&
            !ir_reduction_of(r->stmt->reductions, var))
            examine_variable(f, r, &loop, var);
    }
    IR_MEMBERS (id, loop.effects.written) {
        if (!ir_set_has(&r->effects.allocated, id) || ir_set_has(&loop.effects.allocated, id))
            continue;
        if (!is_named_outside(r->stmt->body, stmt, id))
            ir_set_add(f->heap, &loop.scratch, id);
        else
            r->keeps_threads = true;
    }
    HL_PUSH(f->heap, r->loops, loop);
}

/* Whether threads may come to differ by taking turns: one draws a ticket, say, and with it a slot of its own. */
static bool tells_threads_apart(ir_function *f, const ir_region *r, ir_list list)
{
    IR_EACH (stmt, list) {
        if (stmt->kind != IR_ATOMIC && stmt->kind != IR_CRITICAL && stmt->kind != IR_SINGLE) {
            if (!stmt->shared && (tells_threads_apart(f, r, stmt->body) || tells_threads_apart(f, r, stmt->otherwise)))
                return true;
            continue;
        }
        const ir_effects effects = ir_effects_of(f, ir_only(stmt));
        IR_MEMBERS (id, effects.assigned)
            if (ir_assigns_outside(&effects, id) && ir_set_has(&r->effects.declared, id) &&
                ir_live_after(f, stmt, f->vars.at[id]))
                return true;
        IR_MEMBERS (id, effects.written)
            if (ir_set_has(&r->effects.allocated, id) && !ir_set_has(&effects.allocated, id))
                return true;
    }
    return false;
}

/* Such a division cannot be checked before the update, which may have to be tried again. */
static bool divides_old_value(const ir_expr *e, const ir_var *old)
{
    for (int i = 0; i < e->count; i++)
        if (divides_old_value(e->operands[i], old))
            return true;
    return (e->op == IR_DIV || e->op == IR_REM) && ir_may_fault(e) && ir_mentions(e, old);
}

static void add_assigned_outside_loops(ir_function *f, const ir_region *r, ir_list list, ir_set *shared)
{
    IR_EACH (stmt, list) {
        if (stmt->var && ir_assigns_outside(&r->effects, stmt->var->id) &&
            !ir_reduction_of(r->stmt->reductions, stmt->var))
            ir_set_add(f->heap, shared, stmt->var->id);
        if (!stmt->shared)
            add_assigned_outside_loops(f, r, stmt->body, shared);
        add_assigned_outside_loops(f, r, stmt->otherwise, shared);
    }
}

ir_set ir_shared_by_threads(ir_function *f, const ir_region *r)
{
    ir_set shared = {0};
    add_assigned_outside_loops(f, r, r->stmt->body, &shared);
    for (size_t i = 0; i < r->loops.count; i++) {
        ir_set_merge(f->heap, &shared, &r->loops.at[i].locked);
        ir_set_merge(f->heap, &shared, &r->loops.at[i].published);
    }
    return shared;
}

static void examine_threads(const hl_program *program, ir_region *r)
{
    ir_function *f = program->function;
    int64_t wanted;
    IR_WALK (f, stmt, ir_only(r->stmt))
        if (ir_reduces_memory(stmt->reductions) && (stmt->shared || stmt == r->stmt))
            r->obstacle = "it reduces an array or a global while its threads keep values of their own";
    IR_MEMBERS (id, r->effects.written)
        if (ir_is_overlap(program, id))
            r->obstacle = "it writes to arrays that overlap";
    const ir_set shared = ir_shared_by_threads(f, r);
    IR_MEMBERS (id, shared)
        if (appears_in(f, r->stmt->body, IR_FOR, f->vars.at[id])) {
            r->obstacle = hl_heap_printf(f->heap, "the index '%s' is shared", name_of(f->vars.at[id]));
            r->fix = hl_heap_printf(f->heap, "add private(%s)", name_of(f->vars.at[id]));
        }
    if ((r->effects.asks_thread || r->effects.asks_team) && r->stmt->address && !ir_as_int(r->stmt->address, &wanted)) {
        r->obstacle = "it asks about its team, and num_threads is not a constant";
        r->fix = "bind the argument that num_threads names";
    }
}

ir_region *ir_examine_region(const hl_program *program, ir_stmt *construct)
{
    ir_function *f = program->function;
    ir_region *r = hl_heap_copy(f->heap, &(ir_region){construct}, sizeof *r);
    r->effects = ir_effects_of(f, r->stmt->body);
    r->keeps_threads = r->effects.asks_thread || r->effects.asks_team;
    if (ir_escapes(f, r->stmt->body))
        r->obstacle = "a jump leaves the parallel region";
    IR_WALK (f, stmt, r->stmt->body) {
        if (stmt->shared)
            examine_loop(f, r, stmt);
        if (stmt->kind == IR_ATOMIC && stmt->value && divides_old_value(stmt->value, stmt->var))
            r->obstacle = "an atomic update divides integers";
    }

    r->keeps_threads = r->keeps_threads || (r->loops.count && tells_threads_apart(f, r, r->stmt->body));

    /* A private copy of an array can only stand in for addresses that are formed inside a loop. */
    int *uses = ir_reduces_memory(r->stmt->reductions) ? HL_NEW(f->heap, int, f->vars.count) : NULL;
    for (size_t i = 0; uses && i <= r->loops.count; i++)
        ir_count_uses(f, i ? r->loops.at[i - 1].stmt->body : r->stmt->body, uses, i ? -1 : 1);
    for (const ir_reduction *reduction = r->stmt->reductions; uses && reduction; reduction = reduction->next)
        r->keeps_threads |= reduction->count && uses[reduction->var->id];

    if (r->keeps_threads)
        examine_threads(program, r);
    r->obstacle = r->stmt->text ? r->stmt->text : r->obstacle;
    return r;
}
