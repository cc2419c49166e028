/* Rough sizes of loops in a sample call. These only read, so they may be used on a program at any time. */
#ifndef HL_COMPILE_WORK_H
#define HL_COMPILE_WORK_H

#include "compile/passes.h"

/* An expression of the arguments, or `otherwise` if it is NULL or cannot be evaluated. */
double ir_sample_value(const ir_expr *e, const hl_value *sample, double otherwise);

double ir_sample_trips(const ir_stmt *loop, const hl_value *sample);
double ir_sample_operations(ir_list list, const hl_value *sample);

/* The longest loop in the list whose iterations the lanes of a GPU could share, or NULL. */
const ir_stmt *ir_widest_for_lanes(ir_list list, const hl_value *sample);
bool ir_suits_lanes(const ir_stmt *loop, const hl_value *sample);

#endif
