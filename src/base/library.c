#include "base/library.h"

#include "base/error.h"
#include "base/file.h"
#include "base/fork.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { PATH_BYTES = 256 };

/* dlopen() takes a name that it has seen for the same library, and descriptors are reused. So each load spells its path
 * differently: a serial number goes into it in binary, as "./" and ".//". The process is named by number, since a
 * debugger would take "self" for itself. */
static void unique_path(int file, char path[PATH_BYTES])
{
    static atomic_ullong loads;
    char process[24] = {0};
    const bool numbered = readlink("/proc/self", process, sizeof process - 1) > 0;
    int length = snprintf(path, PATH_BYTES, "/proc/%s/fd/", numbered ? process : "self");
    for (unsigned long long serial = ++loads; serial; serial /= 2)
        length += snprintf(path + length, (size_t)(PATH_BYTES - length), "%s", serial % 2 ? "./" : ".//");
    snprintf(path + length, (size_t)(PATH_BYTES - length), "%d", file);
}

hl_status hl_library_load(const hl_blob *image, const char *entry, hl_library *library)
{
    *library = (hl_library){0};
    const int file = hl_file_in_memory(image->data, image->bytes);
    if (file < 0)
        return hl_fail(HL_ERROR_SYSTEM, "cannot load compiled code: %s", strerror(errno));
    char path[PATH_BYTES];
    unique_path(file, path);
    hl_forks_hold();
    library->handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    hl_forks_release();
    close(file);
    library->entry = library->handle ? dlsym(library->handle, entry) : NULL;
    if (library->entry)
        return HL_OK;
    hl_set_error("cannot load compiled code: %s", dlerror());
    hl_library_unload(library);
    return HL_ERROR_SYSTEM;
}

void hl_library_unload(hl_library *library)
{
    hl_forks_hold();
    if (library->handle)
        dlclose(library->handle);
    hl_forks_release();
    *library = (hl_library){0};
}
