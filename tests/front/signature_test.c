/* Which function is chosen, and how its parameters are described. */
#include "support.h"

#define PARALLEL_BODY "{\n#pragma omp parallel\n{} }\n"

static void assert_chosen(const char *source, const char *name)
{
    hl_unit *unit = parsed(source);
    assert_string_equal(unit->name, name);
    hl_unit_free(unit);
}

static void chooses_the_kernel(void **state)
{
    (void)state;
    assert_chosen("static void only(void) {} int main(void) { this is not C }", "only");
    assert_chosen("void setup(void) {} void work(void)" PARALLEL_BODY, "work");
    assert_chosen("void inner(void)" PARALLEL_BODY "static void outer(void) { inner(); }", "outer");
    assert_chosen("static void spare(void)" PARALLEL_BODY "void shown(void)" PARALLEL_BODY, "shown");
    assert_chosen("# 1 \"h.h\" 1\nvoid helper(void)" PARALLEL_BODY "# 2 \"k.c\" 2\nvoid mine(void) {}", "mine");
}

static void names_the_candidates(void **state)
{
    (void)state;
    assert_refused("void a(void) {} void b(void) {}", NULL, HL_ERROR_USAGE, "a, b");
    assert_refused("void a(void) {} void b(void);", "b", HL_ERROR_USAGE, "no function called b; it defines: a");
    assert_refused("int main(void) { return 0; }", NULL, HL_ERROR_USAGE, "other than main");
    assert_refused("", NULL, HL_ERROR_USAGE, "k.c defines no function");
}

/* With the first two arguments 5 and 3; -1 if it is not known. */
static int64_t length_of(const hl_unit *unit, int slot, int axis)
{
    const hl_value values[] = {{.bits = 5}, {.bits = 3}};
    const ir_expr *e = unit->params[slot].dims[axis];
    int64_t length = -1;
    assert_true(!e || ir_evaluate(e, values, 1, &length));
    return length;
}

static void describes_arrays(void **state)
{
    (void)state;
    hl_unit *unit = taken("enum { FOUR = 4 }; const int two = 2; int unknown; typedef float row[FOUR];\n"
                          "long f(int n, unsigned char m, const double a[n + m - 1][two * n], row *b, void *c,\n"
                          "       short d[n][unknown], _Bool e, float _Complex z) { return 0; }");
    const hl_unit_param *p = unit->params;
    assert_int_equal(unit->argument_count, 8);
    assert_int_equal(unit->result, 8);
    assert_true(p[1].about.type == HL_U8 && !p[1].in_memory);
    assert_true(p[2].about.type == HL_F64 && p[2].about.rank == 2 && p[2].is_const && p[2].in_memory);
    assert_true(length_of(unit, 2, 0) == 7 && length_of(unit, 2, 1) == 10);
    assert_true(p[3].about.rank == 2 && length_of(unit, 3, 0) == -1 && length_of(unit, 3, 1) == 4);
    assert_true(p[4].about.type == HL_U8 && p[4].about.rank == 1);
    assert_true(p[5].about.rank == 1 && length_of(unit, 5, 0) == -1);
    assert_int_equal(p[6].about.type, HL_BOOL);
    assert_true(p[7].about.type == HL_C64 && p[7].about.rank == 0 && p[7].in_memory);
    assert_true(p[8].role == HL_ROLE_RESULT && p[8].about.type == HL_I64 && p[8].in_memory);
    hl_unit_free(unit);
}

static void describes_structs(void **state)
{
    (void)state;
    hl_unit *unit = taken("struct v { float x, y; }; typedef struct { char id; struct v at; double w[2][3]; } body;\n"
                          "struct v f(body one, const body *many) { return one.at; }");
    const hl_param *about = &unit->params[1].about;
    assert_true(about->type == HL_STRUCT && about->element_size == 64 && unit->params[1].alignment == 8);
    assert_int_equal(about->field_count, 4);
    assert_string_equal(about->fields[2].name, "at.y");
    assert_true(about->fields[2].offset == 8 && about->fields[3].offset == 16 && about->fields[3].count == 6);
    assert_string_equal(unit->params[0].spelling, "body");
    assert_string_equal(unit->params[2].spelling, "struct v");
    hl_unit_free(unit);
}

static void takes_lengths_from_map_clauses(void **state)
{
    (void)state;
    hl_unit *unit = taken("static void g(int count, int *p) {\n#pragma omp target map(p[:count])\n{} }\n"
                          "void f(int n, int m, int *a, int *b, int *c, int *d) { g(n * m, a); g(n, b + 1); m++;\n"
                          "#pragma omp target map(always, to: c[2:n]) map(from: d[0:m])\n{} }");
    assert_int_equal(length_of(unit, 2, 0), -1); /* m is changed */
    assert_int_equal(length_of(unit, 3, 0), -1);
    assert_int_equal(length_of(unit, 4, 0), 7);
    assert_int_equal(length_of(unit, 5, 0), -1);
    hl_unit_free(unit);
    unit = taken("static void g(int count, int *p) {\n#pragma omp target map(p[:count])\n{} }\n"
                 "void f(int n, int m, int *a, int *b) { g(n * m, a); g(n * m, a); g(n, b); g(m, b); }");
    assert_int_equal(length_of(unit, 2, 0), 15);
    assert_int_equal(length_of(unit, 3, 0), -1);
    hl_unit_free(unit);
    unit = taken("void f(int *a, int *end) {\n#pragma omp target map(a[:end - a])\n{} }");
    assert_null(unit->params[0].dims[0]);
    hl_unit_free(unit);
}

static void lists_only_the_globals_that_it_reaches(void **state)
{
    (void)state;
    hl_unit *unit = taken("int gain = 7, other; char *text; float sums[2][3]; const int table[] = {1, 2};\n"
                          "static int next(void) { static int count; return count++; }\n"
                          "void f(int i) { sums[0][0] = gain + table[i]; next(); next(); }");
    const hl_unit_param *p = unit->params;
    assert_int_equal(unit->param_count, 4);
    assert_string_equal(p[1].about.name, "gain");
    assert_true(p[1].role == HL_ROLE_GLOBAL && !p[1].in_memory && *(const int *)p[1].initial == 7);
    assert_true(p[2].about.rank == 2 && length_of(unit, 2, 1) == 3 && !p[2].initial);
    assert_true(p[3].in_memory && p[3].about.rank == 0);
    hl_unit_free(unit);
}

static void refuses_what_cannot_be_called(void **state)
{
    (void)state;
    assert_refused("\nvoid f(float **rows) {}", NULL, HL_ERROR_SOURCE, "k.c:2: f cannot be called: its parameter rows");
    assert_refused("struct s { int *p; }; void f(struct s *model) {}", NULL, HL_ERROR_SOURCE,
                   "model is a struct that holds pointers");
    assert_refused("void f(struct hidden *h) {}", NULL, HL_ERROR_SOURCE,
                   "h is a struct that this file does not define");
    assert_refused("void f(int (*g)(int)) {}", NULL, HL_ERROR_SOURCE, "g is a function pointer");
    assert_refused("void f(long double x) {}", NULL, HL_ERROR_SOURCE, "x uses long double");
    assert_refused("int *f(void) { return 0; }", NULL, HL_ERROR_SOURCE, "its result");
    assert_refused("void f(size_t n) {}", NULL, HL_ERROR_SOURCE, "k.c:1: unknown type name size_t");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chooses_the_kernel),
        cmocka_unit_test(names_the_candidates),
        cmocka_unit_test(describes_arrays),
        cmocka_unit_test(describes_structs),
        cmocka_unit_test(takes_lengths_from_map_clauses),
        cmocka_unit_test(lists_only_the_globals_that_it_reaches),
        cmocka_unit_test(refuses_what_cannot_be_called),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
