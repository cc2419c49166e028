/* The options of `serve`, and of `bench --server`. */
#ifndef CLI_NETWORK_OPTIONS_H
#define CLI_NETWORK_OPTIONS_H

#include "hotloop.h"

enum { MAX_PLACES = 16 };

typedef enum transport { TRANSPORT_HTTP, TRANSPORT_TCP, TRANSPORT_UDP, TRANSPORT_UNIX } transport;

typedef struct listen_place {
    transport transport;
    const char *address;
} listen_place;

typedef struct network_options {
    listen_place places[MAX_PLACES]; /* to listen on */
    size_t place_count;
    const char *server, *token_file;
    bool no_token, no_interrupt;
    uint64_t connections; /* 0 if not given */
    uint64_t max_request, max_local, queue, streams;
    double deadline_seconds, stream_idle_seconds, spin_seconds;
} network_options;

network_options *network_defaults(void);
bool network_add_place(network_options *network, transport kind, const char *address);

/* From the file, or else from $HOTLOOP_TOKEN; NULL if there is none. */
bool network_read_token(const network_options *network, const char **token);

/* Raises the limit on open files, and returns how many of the `wanted` connections then fit. */
size_t network_make_room(size_t wanted);

#endif
