/* One thread reads requests into a bounded queue, and serves them in order, unless one client's take long. It polls
 * while traffic flows. */
#ifndef SERVER_LOOP_H
#define SERVER_LOOP_H

#include "service.h"

#include <event2/event.h>

typedef struct loop loop;
typedef struct client client;
typedef struct request request;

/* What a transport does. */
typedef struct client_kind {
    /* Answers a queued request, unless its client is closed. */
    void (*serve)(request *queued);

    /* From a signal handler, when that request's call has crashed or is stuck. */
    void (*apologise)(const request *queued, hl_wire_status status, const char *text);

    /* Closes the client, having sent it the recorded problem if `explain`. */
    void (*drop)(client *peer, bool explain);

    /* Reads what is there without waiting. NULL where only libevent may read. */
    void (*poll)(client *peer);
} client_kind;

/* A connection or a UDP socket, at the start of the transport's own malloc'd struct. */
struct client {
    const client_kind *kind;
    loop *loop;
    LIST_ENTRY(client) link;
    bool is_connection, is_closed;
    struct event *readable; /* where there is `poll`; NULL while it is not to be read */
    size_t queued, queued_bytes, streams;
    double receiving_since, sending_since, active_at; /* by loop_clock(); the first two are 0 when it is not */
};

/* At the start of the transport's own malloc'd struct, which the loop frees. */
struct request {
    STAILQ_ENTRY(request) link;
    client *from;
    double arrived_us;
    size_t bytes;
};

struct loop {
    service *host;
    struct event_base *base;
    bool is_stand_in; /* it only says that the worker is not ready */
    LIST_HEAD(, client) clients, closed;
    STAILQ_HEAD(, request) queue;
    const request *volatile serving;
    double turn_us; /* spent on one client since another was served */

    client *last_sender, *favourite; /* the favourite has sent the last few requests, and is read directly */
    size_t run_length;
    double traffic_at_us, yielded_at_us, stalled_us, last_call_us;
    bool shares_core; /* with a client, as far as the last yield showed */
    bool has_more_to_read, was_crowded;
    double served_at, stop_at; /* by loop_clock(); the second is 0 until told to stop */

    struct event *sweeper, *signals;
    LIST_HEAD(, lingerer) lingerers;
    size_t lingerer_count;
};

/* SIGTERM and SIGINT must be blocked. */
void loop_open(service *host, bool is_stand_in, loop *opened);
void loop_run(loop *events);
void loop_drop_clients(loop *events);
void loop_close(loop *events);

/* For allocations of a few bytes, without which the worker cannot go on. It exits, and is restarted. */
void *loop_require(void *allocated) __attribute__((returns_nonnull));

/* In microseconds. It stands still during long calls, so that no client is blamed for the server's slowness. */
static inline double loop_clock(const loop *events, double time_us)
{
    return time_us - events->stalled_us + 1;
}

/* Adds the client in any case. False, with the problem recorded, if it is one too many and must be dropped. */
bool loop_add(loop *events, client *peer);

/* Its streams end. The loop frees it once none of its requests is queued. */
void loop_remove(client *peer);

/* Whether one more of the client's requests may wait. */
bool loop_check_queue(const client *peer, double time_us);
void loop_enqueue(request *accepted);

/* Whether the reply to this request may as well wait for that to the next. */
bool loop_can_batch(const request *current);

/* Starts or stops reading a client that has `poll`. */
void loop_listen_to(client *peer, struct event *readable);

/* linger.c. Closes a socket once its peer has stopped sending, as closing it now could discard the last reply. */
void linger(loop *events, int socket);
void linger_no_more(loop *events);

#endif
