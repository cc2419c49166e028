/* Small private objects live on the thread's stack; the rest in the arena, or in a GPU block's shared memory. */
#include "compile/lower.h"

enum { CPU_STACK = 48 << 10, CPU_STACK_OBJECT = 16 << 10, GPU_STACK = 2 << 10, LINE = 128, SHARED_RESERVE = 4 << 10 };

typedef struct {
    ir_lowering *l;
    enum { UNSEEN, ON_STACK, ELSEWHERE } * decided;
    int64_t stack_left;
    ir_set mixed; /* as in ir_find_mixed_objects() */
} planner;

const ir_expr *ir_take_shared(ir_lowering *l, size_t bytes)
{
    const size_t at = l->code->shared_bytes;
    l->code->shared_bytes += (bytes + 15) / 16 * 16;
    return ir_with(l->f, IR_OFFSET, ir_primitive(l->f, IR_PTR, "HL_SHARED", NULL, NULL), (int64_t)at);
}

static const ir_expr *whole_lines(ir_function *f, const ir_expr *bytes)
{
    return ir_with(f, IR_AND, ir_with(f, IR_ADD, bytes, LINE - 1), -LINE);
}

/* `owner` is the construct whose threads each need a copy, or NULL. */
static ir_home home_for(ir_lowering *l, const ir_stmt *allocation, const ir_stmt *owner)
{
    ir_function *f = l->f;
    const ir_notes *notes = allocation->notes;
    ir_home home = {allocation->object, whole_lines(f, notes->capacity), ir_int(f, IR_I64, 1), ir_int(f, IR_I64, 0)};
    if (!owner)
        return home;
    home.copies = ir_convert(f, IR_I64, ir_tile_count(l, owner->notes));
    if (!l->gpu) {
        home.index = ir_convert(f, IR_I64, ir_named(f, "HL_THREAD"));
        return home;
    }
    const int lanes = ir_lanes_of(owner), in_block = l->target->threads / lanes;
    const ir_expr *thread = ir_named(f, "(int)HL_BLOCK_THREAD");
    int64_t stride;
    home.index = ir_convert(f, IR_I64, ir_gpu_tile(l, owner->notes));
    if (owner->notes->per_block || owner->notes->chunked)
        home.copies = ir_int(f, IR_I64, (int64_t)l->target->blocks * in_block);
    if (!notes->lanes_share) {
        home.copies = ir_with(f, IR_MUL, home.copies, lanes);
        home.index = ir_binary(f, IR_ADD, ir_with(f, IR_MUL, home.index, lanes),
                               ir_convert(f, IR_I64, ir_with(f, IR_AND, thread, lanes - 1)));
    } else if (ir_as_int(home.stride, &stride) && stride < INT32_MAX &&
               l->code->shared_bytes + (size_t)(stride * in_block) + SHARED_RESERVE <= l->target->shared_bytes) {
        home.address =
            ir_element(f, ir_take_shared(l, (size_t)(stride * in_block)), ir_with(f, IR_DIV, thread, lanes), stride);
    }
    return home;
}

/* OpenCL's stack is an address space of its own, and does not outlast a step. */
static bool suits_opencl_stack(const planner *p, const ir_stmt *allocation, const ir_stmt *owner)
{
    const ir_list rest = {allocation->next};
    return !ir_set_has(&p->mixed, allocation->object->id) &&
           !(owner && owner->kind == IR_PARALLEL && ir_contains(rest, IR_KIND(IR_SHARE) | IR_KIND(IR_BARRIER)));
}

static bool fits_on_stack(planner *p, const ir_stmt *allocation, const ir_stmt *owner)
{
    int64_t bytes;
    if (p->l->target->opencl && !suits_opencl_stack(p, allocation, owner))
        return false;
    if (allocation->notes->lanes_share || !ir_as_int(allocation->notes->capacity, &bytes) || bytes > CPU_STACK_OBJECT ||
        bytes > p->stack_left)
        return false;
    p->stack_left -= bytes;
    return true;
}

static void place_in(planner *p, ir_list *list, const ir_stmt *owner, bool one_thread)
{
    IR_TAKE (stmt, list) {
        if (stmt->kind == IR_ALLOCATE && p->decided[stmt->object->id] == UNSEEN) {
            const bool on_stack = (owner || one_thread) && fits_on_stack(p, stmt, owner);
            p->decided[stmt->object->id] = on_stack ? ON_STACK : ELSEWHERE;
            if (on_stack)
                ir_set_add(p->l->f->heap, &p->l->on_stack, stmt->object->id);
            else
                HL_PUSH(p->l->f->heap, p->l->homes, home_for(p->l, stmt, owner));
        }
        if (stmt->kind == IR_ALLOCATE && p->decided[stmt->object->id] == ELSEWHERE)
            continue;
        if (stmt->kind == IR_ALLOCATE)
            stmt->value = stmt->notes->capacity;
        const bool opens =
            !owner && (stmt->kind == IR_SHARE || stmt->kind == IR_PARALLEL || (stmt->notes && stmt->notes->per_block));
        if (opens)
            ir_notes_of(p->l->f, stmt);
        place_in(p, &stmt->body, opens ? stmt : owner, one_thread || stmt->kind == IR_SINGLE);
        place_in(p, &stmt->otherwise, owner, one_thread);
        ir_link(list, stmt);
    }
}

const ir_expr *ir_take_arena(ir_lowering *l, const ir_expr *bytes)
{
    ir_function *f = l->f;
    ir_object *object = ir_new_object(f, IR_LOCAL, NULL);
    HL_PUSH(f->heap, l->homes, (ir_home){object, whole_lines(f, bytes), ir_int(f, IR_I64, 1), ir_int(f, IR_I64, 0)});
    return ir_address(f, object);
}

void ir_place_objects(ir_lowering *l)
{
    planner p = {l, hl_heap_alloc(l->f->heap, l->f->objects.count * sizeof *p.decided), l->gpu ? GPU_STACK : CPU_STACK};
    if (l->target->opencl)
        p.mixed = ir_find_mixed_objects(l->f);
    IR_MEMBERS (id, l->mirrored)
        p.decided[id] = ELSEWHERE;
    place_in(&p, &l->f->body, NULL, !l->team);
}

const ir_expr *ir_arena_bytes(const ir_lowering *l)
{
    const ir_expr *total = NULL;
    for (size_t i = 0; i < l->homes.count; i++) {
        const ir_home *home = &l->homes.at[i];
        const ir_expr *bytes = home->address ? NULL : ir_binary(l->f, IR_MUL, home->stride, home->copies);
        total = total && bytes ? ir_binary(l->f, IR_ADD, total, bytes) : bytes ? bytes : total;
    }
    return total;
}
