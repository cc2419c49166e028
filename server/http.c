/* Holds libevent's HTTP connections to the server's limits. libevent 2.1 does not announce a new connection, but it
 * asks for its bufferevent, and makes the connection the argument of that bufferevent's callbacks. */
#include "transports.h"

#include "endpoints.h"
#include "metrics.h"
#include "pages.h"
#include "problem.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MOST_HEADER_BYTES = 16 << 10,
    LIBEVENT_READ_BYTES = 4096,
    MOST_READ_BYTES = 1 << 20,
    MOST_ROOM_BYTES = 15 << 20
};

typedef struct http_request {
    request base;
    struct evhttp_request *exchange;
    model *model;
} http_request;

typedef struct http_client {
    client base;
    int socket;
    struct bufferevent *buffers;
    struct evhttp_connection *connection;
    struct event *chore; /* for what cannot be done inside libevent's callbacks */
    http_request *waiting;
    size_t received; /* since the last whole request */
    bool is_reading_on;
} http_client;

/* By socket. */
static http_client **clients;

static service *host_of(const http_client *peer)
{
    return peer->base.loop->host;
}

static void set_received(http_client *peer, size_t bytes)
{
    host_of(peer)->held_bytes += bytes - peer->received;
    peer->received = bytes;
}

/* ---- A connection's life ---- */

/* libevent would take a turn of the loop for every 4 KiB. It is left to find any error, or the end. */
static void read_on(http_client *peer, struct evbuffer *input)
{
    struct evbuffer_iovec room;
    if (evbuffer_reserve_space(input, 1, &room, 1) != 1)
        return;
    if (room.iov_len < LIBEVENT_READ_BYTES) {
        /* The room grows with what has come, so a long body takes few blocks, and a stalled one little memory. */
        if (evbuffer_reserve_space(input, (ev_ssize_t)MIN(evbuffer_get_length(input), MOST_ROOM_BYTES), &room, 1) != 1)
            return;
        pages_make_huge(room.iov_base, room.iov_len);
    }
    const ssize_t got = recv(peer->socket, room.iov_base, MIN(room.iov_len, MOST_READ_BYTES), 0);
    if (got <= 0)
        return;
    room.iov_len = (size_t)got;
    peer->is_reading_on = true;
    evbuffer_commit_space(input, &room, 1);
    peer->is_reading_on = false;
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context)
{
    http_client *peer = context;
    loop *events = peer->base.loop;
    if (!change->n_added)
        return;
    events->traffic_at_us = now_us();
    events->has_more_to_read |= change->n_added >= LIBEVENT_READ_BYTES;
    if (!peer->base.receiving_since)
        peer->base.receiving_since = loop_clock(events, events->traffic_at_us);
    set_received(peer, peer->received + change->n_added);
    if (!service_check_room(events->host, peer->received))
        event_active(peer->chore, 0, 0);
    else if (change->n_added >= LIBEVENT_READ_BYTES && !peer->is_reading_on && !peer->waiting)
        read_on(peer, input);
}

static void on_output(struct evbuffer *output, const struct evbuffer_cb_info *change, void *context)
{
    http_client *peer = context;
    host_of(peer)->held_bytes += change->n_added - change->n_deleted;
    peer->base.sending_since = evbuffer_get_length(output) ? loop_clock(peer->base.loop, now_us()) : 0;
}

static void on_close(struct evhttp_connection *connection, void *context)
{
    (void)connection;
    http_client *peer = context;
    struct evbuffer *output = bufferevent_get_output(peer->buffers);
    /* libevent frees the request with its connection, unless it has parted them. */
    if (peer->waiting && !evhttp_request_get_connection(peer->waiting->exchange))
        evhttp_request_free(peer->waiting->exchange);
    const int copy = peer->base.receiving_since ? fcntl(peer->socket, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy >= 0)
        linger(peer->base.loop, copy);
    evbuffer_remove_cb(bufferevent_get_input(peer->buffers), on_input, peer);
    evbuffer_remove_cb(output, on_output, peer);
    host_of(peer)->held_bytes -= evbuffer_get_length(output);
    set_received(peer, 0);
    event_free(peer->chore);
    loop_remove(&peer->base);
}

static void drop(client *base, bool explain)
{
    http_client *peer = (http_client *)base;
    if (explain && !base->sending_since && !peer->waiting) {
        metrics_count_problem(host_of(peer), NULL);
        endpoints_send_last(peer->socket, problem_status(), problem_text());
        base->receiving_since = loop_clock(base->loop, now_us());
    }
    evhttp_connection_free(peer->connection);
}

static void adopt(http_client *peer)
{
    void *connection;
    bufferevent_getcb(peer->buffers, NULL, NULL, NULL, &connection);
    const int socket = peer->socket = bufferevent_getfd(peer->buffers);
    bufferevent_decref(peer->buffers);
    if (!connection) {
        event_free(peer->chore);
        free(peer);
        return;
    }
    peer->connection = connection;
    evhttp_connection_set_closecb(connection, on_close, peer);
    loop_require(evbuffer_add_cb(bufferevent_get_input(peer->buffers), on_input, peer));
    loop_require(evbuffer_add_cb(bufferevent_get_output(peer->buffers), on_output, peer));
    static size_t capacity;
    if ((size_t)socket >= capacity) {
        capacity = 2 * (size_t)socket + 1;
        clients = loop_require(reallocarray(clients, capacity, sizeof(http_client *)));
    }
    clients[socket] = peer;
    if (!loop_add(peer->base.loop, &peer->base))
        drop(&peer->base, true);
}

static void do_chore(evutil_socket_t unused, short what, void *context)
{
    (void)unused, (void)what;
    http_client *peer = context;
    if (!peer->connection)
        adopt(peer);
    else if (!service_check_room(host_of(peer), peer->received))
        drop(&peer->base, true);
}

/* ---- Requests ---- */

/* libevent would wait for the loop's next turn, which may follow other clients' calls. It still sends any rest. */
static void send_at_once(const http_client *peer)
{
    struct evbuffer *output = bufferevent_get_output(peer->buffers);
    evbuffer_unfreeze(output, true);
    evbuffer_write(output, peer->socket);
    evbuffer_freeze(output, true);
}

static void serve(request *queued)
{
    const http_request *asked = (const http_request *)queued;
    http_client *peer = (http_client *)queued->from;
    peer->waiting = NULL;
    if (peer->base.is_closed)
        return;
    endpoints_infer(host_of(peer), asked->model, asked->exchange, queued->arrived_us);
    if (!peer->base.is_closed)
        send_at_once(peer);
}

static void apologise(const request *queued, hl_wire_status status, const char *text)
{
    endpoints_send_last(((const http_client *)queued->from)->socket, status, text);
}

static void on_request(struct evhttp_request *exchange, void *context)
{
    loop *events = context;
    struct bufferevent *buffers = evhttp_connection_get_bufferevent(evhttp_request_get_connection(exchange));
    http_client *peer = clients[bufferevent_getfd(buffers)];
    const double time_us = now_us();
    const size_t ahead = evbuffer_get_length(bufferevent_get_input(buffers));
    model *wanted = endpoints_route(events->host, exchange);
    if (wanted && !loop_check_queue(&peer->base, time_us)) {
        endpoints_refuse(events->host, wanted, exchange);
    } else if (wanted) {
        peer->waiting = loop_require(malloc(sizeof *peer->waiting));
        *peer->waiting =
            (http_request){.base = {.from = &peer->base, .arrived_us = time_us, .bytes = peer->received - ahead},
                           .exchange = exchange,
                           .model = wanted};
        loop_enqueue(&peer->waiting->base);
    }
    set_received(peer, ahead);
    peer->base.active_at = loop_clock(events, time_us);
    peer->base.receiving_since = ahead ? peer->base.active_at : 0;
}

static struct bufferevent *make_buffers(struct event_base *base, void *context)
{
    static const client_kind kind = {.serve = serve, .apologise = apologise, .drop = drop};
    http_client *peer = loop_require(malloc(sizeof *peer));
    *peer = (http_client){.base = {.kind = &kind, .loop = context, .is_connection = true},
                          .buffers = loop_require(bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE)),
                          .chore = loop_require(event_new(base, -1, 0, do_chore, peer))};
    bufferevent_set_max_single_write(peer->buffers, EV_SSIZE_MAX);
    bufferevent_incref(peer->buffers);
    event_active(peer->chore, 0, 0);
    return peer->buffers;
}

struct evhttp *http_open(loop *events)
{
    struct evhttp *server = loop_require(evhttp_new(events->base));
    evhttp_set_bevcb(server, make_buffers, events);
    evhttp_set_gencb(server, on_request, events);
    evhttp_set_max_headers_size(server, MOST_HEADER_BYTES);
    evhttp_set_max_body_size(server, (ev_ssize_t)events->host->limits->max_request);
    return server;
}
