/* `goto`. Most jumps become exits from blocks and loops. For the rest, a variable names the wanted label, and the code
 * is run again from the top, skipping every statement until it comes to that label. */
#include "compile/front/lower.h"

enum { MAX_SPANS = 64 };

/* ---- Searching ---- */

typedef struct search {
    ir_var *wanted; /* a label's number, or NOT_SEARCHING */
    int first_label, end_label;
    jump again;
    struct search *outer;
} search;

enum { NOT_SEARCHING = -1 };

static const ir_expr *wants(front *c, ir_op comparison, int number)
{
    return ir_binary(c->f, comparison, ir_use(c->f, c->out->frame->search->wanted), ir_int(c->f, IR_I32, number));
}

static void want(front *c, int number)
{
    fe_assign(c, c->out->frame->search->wanted, ir_int(c->f, IR_I32, number));
}

static const ir_expr *wants_inside(front *c, const stmt *s)
{
    return ir_binary(c->f, IR_AND, ir_is_zero(c->f, wants(c, IR_LT, s->first_label)), wants(c, IR_LT, s->end_label));
}

static ir_list *unless_searching(front *c)
{
    return fe_divert_if(c, wants(c, IR_EQ, NOT_SEARCHING));
}

/* Opens a block that is left at once if the search is for a label outside `s`. */
static void open_guarded(front *c, const stmt *s, jump *j, ir_kind kind)
{
    fe_open(c, j, kind);
    fe_jump_if(c, ir_binary(c->f, IR_AND, wants(c, IR_NE, NOT_SEARCHING), ir_is_zero(c->f, wants_inside(c, s))), j);
}

static void search_items(front *c, stmt *const *items, size_t count);

static void search_block(front *c, const stmt *block)
{
    search_items(c, block->items.at, block->items.count);
}

static void search_if(front *c, const stmt *s)
{
    ir_var *taken = fe_declare(c, IR_I32, NULL, wants_inside(c, s->body));
    ir_list *outer = unless_searching(c);
    fe_assign(c, taken, fe_test(c, s->value));
    fe_divert(c, outer);
    ir_stmt *choice = fe_emit(c, (ir_stmt){.kind = IR_IF, .value = ir_use(c->f, taken)});
    fe_divert(c, &choice->body);
    search_block(c, s->body);
    fe_divert(c, &choice->otherwise);
    if (s->otherwise)
        search_block(c, s->otherwise);
    fe_divert(c, outer);
}

static void search_loop(front *c, const stmt *s)
{
    frame *here = c->out->frame;
    jump breaking, continuing, *outer_break = here->breaking, *outer_continue = here->continuing;
    search_block(c, s);
    open_guarded(c, s, &breaking, IR_LOOP);
    if (s->value && !s->tests_last) {
        ir_list *outer = unless_searching(c);
        fe_branch(c, s->value, false, &breaking);
        fe_divert(c, outer);
    }
    fe_open(c, &continuing, IR_BLOCK);
    here->breaking = &breaking;
    here->continuing = &continuing;
    search_block(c, s->body);
    here->breaking = outer_break;
    here->continuing = outer_continue;
    fe_close(c, &continuing);
    if (s->step)
        fe_discard(c, s->step);
    if (s->tests_last)
        fe_branch(c, s->value, false, &breaking);
    fe_close(c, &breaking);
}

static void search_switch(front *c, const stmt *s)
{
    jump breaking, *outer_break = c->out->frame->breaking;
    open_guarded(c, s, &breaking, IR_BLOCK);
    ir_list *outer = unless_searching(c);
    const ir_expr *selector = fe_hold(c, fe_evaluate(c, s->value).real);
    for (size_t i = 0; i < s->cases.count; i++)
        if (!s->cases.at[i]->low)
            want(c, s->cases.at[i]->number);
    for (size_t i = 0; i < s->cases.count; i++)
        if (s->cases.at[i]->low) {
            ir_list *choosing = fe_divert_if(c, fe_case_matches(c, s->cases.at[i], selector));
            want(c, s->cases.at[i]->number);
            fe_divert(c, choosing);
        }
    fe_jump_if(c, wants(c, IR_EQ, NOT_SEARCHING), &breaking);
    fe_divert(c, outer);
    c->out->frame->breaking = &breaking;
    search_block(c, s->body);
    c->out->frame->breaking = outer_break;
    fe_close(c, &breaking);
}

static void search_statement(front *c, const stmt *s)
{
    fe_descend(c);
    fe_move_to(c, s->at);
    if (s->kind == S_LABEL) {
        ir_list *outer = fe_divert_if(c, wants(c, IR_EQ, s->label->number));
        want(c, NOT_SEARCHING);
        fe_divert(c, outer);
    } else if (s->kind == S_BLOCK) {
        search_block(c, s);
    } else if (s->kind == S_IF) {
        search_if(c, s);
    } else if (s->kind == S_LOOP) {
        search_loop(c, s);
    } else if (s->kind == S_SWITCH) {
        search_switch(c, s);
    } else {
        fe_decline(c, "jumps into an OpenMP construct");
    }
    fe_ascend(c);
}

static void search_items(front *c, stmt *const *items, size_t count)
{
    for (size_t i = 0; i < count;) {
        if (items[i]->entered) {
            search_statement(c, items[i++]);
            continue;
        }
        ir_list *outer = unless_searching(c);
        while (i < count && !items[i]->entered)
            fe_lower(c, items[i++]);
        fe_divert(c, outer);
    }
}

/* Variables keep their values while the search goes round, so they are declared outside it. */
static void predeclare_within(front *c, const stmt *s, bool searched)
{
    if (s->kind == S_DECLARE)
        fe_predeclare(c, s->symbol);
    if (!searched)
        return;
    fe_descend(c);
    for (size_t i = 0; i < s->items.count; i++)
        predeclare_within(c, s->items.at[i], s->items.at[i]->entered);
    if (s->body)
        predeclare_within(c, s->body, true);
    if (s->otherwise)
        predeclare_within(c, s->otherwise, true);
    fe_ascend(c);
}

void fe_lower_by_search(front *c, stmt *const *items, size_t count)
{
    const bool self_contained = count == 1 && !items[0]->entered;
    frame *here = c->out->frame;
    search s = {.wanted = fe_declare(c, IR_I32, NULL, ir_int(c->f, IR_I32, NOT_SEARCHING)), .outer = here->search};
    s.first_label = INT32_MAX;
    for (size_t i = 0; i < count; i++) {
        predeclare_within(c, items[i], self_contained || items[i]->entered);
        if ((self_contained || items[i]->entered) && items[i]->first_label < s.first_label)
            s.first_label = items[i]->first_label;
    }
    s.end_label = items[count - 1]->end_label;

    jump round;
    here->search = &s;
    fe_open(c, &round, IR_LOOP);
    round.target->implicit = true;
    fe_open(c, &s.again, IR_BLOCK);
    if (self_contained)
        search_statement(c, items[0]);
    else
        search_items(c, items, count);
    fe_jump(c, &round);
    fe_close(c, &s.again);
    fe_close(c, &round);
    here->search = s.outer;
}

void fe_lower_goto(front *c, const stmt *s)
{
    frame *here = c->out->frame;
    const label *l = s->label;
    jump *direct = s->at < l->at ? l->forward : l->backward;
    search *owner = here->search;
    while (!direct && owner && (l->number < owner->first_label || l->number >= owner->end_label))
        owner = owner->outer;
    here->departures++;
    if (!direct && owner) {
        fe_assign(c, owner->wanted, ir_int(c->f, IR_I32, l->number));
        direct = &owner->again;
    }
    fe_jump(c, direct);
}

/* ---- Blocks and loops ---- */

/* The items from `first` up to `end`: a block that ends at its label, or a loop that starts there. */
typedef struct span {
    size_t first, end;
    label *label;
    bool loops;
} span;

typedef struct layout {
    stmt_list items;
    span spans[MAX_SPANS];
    size_t count, next;
} layout;

static size_t item_at(const stmt_list *items, const token *t)
{
    size_t low = 0, high = items->count - 1;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (items->at[middle]->end > t)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool find_spans(layout *plan)
{
    for (size_t i = 0; i < plan->items.count; i++) {
        const stmt *s = plan->items.at[i];
        if (!s->entered)
            continue;
        if (s->kind != S_LABEL || plan->count + 2 > MAX_SPANS)
            return false;
        if (s->first_jump < s->at)
            plan->spans[plan->count++] = (span){item_at(&plan->items, s->first_jump), i, s->label, false};
        if (s->last_jump > s->at)
            plan->spans[plan->count++] = (span){i, item_at(&plan->items, s->last_jump) + 1, s->label, true};
    }
    return true;
}

/* A block may start earlier and a loop may end later. That is not enough for a jump into a loop. */
static bool make_spans_nest(front *c, layout *plan)
{
    for (bool changed = true; changed;) {
        changed = false;
        fe_spend(c, plan->count * plan->count);
        for (span *a = plan->spans; a < plan->spans + plan->count; a++)
            for (span *b = plan->spans; b < plan->spans + plan->count; b++) {
                if (!(a->first < b->first && b->first < a->end && a->end < b->end))
                    continue;
                if (b->loops && !a->loops)
                    return false;
                if (b->loops)
                    a->end = b->end;
                else
                    b->first = a->first;
                changed = true;
            }
    }
    return true;
}

/* Outer spans before inner ones. */
static void sort_spans(layout *plan)
{
    for (size_t i = 1; i < plan->count; i++)
        for (span *s = &plan->spans[i];
             s > plan->spans && (s[-1].first != s->first ? s[-1].first > s->first : s[-1].end < s->end); s--) {
            const span later = s[-1];
            s[-1] = *s;
            *s = later;
        }
}

static void lower_range(front *c, layout *plan, size_t first, size_t end);

static void lower_span(front *c, layout *plan, const span *s)
{
    jump loop, block, **target = s->loops ? &s->label->backward : &s->label->forward;
    fe_descend(c);
    fe_predeclare_survivors(c, plan->items.at + s->first, s->end - s->first);
    /* A jump inside the loop may skip a declaration, which then keeps its value from the round before. */
    if (s->loops && plan->next < plan->count && plan->spans[plan->next].first < s->end)
        for (size_t i = s->first; i < s->end; i++)
            predeclare_within(c, plan->items.at[i], false);
    if (s->loops) {
        fe_move_to(c, s->label->at);
        fe_open(c, &loop, IR_LOOP);
    }
    fe_open(c, &block, IR_BLOCK);
    *target = &block;
    lower_range(c, plan, s->first, s->end);
    *target = NULL;
    if (s->loops)
        fe_jump(c, &loop);
    fe_close(c, &block);
    if (s->loops)
        fe_close(c, &loop);
    fe_ascend(c);
}

static void lower_range(front *c, layout *plan, size_t first, size_t end)
{
    while (first < end)
        if (plan->next < plan->count && plan->spans[plan->next].first == first) {
            const span *s = &plan->spans[plan->next++];
            lower_span(c, plan, s);
            first = s->end;
        } else {
            fe_lower(c, plan->items.at[first++]);
        }
}

void fe_lower_items(front *c, stmt_list items)
{
    const token *first_involved = NULL;
    for (size_t i = 0; i < items.count; i++) {
        const stmt *s = items.at[i];
        const token *earliest = s->entered && s->first_jump < s->at ? s->first_jump : s->at;
        if (s->entered && (!first_involved || earliest < first_involved))
            first_involved = earliest;
    }
    const size_t calm = first_involved ? item_at(&items, first_involved) : items.count;
    fe_lower_run(c, items.at, calm);
    if (calm == items.count)
        return;
    layout *plan = HL_NEW(c->heap, layout, 1);
    plan->items = items;
    if (find_spans(plan) && make_spans_nest(c, plan)) {
        sort_spans(plan);
        lower_range(c, plan, calm, items.count);
    } else {
        fe_lower_by_search(c, items.at + calm, items.count - calm);
    }
}
