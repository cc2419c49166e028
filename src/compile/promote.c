#include "compile/passes.h"

enum { MOST_MEMBERS = 64 };

typedef struct {
    int64_t offset;
    ir_type type;
    ir_var *var;
} member;

typedef struct {
    int64_t bytes; /* 0 if it stays in memory */
    HL_LIST(member) members;
} candidate;

typedef struct {
    ir_function *f;
    candidate *objects;
} promoter;

/* The local object that `address` names at a constant offset, or NULL. */
static candidate *named(const promoter *p, const ir_expr *address, int64_t *offset)
{
    const ir_object *object = ir_named_object(address, offset);
    return object && p->objects[object->id].bytes ? &p->objects[object->id] : NULL;
}

static bool interchangeable(ir_type a, ir_type b)
{
    return a == b || (ir_size(a) == ir_size(b) && a != IR_PTR && b != IR_PTR);
}

static void find_uses(promoter *p, const ir_expr *e);

static void find_access(promoter *p, const ir_expr *address, ir_type type)
{
    int64_t offset;
    candidate *object = named(p, address, &offset);
    if (!object) {
        find_uses(p, address);
        return;
    }
    bool fits = offset >= 0 && offset <= object->bytes - ir_size(type) && object->members.count < MOST_MEMBERS;
    for (size_t i = 0; fits && i < object->members.count; i++) {
        const member *m = &object->members.at[i];
        if (m->offset == offset && interchangeable(m->type, type))
            return;
        fits = m->offset >= offset + ir_size(type) || offset >= m->offset + ir_size(m->type);
    }
    HL_PUSH(p->f->heap, object->members, (member){offset, type});
    object->bytes = fits ? object->bytes : 0;
}

static void find_uses(promoter *p, const ir_expr *e)
{
    if (e->op == IR_ADDRESS)
        p->objects[e->object->id].bytes = 0;
    else if (e->op == IR_LOAD)
        find_access(p, e->operands[0], e->type);
    else
        for (int i = 0; i < e->count; i++)
            find_uses(p, e->operands[i]);
}

static ir_var *member_at(const promoter *p, const ir_expr *address)
{
    int64_t offset;
    const candidate *object = named(p, address, &offset);
    for (size_t i = 0; object && i < object->members.count; i++)
        if (object->members.at[i].offset == offset)
            return object->members.at[i].var;
    return NULL;
}

static const ir_expr *replace_load(void *context, const ir_expr *e)
{
    const promoter *p = context;
    ir_var *var = e->op == IR_LOAD ? member_at(p, e->operands[0]) : NULL;
    return var ? ir_reinterpret(p->f, e->type, ir_use(p->f, var)) : e;
}

static bool replace_in(promoter *p, ir_list *list)
{
    bool promoted = false;
    IR_TAKE (stmt, list) {
        const candidate *object = stmt->kind == IR_ALLOCATE ? &p->objects[stmt->object->id] : NULL;
        if (object && object->bytes) {
            for (size_t i = 0; i < object->members.count; i++) {
                member *m = &object->members.at[i];
                m->var = ir_new_var(p->f, m->type, stmt->object->name);
                ir_append(p->f, list, (ir_stmt){.kind = IR_DECLARE, .place = stmt->place, .var = m->var});
            }
            promoted = true;
            continue;
        }
        ir_rewrite_stmt(p->f, stmt, replace_load, p);
        ir_var *var = stmt->kind == IR_STORE ? member_at(p, stmt->address) : NULL;
        if (var)
            ir_assign(p->f, list, var, ir_reinterpret(p->f, var->type, stmt->value), stmt->place);
        else
            ir_link(list, stmt);
        promoted |= replace_in(p, &stmt->body);
        promoted |= replace_in(p, &stmt->otherwise);
    }
    return promoted;
}

/* An IR_FOR's step may not change while it runs, nor may a variable of its limit, as a loaded one may. */
static void keep_loop_limits(promoter *p, ir_stmt *loop, const ir_expr *e)
{
    int64_t offset;
    candidate *object = e->op == IR_LOAD ? named(p, e->operands[0], &offset) : NULL;
    for (int i = 0; i < e->count; i++)
        keep_loop_limits(p, loop, e->operands[i]);
    if (!object)
        return;
    IR_WALK (p->f, stmt, loop->body) {
        int64_t stored;
        if (stmt->kind == IR_STORE && named(p, stmt->address, &stored) == object && stored == offset)
            object->bytes = 0;
    }
}

bool ir_promote(ir_function *f)
{
    promoter p = {f, HL_NEW(f->heap, candidate, f->objects.count)};
    IR_WALK (f, stmt, f->body) {
        if (stmt->kind == IR_ALLOCATE)
            ir_as_int(stmt->value, &p.objects[stmt->object->id].bytes);
        if (stmt->kind == IR_FOR)
            keep_loop_limits(&p, stmt, stmt->range.limit);
        IR_FIELDS (field, stmt) {
            if (stmt->kind == IR_STORE && field == &stmt->address)
                find_access(&p, stmt->address, stmt->value->type);
            else
                find_uses(&p, *field);
        }
    }
    return replace_in(&p, &f->body);
}
