#include "pool/quota.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The numbers on a file's first line. "max", like a missing file, gives 0. */
static void read_numbers(const char *folder, const char *name, double *numbers, int count)
{
    char path[2 * PATH_MAX], line[64] = "", *at = line;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file && !fgets(line, sizeof line, file))
        line[0] = '\0';
    if (file)
        fclose(file);
    for (int i = 0; i < count; i++)
        numbers[i] = (double)strtoll(at, &at, 10);
}

static double own_quota(const char *folder)
{
    double unified[2], allowed, period;
    read_numbers(folder, "cpu.max", unified, 2);
    if (unified[0] > 0 && unified[1] > 0)
        return unified[0] / unified[1];
    read_numbers(folder, "cpu.cfs_quota_us", &allowed, 1);
    read_numbers(folder, "cpu.cfs_period_us", &period, 1);
    return allowed > 0 && period > 0 ? allowed / period : INFINITY;
}

/* Every group above it counts too. In a container only the topmost may be there. */
static double least_quota(const char *mount, const char *controller, char *group)
{
    double least = INFINITY;
    for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
        char folder[PATH_MAX];
        *end = '\0';
        snprintf(folder, sizeof folder, "%s%s%s", mount, controller, group);
        least = fmin(least, own_quota(folder));
    }
    return least;
}

double hl_quota_read(const char *membership, const char *mount)
{
    double least = INFINITY;
    FILE *file = fopen(membership, "re");
    if (!file)
        return least;
    /* Each line is "number:controller,controller:group". The unified hierarchy names no controller. */
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        for (const char *name; group && (name = strsep(&controllers, ","));)
            if (!*name || strcmp(name, "cpu") == 0)
                least = fmin(least, least_quota(mount, *name ? "/cpu" : "", group));
    }
    fclose(file);
    return least;
}
