/* The text at the start of a .npy file: a Python dictionary that gives the element type, the order and the shape. */
#ifndef CLI_NPY_HEADER_H
#define CLI_NPY_HEADER_H

#include "array.h"

typedef struct npy_header {
    array values; /* unallocated; a struct's fields are flattened as hl_param's are, at the file's offsets */
    bool fortran_order;
    const bool *swapped; /* for each member: its bytes are in the opposite order to this machine's */
    const char *descr;   /* the element type as written, less any foreign byte order */
} npy_header;

bool npy_header_parse(const char *text, npy_header *header);

/* `descr` is the element type's text, or NULL to describe `values` as it lies in memory. */
const char *npy_header_text(const array *values, const char *descr);

/* "float32" */
const char *npy_type_name(hl_type type);

#endif
