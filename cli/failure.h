/* Why the command is stopping. Functions return false after recording the cause here, and main() prints it. */
#ifndef CLI_FAILURE_H
#define CLI_FAILURE_H

#include "hotloop.h"

typedef enum exit_status { STATUS_OK, STATUS_FAILED, STATUS_USAGE, STATUS_DECLINED } exit_status;

void failure_set(exit_status status, const char *format, ...) __attribute__((format(printf, 2, 3)));
void failure_set_library(hl_status status);
const char *failure_message(void);
exit_status failure_status(void);

/* The arguments may include failure_message(), to add to it. */
#define FAIL(status, ...) (failure_set(status, __VA_ARGS__), false)

static inline bool fail_declined(hl_route route, const char *reason)
{
    return FAIL(STATUS_DECLINED, "%s does not apply: %s", hl_route_name(route), reason);
}

static inline bool succeeded(hl_status status)
{
    if (status != HL_OK)
        failure_set_library(status);
    return status == HL_OK;
}

#endif
