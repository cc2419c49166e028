#include "client/link.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "yield.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

enum { READ_BYTES = 64 << 10, SLEEP_AFTER_NS = 2000000, NS_PER_SECOND = 1000000000 };

hl_status hl_bytes_reserve(hl_bytes *bytes, size_t capacity, size_t kept)
{
    if (capacity <= bytes->capacity)
        return HL_OK;
    capacity = MAX(capacity, 2 * bytes->capacity);
    char *data = hl_memory_alloc(capacity);
    if (!data)
        return HL_ERROR_MEMORY;
    if (kept)
        memcpy(data, bytes->data, kept);
    free(bytes->data);
    *bytes = (hl_bytes){data, capacity};
    return HL_OK;
}

static const char *after(const char *prefix, const char *text)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

hl_status hl_link_open(const char *address, bool spins, hl_link *link)
{
    const char *tcp = after("tcp://", address), *udp = after("udp://", address), *path = after("unix:", address);
    *link = (hl_link){.name = strdup(address), .is_datagram = udp, .spins = spins, .socket = -1};
    if (!link->name)
        return hl_fail(HL_ERROR_MEMORY, "out of memory for an address");
    const char *fault = path         ? hl_address_from_path(path, &link->address)
                        : tcp || udp ? hl_address_from_host(tcp ? tcp : udp, &link->address)
                                     : "give tcp://HOST:PORT, udp://HOST:PORT or unix:PATH";
    return fault ? hl_fail(HL_ERROR_USAGE, "'%s' is not an address: %s", address, fault) : HL_OK;
}

void hl_link_disconnect(hl_link *link)
{
    if (link->socket >= 0)
        close(link->socket);
    link->socket = -1;
    link->taken = link->received = 0;
}

void hl_link_close(hl_link *link)
{
    hl_link_disconnect(link);
    free(link->name);
    free(link->out.data);
    free(link->in.data);
}

static hl_status broken(hl_link *link, const char *doing, const char *cause)
{
    hl_link_disconnect(link);
    return hl_fail(HL_ERROR_NETWORK, "cannot %s %s: %s", doing, link->name, cause);
}

/* False once the deadline has passed. */
static bool sleep_until_ready(const hl_link *link, short events, int64_t deadline_ns)
{
    for (int64_t left; (left = deadline_ns - hl_now_ns()) > 0;)
        if (ppoll(&(struct pollfd){link->socket, events, 0}, 1,
                  &(struct timespec){left / NS_PER_SECOND, left % NS_PER_SECOND}, NULL) > 0)
            return true;
    return false;
}

hl_status hl_link_connect(hl_link *link, int64_t deadline_ns)
{
    const int family = link->address.any.sa_family;
    link->socket = socket(family, (link->is_datagram ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (link->socket >= 0 && family != AF_UNIX && !link->is_datagram)
        hl_address_tune_tcp(&link->address, link->socket);
    int error = link->socket < 0 || connect(link->socket, &link->address.any, link->address.length) != 0 ? errno : 0;
    if (error == EINPROGRESS) {
        error = ETIMEDOUT;
        if (sleep_until_ready(link, POLLOUT, deadline_ns))
            getsockopt(link->socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    }
    if (error)
        return broken(link, "connect to", strerror(error));
    return HL_OK;
}

/* As recv(), after what is in `in` already. */
static ssize_t read_some(hl_link *link)
{
    if (link->taken) {
        memmove(link->in.data, link->in.data + link->taken, link->received - link->taken);
        link->received -= link->taken;
        link->taken = 0;
    }
    if (hl_bytes_reserve(&link->in, link->received + READ_BYTES, link->received) != HL_OK) {
        errno = ENOMEM;
        return -1;
    }
    const ssize_t got = recv(link->socket, link->in.data + link->received, link->in.capacity - link->received, 0);
    link->received += got > 0 ? (size_t)got : 0;
    return got;
}

hl_status hl_link_send(hl_link *link, int64_t deadline_ns)
{
    const size_t bytes = ((const hl_wire_header *)link->out.data)->bytes;
    for (size_t sent = 0; sent < bytes;) {
        const ssize_t count = send(link->socket, link->out.data + sent, bytes - sent, MSG_NOSIGNAL);
        if (count >= 0) {
            sent += (size_t)count;
            continue;
        }
        /* The server has hung up. If it said why, that is the next frame to be received. */
        if (errno == EPIPE || errno == ECONNRESET)
            return HL_OK;
        if (errno != EAGAIN)
            return broken(link, "send to", strerror(errno));
        /* A server stops reading while its replies are not being read. */
        if (!sleep_until_ready(link, link->is_datagram ? POLLOUT : POLLOUT | POLLIN, deadline_ns))
            return broken(link, "send to", strerror(ETIMEDOUT));
        if (!link->is_datagram && read_some(link) == 0)
            return HL_OK;
    }
    return HL_OK;
}

static hl_status take_frame(hl_link *link, hl_wire_header **frame)
{
    const size_t held = link->received - link->taken;
    if (held < sizeof **frame)
        return HL_OK;
    hl_wire_header *header = (hl_wire_header *)(link->in.data + link->taken);
    if (header->magic != HL_WIRE_MAGIC || header->version != HL_WIRE_VERSION || header->kind != HL_WIRE_REPLY ||
        !hl_wire_length_is_valid(header) || header->bytes > HL_WIRE_MAX_FRAME || header->status >= HL_WIRE_STATUS_COUNT)
        return broken(link, "understand", "it does not speak version 1 of the binary protocol; is that its HTTP port?");
    if (held >= header->bytes) {
        link->taken += header->bytes;
        *frame = header;
    }
    return HL_OK;
}

hl_status hl_link_receive(hl_link *link, int64_t deadline_ns, hl_wire_header **frame)
{
    *frame = NULL;
    for (int64_t since = 0;;) {
        HL_TRY(take_frame(link, frame));
        if (*frame)
            return HL_OK;
        if (link->is_datagram)
            link->taken = link->received = 0;
        const ssize_t got = read_some(link);
        if (got > 0)
            continue;
        if (got == 0 && !link->is_datagram)
            return broken(link, "receive from", "the server closed the connection");
        if (got < 0 && errno != EAGAIN)
            return broken(link, "receive from", strerror(errno));
        const int64_t now = hl_now_ns();
        since = since ? since : now;
        if (now >= deadline_ns)
            return HL_OK;
        if (!link->spins || now - since > SLEEP_AFTER_NS)
            sleep_until_ready(link, POLLIN, deadline_ns);
        else if (link->shares_core || now - since > HL_YIELD_AFTER_NS)
            link->shares_core = hl_yield_to_peer();
    }
}
