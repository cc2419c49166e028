/* Whether a loop's variables let its iterations run in any order. */
#include "compile/ranges.h"

static bool selects_extreme(const ir_expr *value, const ir_var *var, ir_combiner *combiner)
{
    const ir_expr *test = value->operands[0], *yes = value->operands[1], *no = value->operands[2];
    if (test->op != IR_LT && test->op != IR_LE)
        return false;
    const ir_expr *own = yes->op == IR_VAR && yes->var == var ? yes : no, *other = own == yes ? no : yes;
    if (own->op != IR_VAR || own->var != var || ir_mentions(other, var))
        return false;
    const bool least = ir_same(test->operands[0], yes) && ir_same(test->operands[1], no);
    *combiner = least ? IR_LEAST : IR_GREATEST;
    return least || (ir_same(test->operands[0], no) && ir_same(test->operands[1], yes));
}

/* Whether `value` is `var` combined with things that do not depend on it. */
static bool combines(const ir_expr *value, const ir_var *var, ir_combiner *combiner)
{
    static const ir_op ops[] = {IR_ADD, IR_MUL, IR_MIN, IR_MAX, IR_AND, IR_OR, IR_XOR};
    if (value->op == IR_SELECT)
        return selects_extreme(value, var, combiner);
    for (ir_combiner c = IR_SUM; c <= IR_BIT_XOR; c++) {
        if (value->op != ops[c] && !(value->op == IR_SUB && c == IR_SUM))
            continue;
        const int side = ir_mentions(value->operands[1], var);
        const ir_expr *own = value->operands[side];
        if (ir_mentions(value->operands[!side], var) || (side && value->op == IR_SUB))
            return false;
        const bool direct = own->op == IR_VAR && own->var == var;
        if (!direct && !(combines(own, var, combiner) && *combiner == c))
            return false;
        *combiner = c;
        return true;
    }
    return false;
}

static bool only_accumulates(ir_function *f, const ir_stmt *loop, const ir_var *var, ir_combiner *combiner)
{
    int updates = 0;
    IR_WALK (f, stmt, loop->body) {
        ir_combiner here;
        if (stmt->var == var) {
            if (stmt->kind != IR_ASSIGN || !combines(stmt->value, var, &here) || (updates++ && here != *combiner))
                return false;
            *combiner = here;
            continue;
        }
        IR_FIELDS (field, stmt)
            if (ir_mentions(*field, var))
                return false;
    }
    return true;
}

void ir_hold_back(ir_notes *notes, const char *limit, const char *fix)
{
    notes->independent = false;
    if (!notes->limit) {
        notes->limit = limit;
        notes->fix = fix;
    }
}

typedef struct {
    ir_function *f;
    int *uses; /* outside the loop in hand */
} student;

static void study_variable(const student *s, ir_stmt *loop, ir_var *var, const ir_reduction *declared)
{
    static const char *const spellings[] = {"+", "*", "min", "max"};
    ir_function *f = s->f;
    ir_notes *notes = loop->notes;
    const char *name = var->name ? var->name : "a value";
    ir_combiner combiner = IR_SUM;
    if (declared) {
        ir_add_reduction(f, &notes->foldable, *declared);
    } else if (var == loop->var || !ir_live_into(f, loop->body, var)) {
        notes->independent &= !s->uses[var->id] || !ir_live_after(f, loop, var);
    } else if (!only_accumulates(f, loop, var, &combiner)) {
        ir_hold_back(notes, hl_heap_printf(f->heap, "each iteration needs '%s' from the one before", name), NULL);
    } else if (ir_is_integer(var->type)) {
        ir_add_reduction(f, &notes->foldable, (ir_reduction){combiner, var, var->type});
    } else {
        const bool has_loops = ir_contains(loop->body, IR_LOOPS);
        ir_hold_back(
            notes, hl_heap_printf(f->heap, "'%s' must be accumulated one value at a time, in the order written", name),
            hl_heap_printf(f->heap, "if the order may change, add #pragma omp %s reduction(%s:%s)",
                           has_loops ? "parallel for" : "simd", spellings[combiner], name));
    }
}

static void study_loop(const student *s, ir_stmt *loop, const ir_reduction *inherited)
{
    ir_function *f = s->f;
    ir_notes *notes = ir_notes_of(f, loop);
    const unsigned ordered = IR_KIND(IR_ATOMIC) | IR_KIND(IR_CRITICAL),
                   shared = IR_KIND(IR_SHARE) | IR_KIND(IR_PARALLEL);
    ir_effects effects = ir_effects_of(f, loop->body);
    notes->independent = loop->range.step->op == IR_CONSTANT && (int64_t)loop->range.step->bits > 0 && !notes->limit;
    notes->has_own_objects = effects.allocated.count > 0;
    if (effects.kinds & (shared | IR_KIND(IR_BARRIER) | IR_KIND(IR_SINGLE))) {
        notes->independent = false;
        return;
    }
    if (loop->text)
        ir_hold_back(notes, loop->text, NULL);
    if (effects.kinds & ordered)
        ir_hold_back(notes, effects.kinds & IR_KIND(IR_CRITICAL) ? "threads take turns in its critical section" : NULL,
                     effects.kinds & IR_KIND(IR_CRITICAL) ? "use a reduction clause or atomic instead" : NULL);
    if (ir_escapes(f, loop->body))
        ir_hold_back(notes, "it may be left early", NULL);
    notes->independent &= !ir_reduces_memory(loop->reductions);

    ir_count_uses(f, ir_only(loop), s->uses, -1);
    ir_set_add(f->heap, &effects.assigned, loop->var->id);
    IR_MEMBERS (id, effects.assigned) {
        const ir_reduction *declared = ir_reduction_of(loop->reductions, f->vars.at[id]);
        ir_combiner combiner = IR_SUM;
        const ir_reduction *outer = declared ? NULL : ir_reduction_of(inherited, f->vars.at[id]);
        if (outer && only_accumulates(f, loop, f->vars.at[id], &combiner) && combiner == outer->combiner)
            declared = outer;
        if (!ir_set_has(&effects.declared, id))
            study_variable(s, loop, f->vars.at[id], declared);
    }
    ir_count_uses(f, ir_only(loop), s->uses, 1);
}

static void study_list(const student *s, ir_list list, const ir_reduction *inherited)
{
    IR_EACH (stmt, list) {
        if (stmt->kind == IR_FOR)
            study_loop(s, stmt, inherited);
        study_list(s, stmt->body, stmt->reductions ? stmt->reductions : inherited);
        study_list(s, stmt->otherwise, inherited);
    }
}

void ir_study_variables(ir_function *f)
{
    const student s = {f, ir_use_counts(f)};
    study_list(&s, f->body, NULL);
}
