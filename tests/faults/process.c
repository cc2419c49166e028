/* The process around the library: forks, exits, signals and unloading, on each route in $HOTLOOP_TEST_ROUTES. Each
 * test is a process of its own, in which the drivers start afresh. */
#include "api/child.h"
#include "api/support.h"
#include "cpu/threads.h"
#include "cuda/driver.h"
#include "opencl/driver.h"

#include <dlfcn.h>
#include <fenv.h>
#include <float.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

enum { COUNT = 1000, FORKS = 12, CALLS = 300, LONG_SECONDS = 1000 };

/* A child inherits the locks of a sanitizer's allocator as they were, and even starting a thread takes one. */
#ifdef IS_SANITIZED
#define FORKING_ROUTES 0U
#else
#define FORKING_ROUTES (~0U)
#endif

/* Recursion makes it run from the original file. */
static const char original[] =
    "static int twice(int n) { return n ? twice(n - 1) + 2 : 0; }\n"
    "void scale(int n, const int x[n], int y[n]) {\n#pragma omp parallel for num_threads(2)\n"
    "for (int i = 0; i < n; i++) y[i] = twice(x[i]) + 1; }";

static bool has_fake_driver(void)
{
    return getenv("FAKE_CUDA_STRICT");
}

static hl_status scale(hl_kernel *kernel)
{
    int x[COUNT], y[COUNT];
    for (int i = 0; i < COUNT; i++)
        x[i] = i % 10;
    HL_TRY(hl_kernel_call(kernel, ARGS(hl_int(COUNT), INTS(x), INTS(y)), NULL));
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(y[i], 2 * x[i] + 1);
    return HL_OK;
}

static hl_kernel *open_used(const char *text)
{
    hl_kernel *kernel = open_with(text, (hl_options){.function = "scale", .deadline_seconds = LONG_SECONDS});
    assert_ok(scale(kernel));
    return kernel;
}

/* ---- fork ---- */

/* Any call of a driver now crashes. */
static void forget_drivers(void)
{
#define FORGET(name, suffix, parameters) hl_cuda.name = NULL;
    if (route_is_gpu()) {
        HL_CUDA_CALLS(FORGET)
        memset(&hl_cl, 0, sizeof hl_cl);
    }
}

static void assert_cpu_works(void)
{
    test_route = HL_ROUTE_THREADS;
    hl_kernel_close(open_used(SCALE));
}

static int use_inherited(const void *context)
{
    hl_kernel *const *kernels = context, *clone;
    forget_drivers();
    if (route_is_gpu()) {
        assert_fails(hl_kernel_wait(kernels[1], NULL), HL_ERROR_DEVICE, "forked");
        assert_fails(scale(kernels[0]), HL_ERROR_DEVICE, "forked");
        assert_fails(hl_kernel_clone(kernels[0], &clone), HL_ERROR_ROUTE, "fork()");
    } else {
        assert_ok(hl_kernel_wait(kernels[1], NULL));
        assert_ok(scale(kernels[0]));
    }
    assert_ok(hl_kernel_rest(kernels[0]));
    hl_kernel_close(kernels[0]);
    hl_kernel_close(kernels[1]);
    assert_cpu_works();
    _exit(0);
}

static void fork_after_use(const char *text)
{
    int x[COUNT] = {0}, y[COUNT];
    hl_kernel *kernels[] = {open_used(text), open_used(text)};
    assert_ok(hl_kernel_submit(kernels[1], ARGS(hl_int(COUNT), INTS(x), INTS(y))));
    assert_int_equal(run_child(use_inherited, (const void *)kernels), 0);
    assert_ok(hl_kernel_wait(kernels[1], NULL));
    assert_ok(scale(kernels[0]));
    hl_kernel_close(kernels[0]);
    hl_kernel_close(kernels[1]);
}

static void a_child_has_the_cpu_and_leaves_devices_alone(void)
{
    fork_after_use(SCALE);
}

static void a_child_does_not_wait_for_its_parents_openmp_threads(void)
{
    fork_after_use(original);
}

static int count_team(const void *expected)
{
    hl_kernel *kernel = open_with("#include <omp.h>\n"
                                  "int f(int n) { if (n) return f(n - 1);\n#pragma omp parallel num_threads(2)\n"
                                  "if (omp_get_thread_num() == 0) n = omp_get_num_threads();\nreturn n; }",
                                  (hl_options){0});
    int team = 0;
    assert_ok(hl_kernel_call(kernel, ARGS(hl_int(0)), &team));
    assert_int_equal(team, *(const int *)expected);
    hl_kernel_close(kernel);
    return 0;
}

static void a_child_has_openmp_threads_unless_its_parent_had_the_runtime(void)
{
    assert_int_equal(run_child(count_team, &(int){2}), 0);
    count_team(&(int){2});
    assert_int_equal(run_child(count_team, &(int){1}), 0);
}

static int run_endless(const void *kernel)
{
    assert_fails(hl_kernel_call((hl_kernel *)kernel, ARGS(hl_int(1)), NULL), HL_ERROR_DEADLINE, "deadline");
    return 0;
}

static void a_child_keeps_deadlines(void)
{
    hl_kernel *kernel = open_with("int f(int n) { while (n == 1) continue; return n > 1 ? f(n - 2) : 0; }",
                                  (hl_options){.deadline_seconds = 0.02});
    run_endless(kernel);
    assert_int_equal(run_child(run_endless, kernel), 0);
    hl_kernel_close(kernel);
}

/* The linker sends the library's call here. */
static atomic_bool dawdles, is_discovering;
int __real_hwloc_topology_load(void *topology);
int __wrap_hwloc_topology_load(void *topology)
{
    is_discovering = true;
    if (dawdles)
        usleep(100000);
    const int result = __real_hwloc_topology_load(topology);
    is_discovering = dawdles = false;
    return result;
}

static void *describe_host(void *unused)
{
    hl_host_describe();
    return unused;
}

static int find_discovery_over(const void *unused)
{
    (void)unused;
    _exit(is_discovering || hl_host_describe().cores < 1);
}

/* hwloc has a lock, which a child would inherit. */
static void a_fork_waits_while_the_cores_are_counted(void)
{
    pthread_t thread;
    dawdles = true;
    assert_int_equal(pthread_create(&thread, NULL, describe_host, NULL), 0);
    while (dawdles && !is_discovering)
        sched_yield();
    assert_int_equal(run_child(find_discovery_over, NULL), 0);
    pthread_join(thread, NULL);
}

static atomic_bool done;

static void *keep_calling(void *kernel)
{
    while (!done)
        assert_ok(scale(kernel));
    return NULL;
}

/* It takes every lock that the library has. */
static void *keep_preparing(void *kernel)
{
    for (void *buffer; !done;) {
        hl_kernel *clone;
        hl_entry entry;
        assert_ok(hl_kernel_clone(kernel, &clone));
        assert_ok(scale(clone));
        assert_ok(hl_kernel_entry(clone, &entry));
        assert_ok(hl_buffer_alloc(1, &buffer));
        hl_buffer_free(buffer);
        hl_kernel_close(clone);
    }
    return NULL;
}

static int use_after_busy_fork(const void *kernel)
{
    void *buffer;
    forget_drivers();
    const hl_status status = scale((hl_kernel *)kernel);
    assert_true(status == HL_ERROR_BUSY || status == (route_is_gpu() ? HL_ERROR_DEVICE : HL_OK));
    hl_kernel_close((hl_kernel *)kernel);
    assert_ok(hl_buffer_alloc(1, &buffer));
    hl_buffer_free(buffer);
    assert_cpu_works();
    _exit(0);
}

static void other_threads_may_be_anywhere_at_a_fork(void)
{
    hl_kernel *busy = open_used(SCALE), *unprepared = open_text(SCALE);
    pthread_t threads[2];
    /* PoCL loads kernels with dlopen(), which is not safe to fork. */
    const int count = test_route == HL_ROUTE_OPENCL ? 1 : 2;
    for (int i = 0; i < count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, i ? keep_preparing : keep_calling, i ? unprepared : busy),
                         0);
    for (int i = 0; i < FORKS; i++)
        assert_int_equal(run_child(use_after_busy_fork, busy), 0);
    done = true;
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    hl_kernel_close(busy);
    hl_kernel_close(unprepared);
}

/* ---- Ending ---- */

static hl_kernel *left_open;

static void exit_with_a_handle_open(void)
{
    left_open = open_used(SCALE);
}

/* A driver that is shutting down may fail them. */
static void *call_until_the_end(void *kernel)
{
    while (scale(kernel) == HL_OK)
        continue;
    return NULL;
}

static void exit_during_another_threads_calls(void)
{
    pthread_t thread;
    left_open = open_used(SCALE);
    assert_int_equal(pthread_create(&thread, NULL, call_until_the_end, left_open), 0);
    pthread_detach(thread);
    usleep(10000);
}

static timer_t keep_pressing_ctrl_c(long every_ns)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGINT};
    assert_int_equal(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    timer_settime(timer, 0, &(struct itimerspec){{.tv_nsec = every_ns}, {.tv_nsec = every_ns}}, NULL);
    return timer;
}

static int be_interrupted(const void *unused)
{
    (void)unused;
    signal(SIGINT, SIG_DFL);
    hl_kernel *kernel = open_text("void f(int n, int y[4]) {" PARALLEL_FOR
                                  "for (int k = 0; k < 4; k++) for (unsigned i = 0; i != n; i += 2) y[k] += i; }");
    int y[4] = {0};
    assert_ok(hl_kernel_call(kernel, ARGS(hl_int(0), INTS(y)), NULL));
    keep_pressing_ctrl_c(20000000);
    return (int)hl_kernel_call(kernel, ARGS(hl_int(1), INTS(y)), NULL);
}

static void ctrl_c_ends_an_endless_call(void)
{
    assert_int_equal(run_child(be_interrupted, NULL), -SIGINT);
}

#define FIND(name) ((__typeof__(name) *)dlsym(library, #name))

/* A driver keeps threads of its own, so the first round only starts it. */
static void unloading_with_a_handle_open_leaves_no_threads(void)
{
    for (int round = 0, before = 0; round < 2; round++) {
        void *library = dlopen(LIBRARY, RTLD_NOW);
        assert_non_null(library);
        int x[4] = {0}, y[4];
        const hl_options options = {.route = test_route, .threads = 2, .deadline_seconds = LONG_SECONDS};
        assert_ok(FIND(hl_kernel_open_source)("kernel.c", SCALE, &options, &left_open));
        assert_ok(FIND(hl_kernel_call)(left_open, ARGS(hl_int(4), INTS(x), INTS(y)), NULL));
        if (round == 0)
            FIND(hl_kernel_close)(left_open);
        dlclose(library);
        assert_null(dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD));
        usleep(20000);
        /* The fake driver has a thread for each stream. */
        const int allowed = before + (has_fake_driver() ? 2 : 0);
        if (round == 1)
            assert_int_equal(await_threads(allowed), allowed);
        before = count_threads();
    }
}

/* ---- What the caller has set ---- */

typedef struct settings {
    cpu_set_t cores;
    void (*handlers[32])(int);
    bool blocked[32];
    void *signal_stack;
} settings;

static void read_settings(settings *now)
{
    sigset_t blocked;
    stack_t stack;
    memset(now, 0, sizeof *now);
    sched_getaffinity(0, sizeof now->cores, &now->cores);
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        now->handlers[number] = action.sa_handler;
        now->blocked[number] = sigismember(&blocked, number);
    }
    sigaltstack(NULL, &stack);
    now->signal_stack = stack.ss_sp;
}

static atomic_int interruptions;

static void count_interruption(int number)
{
    (void)number;
    interruptions++;
}

static bool fake_driver_catches(int number)
{
    return has_fake_driver() && (number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE);
}

static void keep_settings(const char *text)
{
    settings before, after;
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = count_interruption}, NULL);
    fesetround(FE_UPWARD);
    setenv("OMP_PROC_BIND", "true", 1);
    read_settings(&before);

    hl_kernel *kernel = open_used(text);
    read_settings(&after);
    assert_true(CPU_EQUAL(&before.cores, &after.cores));
    for (int number = 1; number < 32; number++)
        if (before.blocked[number] != after.blocked[number] ||
            (before.handlers[number] != after.handlers[number] && !fake_driver_catches(number)))
            fail_msg("%s is no longer as it was", strsignal(number));
    assert_ptr_equal(before.signal_stack, after.signal_stack);
    assert_int_equal(fegetround(), FE_UPWARD);
    volatile float tiny = FLT_MIN;
    assert_true(tiny / 2 > 0);
    hl_kernel_close(kernel);

    /* The handler has no SA_RESTART, so waits in the library are cut short. */
    timer_t timer = keep_pressing_ctrl_c(500000);
    kernel = open_used(text);
    for (int i = 0; i < CALLS; i++)
        assert_ok(scale(kernel));
    hl_kernel_close(kernel);
    timer_delete(timer);
    assert_true(interruptions > 0);
}

static void the_callers_settings_are_left_alone(void)
{
    keep_settings(SCALE);
}

static void the_original_file_leaves_them_alone_too(void)
{
    keep_settings(original);
}

/* ---- Running ---- */

typedef struct trial {
    void (*body)(void);
} trial;

static int run_trial(const void *context)
{
    ((const trial *)context)->body();
    return 0;
}

static void in_own_process(void **state)
{
    assert_int_equal(run_child(run_trial, *state), 0);
}

#define TRIAL(body)                                 \
    {                                               \
#body, in_own_process, NULL, NULL, &(trial) \
        {                                           \
            body                                    \
        }                                           \
    }

int main(int argc, char **argv)
{
    if (has_fake_driver())
        setenv("FAKE_CUDA_STRICT", "0", 1); /* handles stay open on purpose */
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest forking[] = {
        TRIAL(a_child_has_the_cpu_and_leaves_devices_alone),
        TRIAL(other_threads_may_be_anywhere_at_a_fork),
    };
    const struct CMUnitTest anywhere[] = {
        TRIAL(exit_with_a_handle_open),
        TRIAL(exit_during_another_threads_calls),
        TRIAL(ctrl_c_ends_an_endless_call),
        TRIAL(unloading_with_a_handle_open_leaves_no_threads),
        TRIAL(the_callers_settings_are_left_alone),
    };
    const struct CMUnitTest forking_on_the_cpu[] = {
        TRIAL(a_child_does_not_wait_for_its_parents_openmp_threads),
        TRIAL(a_child_has_openmp_threads_unless_its_parent_had_the_runtime),
        TRIAL(a_child_keeps_deadlines),
        TRIAL(a_fork_waits_while_the_cores_are_counted),
    };
    const struct CMUnitTest on_the_cpu[] = {TRIAL(the_original_file_leaves_them_alone_too)};
    const unsigned cpu = ROUTE_BIT(HL_ROUTE_THREADS);
    return run_on_some_routes(FORKING_ROUTES, forking, HL_COUNT(forking)) |
           run_on_some_routes(FORKING_ROUTES & cpu, forking_on_the_cpu, HL_COUNT(forking_on_the_cpu)) |
           run_on_routes(anywhere, HL_COUNT(anywhere)) | run_on_some_routes(cpu, on_the_cpu, HL_COUNT(on_the_cpu));
}
