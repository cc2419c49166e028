/* Reads the body of an inference request. */
#ifndef SERVER_INFERENCE_REQUEST_H
#define SERVER_INFERENCE_REQUEST_H

#include "inference.h"

typedef enum output_form { OUTPUT_UNWANTED, OUTPUT_JSON, OUTPUT_BINARY } output_form;

typedef struct inference_request {
    json_t *json; /* which the caller releases, after a failure too */
    json_t *id;
    output_form *forms; /* for each port, and then the returned value */
    double timeout_us;
    const char *sequence; /* NULL without one */
    bool starts_sequence, ends_sequence;
} inference_request;

/* The arguments go to the model's `args`. */
bool inference_read(const inference *asked, inference_request *read);

/* For the same positions as `forms`; NULL for what is no output. */
const hl_param *inference_output(const model *served, size_t position);

#endif
