/* A bundle's code for one processor or GPU. An item is named by a hash of all the text that it was compiled from, with
 * the preludes that it shares with the library. So a release that generates other text never runs it. */
#ifndef HL_BASE_SHELF_H
#define HL_BASE_SHELF_H

#include "base/archive.h"

typedef struct hl_shelf {
    hl_archive *archive;
    json_t *items;
    const char *target; /* its name, which for a processor is what -march takes */

    /* How to start the error when code is neither here nor to be compiled. NULL while the shelf is being filled. */
    const char *excuse;
} hl_shelf;

/* As hl_cache_get. `shelf` may be NULL. */
hl_status hl_shelf_get(const hl_shelf *shelf, const char *const *key, hl_status (*build)(void *context, hl_blob *code),
                       void *context, hl_blob *code);

#endif
