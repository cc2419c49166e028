/* Why a request is being turned away. Functions return false after recording the cause here. */
#ifndef SERVER_PROBLEM_H
#define SERVER_PROBLEM_H

#include "wire.h"

enum { PROBLEM_BYTES = 512 };

void problem_set(hl_wire_status status, const char *format, ...) __attribute__((format(printf, 2, 3)));
void problem_set_library(hl_status status);
hl_wire_status problem_status(void);
const char *problem_text(void);

/* The arguments may include problem_text(), to add to it. */
#define REFUSE(status, ...) (problem_set(status, __VA_ARGS__), false)

static inline bool library_agrees(hl_status status)
{
    if (status != HL_OK)
        problem_set_library(status);
    return status == HL_OK;
}

#endif
