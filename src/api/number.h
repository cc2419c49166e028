/* Numbers, between hl_arg and hl_value.bits. */
#ifndef HL_API_NUMBER_H
#define HL_API_NUMBER_H

#include "base/error.h"

static inline bool hl_type_is_integer(hl_type type)
{
    return type >= HL_BOOL && type <= HL_U64;
}

/* Whether `arg` is a number, as opposed to elements. */
static inline bool hl_arg_is_number(const hl_arg *arg)
{
    return arg->rank == 0 && !arg->data && (arg->type == HL_I64 || arg->type == HL_U64 || arg->type == HL_F64);
}

/* Converts to the parameter's type, an integer or a float, and refuses what does not fit. */
hl_status hl_number_convert(const hl_param *param, const hl_arg *arg, uint64_t *bits);

/* The bits of the number at `element`. */
uint64_t hl_number_load(hl_type type, const void *element);

/* The bits of the least and the greatest of `count` integers, or zeros if there are none. */
void hl_number_extremes(hl_type type, const void *elements, size_t count, uint64_t extremes[2]);

/* The argument that an integer's bits stand for. */
hl_arg hl_number_as_arg(hl_type type, uint64_t bits);

#endif
