/* OpenMP's data-sharing clauses: private copies, reductions and `map`. */
#include "compile/front/lower.h"

rebinding *fe_rebind(front *c, construct *k, symbol *s, location home)
{
    HL_PUSH(c->heap, k->rebound, (rebinding){.symbol = s, .home = s->home, .home_frame = s->home_frame});
    fe_bind(c, s, home);
    return &k->rebound.at[k->rebound.count - 1];
}

void fe_restore(front *c, construct *k, size_t keep)
{
    while (k->rebound.count > keep) {
        const rebinding *r = &k->rebound.at[--k->rebound.count];
        const location copy = *r->symbol->home;
        r->symbol->home = r->home;
        r->symbol->home_frame = r->home_frame;
        if (r->copies_back)
            fe_store(c, fe_locate_symbol(c, r->symbol), fe_load(c, copy));
    }
}

location fe_private_copy(front *c, const symbol *s)
{
    return fe_new_storage(c, s->type, s->name, s->address_taken);
}

void fe_copy_variable(front *c, location to, location from)
{
    if (fe_is_aggregate(to.type))
        fe_copy(c, to, from);
    else
        fe_store(c, to, fe_load(c, from));
}

void fe_privatize(front *c, construct *k, const listed *item)
{
    symbol *s = item->symbol;
    /* What a callee does to a global, it does to the original. */
    const bool may_change = item->written || s->address_taken || (s->kind == SYMBOL_STATIC && s->assigned);
    if ((item->clauses & IN_FIRST) && (!may_change || (s->type->qualifiers & IS_CONST)))
        return;
    const location copy = fe_private_copy(c, s);
    if (item->clauses & IN_FIRST)
        fe_copy_variable(c, copy, fe_locate_symbol(c, s));
    fe_rebind(c, k, s, copy);
}

/* ---- Reductions ---- */

/* What is left of the variable's type after its sections, or NULL if they are not one stretch of memory. */
static const type *sectioned_type(const listed *item)
{
    const type *t = item->symbol->type;
    for (size_t i = 0; i < item->sections.count; i++, t = t->base) {
        const bool has_length = t->kind == TYPE_ARRAY && (t->length >= 0 || t->length_symbol);
        if ((t->kind != TYPE_ARRAY && (t->kind != TYPE_POINTER || i > 0)) ||
            (!item->sections.at[i].length && !has_length))
            return NULL;
    }
    return t;
}

const char *fe_reduction_problem(front *c, const directive *d)
{
    for (size_t i = 0; i < d->variables.count; i++) {
        const listed *item = &d->variables.at[i];
        if (!(item->clauses & IN_REDUCTION))
            continue;
        const type *t = sectioned_type(item);
        t = t ? fe_element(t) : NULL;
        const bool on_bits = item->combiner >= IR_BIT_AND && item->combiner <= IR_BIT_XOR;
        if (!t || !fe_is_arithmetic(t) || (t->qualifiers & IS_UNALIGNED) || (on_bits && !fe_is_integer(t)) ||
            (t->kind == TYPE_COMPLEX && item->combiner != IR_SUM))
            return hl_heap_printf(c->f->heap, "the reduction of %s, as it is of this type, runs on one thread",
                                  item->symbol->name->text);
    }
    return NULL;
}

void fe_keep_reductions_in_variables(front *c, construct *k)
{
    for (size_t i = 0; i < k->directive->variables.count; i++) {
        const listed *item = &k->directive->variables.at[i];
        symbol *s = item->symbol;
        if (!(item->clauses & IN_REDUCTION) || !fe_is_arithmetic(s->type) || s->address_taken || !item->written)
            continue;
        const location original = fe_locate_symbol(c, s);
        if (original.address) {
            const location copy = fe_private_copy(c, s);
            fe_copy_variable(c, copy, original);
            fe_rebind(c, k, s, copy)->copies_back = true;
        }
    }
}

static const ir_expr *length_of(front *c, const type *array)
{
    return array->length_symbol ? fe_load(c, fe_locate_symbol(c, array->length_symbol)).real
                                : fe_long(c, array->length);
}

static void measure_section(front *c, const listed *item, ir_reduction *r)
{
    const type *t = item->symbol->type;
    r->offset = fe_long(c, 0);
    r->count = fe_long(c, 1);
    for (size_t i = 0; i < item->sections.count || t->kind == TYPE_ARRAY; i++, t = t->base) {
        const section *s = i < item->sections.count ? &item->sections.at[i] : NULL;
        const ir_expr *first = s ? fe_hold(c, fe_evaluate(c, s->first).real) : fe_long(c, 0);
        const ir_expr *length = s && s->length ? fe_hold(c, fe_evaluate(c, s->length).real)
                                               : ir_binary(c->f, IR_SUB, length_of(c, t), first);
        r->offset = ir_binary(c->f, IR_ADD, r->offset, ir_binary(c->f, IR_MUL, first, fe_bytes_of(c, t->base)));
        r->count = ir_binary(c->f, IR_MUL, r->count, length);
    }
    if (t->kind == TYPE_COMPLEX)
        r->count = ir_binary(c->f, IR_MUL, r->count, fe_long(c, 2));
}

static ir_combiner combiner_for(const type *t, ir_combiner combiner)
{
    if (t->kind != TYPE_BOOL)
        return combiner;
    return combiner == IR_SUM ? IR_BIT_OR : combiner == IR_BIT_AND || combiner == IR_LEAST ? IR_ALL : combiner;
}

static void add_reduction(front *c, ir_reduction ***end, ir_reduction r)
{
    **end = hl_heap_copy(c->f->heap, &r, sizeof r);
    *end = &(**end)->next;
}

ir_reduction *fe_lower_reductions(front *c, construct *k)
{
    ir_reduction *first = NULL, **end = &first;
    for (size_t i = 0; i < k->directive->variables.count; i++) {
        const listed *item = &k->directive->variables.at[i];
        if (!(item->clauses & IN_REDUCTION))
            continue;
        symbol *s = item->symbol;
        const type *element = fe_element(sectioned_type(item));
        const location home = fe_locate_symbol(c, s);
        ir_reduction r = {.combiner = combiner_for(element, item->combiner), .type = fe_ir_type(c, fe_part(element))};
        if (s->type->kind != TYPE_POINTER && !home.address) {
            for (int part = 0; part < 2 && home.vars[part]; part++) {
                r.var = home.vars[part];
                add_reduction(c, &end, r);
            }
            continue;
        }
        measure_section(c, item, &r);
        r.var = fe_declare_settled(c, s->name, s->type->kind == TYPE_POINTER ? fe_load(c, home).real : home.address);
        /* Nothing may look through this pointer to the original. */
        fe_facts(c, r.var)->definition = NULL;
        const ir_expr *base = ir_use(c->f, r.var);
        fe_rebind(c, k, s,
                  s->type->kind == TYPE_POINTER ? (location){.type = s->type, .fixed = {s->type, base}}
                                                : fe_in_memory(c, s->type, base));
        add_reduction(c, &end, r);
    }
    return first;
}

/* ---- map ---- */

/* A call can evaluate its numbers, but not the distance between two of its arrays. */
static const ir_expr *in_arguments(front *c, const expr *e)
{
    const ir_expr *formula = e && !e->has_effects ? fe_in_arguments(c, fe_evaluate(c, e).real) : NULL;
    return formula && !ir_has_op(formula, IR_ADDRESS) ? formula : NULL;
}

void fe_note_maps(front *c, const directive *d)
{
    ir_list unused = {0};
    ir_list *outer = fe_divert(c, &unused);
    for (size_t i = 0; i < d->variables.count; i++) {
        const listed *item = &d->variables.at[i];
        symbol *s = item->symbol;
        if (item->clauses != IN_MAP || item->sections.count == 0 || s->kind != SYMBOL_LOCAL ||
            s->type->kind != TYPE_POINTER)
            continue;
        const ir_expr *pointer = fe_in_arguments(c, fe_load(c, fe_locate_symbol(c, s)).real), *base = pointer;
        while (base && base->op == IR_OFFSET)
            base = base->operands[0];
        if (!base || base->op != IR_ADDRESS || base->object->storage != IR_SLOT ||
            base->object->slot >= c->unit->argument_count)
            continue;
        const hl_param *param = &c->params.at[base->object->slot].about;
        const ir_expr *first = in_arguments(c, item->sections.at[0].first),
                      *length = in_arguments(c, item->sections.at[0].length);
        int rank = 1;
        for (const type *t = s->type->base; t->kind == TYPE_ARRAY; t = t->base)
            rank++;
        const bool usable = pointer == base && first && length && rank == param->rank &&
                            (rank == 1 || c->out->frame->is_kernel) &&
                            fe_size(c, fe_element(s->type->base)) == param->element_size;
        HL_PUSH(c->heap, c->out->maps,
                (mapped){base->object->slot, usable ? ir_binary(c->f, IR_ADD, first, length) : NULL});
    }
    fe_divert(c, outer);
}

/* Clauses that disagree about an array describe parts of it, and so say nothing of its length. */
void fe_apply_maps(front *c)
{
    const ir_expr **extents = HL_NEW(c->heap, const ir_expr *, c->params.count);
    bool *disputed = HL_NEW(c->heap, bool, c->params.count);
    for (size_t i = 0; i < c->out->maps.count; i++) {
        const mapped *m = &c->out->maps.at[i];
        disputed[m->slot] |= !m->extent || (extents[m->slot] && !ir_same(extents[m->slot], m->extent));
        extents[m->slot] = m->extent;
    }
    for (size_t slot = 0; slot < c->params.count; slot++)
        if (!c->params.at[slot].dims[0] && !disputed[slot])
            c->params.at[slot].dims[0] = extents[slot];
}
