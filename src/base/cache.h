/* Compiled code and plans on disk, in $HOTLOOP_CACHE, or hotloop/ under $XDG_CACHE_HOME or ~/.cache. */
#ifndef HL_BASE_CACHE_H
#define HL_BASE_CACHE_H

#include "hotloop.h"

#include <limits.h>

/* Memory from malloc. */
typedef struct hl_blob {
    void *data;
    size_t bytes;
} hl_blob;

typedef struct hl_digest {
    uint64_t low, high;
    char text[33]; /* in hexadecimal */
} hl_digest;

/* `rest` is NULL-terminated. */
hl_digest hl_digest_of(const char *first, const char *const *rest);

/* Finds the entry named by `key`, a NULL-terminated list of everything that the code depends on, or has `build` make
 * it and stores it. A cache that is damaged, refused or cannot be written only costs time. */
hl_status hl_cache_get(const char *const *key, hl_status (*build)(void *context, hl_blob *code), void *context,
                       hl_blob *code);

/* The two halves of that. */
bool hl_cache_find(const char *const *key, hl_blob *entry);
void hl_cache_put(const char *const *key, const hl_blob *entry);

/* For a file that is kept beside the entries, and never swept. HL_ERROR_SYSTEM says why there is no usable folder. */
hl_status hl_cache_path(const char *name, bool creates_folder, char path[PATH_MAX]);

#endif
