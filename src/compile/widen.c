#include "compile/lower.h"

void ir_widen_reductions(ir_lowering *l)
{
    (void)l;
}
