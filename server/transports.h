/* The ways in which requests reach the loop. */
#ifndef SERVER_TRANSPORTS_H
#define SERVER_TRANSPORTS_H

#include "loop.h"

#include <event2/http.h>
#include <event2/listener.h>

/* connection.c: the binary protocol over TCP and Unix sockets. `context` is the loop. */
void connection_accept(struct evconnlistener *listener, evutil_socket_t socket, struct sockaddr *address, int length,
                       void *context);

/* datagram.c: the same over UDP. */
void datagrams_open(loop *events, int socket);

/* http.c */
struct evhttp *http_open(loop *events);

#endif
