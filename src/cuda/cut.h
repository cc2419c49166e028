/* Cuts a call's chunked loop into chunks. The cut does not depend on other calls, so that sums repeat. */
#ifndef HL_CUDA_CUT_H
#define HL_CUDA_CUT_H

#include "compile/program.h"

/* A stream in one call. */
typedef struct hl_stride {
    int64_t start, stride, width;
    size_t at; /* the room for its window, in a chunk's buffer */
} hl_stride;

typedef struct hl_cut {
    int64_t trips, chunk_trips, chunks;
    size_t buffer_bytes;
    hl_stride *strides; /* the caller's, with room for each stream */
} hl_cut;

typedef struct hl_span {
    size_t offset, bytes;
} hl_span;

typedef struct hl_cutter {
    int blocks;
    int doublings; /* as in hl_tuning */
    size_t staging_bytes;
} hl_cutter;

/* The buffer that serves calls of any length, unless one iteration or its halo is large. */
size_t hl_cut_usual_bytes(const hl_program *program, hl_cutter cutter);

/* HL_ERROR_ROUTE if one iteration does not fit in the staging memory. */
hl_status hl_cut_loop(const hl_program *program, const hl_value *values, hl_cutter cutter, hl_cut *cut);

/* The size of number that the codec should look for in an array: 1, 2, 4 or 8. */
size_t hl_cut_element_bytes(const hl_program *program, int slot);

/* What `trips` iterations from `first` use of an array of `bytes`. */
hl_span hl_cut_window(const hl_stride *stride, int64_t first, int64_t trips, size_t bytes);

static inline size_t hl_round_up(size_t bytes, size_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

#endif
