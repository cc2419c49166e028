#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[2048];

void hl_set_error(const char *format, ...)
{
    char message[sizeof last_error];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    memcpy(last_error, message, strlen(message) + 1);
}

const char *hl_last_error(void)
{
    return last_error;
}

const char *hl_status_text(hl_status status)
{
#define STATUS_TEXT(name, text) text,
    static const char *const texts[] = {HL_STATUS_TABLE(STATUS_TEXT)};
    return (size_t)status < HL_COUNT(texts) ? texts[status] : "unknown status";
}
