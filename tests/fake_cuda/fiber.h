/* Fibers for x86-64. Sanitizers know nothing of them, so code that runs on one is built without AddressSanitizer. */
#ifndef FAKE_CUDA_FIBER_H
#define FAKE_CUDA_FIBER_H

#include <stddef.h>

/* A suspended fiber or thread: its stack pointer. */
typedef void *fiber;

typedef struct fiber_stacks fiber_stacks;

/* NULL if there is no memory. Stacks that are given back are used again. */
fiber_stacks *fiber_stacks_take(size_t count);
void fiber_stacks_give_back(fiber_stacks *stacks);

/* `entry` must not return. */
fiber fiber_create(fiber_stacks *stacks, size_t index, void (*entry)(void));
void fiber_switch(fiber *from, fiber to);

typedef struct fiber_crash {
    fiber *resume; /* where this thread goes on after a crash; NULL while no fiber runs */
    int signal;
    void *address;
} fiber_crash;

/* Until it is called again with NULL, a fatal signal in one of this thread's fibers is recorded in `crash`. */
void fiber_catch_crashes(fiber_crash *crash);

#endif
