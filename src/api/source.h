/* An opened file: what a kernel and its clones share. */
#ifndef HL_API_SOURCE_H
#define HL_API_SOURCE_H

#include "base/cache.h"
#include "base/library.h"
#include "compile/program.h"
#include "cpu/original.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct hl_loaded_entry {
    uint64_t signature;
    hl_library library;
    hl_entry function;
    struct hl_loaded_entry *next;
} hl_loaded_entry;

typedef struct hl_source {
    atomic_int references;
    hl_heap heap;
    hl_options options;        /* without its lists */
    const char *const *inputs; /* for hl_original */
    hl_blob text;              /* preprocessed */
    struct hl_bundle *bundle;  /* that it came from, or NULL */
    hl_unit *unit;
    hl_program *program; /* with no assumptions; NULL if the function always runs from the original file */
    hl_function function;
    int param_count; /* the unit's, less the globals if there is no program */

    pthread_mutex_t lock; /* for the rest */
    hl_blob originals[2]; /* without OpenMP, and with */
    hl_loaded_entry *entries;
} hl_source;

/* The file `name`, unless `data` is given: a C string, or a bundle's bytes. */
typedef struct hl_origin {
    const char *name;
    const void *data;
    size_t bytes;
    bool is_bundle;
} hl_origin;

hl_status hl_source_open(const hl_origin *origin, const hl_options *options, hl_source **source);
void hl_source_release(hl_source *source);

/* For code whose team does not follow its work: what the options allow, or 0 for no limit. */
int hl_source_threads(const hl_source *source);

/* 0 for none. */
int64_t hl_source_deadline_ns(const hl_source *source);

hl_original hl_source_original(const hl_source *source, bool parallel);

/* An instance of hl_original_route. */
hl_status hl_source_load_original(hl_source *source, bool parallel, void **instance);

#endif
