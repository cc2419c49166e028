/* The frames of the binary protocol, for both of its ends. docs/serving.md is the specification. */
#ifndef HL_PROTOCOL_WIRE_H
#define HL_PROTOCOL_WIRE_H

#include "hotloop.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "frames are read and written in place");
_Static_assert(HL_F32 == 10 && HL_STRUCT == 14 && HL_INOUT == 3 && HL_ROUTE_GPU_SERIAL == 8,
               "types, directions and routes go on the wire by number");

enum {
    HL_WIRE_MAGIC = 'H' | 'L' << 8,
    HL_WIRE_VERSION = 1,
    HL_WIRE_ALIGNMENT = 16,
    HL_WIRE_MAX_DATAGRAM = 65504,
    HL_WIRE_MAX_FRAME = 1 << 30,
    HL_WIRE_MAX_TOKEN = 1024,
};

typedef enum hl_wire_kind { HL_WIRE_HELLO = 1, HL_WIRE_CALL, HL_WIRE_END, HL_WIRE_REPLY = 128 } hl_wire_kind;

/* In the order of their numbers: the name in metrics, the client's status, and the HTTP status. */
#define HL_WIRE_STATUS_TABLE(X)                                  \
    X(HL_WIRE_OK, "ok", HL_OK, 200)                              \
    X(HL_WIRE_MALFORMED, "malformed", HL_ERROR_NETWORK, 400)     \
    X(HL_WIRE_DENIED, "denied", HL_ERROR_USAGE, 401)             \
    X(HL_WIRE_UNKNOWN, "unknown", HL_ERROR_USAGE, 404)           \
    X(HL_WIRE_ARGUMENT, "argument", HL_ERROR_ARGUMENT, 400)      \
    X(HL_WIRE_TOO_LARGE, "too_large", HL_ERROR_ARGUMENT, 413)    \
    X(HL_WIRE_TOO_SLOW, "too_slow", HL_ERROR_NETWORK, 408)       \
    X(HL_WIRE_BUSY, "busy", HL_ERROR_REFUSED, 503)               \
    X(HL_WIRE_UNAVAILABLE, "unavailable", HL_ERROR_REFUSED, 503) \
    X(HL_WIRE_EXPIRED, "expired", HL_ERROR_REFUSED, 503)         \
    X(HL_WIRE_STREAM, "stream", HL_ERROR_STREAM, 409)            \
    X(HL_WIRE_SESSION, "session", HL_ERROR_REFUSED, 401)         \
    X(HL_WIRE_CHECK, "check", HL_ERROR_CHECK, 422)               \
    X(HL_WIRE_DEADLINE, "deadline", HL_ERROR_DEADLINE, 504)      \
    X(HL_WIRE_FAILED, "failed", HL_ERROR_SYSTEM, 500)

#define HL_WIRE_ENUMERATOR(status, name, client, http) status,
typedef enum hl_wire_status { HL_WIRE_STATUS_TABLE(HL_WIRE_ENUMERATOR) HL_WIRE_STATUS_COUNT } hl_wire_status;

typedef struct hl_wire_header {
    uint16_t magic;
    uint8_t version, kind;
    uint32_t bytes; /* of the whole frame */
    uint64_t id, session;
    uint16_t kernel, count;
    uint8_t status, route;
    uint16_t reserved;
    uint32_t stream, step;
    uint64_t nanoseconds; /* how long a request may wait; how long the server took over a reply */
} hl_wire_header;
_Static_assert(sizeof(hl_wire_header) == 48, "the header has no padding");

typedef enum hl_wire_role { HL_WIRE_PARAMETER, HL_WIRE_RESULT, HL_WIRE_NULLABLE } hl_wire_role;

/* An unbound parameter or the returned value, in the reply to a hello. */
typedef struct hl_wire_port {
    uint8_t type, rank, direction, role;
    uint32_t element_size;
    char name[56];
} hl_wire_port;

/* A length for each axis follows, and then the data, each padded. */
typedef struct hl_wire_tensor {
    uint8_t type, rank;
    uint16_t reserved;
    uint32_t bytes;
} hl_wire_tensor;

static inline size_t hl_wire_padded(size_t bytes)
{
    return (bytes + HL_WIRE_ALIGNMENT - 1) & -(size_t)HL_WIRE_ALIGNMENT;
}

static inline hl_wire_header hl_wire_begin(hl_wire_kind kind, size_t bytes)
{
    return (hl_wire_header){.magic = HL_WIRE_MAGIC, .version = HL_WIRE_VERSION, .kind = kind, .bytes = (uint32_t)bytes};
}

static inline bool hl_wire_length_is_valid(const hl_wire_header *header)
{
    return header->bytes >= sizeof *header && header->bytes % HL_WIRE_ALIGNMENT == 0;
}

/* More than HL_WIRE_MAX_FRAME, with no overflow, for an array whose size or shape fits in no frame. */
static inline size_t hl_wire_array_bytes(const hl_arg *arg, size_t element_size)
{
    const size_t too_many = (size_t)HL_WIRE_MAX_FRAME + 1;
    size_t bytes = element_size;
    for (int axis = 0; axis < arg->rank; axis++)
        if (arg->shape[axis] >= too_many || (bytes *= arg->shape[axis]) >= too_many)
            return too_many;
    return bytes;
}

static inline size_t hl_wire_tensor_size(int rank, size_t data_bytes)
{
    return hl_wire_padded(sizeof(hl_wire_tensor) + (size_t)rank * sizeof(uint32_t)) + hl_wire_padded(data_bytes);
}

/* Writes all of a tensor but its data, moves `at` past it, and returns where the data goes. */
static inline void *hl_wire_put_tensor(char **at, const hl_arg *arg, size_t data_bytes)
{
    char *start = *at, *data = start + hl_wire_tensor_size(arg->rank, 0);
    *at = data + hl_wire_padded(data_bytes);
    memset(data - HL_WIRE_ALIGNMENT, 0, HL_WIRE_ALIGNMENT);
    memset(*at - HL_WIRE_ALIGNMENT, 0, HL_WIRE_ALIGNMENT);
    const hl_wire_tensor head = {.type = arg->type, .rank = (uint8_t)arg->rank, .bytes = (uint32_t)data_bytes};
    memcpy(start, &head, sizeof head);
    for (int axis = 0; axis < arg->rank; axis++)
        memcpy(start + sizeof head + axis * sizeof(uint32_t), &(uint32_t){arg->shape[axis]}, sizeof(uint32_t));
    return data;
}

/* Points `arg` into the frame, and moves `at` on. False unless a whole tensor of a known type and rank lies there. */
static inline bool hl_wire_take_tensor(char **at, const char *end, hl_arg *arg, size_t *data_bytes)
{
    hl_wire_tensor head;
    const size_t left = (size_t)(end - *at);
    if (left < sizeof head)
        return false;
    memcpy(&head, *at, sizeof head);
    if (head.type > HL_STRUCT || head.rank > HL_MAX_RANK || left < hl_wire_tensor_size(head.rank, head.bytes))
        return false;
    *arg = (hl_arg){.type = head.type, .rank = head.rank, .data = *at + hl_wire_tensor_size(head.rank, 0)};
    for (int axis = 0; axis < head.rank; axis++)
        memcpy(&arg->shape[axis], *at + sizeof head + axis * sizeof(uint32_t), sizeof(uint32_t));
    *data_bytes = head.bytes;
    *at += hl_wire_tensor_size(head.rank, head.bytes);
    return true;
}

#endif
