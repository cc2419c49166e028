#include "base/processor.h"

#include "base/error.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

static pthread_once_t described = PTHREAD_ONCE_INIT;
static char name[256], traits[8192];

static bool is_trait(const char *line)
{
    static const char *const fields[] = {"vendor_id", "cpu family", "model", "flags", "Features", "CPU ", "isa"};
    for (size_t i = 0; i < HL_COUNT(fields); i++)
        if (strncmp(line, fields[i], strlen(fields[i])) == 0)
            return true;
    return false;
}

static void describe(void)
{
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;
    char line[4096];
    for (bool is_first = true; (is_first || !*name) && fgets(line, sizeof line, file);) {
        is_first &= *line != '\n';
        if (is_first && is_trait(line))
            strncat(traits, line, sizeof traits - strlen(traits) - 1);
        /* x86 gives a name, and Arm a part number. */
        if (!*name && sscanf(line, "model name : %255[ -~]", name) != 1)
            sscanf(line, "CPU part : %255[ -~]", name);
    }
    fclose(file);
}

const char *hl_processor_name(void)
{
    pthread_once(&described, describe);
    return name;
}

const char *hl_processor_traits(void)
{
    pthread_once(&described, describe);
    return traits;
}
