/* A source file, parsed: the signature of one function, and its body as IR if the front end can take it. */
#ifndef HL_COMPILE_UNIT_H
#define HL_COMPILE_UNIT_H

#include "compile/ir.h"

typedef enum hl_role {
    HL_ROLE_ARGUMENT,
    HL_ROLE_GLOBAL, /* a global or static local that is not const: a parameter that is bound from the start */
    HL_ROLE_RESULT  /* one element, which `return` stores to */
} hl_role;

typedef struct hl_unit_param {
    hl_param about; /* the front end leaves `direction` and `steers` alone */
    hl_role role;
    bool is_const;
    size_t alignment;

    /* In memory, and so an IR_SLOT object: arrays, structs and complex numbers (which the body copies if they were
     * passed by value), the result, and globals, apart from numbers that the function only reads by name. */
    bool in_memory;

    /* IR_I64 expressions of constants and IR_ARGUMENT. dims[0] is NULL where neither the signature nor a `map` clause
     * gives it. Where the front end cannot take an inner one, the parameter is a bare pointer to its elements. */
    const ir_expr *dims[HL_MAX_RANK];

    const void *initial;  /* a global's bytes, or NULL for zeros */
    const char *spelling; /* C for the type of a struct that is passed or returned by value */
} hl_unit_param;

typedef struct hl_unit {
    hl_heap heap;
    const char *name;
    ir_place place;

    /* The arguments in order, then the result, if any, then the globals. A parameter's index is its slot. */
    hl_unit_param *params;
    int param_count, argument_count;
    int result; /* its slot, or -1 */

    ir_function *function; /* NULL if declined; there are then no globals */
    const char *declined;  /* "file:line: reason" */
    bool has_effects;      /* declined, and it may print, or calls code that is not in the file */
    size_t local_bytes;    /* as in hl_options */
} hl_unit;

/* `text` is the output of `cc -E -fopenmp`; `function` may be NULL. It fails only when there is no such function, the
 * choice is ambiguous, its signature cannot be called, or a limit is passed. */
hl_status hl_unit_parse(const char *text, size_t length, const char *function, hl_unit **unit);
void hl_unit_free(hl_unit *unit);

#endif
