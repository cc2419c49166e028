/* Loading a shared library from memory. */
#ifndef HL_BASE_LIBRARY_H
#define HL_BASE_LIBRARY_H

#include "base/cache.h"

typedef struct hl_library {
    void *handle;
    void *entry;
} hl_library;

/* Every load is a separate copy, with its own globals. */
hl_status hl_library_load(const hl_blob *image, const char *entry, hl_library *library);
void hl_library_unload(hl_library *library);

#endif
