/* Without `restrict`, a GPU's compiler reads `x[i]` again each time round a loop over `j`. */
#include "compile/lower.h"

typedef struct {
    ir_function *f;
    ir_load_filter wanted;
    const void *context;
} hoister;

static void read_before(const hoister *h, ir_list *list, ir_stmt *loop)
{
    ir_function *f = h->f;
    const ir_effects effects = ir_effects_of(f, ir_only(loop));
    if (effects.kinds &
        (IR_KIND(IR_SHARE) | IR_KIND(IR_PARALLEL) | IR_KIND(IR_BARRIER) | IR_KIND(IR_ATOMIC) | IR_KIND(IR_SINGLE)))
        return;
    ir_list reads = {0};
    IR_EACH (stmt, loop->body) {
        if (ir_contains(ir_only(stmt), IR_KIND(IR_EXIT) | IR_KIND(IR_FAIL)))
            break; /* what follows may not be reached, and is safe only if it is */
        if (stmt->kind != IR_DECLARE || !ir_accessed(stmt) || !stmt->notes || !ir_is_invariant(&effects, stmt->value) ||
            ir_set_meets(&stmt->notes->targets, &effects.written) || (h->wanted && !h->wanted(h->context, stmt)))
            continue;
        ir_var *early = ir_declare(f, list, ir_int(f, stmt->var->type, 0), stmt->place);
        const ir_expr *value = ir_hold(f, &reads, stmt->value, stmt->place);
        *ir_notes_of(f, reads.last) = *stmt->notes;
        ir_assign(f, &reads, early, value, stmt->place);
        stmt->value = ir_use(f, early);
    }
    if (reads.first)
        ir_if(f, list, ir_with(f, IR_NE, ir_trips(f, loop), 0), loop->place)->body = reads;
}

static void hoist_in(const hoister *h, ir_list *list)
{
    IR_TAKE (stmt, list) {
        hoist_in(h, &stmt->body);
        hoist_in(h, &stmt->otherwise);
        if (stmt->kind == IR_FOR && !stmt->shared && !(stmt->notes && stmt->notes->pinned))
            read_before(h, list, stmt);
        ir_link(list, stmt);
    }
}

void ir_hoist_some_loads(ir_function *f, ir_list *list, ir_load_filter wanted, const void *context)
{
    hoist_in(&(hoister){f, wanted, context}, list);
}

void ir_hoist_loads(ir_lowering *l)
{
    ir_hoist_some_loads(l->f, &l->f->body, NULL, NULL);
}
