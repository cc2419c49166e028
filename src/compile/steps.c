/* A barrier for groups that need not run at the same time: the kernel saves its variables and ends, and the next launch
 * skips to that place. Skipping, unlike a jump into a loop, leaves the control flow reducible, which OpenCL asks for.
 */
#include "compile/lower.h"
#include "compile/pointers.h"

typedef struct {
    ir_lowering *l;
    ir_function *f;
    ir_stmt *end;
    ir_var *resume; /* the barrier that is being skipped to, or 0 once the code runs */

    int *uses;
    ir_set crossing; /* variables that are read outside the stretch that sets them */
    size_t most_saved[2];
    const ir_expr *cells[2]; /* both by ir_notes.in_region */
} splitter;

static bool has_barrier(ir_list list)
{
    return ir_contains(list, IR_KIND(IR_BARRIER));
}

static void note_crossing(splitter *s, ir_list stretch)
{
    ir_count_uses(s->f, stretch, s->uses, -1);
    IR_WALK (s->f, stmt, stretch)
        if (stmt->var && s->uses[stmt->var->id])
            ir_set_add(s->f->heap, &s->crossing, stmt->var->id);
    ir_count_uses(s->f, stretch, s->uses, 1);
}

static void find_crossing(splitter *s, ir_list list)
{
    ir_list stretch = {0};
    IR_EACH (stmt, list) {
        if (!has_barrier(ir_only(stmt))) {
            stretch = (ir_list){stretch.first ? stretch.first : stmt, stmt};
            continue;
        }
        note_crossing(s, stretch);
        stretch = (ir_list){0};
        find_crossing(s, stmt->body);
        find_crossing(s, stmt->otherwise);
    }
    note_crossing(s, stretch);
}

static void open_loops(ir_function *f, ir_list *list)
{
    IR_TAKE (stmt, list) {
        if (has_barrier(ir_only(stmt))) {
            open_loops(f, &stmt->body);
            open_loops(f, &stmt->otherwise);
            if (stmt->kind == IR_FOR)
                ir_test_each_time(f, list, stmt);
        }
        ir_link(list, stmt);
    }
}

/* Leaves at each barrier the set of variables to save. */
static void plan_saving(splitter *s)
{
    ir_function *f = s->f;
    const ir_pointers pointers = ir_find_pointers(f);
    s->uses = ir_use_counts(f);
    find_crossing(s, f->body);
    s->l->code->keeps_addresses = pointers.stored.targets.count > 0;
    IR_WALK (f, stmt, f->body) {
        if (stmt->kind != IR_BARRIER)
            continue;
        ir_set *saved = stmt->notes->state = HL_NEW(f->heap, ir_set, 1);
        IR_MEMBERS (id, s->crossing)
            if (!ir_set_meets(&pointers.vars[id].targets, &s->l->on_stack) && ir_live_after(f, stmt, f->vars.at[id])) {
                ir_set_add(f->heap, saved, id);
                s->l->code->keeps_addresses |= f->vars.at[id]->type == IR_PTR;
            }
        size_t *most = &s->most_saved[stmt->notes->in_region];
        *most = saved->count > *most ? saved->count : *most;
    }
}

/* Outside a region all threads hold the same values, so one saves them. Steps alternate between two sets of cells, as a
 * slow group may still be reading the last. */
static int64_t copies(const splitter *s, bool in_region)
{
    return in_region ? (int64_t)s->l->target->blocks * s->l->target->threads : 2;
}

static const ir_expr *cell(const splitter *s, bool in_region, int number, const char *side)
{
    const ir_expr *copy = ir_convert(s->f, IR_I64, ir_named(s->f, in_region ? "HL_TILE(1, 1)" : side));
    return ir_element(s->f, s->cells[in_region], ir_with(s->f, IR_ADD, copy, number * copies(s, in_region)), 8);
}

static ir_list *if_resuming(const splitter *s, ir_list *list, ir_op op, int barrier, ir_place place)
{
    return &ir_if(s->f, list, ir_with(s->f, op, ir_use(s->f, s->resume), barrier), place)->body;
}

/* `running` is the end of the stretch before the barrier. */
static void split_at(const splitter *s, ir_list *list, ir_list *running, const ir_stmt *barrier)
{
    ir_function *f = s->f;
    const ir_place place = barrier->place;
    const ir_set *saved = barrier->notes->state;
    const bool in_region = barrier->notes->in_region;
    const int number = ++s->l->code->pauses;
    ir_list *saving = in_region || !saved->count
                          ? running
                          : &ir_if(f, running, ir_is_zero(f, ir_named(f, "HL_TILE(1, 1)")), place)->body;
    ir_list *resuming = if_resuming(s, list, IR_EQ, number, place);
    IR_MEMBERS (id, *saved) {
        ir_var *var = f->vars.at[id];
        ir_store(f, saving, cell(s, in_region, id_at, "HL_NEXT_SIDE"), ir_use(f, var), place);
        ir_assign(f, resuming, var, ir_load(f, var->type, cell(s, in_region, id_at, "HL_SIDE"), place), place);
    }
    ir_effect(f, running, NULL, ir_named(f, hl_heap_printf(f->heap, "hl_pause(hl_self, %d)", number)), place);
    ir_exit(f, running, s->end);
    ir_assign(f, resuming, s->resume, ir_int(f, IR_I32, 0), place);
}

/* Barriers are numbered in order, so a statement holds the wanted one if no later than its last. */
static void split(const splitter *s, ir_list *list)
{
    ir_function *f = s->f;
    ir_list stretch = {0};
    IR_TAKE (stmt, list) {
        if (!has_barrier(ir_only(stmt))) {
            ir_link(&stretch, stmt);
            continue;
        }
        ir_list *running = if_resuming(s, list, IR_EQ, 0, stmt->place);
        *running = stretch;
        stretch = (ir_list){0};
        if (stmt->kind == IR_BARRIER) {
            split_at(s, list, running, stmt);
            continue;
        }
        split(s, &stmt->body);
        const ir_expr *resume = ir_use(f, s->resume);
        if (stmt->kind == IR_IF)
            stmt->value = ir_select(f, resume, ir_with(f, IR_LE, resume, s->l->code->pauses), stmt->value);
        split(s, &stmt->otherwise);
        ir_link(if_resuming(s, list, IR_LE, s->l->code->pauses, stmt->place), stmt);
    }
    ir_splice(list, stretch);
}

void ir_split_steps(ir_lowering *l)
{
    ir_function *f = l->f;
    if (!has_barrier(f->body))
        return;
    splitter s = {l, f};
    open_loops(f, &f->body);
    plan_saving(&s);
    for (int in_region = 0; in_region < 2; in_region++)
        if (s.most_saved[in_region])
            s.cells[in_region] =
                ir_take_arena(l, ir_int(f, IR_I64, 8 * (int64_t)s.most_saved[in_region] * copies(&s, in_region)));
    const ir_list body = f->body;
    l->code->is_straight = true;
    IR_EACH (stmt, body)
        l->code->is_straight &= stmt->kind == IR_BARRIER || !has_barrier(ir_only(stmt));
    f->body = (ir_list){0};
    s.resume = ir_declare(f, &f->body, ir_named(f, "HL_RESUME"), body.first->place);
    s.end = ir_append(f, &f->body, (ir_stmt){.kind = IR_BLOCK, .place = body.first->place, .body = body});
    split(&s, &s.end->body);
}
