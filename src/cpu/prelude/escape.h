/* One call of the user's own file, as both the library and prelude/guard.c see it. */
#ifndef HL_CPU_ESCAPE_H
#define HL_CPU_ESCAPE_H

/* The first is by exit(), abort() or assert(). */
enum { HL_GAVE_UP = 1, HL_RAN_LATE };

typedef struct hl_guarded_call {
    const void *values;
    char *stack;
    unsigned long stack_bytes;
    int threads;    /* as in hl_options */
    int teams_wait; /* threads may wait for each other, so none can leave its team early */
    int is_forked;  /* OpenMP's runtime would wait for threads that only the parent process has */
    unsigned late;  /* raised by another thread at the deadline */
    int stopped;    /* HL_GAVE_UP or HL_RAN_LATE, as `message` says */
    char message[512];
} hl_guarded_call;

typedef void (*hl_guarded_entry)(hl_guarded_call *call);

/* Takes a function that gives each thread one word of its own, and the one call that the entry will be given. */
__attribute__((visibility("default"))) hl_guarded_entry hl_guarded_connect(void **(*word)(void), hl_guarded_call *call);

#endif
