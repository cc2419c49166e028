/* The sockets that the server listens on. The supervisor holds them, so they stay open while a worker restarts. */
#ifndef SERVER_LISTENERS_H
#define SERVER_LISTENERS_H

#include "network_options.h"

typedef struct listener {
    transport transport;
    int socket;
    const char *url;  /* with the port that was taken */
    const char *path; /* of a Unix socket, which is removed at the end */
} listener;

typedef struct listeners {
    listener all[MAX_PLACES];
    size_t count;
} listeners;

/* listeners_close follows, whether or not it succeeds. */
bool listeners_open(const network_options *network, bool may_be_public, listeners *opened);
void listeners_close(listeners *held);

#endif
