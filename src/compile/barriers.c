/* A barrier goes before an access only if another thread may have touched the same object since the last one, and one
 * of the two writes. The same reasoning serves the whole team, a block, and the lanes of one tile. */
#include "compile/lower.h"

/* Past this nesting of loops, each takes a barrier before it, so that the time spent here stays bounded. */
enum { DEEPEST_STUDIED = 5 };

#define CONSTRUCTS (IR_KIND(IR_SHARE) | IR_KIND(IR_SINGLE) | IR_KIND(IR_PARALLEL))

enum { BY_ALL = 1, WRITES = 2, MANNERS = 4 };

/* Accesses since the last barrier, as object * MANNERS + manner. The sets are never changed once shared. */
typedef ir_set pending;

typedef struct {
    ir_function *f;
    int lanes; /* 0 for the team; a block is a tile of all its threads */
    ir_set written;
    bool trying, would_add;
    int depth;
} placer;

typedef struct {
    pending accesses, at_exits;
    bool barrier_before;
} facts;

static bool is_unit(ir_stmt *stmt)
{
    return IR_KIND(stmt->kind) & CONSTRUCTS || stmt->kind == IR_BARRIER ||
           !ir_contains(ir_only(stmt), CONSTRUCTS | IR_KIND(IR_BARRIER));
}

static pending accesses_of(const placer *p, ir_stmt *stmt)
{
    const ir_effects effects = ir_effects_of(p->f, ir_only(stmt));
    const int by = stmt->kind == IR_SINGLE && (p->lanes || !stmt->notes->per_block) ? 0 : BY_ALL;
    const ir_set private = is_unit(stmt) ? effects.allocated : (ir_set){0};
    pending all = {0};
    IR_MEMBERS (id, effects.read)
        if (ir_set_has(&p->written, id) && !ir_set_has(&private, id))
            ir_set_add(p->f->heap, &all, id * MANNERS + by);
    IR_MEMBERS (id, effects.written)
        if (ir_set_has(&p->written, id) && !ir_set_has(&private, id))
            ir_set_add(p->f->heap, &all, id * MANNERS + by + WRITES);
    return all;
}

static bool conflicts(const pending *earlier, const pending *now)
{
    IR_MEMBERS (access, *now)
        for (int manner = 0; manner < MANNERS; manner++)
            if ((manner | access % MANNERS) == (BY_ALL | WRITES) &&
                ir_set_has(earlier, access - access % MANNERS + manner))
                return true;
    return false;
}

static pending joined(const placer *p, pending a, const pending *b)
{
    IR_MEMBERS (access, *b)
        if (!ir_set_has(&a, access)) {
            pending both = {0};
            ir_set_merge(p->f->heap, &both, &a);
            ir_set_merge(p->f->heap, &both, b);
            return both;
        }
    return a;
}

static facts *facts_of(const ir_stmt *stmt)
{
    return stmt->notes->state;
}

static void need_barrier(placer *p, const ir_stmt *stmt)
{
    p->would_add = true;
    facts_of(stmt)->barrier_before |= !p->trying;
}

static pending place(placer *p, ir_list list, pending open);

static pending go_round(placer *p, const ir_stmt *loop, pending head)
{
    for (size_t known = SIZE_MAX; known != head.count;) {
        known = head.count;
        facts_of(loop)->at_exits = (pending){0};
        const pending end = place(p, loop->body, head);
        head = joined(p, head, &end);
    }
    return loop->kind == IR_FOR ? joined(p, head, &facts_of(loop)->at_exits) : facts_of(loop)->at_exits;
}

/* What is pending on entry is settled before the loop, unless the barriers that the loop needs anyway will do. */
static pending place_in_loop(placer *p, const ir_stmt *loop, pending open)
{
    if (p->depth >= DEEPEST_STUDIED) {
        if (open.count)
            need_barrier(p, loop);
        place(p, loop->body, facts_of(loop)->accesses);
        return facts_of(loop)->accesses;
    }
    p->depth++;
    pending after = go_round(p, loop, (pending){0});
    if (open.count) {
        placer trial = *p;
        trial.trying = true;
        trial.would_add = false;
        const pending with_open = go_round(&trial, loop, open);
        if (trial.would_add)
            need_barrier(p, loop);
        else
            after = with_open;
    }
    p->depth--;
    return after;
}

static bool ends_with_barrier(const placer *p, const ir_stmt *stmt)
{
    const ir_notes *notes = stmt->notes;
    const bool reduces = stmt->kind == IR_SHARE && stmt->reductions && !notes->among_lanes;
    if (p->lanes)
        return stmt->kind == IR_BARRIER || reduces || notes->exchange;
    return stmt->kind == IR_PARALLEL || (stmt->kind == IR_BARRIER && !notes->lanes) ||
           (reduces && !notes->per_block && !notes->exchange);
}

static pending place(placer *p, ir_list list, pending open)
{
    IR_EACH (stmt, list) {
        facts *own = facts_of(stmt);
        const bool unit = stmt->notes->mark;
        if (!own->barrier_before && unit && conflicts(&open, &own->accesses))
            need_barrier(p, stmt);
        if (own->barrier_before)
            open = (pending){0};
        if (unit) {
            open = ends_with_barrier(p, stmt) ? (pending){0} : joined(p, open, &own->accesses);
            IR_WALK (p->f, inner, ir_only(stmt))
                if (inner->kind == IR_EXIT && facts_of(inner->target))
                    facts_of(inner->target)->at_exits = joined(p, facts_of(inner->target)->at_exits, &open);
            open = stmt->kind == IR_EXIT ? (pending){0} : open;
        } else if (ir_is_loop(stmt)) {
            open = place_in_loop(p, stmt, open);
        } else {
            own->at_exits = (pending){0};
            const pending otherwise = stmt->kind == IR_IF ? place(p, stmt->otherwise, open) : (pending){0};
            open = joined(p, place(p, stmt->body, open), &otherwise);
            open = joined(p, open, &own->at_exits);
        }
    }
    return open;
}

static void gather_facts(const placer *p, ir_list list)
{
    IR_EACH (stmt, list) {
        stmt->notes->state = hl_heap_copy(p->f->heap, &(facts){accesses_of(p, stmt)}, sizeof(facts));
        stmt->notes->mark = is_unit(stmt);
        if (!stmt->notes->mark) {
            gather_facts(p, stmt->body);
            gather_facts(p, stmt->otherwise);
        }
    }
}

static void insert_barriers(const placer *p, ir_list *list)
{
    IR_TAKE (stmt, list) {
        if (facts_of(stmt)->barrier_before)
            ir_notes_of(p->f, ir_append(p->f, list, (ir_stmt){.kind = IR_BARRIER, .place = stmt->place}))->lanes =
                p->lanes;
        if (!stmt->notes->mark) {
            insert_barriers(p, &stmt->body);
            insert_barriers(p, &stmt->otherwise);
        }
        ir_link(list, stmt);
    }
}

/* The objects that the constructs in a list write: those that are mirrors, and the others. */
static ir_set written_by_constructs(const ir_lowering *l, ir_list list, bool mirrors, bool others)
{
    ir_function *f = l->f;
    ir_set written = {0};
    IR_WALK (f, stmt, list) {
        const ir_effects effects = IR_KIND(stmt->kind) & CONSTRUCTS ? ir_effects_of(f, stmt->body) : (ir_effects){0};
        IR_MEMBERS (id, effects.written)
            if (ir_set_has(&l->mirrored, id) ? mirrors : others)
                ir_set_add(f->heap, &written, id);
    }
    return written;
}

static void synchronise(ir_function *f, ir_list *list, int lanes, ir_set written)
{
    placer p = {f, lanes, written};
    IR_WALK (f, stmt, *list)
        ir_notes_of(f, stmt)->state = NULL;
    gather_facts(&p, *list);
    place(&p, *list, (pending){0});
    insert_barriers(&p, list);
}

void ir_place_barriers(ir_lowering *l)
{
    ir_function *f = l->f;
    synchronise(f, &f->body, 0, written_by_constructs(l, f->body, false, true));
    if (l->mirrored.count)
        synchronise(f, &f->body, l->target->threads, written_by_constructs(l, f->body, true, false));
    IR_WALK (f, stmt, f->body)
        if (stmt->kind == IR_SHARE && ir_lanes_of(stmt) > 1 && !stmt->notes->among_lanes)
            synchronise(f, &stmt->body, ir_lanes_of(stmt), written_by_constructs(l, stmt->body, true, true));
}
