#include "compile/poly.h"

#include "compile/walk.h"

#include <math.h>
#include <string.h>

#define LARGEST_FACTOR 0x1p120

static int compare_atoms(const ir_atom *a, const ir_atom *b)
{
    if (!a || !b)
        return !b - !a;
    return a->level != b->level ? a->level - b->level : a->id - b->id;
}

static int compare_terms(const ir_term *a, const ir_term *b)
{
    for (int i = 0; i < IR_MOST_DEGREE; i++)
        if (a->atoms[i] != b->atoms[i])
            return compare_atoms(a->atoms[i], b->atoms[i]);
    return 0;
}

bool ir_same_atoms(const ir_term *a, const ir_term *b)
{
    return compare_terms(a, b) == 0;
}

typedef struct {
    int count;
    bool too_large;
    ir_term terms[IR_MOST_TERMS];
} builder;

static void add_term(builder *sum, ir_term term, ir_wide times)
{
    sum->too_large |= fabs((double)term.factor * (double)times) > LARGEST_FACTOR;
    if (sum->too_large || term.factor == 0 || times == 0)
        return;
    term.factor *= times;
    int at = 0;
    while (at < sum->count && compare_terms(&sum->terms[at], &term) > 0)
        at++;
    ir_term *place = &sum->terms[at];
    if (at < sum->count && ir_same_atoms(place, &term)) {
        place->factor += term.factor;
        if (place->factor == 0)
            memmove(place, place + 1, (size_t)(--sum->count - at) * sizeof term);
    } else if (sum->count == IR_MOST_TERMS) {
        sum->too_large = true;
    } else {
        memmove(place + 1, place, (size_t)(sum->count++ - at) * sizeof term);
        *place = term;
    }
}

static void start(builder *sum)
{
    sum->count = 0;
    sum->too_large = false;
}

static void add_poly(builder *sum, const ir_poly *p, ir_wide times)
{
    sum->too_large |= !p;
    for (int i = 0; p && i < p->count; i++)
        add_term(sum, p->terms[i], times);
}

static const ir_poly *finish(hl_heap *heap, const builder *sum)
{
    if (sum->too_large)
        return NULL;
    ir_poly *p = hl_heap_alloc(heap, sizeof *p + (size_t)sum->count * sizeof *p->terms);
    for (p->count = 0; p->count < sum->count; p->count++)
        p->terms[p->count] = sum->terms[p->count];
    return p;
}

static const ir_poly *single(hl_heap *heap, ir_term term)
{
    builder sum;
    start(&sum);
    add_term(&sum, term, 1);
    return finish(heap, &sum);
}

const ir_poly *ir_poly_constant(hl_heap *heap, ir_wide value)
{
    return single(heap, (ir_term){value});
}

const ir_poly *ir_poly_atom(hl_heap *heap, const ir_atom *atom)
{
    return single(heap, (ir_term){1, {atom}});
}

const ir_poly *ir_poly_mix(hl_heap *heap, ir_wide a_times, const ir_poly *a, ir_wide b_times, const ir_poly *b)
{
    builder sum;
    start(&sum);
    add_poly(&sum, a, a_times);
    add_poly(&sum, b, b_times);
    return finish(heap, &sum);
}

const ir_poly *ir_poly_add(hl_heap *heap, const ir_poly *a, const ir_poly *b)
{
    return ir_poly_mix(heap, 1, a, 1, b);
}

const ir_poly *ir_poly_sub(hl_heap *heap, const ir_poly *a, const ir_poly *b)
{
    return ir_poly_mix(heap, 1, a, -1, b);
}

const ir_poly *ir_poly_affine(hl_heap *heap, ir_wide times, const ir_poly *a, ir_wide plus)
{
    builder sum;
    start(&sum);
    add_poly(&sum, a, times);
    add_term(&sum, (ir_term){plus}, 1);
    return finish(heap, &sum);
}

static void add_product(builder *sum, const ir_term *a, const ir_term *b)
{
    ir_term product = {a->factor};
    int i = 0, j = 0;
    for (int at = 0; at < IR_MOST_DEGREE; at++) {
        const bool from_a = compare_atoms(a->atoms[i], b->atoms[j]) >= 0;
        product.atoms[at] = from_a ? a->atoms[i] : b->atoms[j];
        if (product.atoms[at])
            ++*(from_a ? &i : &j);
    }
    sum->too_large |= (i < IR_MOST_DEGREE && a->atoms[i]) || (j < IR_MOST_DEGREE && b->atoms[j]);
    add_term(sum, product, b->factor);
}

const ir_poly *ir_poly_mul(hl_heap *heap, const ir_poly *a, const ir_poly *b)
{
    if (!a || !b)
        return NULL;
    builder sum;
    start(&sum);
    for (int i = 0; i < a->count; i++)
        for (int j = 0; j < b->count; j++)
            add_product(&sum, &a->terms[i], &b->terms[j]);
    return finish(heap, &sum);
}

void ir_poly_split(hl_heap *heap, const ir_poly *p, const ir_atom *atom, const ir_poly **times, const ir_poly **rest)
{
    builder with, without;
    start(&with);
    start(&without);
    for (int i = 0; i < p->count; i++) {
        ir_term term = p->terms[i];
        int at = 0;
        while (at < IR_MOST_DEGREE && term.atoms[at] != atom)
            at++;
        builder *part = at < IR_MOST_DEGREE ? &with : &without;
        for (; at < IR_MOST_DEGREE; at++)
            term.atoms[at] = at + 1 < IR_MOST_DEGREE ? term.atoms[at + 1] : NULL;
        add_term(part, term, 1);
    }
    *times = finish(heap, &with);
    *rest = finish(heap, &without);
}

const ir_poly *ir_poly_lowest_terms(hl_heap *heap, const ir_poly *p)
{
    ir_wide common = 0;
    for (int i = 0; p && i < p->count && p->terms[i].atoms[0] && common != 1; i++)
        for (ir_wide other = p->terms[i].factor < 0 ? -p->terms[i].factor : p->terms[i].factor, rest; other;
             other = rest) {
            rest = common % other;
            common = other;
        }
    if (common < 2)
        return p;
    builder sum;
    start(&sum);
    for (int i = 0; i < p->count; i++) {
        ir_term term = p->terms[i];
        term.factor = term.factor / common - (term.factor % common < 0);
        add_term(&sum, term, 1);
    }
    return finish(heap, &sum);
}

const ir_poly *ir_poly_outer_part(hl_heap *heap, const ir_poly *p, int level)
{
    builder sum;
    start(&sum);
    for (int i = 0; i < p->count; i++)
        if (!p->terms[i].atoms[0] || p->terms[i].atoms[0]->level <= level)
            add_term(&sum, p->terms[i], 1);
    return finish(heap, &sum);
}

const ir_atom *ir_poly_top(const ir_poly *p)
{
    return p->count ? p->terms[0].atoms[0] : NULL;
}

int ir_poly_level(const ir_poly *p)
{
    return ir_poly_top(p) ? ir_poly_top(p)->level : 0;
}

bool ir_poly_is_constant(const ir_poly *p, ir_wide *value)
{
    if (!p || ir_poly_top(p))
        return false;
    *value = p->count ? p->terms[0].factor : 0;
    return true;
}

bool ir_poly_equal(const ir_poly *a, const ir_poly *b)
{
    if (!a || !b || a->count != b->count)
        return false;
    for (int i = 0; i < a->count; i++)
        if (a->terms[i].factor != b->terms[i].factor || !ir_same_atoms(&a->terms[i], &b->terms[i]))
            return false;
    return true;
}

/* In the atom's own type. It never faults, since it may be computed where the program would not have. */
static const ir_expr *atom_expr(ir_function *f, const ir_atom *atom, const ir_expr **safe)
{
    if (atom->holder)
        return atom->holder;
    const bool only_its_sign = !safe && atom->op == IR_LE;
    const ir_expr *x = only_its_sign ? ir_poly_clamped(f, atom->operands[0]) : ir_poly_expr(f, atom->operands[0], safe);
    if (atom->op == IR_CONVERT)
        return ir_convert(f, atom->type, x);
    if (atom->op == IR_LE || atom->op == IR_EQ)
        return ir_binary(f, atom->op, ir_int(f, IR_I64, 0), x);
    const ir_type type = atom->type == IR_U64 || atom->op == IR_SHL ? atom->type : IR_I64;
    const ir_expr *y = ir_convert(f, type, ir_poly_expr(f, atom->operands[1], safe));
    if (atom->op == IR_SELECT)
        return ir_select(f, ir_with(f, IR_NE, x, 0), y, ir_convert(f, type, ir_poly_expr(f, atom->operands[2], safe)));
    x = ir_convert(f, type, x);
    if (atom->op != IR_DIV && atom->op != IR_REM)
        return ir_binary(f, atom->op, x, y);
    const ir_expr *harmless = ir_binary(f, IR_LT, ir_int(f, type, 0), y);
    if (safe)
        *safe = ir_binary(f, IR_AND, *safe, harmless);
    else
        harmless = ir_with(f, IR_NE, y, 0);
    return ir_binary(f, atom->op, x, ir_select(f, harmless, y, ir_int(f, type, 1)));
}

static const ir_expr *term_expr(ir_function *f, const ir_term *term, const ir_expr **safe)
{
    const double roomy = 0x1p58; /* IR_MOST_TERMS of these cannot overflow */
    const ir_expr *product = ir_int(f, IR_I64, (int64_t)term->factor);
    const ir_expr *estimate = ir_real(f, IR_F64, (double)term->factor);
    double worst = fabs((double)term->factor);
    for (int i = 0; i < IR_MOST_DEGREE && term->atoms[i]; i++) {
        const ir_atom *atom = term->atoms[i];
        const ir_expr *value = atom_expr(f, atom, safe);
        product = ir_binary(f, IR_MUL, product, ir_convert(f, IR_I64, value));
        estimate = ir_binary(f, IR_MUL, estimate, ir_convert(f, IR_F64, value));
        worst *= fmax(fabs((double)atom->least), fabs((double)atom->greatest));
    }
    if (safe && worst > roomy) {
        const ir_expr *small =
            ir_binary(f, IR_LE, ir_binary(f, IR_MUL, estimate, estimate), ir_real(f, IR_F64, roomy * roomy));
        *safe = ir_binary(f, IR_AND, *safe, small);
    }
    return product;
}

const ir_expr *ir_poly_expr(ir_function *f, const ir_poly *p, const ir_expr **safe)
{
    const ir_expr *sum = ir_int(f, IR_I64, 0);
    for (int i = 0; i < p->count; i++)
        sum = ir_binary(f, IR_ADD, sum, term_expr(f, &p->terms[i], safe));
    return sum;
}

static bool may_pass_i64(const ir_poly *p)
{
    for (int t = 0; t < p->count; t++)
        if (fabs((double)p->terms[t].factor) > 0x1p62)
            return true;
    for (int t = 0; t < p->count; t++)
        for (int a = 0; a < IR_MOST_DEGREE && p->terms[t].atoms[a]; a++)
            if (p->terms[t].atoms[a]->greatest > INT64_MAX)
                return true;
    return false;
}

const ir_expr *ir_poly_clamped(ir_function *f, const ir_poly *p)
{
    const int64_t far = INT64_C(1) << 62;
    const ir_expr *value = ir_poly_expr(f, p, NULL), *estimate = ir_real(f, IR_F64, 0);
    if (!may_pass_i64(p))
        return value;
    for (int t = 0; t < p->count; t++) {
        const ir_expr *product = ir_real(f, IR_F64, (double)p->terms[t].factor);
        for (int a = 0; a < IR_MOST_DEGREE && p->terms[t].atoms[a]; a++)
            product = ir_binary(f, IR_MUL, product, ir_convert(f, IR_F64, atom_expr(f, p->terms[t].atoms[a], NULL)));
        estimate = ir_binary(f, IR_ADD, estimate, product);
    }
    value = ir_select(f, ir_with(f, IR_LT, estimate, far), value, ir_int(f, IR_I64, far));
    return ir_select(f, ir_with(f, IR_LT, estimate, -far), ir_int(f, IR_I64, -far), value);
}
