/* The binary protocol, from a request's frame to its reply's. A reply lasts until the next one is made. */
#ifndef SERVER_FRAMES_H
#define SERVER_FRAMES_H

#include "problem.h"
#include "service.h"

typedef struct sender {
    stream_key key; /* but for its model and number */
    size_t reply_limit, backlog;
    void (*meanwhile)(const void *context); /* as in a call */
    const void *context;
} sender;

typedef struct error_frame {
    hl_wire_header header;
    char text[PROBLEM_BYTES];
} error_frame;

/* Whether this is the start of a request, of a length that can be believed. */
bool frame_check_header(const hl_wire_header *header);
bool frame_check_size(const service *host, const hl_wire_header *header);

/* The reply that gives the recorded problem. `request` is NULL for a problem of the whole connection. */
hl_wire_header *frame_refuse(const service *host, const hl_wire_header *request);

/* Safe in a signal handler. */
void frame_write_error(const hl_wire_header *request, hl_wire_status status, const char *text, error_frame *reply);

hl_wire_header *frame_greet(const service *host, const hl_wire_header *hello);

/* For a call, or the end of a stream. */
hl_wire_header *frame_answer(service *host, hl_wire_header *request, sender *from, double arrived_us);

#endif
