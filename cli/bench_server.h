/* hotloop bench --server. */
#ifndef CLI_BENCH_SERVER_H
#define CLI_BENCH_SERVER_H

#include "bench.h"

typedef struct server_figures {
    size_t connections, sent, refused, checked;
    entrant latency, inside; /* of each answer: from when it was due, and by the server's own clock */
    double seconds;          /* until the last reply */
    double sending_seconds;  /* with a rate */
} server_figures;

bool bench_server(job *task, FILE *out, json_t *json);

/* bench_server_report.c */
void server_figures_print(const job *task, const server_figures *figures, FILE *out);
void server_figures_describe(const job *task, const server_figures *figures, json_t *json);

#endif
