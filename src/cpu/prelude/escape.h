/* One call of the user's own file, as both the library and prelude/guard.c see it. */
#ifndef HL_CPU_ESCAPE_H
#define HL_CPU_ESCAPE_H

typedef struct hl_guarded_call {
    const void *values;
    char *stack;
    unsigned long stack_bytes;
    int threads;    /* as in hl_options */
    int teams_wait; /* threads may wait for each other, so none can leave its team early */
    int stopped;    /* by exit(), abort() or assert(), as `message` says */
    char message[512];
} hl_guarded_call;

typedef void (*hl_guarded_entry)(hl_guarded_call *call);

/* Takes a function that gives each thread one word of its own. */
__attribute__((visibility("default"))) hl_guarded_entry hl_guarded_connect(void **(*word)(void));

#endif
