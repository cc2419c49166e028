#include "service.h"

#include "problem.h"

#include <math.h>
#include <stdlib.h>

enum { LARGEST_REQUESTS_HELD = 4 };

bool service_load(service *host, const options *parsed)
{
    host->models = kept_allocate(host->board->kernel_count, sizeof *host->models);
    host->streams.limit = host->limits->streams;
    for (; parsed; parsed = parsed->next) {
        board_kernel *entry = &host->board->kernels[host->model_count];
        model *served = &host->models[host->model_count++];
        if (!model_open(parsed, entry, served))
            return false;
        for (const model *earlier = host->models; earlier < served; earlier++)
            if (strcmp(earlier->name, served->name) == 0)
                return FAIL(STATUS_USAGE, "two kernels are called %s; rename one with -D %s=OTHER", served->name,
                            served->name);
    }
    return true;
}

void service_close(service *host)
{
    streams_close_unused_since(&host->streams, INFINITY);
    for (size_t i = 0; i < host->model_count; i++)
        model_close(&host->models[i]);
    reply_release(host->reply);
}

bool service_find(const service *host, const char *name, model **found)
{
    for (*found = host->models; *found < host->models + host->model_count; ++*found)
        if (strcmp((*found)->name, name) == 0 || (!*name && host->model_count == 1))
            return true;
    const char *names = "";
    for (size_t i = 0; i < host->model_count; i++)
        names = text_join(names, ", ", host->models[i].name);
    *found = NULL;
    return REFUSE(HL_WIRE_UNKNOWN, "there is no kernel '%.64s' here, only %s", name, names);
}

bool service_check_token(const service *host, const char *token)
{
    if (!host->token)
        return true;
    const size_t length = strlen(host->token);
    return (strlen(token) == length && sodium_memcmp(token, host->token, length) == 0) ||
           REFUSE(HL_WIRE_DENIED, *token ? "the token is wrong" : "this server needs a token");
}

bool service_check_available(const service *host)
{
    return !host->unavailable || REFUSE(HL_WIRE_UNAVAILABLE, "%s", host->unavailable);
}

static bool refuse_for_memory(const service *host)
{
    return REFUSE(HL_WIRE_BUSY, "the server holds its limit of %s in requests and replies",
                  text_bytes(LARGEST_REQUESTS_HELD * host->limits->max_request));
}

bool service_check_room(const service *host, size_t received)
{
    return received <= SMALL_MESSAGE_BYTES || host->held_bytes <= LARGEST_REQUESTS_HELD * host->limits->max_request ||
           refuse_for_memory(host);
}

bool service_check_share(const service *host, size_t waiting, size_t bytes)
{
    return waiting <= SMALL_MESSAGE_BYTES || waiting + bytes <= host->limits->max_request ||
           REFUSE(HL_WIRE_BUSY, "this client has %s waiting already", text_bytes(waiting));
}

/* Requests leave room for one reply, or a full server could answer none of them. */
bool service_check_reply_room(const service *host, size_t waiting, size_t bytes)
{
    if (!service_check_share(host, waiting, bytes))
        return false;
    return waiting + bytes <= SMALL_MESSAGE_BYTES ||
           host->held_bytes + bytes <= (LARGEST_REQUESTS_HELD + 1) * host->limits->max_request ||
           refuse_for_memory(host);
}
