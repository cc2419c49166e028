/* How each parallel region runs. Most are dissolved: the code around their loops means the same for a team of one, so
 * it joins the serial code, and only the loops are shared out. The rest keep a life for each thread. */
#include "compile/passes.h"

/* Code that asks for its thread number often sizes arrays for no more than this. */
enum { LARGEST_VISIBLE_TEAM = 64 };

typedef struct {
    ir_stmt *stmt;
    ir_effects effects;
    ir_set locked, published; /* shared variables that it assigns: in memory throughout, and only on their way out */
    ir_set scratch;           /* private objects that each iteration can have to itself */
} shared_loop;

typedef struct {
    ir_stmt *stmt;
    ir_effects effects;
    HL_LIST(shared_loop) loops;
    bool keeps_threads;
    const char *obstacle, *fix;
} region;

typedef struct {
    hl_program *program;
    ir_function *f;
    bool hid_team; /* a region that asks about its team may run with fewer threads than omp_get_max_threads() */
} resolver;

bool ir_is_overlap(const hl_program *program, int object)
{
    const ir_object *o = program->function->objects.at[object];
    return o->storage == IR_SLOT && o->slot >= program->unit->param_count;
}

/* ---- Nesting ---- */

/* An inner `parallel for` runs on one thread, but still says that its iterations are independent. */
static void keep_independence(ir_function *f, const ir_stmt *inner)
{
    if (inner->text || inner->value || inner->reductions)
        return;
    const ir_effects effects = ir_effects_of(f, inner->body);
    IR_EACH (stmt, inner->body) {
        if (!stmt->shared || effects.asks_thread)
            continue;
        const ir_effects loop = ir_effects_of(f, stmt->body);
        bool writes_private = false;
        IR_MEMBERS (id, loop.written)
            writes_private |= ir_set_has(&effects.allocated, id) && !ir_set_has(&loop.allocated, id);
        stmt->simd |= !writes_private;
    }
}

static void flatten_nesting(ir_function *f, ir_list *list, bool in_work, bool in_critical)
{
    IR_TAKE (stmt, list) {
        const bool misplaced = in_work && (stmt->shared || stmt->kind == IR_SINGLE || stmt->kind == IR_BARRIER);
        if (stmt->kind == IR_PARALLEL) {
            keep_independence(f, stmt);
            ir_serialise(f, &stmt->body, false);
        }
        const bool is_work = stmt->shared || stmt->kind == IR_SINGLE || stmt->kind == IR_CRITICAL;
        flatten_nesting(f, &stmt->body, in_work || is_work, in_critical || stmt->kind == IR_CRITICAL);
        flatten_nesting(f, &stmt->otherwise, in_work, in_critical);
        if (stmt->kind == IR_PARALLEL || misplaced || (stmt->kind == IR_CRITICAL && in_critical))
            ir_serialise_one(f, list, stmt, true);
        else
            ir_link(list, stmt);
    }
}

/* ---- Deciding ---- */

static const char *name_of(const ir_var *var)
{
    return var->name ? var->name : "a variable";
}

static bool defined_elsewhere(ir_function *f, const region *r, const ir_stmt *loop, const ir_var *var)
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

static void examine_variable(ir_function *f, region *r, shared_loop *loop, const ir_var *var)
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

static int count_mentions(ir_function *f, ir_list list, int object)
{
    int count = 0;
    IR_WALK (f, stmt, list) {
        ir_effects effects = {0};
        IR_FIELDS (field, stmt)
            ir_add_uses(f, &effects, *field);
        count += ir_set_has(&effects.addressed, object);
    }
    return count;
}

static void examine_loop(ir_function *f, region *r, ir_stmt *stmt)
{
    shared_loop loop = {stmt, ir_effects_of(f, stmt->body)};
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
        if (count_mentions(f, r->stmt->body, id) == count_mentions(f, stmt->body, id))
            ir_set_add(f->heap, &loop.scratch, id);
        else
            r->keeps_threads = true;
    }
    HL_PUSH(f->heap, r->loops, loop);
}

/* Whether threads may come to differ by taking turns: one draws a ticket, say, and with it a slot of its own. */
static bool tells_threads_apart(ir_function *f, const region *r, ir_list list)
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

static bool reduces_memory(const ir_reduction *r)
{
    while (r && !r->count)
        r = r->next;
    return r != NULL;
}

/* Shared variables that must be in memory while the threads of a region run on their own. */
static ir_set shared_by_threads(ir_function *f, const region *r)
{
    ir_set shared = {0};
    int *assignments = HL_NEW(f->heap, int, f->vars.count);
    IR_WALK (f, stmt, r->stmt->body)
        if (stmt->var)
            assignments[stmt->var->id]++;
    for (size_t i = 0; i < r->loops.count; i++) {
        IR_WALK (f, stmt, r->loops.at[i].stmt->body)
            if (stmt->var)
                assignments[stmt->var->id]--;
        ir_set_merge(f->heap, &shared, &r->loops.at[i].locked);
        ir_set_merge(f->heap, &shared, &r->loops.at[i].published);
    }
    IR_MEMBERS (id, r->effects.assigned)
        if (assignments[id] && ir_assigns_outside(&r->effects, id) &&
            !ir_reduction_of(r->stmt->reductions, f->vars.at[id]))
            ir_set_add(f->heap, &shared, id);
    return shared;
}

static void examine_threads(const resolver *s, region *r)
{
    ir_function *f = s->f;
    int64_t wanted;
    IR_WALK (f, stmt, ir_only(r->stmt))
        if (reduces_memory(stmt->reductions) && (stmt->shared || stmt == r->stmt))
            r->obstacle = "it reduces an array or a global while its threads keep values of their own";
    IR_MEMBERS (id, r->effects.written)
        if (ir_is_overlap(s->program, id))
            r->obstacle = "it writes to arrays that overlap";
    const ir_set shared = shared_by_threads(f, r);
    IR_MEMBERS (id, shared)
        if (appears_in(f, r->stmt->body, IR_FOR, f->vars.at[id])) {
            r->obstacle = hl_heap_printf(f->heap, "the index '%s' is shared", name_of(f->vars.at[id]));
            r->fix = hl_heap_printf(f->heap, "add private(%s)", name_of(f->vars.at[id]));
        }
    if (r->effects.asks_thread && r->stmt->address && !ir_as_int(r->stmt->address, &wanted)) {
        r->obstacle = "it uses thread numbers, and num_threads is not a constant";
        r->fix = "bind the argument that num_threads names";
    }
}

static void examine(const resolver *s, region *r)
{
    ir_function *f = s->f;
    r->effects = ir_effects_of(f, r->stmt->body);
    r->keeps_threads = r->effects.asks_thread || r->effects.asks_team;
    if (ir_escapes(f, r->stmt->body))
        r->obstacle = "a jump leaves the parallel region";
    IR_WALK (f, stmt, r->stmt->body)
        if (stmt->shared)
            examine_loop(f, r, stmt);

    r->keeps_threads = r->keeps_threads || (r->loops.count && tells_threads_apart(f, r, r->stmt->body));

    /* A private copy of an array can only stand in for addresses that are formed inside a loop. */
    int *uses = reduces_memory(r->stmt->reductions) ? HL_NEW(f->heap, int, f->vars.count) : NULL;
    for (size_t i = 0; uses && i <= r->loops.count; i++)
        ir_count_uses(f, i ? r->loops.at[i - 1].stmt->body : r->stmt->body, uses, i ? -1 : 1);
    for (const ir_reduction *reduction = r->stmt->reductions; uses && reduction; reduction = reduction->next)
        r->keeps_threads |= reduction->count && uses[reduction->var->id];

    if (r->keeps_threads)
        examine_threads(s, r);
    r->obstacle = r->stmt->text ? r->stmt->text : r->obstacle;
}

/* ---- Rewriting ---- */

static void store_assignments(ir_function *f, ir_list *list, ir_var *var, const ir_expr *cell, bool reads_too)
{
    IR_TAKE (stmt, list) {
        if (reads_too)
            IR_FIELDS (field, stmt)
                *field = ir_substitute(f, *field, var, ir_load(f, var->type, cell, stmt->place));
        store_assignments(f, &stmt->body, var, cell, reads_too);
        store_assignments(f, &stmt->otherwise, var, cell, reads_too);
        const bool assigns = stmt->kind == IR_ASSIGN && stmt->var == var;
        if (!assigns || !reads_too)
            ir_link(list, stmt);
        if (assigns)
            ir_store(f, list, cell, reads_too ? stmt->value : ir_use(f, var), stmt->place);
    }
}

/* Keeps variables in memory while `stmt` runs; `before` and `after` take the code that moves them. */
static void demote(ir_function *f, const ir_set *vars, bool reads_too, ir_list *before, ir_stmt *stmt, ir_list *after)
{
    IR_MEMBERS (id, *vars) {
        ir_var *var = f->vars.at[id];
        const ir_expr *cell = ir_allocate(f, before, ir_int(f, IR_I64, ir_size(var->type)), var->name, stmt->place);
        ir_store(f, before, cell, ir_use(f, var), stmt->place);
        store_assignments(f, &stmt->body, var, cell, reads_too);
        ir_assign(f, after, var, ir_load(f, var->type, cell, stmt->place), stmt->place);
    }
}

static void share(ir_function *f, ir_list *list, ir_stmt *loop)
{
    ir_fail_if(f, list,
               ir_binary(f, IR_AND, ir_with(f, IR_LE, loop->range.step, 0), ir_with(f, IR_NE, ir_trips(f, loop), 0)),
               "the loop's step leads away from its limit", loop->place);
    ir_stmt *construct = ir_append(f, list, (ir_stmt){.kind = IR_SHARE, .place = loop->place});
    ir_notes_of(f, construct);
    for (const ir_reduction *r = loop->reductions; r; r = r->next)
        ir_add_reduction(f, &construct->reductions, *r);
    ir_link(&construct->body, loop);
}

static const shared_loop *find_loop(const region *r, const ir_stmt *stmt)
{
    for (size_t i = 0; i < r->loops.count; i++)
        if (r->loops.at[i].stmt == stmt)
            return &r->loops.at[i];
    return NULL;
}

static bool move_into_its_loop(const region *r, ir_stmt *allocation)
{
    for (size_t i = 0; i < r->loops.count; i++) {
        if (!ir_set_has(&r->loops.at[i].scratch, allocation->object->id))
            continue;
        ir_list body = {0};
        ir_link(&body, allocation);
        ir_splice(&body, r->loops.at[i].stmt->body);
        r->loops.at[i].stmt->body = body;
        return true;
    }
    return false;
}

static void dissolve(ir_function *f, const region *r, ir_list *list)
{
    IR_TAKE (stmt, list) {
        const shared_loop *loop = find_loop(r, stmt);
        if (!loop) {
            dissolve(f, r, &stmt->body);
            dissolve(f, r, &stmt->otherwise);
            if (stmt->kind != IR_ALLOCATE || !move_into_its_loop(r, stmt))
                ir_serialise_one(f, list, stmt, true);
            continue;
        }
        for (const ir_reduction *outer = r->stmt->reductions; outer; outer = outer->next)
            if (!ir_reduction_of(stmt->reductions, outer->var) &&
                ir_set_has(outer->count ? &loop->effects.used : &loop->effects.assigned, outer->var->id))
                ir_add_reduction(f, &stmt->reductions, *outer);
        ir_list after = {0};
        demote(f, &loop->locked, true, list, stmt, &after);
        demote(f, &loop->published, false, list, stmt, &after);
        share(f, list, stmt);
        ir_splice(list, after);
    }
}

/* A reduction leaves its result with every thread; one that is in memory then needs a store. */
static void share_among_threads(ir_function *f, const ir_set *in_memory, ir_list *list)
{
    IR_TAKE (stmt, list) {
        if (!stmt->shared) {
            share_among_threads(f, in_memory, &stmt->body);
            share_among_threads(f, in_memory, &stmt->otherwise);
            ir_link(list, stmt);
            continue;
        }
        ir_list stores = {0};
        for (const ir_reduction *r = stmt->reductions; r; r = r->next) {
            if (!ir_set_has(in_memory, r->var->id))
                continue;
            ir_var *var = r->var, *total = ir_declare(f, list, ir_use(f, var), stmt->place);
            ir_rename(f, ir_only(stmt), var, total);
            ir_assign(f, &stores, var, ir_use(f, total), stmt->place);
        }
        share(f, list, stmt);
        if (stores.first)
            ir_append(f, list, (ir_stmt){.kind = IR_SINGLE, .place = stmt->place, .body = stores});
        if (stores.first || !stmt->reductions)
            ir_append(f, list, (ir_stmt){.kind = IR_BARRIER, .place = stmt->place});
    }
}

static void keep_threads(resolver *s, const region *r, ir_list *list)
{
    ir_function *f = s->f;
    hl_program *program = s->program;
    int64_t most = LARGEST_VISIBLE_TEAM, wanted;
    if (r->stmt->address && ir_as_int(r->stmt->address, &wanted) && wanted < most)
        most = wanted < 1 ? 1 : wanted;
    const bool visible = r->effects.asks_thread || r->effects.asks_team;
    if (visible || r->effects.kinds & (IR_KIND(IR_CRITICAL) | IR_KIND(IR_ATOMIC))) /* each thread takes its turn */
        program->max_team = most < program->max_team ? (int)most : program->max_team;
    program->sees_team |= visible;

    const ir_set in_memory = shared_by_threads(f, r);
    ir_list after = {0};
    share_among_threads(f, &in_memory, &r->stmt->body);
    demote(f, &in_memory, true, list, r->stmt, &after);
    r->stmt->value = r->stmt->address = NULL;
    ir_link(list, r->stmt);
    ir_splice(list, after);
}

static const ir_expr *own_object(void *context, const ir_expr *e)
{
    const ir_expr *const *pair = context;
    return e->op == IR_ADDRESS && e->object == pair[0]->object ? pair[1] : e;
}

static ir_list serial_copy(ir_function *f, ir_stmt *stmt)
{
    ir_list copy = ir_clone(f, ir_only(stmt));
    IR_WALK (f, inner, copy) {
        ir_notes_of(f, inner)->rare = true;
        inner->simd = inner->simd && !inner->shared;
        if (inner->kind != IR_ALLOCATE)
            continue;
        const ir_expr *pair[] = {ir_address(f, inner->object), NULL};
        inner->object = ir_new_object(f, IR_LOCAL, inner->object->name);
        pair[1] = ir_address(f, inner->object);
        IR_WALK (f, user, copy)
            ir_rewrite_stmt(f, user, own_object, pair);
    }
    ir_serialise(f, &copy, true);
    return copy;
}

static void apply(resolver *s, const region *r, ir_list *list)
{
    ir_function *f = s->f;
    ir_stmt *stmt = r->stmt;
    s->hid_team |= (r->obstacle || stmt->value) && (r->effects.asks_thread || r->effects.asks_team);
    if (r->obstacle) {
        IR_WALK (f, loop, stmt->body)
            if (loop->shared || (!r->loops.count && ir_is_loop(loop))) {
                ir_notes_of(f, loop)->limit = r->obstacle;
                loop->notes->fix = r->fix;
                loop->simd = false;
            }
        ir_serialise(f, &stmt->body, true);
        ir_serialise_one(f, list, stmt, true);
        return;
    }
    if (stmt->value && (stmt->value->op != IR_CONSTANT || !stmt->value->bits)) {
        ir_stmt *choice = ir_if(f, list, stmt->value, stmt->place);
        choice->otherwise = serial_copy(f, stmt);
        list = &choice->body;
    }
    if (r->keeps_threads) {
        keep_threads(s, r, list);
    } else {
        dissolve(f, r, &stmt->body);
        ir_serialise_one(f, list, stmt, true);
    }
}

static void resolve(resolver *s, ir_list *list)
{
    IR_TAKE (stmt, list) {
        if (stmt->kind == IR_PARALLEL) {
            apply(s, stmt->notes->state, list);
            continue;
        }
        resolve(s, &stmt->body);
        resolve(s, &stmt->otherwise);
        ir_serialise_one(s->f, list, stmt, true);
    }
}

void ir_resolve_sharing(hl_program *program)
{
    ir_function *f = program->function;
    resolver s = {program, f};
    IR_WALK (f, stmt, f->body)
        if (stmt->kind == IR_PARALLEL)
            flatten_nesting(f, &stmt->body, false, false);
    ir_normalise(f);
    IR_WALK (f, stmt, f->body)
        if (stmt->kind == IR_PARALLEL) {
            region *r = hl_heap_copy(f->heap, &(region){stmt}, sizeof *r);
            examine(&s, r);
            ir_notes_of(f, stmt)->state = r;
        }
    resolve(&s, &f->body);
    if (ir_effects_of(f, f->body).asks_max_team && program->max_team > (s.hid_team ? 1 : LARGEST_VISIBLE_TEAM))
        program->max_team = s.hid_team ? 1 : LARGEST_VISIBLE_TEAM;
}
