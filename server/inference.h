/* An inference request of the Open Inference Protocol, from its body to the reply's. */
#ifndef SERVER_INFERENCE_H
#define SERVER_INFERENCE_H

#include "service.h"

#include <event2/buffer.h>

typedef struct inference {
    model *model;
    struct evbuffer *body;
    const char *json_length; /* the header Inference-Header-Content-Length, or NULL */
    double arrived_us;

    struct evbuffer *reply;
    size_t reply_json_bytes; /* 0 unless binary tensors follow the JSON */
} inference;

/* It adds nothing to the reply if it fails. */
bool inference_answer(service *host, inference *asked);

/* Releases `json`. Its reals get that many digits. */
void inference_add_json(json_t *json, int digits, struct evbuffer *out);

#endif
