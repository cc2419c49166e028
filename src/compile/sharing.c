/* Rewriting each region as it has been decided to run. */
#include "compile/regions.h"

typedef struct {
    hl_program *program;
    ir_function *f;
    bool hid_team; /* a region that asks about its team may run with fewer threads than omp_get_max_threads() */
} resolver;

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

static const ir_shared_loop *find_loop(const ir_region *r, const ir_stmt *stmt)
{
    for (size_t i = 0; i < r->loops.count; i++)
        if (r->loops.at[i].stmt == stmt)
            return &r->loops.at[i];
    return NULL;
}

static bool move_into_its_loop(const ir_region *r, ir_stmt *allocation)
{
    for (size_t i = 0; i < r->loops.count; i++) {
        if (!ir_set_has(&r->loops.at[i].scratch, allocation->object->id))
            continue;
        ir_list body = {0};
        ir_link(&body, allocation);
        ir_prepend(&r->loops.at[i].stmt->body, body);
        return true;
    }
    return false;
}

static void dissolve(ir_function *f, const ir_region *r, ir_list *list)
{
    IR_TAKE (stmt, list) {
        const ir_shared_loop *loop = find_loop(r, stmt);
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

static void keep_threads(resolver *s, const ir_region *r, ir_list *list)
{
    ir_function *f = s->f;
    hl_program *program = s->program;
    int64_t most = IR_LARGEST_VISIBLE_TEAM, wanted;
    if (r->stmt->address && ir_as_int(r->stmt->address, &wanted) && wanted < most)
        most = wanted < 1 ? 1 : wanted;
    const bool visible = r->effects.asks_thread || r->effects.asks_team;
    if (visible || r->effects.kinds & (IR_KIND(IR_CRITICAL) | IR_KIND(IR_ATOMIC))) /* each thread takes its turn */
        program->max_team = most < program->max_team ? (int)most : program->max_team;
    program->sees_team |= visible;

    const ir_set in_memory = ir_shared_by_threads(f, r);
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

static void apply(resolver *s, const ir_region *r, ir_list *list)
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
    ir_settle_teams(f);
    ir_normalise(f);
    IR_WALK (f, stmt, f->body)
        if (stmt->kind == IR_PARALLEL)
            ir_notes_of(f, stmt)->state = ir_examine_region(program, stmt);
    resolve(&s, &f->body);
    if (ir_effects_of(f, f->body).asks_max_team && program->max_team > (s.hid_team ? 1 : IR_LARGEST_VISIBLE_TEAM))
        program->max_team = s.hid_team ? 1 : IR_LARGEST_VISIBLE_TEAM;
}
