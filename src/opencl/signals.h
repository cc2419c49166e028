/* Drivers that are built on LLVM take over the process's signals as they start or compile. These give them back. */
#ifndef HL_OPENCL_SIGNALS_H
#define HL_OPENCL_SIGNALS_H

#include <signal.h>

typedef struct hl_signal_settings {
    struct sigaction actions[SIGSYS + 1];
    stack_t stack;
} hl_signal_settings;

void hl_signals_save(hl_signal_settings *settings);

/* Leaves any handler that the program has set in the meantime. */
void hl_signals_restore(const hl_signal_settings *settings);

#endif
