/* From what the caller gave to what a route receives. */
#ifndef HL_API_LAYOUT_H
#define HL_API_LAYOUT_H

#include "api/variant.h"

/* Works out the arrays' sizes from the numbers, and checks their shapes. */
hl_status hl_layout_measure(hl_kernel *kernel);

/* Finds the variant that suits the measured call, and fills `kernel->values` for it. */
hl_status hl_layout_arrange(hl_kernel *kernel, hl_variant **variant);

/* The short way to do that, where the last call took the plain variant and only addresses have changed since. False if
 * this one may need more. */
bool hl_layout_move(hl_kernel *kernel);

/* The largest call that a variant should expect. */
void hl_layout_largest(const hl_kernel *kernel, const hl_variant *variant, hl_value *largest);

#endif
