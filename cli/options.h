/* The command line, read but not yet matched against a kernel. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "network_options.h"

#include <stdio.h>

typedef enum command {
    COMMAND_RUN,
    COMMAND_BENCH,
    COMMAND_EXPLAIN,
    COMMAND_SPEEDUP,
    COMMAND_PROBE,
    COMMAND_DEVICES,
    COMMAND_SERVE,
    COMMAND_BUILD,
    COMMAND_COUNT
} command;

typedef struct options {
    bool help, version, json;
    command command;
    const char *file;         /* speedup may have none */
    const char **assignments; /* NULL-terminated: "name=value" */
    const char **bound;       /* NULL-terminated */
    const char **largest;     /* NULL-terminated: "name=value" */
    const char **programs;    /* NULL-terminated: "name=command" */
    hl_options library;       /* its route is the first of `routes` */
    hl_route routes[HL_ROUTE_COUNT];
    size_t route_count;
    size_t calls; /* 0 without --calls */
    const char *out, *profile, *html, *markdown;
    const char *bundle, *header;
    const char **cpus, **gpus; /* NULL, or NULL-terminated */
    double rate_hz, seconds, budget;
    double tolerance; /* negative for each type's default */
    uint64_t seed;
    bool allow_effects;
    const char *kernel_option; /* an option that was given and applies only to a kernel, or NULL */
    network_options *network;  /* one for all the kernels of serve */
    struct options *next;      /* serve's next kernel, or NULL */
    char *const *words;        /* the whole line, NULL-terminated */
} options;

/* Sets `json` even when it fails, so that the failure can be reported as asked. */
bool options_parse(int argc, char **argv, options *parsed);
void options_print_help(FILE *out);

#endif
