/* Loops. One that counts becomes an IR_FOR, if its body turns out to leave the count alone. */
#include "compile/fold.h"
#include "compile/front/lower.h"
#include "compile/front/parse.h"

/* ---- Recognising the form ---- */

/* The variable that `e` is, apart from the conversions that an operator makes; or NULL. */
static symbol *variable_in(const expr *e)
{
    for (bool outermost = true; e->kind == E_CONVERT; e = e->a, outermost = false) {
        const type *from = e->a->type;
        const bool widens = fe_is_integer(e->type) && fe_is_integer(from) && e->type->kind >= from->kind;
        if (!(outermost ? widens || (e->type->kind == TYPE_POINTER && from->kind == TYPE_POINTER)
                        : widens && e->type->kind == TYPE_INT))
            return NULL;
    }
    return e->kind == E_SYMBOL && (fe_is_integer(e->type) || e->type->kind == TYPE_POINTER) ? e->symbol : NULL;
}

static bool match_step(const expr *e, counted *shape)
{
    if (e->kind == E_COMMA)
        return match_step(e->b, shape) || match_step(e->a, shape);
    if (e->kind != E_ASSIGN || e->a->kind != E_SYMBOL || e->a->symbol != shape->counter)
        return false;
    int op = e->op;
    shape->amount = e->c;
    if (!op) {
        const expr *sum = e->c->kind == E_CONVERT ? e->c->a : e->c;
        if (sum->kind != E_BINARY)
            return false;
        op = sum->op;
        shape->amount = variable_in(sum->a) == shape->counter                ? sum->b
                        : op == '+' && variable_in(sum->b) == shape->counter ? sum->a
                                                                             : NULL;
    }
    shape->stepping = e;
    shape->subtracts = op == '-';
    return (op == '+' || op == '-') && shape->amount && fe_is_integer(shape->amount->type);
}

bool fe_match_counted(const stmt *loop, counted *shape)
{
    const expr *test = loop->value;
    if (!test || !loop->step)
        return false;
    *shape = (counted){.rest = test->kind == E_AND ? test->b : NULL};
    test = shape->rest ? test->a : test;
    if (test->kind != E_BINARY || !fe_is_comparison(test->op) || test->op == T_EQ)
        return false;
    for (int mirrored = 0; mirrored < 2; mirrored++) {
        static const int mirrors[T_NAME] = {['<'] = '>', ['>'] = '<', [T_LE] = T_GE, [T_GE] = T_LE, [T_NE] = T_NE};
        shape->counter = variable_in(mirrored ? test->b : test->a);
        shape->limit = mirrored ? test->a : test->b;
        shape->comparison = mirrored ? mirrors[test->op] : test->op;
        if (shape->counter && shape->counter->type->kind != TYPE_BOOL && match_step(loop->step, shape))
            return true;
    }
    return false;
}

bool fe_mentions(front *c, const expr *e, const symbol *s)
{
    if (!e)
        return false;
    if (e->kind == E_SYMBOL || e->kind == E_BLOCK || e->kind == E_LITERAL)
        return e->kind != E_SYMBOL || e->symbol == s;
    fe_descend(c);
    bool found = fe_mentions(c, e->a, s) || fe_mentions(c, e->b, s) || fe_mentions(c, e->c, s);
    for (size_t i = 0; !found && e->kind == E_CALL && i < e->argument_count; i++)
        found = fe_mentions(c, e->arguments[i], s);
    fe_ascend(c);
    return found;
}

ir_range fe_range(front *c, const counted *shape, const ir_expr *limit, const ir_expr *amount)
{
    const int op = shape->comparison;
    int64_t constant = 0;
    amount = ir_convert(c->f, IR_I64, amount);
    ir_as_int(amount, &constant);
    const bool down = op == T_NE ? shape->subtracts != (constant < 0) : op == '>' || op == T_GE;
    if (down != shape->subtracts)
        amount = fe_negate(c, '-', (value){fe_basic(TYPE_LONG), amount}).real;
    return (ir_range){.limit = limit, .step = amount, .down = down, .inclusive = op == T_LE || op == T_GE};
}

/* ---- Lowering ---- */

void fe_lower_loop_body(front *c, const stmt *loop, jump *breaking)
{
    frame *here = c->out->frame;
    jump continuing, *outer_break = here->breaking, *outer_continue = here->continuing;
    fe_open(c, &continuing, IR_BLOCK);
    here->breaking = breaking;
    here->continuing = &continuing;
    fe_lower_items(c, loop->body->items);
    here->breaking = outer_break;
    here->continuing = outer_continue;
    fe_close(c, &continuing);
    fe_move_to(c, loop->at);
}

/* The pieces of a loop that may become an IR_FOR, each lowered once. */
typedef struct candidate {
    counted shape;
    ir_var *counter;
    ir_list start, limit_code, stepping, after_stepping;
    const ir_expr *limit, *amount;
    size_t first_new_var, body_start;
    bool departs, irregular;
} candidate;

static void lower_third_clause(front *c, candidate *loop, const expr *e)
{
    if (e->kind == E_COMMA) {
        fe_descend(c);
        lower_third_clause(c, loop, e->a);
        lower_third_clause(c, loop, e->b);
        fe_ascend(c);
    } else if (e == loop->shape.stepping) {
        const size_t assigned_at = fe_facts(c, loop->counter)->assigned_at;
        fe_divert(c, &loop->stepping);
        fe_discard(c, e);
        fe_divert(c, &loop->after_stepping);
        fe_facts(c, loop->counter)->assigned_at = assigned_at;
    } else {
        loop->irregular |= loop->stepping.first && fe_mentions(c, e, loop->shape.counter);
        fe_discard(c, e);
    }
}

static bool is_steady(front *c, const candidate *loop, const ir_expr *e)
{
    return !fe_varies(c, e, loop->body_start, loop->counter);
}

/* Whether these statements, such as those of an inlined min(), need only run once. */
static bool can_hoist(front *c, const candidate *loop, ir_list code)
{
    IR_EACH (s, code) {
        const bool is_own_variable =
            s->kind == IR_DECLARE || (s->kind == IR_ASSIGN && (size_t)s->var->id >= loop->first_new_var);
        if (!is_own_variable && s->kind != IR_IF && s->kind != IR_BLOCK && s->kind != IR_EXIT)
            return false;
        if ((s->value && (ir_may_fault(s->value) || !is_steady(c, loop, s->value))) || !can_hoist(c, loop, s->body) ||
            !can_hoist(c, loop, s->otherwise))
            return false;
    }
    return true;
}

/* The value that the first clause gives the counter. If that is the last thing it does, it is left to the IR_FOR. */
static const ir_expr *first_value(front *c, candidate *loop, bool take)
{
    const ir_expr *constant = NULL;
    ir_stmt *before = NULL;
    IR_EACH (s, loop->start) {
        const bool sets = s->var == loop->counter && s->value;
        if (sets && !s->next) {
            const ir_expr *first = s->value;
            if (take && s->kind == IR_DECLARE) {
                s->value = NULL;
            } else if (take) {
                *(before ? &before->next : &loop->start.first) = NULL;
                loop->start.last = before;
            }
            return first;
        }
        if (sets || s->body.first || s->otherwise.first)
            constant = sets && s->value->op == IR_CONSTANT ? s->value : NULL;
        before = s;
    }
    return constant ? constant : ir_use(c->f, loop->counter);
}

static bool is_zero(const ir_expr *e)
{
    return e->op == IR_CONSTANT && e->bits == 0;
}

/* != is < or > if the counter cannot start beyond the limit, or if starting there would overflow it. */
static bool must_meet_limit(front *c, candidate *loop, const ir_range *range)
{
    if (range->step->op != IR_CONSTANT || range->step->bits != 1 || ir_may_fault(range->limit) ||
        range->limit->type != loop->counter->type)
        return false;
    return ir_is_signed(loop->counter->type) ? !loop->departs
                                             : is_zero(range->down ? range->limit : first_value(c, loop, false));
}

static bool is_regular(front *c, candidate *loop, const ir_range *range)
{
    if (loop->irregular || fe_facts(c, loop->counter)->assigned_at > loop->body_start ||
        !is_steady(c, loop, range->limit) || !is_steady(c, loop, range->step) || ir_may_fault(range->step) ||
        !can_hoist(c, loop, loop->limit_code))
        return false;
    if (loop->shape.comparison == T_NE)
        return must_meet_limit(c, loop, range);
    int64_t step;
    if (ir_as_int(range->step, &step))
        return step > 0 && (step <= INT32_MAX || ir_size(loop->counter->type) == 8);
    /* A step of the wrong sign can still end the loop: by a jump, or by wrapping round. */
    const bool wraps = !ir_is_signed(range->limit->type) || !ir_is_signed(loop->counter->type);
    const type *amount = fe_unconverted(loop->shape.amount)->type;
    return !loop->departs && range->down == loop->shape.subtracts && fe_is_integer(amount) &&
           !(wraps && ir_is_signed(fe_ir_type(c, amount)));
}

static bool start_candidate(front *c, const stmt *s, candidate *loop)
{
    if (!fe_match_counted(s, &loop->shape) || loop->shape.amount->has_effects || loop->shape.limit->kind == E_BLOCK)
        return false;
    const symbol *counter = loop->shape.counter;
    loop->counter = counter->home && counter->home_frame == c->out->frame ? counter->home->vars[0] : NULL;
    if (!loop->counter || !fe_is_integer(counter->type) || ir_size(loop->counter->type) < 4)
        return false;
    const int departures = c->out->frame->departures;
    loop->first_new_var = c->f->vars.count;
    ir_list *outer = fe_divert(c, &loop->limit_code);
    loop->limit = fe_evaluate(c, loop->shape.limit).real;
    loop->irregular = departures != c->out->frame->departures;
    ir_list amount_code = {0};
    fe_divert(c, &amount_code);
    loop->amount = fe_evaluate(c, loop->shape.amount).real;
    loop->irregular |= amount_code.first != NULL;
    fe_divert(c, outer);
    loop->body_start = c->out->statements;
    return true;
}

static void lower_candidate(front *c, const stmt *s, candidate *loop, jump *breaking)
{
    const int departures = c->out->frame->departures;
    ir_list body = {0};
    fe_divert(c, &body);
    if (loop->shape.rest)
        fe_branch(c, loop->shape.rest, false, breaking);
    fe_lower_loop_body(c, s, breaking);
    lower_third_clause(c, loop, s->step);
    loop->departs = breaking->used || departures != c->out->frame->departures;

    ir_stmt *made = breaking->target;
    ir_range range = fe_range(c, &loop->shape, loop->limit, loop->amount);
    if (is_regular(c, loop, &range)) {
        range.first = first_value(c, loop, true);
        made->kind = IR_FOR;
        made->var = loop->counter;
        made->range = range;
        loop->stepping = (ir_list){0};
        fe_divert(c, &loop->start);
    } else {
        fe_divert(c, &made->body);
    }
    fe_splice(c, loop->limit_code);
    fe_divert(c, &made->body);
    if (made->kind == IR_LOOP) {
        const ir_expr *counter = ir_convert(c->f, loop->limit->type, ir_use(c->f, loop->counter));
        fe_jump_if(c, ir_is_zero(c->f, fe_arithmetic(c, loop->shape.comparison, counter, loop->limit)), breaking);
    }
    fe_splice(c, body);
    fe_splice(c, loop->stepping);
    fe_splice(c, loop->after_stepping);
    fe_facts(c, loop->counter)->assigned_at = c->out->statements;
}

static void lower_plainly(front *c, const stmt *s, jump *breaking)
{
    if (s->value && !s->tests_last)
        fe_branch(c, s->value, false, breaking);
    if (c->out->list->last && c->out->list->last->kind == IR_EXIT)
        return;
    fe_lower_loop_body(c, s, breaking);
    if (s->step)
        fe_discard(c, s->step);
    if (s->tests_last && s->value->kind == E_CONSTANT && !fe_test(c, s->value)->bits)
        breaking->target->kind = IR_BLOCK;
    else if (s->tests_last)
        fe_branch(c, s->value, false, breaking);
}

void fe_lower_loop(front *c, const stmt *s, const char *why_serial)
{
    candidate *loop = HL_NEW(c->heap, candidate, 1);
    ir_list *outer = fe_divert(c, &loop->start);
    fe_lower_run(c, s->items.at, s->items.count);
    fe_divert(c, outer);
    fe_move_to(c, s->at);

    jump breaking;
    fe_open(c, &breaking, IR_LOOP);
    breaking.target->text = why_serial;
    breaking.target->implicit = s->at->origin >= FROM_SYSTEM;
    if (start_candidate(c, s, loop))
        lower_candidate(c, s, loop, &breaking);
    else
        lower_plainly(c, s, &breaking);
    fe_divert(c, outer);
    fe_splice(c, loop->start);
    fe_close(c, &breaking);
}
