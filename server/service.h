/* What a request meets, whichever way it came: the kernels, their streams, and the limits. It knows no sockets. */
#ifndef SERVER_SERVICE_H
#define SERVER_SERVICE_H

#include "bench.h"
#include "reply.h"
#include "streams.h"
#include "text.h"

/* Messages up to this size are not refused for what others hold: the limits on connections and the queue bound them. */
enum { SMALL_MESSAGE_BYTES = 64 << 10 };

typedef struct service {
    const network_options *limits;
    const char *token;
    board *board;
    model *models;
    size_t model_count;
    stream_table streams;
    const char *unavailable; /* why requests are not accepted, or NULL */
    bool has_lost_device;
    size_t connections, queued, held_bytes;
    reply_memory *reply;
} service;

/* One request to a model, whose `args` hold the arguments. */
typedef struct call {
    model *model;
    double arrived_us, patience_us; /* the second is 0 for the server's deadline */
    size_t reply_limit;             /* in bytes */
    size_t backlog;                 /* of replies that the client has yet to take */
    stream *stream;                 /* NULL without one, and after a failure that ended it */

    /* NULL, or a test of the completed arguments, which may refuse before anything has run. */
    bool (*check_reply)(const struct call *request);

    /* NULL, or something to do while a resident kernel works on a small request. */
    void (*meanwhile)(const void *context);
    const void *context;

    hl_route route;
    size_t reply_bytes, output_count;
    void *result;
} call;

/* Loads every kernel of the command line. The failure is recorded as the command's. */
bool service_load(service *host, const options *parsed);
void service_close(service *host);

/* An empty name stands for the only kernel. */
bool service_find(const service *host, const char *name, model **found);
bool service_check_token(const service *host, const char *token);
bool service_check_available(const service *host);

/* For a request of which `received` bytes have come, and are counted as held. */
bool service_check_room(const service *host, size_t received);

/* For a request or a reply of `bytes`, from or to a client that has `waiting` bytes of them already. */
bool service_check_share(const service *host, size_t waiting, size_t bytes);
bool service_check_reply_room(const service *host, size_t waiting, size_t bytes);

/* call.c. On success `reply` holds the output tensors after room for a header, and `args` point at their data. */
bool service_call(service *host, call *request);

#endif
