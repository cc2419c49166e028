/* Counts of requests, and their text for Prometheus. */
#ifndef SERVER_METRICS_H
#define SERVER_METRICS_H

#include "service.h"

#include <event2/buffer.h>

void metrics_count_answer(model *served, hl_route route, double elapsed_us);

/* Counts the recorded problem. `wanted` may be NULL. */
void metrics_count_problem(const service *host, const model *wanted);

void metrics_print(const service *host, struct evbuffer *out);

#endif
