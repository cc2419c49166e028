/* Clients for the timed loop, and the rival server. All take a function whose last two parameters are one array in and
 * one out, of the same size. remote.py mirrors the struct. */
#include "hotloop.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { HTTP_HEAD_BYTES = 4096, POLLS_PER_YIELD = 1024 };

typedef struct bench_peer {
    int socket;
    size_t input, bytes; /* the input's position among the parameters, and its size */
    hl_client *client;
    bool sends_count; /* the function's first parameter is unbound */
    char *buffer;     /* for HTTP: the request's head, then room for the input and for a reply */
    size_t head_bytes;
    double *server_us; /* the server's own times for the latest `kept` calls */
    size_t kept, calls;
} bench_peer;

static bool send_all(int socket, const char *data, size_t bytes)
{
    for (ssize_t sent; bytes; data += sent, bytes -= (size_t)sent)
        if ((sent = send(socket, data, bytes, MSG_NOSIGNAL)) < 0)
            return false;
    return true;
}

/* In case the other side is waiting for this core. Hotloop's client and server do the same. */
static void yield_now_and_then(unsigned *polls)
{
    if (++*polls % POLLS_PER_YIELD == 0)
        sched_yield();
}

/* At least one byte, or 0 at the end. With MSG_DONTWAIT it polls. */
static size_t receive_some(int socket, char *into, size_t room, int flags)
{
    ssize_t got;
    for (unsigned polls = 0; (got = recv(socket, into, room, flags)) < 0 && errno == EAGAIN;)
        yield_now_and_then(&polls);
    return got < 0 ? 0 : (size_t)got;
}

static bool receive_all(int socket, char *into, size_t bytes, int flags)
{
    for (size_t got; bytes; into += got, bytes -= got)
        if (!(got = receive_some(socket, into, bytes, flags)))
            return false;
    return true;
}

HL_API int bench_call_hotloop(bench_peer *peer, void *const *args)
{
    const size_t count = peer->bytes / sizeof(float);
    const hl_arg all[] = {hl_uint(count), hl_array(HL_F32, args[peer->input], count),
                          hl_array(HL_F32, args[peer->input + 1], count)};
    hl_reply reply;
    const hl_status status =
        hl_client_call(peer->client, all + !peer->sends_count, 2 + peer->sends_count, NULL, &reply);
    peer->server_us[peer->calls++ % peer->kept] = reply.server_us;
    return status;
}

/* The bare bytes each way, with no header and no copy. */
HL_API int bench_call_bare(const bench_peer *peer, void *const *args)
{
    return !send_all(peer->socket, args[peer->input], peer->bytes) ||
           !receive_all(peer->socket, args[peer->input + 1], peer->bytes, MSG_DONTWAIT);
}

/* The output is the end of the reply's body. */
HL_API int bench_call_http(const bench_peer *peer, void *const *args)
{
    static const char success[] = "HTTP/1.1 200", length_name[] = "\nContent-Length:", head_end[] = "\r\n\r\n";
    char *reply = mempcpy(peer->buffer + peer->head_bytes, args[peer->input], peer->bytes), *body = NULL;
    if (!send_all(peer->socket, peer->buffer, peer->head_bytes + peer->bytes))
        return 1;
    const size_t room = HTTP_HEAD_BYTES + peer->bytes;
    size_t got = 0;
    while (!body) {
        const size_t more = receive_some(peer->socket, reply + got, room - got, MSG_DONTWAIT);
        if (!more)
            return 1;
        got += more;
        body = memmem(reply, got, head_end, strlen(head_end));
    }
    const char *length = memmem(reply, (size_t)(body - reply), length_name, strlen(length_name));
    if (!length || memcmp(reply, success, strlen(success)) != 0)
        return 1;
    const size_t total = (size_t)(body - reply) + strlen(head_end) + strtoul(length + strlen(length_name), NULL, 10);
    if (total > room || total < peer->bytes || got > total ||
        !receive_all(peer->socket, reply + got, total - got, MSG_DONTWAIT))
        return 1;
    memcpy(args[peer->input + 1], reply + total - peer->bytes, peer->bytes);
    return 0;
}

/* Blocks on one connected socket until it ends or gives an empty datagram, and calls the function on each input. */
HL_API int bench_serve_blocking(const bench_peer *peer, int (*call)(void *, void *const *), void *context,
                                void *const *args)
{
    while (receive_all(peer->socket, args[peer->input], peer->bytes, MSG_WAITALL))
        if (call(context, args) || !send_all(peer->socket, args[peer->input + 1], peer->bytes))
            return 1;
    return 0;
}

/* Polls one socket until it ends or gives an empty datagram, and sends back what it gets. */
HL_API void bench_serve_echo(int socket, bool is_datagram)
{
    static char data[64 << 10];
    for (unsigned polls = 0;;) {
        struct sockaddr_storage source;
        socklen_t length = sizeof source;
        struct sockaddr *address = is_datagram ? (struct sockaddr *)&source : NULL;
        const ssize_t got = recvfrom(socket, data, sizeof data, MSG_DONTWAIT, address, is_datagram ? &length : NULL);
        if (got == 0 || (got < 0 && errno != EAGAIN))
            return;
        if (got < 0) {
            yield_now_and_then(&polls);
            continue;
        }
        sendto(socket, data, (size_t)got, MSG_NOSIGNAL, address, is_datagram ? length : 0);
        polls = 0;
    }
}
