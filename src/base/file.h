/* Whole files, in and out of memory. On failure these set errno. */
#ifndef HL_BASE_FILE_H
#define HL_BASE_FILE_H

#include "base/cache.h"

/* A zero byte follows the copy. This one sets the error. */
hl_status hl_blob_copy(const void *data, size_t bytes, hl_blob *copy);

/* From the start of a seekable file. A zero byte follows the data. */
bool hl_file_read(int file, hl_blob *contents);
bool hl_file_read_path(const char *path, hl_blob *contents);
bool hl_file_write(int file, const void *data, size_t bytes);

/* Readers see the old file or all of the new one, which only its owner may read. */
bool hl_file_replace(const char *path, const hl_blob *parts, size_t count);

/* A file with no name that holds `data`, positioned at its start; or -1. Never one of the standard streams. */
int hl_file_in_memory(const void *data, size_t bytes);

#endif
