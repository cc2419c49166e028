#include "base/cache.h"

#include "base/error.h"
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
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define ENTRY_SUFFIX ".hotloop"

enum {
    USUAL_MIB = 256,
    SHARES = 16, /* of the cap, by a name's first digit, so that a store looks at few other entries */
    BLOCK_BYTES = 4096,
    UNUSED_SECONDS = 30 * 24 * 3600,
    RESTAMP_SECONDS = 3600,
};

typedef struct entry_name {
    XXH128_hash_t hash;
    char text[2 * sizeof(XXH128_hash_t) + sizeof ENTRY_SUFFIX];
} entry_name;

hl_digest hl_digest_of(const char *first, const char *const *rest)
{
    XXH3_state_t state;
    XXH3_128bits_reset(&state);
    XXH3_128bits_update(&state, first, strlen(first) + 1);
    for (; *rest; rest++)
        XXH3_128bits_update(&state, *rest, strlen(*rest) + 1);
    const XXH128_hash_t hash = XXH3_128bits_digest(&state);
    hl_digest digest = {hash.low64, hash.high64};
    snprintf(digest.text, sizeof digest.text, "%016" PRIx64 "%016" PRIx64, digest.high, digest.low);
    return digest;
}

static entry_name name_for(const char *const *key)
{
    const hl_digest digest = hl_digest_of(HL_VERSION, key);
    entry_name name = {{digest.low, digest.high}};
    snprintf(name.text, sizeof name.text, "%s" ENTRY_SUFFIX, digest.text);
    return name;
}

/* An entry is the code and then this. The seed ties it to its name. */
static uint64_t checksum(XXH128_hash_t name, const void *data, size_t bytes)
{
    return XXH3_64bits_withSeed(data, bytes, name.low64 ^ name.high64);
}

/* ---- The folder ---- */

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

/* Entries are run as code, so what another user could have written does not count. */
static bool is_private(const struct stat *about)
{
    return (about->st_uid == geteuid() || about->st_uid == 0) && !(about->st_mode & (S_IWGRP | S_IWOTH));
}

static bool is_refused(const char *folder)
{
    struct stat about;
    return stat(folder, &about) == 0 && !is_private(&about);
}

static bool join(const char *folder, const char *name, char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

hl_status hl_cache_path(const char *name, bool creates_folder, char path[PATH_MAX])
{
    char folder[PATH_MAX];
    if (!find_folder(folder) || !join(folder, name, path))
        return hl_fail(HL_ERROR_SYSTEM, "there is no cache folder; set HOTLOOP_CACHE");
    if (creates_folder)
        make_folder(folder);
    if (is_refused(folder))
        return hl_fail(HL_ERROR_SYSTEM, "the cache folder %s is not used, since other users can write to it", folder);
    return HL_OK;
}

/* ---- The cap ---- */

typedef struct stored_file {
    char name[sizeof(entry_name) + sizeof ".XXXXXX"];
    struct timespec used;
    uint64_t bytes;
} stored_file;

typedef struct share {
    stored_file *files;
    size_t count, capacity;
} share;

static uint64_t share_bytes(void)
{
    const char *given = secure_getenv("HOTLOOP_CACHE_MIB");
    char *end = NULL;
    const unsigned long mib = given ? strtoul(given, &end, 10) : 0;
    return ((uint64_t)(end != given && !*end ? MIN(mib, UINT32_MAX) : USUAL_MIB) << 20) / SHARES;
}

/* An entry, or the draft of one whose writer may have been killed. */
static bool is_ours(const char *name)
{
    const size_t digits = strspn(name, "0123456789abcdef");
    return digits == 2 * sizeof(XXH128_hash_t) && strncmp(name + digits, ENTRY_SUFFIX, strlen(ENTRY_SUFFIX)) == 0 &&
           strlen(name) < sizeof(stored_file){0}.name;
}

static void list_share(DIR *folder, char digit, share *found)
{
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct stat about;
        if (*entry->d_name != digit || !is_ours(entry->d_name) ||
            fstatat(dirfd(folder), entry->d_name, &about, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (found->count == found->capacity) {
            stored_file *more = reallocarray(found->files, found->capacity = 2 * found->capacity + 64, sizeof *more);
            if (!more)
                return;
            found->files = more;
        }
        stored_file *file = &found->files[found->count++];
        *file = (stored_file){.used = about.st_mtim, .bytes = roundup((uint64_t)about.st_size, BLOCK_BYTES)};
        memcpy(file->name, entry->d_name, strlen(entry->d_name));
    }
}

static int newest_first(const void *first, const void *second)
{
    const struct timespec a = ((const stored_file *)first)->used, b = ((const stored_file *)second)->used;
    return a.tv_sec != b.tv_sec ? (a.tv_sec < b.tv_sec ? 1 : -1) : (int)(b.tv_nsec - a.tv_nsec);
}

/* Keeps as many of a share's recently used entries as fit in `room`. */
static void sweep(const char *path, char digit, uint64_t room)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    share found = {0};
    list_share(folder, digit, &found);
    if (found.count)
        qsort(found.files, found.count, sizeof *found.files, newest_first);
    const time_t oldest = time(NULL) - UNUSED_SECONDS;
    uint64_t bytes = 0;
    for (size_t i = 0; i < found.count; i++)
        if ((bytes += found.files[i].bytes) > room || found.files[i].used.tv_sec < oldest)
            unlinkat(dirfd(folder), found.files[i].name, 0);
    free(found.files);
    closedir(folder);
}

/* ---- Entries ---- */

static bool read_private_file(const char *path, hl_blob *contents)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (file < 0)
        return false;
    struct stat about;
    const bool read = fstat(file, &about) == 0 && is_private(&about) && hl_file_read(file, contents);
    /* Many file systems keep no time of access. */
    if (read && about.st_mtime < time(NULL) - RESTAMP_SECONDS)
        futimens(file, NULL);
    close(file);
    return read;
}

bool hl_cache_find(const char *const *key, hl_blob *entry)
{
    const entry_name name = name_for(key);
    char folder[PATH_MAX], path[PATH_MAX];
    hl_blob found;
    if (!find_folder(folder) || is_refused(folder) || !join(folder, name.text, path) ||
        !read_private_file(path, &found))
        return false;
    uint64_t stored;
    if (found.bytes >= sizeof stored) {
        found.bytes -= sizeof stored;
        char *end = (char *)found.data + found.bytes;
        memcpy(&stored, end, sizeof stored);
        if (stored == checksum(name.hash, found.data, found.bytes)) {
            *end = 0;
            *entry = found;
            return true;
        }
    }
    free(found.data);
    return false;
}

void hl_cache_put(const char *const *key, const hl_blob *entry)
{
    const entry_name name = name_for(key);
    uint64_t sum = checksum(name.hash, entry->data, entry->bytes);
    const uint64_t bytes = roundup(entry->bytes + sizeof sum, BLOCK_BYTES), room = share_bytes();
    char folder[PATH_MAX], path[PATH_MAX];
    if (bytes > room || !find_folder(folder) || !join(folder, name.text, path))
        return;
    make_folder(folder);
    if (is_refused(folder))
        return;
    sweep(folder, *name.text, room - bytes);
    hl_file_replace(path, (hl_blob[]){*entry, {&sum, sizeof sum}}, 2);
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
