/* Checking arrays against the signature. */
#ifndef HL_API_ARRAY_H
#define HL_API_ARRAY_H

#include "compile/unit.h"

/* The rank of what the typed entry passes: an address, and nothing about what is behind it. */
enum { HL_UNSIZED = -1 };

/* A bare pointer's length, in place of its bytes, while only its `reach` can tell. */
#define HL_UNKNOWN_BYTES UINT64_MAX

typedef struct hl_shape {
    int rank;
    size_t extents[HL_MAX_RANK];
    size_t bytes; /* of all the elements */
} hl_shape;

hl_status hl_array_check_rank(const hl_param *param, const hl_arg *arg);

/* Checks what does not depend on other arguments: the type, the rank, and that the size is possible. */
hl_status hl_array_shape(const hl_param *param, const hl_arg *arg, hl_shape *shape);

/* Checks that `arg` is one element of the parameter's type, and copies it to `element`. */
hl_status hl_array_copy_element(const hl_param *param, const hl_arg *arg, void *element);

/* How much of an array the function may use, given the numbers in `values`. Refuses a shape that does not fit. */
hl_status hl_array_measure(const hl_unit *unit, int slot, const hl_shape *shape, const hl_value *values,
                           uint64_t *bytes);

/* Evaluates one dimension, and refuses a negative or overflowing one. */
hl_status hl_array_dimension(const hl_unit *unit, int slot, int axis, const hl_value *values, size_t *extent);

/* Whether they overlap, or one starts where the other ends. */
static inline bool hl_arrays_touch(const hl_value *a, const hl_value *b)
{
    return a->bits <= b->bits + b->bytes && b->bits <= a->bits + a->bytes;
}

/* Whether `e` reads the number or the size in `slot`. */
bool hl_expression_reads(const ir_expr *e, int slot);

/* Whether some dimension of `array` does. */
bool hl_array_depends_on(const hl_unit_param *array, int slot);

/* For an array declared as `x[n]`, the slot of n; otherwise -1. */
int hl_array_counter(const hl_unit_param *array);

#endif
