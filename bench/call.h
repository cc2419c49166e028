/* A call in the checked form. methods.py mirrors the struct. */
#ifndef BENCH_CALL_H
#define BENCH_CALL_H

#include "hotloop.h"

typedef struct bench_checked {
    void *handle; /* a kernel or a client */
    const hl_arg *args;
    size_t count;
    void *result;
} bench_checked;

#endif
