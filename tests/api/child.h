/* Parts of a test that run in processes of their own, for what the library reads or starts only once. */
#ifndef TESTS_API_CHILD_H
#define TESTS_API_CHILD_H

#include <sys/types.h>

/* The child exits with what `body` returns. A failed assertion or a hang kills it. */
pid_t start_child(int (*body)(const void *context), const void *context);

/* Its exit status, or minus the signal that ended it. */
int await_child(pid_t child);

static inline int run_child(int (*body)(const void *context), const void *context)
{
    return await_child(start_child(body, context));
}

#endif
