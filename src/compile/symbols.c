#include "compile/symbols.h"

#include "compile/fold.h"
#include "compile/walk.h"

/* An atom's expression holds those of its operands, so their nesting is limited. */
enum { HEAVIEST_ATOM = 40 };

struct ir_known_atom {
    ir_atom atom;
    int weight;
    struct ir_known_atom *next;
};

ir_wide ir_least_of(ir_type type)
{
    return ir_is_signed(type) ? -((ir_wide)1 << (8 * ir_size(type) - 1)) : 0;
}

ir_wide ir_greatest_of(ir_type type)
{
    return ((ir_wide)1 << (8 * ir_size(type) - ir_is_signed(type))) - 1;
}

static struct ir_known_atom *new_atom(ir_scope *scope, ir_atom shape)
{
    struct ir_known_atom *known = HL_NEW(scope->f->heap, struct ir_known_atom, 1);
    known->atom = shape;
    known->atom.id = scope->atom_count++;
    known->weight = 1;
    if (shape.least == shape.greatest) {
        known->atom.least = ir_least_of(shape.type);
        known->atom.greatest = ir_greatest_of(shape.type);
    }
    return known;
}

static ir_symbol held(ir_scope *scope, const ir_expr *holder, bool truth_value)
{
    hl_heap *heap = scope->f->heap;
    const ir_atom shape = {.level = scope->level, .type = holder->type, .greatest = truth_value, .holder = holder};
    const ir_atom *atom = &new_atom(scope, shape)->atom;
    if (holder->type == IR_PTR)
        return (ir_symbol){ir_poly_constant(heap, 0), .base = atom};
    return (ir_symbol){ir_poly_atom(heap, atom)};
}

ir_symbol ir_opaque(ir_scope *scope, const ir_expr *holder)
{
    return held(scope, holder, false);
}

static bool same_atom(const ir_atom *a, const ir_atom *b)
{
    if (a->op != b->op || a->type != b->type || (a->holder && !ir_same(a->holder, b->holder)))
        return false;
    for (int i = 0; i < 3 && a->operands[i]; i++)
        if (!ir_poly_equal(a->operands[i], b->operands[i]))
            return false;
    return true;
}

/* The same operation on the same values is the same atom, wherever it is written. NULL if it is too heavy. */
static const ir_poly *intern(ir_scope *scope, ir_atom shape, int operands)
{
    unsigned hash = shape.op;
    int weight = 1;
    for (int i = 0; i < operands; i++) {
        const ir_poly *p = shape.operands[i];
        if (!p)
            return NULL;
        shape.level = ir_poly_level(p) > shape.level ? ir_poly_level(p) : shape.level;
        for (int t = 0; t < p->count; t++) {
            hash = hash * 31 + (unsigned)p->terms[t].factor;
            for (int a = 0; a < IR_MOST_DEGREE && p->terms[t].atoms[a]; a++) {
                hash = hash * 31 + (unsigned)p->terms[t].atoms[a]->id;
                weight += ((const struct ir_known_atom *)p->terms[t].atoms[a])->weight;
            }
        }
    }
    if (weight > HEAVIEST_ATOM)
        return NULL;
    struct ir_known_atom **bucket = &scope->known[hash % HL_COUNT(scope->known)], *known = *bucket;
    while (known && !same_atom(&known->atom, &shape))
        known = known->next;
    if (!known) {
        known = new_atom(scope, shape);
        known->weight = weight;
        known->next = *bucket;
        *bucket = known;
    }
    return ir_poly_atom(scope->f->heap, &known->atom);
}

const ir_poly *ir_quotient(ir_scope *scope, const ir_poly *dividend, int64_t divisor)
{
    ir_wide value;
    if (ir_poly_is_constant(dividend, &value))
        return ir_poly_constant(scope->f->heap, value / divisor);
    const ir_poly *by = ir_poly_constant(scope->f->heap, divisor);
    return intern(scope, (ir_atom){.type = IR_I64, .op = IR_DIV, .operands = {dividend, by}}, 2);
}

static ir_symbol give_up(ir_scope *scope, const ir_expr *e)
{
    const ir_expr *holder = ir_use(scope->f, ir_declare(scope->f, scope->list, e, scope->place));
    return held(scope, holder, ir_is_comparison(e->op));
}

static const ir_poly *wrapped(ir_scope *scope, ir_symbol symbol, ir_type type)
{
    hl_heap *heap = scope->f->heap;
    const ir_poly *p = symbol.poly;
    ir_wide value;
    if (!symbol.wraps)
        return p;
    if (ir_poly_is_constant(p, &value)) {
        const uint64_t bits = ir_wrap(type, (uint64_t)value);
        return ir_poly_constant(heap, ir_is_signed(type) ? (ir_wide)(int64_t)bits : (ir_wide)bits);
    }
    if (ir_proves(scope->f, scope->facts, ir_poly_affine(heap, 1, p, -ir_least_of(type))) &&
        ir_proves(scope->f, scope->facts, ir_poly_affine(heap, -1, p, ir_greatest_of(type))))
        return p;
    return intern(scope, (ir_atom){.type = type, .op = IR_CONVERT, .operands = {p}}, 1);
}

const ir_poly *ir_exact(ir_scope *scope, const ir_expr *e)
{
    const ir_poly *p = wrapped(scope, ir_symbol_of(scope, e), e->type);
    return p ? p : give_up(scope, e).poly;
}

static const ir_poly *comparison(ir_scope *scope, ir_op op, const ir_poly *difference)
{
    hl_heap *heap = scope->f->heap;
    ir_wide value;
    if (op == IR_LT)
        return comparison(scope, IR_LE, ir_poly_affine(heap, 1, difference, -1));
    if (op == IR_NE)
        return ir_poly_affine(heap, -1, comparison(scope, IR_EQ, difference), 1);
    if (ir_poly_is_constant(difference, &value))
        return ir_poly_constant(heap, op == IR_EQ ? value == 0 : value >= 0);
    if (op == IR_EQ && difference && difference->terms[0].factor < 0)
        difference = ir_poly_affine(heap, -1, difference, 0);
    return intern(scope, (ir_atom){.type = IR_I32, .greatest = 1, .op = op, .operands = {difference}}, 1);
}

/* Sees `a < b ? a : b` and its kin for what they are. */
static const ir_poly *selection(ir_scope *scope, const ir_expr *e)
{
    hl_heap *heap = scope->f->heap;
    const ir_poly *condition = ir_exact(scope, e->operands[0]);
    const ir_poly *yes = ir_exact(scope, e->operands[1]), *no = ir_exact(scope, e->operands[2]);
    const ir_atom *test = ir_poly_top(condition);
    if (test && !test->holder && test->op == IR_LE && ir_poly_equal(condition, ir_poly_atom(heap, test)))
        for (int greater = 0; greater < 2; greater++) {
            ir_wide slack;
            const ir_poly *lead = greater ? ir_poly_sub(heap, yes, no) : ir_poly_sub(heap, no, yes);
            if (ir_poly_is_constant(ir_poly_sub(heap, lead, test->operands[0]), &slack) && (slack == 0 || slack == 1))
                return intern(scope, (ir_atom){.type = e->type, .op = greater ? IR_MAX : IR_MIN, .operands = {yes, no}},
                              2);
        }
    return intern(scope, (ir_atom){.type = e->type, .op = IR_SELECT, .operands = {condition, yes, no}}, 3);
}

static const ir_poly *operation(ir_scope *scope, const ir_expr *e)
{
    const ir_poly *x = ir_exact(scope, e->operands[0]), *y = ir_exact(scope, e->operands[1]);
    if (e->op >= IR_EQ)
        return comparison(scope, e->op, ir_poly_sub(scope->f->heap, y, x));
    if (e->op == IR_MIN || e->op == IR_MAX) {
        const ir_poly *smaller = ir_proves(scope->f, scope->facts, ir_poly_sub(scope->f->heap, y, x))   ? x
                                 : ir_proves(scope->f, scope->facts, ir_poly_sub(scope->f->heap, x, y)) ? y
                                                                                                        : NULL;
        if (smaller)
            return (e->op == IR_MIN) == (smaller == x) ? x : y;
    }
    const bool logical = (e->op == IR_AND || e->op == IR_OR) && ir_is_truth_value(x) && ir_is_truth_value(y);
    return intern(scope, (ir_atom){.type = e->type, .greatest = logical, .op = e->op, .operands = {x, y}}, 2);
}

static ir_symbol arithmetic(ir_scope *scope, const ir_expr *e)
{
    hl_heap *heap = scope->f->heap;
    const ir_symbol a = ir_symbol_of(scope, e->operands[0]);
    const bool wraps = a.wraps || !ir_is_signed(e->type);
    if (e->count == 1)
        return (ir_symbol){ir_poly_affine(heap, -1, a.poly, e->op == IR_NOT ? -1 : 0), wraps};
    const ir_symbol b = ir_symbol_of(scope, e->operands[1]);
    const ir_poly *p = e->op == IR_MUL ? ir_poly_mul(heap, a.poly, b.poly)
                                       : ir_poly_mix(heap, 1, a.poly, e->op == IR_ADD ? 1 : -1, b.poly);
    return (ir_symbol){p, wraps || b.wraps};
}

static ir_symbol conversion(ir_scope *scope, const ir_expr *e)
{
    const ir_expr *from = e->operands[0];
    if (ir_size(e->type) <= ir_size(from->type))
        return (ir_symbol){ir_symbol_of(scope, from).poly, true};
    return (ir_symbol){ir_exact(scope, from), !ir_type_holds(e->type, from->type)};
}

static ir_symbol about_pointers(ir_scope *scope, const ir_expr *e)
{
    hl_heap *heap = scope->f->heap;
    ir_symbol a = ir_symbol_of(scope, e->operands[0]);
    const ir_symbol b = ir_symbol_of(scope, e->operands[1]);
    if (e->op == IR_OFFSET)
        return (ir_symbol){ir_poly_add(heap, a.poly, b.poly), true, a.object, a.base, a.from_start};
    if (e->op != IR_DISTANCE || a.object != b.object || a.base != b.base)
        return (ir_symbol){0};
    return (ir_symbol){ir_poly_sub(heap, a.poly, b.poly), true};
}

static const ir_poly *query(ir_scope *scope, const ir_expr *e)
{
    ir_atom shape = {.type = e->type, .op = e->op, .holder = e};
    if (e->op == IR_BYTES) {
        shape.greatest = INT64_MAX;
    } else if (e->op != IR_ARGUMENT) {
        shape.least = e->op != IR_THREAD;
        shape.greatest = INT32_MAX;
        shape.level = e->op != IR_MAX_TEAM || scope->largest_team;
    }
    if (e->op == IR_MAX_TEAM && scope->largest_team)
        shape.at_most = ir_poly_constant(scope->f->heap, scope->largest_team);
    if (e->op == IR_THREAD || e->op == IR_TEAM) {
        const ir_expr *team =
            ir_build(scope->f, (ir_expr){.op = e->op == IR_TEAM ? IR_MAX_TEAM : IR_TEAM, .type = IR_I32});
        shape.at_most = ir_poly_affine(scope->f->heap, 1, query(scope, team), e->op == IR_TEAM ? 0 : -1);
    }
    return intern(scope, shape, 0);
}

ir_symbol ir_symbol_if_any(ir_scope *scope, const ir_expr *e)
{
    hl_heap *heap = scope->f->heap;
    int64_t count;
    for (int i = 0; i < e->count; i++)
        if (ir_is_float(e->operands[i]->type))
            return (ir_symbol){0};
    if (e->op != IR_LOAD && e->count > 0 && e->operands[e->op == IR_SELECT]->type == IR_PTR)
        return e->count == 2 ? about_pointers(scope, e) : (ir_symbol){0};
    switch (e->op) {
    case IR_CONSTANT:
        if (e->type == IR_PTR)
            return (ir_symbol){0};
        /* An unsigned -1 is more use as -1. */
        const int64_t as_signed = (int64_t)ir_wrap(ir_size(e->type) == 8 ? IR_I64 : IR_I32, e->bits);
        return (ir_symbol){ir_poly_constant(heap, as_signed), as_signed < 0 && !ir_is_signed(e->type)};
    case IR_VAR:
        return scope->vars[e->var->id];
    case IR_ADDRESS:
        return (ir_symbol){ir_poly_constant(heap, 0), .object = e->object, .from_start = true};
    case IR_ARGUMENT:
    case IR_BYTES:
    case IR_THREAD:
    case IR_TEAM:
    case IR_MAX_TEAM:
        return (ir_symbol){query(scope, e)};
    case IR_CONVERT:
        return conversion(scope, e);
    case IR_NEG:
    case IR_NOT:
    case IR_ADD:
    case IR_SUB:
    case IR_MUL:
        return arithmetic(scope, e);
    case IR_SELECT:
        return (ir_symbol){selection(scope, e)};
    default:
        break;
    }
    if (e->op == IR_SHL && ir_as_int(e->operands[1], &count) && count >= 0 && count < 8 * ir_size(e->type))
        return (ir_symbol){ir_poly_affine(heap, (ir_wide)1 << count, ir_symbol_of(scope, e->operands[0]).poly, 0),
                           true};
    return (ir_symbol){e->op >= IR_DIV && e->op <= IR_LE ? operation(scope, e) : NULL};
}

ir_symbol ir_symbol_of(ir_scope *scope, const ir_expr *e)
{
    const ir_symbol symbol = ir_symbol_if_any(scope, e);
    return symbol.poly ? symbol : give_up(scope, e);
}
