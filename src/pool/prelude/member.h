/* One thread's view of a call. Both the library and generated code compile this, after base/value.h's declaration. */
#ifndef HL_POOL_MEMBER_H
#define HL_POOL_MEMBER_H

typedef struct hl_member hl_member;

struct hl_member {
    const struct hl_value *values;
    char *arena;
    const long long *due; /* on CLOCK_MONOTONIC, in nanoseconds; only for code that watches the clock */
    int thread, team, tiles;
    int fault; /* in a team of one */

    /* In a larger team. */
    int (*barrier)(hl_member *self);
    void (*report)(int fault);
    unsigned long long clock;
};

#endif
