#include "fiber.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

/* The fake NVRTC refuses frames that would not fit. The odd size spreads the stacks' tops over the cache's sets. */
enum { STACK_BYTES = FAKE_FRAME_BYTES + 64 * 1024 + 320, SAVED_REGISTERS = 6 };

struct fiber_stacks {
    fiber_stacks *next;
    size_t count;
    char *memory;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static fiber_stacks *spare_stacks;

void fiber_resume(void);
__asm__(".pushsection .text\n"
        ".globl fiber_switch, fiber_resume\n"
        ".hidden fiber_switch, fiber_resume\n"
        "fiber_switch:\n"
        "    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "    mov %rsp, (%rdi)\n"
        "    mov %rsi, %rsp\n"
        "fiber_resume:\n"
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "    ret\n"
        ".popsection\n");

fiber_stacks *fiber_stacks_take(size_t count)
{
    pthread_mutex_lock(&lock);
    fiber_stacks **link = &spare_stacks;
    while (*link && (*link)->count != count)
        link = &(*link)->next;
    fiber_stacks *stacks = *link;
    if (stacks)
        *link = stacks->next;
    pthread_mutex_unlock(&lock);
    if (stacks)
        return stacks;

    stacks = malloc(sizeof *stacks);
    if (!stacks)
        return NULL;
    stacks->count = count;
    stacks->memory =
        mmap(NULL, count * STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (stacks->memory == MAP_FAILED) {
        free(stacks);
        return NULL;
    }
    madvise(stacks->memory, count * STACK_BYTES, MADV_NOHUGEPAGE);
    return stacks;
}

void fiber_stacks_give_back(fiber_stacks *stacks)
{
    pthread_mutex_lock(&lock);
    stacks->next = spare_stacks;
    spare_stacks = stacks;
    pthread_mutex_unlock(&lock);
}

fiber fiber_create(fiber_stacks *stacks, size_t index, void (*entry)(void))
{
    void **top = (void **)(stacks->memory + (index + 1) * STACK_BYTES);
    *--top = NULL; /* entry's return address, which also aligns the stack as a call would */
    *--top = (void *)entry;
    for (int i = 0; i < SAVED_REGISTERS; i++)
        *--top = NULL;
    return top;
}

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
static struct sigaction displaced[NSIG];
static _Thread_local fiber_crash *thread_crash;

static void on_fatal_signal(int signal, siginfo_t *info, void *context)
{
    fiber_crash *crash = thread_crash;
    if (!crash || !crash->resume) {
        /* The host's own crash: the instruction runs again, under the handler that was there before. */
        sigaction(signal, &displaced[signal], NULL);
        return;
    }
    crash->signal = signal;
    crash->address = info->si_addr;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    registers[REG_RSP] = (greg_t)*crash->resume;
    registers[REG_RIP] = (greg_t)fiber_resume;
}

void fiber_catch_crashes(fiber_crash *crash)
{
    thread_crash = crash;
    if (!crash)
        return;

    /* Each time, because cmocka sets handlers of its own for every test. */
    const struct sigaction action = {.sa_sigaction = on_fatal_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigset_t signals;
    sigemptyset(&signals);
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < sizeof fatal_signals / sizeof *fatal_signals; i++) {
        struct sigaction old;
        sigaction(fatal_signals[i], &action, &old);
        if (old.sa_sigaction != on_fatal_signal)
            displaced[fatal_signals[i]] = old;
        sigaddset(&signals, fatal_signals[i]);
    }
    pthread_mutex_unlock(&lock);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}
