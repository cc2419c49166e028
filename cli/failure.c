#include "failure.h"

#include "text.h"

static const char *message = "";
static exit_status recorded;

void failure_set(exit_status status, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    message = text_vformat(format, values);
    va_end(values);
    recorded = status;
}

void failure_set_library(hl_status status)
{
    exit_status mapped = status == HL_ERROR_USAGE ? STATUS_USAGE : STATUS_FAILED;
    failure_set(status == HL_ERROR_ROUTE ? STATUS_DECLINED : mapped, "%s", hl_last_error());
}

const char *failure_message(void)
{
    return message;
}

exit_status failure_status(void)
{
    return recorded;
}
