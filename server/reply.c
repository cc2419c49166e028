#include "reply.h"

#include "pages.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>

enum { LEAST_LENT_BYTES = 128 << 10 };

void reply_release(reply_memory *memory)
{
    if (memory && !--memory->users)
        free(memory);
}

bool reply_reserve(reply_memory **memory, size_t bytes)
{
    if (*memory && (*memory)->users == 1 && bytes <= (*memory)->capacity)
        return true;
    reply_release(*memory);
    const size_t total = sizeof **memory + roundup(bytes, alignof(reply_memory));
    *memory = pages_make_huge(aligned_alloc(alignof(reply_memory), total), total);
    if (*memory)
        **memory = (reply_memory){.capacity = bytes, .users = 1};
    return *memory;
}

static void on_sent(const void *data, size_t bytes, void *memory)
{
    (void)data, (void)bytes;
    reply_release(memory);
}

bool reply_add(reply_memory *memory, const void *data, size_t bytes, struct evbuffer *out)
{
    /* The limits count only the bytes to be sent, so those must be a fair part of the memory that they keep. */
    const bool lends = bytes >= LEAST_LENT_BYTES && memory && bytes >= memory->capacity / 3 &&
                       (uintptr_t)data - (uintptr_t)memory->data < memory->capacity;
    if (!lends)
        return evbuffer_add(out, data, bytes) == 0;
    if (evbuffer_add_reference(out, data, bytes, on_sent, memory) != 0)
        return false;
    memory->users++;
    return true;
}
