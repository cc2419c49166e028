/* The forms of IR that the passes count on for speed, which results alone would not show; and the verifier. */
#include "compile/front/front.h"
#include "support.h"

#define LOOP "\nfor (int i = 0; i < n; i++) "

static const ir_stmt *find_in(ir_list list, ir_kind kind)
{
    IR_EACH (s, list) {
        const ir_stmt *found = s->kind == kind ? s : find_in(s->body, kind);
        found = found ? found : find_in(s->otherwise, kind);
        if (found)
            return found;
    }
    return NULL;
}

static const ir_stmt *find(const hl_unit *unit, ir_kind kind)
{
    return find_in(unit->function->body, kind);
}

static hl_unit *with_body(const char *body)
{
    char *source = nested("static int least(int a, int b) { return a < b ? a : b; }\n"
                          "void f(int n, int m, float *x, float *y) { float sum = 0; int j; ",
                          "", body, "", "\n}", 0);
    hl_unit *unit;
    assert_int_equal(parse(source, "f", &unit), HL_OK);
    if (unit->declined)
        fail_msg("%s", unit->declined);
    free(source);
    return unit;
}

static void assert_makes(const char *body, ir_kind present, ir_kind absent)
{
    hl_unit *unit = with_body(body);
    if (!find(unit, present) || find(unit, absent))
        fail_msg("the wrong statements for: %s", body);
    hl_unit_free(unit);
}

static void counted_loops_become_ranges(void **state)
{
    (void)state;
    assert_makes("for (j = n; 0 <= j; j = j - 2) y[j] = 0;", IR_FOR, IR_LOOP);
    assert_makes("for (j = 0; j != n; j++, y += 2) *y = 0;", IR_FOR, IR_LOOP);
    assert_makes("for (j = m; j < least(m + 8, n); j += m) y[j] = 0;", IR_FOR, IR_LOOP);
    assert_makes("for (j = 0; j < n && x[j] > 0; j++) sum++;", IR_FOR, IR_LOOP);
    assert_makes("for (j = 0; j < n; j++) n -= x[j];", IR_LOOP, IR_FOR);
    assert_makes("for (unsigned u = m; u != n; u++) sum++;", IR_LOOP, IR_FOR);
}

static void simple_code_needs_no_control_flow(void **state)
{
    (void)state;
    assert_makes("*y = n > 0 && m > 0 ? least(n, m) : 1;", IR_STORE, IR_IF);
    assert_makes(LOOP "y[i] = least(i, m);", IR_FOR, IR_BLOCK);
    assert_makes("if (n > 0 && x[n - 1]) *y = 1;", IR_IF, IR_ASSIGN);
    assert_makes("*y = n ? m / n : x[0];", IR_IF, IR_LOOP);
    assert_makes("unsigned u; __builtin_memcpy(&u, x, 4); *y = u;", IR_STORE, IR_FOR);
}

static void copies_go_by_whole_elements(void **state)
{
    (void)state;
    hl_unit *unit = with_body("__builtin_memcpy(y, x, sizeof(float) * n * m);");
    const ir_stmt *loop = find(unit, IR_FOR);
    assert_true(loop->implicit && loop->simd);
    assert_int_equal(loop->range.limit->op, IR_MUL);
    assert_int_equal(find(unit, IR_STORE)->value->type, IR_F32);
    hl_unit_free(unit);
}

static void clauses_reach_the_loop(void **state)
{
    (void)state;
    hl_unit *unit = with_body("\n#pragma omp target teams distribute parallel for simd collapse(2) schedule(dynamic) "
                              "reduction(+: sum, y[1:m])" LOOP "for (j = 0; j < (int)x[0]; j++) sum += y[1]++;");
    const ir_stmt *region = find(unit, IR_PARALLEL), *loop = find(unit, IR_FOR);
    assert_true(!region->text && !region->reductions);
    assert_true(loop->shared && loop->uneven && loop->collapse == 1 && loop->place.line == 4);
    assert_ptr_equal(loop->body.first, loop->body.last);
    assert_true(!loop->reductions->count && loop->reductions->next->count);
    hl_unit_free(unit);
}

static void what_is_not_followed_is_named(void **state)
{
    (void)state;
    static const struct {
        const char *body, *named;
        ir_kind where;
    } cases[] = {
        {"\n#pragma omp parallel for novel(2)" LOOP "y[i] = 0;", "`novel`", IR_PARALLEL},
        {"\n#pragma omp parallel for ordered" LOOP "y[i] = 0;", "`ordered`", IR_PARALLEL},
        {"\n#pragma omp parallel\n{\n#pragma omp novelty\n*y = 0; }", "`novelty`", IR_PARALLEL},
        {"\n#pragma omp parallel\n{\n#pragma omp parallel\n{\n#pragma omp atomic seq_cst\nsum++; } }", "`seq_cst`",
         IR_PARALLEL},
        {"\n#pragma omp simd safelen(4)" LOOP "y[i] = 0;", "safelen", IR_FOR},
        {"\n#pragma omp simd novel" LOOP "y[i] = 0;", "`novel`", IR_FOR},
    };
    for (size_t i = 0; i < HL_COUNT(cases); i++) {
        hl_unit *unit = with_body(cases[i].body);
        assert_contains(find(unit, cases[i].where)->text, cases[i].named);
        assert_false(find(unit, cases[i].where)->simd);
        hl_unit_free(unit);
    }
}

static void assert_broken(void *context)
{
    hl_unit *unit = context;
    assert_null(fe_verify(&unit->heap, unit->function));

    ir_stmt *store = (ir_stmt *)find(unit, IR_STORE), *jump = (ir_stmt *)find(unit, IR_EXIT);
    const ir_stmt good_store = *store, good_jump = *jump;
    store->address = store->value;
    assert_contains(fe_verify(&unit->heap, unit->function), "wrong type");
    *store = good_store;
    store->value = ir_use(unit->function, find(unit, IR_FOR)->body.first->var);
    assert_contains(fe_verify(&unit->heap, unit->function), "outside the code that computes it");
    *store = good_store;
    jump->target = store;
    assert_contains(fe_verify(&unit->heap, unit->function), "nowhere for this jump to go");
    *jump = good_jump;
}

static void the_verifier_finds_broken_rules(void **state)
{
    (void)state;
    hl_unit *unit = with_body(LOOP "{ float v = x[i]; if (v) break; } *y = 1;");
    assert_int_equal(hl_heap_run(&unit->heap, assert_broken, unit), HL_OK);
    hl_unit_free(unit);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counted_loops_become_ranges),   cmocka_unit_test(simple_code_needs_no_control_flow),
        cmocka_unit_test(copies_go_by_whole_elements),   cmocka_unit_test(clauses_reach_the_loop),
        cmocka_unit_test(what_is_not_followed_is_named), cmocka_unit_test(the_verifier_finds_broken_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
