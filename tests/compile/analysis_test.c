/* What the compiler concludes, where a worse conclusion would still give right answers, only more slowly. */
#include "compile/program.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#define PARALLEL "\n#pragma omp parallel for\n"
#define EACH "for (int i = 0; i < n; i++)"
#define DENSE                                                                                                        \
    "static void dense(int n, const float w[n][n], const float *x, float *y) {" PARALLEL EACH                        \
    "{ float s = 0;\n#pragma omp simd reduction(+:s)\nfor (int j = 0; j < n; j++) s += w[i][j] * x[j]; y[i] = s; } " \
    "}\n"

typedef struct {
    hl_unit *unit;
    hl_program *program;
    hl_value sample[8];
} built;

/* The first parameter is a size, which is `n` in the sample, and bound if `n` is positive. */
static built build(const char *source, int n, int bound_array)
{
    char text[2000];
    const int length = snprintf(text, sizeof text, "# 1 \"k.c\"\n%s\n", source);
    hl_assumption assumed[8] = {{.bound = n > 0, .bits = n > 0 ? (uint64_t)n : 0}};
    if (bound_array)
        assumed[bound_array] = (hl_assumption){.bound = true, .has_extremes = strstr(source, "int key") != NULL};
    built b = {.sample = {{.bits = (uint64_t)(n > 0 ? n : -n)}}};
    assert_int_equal(hl_unit_parse(text, (size_t)length, "k", &b.unit), HL_OK);
    assert_int_equal(hl_program_build(b.unit, assumed, true, &b.program), HL_OK);
    return b;
}

static void discard(built *b)
{
    hl_program_free(b->program);
    hl_unit_free(b->unit);
}

static void directions(void **state)
{
    (void)state;
    static const struct {
        const char *source;
        hl_direction direction;
    } rows[] = {
        {"void k(int n, float y[n]) {" EACH "y[i] = i; }", HL_OUT},
        {"void k(int n, float *y) {" EACH "y[n - 1 - i] = i; }", HL_OUT},
        {"void k(int n, float *y) {" EACH "*y++ = i; }", HL_OUT},
        {"void k(int n, float y[n][2]) {" EACH "{ y[i][1] = 1; y[i][0] = y[i][1]; } }", HL_OUT},
        {"void k(int n, float y[n][n]) {" EACH "for (int j = 0; j < n; j++) y[i][j] = 0; }", HL_OUT},
        {"void k(int n, float y[n]) {" EACH "if (i & 1) y[i] = 1; else y[i] = 2; }", HL_OUT},
        {"void k(int n, float y[n]) {" EACH "if (i & 1) y[i] = 1; }", HL_INOUT},
        {"void k(int n, float y[n]) { for (int i = 1; i < n; i++) y[i] = 1; }", HL_INOUT},
        {"void k(int n, float y[n]) { if (n == 7) return;" EACH "y[i] = 1; }", HL_INOUT},
        {"void k(int n, float y[n]) {" EACH "y[i] = y[n - 1 - i]; }", HL_INOUT},
        {"float k(int n, float *y) { return y[n]; }", HL_IN},
        {"int k(int n, float *y) { return n; }", HL_UNUSED},
    };
    for (size_t i = 0; i < HL_COUNT(rows); i++) {
        built b = build(rows[i].source, -100, 0);
        if (b.program->slots[1].direction != rows[i].direction)
            fail_msg("direction %d for %s", b.program->slots[1].direction, rows[i].source);
        discard(&b);
    }
}

static void checks(void **state)
{
    (void)state;
    static const struct {
        const char *source, *checks;
        int bound_array;
    } rows[] = {
        {"void k(int n, float y[n]) {" EACH "y[i] = i > 0 ? y[i - 1] : 0; }", "proved"},
        {"void k(int n, float y[n]) {" EACH "y[i] += y[(i + 1) % n] + y[i / 2]; }", "proved"},
        {"void k(int n, float y[n]) {" EACH "{ int j = i + 3; if (j >= n) j = n - 1; y[i] = y[j]; } }", "proved"},
        {"void k(unsigned long n, float y[n]) { for (unsigned long i = n; i > 0; i--) y[i - 1] = 0; }", "proved"},
        {"void k(int n, float y[n * n]) {" EACH "for (int j = 0; j <= i; j++) y[i * n + j] = 0; }", "proved"},
        {"void k(int n, unsigned char x[n], int y[256]) {" EACH "y[x[i]]++; }", "proved"},
        {"void k(int n, int x[n], int y[n]) { int *a = x, *b = y; for (int t = 0; t < 9; t++) {" EACH
         "a[i] = b[i]; int *c = a; a = b; b = c; } }",
         "proved"},
        {"void k(int n, int x[n], int y[n]) {" EACH "if (x[i] >= 0 && x[i] < n) y[x[i]]++; }", "proved"},
        {"void k(int n, float *y) {" EACH "y[i] = 1; }", "proved"},
        {"void k(int n, float *y) {" EACH "if (y[0] > 0) y[i] = 1; }", "hoisted"},
        {"void k(int n, int d, int y[n]) {" EACH "y[i] /= d; }", "hoisted"},
        {"void k(int n, const int key[n], float y[n]) {" EACH "y[key[i]]++; }", "hoisted", 1},
        {"void k(int n, const int key[n], float y[n]) {" EACH "y[key[i]]++; }", "inline"},
    };
    for (size_t i = 0; i < HL_COUNT(rows); i++) {
        built b = build(rows[i].source, -100, rows[i].bound_array);
        if (strcmp(b.program->loops[0].checks, rows[i].checks) != 0)
            fail_msg("checks are %s in %s", b.program->loops[0].checks, rows[i].source);
        discard(&b);
    }
}

static void advice(void **state)
{
    (void)state;
    built b = build("float k(int n, float x[n]) { float sum = 0;\n" EACH "sum += x[i]; return sum; }", -100, 0);
    assert_int_equal(b.program->loops[0].line, 2);
    assert_string_equal(b.program->loops[0].runs, "serial");
    assert_non_null(strstr(b.program->loops[0].fix, "simd reduction(+:sum)"));
    discard(&b);

    b = build("int k(int n, int x[n]) { int sum = 0;" PARALLEL EACH "sum += x[i]; return sum; }", -100, 0);
    assert_false(b.program->parallel);
    assert_non_null(strstr(b.program->loops[0].fix, "'sum' in a reduction"));
    discard(&b);
}

static int barriers_in(const hl_code *code)
{
    int count = 0;
    for (const char *at = strstr(code->text, "void hl_phases("); (at = strstr(at + 1, "hl_barrier("));)
        count++;
    return count;
}

static void barriers(void **state)
{
    (void)state;
    static const struct {
        const char *source;
        int barriers;
    } rows[] = {
        {"void k(int n, int x[n], int y[n]) {" PARALLEL EACH "x[i] = 1;" PARALLEL EACH "y[i] = 2; }", 0},
        {"void k(int n, int x[n], int y[n]) {" PARALLEL EACH "x[i] = 1;" PARALLEL EACH "y[i] = x[n - 1 - i]; }", 1},
        {"void k(int n, int x[n]) { for (int t = 0; t < 9; t++) {" PARALLEL EACH "x[i]++; } }", 1},
        {"void k(int n, int x[n]) { int s; do { s = 0;\n#pragma omp parallel for reduction(+:s)\n" EACH
         "s += x[i] /= 2; } while (s); }",
         1},
    };
    for (size_t i = 0; i < HL_COUNT(rows); i++) {
        built b = build(rows[i].source, -100, 0);
        hl_code *code;
        assert_int_equal(hl_code_generate(b.program, &(hl_target){HL_MANY_CORES, .sample = b.sample}, &code), HL_OK);
        if (barriers_in(code) != rows[i].barriers)
            fail_msg("%d barriers in %s", barriers_in(code), rows[i].source);
        hl_code_free(code);
        discard(&b);
    }
}

static void small_arrays_need_no_grid_barrier(void **state)
{
    (void)state;
    built b = build(DENSE "void k(int n, const float w[n][n], const float x[n], float y[n])"
                          "{ float h[n]; dense(n, w, x, h); dense(n, w, h, y); }",
                    768, 1);
    hl_target target = hl_program_gpu_target(b.program, b.sample, 132);
    target.shared_bytes = 128 << 10;
    hl_code *code;
    assert_true(target.blocks > 1);
    assert_int_equal(hl_code_generate(b.program, &target, &code), HL_OK);
    assert_true(code->first_block_answers);
    assert_int_equal(barriers_in(code), 0);
    hl_code_free(code);
    discard(&b);
}

static int64_t evaluated(const built *b, const ir_expr *e)
{
    int64_t value = 0;
    assert_true(ir_evaluate(e, b->sample, 1, &value));
    return value;
}

static void chunks(void **state)
{
    (void)state;
    built b = build("void k(int n, const short x[2 * n], float y[n]) {" PARALLEL
                    "for (int i = 3; i < n - 1; i++) y[i] = x[2 * i - 5] + x[2 * i + 2]; }",
                    -100, 0);
    const hl_chunking *chunking = &b.program->chunking;
    assert_null(chunking->declined);
    assert_int_equal(evaluated(&b, chunking->trips), 96);
    assert_int_equal(chunking->stream_count, 2);
    const int64_t expected[2][3] = {{2, 4, 16}, {12, 4, 4}};
    for (int i = 0; i < 2; i++) {
        assert_int_equal(evaluated(&b, chunking->streams[i].start), expected[i][0]);
        assert_int_equal(evaluated(&b, chunking->streams[i].stride), expected[i][1]);
        assert_int_equal(evaluated(&b, chunking->streams[i].width), expected[i][2]);
    }
    assert_int_equal(chunking->streams[1].direction, HL_OUT);
    discard(&b);

    b = build("void k(int n, int x[n]) { int first = x[0];" PARALLEL EACH "x[i] += first; }", -100, 0);
    assert_string_equal(b.program->chunking.declined, "k.c:3: 'x' is also used outside this loop");
    discard(&b);

    b = build("void k(int n, int x[n]) {\n#pragma omp parallel for if (n > 9)\n" EACH "x[i] += 1; }", -100, 0);
    assert_non_null(strstr(b.program->chunking.declined, "`if` clause"));
    discard(&b);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(directions), cmocka_unit_test(checks), cmocka_unit_test(advice),
        cmocka_unit_test(barriers),   cmocka_unit_test(chunks), cmocka_unit_test(small_arrays_need_no_grid_barrier)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
