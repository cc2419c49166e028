#include "loop.h"

#include "problem.h"
#include "yield.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { RUN_OF_A_FAVOURITE = 4, DIRECT_READS = 16 };

static const double SLICE_US = 200;     /* of serving, between two looks at the sockets */
static const double BATCH_US = 10;      /* calls shorter than this share their system calls */
static const double TURN_US = 1e3;      /* of serving one client, before the others go ahead */
static const double STALL_US = 1e5;     /* a call this long stops loop_clock() */
static const double LAST_CALL_US = 1e5; /* after SIGTERM, for requests that were already on their way */
static const struct timeval SWEEP_PERIOD = {.tv_usec = 250000}, STOPPING_SWEEP_PERIOD = {.tv_usec = 10000};

void *loop_require(void *allocated)
{
    if (allocated)
        return allocated;
    fputs("hotloop: out of memory or file descriptors\n", stderr);
    _exit(EXIT_FAILURE);
}

static double transfer_limit_us(const loop *events)
{
    return fmax(events->host->limits->deadline_seconds, 1) * 1e6;
}

static void keep_sweeping(loop *events)
{
    if (!evtimer_pending(events->sweeper, NULL))
        evtimer_add(events->sweeper, events->stop_at ? &STOPPING_SWEEP_PERIOD : &SWEEP_PERIOD);
}

/* ---- Clients ---- */

/* A socket that epoll does not watch is quicker to send to. */
static void set_favourite(loop *events, client *peer)
{
    if (events->favourite)
        event_add(events->favourite->readable, NULL);
    events->favourite = peer;
    if (peer)
        event_del(peer->readable);
}

void loop_listen_to(client *peer, struct event *readable)
{
    if (peer->loop->favourite == peer)
        set_favourite(peer->loop, NULL);
    if (peer->readable)
        event_del(peer->readable);
    peer->readable = readable;
    if (readable)
        event_add(readable, NULL);
}

bool loop_add(loop *events, client *peer)
{
    service *host = events->host;
    peer->loop = events;
    peer->active_at = loop_clock(events, now_us());
    LIST_INSERT_HEAD(&events->clients, peer, link);
    host->connections += peer->is_connection;
    keep_sweeping(events);
    if (host->connections <= host->limits->connections)
        return true;
    events->was_crowded = true;
    return REFUSE(HL_WIRE_BUSY, "the server has its limit of %" PRIu64 " connections (--connections)",
                  host->limits->connections);
}

void loop_remove(client *peer)
{
    loop *events = peer->loop;
    loop_listen_to(peer, NULL);
    streams_close_owned(&events->host->streams, &peer->streams);
    events->host->connections -= peer->is_connection;
    peer->is_closed = true;
    LIST_REMOVE(peer, link);
    LIST_INSERT_HEAD(&events->closed, peer, link);
    if (events->last_sender == peer)
        events->last_sender = NULL;
}

static void free_closed(loop *events)
{
    for (client *peer = LIST_FIRST(&events->closed), *next; peer; peer = next) {
        next = LIST_NEXT(peer, link);
        if (!peer->queued) {
            LIST_REMOVE(peer, link);
            free(peer);
        }
    }
}

static void sweep_client(client *peer, double clock, bool make_room)
{
    const double limit_us = transfer_limit_us(peer->loop);
    if (peer->sending_since) {
        if (clock - peer->sending_since > limit_us)
            peer->kind->drop(peer, false);
    } else if (peer->queued) {
        return;
    } else if (peer->receiving_since && clock - peer->receiving_since > limit_us) {
        problem_set(HL_WIRE_TOO_SLOW, "the request did not arrive whole within %s", text_duration(limit_us));
        peer->kind->drop(peer, true);
    } else if (make_room && !peer->receiving_since && !peer->streams && clock - peer->active_at > limit_us) {
        peer->kind->drop(peer, false);
    }
}

static void sweep(evutil_socket_t unused, short what, void *context)
{
    (void)unused, (void)what;
    loop *events = context;
    service *host = events->host;
    const double now = now_us();
    for (client *peer = LIST_FIRST(&events->clients), *next; peer; peer = next) {
        next = LIST_NEXT(peer, link);
        if (peer->is_connection)
            sweep_client(peer, loop_clock(events, now), events->was_crowded);
    }
    events->was_crowded = false;
    /* A request that is waiting may be for any stream, but one that has waited past the deadline will not run. */
    const double idle_seconds = host->limits->stream_idle_seconds + (host->queued ? host->limits->deadline_seconds : 0);
    streams_close_unused_since(&host->streams, now - idle_seconds * 1e6);
    if (host->connections || host->streams.count || events->stop_at)
        keep_sweeping(events);
}

/* ---- The queue ---- */

/* A client may take only as much of the queue as it leaves for the others. */
bool loop_check_queue(const client *peer, double time_us)
{
    const loop *events = peer->loop;
    const service *host = events->host;
    const double began_at = peer->receiving_since ? peer->receiving_since : loop_clock(events, time_us);
    if (host->unavailable && (events->is_stand_in || host->has_lost_device || began_at > events->stop_at))
        return service_check_available(host);
    return host->queued + peer->queued < host->limits->queue ||
           REFUSE(HL_WIRE_BUSY, "%zu requests are waiting, %zu of them this client's, and --queue is %" PRIu64,
                  host->queued, peer->queued, host->limits->queue);
}

void loop_enqueue(request *accepted)
{
    client *peer = accepted->from;
    loop *events = peer->loop;
    STAILQ_INSERT_TAIL(&events->queue, accepted, link);
    peer->queued++;
    peer->queued_bytes += accepted->bytes;
    peer->active_at = loop_clock(events, accepted->arrived_us);
    events->host->queued++;
    events->host->held_bytes += accepted->bytes;
    events->run_length = peer == events->last_sender ? events->run_length + 1 : 1;
    events->last_sender = peer;
}

bool loop_can_batch(const request *current)
{
    const loop *events = current->from->loop;
    const request *next = STAILQ_FIRST(&events->queue);
    return next && next->from == current->from && next->bytes == current->bytes && events->last_call_us < BATCH_US;
}

static void serve_first(loop *events)
{
    request *first = STAILQ_FIRST(&events->queue);
    STAILQ_REMOVE_HEAD(&events->queue, link);
    events->host->queued--;
    first->from->queued--;
    first->from->queued_bytes -= first->bytes;
    events->serving = first;
    first->from->kind->serve(first);
    events->serving = NULL;
    events->host->held_bytes -= first->bytes;
    free(first);
}

static void send_to_back(loop *events, const client *peer)
{
    STAILQ_HEAD(, request) all = STAILQ_HEAD_INITIALIZER(all), own = STAILQ_HEAD_INITIALIZER(own);
    STAILQ_CONCAT(&all, &events->queue);
    for (request *each = STAILQ_FIRST(&all), *next; each; each = next) {
        next = STAILQ_NEXT(each, link);
        if (each->from == peer)
            STAILQ_INSERT_TAIL(&own, each, link);
        else
            STAILQ_INSERT_TAIL(&events->queue, each, link);
    }
    STAILQ_CONCAT(&events->queue, &own);
}

static void charge_turn(loop *events, const client *peer)
{
    events->turn_us += events->last_call_us;
    const bool is_over = events->turn_us > TURN_US;
    if (is_over && peer->queued)
        send_to_back(events, peer);
    if (is_over || STAILQ_EMPTY(&events->queue) || STAILQ_FIRST(&events->queue)->from != peer)
        events->turn_us = 0;
}

static void serve_a_slice(loop *events, const void *mark)
{
    const double start = now_us();
    double now = start;
    do {
        const double before = now;
        const client *peer = STAILQ_FIRST(&events->queue)->from;
        serve_first(events);
        kept_release_since(mark);
        now = now_us();
        events->last_call_us = now - before;
        charge_turn(events, peer);
        if (events->last_call_us > STALL_US)
            events->stalled_us += events->last_call_us;
    } while (!STAILQ_EMPTY(&events->queue) && now - start < SLICE_US);
    events->traffic_at_us = now;
    events->served_at = loop_clock(events, now);
    if (events->host->streams.count)
        keep_sweeping(events);
}

/* ---- Waiting ---- */

static void choose_favourite(loop *events, bool spinning)
{
    client *peer = spinning && events->run_length >= RUN_OF_A_FAVOURITE ? events->last_sender : NULL;
    if (peer && !peer->readable)
        peer = NULL;
    if (peer != events->favourite)
        set_favourite(events, peer);
}

/* A large body takes many reads, so it gets as much time as the last call had. */
static void catch_up(loop *events, double start)
{
    while (events->has_more_to_read && now_us() - start < events->last_call_us) {
        events->has_more_to_read = false;
        event_base_loop(events->base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
    }
}

static void look_at_sockets(loop *events)
{
    const double now = now_us(), quiet_us = now - events->traffic_at_us;
    const bool is_idle = STAILQ_EMPTY(&events->queue);
    const bool spinning = !is_idle || quiet_us < events->host->limits->spin_seconds * 1e6;
    choose_favourite(events, spinning);
    const bool is_time_to_yield = MIN(quiet_us, now - events->yielded_at_us) * 1e3 > HL_YIELD_AFTER_NS;
    if (spinning && is_idle && (events->shares_core || is_time_to_yield)) {
        events->yielded_at_us = now;
        events->shares_core = hl_yield_to_peer();
    }
    events->has_more_to_read = false;
    event_base_loop(events->base, EVLOOP_ONCE | (spinning ? EVLOOP_NONBLOCK : 0));
    if (!STAILQ_EMPTY(&events->queue))
        catch_up(events, now);
    for (int i = 0; events->favourite && (i == 0 || (i < DIRECT_READS && STAILQ_EMPTY(&events->queue))); i++)
        events->favourite->kind->poll(events->favourite);
}

static void begin_to_stop(loop *events)
{
    if (events->stop_at)
        return;
    events->stop_at = loop_clock(events, now_us()) + LAST_CALL_US;
    if (!events->host->unavailable)
        events->host->unavailable = "the server is stopping";
    evtimer_add(events->sweeper, &STOPPING_SWEEP_PERIOD);
}

static void on_signal(evutil_socket_t descriptor, short what, void *context)
{
    (void)what;
    struct signalfd_siginfo received;
    if (read(descriptor, &received, sizeof received) > 0)
        begin_to_stop(context);
}

static bool is_done(const loop *events)
{
    if (!events->stop_at || events->host->queued)
        return false;
    const double clock = loop_clock(events, now_us());
    if (events->is_stand_in)
        return !events->host->connections || clock > events->stop_at;
    if (clock > fmax(events->stop_at, events->served_at) + transfer_limit_us(events))
        return true;
    for (const client *peer = LIST_FIRST(&events->clients); peer; peer = LIST_NEXT(peer, link))
        if (peer->sending_since || (peer->receiving_since && peer->receiving_since <= events->stop_at))
            return false;
    return clock > events->stop_at;
}

void loop_run(loop *events)
{
    const void *mark = kept_mark();
    while (!is_done(events)) {
        look_at_sockets(events);
        if (!STAILQ_EMPTY(&events->queue))
            serve_a_slice(events, mark);
        if (events->host->has_lost_device)
            begin_to_stop(events);
        kept_release_since(mark);
        free_closed(events);
    }
}

void loop_open(service *host, bool is_stand_in, loop *opened)
{
    *opened = (loop){
        .host = host, .base = loop_require(event_base_new()), .is_stand_in = is_stand_in, .traffic_at_us = -INFINITY};
    STAILQ_INIT(&opened->queue);
    sigset_t stopping;
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGTERM);
    sigaddset(&stopping, SIGINT);
    const int signals = signalfd(-1, &stopping, SFD_NONBLOCK | SFD_CLOEXEC);
    opened->sweeper = loop_require(evtimer_new(opened->base, sweep, opened));
    opened->signals =
        loop_require(signals < 0 ? NULL : event_new(opened->base, signals, EV_READ | EV_PERSIST, on_signal, opened));
    event_add(opened->signals, NULL);
}

void loop_drop_clients(loop *events)
{
    while (!LIST_EMPTY(&events->clients))
        LIST_FIRST(&events->clients)->kind->drop(LIST_FIRST(&events->clients), false);
    free_closed(events);
    linger_no_more(events);
}

void loop_close(loop *events)
{
    event_free(events->sweeper);
    event_free(events->signals);
    event_base_free(events->base);
}
