/* Tensors of the Open Inference Protocol. It has no complex numbers or structs, so those get a last axis: of two
 * floats, or of bytes. */
#ifndef SERVER_TENSOR_H
#define SERVER_TENSOR_H

#include "array.h"

#include <event2/buffer.h>
#include <jansson.h>

const char *tensor_datatype(const hl_param *param); /* "FP32" */

/* `extents` has an entry for each of `rank` axes. One value has the shape [1]. */
json_t *tensor_shape(const hl_param *param, int rank, const int64_t *extents);

/* An argument from JSON `data`, flat or nested. `datatype` and `shape` may be NULL. Its memory is kept_allocate's. */
bool tensor_from_json(const hl_param *param, const json_t *datatype, const json_t *shape, const json_t *data,
                      hl_arg *arg);

/* The same from the next `bytes` of the body, which has that many. */
bool tensor_from_bytes(const hl_param *param, const json_t *datatype, const json_t *shape, struct evbuffer *body,
                       size_t bytes, hl_arg *arg);

/* An output of a given shape, with no data. */
bool tensor_from_shape(const hl_param *param, const json_t *shape, hl_arg *arg);

size_t tensor_number_count(const hl_param *param, size_t bytes);

/* With commas between them. NaN, infinities and integers from 2^63 are strings. */
void tensor_add_numbers(const hl_param *param, const void *data, size_t bytes, int digits, struct evbuffer *out);

#endif
