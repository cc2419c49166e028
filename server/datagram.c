/* One frame in each datagram. A sender's address may be forged, so until it has shown a session that was sent there,
 * it gets back no more bytes than it sent, and the server keeps nothing for it. */
#include "transports.h"

#include "address.h"
#include "frames.h"

#include <stdalign.h>
#include <stdlib.h>
#include <sys/param.h>

enum { READS_IN_A_TURN = 256, REMEMBERED = 4096 };

/* A session holds for the period in which it was issued, and the next. */
static const double SESSION_PERIOD_US = 600e6;
static const double SLOW_CALL_US = 50; /* beside which one more read costs little */
static const double RESEND_US = 1e3;   /* after which a request may have been sent again */

typedef enum standing { REACHABLE, TRUSTED } standing;

typedef struct datagrams {
    client base;
    int socket;
    struct event *readable;
    const struct datagram *unanswered[REMEMBERED]; /* by session and id; a newer one takes an older one's place */
} datagrams;

typedef struct datagram {
    request base;
    hl_address source;
    uint64_t session;
    alignas(HL_WIRE_ALIGNMENT) hl_wire_header frame[];
} datagram;

static uint64_t session_for(const service *host, const hl_address *source, standing level, int64_t period)
{
    struct {
        int64_t period_and_level;
        struct sockaddr_in6 address;
    } message;
    memset(&message, 0, sizeof message);
    message.period_and_level = 2 * period + level;
    memcpy(&message.address, source, MIN(source->length, sizeof message.address));
    uint64_t session;
    crypto_shorthash((unsigned char *)&session, (const unsigned char *)&message, sizeof message, host->board->secret);
    return session;
}

static void send_reply(const datagrams *inlet, const hl_address *to, hl_wire_header *reply, uint64_t session)
{
    reply->session = session;
    sendto(inlet->socket, reply, reply->bytes, 0, &to->any, to->length);
}

static const datagram **place_of(datagrams *inlet, const hl_wire_header *frame)
{
    return &inlet->unanswered[(frame->session + frame->id) % REMEMBERED];
}

/* A client sends again while a slow call runs, and running every copy would make its next call slower still. */
static bool is_copy(datagrams *inlet, const hl_wire_header *frame)
{
    const datagram *earlier = *place_of(inlet, frame);
    return earlier && earlier->frame->bytes == frame->bytes && memcmp(earlier->frame, frame, frame->bytes) == 0;
}

static void read_datagrams(datagrams *inlet, int most);

static void serve(request *queued)
{
    datagram *asked = (datagram *)queued;
    datagrams *inlet = (datagrams *)queued->from;
    service *host = queued->from->loop->host;
    sender from = {.key = {.scope = SCOPE_ADDRESS, .name_bytes = (uint16_t)asked->source.length},
                   .reply_limit = MIN(HL_WIRE_MAX_DATAGRAM, host->limits->max_request)};
    memcpy(from.key.name, &asked->source, asked->source.length);
    hl_wire_header *reply = frame_answer(host, asked->frame, &from, queued->arrived_us);
    /* Only before the reply has left is a copy sure not to be asking for a lost one. Reading may reuse an error's
     * frame. */
    if (now_us() - queued->arrived_us > RESEND_US) {
        reply = memcpy(kept_allocate(reply->bytes, 1), reply, reply->bytes);
        read_datagrams(inlet, READS_IN_A_TURN);
    }
    send_reply(inlet, &asked->source, reply, asked->session);
    if (*place_of(inlet, asked->frame) == asked)
        *place_of(inlet, asked->frame) = NULL;
}

static void apologise(const request *queued, hl_wire_status status, const char *text)
{
    const datagram *asked = (const datagram *)queued;
    error_frame reply;
    frame_write_error(asked->frame, status, text, &reply);
    reply.header.step = 0;
    send_reply((const datagrams *)queued->from, &asked->source, &reply.header, asked->session);
}

static bool check_length(const service *host, const hl_wire_header *frame, size_t bytes)
{
    if (frame->bytes != bytes)
        return REFUSE(HL_WIRE_MALFORMED, "the datagram has %zu bytes, and its header says %u", bytes, frame->bytes);
    return frame_check_size(host, frame);
}

static bool enqueue(datagrams *inlet, const hl_wire_header *frame, const hl_address *source, uint64_t session,
                    double time_us)
{
    datagram *asked = malloc(sizeof *asked + frame->bytes);
    if (!asked)
        return REFUSE(HL_WIRE_BUSY, "out of memory for a request");
    asked->base = (request){.from = &inlet->base, .arrived_us = time_us, .bytes = frame->bytes};
    asked->source = *source;
    asked->session = session;
    memcpy(asked->frame, frame, frame->bytes);
    *place_of(inlet, frame) = asked;
    loop_enqueue(&asked->base);
    return true;
}

static void refuse_stranger(const datagrams *inlet, const hl_wire_header *frame, const hl_address *source,
                            int64_t period)
{
    const service *host = inlet->base.loop->host;
    problem_set(frame->version == HL_WIRE_VERSION ? HL_WIRE_SESSION : HL_WIRE_MALFORMED, "unknown session");
    hl_wire_header *reply = frame_refuse(host, frame);
    reply->bytes = sizeof *reply;
    send_reply(inlet, source, reply, session_for(host, source, REACHABLE, period));
}

static void take(datagrams *inlet, const hl_wire_header *frame, size_t bytes, const hl_address *source)
{
    /* Answering noise, or a reply, could set two servers answering each other. */
    if (bytes < sizeof *frame || frame->magic != HL_WIRE_MAGIC || frame->kind >= HL_WIRE_REPLY)
        return;
    const service *host = inlet->base.loop->host;
    const double time_us = now_us();
    const int64_t period = (int64_t)(time_us / SESSION_PERIOD_US);
    const bool is_hello = frame->kind == HL_WIRE_HELLO;
    const standing needed = is_hello ? REACHABLE : TRUSTED;
    const uint64_t session = session_for(host, source, needed, period);
    if (frame->session != session && frame->session != session_for(host, source, needed, period - 1)) {
        refuse_stranger(inlet, frame, source, period);
        return;
    }
    const bool is_valid = frame_check_header(frame) && check_length(host, frame, bytes);
    if (is_valid && is_copy(inlet, frame))
        return;
    if (is_valid && is_hello) {
        hl_wire_header *reply = frame_greet(host, frame);
        send_reply(inlet, source, reply, reply->status ? session : session_for(host, source, TRUSTED, period));
    } else if (!is_valid || !loop_check_queue(&inlet->base, time_us) ||
               !enqueue(inlet, frame, source, session, time_us)) {
        send_reply(inlet, source, frame_refuse(host, frame), session);
    }
}

static void read_datagrams(datagrams *inlet, int most)
{
    static hl_wire_header shared[(64 << 10) / sizeof(hl_wire_header) + 1];
    for (int i = 0; i < most; i++) {
        hl_address source;
        source.length = sizeof source.v6;
        const ssize_t got = recvfrom(inlet->socket, shared, sizeof shared, 0, &source.any, &source.length);
        if (got < 0)
            return;
        take(inlet, shared, (size_t)got, &source);
    }
}

/* A lone request is served at once. Behind others, the socket is emptied, so that any refusals are prompt. */
static void poll_datagrams(client *base)
{
    const loop *events = base->loop;
    read_datagrams((datagrams *)base,
                   events->host->queued || events->last_call_us > SLOW_CALL_US ? READS_IN_A_TURN : 1);
}

static void on_readable(evutil_socket_t socket, short what, void *context)
{
    (void)socket, (void)what;
    poll_datagrams(context);
}

static void drop(client *base, bool explain)
{
    (void)explain;
    loop_remove(base);
    event_free(((datagrams *)base)->readable);
}

void datagrams_open(loop *events, int socket)
{
    static const client_kind kind = {.serve = serve, .apologise = apologise, .drop = drop, .poll = poll_datagrams};
    datagrams *inlet = loop_require(malloc(sizeof *inlet));
    *inlet = (datagrams){.base.kind = &kind,
                         .socket = socket,
                         .readable =
                             loop_require(event_new(events->base, socket, EV_READ | EV_PERSIST, on_readable, inlet))};
    loop_add(events, &inlet->base);
    loop_listen_to(&inlet->base, inlet->readable);
}
