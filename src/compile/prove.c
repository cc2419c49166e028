#include "compile/prove.h"

#include "compile/walk.h"

enum { FUEL = 600, MOST_BOUNDS = 10, MOST_ALTERNATIVES = 2, DEEPEST = 40, CERTAIN = -1 };

/* Only the latest facts are looked at, or a long run of early returns would take quadratic time. */
enum { MOST_FACTS = 400 };

const ir_fact *ir_know(hl_heap *heap, const ir_fact *facts, const ir_poly *nonnegative)
{
    if (!nonnegative || !ir_poly_top(nonnegative))
        return facts;
    return hl_heap_copy(heap, &(ir_fact){.nonnegative = nonnegative, .next = facts}, sizeof(ir_fact));
}

/* The atom of `atom` or of `1 - atom`, where that is 0 or 1. */
static const ir_atom *truth_atom(const ir_poly *p, bool *negated)
{
    const ir_atom *atom = ir_poly_top(p);
    if (!atom || atom->least != 0 || atom->greatest != 1 || p->terms[0].atoms[1])
        return NULL;
    *negated = p->count == 2 && p->terms[0].factor == -1 && !p->terms[1].atoms[0] && p->terms[1].factor == 1;
    return *negated || (p->count == 1 && p->terms[0].factor == 1) ? atom : NULL;
}

bool ir_is_truth_value(const ir_poly *p)
{
    bool negated;
    ir_wide value;
    return ir_poly_is_constant(p, &value) ? value == 0 || value == 1 : truth_atom(p, &negated) != NULL;
}

typedef struct {
    ir_function *f;
    int fuel, depth;
} prover;

static const ir_expr certainly = {.op = IR_CONSTANT, .type = IR_I32, .bits = 1};

/* NULL if it cannot ensure goal >= 0, &certainly if no test is needed, or else the test. */
static const ir_expr *require(prover *p, const ir_fact *facts, const ir_poly *goal, int level);

static const ir_fact *assume(prover *p, const ir_fact *facts, const ir_poly *condition, bool truth)
{
    hl_heap *heap = p->f->heap;
    bool negated;
    if (!condition || --p->fuel < 0)
        return facts;
    const ir_atom *atom = truth_atom(condition, &negated);
    if (!atom) {
        const ir_poly *opposite = ir_poly_affine(heap, -1, condition, 0);
        if (!truth)
            return ir_know(heap, ir_know(heap, facts, condition), opposite);
        if (require(p, facts, condition, CERTAIN))
            return ir_know(heap, facts, ir_poly_affine(heap, 1, condition, -1));
        return require(p, facts, opposite, CERTAIN) ? ir_know(heap, facts, ir_poly_affine(heap, 1, opposite, -1))
                                                    : facts;
    }
    truth ^= negated;
    const ir_poly *x = atom->operands[0];
    if (atom->op == IR_LE)
        return ir_know(heap, facts, truth ? x : ir_poly_affine(heap, -1, x, -1));
    if (atom->op == IR_EQ)
        return assume(p, facts, x, !truth);
    if (atom->op == (truth ? IR_AND : IR_OR))
        return assume(p, assume(p, facts, x, truth), atom->operands[1], truth);
    return facts;
}

const ir_fact *ir_assume(ir_function *f, const ir_fact *facts, const ir_poly *condition, bool truth)
{
    return assume(&(prover){f, FUEL}, facts, condition, truth);
}

/* ---- The bounds of one atom ---- */

/* scale * atom is at most, or at least, `value`. */
typedef struct {
    const ir_poly *value;
    ir_wide scale;
    const ir_poly *needs[IR_MOST_NEEDS];
    bool attained, of_data;
    bool by_type; /* true of any value of the type, and so too loose to test at run time */
} bound;

typedef struct {
    int count;
    bound at[MOST_BOUNDS];
} bounds;

static void offer(bounds *all, bound b)
{
    if (b.value && all->count < MOST_BOUNDS)
        all->at[all->count++] = b;
}

static void offer_quotient(hl_heap *heap, bounds *all, const ir_atom *atom, bool upper)
{
    const ir_poly *x = atom->operands[0], *y = atom->operands[1];
    ir_wide divisor;
    if (!ir_poly_is_constant(y, &divisor) || divisor < 1) {
        const ir_poly *usable = ir_poly_affine(heap, 1, y, atom->op == IR_DIV ? -1 : 0);
        offer(all, (bound){upper ? x : ir_poly_constant(heap, 0), 1, {x, usable}});
        return;
    }
    if (atom->op == IR_SHR)
        divisor = (ir_wide)1 << (divisor & (8 * ir_size(atom->type) - 1));
    if (!upper) {
        offer(all, (bound){ir_poly_affine(heap, 1, x, 1 - divisor), divisor});
    } else if (atom->op == IR_SHR) {
        offer(all, (bound){x, divisor});
    } else { /* division rounds a negative number up */
        offer(all, (bound){x, divisor, {x}});
        offer(all, (bound){ir_poly_affine(heap, 1, x, divisor - 1), divisor});
    }
}

static void offer_by_operation(hl_heap *heap, bounds *all, const ir_atom *atom, bool upper)
{
    const ir_poly *x = atom->operands[0], *y = atom->operands[1], *zero = ir_poly_constant(heap, 0);
    switch (atom->op) {
    case IR_CONVERT:
        offer(all,
              (bound){x, 1, {ir_poly_affine(heap, 1, x, -atom->least), ir_poly_affine(heap, -1, x, atom->greatest)}});
        break;
    case IR_DIV:
    case IR_SHR:
        offer_quotient(heap, all, atom, upper);
        break;
    case IR_REM:
        if (upper)
            offer(all, (bound){ir_poly_affine(heap, 1, y, -1), 1, {ir_poly_affine(heap, 1, y, -1)}});
        /* A dividend that overflowed is negative, whatever the polynomial says. */
        offer(all, (bound){upper ? x : zero, 1, {x, ir_poly_affine(heap, -1, x, atom->greatest)}});
        break;
    case IR_AND:
        offer(all, (bound){upper ? y : zero, 1, {y}});
        offer(all, (bound){upper ? x : zero, 1, {x}});
        break;
    case IR_OR:
    case IR_XOR:
        offer(all, (bound){upper ? ir_poly_add(heap, x, y) : zero, 1, {x, y}});
        break;
    case IR_MIN:
    case IR_MAX:
        if (upper == (atom->op == IR_MIN)) {
            offer(all, (bound){y, 1});
            offer(all, (bound){x, 1});
        }
        break;
    default:
        break;
    }
}

static void find_bounds(hl_heap *heap, const ir_fact *facts, const ir_atom *atom, bool upper, bounds *all)
{
    all->count = 0;
    int seen = 0;
    for (const ir_fact *fact = facts; fact && all->count < MOST_BOUNDS - 4 && seen++ < MOST_FACTS; fact = fact->next) {
        if (ir_poly_top(fact->nonnegative) != atom)
            continue;
        const ir_poly *times, *rest;
        ir_wide factor;
        ir_poly_split(heap, fact->nonnegative, atom, &times, &rest);
        if (ir_poly_is_constant(times, &factor) && upper == (factor < 0))
            offer(all, (bound){upper ? rest : ir_poly_affine(heap, -1, rest, 0),
                               upper ? -factor : factor,
                               {fact->needs[0], fact->needs[1], fact->needs[2]},
                               fact->attained,
                               fact->of_data});
    }
    if (!atom->holder)
        offer_by_operation(heap, all, atom, upper);
    if (upper)
        offer(all, (bound){atom->at_most, 1});
    const ir_wide extreme = upper ? atom->greatest : atom->least;
    offer(all, (bound){ir_poly_constant(heap, extreme), 1, .by_type = extreme < -1 || extreme > 1});
}

/* The two values that an atom takes in different cases, where no one bound covers both. */
typedef struct {
    const ir_poly *value;
    const ir_fact *facts;
} alternative;

static bool find_cases(prover *p, const ir_fact *facts, const ir_atom *atom, bool upper, alternative cases[2])
{
    if (atom->holder || (atom->op != IR_SELECT && atom->op != (upper ? IR_MAX : IR_MIN)))
        return false;
    for (int i = 0; i < 2; i++)
        cases[i] = atom->op == IR_SELECT
                       ? (alternative){atom->operands[1 + i], assume(p, facts, atom->operands[0], i == 0)}
                       : (alternative){atom->operands[i], facts};
    return true;
}

/* ---- Proofs and guards ---- */

static const ir_expr *both(const prover *p, const ir_expr *a, const ir_expr *b)
{
    return !a || !b ? NULL : a == &certainly ? b : b == &certainly || ir_same(a, b) ? a : ir_binary(p->f, IR_AND, a, b);
}

static const ir_expr *require_needs(prover *p, const ir_fact *facts, const ir_poly *const *needs, int level)
{
    const ir_expr *test = &certainly;
    for (int i = 0; test && i < IR_MOST_NEEDS; i++)
        if (needs[i])
            test = both(p, test, require(p, facts, needs[i], level));
    return test;
}

/* scale * (times * atom + rest), with the bound for the atom. */
static const ir_poly *replaced(hl_heap *heap, const ir_poly *times, const ir_poly *rest, const bound *b)
{
    return ir_poly_mix(heap, 1, ir_poly_mul(heap, times, b->value), b->scale, rest);
}

static const ir_expr *run_time_test(const prover *p, const ir_poly *goal)
{
    /* A smaller constant asks for more, and fits in 64 bits. */
    const ir_wide roomy = (ir_wide)1 << 58;
    const ir_term *last = &goal->terms[goal->count - 1];
    if (!last->atoms[0] && last->factor > roomy)
        goal = ir_poly_affine(p->f->heap, 1, goal, roomy - last->factor);
    const ir_expr *safe = &certainly, *value = ir_poly_expr(p->f, goal, &safe);
    const ir_expr *test = ir_binary(p->f, IR_AND, safe, ir_binary(p->f, IR_LE, ir_int(p->f, IR_I64, 0), value));
    return test->op == IR_CONSTANT && !test->bits ? NULL : test;
}

/* Cancels a leading product such as rows * cols against a fact that leads with the same. */
static bool follows_from_product(prover *p, const ir_fact *facts, const ir_poly *goal)
{
    const ir_term *lead = &goal->terms[0];
    int seen = 0;
    for (const ir_fact *fact = facts; fact && lead->atoms[1] && seen++ < MOST_FACTS; fact = fact->next) {
        const ir_term *known = &fact->nonnegative->terms[0];
        if (fact->needs[0] || !ir_same_atoms(lead, known) || (lead->factor < 0) != (known->factor < 0))
            continue;
        const ir_wide sign = lead->factor < 0 ? -1 : 1;
        if (require(p, facts,
                    ir_poly_mix(p->f->heap, sign * known->factor, goal, -sign * lead->factor, fact->nonnegative),
                    CERTAIN))
            return true;
    }
    return false;
}

static const ir_expr *eliminate(prover *p, const ir_fact *facts, const ir_poly *goal, int level)
{
    hl_heap *heap = p->f->heap;
    const ir_atom *atom = ir_poly_top(goal);
    const ir_poly *times, *rest;
    ir_poly_split(heap, goal, atom, &times, &rest);

    const bool upper = times->terms[0].factor < 0;
    const ir_expr *sign = require(p, facts, upper ? ir_poly_affine(heap, -1, times, 0) : times, level);
    if (!sign)
        return NULL;

    bounds all;
    const ir_expr *either = NULL;
    int found = 0;
    find_bounds(heap, facts, atom, upper, &all);
    for (int i = 0; i < all.count && found < MOST_ALTERNATIVES; i++) {
        const bound *b = &all.at[i];
        const ir_poly *next = ir_poly_affine(heap, 1, replaced(heap, times, rest, b), b->scale - 1);
        const ir_expr *test = require(p, facts, next, b->by_type ? CERTAIN : level);
        test = test ? both(p, test, require_needs(p, facts, b->needs, level)) : NULL;
        if (test == &certainly)
            return sign;
        if (test)
            either = found++ ? ir_binary(p->f, IR_OR, either, test) : test;
    }

    alternative cases[2];
    if (!either && find_cases(p, facts, atom, upper, cases)) {
        either = &certainly;
        for (int i = 0; either && i < 2; i++)
            either = both(p, either,
                          require(p, cases[i].facts, replaced(heap, times, rest, &(bound){cases[i].value, 1}), level));
    }
    return both(p, sign, either);
}

static const ir_expr *require(prover *p, const ir_fact *facts, const ir_poly *goal, int level)
{
    ir_wide value;
    if (ir_poly_is_constant(goal, &value))
        return value >= 0 ? &certainly : NULL;
    if (!goal || p->depth == DEEPEST)
        return NULL;
    goal = ir_poly_lowest_terms(p->f->heap, goal);
    if (ir_poly_level(goal) <= level)
        return ir_proves(p->f, facts, goal) ? &certainly : run_time_test(p, goal);
    if (--p->fuel < 0)
        return NULL;
    p->depth++;
    const ir_expr *test = follows_from_product(p, facts, goal) ? &certainly : eliminate(p, facts, goal, level);
    p->depth--;
    return test;
}

bool ir_proves(ir_function *f, const ir_fact *facts, const ir_poly *goal)
{
    const hl_heap mark = *f->heap;
    const bool proved = require(&(prover){f, FUEL}, facts, goal, CERTAIN) != NULL;
    hl_heap_rewind(f->heap, &mark);
    return proved;
}

const ir_expr *ir_guard_for(ir_function *f, const ir_fact *facts, const ir_poly *goal, int level)
{
    const hl_heap mark = *f->heap;
    prover p = {f, FUEL / 4};
    const ir_expr *test = require(&p, facts, goal, level);
    if (!test)
        hl_heap_rewind(f->heap, &mark);
    return test;
}

/* ---- Maxima ---- */

static bool needs_are_met(ir_function *f, const ir_fact *facts, const bound *b)
{
    for (int i = 0; i < IR_MOST_NEEDS; i++)
        if (b->needs[i] && !ir_proves(f, facts, b->needs[i]))
            return false;
    return true;
}

static const ir_expr *maximum(prover *p, const ir_fact *facts, const ir_poly *poly, bool *attained)
{
    ir_function *f = p->f;
    *attained = poly && ir_poly_level(poly) == 0;
    if (*attained)
        return ir_poly_clamped(f, poly);
    if (!poly || --p->fuel < 0)
        return NULL;
    const ir_atom *atom = ir_poly_top(poly);
    const ir_poly *times, *rest;
    ir_poly_split(f->heap, poly, atom, &times, &rest);
    const bool upper = times->terms[0].factor > 0;
    if (!ir_proves(f, facts, upper ? times : ir_poly_affine(f->heap, -1, times, 0)))
        return NULL;

    bounds all;
    const ir_expr *least = NULL;
    bool rest_attained;
    find_bounds(f->heap, facts, atom, upper, &all);
    for (int i = 0, found = 0; i < all.count && found < MOST_ALTERNATIVES && !*attained; i++) {
        const bound *b = &all.at[i];
        if (b->of_data || (b->by_type && ir_size(atom->type) > 1) || b->scale > INT32_MAX ||
            !needs_are_met(f, facts, b))
            continue;
        const ir_expr *most = maximum(p, facts, replaced(f->heap, times, rest, b), &rest_attained);
        if (!most)
            continue;
        most = ir_with(f, IR_DIV, most, (int64_t)b->scale);
        least = found++ ? ir_binary(f, IR_MIN, least, most) : most;
        *attained = b->attained && rest_attained;
    }

    alternative cases[2];
    if (least || !find_cases(p, facts, atom, upper, cases))
        return least;
    const ir_expr *most[2];
    for (int i = 0; i < 2; i++)
        most[i] =
            maximum(p, cases[i].facts, replaced(f->heap, times, rest, &(bound){cases[i].value, 1}), &rest_attained);
    return most[0] && most[1] ? ir_binary(f, IR_MAX, most[0], most[1]) : NULL;
}

const ir_expr *ir_maximum(ir_function *f, const ir_fact *facts, const ir_poly *p, bool *attained)
{
    return maximum(&(prover){f, DEEPEST}, facts, p, attained ? attained : &(bool){false});
}

const ir_expr *ir_reached_only_if(ir_function *f, const ir_fact *facts, const ir_fact *given)
{
    const ir_expr *test = ir_int(f, IR_I32, 1);
    int seen = 0;
    for (const ir_fact *fact = facts; fact != given && seen++ < MOST_FACTS; fact = fact->next)
        if (!fact->needs[0] && ir_poly_level(fact->nonnegative) == 0) {
            const ir_expr *holds = ir_binary(f, IR_LE, ir_int(f, IR_I64, 0), ir_poly_clamped(f, fact->nonnegative));
            test = ir_binary(f, IR_AND, test, holds);
        }
    return test;
}
