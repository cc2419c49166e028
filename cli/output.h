/* The files that `run --out` writes, all of them or none; and those of `build`. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "job.h"

typedef struct output {
    const char *name;
    const array *values;
    const argument *source; /* NULL for the returned value */
    const char *path;       /* NULL without --out */
} output;

/* Refuses, before any work is done, paths that cannot be written or that hold another argument's input. */
bool outputs_check(const job *task, const output *outputs, size_t count);
bool outputs_write(const char *folder, const output *outputs, size_t count);

/* Readers see the old file, or all of the new one. */
bool output_replace(const char *path, const void *data, size_t bytes);

bool is_same_file(const char *one, const char *other);

#endif
