#include "opencl/signals.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

void hl_signals_save(hl_signal_settings *settings)
{
    for (int number = 1; number <= SIGSYS; number++)
        sigaction(number, NULL, &settings->actions[number]);
    sigaltstack(NULL, &settings->stack);
}

static bool is_a_drivers(const void *handler)
{
    Dl_info about;
    return dladdr(handler, &about) && (strstr(about.dli_fname, "LLVM") || strstr(about.dli_fname, "libpocl"));
}

void hl_signals_restore(const hl_signal_settings *settings)
{
    for (int number = 1; number <= SIGSYS; number++) {
        struct sigaction now;
        if (sigaction(number, NULL, &now) == 0 && now.sa_handler != settings->actions[number].sa_handler &&
            is_a_drivers((const void *)now.sa_handler))
            sigaction(number, &settings->actions[number], NULL);
    }
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && stack.ss_sp != settings->stack.ss_sp)
        sigaltstack(&settings->stack, NULL);
}
