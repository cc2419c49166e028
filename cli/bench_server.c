/* hotloop bench --server: drives a running server, and checks every answer against the reference. */
#include "bench_server.h"

#include "bench_draws.h"
#include "compare.h"
#include "failure.h"
#include "text.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { EVENTS = 64, SENDS_IN_A_TURN = 16 };

static const double PATIENCE_US = 10e6;    /* for the next reply, after the last request */
static const double UDP_PATIENCE_US = 1e6; /* where replies may be lost */
static const double SLEEP_ABOVE_US = 2e3;
static const double YIELD_AFTER_US = 100; /* the server may be waiting for this core */

typedef struct connection {
    hl_client *client;
    uint64_t first_id;
    size_t sent, answered;
    double due_us; /* of its one request, when there is no rate */
} connection;

/* With a rate, request i is due after i periods, and goes on connection i % count. */
typedef struct driver {
    const job *task;
    draws draws;
    connection *connections;
    size_t count;
    int poller;
    double start_us, period_us, end_us, heard_us;
    server_figures figures;
} driver;

static const draw *draw_of(const driver *run, const connection *line, size_t number)
{
    return &run->draws.all[((size_t)(line - run->connections) + number) % run->draws.count];
}

static bool send_next(driver *run, connection *line)
{
    uint64_t id;
    if (!succeeded(hl_client_send(line->client, draw_of(run, line, line->sent)->args, run->task->arg_count, &id)))
        return false;
    line->first_id = line->sent++ ? line->first_id : id;
    run->figures.sent++;
    return true;
}

static bool take_reply(driver *run, connection *line, hl_status status, const hl_reply *reply)
{
    server_figures *figures = &run->figures;
    const size_t number = reply->id - line->first_id, index = number * run->count + (size_t)(line - run->connections);
    run->heard_us = now_us();
    if (status == HL_ERROR_REFUSED || status == HL_ERROR_STREAM) {
        figures->refused++;
        return true;
    }
    if (!succeeded(status))
        return false;
    const bool is_known = !run->draws.has_state || !line->answered;
    const char *difference = is_known ? draws_compare(&run->draws, draw_of(run, line, number), reply) : NULL;
    if (difference)
        return FAIL(STATUS_FAILED,
                    "an answer differs from the reference: %s; was the server given the same bound arguments?",
                    difference);
    line->answered++;
    figures->checked += is_known;
    figures->latency.route = reply->route;
    const double due_us = run->period_us ? run->start_us + (double)index * run->period_us : line->due_us;
    return bench_add_sample(&figures->latency, run->heard_us - due_us) &&
           bench_add_sample(&figures->inside, reply->server_us);
}

static bool receive_all(driver *run, connection *line)
{
    for (;;) {
        hl_reply reply;
        const hl_status status = hl_client_receive(line->client, 0, &reply);
        if (!reply.id)
            return succeeded(status);
        if (!take_reply(run, line, status, &reply))
            return false;
        if (!run->period_us)
            return (line->due_us = now_us()) >= run->end_us || send_next(run, line);
    }
}

/* A lone socket is read directly, as being watched by epoll would slow its sender. */
static bool receive_any(driver *run, double idle_us)
{
    const int sleep_ms = idle_us > SLEEP_ABOVE_US;
    if (run->count == 1) {
        if (sleep_ms)
            poll(&(struct pollfd){hl_client_socket(run->connections->client), POLLIN, 0}, 1, sleep_ms);
        return receive_all(run, run->connections);
    }
    struct epoll_event events[EVENTS];
    const int ready = epoll_wait(run->poller, events, EVENTS, sleep_ms);
    for (int i = 0; i < ready; i++)
        if (!receive_all(run, events[i].data.ptr))
            return false;
    return true;
}

static bool drive(driver *run)
{
    const options *parsed = run->task->options;
    const double patience_us = strncmp(parsed->network->server, "udp:", 4) == 0 ? UDP_PATIENCE_US : PATIENCE_US;
    const double total = ceil(parsed->seconds * parsed->rate_hz);
    server_figures *figures = &run->figures;
    run->period_us = parsed->rate_hz > 0 ? 1e6 / parsed->rate_hz : 0;
    run->heard_us = run->start_us = now_us();
    run->end_us = run->start_us + parsed->seconds * 1e6;
    for (connection *line = run->connections; !run->period_us && line < run->connections + run->count; line++)
        if (line->due_us = now_us(), !send_next(run, line))
            return false;
    double sent_us = run->start_us;
    for (;;) {
        const double now = now_us();
        double due_us = run->start_us + (double)figures->sent * run->period_us;
        for (int i = 0; i < SENDS_IN_A_TURN && (double)figures->sent < total && due_us <= now;
             i++, due_us += run->period_us) {
            connection *line = &run->connections[figures->sent % run->count];
            if (!send_next(run, line))
                return false;
            sent_us = now;
        }
        const bool is_sending = (double)figures->sent < total;
        const bool is_waiting = figures->latency.count + figures->refused < figures->sent;
        if (!is_sending && (!is_waiting || now - fmax(run->heard_us, sent_us) > patience_us))
            break;
        const double quiet_us = now - fmax(run->heard_us, sent_us);
        if (is_waiting && quiet_us > YIELD_AFTER_US)
            sched_yield();
        if (!receive_any(run, fmin(is_sending ? due_us - now : INFINITY, is_waiting ? quiet_us : INFINITY)))
            return false;
    }
    figures->seconds = (run->heard_us - run->start_us) / 1e6;
    figures->sending_seconds = (sent_us + run->period_us - run->start_us) / 1e6;
    return true;
}

static bool connect_all(driver *run)
{
    const network_options *network = run->task->options->network;
    const size_t wanted = network->connections ? network->connections : 1;
    hl_client_options settings = {0};
    if (!network_read_token(network, &settings.token))
        return false;
    if (network_make_room(wanted) < wanted)
        return FAIL(STATUS_FAILED, "--connections: the limit on open files (ulimit -n) leaves no room for %zu", wanted);
    run->connections = kept_allocate(wanted, sizeof *run->connections);
    run->poller = epoll_create1(EPOLL_CLOEXEC);
    while (run->count < wanted) {
        connection *line = &run->connections[run->count++];
        if (!succeeded(hl_client_open(network->server, run->task->function->name, &settings, &line->client)))
            return false;
        struct epoll_event readable = {.events = EPOLLIN, .data.ptr = line};
        if (wanted > 1 && epoll_ctl(run->poller, EPOLL_CTL_ADD, hl_client_socket(line->client), &readable) != 0)
            return FAIL(STATUS_FAILED, "cannot watch a connection: %s", strerror(errno));
    }
    run->figures.connections = run->count;
    return true;
}

static void release(driver *run)
{
    for (size_t i = 0; i < run->count; i++)
        hl_client_close(run->connections[i].client);
    draws_free(&run->draws);
    if (run->poller >= 0)
        close(run->poller);
    free(run->figures.latency.samples);
    free(run->figures.inside.samples);
}

bool bench_server(job *task, FILE *out, json_t *json)
{
    bench contest;
    driver run = {.task = task, .draws.contest = &contest, .poller = -1};
    const bool ok = bench_open(task, 0, &contest) && connect_all(&run) && draws_compute(&run.draws) && drive(&run);
    server_figures *figures = &run.figures;
    if (ok && figures->latency.count) {
        sort_doubles(figures->latency.samples, figures->latency.count);
        sort_doubles(figures->inside.samples, figures->inside.count);
    }
    if (ok && json)
        server_figures_describe(task, figures, json);
    else if (ok)
        server_figures_print(task, figures, out);
    release(&run);
    bench_close(&contest);
    return ok && (figures->latency.count || FAIL(STATUS_FAILED, "the server answered no request"));
}
