#include "crash.h"

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGNAL_STUCK};
static struct sigaction former[COUNT_OF(fatal_signals)];
static const loop *watched;

static void on_fatal_signal(int number)
{
    const request *current = watched->serving;
    const bool is_in_call = current && watched->host->board->stuck_at_us;
    if (is_in_call && number == SIGNAL_STUCK)
        current->from->kind->apologise(current, HL_WIRE_DEADLINE,
                                       "the call is stuck past its deadline, and the worker is restarting");
    else if (is_in_call)
        current->from->kind->apologise(current, HL_WIRE_FAILED, "the kernel crashed, and the worker is restarting");
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i], is_in_call ? &(struct sigaction){.sa_handler = SIG_DFL} : &former[i], NULL);
    raise(number);
}

void crash_watch(const loop *events)
{
    /* A kernel may have used up the ordinary stack. */
    static char spare_stack[64 << 10];
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
    watched = events;
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i], &(struct sigaction){.sa_handler = on_fatal_signal, .sa_flags = SA_ONSTACK},
                  &former[i]);
}
