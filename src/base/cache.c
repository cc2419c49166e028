#include "base/cache.h"

#include "base/file.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define ENTRY_SUFFIX ".hotloop"

enum { STORES_PER_SWEEP = 64, UNUSED_SECONDS = 30 * 24 * 3600 };

static XXH128_hash_t hash_key(const char *const *key)
{
    XXH3_state_t state;
    XXH3_128bits_reset(&state);
    XXH3_128bits_update(&state, HL_VERSION, sizeof HL_VERSION);
    for (; *key; key++)
        XXH3_128bits_update(&state, *key, strlen(*key) + 1);
    return XXH3_128bits_digest(&state);
}

/* An entry is the code and then this. The seed ties it to its name. */
static uint64_t checksum(XXH128_hash_t name, const void *data, size_t bytes)
{
    return XXH3_64bits_withSeed(data, bytes, name.low64 ^ name.high64);
}

static bool find_folder(char folder[PATH_MAX])
{
    static const struct {
        const char *variable, *below;
    } places[] = {{"HOTLOOP_CACHE", ""}, {"XDG_CACHE_HOME", "/hotloop"}, {"HOME", "/.cache/hotloop"}};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        const char *root = secure_getenv(places[i].variable);
        if (root && *root)
            return snprintf(folder, PATH_MAX, "%s%s", root, places[i].below) < PATH_MAX;
    }
    return false;
}

static void make_folder(char *folder)
{
    for (char *slash = strchr(folder + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(folder, S_IRWXU);
        *slash = '/';
    }
    mkdir(folder, S_IRWXU);
}

static bool load(const char *path, XXH128_hash_t name, hl_blob *code)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    /* Entries are run as code, so another user's do not count. */
    struct stat about;
    hl_blob entry;
    const bool read =
        fstat(file, &about) == 0 && (about.st_uid == geteuid() || about.st_uid == 0) && hl_file_read(file, &entry);
    close(file);
    if (!read)
        return false;
    uint64_t stored;
    if (entry.bytes >= sizeof stored) {
        entry.bytes -= sizeof stored;
        char *end = (char *)entry.data + entry.bytes;
        memcpy(&stored, end, sizeof stored);
        if (stored == checksum(name, entry.data, entry.bytes)) {
            *end = 0;
            *code = entry;
            return true;
        }
    }
    free(entry.data);
    return false;
}

static void sweep(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    const int inside = dirfd(listing);
    const time_t oldest = time(NULL) - UNUSED_SECONDS;
    for (const struct dirent *entry; inside >= 0 && (entry = readdir(listing));) {
        struct stat about;
        const char *suffix = entry->d_name + strspn(entry->d_name, "0123456789abcdef");
        if (suffix == entry->d_name + 2 * sizeof(XXH128_hash_t) &&
            strncmp(suffix, ENTRY_SUFFIX, strlen(ENTRY_SUFFIX)) == 0 &&
            fstatat(inside, entry->d_name, &about, 0) == 0 && about.st_atime < oldest && about.st_mtime < oldest)
            unlinkat(inside, entry->d_name, 0);
    }
    closedir(listing);
}

bool hl_cache_path(const char *name, char path[PATH_MAX])
{
    char folder[PATH_MAX];
    return find_folder(folder) && snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

void hl_cache_create(void)
{
    char folder[PATH_MAX];
    if (find_folder(folder))
        make_folder(folder);
}

static bool find_entry(XXH128_hash_t name, char path[PATH_MAX])
{
    char file[2 * sizeof name + sizeof ENTRY_SUFFIX];
    snprintf(file, sizeof file, "%016" PRIx64 "%016" PRIx64 ENTRY_SUFFIX, name.high64, name.low64);
    return hl_cache_path(file, path);
}

bool hl_cache_find(const char *const *key, hl_blob *entry)
{
    const XXH128_hash_t name = hash_key(key);
    char path[PATH_MAX];
    return find_entry(name, path) && load(path, name, entry);
}

void hl_cache_put(const char *const *key, const hl_blob *entry)
{
    const XXH128_hash_t name = hash_key(key);
    char path[PATH_MAX];
    if (!find_entry(name, path))
        return;
    hl_cache_create();
    uint64_t sum = checksum(name, entry->data, entry->bytes);
    hl_file_replace(path, (hl_blob[]){*entry, {&sum, sizeof sum}}, 2);
    if (name.low64 % STORES_PER_SWEEP == 0 && find_folder(path))
        sweep(path);
}

hl_status hl_cache_get(const char *const *key, hl_status (*build)(void *context, hl_blob *code), void *context,
                       hl_blob *code)
{
    if (hl_cache_find(key, code))
        return HL_OK;
    const hl_status status = build(context, code);
    if (status == HL_OK)
        hl_cache_put(key, code);
    return status;
}
