/* Any frame or HTTP body must get a well-formed reply. The first byte picks the parser and the kernel. */
#include "frames.h"
#include "inference.h"

#include <math.h>
#include <stdlib.h>

static char source[] = SOURCE_DIR "/tests/serve/kernels/served.c";
#define KERNEL(name) source, "--route", "serial", "--function", name

static service host;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    static char *words[] = {"hotloop",        "serve",         "--max-request",  "4096",
                            KERNEL("matvec"), KERNEL("kinds"), KERNEL("gather"), KERNEL("tally"),
                            KERNEL("evens"),  "bias=null",     "y=zeros"};
    static options parsed;
    if (!options_parse(COUNT_OF(words), words, &parsed))
        abort();
    host = (service){.limits = parsed.network, .board = kept_allocate(1, sizeof(board) + 5 * sizeof(board_kernel))};
    host.board->kernel_count = 5;
    if (!service_load(&host, &parsed))
        abort();
    return 0;
}

static void try_frame(const uint8_t *bytes, size_t size)
{
    hl_wire_header *frame = size >= sizeof *frame ? memcpy(kept_allocate(size, 1), bytes, size) : NULL;
    if (!frame || (frame->bytes = (uint32_t)size, !frame_check_header(frame)))
        return;
    sender from = {.key.scope = SCOPE_ADDRESS, .reply_limit = host.limits->max_request};
    hl_wire_header *reply =
        frame->kind == HL_WIRE_HELLO ? frame_greet(&host, frame) : frame_answer(&host, frame, &from, now_us());
    if (!hl_wire_length_is_valid(reply) || reply->id != frame->id)
        abort();
    char *at = (char *)(reply + 1), *end = (char *)reply + reply->bytes;
    for (int i = 0; frame->kind == HL_WIRE_CALL && i < reply->count; i++)
        if (!hl_wire_take_tensor(&at, end, &(hl_arg){0}, &(size_t){0}))
            abort();
}

/* Binary tensors follow the first zero byte. */
static void try_body(model *wanted, const uint8_t *bytes, size_t size)
{
    const uint8_t *zero = memchr(bytes, 0, size);
    inference asked = {.model = wanted,
                       .body = evbuffer_new(),
                       .json_length = zero ? text_format("%td", zero - bytes) : NULL,
                       .arrived_us = now_us(),
                       .reply = evbuffer_new()};
    evbuffer_add(asked.body, bytes, size);
    const bool ok = inference_answer(&host, &asked);
    const size_t length = asked.reply_json_bytes ? asked.reply_json_bytes : evbuffer_get_length(asked.reply);
    json_t *json = length ? json_loadb((const char *)evbuffer_pullup(asked.reply, -1), length, 0, NULL) : NULL;
    if (ok ? !json_object_get(json, "outputs") : length || !*problem_text())
        abort();
    json_decref(json);
    evbuffer_free(asked.body);
    evbuffer_free(asked.reply);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const void *mark = kept_mark();
    if (size && bytes[0] & 0x80)
        try_frame(bytes + 1, size - 1);
    else if (size)
        try_body(&host.models[bytes[0] % host.model_count], bytes + 1, size - 1);
    if (host.streams.count > 4)
        streams_close_unused_since(&host.streams, INFINITY);
    kept_release_since(mark);
    return 0;
}
