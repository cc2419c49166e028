/* Lets a route try its own settings, on a trial's copies. */
#ifndef HL_API_TUNE_H
#define HL_API_TUNE_H

#include "api/variant.h"

/* For the call in `kernel->values`, which must be one that can be timed. After an error the variant is stopped. */
hl_status hl_variant_tune(hl_kernel *kernel, hl_variant *variant, hl_tuned *tuned);

#endif
