/* Cuts a stream of bytes into frames, and sends their replies. An idle connection holds no buffer. */
#include "transports.h"

#include "frames.h"
#include "pages.h"

#include <errno.h>
#include <event2/buffer.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum { READ_BYTES = 64 << 10 };

typedef struct frame_request {
    request base;
    alignas(HL_WIRE_ALIGNMENT) hl_wire_header frame[];
} frame_request;

typedef struct connection {
    client base;
    int socket;
    struct event *readable, *writable;
    struct evbuffer *unsent;
    bool is_tcp, is_trusted;

    /* The frame that is arriving. Once its header is whole, it has a request unless it has been refused. */
    hl_wire_header header;
    size_t received;
    frame_request *filling;

    bool is_ending;        /* nothing more is read */
    error_frame *farewell; /* follows the replies to the requests that are queued */
} connection;

static service *host_of(const connection *peer)
{
    return peer->base.loop->host;
}

static void abandon_frame(connection *peer)
{
    if (peer->filling)
        host_of(peer)->held_bytes -= peer->received;
    free(peer->filling);
    peer->filling = NULL;
}

static void hang_up(connection *peer, bool gently)
{
    abandon_frame(peer);
    host_of(peer)->held_bytes -= evbuffer_get_length(peer->unsent);
    loop_remove(&peer->base);
    event_free(peer->readable);
    event_free(peer->writable);
    evbuffer_free(peer->unsent);
    free(peer->farewell);
    peer->is_ending = true;
    if (gently)
        linger(peer->base.loop, peer->socket);
    else
        close(peer->socket);
}

/* ---- Sending ---- */

static void hold_back(connection *peer, const void *data, size_t bytes)
{
    if (reply_add(host_of(peer)->reply, data, bytes, peer->unsent))
        host_of(peer)->held_bytes += bytes;
    else
        hang_up(peer, false);
}

/* A client that does not read its replies is not read either. */
static void follow_backlog(connection *peer, bool has_progressed)
{
    client *base = &peer->base;
    const size_t backlog = evbuffer_get_length(peer->unsent);
    if (!backlog)
        base->sending_since = 0;
    else if (has_progressed || !base->sending_since)
        base->sending_since = loop_clock(base->loop, now_us());
    if (backlog)
        event_add(peer->writable, NULL);
    const bool may_read = !peer->is_ending && backlog <= SMALL_MESSAGE_BYTES;
    if (may_read == (base->readable != NULL))
        return;
    loop_listen_to(base, may_read ? peer->readable : NULL);
    if (base->receiving_since)
        base->receiving_since = loop_clock(base->loop, now_us());
}

static void flush(connection *peer)
{
    if (!peer->base.is_closed && peer->farewell && !peer->base.queued) {
        error_frame *farewell = peer->farewell;
        peer->farewell = NULL;
        hold_back(peer, farewell, farewell->header.bytes);
        free(farewell);
    }
    if (peer->base.is_closed)
        return;
    const int sent = evbuffer_get_length(peer->unsent) ? evbuffer_write(peer->unsent, peer->socket) : 0;
    if (sent < 0 && errno != EAGAIN) {
        hang_up(peer, false);
        return;
    }
    host_of(peer)->held_bytes -= (size_t)MAX(sent, 0);
    follow_backlog(peer, sent > 0);
    if (peer->is_ending && !peer->base.queued && !evbuffer_get_length(peer->unsent))
        hang_up(peer, true);
}

static void on_writable(evutil_socket_t socket, short what, void *context)
{
    (void)socket, (void)what;
    flush(context);
}

/* The reply would otherwise carry the acknowledgement, which the client's TCP deals with before it delivers the data.
 * An even value sends this one and leaves later ones delayed. */
static void acknowledge(const void *context)
{
    const connection *peer = context;
    setsockopt(peer->socket, IPPROTO_TCP, TCP_QUICKACK, &(int){2}, sizeof(int));
}

static void serve(request *queued)
{
    connection *peer = (connection *)queued->from;
    if (peer->base.is_closed)
        return;
    sender from;
    from.key.owner = &peer->base.streams;
    from.key.scope = SCOPE_CONNECTION;
    from.key.name_bytes = 0;
    from.reply_limit = host_of(peer)->limits->max_request;
    from.backlog = evbuffer_get_length(peer->unsent);
    from.meanwhile = peer->is_tcp && queued->bytes <= SMALL_MESSAGE_BYTES ? acknowledge : NULL;
    from.context = peer;
    const hl_wire_header *reply =
        frame_answer(host_of(peer), ((frame_request *)queued)->frame, &from, queued->arrived_us);

    const bool batches = loop_can_batch(queued) && from.backlog + reply->bytes <= SMALL_MESSAGE_BYTES;
    ssize_t sent = batches || from.backlog ? 0 : send(peer->socket, reply, reply->bytes, 0);
    sent = MAX(sent, 0);
    const size_t rest = reply->bytes - (size_t)sent;
    if (rest)
        hold_back(peer, (const char *)reply + sent, rest);
    if (!batches && (rest || peer->is_ending))
        flush(peer);
}

static void apologise(const request *queued, hl_wire_status status, const char *text)
{
    const connection *peer = (const connection *)queued->from;
    error_frame reply;
    frame_write_error(((const frame_request *)queued)->frame, status, text, &reply);
    reply.header.step = 0;
    if (!peer->base.sending_since)
        send(peer->socket, &reply, reply.header.bytes, 0);
}

/* ---- Receiving ---- */

/* Nothing after this could be trusted to start a frame. */
static void end_with_problem(connection *peer)
{
    const hl_wire_header *refusal = frame_refuse(host_of(peer), NULL);
    if (!peer->farewell && (peer->farewell = malloc(sizeof *peer->farewell)))
        memcpy(peer->farewell, refusal, refusal->bytes);
    abandon_frame(peer);
    peer->is_ending = true;
    peer->base.receiving_since = 0;
}

/* The rest of the frame is read and thrown away. */
static void refuse_frame(connection *peer)
{
    abandon_frame(peer);
    const hl_wire_header *refusal = frame_refuse(host_of(peer), &peer->header);
    hold_back(peer, refusal, refusal->bytes);
}

static bool check_frame(const connection *peer, double time_us)
{
    const hl_wire_header *header = &peer->header;
    if (!frame_check_size(host_of(peer), header))
        return false;
    return header->kind == HL_WIRE_HELLO ||
           (loop_check_queue(&peer->base, time_us) &&
            service_check_share(host_of(peer), peer->base.queued_bytes, header->bytes));
}

static void begin_frame(connection *peer, double time_us)
{
    if (!frame_check_header(&peer->header) ||
        (!peer->is_trusted && peer->header.kind != HL_WIRE_HELLO && !service_check_token(host_of(peer), ""))) {
        end_with_problem(peer);
        return;
    }
    if (check_frame(peer, time_us) && !(peer->filling = malloc(sizeof *peer->filling + peer->header.bytes)))
        problem_set(HL_WIRE_BUSY, "out of memory for a request");
    if (!peer->filling) {
        refuse_frame(peer);
        return;
    }
    pages_make_huge(peer->filling->frame, peer->header.bytes);
    peer->filling->base = (request){.from = &peer->base, .arrived_us = time_us, .bytes = peer->header.bytes};
    peer->filling->frame[0] = peer->header;
    host_of(peer)->held_bytes += peer->received;
}

static void greet(connection *peer)
{
    const hl_wire_header *reply = frame_greet(host_of(peer), peer->filling->frame);
    abandon_frame(peer);
    peer->is_trusted |= reply->status == HL_WIRE_OK;
    peer->is_ending |= reply->status == HL_WIRE_DENIED;
    hold_back(peer, reply, reply->bytes);
}

static void end_frame(connection *peer, double time_us)
{
    if (peer->filling && peer->header.kind == HL_WIRE_HELLO) {
        greet(peer);
    } else if (peer->filling && !loop_check_queue(&peer->base, time_us)) {
        refuse_frame(peer);
    } else if (peer->filling) {
        host_of(peer)->held_bytes -= peer->received;
        peer->filling->base.arrived_us = time_us;
        loop_enqueue(&peer->filling->base);
        peer->filling = NULL;
    }
    peer->received = 0;
    peer->base.receiving_since = 0;
}

static size_t bytes_wanted(const connection *peer)
{
    return (peer->received < sizeof peer->header ? sizeof peer->header : peer->header.bytes) - peer->received;
}

/* Where the next bytes belong; NULL if they are unwanted. */
static char *destination(connection *peer)
{
    if (peer->received < sizeof peer->header)
        return (char *)&peer->header + peer->received;
    return peer->filling ? (char *)peer->filling->frame + peer->received : NULL;
}

static void advance(connection *peer, size_t bytes, double time_us)
{
    peer->received += bytes;
    if (peer->filling) {
        host_of(peer)->held_bytes += bytes;
        if (!service_check_room(host_of(peer), peer->received))
            refuse_frame(peer);
    } else if (peer->received == sizeof peer->header) {
        begin_frame(peer, time_us);
    }
    if (!peer->is_ending && !bytes_wanted(peer))
        end_frame(peer, time_us);
}

static void consume(connection *peer, const char *data, size_t bytes, double time_us)
{
    while (bytes && !peer->is_ending) {
        const size_t part = MIN(bytes, bytes_wanted(peer));
        char *into = destination(peer);
        if (into && into != data)
            memcpy(into, data, part);
        advance(peer, part, time_us);
        data += part;
        bytes -= part;
    }
    if (peer->received && !peer->is_ending && !peer->base.receiving_since)
        peer->base.receiving_since = loop_clock(peer->base.loop, time_us);
}

static void end_of_input(connection *peer)
{
    if (peer->received) {
        problem_set(HL_WIRE_MALFORMED, "the connection ended %zu bytes into a frame", peer->received);
        end_with_problem(peer);
    }
    peer->is_ending = true;
}

static void poll_connection(client *base)
{
    static char shared[READ_BYTES];
    connection *peer = (connection *)base;
    const bool is_direct = peer->filling && bytes_wanted(peer) >= sizeof shared;
    char *into = is_direct ? destination(peer) : shared;
    const ssize_t got = recv(peer->socket, into, is_direct ? bytes_wanted(peer) : sizeof shared, 0);
    if (got < 0) {
        if (errno != EAGAIN)
            hang_up(peer, false);
        return;
    }
    if (got == 0)
        end_of_input(peer);
    else
        consume(peer, into, (size_t)got, base->loop->traffic_at_us = now_us());
    base->loop->has_more_to_read |= got >= READ_BYTES;
    if (peer->is_ending || evbuffer_get_length(peer->unsent))
        flush(peer);
}

static void on_readable(evutil_socket_t socket, short what, void *context)
{
    (void)socket, (void)what;
    poll_connection(context);
}

static void drop(client *base, bool explain)
{
    connection *peer = (connection *)base;
    if (explain) {
        end_with_problem(peer);
        flush(peer);
    } else {
        hang_up(peer, false);
    }
}

void connection_accept(struct evconnlistener *listener, evutil_socket_t socket, struct sockaddr *address, int length,
                       void *context)
{
    (void)listener, (void)length;
    static const client_kind kind = {.serve = serve, .apologise = apologise, .drop = drop, .poll = poll_connection};
    loop *events = context;
    connection *peer = loop_require(malloc(sizeof *peer));
    *peer =
        (connection){.base = {.kind = &kind, .is_connection = true},
                     .socket = socket,
                     .is_tcp = address->sa_family != AF_UNIX,
                     .readable = loop_require(event_new(events->base, socket, EV_READ | EV_PERSIST, on_readable, peer)),
                     .writable = loop_require(event_new(events->base, socket, EV_WRITE, on_writable, peer)),
                     .unsent = loop_require(evbuffer_new())};
    if (loop_add(events, &peer->base))
        loop_listen_to(&peer->base, peer->readable);
    else
        drop(&peer->base, true);
}
