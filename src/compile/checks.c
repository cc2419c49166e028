/* A subscript or divisor is proved safe, or tested once before a loop, or tested where it is used. A loop with tests
 * before it has a second copy, which runs when they fail and finds out whether anything is really wrong. */
#include "compile/fold.h"
#include "compile/ranges.h"

enum { MOST_COPIED_STATEMENTS = 20000, LARGEST_COPIED_LOOP = 3000 };

/* Where a local object is now, for pointers that may outlive it. */
typedef struct {
    ir_var *start, *bytes;
} whereabouts;

typedef struct {
    const ir_ranges *ranges;
    ir_function *f;
    whereabouts *locals;
    int copied;
} checker;

static bool is_site(const ir_stmt *stmt)
{
    return ir_accessed(stmt) || (stmt->kind == IR_DECLARE && stmt->value && ir_may_fault(stmt->value));
}

static bool is_open(const ir_stmt *stmt)
{
    return is_site(stmt) && !stmt->notes->trusted;
}

typedef struct {
    const ir_expr *start, *bytes;
} place;

static place place_of(checker *c, ir_object *object, bool in_scope)
{
    ir_function *f = c->f;
    if (object->storage != IR_LOCAL || in_scope)
        return (place){ir_address(f, object), ir_poly_expr(f, c->ranges->sizes[object->id], NULL)};
    whereabouts *local = &c->locals[object->id];
    if (!local->start)
        *local = (whereabouts){ir_new_var(f, IR_PTR, NULL), ir_new_var(f, IR_I64, NULL)};
    return (place){ir_use(f, local->start), ir_use(f, local->bytes)};
}

/* The bytes between the end of an access and the end of its object. */
static const ir_poly *room_after(ir_function *f, const ir_stmt *access, const ir_poly *offset, const ir_poly *bytes)
{
    return ir_poly_affine(f->heap, 1, ir_poly_sub(f->heap, bytes, offset), -ir_size(ir_accessed_type(access)));
}

/* ---- Tests before a loop ---- */

typedef HL_LIST(const ir_expr *) conditions;

static void add_condition(ir_function *f, conditions *all, const ir_expr *test)
{
    if (test->op == IR_AND) {
        add_condition(f, all, test->operands[0]);
        add_condition(f, all, test->operands[1]);
        return;
    }
    for (size_t i = 0; i < all->count; i++)
        if (ir_same(all->at[i], test))
            return;
    HL_PUSH(f->heap, *all, test);
}

static const ir_expr *guard_within(checker *c, const ir_stmt *stmt, const ir_poly *offset, const ir_poly *bytes,
                                   int level)
{
    ir_function *f = c->f;
    const ir_fact *facts = stmt->notes->site->facts;
    const ir_expr *not_after = ir_guard_for(f, facts, room_after(f, stmt, offset, bytes), level);
    const ir_expr *not_before = not_after ? ir_guard_for(f, facts, offset, level) : NULL;
    return not_before ? ir_binary(f, IR_AND, not_before, not_after) : NULL;
}

static const ir_poly *at_run_time(ir_function *f, const ir_expr *value, int id)
{
    const ir_atom atom = {
        .id = id, .type = IR_I64, .least = -((ir_wide)1 << 50), .greatest = (ir_wide)1 << 50, .holder = value};
    return ir_poly_atom(f->heap, hl_heap_copy(f->heap, &atom, sizeof atom));
}

static const ir_expr *guard_for(checker *c, const ir_stmt *stmt, int level)
{
    ir_function *f = c->f;
    const ir_site *site = stmt->notes->site;
    const ir_symbol *value = &site->value;
    if (!ir_accessed(stmt))
        return ir_guard_for(f, site->facts, ir_poly_affine(f->heap, 1, value->poly, -1), level);
    if (value->object)
        return guard_within(c, stmt, value->poly, c->ranges->sizes[value->object->id], level);
    if (value->base->level > level || stmt->notes->targets.count > 4)
        return NULL;
    const ir_expr *any = NULL;
    IR_MEMBERS (id, stmt->notes->targets) {
        const place in = place_of(c, f->objects.at[id], false);
        const ir_expr *distance = ir_binary(f, IR_DISTANCE, value->base->holder, in.start);
        const ir_expr *near =
            ir_with(f, IR_LT, ir_convert(f, IR_U64, ir_with(f, IR_ADD, distance, INT64_C(1) << 49)), INT64_C(1) << 50);
        const ir_poly *offset = ir_poly_add(f->heap, value->poly, at_run_time(f, distance, -1));
        const ir_expr *test = guard_within(c, stmt, offset, at_run_time(f, in.bytes, -2), level);
        if (!test)
            return NULL;
        test = ir_binary(f, IR_AND, near, test);
        any = any ? ir_binary(f, IR_OR, any, test) : test;
    }
    return any;
}

static bool is_proved(const checker *c, const ir_stmt *stmt)
{
    ir_function *f = c->f;
    const ir_site *site = stmt->notes->site;
    const ir_poly *value = site->value.poly;
    if (!ir_accessed(stmt))
        return ir_proves(f, site->facts, ir_poly_affine(f->heap, 1, value, -1));
    /* Pointers that are swapped between arrays are safe if the access suits every one of them. */
    const ir_object *known = site->value.object;
    if (!site->value.from_start || !stmt->notes->targets.count)
        return false;
    IR_MEMBERS (id, stmt->notes->targets) {
        const ir_poly *size = c->ranges->sizes[id];
        const bool is_long_enough =
            known && known->storage == IR_SLOT && c->ranges->program->slots[known->slot].reach_is_exact;
        if (is_long_enough || (known && known->id != id))
            continue;
        if ((!known && ir_poly_level(size) > 0) || !ir_proves(f, site->facts, room_after(f, stmt, value, size)))
            return false;
    }
    return ir_proves(f, site->facts, value);
}

/* ---- Tests in place ---- */

static const ir_expr *outside(ir_function *f, const ir_expr *address, int size, place in)
{
    const ir_expr *offset = ir_binary(f, IR_DISTANCE, address, in.start);
    const ir_expr *limit = ir_with(f, IR_MAX, ir_with(f, IR_SUB, in.bytes, size - 1), 0);
    int64_t stride;
    if (offset->op == IR_MUL && ir_as_int(offset->operands[1], &stride) && stride >= 1 && stride <= INT32_MAX) {
        offset = offset->operands[0];
        limit = ir_with(f, IR_DIV, ir_with(f, IR_ADD, limit, stride - 1), stride);
    }
    return ir_binary(f, IR_LE, ir_convert(f, IR_U64, limit), ir_convert(f, IR_U64, offset));
}

static void check_access(checker *c, ir_list *list, const ir_stmt *stmt)
{
    ir_function *f = c->f;
    const ir_object *known = stmt->notes->site->value.object;
    const ir_expr *bad = ir_int(f, IR_I32, 1);
    hl_text text = {0};
    IR_MEMBERS (id, stmt->notes->targets) {
        ir_object *object = f->objects.at[id];
        if (known && known != object)
            continue;
        bad = ir_binary(f, IR_AND, bad,
                        outside(f, ir_accessed(stmt), ir_size(ir_accessed_type(stmt)), place_of(c, object, known)));
        if (object->name)
            hl_text_add(f->heap, &text, "%s '%s'", text.count ? " or" : "subscript out of range of", object->name);
    }
    const char *unnamed = stmt->notes->targets.count ? "subscript out of range" : "access through a null pointer";
    ir_fail_if(f, list, bad, text.count ? text.at : unnamed, stmt->place);
}

static void check_divisions(ir_function *f, ir_list *list, const ir_stmt *stmt, const ir_expr *e)
{
    for (int i = 0; i < e->count; i++)
        check_divisions(f, list, stmt, e->operands[i]);
    if ((e->op != IR_DIV && e->op != IR_REM) || !ir_is_integer(e->type))
        return;
    const ir_expr *dividend = e->operands[0], *divisor = e->operands[1];
    ir_fail_if(f, list, ir_is_zero(f, divisor), "integer division by zero", stmt->place);
    if (ir_is_signed(divisor->type))
        ir_fail_if(f, list,
                   ir_binary(f, IR_AND, ir_with(f, IR_EQ, divisor, -1),
                             ir_with(f, IR_EQ, dividend, (int64_t)ir_least_of(divisor->type))),
                   "integer division overflows", stmt->place);
}

/* ---- The pass ---- */

static void check_list(checker *c, ir_list *list, bool innermost_only);

static bool may_copy(checker *c, const ir_stmt *loop, bool innermost_only)
{
    int size = 0;
    IR_WALK (c->f, stmt, loop->body) {
        const bool synchronises = stmt->kind == IR_PARALLEL || stmt->kind == IR_BARRIER ||
                                  (stmt->kind == IR_SHARE && !stmt->notes->among_lanes);
        if (synchronises || (innermost_only && ir_is_loop(stmt)) || ++size > LARGEST_COPIED_LOOP)
            return false;
    }
    return (c->copied += size) < MOST_COPIED_STATEMENTS;
}

/* Returns whether it has added the loop to the list, as two copies behind a test. */
static bool hoist(checker *c, ir_list *list, ir_stmt *loop, bool innermost_only)
{
    ir_function *f = c->f;
    conditions all = {0};
    HL_LIST(ir_stmt *) covered = {0};
    bool any_open = false;
    IR_WALK (f, stmt, loop->body)
        any_open |= is_open(stmt);
    if (!any_open || !may_copy(c, loop, innermost_only))
        return false;
    IR_WALK (f, stmt, loop->body) {
        const ir_expr *test = is_open(stmt) ? guard_for(c, stmt, loop->notes->span->level) : NULL;
        if (!test)
            continue;
        add_condition(f, &all, test);
        HL_PUSH(f->heap, covered, stmt);
    }
    if (!covered.count)
        return false;

    ir_var *safe = ir_declare(f, list, ir_int(f, IR_I32, 1), loop->place);
    for (size_t i = 0; i < all.count; i++)
        ir_assign(f, list, safe, ir_binary(f, IR_AND, ir_use(f, safe), all.at[i]), loop->place);
    ir_stmt *choice = ir_if(f, list, ir_use(f, safe), loop->place);
    choice->otherwise = ir_clone(f, ir_only(loop));
    IR_WALK (f, stmt, choice->otherwise)
        ir_notes_of(f, stmt)->rare = true;
    check_list(c, &choice->otherwise.first->body, true);
    for (size_t i = 0; i < covered.count; i++) {
        covered.at[i]->notes->trusted = true;
        covered.at[i]->notes->checking = IR_HOISTED;
    }
    check_list(c, &ir_link(&choice->body, loop)->body, innermost_only);
    return true;
}

static void check_list(checker *c, ir_list *list, bool innermost_only)
{
    ir_function *f = c->f;
    IR_TAKE (stmt, list) {
        if (ir_is_loop(stmt) && hoist(c, list, stmt, innermost_only))
            continue;
        if (is_open(stmt)) {
            stmt->notes->checking = IR_INLINE;
            if (ir_accessed(stmt))
                check_access(c, list, stmt);
            else
                check_divisions(f, list, stmt, stmt->value);
        }
        if (stmt->kind == IR_ATOMIC && stmt->value)
            check_divisions(f, list, stmt, stmt->value);
        check_list(c, &stmt->body, innermost_only);
        check_list(c, &stmt->otherwise, innermost_only);
        ir_link(list, stmt);
    }
}

/* A size that is negative or has overflowed is an error even without checks: the arena was not made for it. */
static void finish_allocations(checker *c, ir_list *list)
{
    ir_function *f = c->f;
    IR_TAKE (stmt, list) {
        const ir_site *site = stmt->kind == IR_ALLOCATE ? stmt->notes->site : NULL;
        if (site && !(ir_poly_level(site->value.poly) == 0 && ir_proves(f, site->facts, site->value.poly)))
            ir_fail_if(
                f, list,
                ir_binary(f, IR_LT, ir_convert(f, IR_U64, stmt->notes->capacity), ir_convert(f, IR_U64, stmt->value)),
                hl_heap_printf(f->heap, "the size of '%s' is negative or too large",
                               stmt->object->name ? stmt->object->name : "an array"),
                stmt->place);
        finish_allocations(c, &stmt->body);
        finish_allocations(c, &stmt->otherwise);
        ir_link(list, stmt);
        const whereabouts *local = site ? &c->locals[stmt->object->id] : NULL;
        if (local && local->start) {
            ir_assign(f, list, local->start, ir_address(f, stmt->object), stmt->place);
            ir_assign(f, list, local->bytes, stmt->value, stmt->place);
        }
    }
}

void ir_add_checks(const ir_ranges *ranges)
{
    ir_function *f = ranges->f;
    checker c = {ranges, f, HL_NEW(f->heap, whereabouts, f->objects.count)};
    if (ranges->program->checked) {
        IR_WALK (f, stmt, f->body)
            if (is_open(stmt) && is_proved(&c, stmt)) {
                stmt->notes->trusted = true;
                stmt->notes->checking = IR_PROVED;
            }
        check_list(&c, &f->body, false);
    }
    finish_allocations(&c, &f->body);

    ir_list start = {0};
    for (size_t i = 0; i < f->objects.count; i++)
        for (int k = 0; c.locals[i].start && k < 2; k++) {
            ir_var *var = k ? c.locals[i].bytes : c.locals[i].start;
            ir_append(f, &start, (ir_stmt){.kind = IR_DECLARE, .var = var, .value = ir_int(f, var->type, 0)});
        }
    ir_prepend(&f->body, start);
}
