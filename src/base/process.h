/* Running another program to its end. */
#ifndef HL_BASE_PROCESS_H
#define HL_BASE_PROCESS_H

#include "base/cache.h"

/* A zero byte follows each text. */
typedef struct hl_process {
    hl_blob output, errors;
    bool failed;
} hl_process;

/* `words` is the program, found in $PATH, its arguments, and NULL. The program is cut off once its output is longer
 * than `limit`. */
hl_status hl_process_run(const char *const *words, const char *input, size_t limit, hl_process *process);

#endif
