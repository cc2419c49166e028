/* Whatever the prover claims of random polynomials holds for every value that the facts allow. */
#include "compile/prove.h"
#include "compile/walk.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { ATOMS = 3, REACH = 5, SPAN = 2 * REACH + 1, TRIALS = 3000 };

typedef struct {
    ir_function f;
    ir_atom atoms[ATOMS]; /* an argument, and two indices */
    unsigned seed;
    int proved, guarded, bounded;
} trial;

static int between(trial *t, int least, int greatest)
{
    return least + rand_r(&t->seed) % (greatest - least + 1);
}

static const ir_poly *random_poly(trial *t, int atoms, bool with_product)
{
    hl_heap *heap = t->f.heap;
    const ir_poly *p = ir_poly_constant(heap, between(t, -6, 14));
    for (int i = 0; i < atoms; i++)
        p = ir_poly_mix(heap, 1, p, between(t, -3, 3), ir_poly_atom(heap, &t->atoms[i]));
    const ir_poly *product = ir_poly_mul(heap, ir_poly_atom(heap, &t->atoms[0]), ir_poly_atom(heap, &t->atoms[1]));
    return ir_poly_mix(heap, 1, p, with_product ? between(t, -1, 1) : 0, product);
}

static ir_wide value_of(const ir_poly *p, const int *values)
{
    ir_wide sum = 0;
    for (int i = 0; i < p->count; i++) {
        ir_wide term = p->terms[i].factor;
        for (int a = 0; a < IR_MOST_DEGREE && p->terms[i].atoms[a]; a++)
            term *= values[p->terms[i].atoms[a]->id];
        sum += term;
    }
    return sum;
}

static int64_t evaluated(const ir_expr *e, int argument)
{
    int64_t value = 0;
    assert_true(ir_evaluate(e, &(hl_value){.bits = (uint64_t)argument}, 1, &value));
    return value;
}

static void try_one(trial *t)
{
    ir_function *f = &t->f;
    const ir_fact *facts = NULL;
    for (int i = 0; i < 7; i++)
        facts = ir_know(f->heap, facts, random_poly(t, between(t, 1, ATOMS), i == 0));
    const ir_poly *goal = random_poly(t, ATOMS, true);
    const bool proved = ir_proves(f, facts, goal);
    const ir_expr *guard = ir_guard_for(f, facts, goal, 0), *most = ir_maximum(f, facts, goal, NULL);

    bool possible = false;
    for (int point = 0; point < SPAN * SPAN * SPAN; point++) {
        const int values[] = {point % SPAN - REACH, point / SPAN % SPAN - REACH, point / SPAN / SPAN - REACH};
        bool allowed = true;
        for (const ir_fact *fact = facts; fact; fact = fact->next)
            allowed &= value_of(fact->nonnegative, values) >= 0;
        if (!allowed)
            continue;
        possible = true;
        if (proved || (guard && evaluated(guard, values[0])))
            assert_true(value_of(goal, values) >= 0);
        if (most)
            assert_true(value_of(goal, values) <= evaluated(most, values[0]));
    }
    t->proved += possible && proved;
    t->guarded += possible && guard && !proved;
    t->bounded += possible && most;
}

static void try_many(void *context)
{
    trial *t = context;
    for (int i = 0; i < ATOMS; i++) {
        const ir_expr *holder = ir_build(&t->f, (ir_expr){.op = IR_ARGUMENT, .type = IR_I16, .slot = i});
        t->atoms[i] = (ir_atom){i, i, IR_I16, INT16_MIN, INT16_MAX, holder};
    }
    for (int i = 0; i < TRIALS; i++)
        try_one(t);
}

static void claims_hold(void **state)
{
    (void)state;
    hl_heap heap = {0};
    trial t = {.f = {&heap}, .seed = 1};
    assert_int_equal(hl_heap_run(&heap, try_many, &t), HL_OK);
    hl_heap_free(&heap);
    /* A prover that claims nothing would pass too. */
    assert_true(t.proved > TRIALS / 100 && t.guarded > TRIALS / 100 && t.bounded > TRIALS / 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(claims_hold)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
