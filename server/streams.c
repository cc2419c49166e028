#include "streams.h"

#include "problem.h"

#include <search.h>
#include <stdlib.h>

enum { STREAMS_PER_CONNECTION = 16 };

static int compare_keys(const void *first, const void *second)
{
    const stream_key *a = first, *b = second;
    const int order = memcmp(a, b, offsetof(stream_key, name));
    return order ? order : memcmp(a->name, b->name, a->name_bytes);
}

stream *stream_find(const stream_table *table, const stream_key *key)
{
    stream **found = tfind(key, &table->tree, compare_keys);
    return found ? *found : NULL;
}

bool stream_open(stream_table *table, const stream_key *key, stream **opened)
{
    if (table->count >= table->limit)
        return REFUSE(HL_WIRE_BUSY, "the server has its limit of %zu streams (--streams)", table->limit);
    if (key->owner && *key->owner >= STREAMS_PER_CONNECTION)
        return REFUSE(HL_WIRE_BUSY, "the connection has its limit of %d streams", STREAMS_PER_CONNECTION);
    stream *made = malloc(sizeof *made);
    if (made)
        *made = (stream){.key = *key};
    if (!made || !tsearch(made, &table->tree, compare_keys)) {
        free(made);
        return REFUSE(HL_WIRE_BUSY, "out of memory for a stream");
    }
    LIST_INSERT_HEAD(&table->all, made, link);
    table->count++;
    if (key->owner)
        ++*key->owner;
    *opened = made;
    return true;
}

void stream_close(stream_table *table, stream *ended)
{
    tdelete(ended, &table->tree, compare_keys);
    LIST_REMOVE(ended, link);
    table->count--;
    if (ended->key.owner)
        --*ended->key.owner;
    hl_kernel_close(ended->kernel);
    free(ended->last_reply);
    free(ended);
}

void streams_close_owned(stream_table *table, const size_t *owner)
{
    for (stream *each = LIST_FIRST(&table->all), *next; each && *owner; each = next) {
        next = LIST_NEXT(each, link);
        if (each->key.owner == owner)
            stream_close(table, each);
    }
}

void streams_close_unused_since(stream_table *table, double time_us)
{
    for (stream *each = LIST_FIRST(&table->all), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (!each->key.owner && each->used_at_us < time_us)
            stream_close(table, each);
    }
}
