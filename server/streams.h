/* Streams of requests, each with a clone of its kernel and so with state of its own. */
#ifndef SERVER_STREAMS_H
#define SERVER_STREAMS_H

#include "model.h"

#include <sys/queue.h>

enum { STREAM_NAME_BYTES = 128 };

typedef enum stream_scope { SCOPE_CONNECTION, SCOPE_ADDRESS, SCOPE_SEQUENCE } stream_scope;

/* Compared as bytes, up to the end of the name. */
typedef struct stream_key {
    const model *model;
    size_t *owner; /* a connection's count of its streams, or NULL */
    uint32_t number;
    uint16_t scope, name_bytes;
    char name[STREAM_NAME_BYTES]; /* an address, or a sequence's id */
} stream_key;

typedef struct stream {
    stream_key key;
    LIST_ENTRY(stream) link;
    hl_kernel *kernel; /* NULL before the first call */
    uint32_t step;     /* that the next request must have */
    double used_at_us;
    hl_wire_header *last_reply; /* over UDP */
} stream;

typedef struct stream_table {
    void *tree;
    LIST_HEAD(, stream) all;
    size_t count, limit;
} stream_table;

stream *stream_find(const stream_table *table, const stream_key *key);
bool stream_open(stream_table *table, const stream_key *key, stream **opened);
void stream_close(stream_table *table, stream *ended);

void streams_close_owned(stream_table *table, const size_t *owner);

/* Of the streams that no connection owns. */
void streams_close_unused_since(stream_table *table, double time_us);

#endif
