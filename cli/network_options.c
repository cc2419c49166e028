#include "network_options.h"

#include "failure.h"
#include "text.h"
#include "wire.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>

enum { SPARE_FILES = 512 };

network_options *network_defaults(void)
{
    network_options *network = kept_allocate(1, sizeof *network);
    *network = (network_options){.max_request = 64 << 20,
                                 .max_local = 256 << 20,
                                 .queue = 1024,
                                 .streams = 1024,
                                 .deadline_seconds = 5,
                                 .stream_idle_seconds = 60,
                                 .spin_seconds = 0.1};
    return network;
}

bool network_add_place(network_options *network, transport kind, const char *address)
{
    if (network->place_count == MAX_PLACES)
        return FAIL(STATUS_USAGE, "a server listens on at most %d addresses", MAX_PLACES);
    network->places[network->place_count++] = (listen_place){kind, address};
    return true;
}

static bool read_token_file(const char *path, const char **token)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return FAIL(STATUS_FAILED, "--token-file: cannot read %s: %s", path, strerror(errno));
    char *text = kept_allocate(HL_WIRE_MAX_TOKEN + 4, 1);
    size_t length = fread(text, 1, HL_WIRE_MAX_TOKEN + 3, file);
    fclose(file);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = 0;
    *token = text;
    return (length && length == strlen(text)) || FAIL(STATUS_FAILED, "--token-file: %s holds no line of text", path);
}

bool network_read_token(const network_options *network, const char **token)
{
    const char *variable = getenv("HOTLOOP_TOKEN");
    *token = variable && *variable ? variable : NULL;
    if (network->token_file && !read_token_file(network->token_file, token))
        return false;
    for (const char *at = *token; at && *at; at++)
        if (!isgraph((unsigned char)*at) || at - *token == HL_WIRE_MAX_TOKEN)
            return FAIL(STATUS_FAILED, "a token is one word of at most %d printable ASCII characters",
                        HL_WIRE_MAX_TOKEN);
    return true;
}

size_t network_make_room(size_t wanted)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return wanted;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    return MIN(wanted, files.rlim_cur - MIN(SPARE_FILES, files.rlim_cur / 2));
}
