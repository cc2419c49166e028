/* The options that a kernel is opened with. */
#ifndef HL_API_OPTIONS_H
#define HL_API_OPTIONS_H

#include "base/heap.h"

hl_status hl_options_check(const hl_options *options);

/* What they link, as hl_cc_job.inputs; NULL for nothing. Inside hl_heap_run(). */
const char *const *hl_options_inputs(hl_heap *heap, const hl_options *options);

#endif
