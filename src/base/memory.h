/* Memory for data that kernels work on. */
#ifndef HL_BASE_MEMORY_H
#define HL_BASE_MEMORY_H

#include "hotloop.h"

/* Two cache lines, because processors fetch them in pairs. */
enum { HL_LINE = 128 };

/* Undefined contents, in lines of their own and on huge pages if large; for free(). NULL sets the error. */
void *hl_memory_alloc(size_t bytes);

/* The same, zeroed. */
void *hl_memory_zeroed(size_t bytes);

#endif
