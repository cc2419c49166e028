/* A GPU divides, or takes a root, by a few fast instructions and then a branch for extreme operands. The branch keeps
 * the compiler from overlapping one iteration with the next. So a loop that only computes runs in strips without the
 * branches, and a strip that met an extreme operand is run again in the usual way. */
#include "compile/lower.h"

#include <string.h>

enum { STRIP = 8, HEAVIEST_BODY = 96 };

typedef struct {
    ir_function *f;
    ir_stmt *loop;
    ir_var *ordinary; /* all operands so far were */
    ir_list *list;
    int found;
} speculator;

static bool is_root(const ir_expr *e)
{
    return e->op == IR_CALL && strcmp(e->name, "sqrtf") == 0;
}

static bool branches(const ir_expr *e)
{
    return e->type == IR_F32 && (is_root(e) || (e->op == IR_DIV && e->operands[1]->op != IR_CONSTANT));
}

static const ir_expr *count_branches(void *context, const ir_expr *e)
{
    ((speculator *)context)->found += branches(e);
    return e;
}

static const ir_expr *without_branch(void *context, const ir_expr *e)
{
    const speculator *s = context;
    ir_function *f = s->f;
    if (!branches(e))
        return e;
    const ir_expr *a = ir_hold(f, s->list, e->operands[0], s->loop->place);
    const ir_expr *b = is_root(e) ? NULL : ir_hold(f, s->list, e->operands[1], s->loop->place);
    const ir_expr *test = ir_primitive(f, IR_I32, b ? "hl_is_ordinary_quotient" : "hl_is_ordinary_root", a, b);
    ir_assign(f, s->list, s->ordinary, ir_binary(f, IR_AND, ir_use(f, s->ordinary), test), s->loop->place);
    return ir_primitive(f, IR_F32, b ? "hl_ordinary_quotient" : "hl_ordinary_root", a, b);
}

static void remove_branches(speculator *s, ir_list *list)
{
    IR_TAKE (stmt, list) {
        s->list = list;
        ir_rewrite_stmt(s->f, stmt, without_branch, s);
        remove_branches(s, &stmt->body);
        remove_branches(s, &stmt->otherwise);
        ir_link(list, stmt);
    }
}

static ir_stmt *add_copy(const speculator *s, ir_list *list, const ir_expr *first, const ir_expr *count, int unroll)
{
    ir_stmt *copy = ir_across_strip(s->f, list, s->loop, first, count);
    *copy->notes = (ir_notes){.unroll = unroll};
    ir_splice(&copy->body, ir_clone(s->f, s->loop->body));
    return copy;
}

static void add_strip(void *context, ir_list *list, const ir_expr *first, const ir_expr *count)
{
    speculator *s = context;
    ir_function *f = s->f;
    const ir_place place = s->loop->place;
    if (count->op != IR_CONSTANT) {
        add_copy(s, list, first, count, 1);
        return;
    }
    ir_list again = ir_save_assigned(f, list, s->loop->body, place);
    s->ordinary = ir_declare(f, list, ir_int(f, IR_I32, 1), place);
    remove_branches(s, &add_copy(s, list, first, count, STRIP)->body);
    add_copy(s, &again, first, count, 1);
    ir_if(f, list, ir_is_zero(f, ir_use(f, s->ordinary)), place)->body = again;
}

static bool is_worth_it(const ir_lowering *l, speculator *s)
{
    ir_stmt *loop = s->loop;
    const unsigned pure = IR_KIND(IR_DECLARE) | IR_KIND(IR_ASSIGN) | IR_KIND(IR_IF);
    if (loop->kind != IR_FOR || loop->range.step->op != IR_CONSTANT || ir_size(loop->var->type) < 4 ||
        (loop->notes && loop->notes->unroll == 1) || ir_contains(loop->body, ~pure) ||
        ir_sample_operations(loop->body, l->target->sample) > HEAVIEST_BODY)
        return false;
    IR_WALK (s->f, stmt, loop->body)
        ir_rewrite_stmt(s->f, stmt, count_branches, s);
    return s->found > 0;
}

static void speculate_in(const ir_lowering *l, ir_list *list)
{
    ir_function *f = l->f;
    IR_TAKE (stmt, list) {
        speculator s = {f, stmt};
        if (!is_worth_it(l, &s)) {
            speculate_in(l, &stmt->body);
            speculate_in(l, &stmt->otherwise);
            ir_link(list, stmt);
            continue;
        }
        const ir_expr *last = ir_hold(f, list, ir_index_at(f, stmt, ir_trips(f, stmt)), stmt->place);
        ir_in_strips(f, list, stmt, STRIP, add_strip, &s);
        ir_assign(f, list, stmt->var, last, stmt->place);
    }
}

void ir_speculate_divisions(ir_lowering *l)
{
    speculate_in(l, &l->f->body);
}
