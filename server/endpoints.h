/* The HTTP server's paths: those of the Open Inference Protocol, and the metrics. */
#ifndef SERVER_ENDPOINTS_H
#define SERVER_ENDPOINTS_H

#include "service.h"

#include <event2/http.h>

/* Replies, unless it is an inference that may join the queue; for that it returns the model. */
model *endpoints_route(const service *host, struct evhttp_request *exchange);

void endpoints_infer(service *host, model *wanted, struct evhttp_request *exchange, double arrived_us);

/* Replies with the recorded problem. `wanted` may be NULL. */
void endpoints_refuse(const service *host, const model *wanted, struct evhttp_request *exchange);

/* A whole reply that ends its connection, for where libevent cannot send one. `text` must need no escapes. Safe in a
 * signal handler. */
void endpoints_send_last(int socket, hl_wire_status status, const char *text);

#endif
