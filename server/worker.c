#include "worker.h"

#include "crash.h"
#include "transports.h"

#include <malloc.h>
#include <unistd.h>

/* Out of descriptors, most likely. The connection stays in the backlog, and libevent would log each try. */
static void ignore_accept_error(struct evconnlistener *acceptor, void *context)
{
    (void)acceptor, (void)context;
}

static void serve(service *host, bool is_stand_in, const listeners *sockets)
{
    /* Each request frees many small blocks and takes a large one, for which glibc would merge its fast bins. */
    mallopt(M_MXFAST, 0);
    static loop events;
    loop_open(host, is_stand_in, &events);
    crash_watch(&events);
    struct evhttp *http = http_open(&events);
    struct evconnlistener *acceptors[MAX_PLACES] = {0};
    for (size_t i = 0; i < sockets->count; i++) {
        const listener *each = &sockets->all[i];
        if (each->transport == TRANSPORT_UDP) {
            datagrams_open(&events, each->socket);
            continue;
        }
        struct evconnlistener *acceptor = loop_require(
            evconnlistener_new(events.base, connection_accept, &events, LEV_OPT_CLOSE_ON_EXEC, 0, each->socket));
        evconnlistener_set_error_cb(acceptor, ignore_accept_error);
        if (each->transport == TRANSPORT_HTTP)
            loop_require(evhttp_bind_listener(http, acceptor));
        else
            acceptors[i] = acceptor;
    }
    loop_run(&events);
    loop_drop_clients(&events);
    for (size_t i = 0; i < sockets->count; i++)
        if (acceptors[i])
            evconnlistener_free(acceptors[i]);
    evhttp_free(http);
    loop_close(&events);
}

static void take_over(void)
{
    sigset_t ready;
    sigemptyset(&ready);
    sigaddset(&ready, SIGNAL_READY);
    kill(getppid(), SIGNAL_READY);
    sigwait(&ready, &(int){0});
}

int worker_run(service *host, const options *parsed, const listeners *sockets)
{
    const bool loaded = service_load(host, parsed);
    if (loaded) {
        take_over();
        serve(host, false, sockets);
    } else {
        host->board->failure_status = failure_status();
        snprintf(host->board->failure, sizeof host->board->failure, "%s", failure_message());
    }
    /* A lost GPU may never finish what closing would wait for. */
    if (host->has_lost_device)
        _exit(STATUS_FAILED);
    service_close(host);
    return loaded ? STATUS_OK : STATUS_FAILED;
}

int stand_in_run(service *host, const char *reason, const listeners *sockets)
{
    host->unavailable = reason;
    serve(host, true, sockets);
    return STATUS_OK;
}
