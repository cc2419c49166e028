/* bench_startup SCALE.c ROUTE: what opening and preparing costs a fresh process, as JSON. */
#include "base/clock.h"
#include "hotloop.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 16 };

/* getrusage would give the peak of the parent that forked us, if that is higher. */
static double peak_megabytes(void)
{
    static const char key[] = "VmHWM:";
    double kibibytes = -1;
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        return -1;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, key, strlen(key)) == 0)
            kibibytes = strtod(line + strlen(key), NULL);
    fclose(status);
    return kibibytes * 1024 / 1e6;
}

int main(int argc, char **argv)
{
    hl_options options = {0};
    if (argc != 3 || hl_route_find(argv[2], &options.route)) {
        fputs("usage: bench_startup SCALE.c ROUTE\n", stderr);
        return 2;
    }
    float x[N] = {[N - 1] = 3}, y[N] = {0};
    hl_arg args[] = {hl_int(N), hl_array(HL_F32, x, N), hl_array(HL_F32, y, N)};
    hl_kernel *kernel = NULL;

    int64_t start = hl_now_ns();
    bool failed = hl_kernel_open(argv[1], &options, &kernel) || hl_kernel_prepare(kernel, args, 3, NULL);
    double milliseconds = (double)(hl_now_ns() - start) / 1e6;

    failed = failed || hl_kernel_call(kernel, args, 3, NULL);
    double megabytes = peak_megabytes();
    const char *problem = failed          ? hl_last_error()
                          : y[N - 1] != 7 ? "the result is wrong"
                          : megabytes < 0 ? "/proc/self/status does not give the peak memory"
                                          : NULL;
    if (problem)
        fprintf(stderr, "%s\n", problem);
    else
        printf("{\"ms\": %.2f, \"mb\": %.2f}\n", milliseconds, megabytes);
    hl_kernel_close(kernel);
    return problem != NULL;
}
