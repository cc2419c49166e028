/* A client's socket: frames go out and come in, and no wait outlasts its deadline. */
#ifndef HL_CLIENT_LINK_H
#define HL_CLIENT_LINK_H

#include "address.h"
#include "wire.h"

typedef struct hl_bytes {
    char *data;
    size_t capacity;
} hl_bytes;

typedef struct hl_link {
    char *name;
    hl_address address;
    bool is_datagram, spins;
    bool shares_core; /* with the server, as far as the last yield showed */
    int socket;       /* -1 while disconnected */
    hl_bytes out, in;
    size_t taken, received; /* offsets in `in` */
} hl_link;

/* hl_link_close follows, whether or not it succeeds. */
hl_status hl_link_open(const char *address, bool spins, hl_link *link);
void hl_link_close(hl_link *link);

/* A failure of these three leaves the link disconnected. */
hl_status hl_link_connect(hl_link *link, int64_t deadline_ns);
hl_status hl_link_send(hl_link *link, int64_t deadline_ns); /* the frame in `out` */

/* `frame` lasts until the link is next used. It is NULL if none came in time. */
hl_status hl_link_receive(hl_link *link, int64_t deadline_ns, hl_wire_header **frame);

void hl_link_disconnect(hl_link *link);

/* Keeps the first `kept` bytes. */
hl_status hl_bytes_reserve(hl_bytes *bytes, size_t capacity, size_t kept);

#endif
