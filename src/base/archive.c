#include "base/archive.h"

#include "base/error.h"
#include "base/file.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAGIC "hotloop bundle "
#define VERSION "1"
#define FIRST_LINE MAGIC VERSION "\n"

enum { CHECKSUM_DIGITS = 16, LONGEST_VERSION = 9 };

hl_status hl_archive_check(int result)
{
    return result == 0 ? HL_OK : hl_fail(HL_ERROR_MEMORY, "out of memory for a bundle");
}

static void spell_checksum(uint64_t checksum, char digits[CHECKSUM_DIGITS + 1])
{
    snprintf(digits, CHECKSUM_DIGITS + 1, "%016" PRIx64, checksum);
}

static bool append(hl_archive *archive, const void *data, size_t bytes)
{
    hl_blob *parts = reallocarray(archive->parts, archive->part_count + 1, sizeof *parts);
    if (!parts)
        return false;
    archive->parts = parts;
    if (hl_blob_copy(data, bytes, &parts[archive->part_count]) != HL_OK)
        return false;
    archive->part_count++;
    return true;
}

json_t *hl_archive_add(hl_archive *archive, const void *data, size_t bytes)
{
    return append(archive, data, bytes) ? json_integer((json_int_t)archive->part_count - 1) : NULL;
}

hl_blob *hl_archive_part(const hl_archive *archive, const json_t *reference)
{
    const size_t number = (size_t)json_integer_value(reference);
    return json_is_integer(reference) && number < archive->part_count && archive->parts[number].data
               ? &archive->parts[number]
               : NULL;
}

void hl_archive_free(hl_archive *archive)
{
    json_decref(archive->manifest);
    for (size_t i = 0; i < archive->part_count; i++)
        free(archive->parts[i].data);
    free(archive->parts);
}

/* ---- Reading ---- */

bool hl_archive_is_at(const char *path)
{
    char start[sizeof MAGIC] = {0};
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    /* One that has lost its start would be taken for C, and the error would be about the compiler. */
    const char *extension = strrchr(path, '.');
    const bool is_archive = pread(file, start, strlen(MAGIC), 0) >= 0 &&
                            (strcmp(start, MAGIC) == 0 || (extension && strcmp(extension, ".hotloop") == 0));
    close(file);
    return is_archive;
}

static hl_status check_version(const char *name, const char *data, size_t bytes)
{
    char start[sizeof MAGIC + LONGEST_VERSION] = {0}, version[LONGEST_VERSION + 1];
    memcpy(start, data, bytes < sizeof start ? bytes : sizeof start - 1);
    if (sscanf(start, MAGIC "%9[0-9]", version) != 1)
        return hl_fail(HL_ERROR_SOURCE, "%s is %s", name, bytes ? "not a bundle" : "empty");
    if (strcmp(version, VERSION) != 0)
        return hl_fail(HL_ERROR_SOURCE,
                       "%s is a bundle of format version %s, and Hotloop " HL_VERSION " reads version " VERSION, name,
                       version);
    return HL_OK;
}

static hl_status read_contents(const char *name, const char *at, const char *end, hl_archive *archive)
{
    const char *line_end = memchr(at, '\n', (size_t)(end - at));
    archive->manifest = line_end ? json_loadb(at, (size_t)(line_end - at), 0, NULL) : NULL;
    const json_t *sizes = json_object_get(archive->manifest, "parts");
    if (!line_end || !json_is_array(sizes))
        return hl_fail(HL_ERROR_SOURCE, "%s is damaged: its manifest cannot be read", name);
    at = line_end + 1;
    for (size_t i = 0; i < json_array_size(sizes); i++) {
        const size_t bytes = (size_t)json_integer_value(json_array_get(sizes, i));
        if (bytes > (size_t)(end - at))
            return hl_fail(HL_ERROR_SOURCE, "%s is damaged: part %zu runs past its end", name, i);
        HL_TRY(hl_archive_check(!append(archive, at, bytes)));
        at += bytes;
    }
    return HL_OK;
}

hl_status hl_archive_read(const char *name, const void *data, size_t bytes, hl_archive *archive)
{
    HL_TRY(check_version(name, data, bytes));
    if (bytes < strlen(FIRST_LINE) + CHECKSUM_DIGITS)
        return hl_fail(HL_ERROR_SOURCE, "%s is damaged: it is cut short", name);
    const char *end = (const char *)data + bytes - CHECKSUM_DIGITS;
    char digits[CHECKSUM_DIGITS + 1];
    spell_checksum(archive->checksum = XXH3_64bits(data, bytes - CHECKSUM_DIGITS), digits);
    if (memcmp(digits, end, CHECKSUM_DIGITS) != 0)
        return hl_fail(HL_ERROR_SOURCE, "%s is damaged or cut short: its checksum does not match", name);
    return read_contents(name, (const char *)data + strlen(FIRST_LINE), end, archive);
}

/* ---- Writing ---- */

hl_status hl_archive_write(const hl_archive *archive, hl_blob *file)
{
    size_t bytes = strlen(FIRST_LINE) + strlen("\n") + CHECKSUM_DIGITS;
    json_t *sizes = json_array();
    HL_TRY(hl_archive_check(json_object_set_new(archive->manifest, "parts", sizes)));
    for (size_t i = 0; i < archive->part_count; i++) {
        HL_TRY(hl_archive_check(json_array_append_new(sizes, json_integer((json_int_t)archive->parts[i].bytes))));
        bytes += archive->parts[i].bytes;
    }
    const size_t manifest_bytes = json_dumpb(archive->manifest, NULL, 0, JSON_COMPACT);
    char *start = manifest_bytes ? malloc(bytes + manifest_bytes + 1) : NULL;
    if (!start || json_dumpb(archive->manifest, stpcpy(start, FIRST_LINE), manifest_bytes, JSON_COMPACT) == 0) {
        free(start);
        return hl_archive_check(-1);
    }
    char *at = stpcpy(start + strlen(FIRST_LINE) + manifest_bytes, "\n");
    for (size_t i = 0; i < archive->part_count; i++)
        at = mempcpy(at, archive->parts[i].data, archive->parts[i].bytes);
    spell_checksum(XXH3_64bits(start, (size_t)(at - start)), at);
    *file = (hl_blob){start, bytes + manifest_bytes};
    return HL_OK;
}
