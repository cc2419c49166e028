#include "listeners.h"

#include "address.h"
#include "failure.h"
#include "text.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BACKLOG = 4096, DATAGRAM_BUFFER_BYTES = 4 << 20 };

static const char *const names[] = {
    [TRANSPORT_HTTP] = "http", [TRANSPORT_TCP] = "tcp", [TRANSPORT_UDP] = "udp", [TRANSPORT_UNIX] = "unix"};

/* A server that was killed leaves its socket's file behind. */
static void remove_if_stale(const hl_address *address)
{
    struct stat about;
    if (lstat(address->local.sun_path, &about) != 0 || !S_ISSOCK(about.st_mode))
        return;
    const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (probe < 0)
        return;
    if (connect(probe, &address->any, address->length) != 0 && errno == ECONNREFUSED)
        unlink(address->local.sun_path);
    close(probe);
}

/* Accepted connections inherit these. */
static void set_options(const listener *made, const hl_address *address)
{
    if (made->transport == TRANSPORT_UDP) {
        setsockopt(made->socket, SOL_SOCKET, SO_RCVBUF, &(int){DATAGRAM_BUFFER_BYTES}, sizeof(int));
    } else if (made->transport != TRANSPORT_UNIX) {
        setsockopt(made->socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        setsockopt(made->socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
        hl_address_tune_tcp(address, made->socket);
    }
}

static const char *url_of(const listener *made, hl_address *address)
{
    if (made->path)
        return text_format("unix:%s", made->path);
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getsockname(made->socket, &address->any, &address->length);
    getnameinfo(&address->any, address->length, host, sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    return text_format(address->any.sa_family == AF_INET6 ? "%s://[%s]:%s" : "%s://%s:%s", names[made->transport], host,
                       port);
}

static bool open_one(const listen_place *where, bool may_be_public, listener *made)
{
    const bool is_unix = where->transport == TRANSPORT_UNIX, is_udp = where->transport == TRANSPORT_UDP;
    const char *scheme = text_format("%s://", names[where->transport]), *text = where->address;
    text += strncmp(text, scheme, strlen(scheme)) == 0 ? strlen(scheme) : 0;
    hl_address address = {0};
    const char *fault = is_unix ? hl_address_from_path(text, &address) : hl_address_from_host(text, &address);
    if (fault)
        return FAIL(STATUS_USAGE, "%s", fault);
    if (!may_be_public && !hl_address_is_local(&address))
        return FAIL(STATUS_USAGE, "other machines could reach this address; give a token in $HOTLOOP_TOKEN or "
                                  "--token-file, or pass --no-token");
    if (is_unix)
        remove_if_stale(&address);
    made->socket = socket(address.any.sa_family, (is_udp ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (made->socket >= 0)
        set_options(made, &address);
    if (made->socket < 0 || bind(made->socket, &address.any, address.length) != 0 ||
        (!is_udp && listen(made->socket, BACKLOG) != 0))
        return FAIL(STATUS_FAILED, "cannot listen: %s", strerror(errno));
    made->path = is_unix ? text : NULL;
    made->url = url_of(made, &address);
    return true;
}

bool listeners_open(const network_options *network, bool may_be_public, listeners *opened)
{
    static const listen_place usual = {TRANSPORT_HTTP, "127.0.0.1:8000"};
    const listen_place *first = network->place_count ? network->places : &usual;
    for (const listen_place *where = first; where == first || where < first + network->place_count; where++) {
        listener *made = &opened->all[opened->count++];
        *made = (listener){.transport = where->transport, .socket = -1};
        if (!open_one(where, may_be_public, made))
            return FAIL(failure_status(), "--%s %s: %s", names[where->transport], where->address, failure_message());
    }
    return true;
}

void listeners_close(listeners *held)
{
    for (const listener *each = held->all; each < held->all + held->count; each++) {
        if (each->socket >= 0)
            close(each->socket);
        if (each->path)
            unlink(each->path);
    }
    held->count = 0;
}
