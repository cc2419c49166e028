/* The frame in which outputs are computed. A large one is sent from where it is, and the next call then gets another.
 */
#ifndef SERVER_REPLY_H
#define SERVER_REPLY_H

#include <event2/buffer.h>
#include <stdalign.h>
#include <stdbool.h>

typedef struct reply_memory {
    size_t capacity;
    size_t users; /* the service, and each part that waits to be sent */
    alignas(64) char data[];
} reply_memory;

/* Makes `*memory`, which may be NULL, large enough and the caller's alone. Its contents are lost. */
bool reply_reserve(reply_memory **memory, size_t bytes);
void reply_release(reply_memory *memory);

/* As evbuffer_add. `data` need not lie in `memory`, which may be NULL. */
bool reply_add(reply_memory *memory, const void *data, size_t bytes, struct evbuffer *out);

#endif
