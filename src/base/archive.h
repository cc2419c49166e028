/* The file that holds a bundle: a JSON manifest, parts that it refers to by number, and a checksum. */
#ifndef HL_BASE_ARCHIVE_H
#define HL_BASE_ARCHIVE_H

#include "base/cache.h"

#include <jansson.h>

/* Starts as all zeros, and is to be freed even after a failure. */
typedef struct hl_archive {
    json_t *manifest;
    hl_blob *parts; /* a zero byte follows each */
    size_t part_count;
    uint64_t checksum; /* of one that was read */
} hl_archive;

/* Whether the file starts as an archive of any version does, or is named as one. */
bool hl_archive_is_at(const char *path);

/* `name` is for messages. */
hl_status hl_archive_read(const char *name, const void *data, size_t bytes, hl_archive *archive);
hl_status hl_archive_write(const hl_archive *archive, hl_blob *file);
void hl_archive_free(hl_archive *archive);

/* Copies `data`, and returns a reference to put in the manifest, or NULL without memory. */
json_t *hl_archive_add(hl_archive *archive, const void *data, size_t bytes);

/* NULL if `reference` is not one. */
hl_blob *hl_archive_part(const hl_archive *archive, const json_t *reference);

/* For the result of a Jansson call that fails only without memory. */
hl_status hl_archive_check(int result);

#endif
