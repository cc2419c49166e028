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
    free(host->reply);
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

bool service_check_room(const service *host, size_t total, size_t more)
{
    const size_t budget = LARGEST_REQUESTS_HELD * host->limits->max_request;
    return total <= SMALL_MESSAGE_BYTES || host->held_bytes + more <= budget ||
           REFUSE(HL_WIRE_BUSY, "the server holds its limit of %s in requests and replies", text_bytes(budget));
}
