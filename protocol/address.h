/* Addresses as users write them, for listening and for connecting. */
#ifndef HL_PROTOCOL_ADDRESS_H
#define HL_PROTOCOL_ADDRESS_H

#include <netdb.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

typedef struct hl_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    };
    socklen_t length;
} hl_address;

static inline bool hl_address_is_local(const hl_address *address)
{
    if (address->any.sa_family == AF_INET)
        return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return address->any.sa_family == AF_UNIX || IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

/* Before connecting or listening. Loopback is never congested, so it takes the congestion control that costs least. */
static inline void hl_address_tune_tcp(const hl_address *address, int socket)
{
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (hl_address_is_local(address))
        setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno");
}

/* Both return NULL, or what is wrong with the text. */

static inline const char *hl_address_from_path(const char *path, hl_address *address)
{
    *address = (hl_address){.local.sun_family = AF_UNIX, .length = sizeof address->local};
    if (!*path || strlen(path) >= sizeof address->local.sun_path)
        return "the path of a Unix socket must have 1 to 107 bytes";
    strcpy(address->local.sun_path, path);
    return NULL;
}

/* "HOST:PORT" or "[IPV6]:PORT"; without a host it is loopback. A name stands for its IPv4 address if it has one. */
static inline const char *hl_address_from_host(const char *text, hl_address *address)
{
    const char *colon = strrchr(text, ':'), *digits = colon ? colon + 1 : text;
    if (!*digits || digits[strspn(digits, "0123456789")] || strtoul(digits, NULL, 10) > 65535)
        return "give HOST:PORT, with a port from 0 to 65535";
    const int length = colon ? (int)(colon - text) : 0, bracket = length > 2 && *text == '[' && colon[-1] == ']';
    char host[NI_MAXHOST] = "127.0.0.1";
    if (length)
        snprintf(host, sizeof host, "%.*s", length - 2 * bracket, text + bracket);

    struct addrinfo *found;
    const int error = getaddrinfo(host, digits, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (error)
        return gai_strerror(error);
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    *address = (hl_address){.length = chosen->ai_addrlen};
    memcpy(address, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    return NULL;
}

#endif
