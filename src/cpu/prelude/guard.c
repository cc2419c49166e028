/* Linked with the user's own file: runs it on a large stack, and turns exit(), abort() and assert() into a return. The
 * linker's --wrap sends those calls here. */
#include <stdio.h>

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
    int can_leave;
} guard;

static void **unconnected(void)
{
    static void *none;
    return &none;
}

/* The library keeps this thread's innermost guard: thread-local storage in every loaded copy would be allocated in the
 * middle of a call. */
static void **(*thread_word)(void) = unconnected;
#define innermost (*(guard **)thread_word())

__attribute__((noinline)) static void run_guarded(hl_guarded_call *call, int can_leave, void (*work)(void *),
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
__attribute__((noinline)) static void stop(const char *message)
{
    guard *const here = innermost;
    if (!here || !here->can_leave || here->nesting != nesting())
        return;
    if (!__atomic_exchange_n(&here->call->stopped, 1, __ATOMIC_RELAXED))
        snprintf(here->call->message, sizeof here->call->message, "%s", message);
    __builtin_longjmp(here->jump, 1);
}

#define WRAP_EXIT(name)                                                               \
    void __real_##name(int status);                                                   \
    void __wrap_##name(int status)                                                    \
    {                                                                                 \
        char message[64];                                                             \
        snprintf(message, sizeof message, "the kernel called " #name "(%d)", status); \
        stop(message);                                                                \
        __real_##name(status);                                                        \
    }
WRAP_EXIT(exit)
WRAP_EXIT(_exit)
WRAP_EXIT(_Exit)
WRAP_EXIT(quick_exit)

void __real_abort(void);
void __wrap_abort(void)
{
    stop("the kernel called abort()");
    __real_abort();
}

void __real___assert_fail(const char *condition, const char *file, unsigned line, const char *function);
void __wrap___assert_fail(const char *condition, const char *file, unsigned line, const char *function)
{
    char message[sizeof innermost->call->message];
    snprintf(message, sizeof message, "%s:%u: assertion failed: %s", file, line, condition);
    stop(message);
    __real___assert_fail(condition, file, line, function);
}

#ifdef _OPENMP
typedef struct region {
    hl_guarded_call *call;
    void (*work)(void *);
    void *data;
} region;

static void run_member(void *data)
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
        stop("");
}
#endif

static void run_function(hl_guarded_call *call)
{
#ifdef _OPENMP
    const int usual = omp_get_max_threads();
    if (call->threads)
        omp_set_num_threads(call->threads);
#endif
    run_guarded(call, 1, (void (*)(void *))hl_call_function, (void *)call->values);
#ifdef _OPENMP
    if (call->threads)
        omp_set_num_threads(usual);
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

hl_guarded_entry hl_guarded_connect(void **(*word)(void))
{
    thread_word = word;
    return enter;
}
