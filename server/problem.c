#include "problem.h"

#include <stdarg.h>
#include <stdio.h>

static hl_wire_status recorded;
static char text[PROBLEM_BYTES];

void problem_set(hl_wire_status status, const char *format, ...)
{
    char fresh[sizeof text];
    va_list values;
    va_start(values, format);
    vsnprintf(fresh, sizeof fresh, format, values);
    va_end(values);
    strcpy(text, fresh);
    recorded = status;
}

void problem_set_library(hl_status status)
{
    problem_set(status == HL_ERROR_ARGUMENT || status == HL_ERROR_ROUTE ? HL_WIRE_ARGUMENT
                : status == HL_ERROR_CHECK                              ? HL_WIRE_CHECK
                : status == HL_ERROR_DEADLINE                           ? HL_WIRE_DEADLINE
                                                                        : HL_WIRE_FAILED,
                "%s", hl_last_error());
}

hl_wire_status problem_status(void)
{
    return recorded;
}

const char *problem_text(void)
{
    return text;
}
