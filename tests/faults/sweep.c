/* Each allocation, and each call of a driver or NVRTC, fails in turn during a handle's whole life. */
#include "api/support.h"
#include "cuda/driver.h"
#include "fake_cuda/fake_cuda.h"
#include "injection.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum { FEW = 50, MANY = 66000, WEIGHTS = 4, SEEN = 8, MOST_TRIALS_OF_A_CALL = 3, HANG_SECONDS = 600 };

/* Repeating a call leaves the state as it was, so it is known even after a call that may or may not have run. */
#define WEIGH(eight)                                                                                      \
    "int f(int n, const int w[4], int seen[8], const int x[n], int y[n]) { seen[n % 8] = n;" PARALLEL_FOR \
    "for (int i = 0; i < n; i++) y[i] = w[i & 3] * x[i];"                                                 \
    "int sum = 0; for (int i = 0; i < " eight "; i++) sum += seen[i]; return sum; }"

static const char compiled[] = WEIGH("8");
static const char original[] = "static int depth(int n) { return n ? depth(n - 1) + 1 : 0; }\n" WEIGH("depth(8)");

static const int w[WEIGHTS] = {2, 3, 5, 7};
static int x[MANY], y[MANY];

typedef struct life {
    const char *text;
    hl_kernel *opened, *kernel, *clone; /* `opened` stays as it is, so that a trial need not read the text again */
    int seen[SEEN];
} life;

static void assert_is_clear(hl_status status)
{
    assert_true(injection_has_struck());
    if (status != HL_ERROR_MEMORY && status != HL_ERROR_SYSTEM && status != HL_ERROR_DEVICE && status != HL_ERROR_ROUTE)
        fail_msg("%s: %s", hl_status_text(status), hl_last_error());
    assert_true(strlen(hl_last_error()) > 0);
}

/* Only one failure is injected, so whatever it stops must work at the second try. */
#define PERSIST(call)                   \
    do {                                \
        hl_set_error("%s", "");         \
        const hl_status first = (call); \
        if (first != HL_OK) {           \
            assert_is_clear(first);     \
            assert_ok(call);            \
        }                               \
    } while (0)

#define CALL(n, in) ARGS(hl_int(n), hl_array(HL_I32, in, n), hl_array(HL_I32, y, n))

static hl_status step(life *l, hl_kernel *kernel, int n, const int *in, bool in_halves)
{
    int sum = -1, expected = 0;
    memcpy(y, x, (size_t)n * sizeof *y);
    HL_TRY(in_halves ? hl_kernel_submit(kernel, CALL(n, in)) : hl_kernel_call(kernel, CALL(n, in), &sum));
    if (in_halves)
        HL_TRY(hl_kernel_wait(kernel, &sum));
    l->seen[n % SEEN] = n;
    for (int i = 0; i < SEEN; i++)
        expected += l->seen[i];
    assert_int_equal(sum, expected);
    for (int i = 0; i < n; i++)
        if (y[i] != w[i & 3] * x[i])
            fail_msg("y[%d] of %d is %d", i, n, y[i]);
    return HL_OK;
}

static void open_and_bind(life *l)
{
    memset(l->seen, 0, sizeof l->seen);
    PERSIST(hl_kernel_clone(l->opened, &l->kernel));
    PERSIST(hl_kernel_bind(l->kernel, "w", INTS(w)));
    PERSIST(hl_kernel_bind(l->kernel, "seen", INTS(l->seen)));
}

static void live(life *l)
{
    const hl_hints hints = {.one_size = true, .seconds = 1e-6};
    hl_entry entry;
    int seen[SEEN];
    open_and_bind(l);
    PERSIST(hl_kernel_prepare(l->kernel, CALL(FEW, x), &hints));
    PERSIST(hl_kernel_entry(l->kernel, &entry));
    PERSIST(step(l, l->kernel, FEW, x, false));
    PERSIST(step(l, l->kernel, MANY - 1, x, true));
    PERSIST(hl_kernel_bind(l->kernel, "w", INTS(w)));
    if (test_route != HL_ROUTE_PIPELINE && test_route != HL_ROUTE_PACKED)
        PERSIST(step(l, l->kernel, FEW + 1, y, false));
    PERSIST(step(l, l->kernel, FEW + 2, x, false));
    PERSIST(hl_kernel_read(l->kernel, "seen", INTS(seen)));
    assert_memory_equal(seen, l->seen, sizeof seen);
    PERSIST(hl_kernel_clone(l->kernel, &l->clone));
    PERSIST(step(l, l->clone, FEW + 3, x, false));
    hl_kernel_close(l->clone);
    hl_kernel_close(l->kernel);
}

static void open_and_close(life *l)
{
    const hl_options options = {.function = "f", .route = test_route};
    PERSIST(hl_kernel_open_source("kernel.c", l->text, &options, &l->kernel));
    hl_kernel_close(l->kernel);
}

static long count_live(void)
{
    const fake_cuda *fake = getenv("FAKE_CUDA_STRICT") ? fake_cuda_find() : NULL;
    return injection_live_count() + (fake ? fake->counts().live : 0);
}

/* Returns how many failures there were to try. */
static int sweep(life *l, void (*trial)(life *), const char *call, int most)
{
    const long before = count_live();
    for (int nth = 1;; nth++) {
        injection_arm(call, nth);
        trial(l);
        const bool has_struck = injection_has_struck();
        injection_arm(NULL, 0);
        if (count_live() != before)
            fail_msg("failing %s (%d) leaks %ld things", call, nth, count_live() - before);
        if (!has_struck || nth == most)
            return nth - !has_struck;
    }
}

/* A first life fills the cache, and makes what lasts as long as the process. */
static life begin(const char *text)
{
    life l = {text, open_with(text, (hl_options){.function = "f", .deadline_seconds = HANG_SECONDS})};
    live(&l);
    return l;
}

static void sweep_allocations(const char *text)
{
    life l = begin(text);
    assert_true(sweep(&l, live, INJECT_ALLOCATION, 0) >= 20);
    hl_kernel_close(l.opened);
}

TEST(each_allocation_fails_in_turn)
{
    sweep_allocations(compiled);
}

TEST(each_allocation_fails_in_turn_for_the_original_file)
{
    sweep_allocations(original);
}

TEST(each_allocation_of_opening_fails_in_turn)
{
    life l = {compiled};
    assert_true(sweep(&l, open_and_close, INJECT_ALLOCATION, 0) >= 10);
}

static int sweep_calls(void (*trial)(life *), const char *prefix, int most_of_each)
{
    life l = begin(compiled);
    injection_watch_drivers();
    int failures = 0;
    /* Nothing can be freed without the context, so tests/cuda/failure_test.c takes that call apart. */
    for (const char *const *call = injection_calls; *call; call++)
        if (strncmp(*call, prefix, strlen(prefix)) == 0 && strcmp(*call, "cuCtxPushCurrent") != 0)
            failures += sweep(&l, trial, *call, most_of_each);
    hl_kernel_close(l.opened);
    return failures;
}

TEST(each_opencl_call_fails_in_turn)
{
    assert_true(sweep_calls(live, "cl", 0) >= 40);
}

TEST(each_cuda_call_fails_in_turn)
{
    assert_true(sweep_calls(live, "cu", MOST_TRIALS_OF_A_CALL) >= 40);
}

static void compile_afresh(life *l)
{
    char cache[PATH_MAX];
    snprintf(cache, sizeof cache, "%s", getenv("HOTLOOP_CACHE") ? getenv("HOTLOOP_CACHE") : "");
    open_and_bind(l);
    setenv("HOTLOOP_CACHE", "/dev/null/no-cache", 1);
    const hl_status status = hl_kernel_prepare(l->kernel, CALL(FEW, x), NULL);
    setenv("HOTLOOP_CACHE", cache, 1);
    if (status != HL_OK) {
        assert_is_clear(status);
        assert_non_null(strstr(hl_last_error(), "NVRTC"));
    }
    assert_ok(step(l, l->kernel, FEW, x, false));
    hl_kernel_close(l->kernel);
}

TEST(each_nvrtc_call_fails_in_turn)
{
    assert_true(sweep_calls(compile_afresh, "nvrtc", 1) >= 4);
}

int main(int argc, char **argv)
{
    alarm(HANG_SECONDS);
    for (int i = 0; i < MANY; i++)
        x[i] = i % 1000;
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct {
        unsigned routes;
        struct CMUnitTest test;
    } rows[] = {
        {~ROUTE_BIT(HL_ROUTE_PIPELINE), cmocka_unit_test(each_allocation_fails_in_turn)},
        {ROUTE_BIT(HL_ROUTE_SERIAL), cmocka_unit_test(each_allocation_of_opening_fails_in_turn)},
        {ROUTE_BIT(HL_ROUTE_THREADS), cmocka_unit_test(each_allocation_fails_in_turn_for_the_original_file)},
        {ROUTE_BIT(HL_ROUTE_OPENCL), cmocka_unit_test(each_opencl_call_fails_in_turn)},
        {ROUTE_BIT(HL_ROUTE_PIPELINE), cmocka_unit_test(each_cuda_call_fails_in_turn)},
        {ROUTE_BIT(HL_ROUTE_RESIDENT), cmocka_unit_test(each_nvrtc_call_fails_in_turn)},
    };
    int failed = 0;
    for (size_t i = 0; i < HL_COUNT(rows); i++)
        failed |= run_on_some_routes(rows[i].routes, &rows[i].test, 1);
    return failed;
}
