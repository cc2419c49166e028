#include "route/devices.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

hl_status hl_device_match(const char *kind, const hl_device *devices, size_t count, const char *wanted, size_t *chosen)
{
    /* Longer numbers are parts of names, such as 4090. */
    const bool is_number = strlen(wanted) <= 2 && !wanted[strspn(wanted, "0123456789")];
    for (*chosen = 0; *chosen < count; ++*chosen)
        if (is_number ? strtoul(wanted, NULL, 10) == *chosen : strcasestr(devices[*chosen].name, wanted) != NULL)
            return HL_OK;
    hl_set_error("there is no %s device '%s', only", kind, wanted);
    for (size_t i = 0; i < count; i++)
        hl_set_error("%s%s %zu: %s", hl_last_error(), i ? ";" : "", i, devices[i].name);
    return HL_ERROR_ROUTE;
}
