/* Arithmetic on constants, and the identities that keep expressions small. */
#ifndef HL_COMPILE_FOLD_H
#define HL_COMPILE_FOLD_H

#include "compile/ir.h"

uint64_t ir_wrap(ir_type type, uint64_t bits);
uint64_t ir_real_bits(ir_type type, double value);
double ir_real_value(ir_type type, uint64_t bits);

/* Whether every value of integer type `from` is also one of `to`. */
bool ir_type_holds(ir_type to, ir_type from);

/* Whether evaluating it reads memory or divides by what might be zero, so that it cannot be dropped or moved. */
bool ir_may_fault(const ir_expr *e);

/* Something simpler that equals `e`, or NULL. */
const ir_expr *ir_fold(ir_function *f, const ir_expr *e);

#endif
