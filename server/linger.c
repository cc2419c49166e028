#include "loop.h"

#include <stdlib.h>
#include <unistd.h>

enum { MOST_LINGERERS = 128 };

static const struct timeval LINGER_TIME = {.tv_sec = 1};

typedef struct lingerer {
    LIST_ENTRY(lingerer) link;
    loop *loop;
    struct event *readable;
    double until_us;
} lingerer;

static void let_go(lingerer *waiting)
{
    const int socket = event_get_fd(waiting->readable);
    event_free(waiting->readable);
    close(socket);
    waiting->loop->lingerer_count--;
    LIST_REMOVE(waiting, link);
    free(waiting);
}

static void discard(evutil_socket_t socket, short what, void *context)
{
    static char unwanted[256 << 10];
    lingerer *waiting = context;
    if (what & EV_TIMEOUT || recv(socket, unwanted, sizeof unwanted, 0) <= 0 || now_us() > waiting->until_us)
        let_go(waiting);
}

void linger(loop *events, int socket)
{
    shutdown(socket, SHUT_WR);
    lingerer *waiting = events->lingerer_count < MOST_LINGERERS ? malloc(sizeof *waiting) : NULL;
    struct event *readable = waiting ? event_new(events->base, socket, EV_READ | EV_PERSIST, discard, waiting) : NULL;
    if (!readable) {
        free(waiting);
        close(socket);
        return;
    }
    *waiting =
        (lingerer){.loop = events, .readable = readable, .until_us = now_us() + (double)LINGER_TIME.tv_sec * 1e6};
    LIST_INSERT_HEAD(&events->lingerers, waiting, link);
    events->lingerer_count++;
    event_add(readable, &LINGER_TIME);
}

void linger_no_more(loop *events)
{
    for (lingerer *waiting = LIST_FIRST(&events->lingerers), *next; waiting; waiting = next) {
        next = LIST_NEXT(waiting, link);
        let_go(waiting);
    }
}
