/* What the front end leaves to cc, why, and where its limits lie. */
#include "support.h"

static const struct {
    const char *before, *body, *reason;
    bool has_effects;
} declines[] = {
    {"", "return n ? f(n - 1) : 0;", "f is recursive", false},
    {"void *malloc(unsigned long); void free(void *);", "free(malloc(n));", "calls free", false},
    {"int puts(const char *); static void say(void) { puts(\"x\"); }\n", "long double x = n; say();",
     "uses long double", true},
    {"int rand(void);", "return rand();", "calls rand", true},
    {"", "return undeclared(n);", "calls undeclared", true},
    {"int puts(const char *); static int (*const say)(const char *) = puts;", "return say(\"x\");", "calls puts", true},
    {"extern int elsewhere;", "return elsewhere;", "elsewhere, which is not defined in this file", true},
    {"", "__asm__(\"nop\");", "inline assembly", true},
    {"long time(long *); double sqrt(double);", "int time = 1; return (__int128)time * sqrt(n);", "uses __int128",
     false},
    {"typedef int four __attribute__((vector_size(16)));", "four v = {n};", "vector_size", false},
    {"", "int x __attribute__((cleanup(f))) = n;", "cleanup", false},
    {"volatile int ready;", "return ready;", "a volatile object", false},
    {"_Atomic int count;", "count++;", "an _Atomic object", false},
    {"_Thread_local int mine;", "return mine;", "thread-local", false},
    {"int mine;\n#pragma omp threadprivate(mine)\n", "return mine;", "threadprivate", false},
    {"", "return (long)&n;", "between a pointer and a number", false},
    {"float *buffer;", "return buffer[n];", "the global buffer", false},
    {"int a; static int *const both[] = {&a, &a};", "return *both[n];", "holds an address", false},
    {"", "return n +;", "cannot parse the code at ';'", false},
    {"", "return m;", "m is not declared", false},
    {"", "goto nowhere;", "label that is not defined", false},
    {"", "break;", "nowhere for this jump to go", false},
    {"double omp_get_wtime(void);", "return omp_get_wtime();", "calls omp_get_wtime", false},
    {"", "\n#pragma omp parallel\n# 9 \"k.c\"\nreturn 1;", "a jump leaves an OpenMP construct", false},
    {"", "\n#pragma omp simd\n# 9 \"k.c\"\nwhile (n) n--;", "not a loop in the form that OpenMP requires", false},
    {"", "\n#pragma omp simd\n# 9 \"k.c\"\nfor (int i = 0; i < n; i++) n--;", "changes its own bounds", false},
};

static void declines_with_line_reason_and_effects(void **state)
{
    (void)state;
    for (size_t i = 0; i < HL_COUNT(declines); i++) {
        char *source = nested(declines[i].before, "\n# 9 \"k.c\"\nint f(int n) { ", declines[i].body, " }", "", 1);
        hl_unit *unit = parsed(source);
        assert_contains(unit->declined, declines[i].reason);
        assert_contains(unit->declined, "k.c:9: ");
        assert_null(unit->function);
        assert_int_equal(unit->param_count, 2);
        if (unit->has_effects != declines[i].has_effects)
            fail_msg("wrong about the effects of: %s", declines[i].body);
        hl_unit_free(unit);
        free(source);
    }
}

static void ignores_what_it_does_not_reach(void **state)
{
    (void)state;
    hl_unit_free(taken("typedef _Float128 odd; struct broken { nonsense + 1; }; int puts(const char *);\n"
                       "static int old(a, b) int a, b; { return a @ b; }\n"
                       "static const int verbose = 0; void f(void) { if (verbose) puts(\"x\"); }"));
}

static void assert_declined(char *source, const char *reason)
{
    hl_unit *unit = parsed(source);
    assert_contains(unit->declined, reason);
    hl_unit_free(unit);
    free(source);
}

static void refuses_sources_past_the_limits(void **state)
{
    (void)state;
    char *source = nested("void f(void) {}", " ", "", "", "", 16 << 20);
    assert_refused(source, NULL, HL_ERROR_SOURCE, "the limit is 16 MiB");
    free(source);
    source = nested("int f(int n) { return ", "(", "n", ")", "; }", 256);
    assert_refused(source, NULL, HL_ERROR_SOURCE, "k.c:1: brackets are nested more than 256 deep");
    free(source);
    source = nested("int f(int n) { return ", "(", "n", ")", "; }", 255);
    hl_unit_free(taken(source));
    free(source);
}

static void declines_deep_chains_without_brackets(void **state)
{
    (void)state;
    const char *const links[] = {"!", "n + ", "n = ", "n ? n : ", "(int)", "n, ", "sizeof ", "n && "};
    for (size_t i = 0; i < HL_COUNT(links); i++)
        assert_declined(nested("int f(int n) { return ", links[i], "n", "", "; }", 50000), "nested more than");
    assert_declined(nested("void f(int n) {", "if (n) n++; else ", ";", "", "}", 50000), "nested more than");
    assert_declined(nested("void f(void) { int ", "*", "p", "", "; }", 50000), "nested more than");
    assert_declined(nested("void f(void) { int a", "[1]", "", "", "; }", 50000), "nested more than");
}

static void takes_long_sums_and_switches(void **state)
{
    (void)state;
    char *source = nested("float f(float *x) { return ", "x[1] + ", "1", "", "; }", 900);
    hl_unit_free(taken(source));
    free(source);
    source = nested("void f(int n, int *y) { switch (n) {", "case 1: *y += 1; ", "", "", "} }", 2000);
    hl_unit_free(taken(source));
    free(source);
}

static void declines_calls_that_multiply(void **state)
{
    (void)state;
    const char *const bodies[] = {"++*p;", ""};
    for (size_t k = 0; k < HL_COUNT(bodies); k++) {
        char *source = nested("static void gA(int *p) {", "", bodies[k], "", "}", 0);
        for (int letter = 'B'; letter <= 'Z'; letter++) {
            char next[] = "static void g?(int *p) { g?(p); g?(p); g?(p); }";
            *strchr(next, '?') = (char)letter;
            for (char *mark; (mark = strchr(next, '?'));)
                *mark = (char)(letter - 1);
            char *longer = nested(source, "", next, "", "", 0);
            free(source);
            source = longer;
        }
        assert_declined(source, "once its calls are inlined");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(declines_with_line_reason_and_effects),
        cmocka_unit_test(ignores_what_it_does_not_reach),
        cmocka_unit_test(refuses_sources_past_the_limits),
        cmocka_unit_test(declines_deep_chains_without_brackets),
        cmocka_unit_test(takes_long_sums_and_switches),
        cmocka_unit_test(declines_calls_that_multiply),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
