#include "compile/walk.h"

#include <string.h>

ir_notes *ir_notes_of(ir_function *f, ir_stmt *stmt)
{
    if (!stmt->notes)
        stmt->notes = HL_NEW(f->heap, ir_notes, 1);
    return stmt->notes;
}

ir_stmt *ir_walk_next(ir_walker *walker, ir_stmt *stmt)
{
    ir_stmt *const in_order[] = {stmt == walker->last ? NULL : stmt->next, stmt->otherwise.first, stmt->body.first};
    ir_stmt *next = NULL;
    for (size_t i = 0; i < HL_COUNT(in_order); i++) {
        if (next && in_order[i])
            HL_PUSH(walker->heap, walker->pending, next);
        next = in_order[i] ? in_order[i] : next;
    }
    return next || !walker->pending.count ? next : walker->pending.at[--walker->pending.count];
}

ir_stmt *ir_take(ir_list *list)
{
    ir_stmt *first = list->first;
    *list = (ir_list){0};
    return first;
}

ir_list ir_only(ir_stmt *stmt)
{
    return (ir_list){stmt, stmt};
}

ir_stmt *ir_link(ir_list *list, ir_stmt *stmt)
{
    stmt->next = NULL;
    ir_splice(list, ir_only(stmt));
    return stmt;
}

void ir_splice(ir_list *list, ir_list more)
{
    if (!more.first)
        return;
    *(list->last ? &list->last->next : &list->first) = more.first;
    list->last = more.last;
}

void ir_prepend(ir_list *list, ir_list more)
{
    ir_splice(&more, *list);
    *list = more;
}

/* The originals are only read, because other threads may be copying them too. */
typedef struct copied {
    const ir_stmt *original;
    ir_stmt *copy;
    const struct copied *outer;
} copied;

static ir_list clone_list(ir_function *f, ir_list list, const copied *around)
{
    ir_list copies = {0};
    for (const ir_stmt *stmt = list.first; stmt; stmt = stmt == list.last ? NULL : stmt->next) {
        ir_stmt *copy = ir_append(f, &copies, *stmt);
        if (stmt->notes)
            copy->notes = hl_heap_copy(f->heap, stmt->notes, sizeof *stmt->notes);
        for (ir_reduction **r = &copy->reductions; *r; r = &(*r)->next)
            *r = hl_heap_copy(f->heap, *r, sizeof **r);
        for (const copied *outer = around; outer && stmt->target; outer = outer->outer)
            if (outer->original == stmt->target)
                copy->target = outer->copy;
        const copied here = {stmt, copy, around};
        copy->body = clone_list(f, stmt->body, &here);
        copy->otherwise = clone_list(f, stmt->otherwise, &here);
    }
    return copies;
}

ir_list ir_clone(ir_function *f, ir_list list)
{
    return clone_list(f, list, NULL);
}

ir_function *ir_clone_function(hl_heap *heap, const ir_function *original)
{
    ir_function *f = HL_NEW(heap, ir_function, 1);
    f->heap = heap;
    for (size_t i = 0; i < original->vars.count; i++)
        HL_PUSH(heap, f->vars, original->vars.at[i]);
    for (size_t i = 0; i < original->objects.count; i++)
        HL_PUSH(heap, f->objects, original->objects.at[i]);
    f->body = ir_clone(f, original->body);
    return f;
}

bool ir_is_loop(const ir_stmt *stmt)
{
    return stmt->kind == IR_FOR || stmt->kind == IR_LOOP;
}

bool ir_contains(ir_list list, unsigned kinds)
{
    for (const ir_stmt *stmt = list.first; stmt; stmt = stmt == list.last ? NULL : stmt->next)
        if (IR_KIND(stmt->kind) & kinds || ir_contains(stmt->body, kinds) || ir_contains(stmt->otherwise, kinds))
            return true;
    return false;
}

const ir_expr *ir_accessed(const ir_stmt *stmt)
{
    if (stmt->kind == IR_STORE || stmt->kind == IR_ATOMIC)
        return stmt->address;
    return stmt->kind == IR_DECLARE && stmt->value && stmt->value->op == IR_LOAD ? stmt->value->operands[0] : NULL;
}

ir_type ir_accessed_type(const ir_stmt *stmt)
{
    return stmt->kind == IR_STORE ? stmt->value->type : stmt->var->type;
}

ir_var *ir_declare(ir_function *f, ir_list *list, const ir_expr *value, ir_place place)
{
    ir_var *var = ir_new_var(f, value->type, NULL);
    ir_append(f, list, (ir_stmt){.kind = IR_DECLARE, .place = place, .var = var, .value = value});
    return var;
}

void ir_assign(ir_function *f, ir_list *list, ir_var *var, const ir_expr *value, ir_place place)
{
    ir_append(f, list, (ir_stmt){.kind = IR_ASSIGN, .place = place, .var = var, .value = value});
}

ir_stmt *ir_store(ir_function *f, ir_list *list, const ir_expr *address, const ir_expr *value, ir_place place)
{
    return ir_append(f, list, (ir_stmt){.kind = IR_STORE, .place = place, .address = address, .value = value});
}

const ir_expr *ir_allocate(ir_function *f, ir_list *list, const ir_expr *bytes, const char *name, ir_place place)
{
    ir_object *object = ir_new_object(f, IR_LOCAL, name);
    ir_stmt *stmt =
        ir_append(f, list, (ir_stmt){.kind = IR_ALLOCATE, .place = place, .object = object, .value = bytes});
    if (!ir_has_op(bytes, IR_VAR))
        ir_notes_of(f, stmt)->capacity = bytes;
    return ir_address(f, object);
}

void ir_add_reduction(ir_function *f, ir_reduction **reductions, ir_reduction one)
{
    one.next = *reductions;
    *reductions = hl_heap_copy(f->heap, &one, sizeof one);
}

void ir_exit(ir_function *f, ir_list *list, ir_stmt *target)
{
    ir_append(f, list, (ir_stmt){.kind = IR_EXIT, .place = target->place, .target = target});
}

ir_stmt *ir_if(ir_function *f, ir_list *list, const ir_expr *condition, ir_place place)
{
    return ir_append(f, list, (ir_stmt){.kind = IR_IF, .place = place, .value = condition});
}

void ir_fail_if(ir_function *f, ir_list *list, const ir_expr *condition, const char *text, ir_place place)
{
    if (condition->op != IR_CONSTANT || condition->bits)
        ir_append(f, &ir_if(f, list, condition, place)->body, (ir_stmt){.kind = IR_FAIL, .place = place, .text = text});
}

ir_stmt *ir_for(ir_function *f, ir_list *list, const ir_expr *first, const ir_expr *limit, const ir_expr *step,
                ir_place place)
{
    ir_var *var = ir_new_var(f, first->type, NULL);
    const ir_range range = {first, ir_convert(f, first->type, limit), ir_convert(f, IR_I64, step)};
    ir_append(f, list, (ir_stmt){.kind = IR_DECLARE, .place = place, .var = var});
    return ir_append(f, list, (ir_stmt){.kind = IR_FOR, .place = place, .var = var, .range = range, .implicit = true});
}

const ir_expr *ir_with(ir_function *f, ir_op op, const ir_expr *a, int64_t constant)
{
    return ir_binary(f, op, a, ir_int(f, op == IR_OFFSET ? IR_I64 : a->type, constant));
}

const ir_expr *ir_element(ir_function *f, const ir_expr *base, const ir_expr *index, int64_t size)
{
    return ir_binary(f, IR_OFFSET, base, ir_with(f, IR_MUL, ir_convert(f, IR_I64, index), size));
}

const ir_expr *ir_reinterpret(ir_function *f, ir_type type, const ir_expr *value)
{
    if (ir_is_float(type) == ir_is_float(value->type))
        return ir_convert(f, type, value);
    return ir_build(f, (ir_expr){.op = IR_BITCAST, .type = type, .operands = {value}});
}

const ir_expr *ir_primitive(ir_function *f, ir_type type, const char *text, const ir_expr *a, const ir_expr *b)
{
    return ir_build(f, (ir_expr){.op = IR_PRIMITIVE, .type = type, .name = text, .operands = {a, b}});
}

const ir_expr *ir_named(ir_function *f, const char *primitive)
{
    return ir_primitive(f, IR_I32, primitive, NULL, NULL);
}

void ir_effect(ir_function *f, ir_list *list, ir_var *var, const ir_expr *primitive, ir_place place)
{
    ir_append(f, list, (ir_stmt){.kind = IR_EFFECT, .place = place, .var = var, .value = primitive});
}

const ir_expr *ir_effect_value(ir_function *f, ir_list *list, const ir_expr *primitive, ir_place place)
{
    ir_var *result = ir_declare(f, list, ir_int(f, primitive->type, 0), place);
    ir_effect(f, list, result, primitive, place);
    return ir_use(f, result);
}

ir_fields ir_fields_of(ir_stmt *stmt)
{
    const ir_expr **all[] = {&stmt->address,
                             &stmt->value,
                             &stmt->range.first,
                             &stmt->range.limit,
                             &stmt->range.step,
                             stmt->notes ? &stmt->notes->pinned : NULL,
                             stmt->notes ? &stmt->notes->slice : NULL};
    ir_fields fields = {0};
    for (size_t i = 0; i < HL_COUNT(all); i++)
        if (all[i] && *all[i])
            fields.at[fields.count++] = all[i];
    return fields;
}

const ir_expr *ir_rewrite(ir_function *f, const ir_expr *e, ir_rewriter rewriter, void *context)
{
    ir_expr shape = *e;
    bool changed = false;
    for (int i = 0; i < e->count; i++) {
        shape.operands[i] = ir_rewrite(f, e->operands[i], rewriter, context);
        changed |= shape.operands[i] != e->operands[i];
    }
    if (!changed)
        return rewriter(context, e);
    const ir_expr *built = ir_build(f, shape);
    for (int i = 0; i < e->count; i++)
        if (built == shape.operands[i])
            return built; /* folded to an operand, which the rewriter has seen */
    return rewriter(context, built);
}

void ir_rewrite_stmt(ir_function *f, ir_stmt *stmt, ir_rewriter rewriter, void *context)
{
    IR_FIELDS (field, stmt)
        *field = ir_rewrite(f, *field, rewriter, context);
    for (ir_reduction *r = stmt->reductions; r; r = r->next)
        if (r->count) {
            r->offset = ir_rewrite(f, r->offset, rewriter, context);
            r->count = ir_rewrite(f, r->count, rewriter, context);
        }
}

typedef struct {
    const ir_var *var;
    const ir_expr *value;
} substitution;

static const ir_expr *substitute(void *context, const ir_expr *e)
{
    const substitution *s = context;
    return e->op == IR_VAR && e->var == s->var ? s->value : e;
}

const ir_expr *ir_substitute(ir_function *f, const ir_expr *e, const ir_var *var, const ir_expr *value)
{
    return ir_rewrite(f, e, substitute, &(substitution){var, value});
}

static ir_reduction *rename_reductions(ir_function *f, const ir_reduction *r, const ir_var *from, ir_var *to)
{
    if (!r)
        return NULL;
    ir_reduction *copy = hl_heap_copy(f->heap, r, sizeof *r);
    copy->var = r->var == from ? to : r->var;
    copy->next = rename_reductions(f, r->next, from, to);
    return copy;
}

void ir_rename(ir_function *f, ir_list list, const ir_var *from, ir_var *to)
{
    substitution s = {from, ir_use(f, to)};
    IR_WALK (f, stmt, list) {
        ir_rewrite_stmt(f, stmt, substitute, &s);
        stmt->var = stmt->var == from ? to : stmt->var;
        stmt->reductions = rename_reductions(f, stmt->reductions, from, to);
        if (stmt->notes)
            stmt->notes->foldable = rename_reductions(f, stmt->notes->foldable, from, to);
    }
}

bool ir_same(const ir_expr *a, const ir_expr *b)
{
    if (a == b)
        return true;
    if (a->op != b->op || a->type != b->type || a->count != b->count)
        return false;
    if (a->op == IR_CALL || a->op == IR_PRIMITIVE   ? strcmp(a->name, b->name) != 0
        : a->op == IR_ARGUMENT || a->op == IR_BYTES ? a->slot != b->slot
        : a->op <= IR_ADDRESS                       ? a->bits != b->bits
                                                    : false)
        return false;
    for (int i = 0; i < a->count; i++)
        if (!ir_same(a->operands[i], b->operands[i]))
            return false;
    return true;
}

bool ir_mentions(const ir_expr *e, const ir_var *var)
{
    for (int i = 0; i < e->count; i++)
        if (ir_mentions(e->operands[i], var))
            return true;
    return e->op == IR_VAR && e->var == var;
}

bool ir_has_op(const ir_expr *e, ir_op op)
{
    for (int i = 0; i < e->count; i++)
        if (ir_has_op(e->operands[i], op))
            return true;
    return e->op == op;
}

const ir_object *ir_named_object(const ir_expr *address, int64_t *offset)
{
    *offset = 0;
    if (address->op == IR_OFFSET && ir_as_int(address->operands[1], offset))
        address = address->operands[0];
    return address->op == IR_ADDRESS ? address->object : NULL;
}

bool ir_is_fixed_address(const ir_expr *e)
{
    return ir_named_object(e, &(int64_t){0}) != NULL;
}
