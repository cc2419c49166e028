/* Each command prints for people to `out`, or, under --json, fills in `json`; the other one is NULL. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "job.h"

#include <jansson.h>

bool command_run(job *task, FILE *out, json_t *json);
bool command_bench(job *task, FILE *out, json_t *json);
bool command_explain(job *task, FILE *out, json_t *json);
bool command_speedup(const options *parsed, FILE *out, json_t *json);
bool command_build(const options *parsed, FILE *out, json_t *json);
bool command_probe(const options *parsed, FILE *out, json_t *json);
bool command_devices(FILE *out, json_t *json);

/* command_serve returns once the server is ready, and serve_until_stopped then looks after it. */
bool command_serve(options *parsed, FILE *out, json_t *json);
bool serve_until_stopped(void);

#endif
