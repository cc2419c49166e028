#include "compile/fold.h"
#include "compile/passes.h"
#include "compile/pointers.h"

enum { MOST_EARLY_READS = 256 };

static void add_loaded(const ir_pointers *pointers, const ir_expr *e, ir_set *objects)
{
    if (e->op == IR_LOAD)
        ir_add_targets(pointers, e->operands[0], objects);
    for (int i = 0; i < e->count; i++)
        add_loaded(pointers, e->operands[i], objects);
}

static bool limit_may_change(const ir_pointers *pointers, const ir_stmt *loop)
{
    ir_set loaded = {0}, stored = {0};
    add_loaded(pointers, loop->range.limit, &loaded);
    if (!loaded.count || loop->shared || loop->simd)
        return false;
    IR_WALK (pointers->f, stmt, loop->body)
        if (stmt->kind == IR_STORE || stmt->kind == IR_ATOMIC)
            ir_add_targets(pointers, stmt->address, &stored);
    return ir_set_meets(&loaded, &stored) || ir_contains(loop->body, IR_KIND(IR_BARRIER) | IR_KIND(IR_CRITICAL));
}

void ir_test_each_time(ir_function *f, ir_list *list, ir_stmt *loop)
{
    const ir_range range = loop->range;
    ir_var *var = loop->var;
    const ir_expr *next = ir_binary(f, range.down ? IR_SUB : IR_ADD, ir_convert(f, IR_I64, ir_use(f, var)), range.step);

    ir_list body = {0};
    ir_exit(f, &ir_if(f, &body, ir_has_ended(f, loop), loop->place)->body, loop);
    ir_splice(&body, loop->body);
    ir_assign(f, &body, var, ir_convert(f, var->type, next), loop->place);
    ir_assign(f, list, var, range.first, loop->place);
    *loop = (ir_stmt){.kind = IR_LOOP, .place = loop->place, .body = body, .text = loop->text};
}

static void settle_limits(const ir_pointers *pointers, ir_list *list)
{
    IR_TAKE (stmt, list) {
        settle_limits(pointers, &stmt->body);
        settle_limits(pointers, &stmt->otherwise);
        if (stmt->kind == IR_FOR && limit_may_change(pointers, stmt))
            ir_test_each_time(pointers->f, list, stmt);
        ir_link(list, stmt);
    }
}

typedef struct {
    ir_function *f;
    ir_list *list;
    ir_place place;
} lifter;

static const ir_expr *lift(void *context, const ir_expr *e)
{
    const lifter *l = context;
    if ((e->op != IR_LOAD && e->op != IR_DIV && e->op != IR_REM) || !ir_may_fault(e))
        return e;
    return ir_hold(l->f, l->list, e, e->place.file ? e->place : l->place);
}

static void lift_faults(ir_function *f, ir_list *list)
{
    IR_TAKE (stmt, list) {
        lifter l = {f, list, stmt->place};
        if (stmt->kind == IR_DECLARE && stmt->value) {
            ir_expr root = *stmt->value;
            for (int i = 0; i < root.count; i++)
                root.operands[i] = ir_rewrite(f, root.operands[i], lift, &l);
            stmt->value = ir_build(f, root);
            stmt->place = root.place.file ? root.place : stmt->place;
        } else if (stmt->kind == IR_ATOMIC) { /* its value needs `var`, which does not exist before it */
            stmt->address = ir_rewrite(f, stmt->address, lift, &l);
        } else {
            ir_rewrite_stmt(f, stmt, lift, &l);
        }
        lift_faults(f, &stmt->body);
        lift_faults(f, &stmt->otherwise);
        ir_link(list, stmt);
    }
}

void ir_normalise(ir_function *f)
{
    ir_pointers pointers = ir_find_pointers(f);
    settle_limits(&pointers, &f->body);
    lift_faults(f, &f->body);
    pointers = ir_find_pointers(f);
    IR_WALK (f, stmt, f->body) {
        const ir_expr *address = ir_accessed(stmt);
        if (!address)
            continue;
        ir_notes *notes = ir_notes_of(f, stmt);
        notes->targets = (ir_set){0};
        ir_add_targets(&pointers, address, &notes->targets);
        notes->misaligned = !ir_is_aligned(&pointers, address, ir_size(ir_accessed_type(stmt)));
    }
}

typedef struct {
    const ir_expr *load, *value;
} early_read;

typedef struct {
    hl_program *program;
    ir_set written;
    ir_list start;
    HL_LIST(early_read) reads;
} early_reader;

static void read_early(early_reader *r, ir_list *list, ir_stmt *stmt)
{
    ir_function *f = r->program->function;
    int64_t offset;
    const ir_object *object = ir_named_object(ir_accessed(stmt), &offset);
    if (!object || object->storage != IR_SLOT || ir_set_has(&r->written, object->id) || offset < 0 ||
        offset > INT32_MAX)
        return;
    const ir_expr *bytes = r->program->extents[object->slot].bytes;
    const ir_expr *too_short = ir_with(f, IR_LT, bytes, offset + ir_size(stmt->var->type));
    size_t i = 0;
    while (i < r->reads.count && !ir_same(r->reads.at[i].load, stmt->value))
        i++;
    if (i == MOST_EARLY_READS)
        return;
    if (i == r->reads.count) {
        ir_var *var = ir_declare(f, &r->start, ir_int(f, stmt->var->type, 0), stmt->place);
        ir_list *present = &ir_if(f, &r->start, ir_is_zero(f, too_short), stmt->place)->body;
        ir_assign(f, present, var, ir_hold(f, present, stmt->value, stmt->place), stmt->place);
        *ir_notes_of(f, present->first) = *stmt->notes;
        HL_PUSH(f->heap, r->reads, (early_read){stmt->value, ir_hold(f, &r->start, ir_use(f, var), stmt->place)});
    }
    if (r->program->checked)
        ir_fail_if(f, list, too_short, hl_heap_printf(f->heap, "subscript out of range of '%s'", object->name),
                   stmt->place);
    stmt->value = r->reads.at[i].value;
}

static void read_early_in(early_reader *r, ir_list *list)
{
    IR_TAKE (stmt, list) {
        if (stmt->kind == IR_DECLARE && ir_accessed(stmt) && ir_is_integer(stmt->var->type))
            read_early(r, list, stmt);
        read_early_in(r, &stmt->body);
        read_early_in(r, &stmt->otherwise);
        ir_link(list, stmt);
    }
}

void ir_read_parameters_once(hl_program *program)
{
    ir_function *f = program->function;
    early_reader r = {program, ir_effects_of(f, f->body).written};
    read_early_in(&r, &f->body);
    ir_prepend(&f->body, r.start);
}
