/* Linked with the user's own file: runs it on a large stack, and turns exit(), abort() and assert() into a return. The
 * linker's --wrap sends those calls here. With a deadline, so does the start of every basic block. */
#include <stdio.h>

#ifndef HL_HAS_DEADLINE
#define UNWATCHED
#elif defined __clang__
#define UNWATCHED __attribute__((no_sanitize("coverage")))
#elif __GNUC__ >= 12
#define UNWATCHED __attribute__((no_sanitize_coverage))
#else
#error "a deadline for a function that runs from the original file needs gcc 12 or clang 13"
#endif

#ifdef _OPENMP
#include <omp.h>
#define nesting() omp_get_level()
#else
#define nesting() 0
#endif

void hl_call_function(const void *values);

/* Where this thread goes when the kernel stops. */
typedef struct guard {
    void *jump[5];
    hl_guarded_call *call;
    int nesting;
    int can_leave, is_locked;
} guard;

UNWATCHED static void **unconnected(void)
{
    static void *none;
    return &none;
}

/* The library keeps this thread's innermost guard: thread-local storage in every loaded copy would be allocated in the
 * middle of a call. */
static void **(*thread_word)(void) = unconnected;
#define innermost (*(guard **)thread_word())

UNWATCHED __attribute__((noinline)) static void run_guarded(hl_guarded_call *call, int can_leave, void (*work)(void *),
                                                            void *data)
{
    guard *const outer = innermost;
    guard here = {.call = call, .nesting = nesting(), .can_leave = can_leave};
    innermost = &here;
    if (__builtin_setjmp(here.jump) == 0)
        work(data);
    innermost = outer;
}

/* Returns only where leaving would hang the team, or corrupt OpenMP's runtime. */
UNWATCHED __attribute__((noinline)) static void stop(int why, const char *message)
{
    guard *const here = innermost;
    if (!here || !here->can_leave || here->is_locked || here->nesting != nesting())
        return;
    int running = 0;
    if (__atomic_compare_exchange_n(&here->call->stopped, &running, why, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        snprintf(here->call->message, sizeof here->call->message, "%s", message);
    __builtin_longjmp(here->jump, 1);
}

static const unsigned never_late, *late = &never_late;

#ifdef HL_HAS_DEADLINE
UNWATCHED __attribute__((visibility("hidden"))) void __sanitizer_cov_trace_pc(void)
{
    if (__builtin_expect(__atomic_load_n(late, __ATOMIC_RELAXED), 0))
        stop(HL_RAN_LATE, "the deadline passed while the original file ran");
}
#endif

#define WRAP_EXIT(name)                                                               \
    void __real_##name(int status);                                                   \
    void __wrap_##name(int status)                                                    \
    {                                                                                 \
        char message[64];                                                             \
        snprintf(message, sizeof message, "the kernel called " #name "(%d)", status); \
        stop(HL_GAVE_UP, message);                                                    \
        __real_##name(status);                                                        \
    }
WRAP_EXIT(exit)
WRAP_EXIT(_exit)
WRAP_EXIT(_Exit)
WRAP_EXIT(quick_exit)

void __real_abort(void);
void __wrap_abort(void)
{
    stop(HL_GAVE_UP, "the kernel called abort()");
    __real_abort();
}

void __real___assert_fail(const char *condition, const char *file, unsigned line, const char *function);
void __wrap___assert_fail(const char *condition, const char *file, unsigned line, const char *function)
{
    char message[sizeof innermost->call->message];
    snprintf(message, sizeof message, "%s:%u: assertion failed: %s", file, line, condition);
    stop(HL_GAVE_UP, message);
    __real___assert_fail(condition, file, line, function);
}

#ifdef _OPENMP
typedef struct region {
    hl_guarded_call *call;
    void (*work)(void *);
    void *data;
} region;

UNWATCHED static void run_member(void *data)
{
    const region *r = data;
    run_guarded(r->call, !r->call->teams_wait, r->work, r->data);
}

/* A thread that stops leaves its share of the region undone; the call stops once the others have done theirs. */
void __real_GOMP_parallel(void (*work)(void *), void *data, unsigned threads, unsigned flags);
void __wrap_GOMP_parallel(void (*work)(void *), void *data, unsigned threads, unsigned flags)
{
    if (!innermost)
        return __real_GOMP_parallel(work, data, threads, flags);
    region r = {innermost->call, work, data};
    __real_GOMP_parallel(run_member, &r, threads, flags);
    if (__atomic_load_n(&r.call->stopped, __ATOMIC_RELAXED))
        stop(HL_GAVE_UP, "");
}

/* Between these two a thread holds a lock that the whole process shares. */
void __real_GOMP_atomic_start(void);
UNWATCHED void __wrap_GOMP_atomic_start(void)
{
    if (innermost)
        innermost->is_locked = 1;
    __real_GOMP_atomic_start();
}

void __real_GOMP_atomic_end(void);
UNWATCHED void __wrap_GOMP_atomic_end(void)
{
    __real_GOMP_atomic_end();
    if (innermost)
        innermost->is_locked = 0;
}
#endif

UNWATCHED static void run_function(hl_guarded_call *call)
{
#ifdef _OPENMP
    const int usual = omp_get_max_threads(), usual_levels = call->is_forked ? omp_get_max_active_levels() : 0;
    if (call->is_forked)
        omp_set_max_active_levels(0);
    if (call->threads)
        omp_set_num_threads(call->threads);
#endif
    run_guarded(call, 1, (void (*)(void *))hl_call_function, (void *)call->values);
#ifdef _OPENMP
    if (call->threads)
        omp_set_num_threads(usual);
    if (call->is_forked)
        omp_set_max_active_levels(usual_levels);
#endif
}

#ifdef __x86_64__
/* swapcontext() would cost two system calls. */
__attribute__((visibility("hidden"))) void hl_on_stack(hl_guarded_call *call, void (*work)(hl_guarded_call *),
                                                       char *top);
__asm__(".pushsection .text\n"
        "hl_on_stack:\n"
        ".cfi_startproc\n"
        "push %rbp\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        "mov %rdx, %rsp\n"
        "call *%rsi\n"
        "leave\n"
        ".cfi_def_cfa %rsp, 8\n"
        "ret\n"
        ".cfi_endproc\n"
        ".popsection\n");
#else
#include <ucontext.h>

static void hl_on_stack(hl_guarded_call *call, void (*work)(hl_guarded_call *), char *top)
{
    ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = call->stack, .ss_size = top - call->stack};
    callee.uc_link = &caller;
    makecontext(&callee, (void (*)(void))work, 1, call);
    swapcontext(&caller, &callee);
}
#endif

static void enter(hl_guarded_call *call)
{
    hl_on_stack(call, run_function, call->stack + call->stack_bytes);
}

hl_guarded_entry hl_guarded_connect(void **(*word)(void), hl_guarded_call *call)
{
    late = &call->late;
    thread_word = word;
    return enter;
}
