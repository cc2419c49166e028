/* The message behind hl_last_error(). */
#ifndef HL_BASE_ERROR_H
#define HL_BASE_ERROR_H

#include "hotloop.h"

#define HL_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* The arguments may include hl_last_error(), to add context to it. */
void hl_set_error(const char *format, ...) HL_PRINTF(1);

/* A macro, so that compilers and analysers see which status comes back. */
#define hl_fail(status, ...) (hl_set_error(__VA_ARGS__), (status))

#define HL_TRY(call)                    \
    do {                                \
        const hl_status tried = (call); \
        if (tried != HL_OK)             \
            return tried;               \
    } while (0)

#define HL_COUNT(array) (sizeof(array) / sizeof *(array))

#endif
