/* The system's C compiler: $CC, or cc. It is run without a shell, and what it objects to is HL_ERROR_SOURCE. */
#ifndef HL_BASE_CC_H
#define HL_BASE_CC_H

#include "base/cache.h"

struct hl_shelf;

enum { HL_MAX_SOURCE_BYTES = 64 << 20 };

/* Reads the file at `path`, or `text` if that is NULL. `options` is NULL-terminated. A zero byte follows the output. */
hl_status hl_cc_preprocess(const char *path, const char *text, const char *const *options, hl_blob *output);

/* Looks for errors in preprocessed text. */
hl_status hl_cc_check(const char *text);

typedef struct hl_cc_job {
    const char *flags; /* separated by spaces */
    const char *text;
    bool preprocessed;
    const char *support; /* the text of a second file, or NULL */

    /* More arguments, NULL-terminated, or NULL. They can name any file, so a job that has some is not cached. */
    const char *const *inputs;

    /* A bundle's code, or NULL. Its target then stands in for -march=native. */
    const struct hl_shelf *shelf;
} hl_cc_job;

/* Makes a shared library out of whatever its exported functions reach. */
hl_status hl_cc_build(const hl_cc_job *job, hl_blob *library);

#endif
