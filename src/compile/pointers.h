/* Which objects each pointer may point into, and how values are aligned, whatever the order of statements. */
#ifndef HL_COMPILE_POINTERS_H
#define HL_COMPILE_POINTERS_H

#include "compile/walk.h"

typedef struct ir_pointers {
    ir_function *f;
    struct ir_pointee {
        ir_set targets;
        uint64_t low_bits; /* which of the lowest four may be set */
        bool moves;        /* a pointer may be null, or somewhere other than at the start of a target */
    } * vars, stored;
} ir_pointers;

/* Knows the variables that exist now. */
ir_pointers ir_find_pointers(ir_function *f);

/* Adds to `targets`, and returns whether that grew. */
bool ir_add_targets(const ir_pointers *pointers, const ir_expr *address, ir_set *targets);

/* Given that every object starts at a multiple of 16. */
bool ir_is_aligned(const ir_pointers *pointers, const ir_expr *address, int alignment);

#endif
