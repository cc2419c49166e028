/* Clients for the timed loop, and the rival server. remote.py mirrors the structs. */
#include "base/clock.h"
#include "call.h"
#include "yield.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

enum { HTTP_FIRST_BYTES = 16 << 10 };

/* For a function whose last two parameters are one array in and one out, of the same size. */
typedef struct bench_peer {
    int socket;
    size_t input, bytes; /* the input's position among the parameters, and its size */
} bench_peer;

typedef struct bench_client {
    bench_checked call;
    double *server_us; /* the server's own times for the latest `kept` calls */
    size_t kept, calls;
} bench_client;

typedef struct bench_http {
    int socket;
    struct iovec *request, *outputs; /* the outputs are the end of the reply's body */
    size_t request_count, output_count;
    char *start_flag; /* where the request says "true " of starting a sequence, or NULL */
    char *reply;      /* receives what comes before the outputs; at least HTTP_FIRST_BYTES */
    size_t room;
    size_t reply_bytes; /* out */
} bench_http;

static bool send_all(int socket, const char *data, size_t bytes)
{
    for (ssize_t sent; bytes; data += sent, bytes -= (size_t)sent)
        if ((sent = send(socket, data, bytes, MSG_NOSIGNAL)) < 0)
            return false;
    return true;
}

/* In case the other side is waiting for this core. Hotloop's client and server do the same. `since` starts as 0. */
static void yield_now_and_then(int64_t *since)
{
    static bool shares_core;
    const int64_t now = hl_now_ns();
    *since = *since ? *since : now;
    if (shares_core || now - *since > HL_YIELD_AFTER_NS) {
        shares_core = hl_yield_to_peer();
        *since = 0;
    }
}

/* At least one byte, or 0 at the end. With MSG_DONTWAIT it polls. */
static size_t receive_some(int socket, char *into, size_t room, int flags)
{
    ssize_t got;
    for (int64_t since = 0; (got = recv(socket, into, room, flags)) < 0 && errno == EAGAIN;)
        yield_now_and_then(&since);
    return got < 0 ? 0 : (size_t)got;
}

static bool receive_all(int socket, char *into, size_t bytes, int flags)
{
    for (size_t got; bytes; into += got, bytes -= got)
        if (!(got = receive_some(socket, into, bytes, flags)))
            return false;
    return true;
}

HL_API int bench_call_hotloop(bench_client *client, void *const *unused)
{
    (void)unused;
    const bench_checked *call = &client->call;
    hl_reply reply;
    const hl_status status = hl_client_call(call->handle, call->args, call->count, call->result, &reply);
    client->server_us[client->calls++ % client->kept] = reply.server_us;
    return status;
}

/* The bare bytes each way, with no header and no copy. */
HL_API int bench_call_bare(const bench_peer *peer, void *const *args)
{
    return !send_all(peer->socket, args[peer->input], peer->bytes) ||
           !receive_all(peer->socket, args[peer->input + 1], peer->bytes, MSG_DONTWAIT);
}

static size_t total_bytes(const struct iovec *parts, size_t count)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += parts[i].iov_len;
    return total;
}

/* Gives the length of the whole reply, of which `reply_bytes` have come; or 0 if it is no success. */
static size_t receive_head(bench_http *http)
{
    static const char success[] = "HTTP/1.1 200", length_name[] = "\nContent-Length:", head_end[] = "\r\n\r\n";
    char *reply = http->reply, *end = NULL;
    for (http->reply_bytes = 0; !end; end = memmem(reply, http->reply_bytes, head_end, strlen(head_end))) {
        const size_t got = http->reply_bytes;
        http->reply_bytes += receive_some(http->socket, reply + got, HTTP_FIRST_BYTES - got, MSG_DONTWAIT);
        if (http->reply_bytes == got)
            return 0;
    }
    const char *length = memmem(reply, (size_t)(end - reply), length_name, strlen(length_name));
    if (!length || memcmp(reply, success, strlen(success)) != 0)
        return 0;
    return (size_t)(end - reply) + strlen(head_end) + strtoul(length + strlen(length_name), NULL, 10);
}

HL_API int bench_call_http(bench_http *http, void *const *unused)
{
    static const char not_again[] = {'f', 'a', 'l', 's', 'e'};
    (void)unused;
    const struct msghdr request = {.msg_iov = http->request, .msg_iovlen = http->request_count};
    if (sendmsg(http->socket, &request, MSG_NOSIGNAL) != (ssize_t)total_bytes(http->request, http->request_count))
        return 1;
    if (http->start_flag)
        memcpy(http->start_flag, not_again, sizeof not_again);

    const size_t total = receive_head(http), got = http->reply_bytes;
    size_t at = total - total_bytes(http->outputs, http->output_count);
    if (!total || at > http->room || got > total ||
        (at > got && !receive_all(http->socket, http->reply + got, at - got, MSG_DONTWAIT)))
        return 1;
    http->reply_bytes = at;
    for (const struct iovec *output = http->outputs; output < http->outputs + http->output_count; output++) {
        const size_t held = at < got ? MIN(got - at, output->iov_len) : 0;
        memcpy(output->iov_base, http->reply + MIN(at, got), held);
        if (!receive_all(http->socket, (char *)output->iov_base + held, output->iov_len - held, MSG_DONTWAIT))
            return 1;
        at += output->iov_len;
    }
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
    for (int64_t since = 0;;) {
        struct sockaddr_storage source;
        socklen_t length = sizeof source;
        struct sockaddr *address = is_datagram ? (struct sockaddr *)&source : NULL;
        const ssize_t got = recvfrom(socket, data, sizeof data, MSG_DONTWAIT, address, is_datagram ? &length : NULL);
        if (got == 0 || (got < 0 && errno != EAGAIN))
            return;
        if (got < 0) {
            yield_now_and_then(&since);
            continue;
        }
        sendto(socket, data, (size_t)got, MSG_NOSIGNAL, address, is_datagram ? length : 0);
        since = 0;
    }
}
