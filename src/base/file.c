#include "base/file.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

hl_status hl_blob_copy(const void *data, size_t bytes, hl_blob *copy)
{
    char *made = malloc(bytes + 1);
    if (!made)
        return hl_fail(HL_ERROR_MEMORY, "out of memory for %zu bytes", bytes);
    *(char *)mempcpy(made, data, bytes) = 0;
    *copy = (hl_blob){made, bytes};
    return HL_OK;
}

bool hl_file_read(int file, hl_blob *contents)
{
    struct stat about;
    if (fstat(file, &about) != 0)
        return false;
    const size_t size = (size_t)about.st_size;
    char *data = malloc(size + 1);
    if (!data)
        return false;
    size_t done = 0;
    while (done < size) {
        const ssize_t got = pread(file, data + done, size - done, (off_t)done);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR) {
            free(data);
            return false;
        }
        done += got < 0 ? 0 : (size_t)got;
    }
    data[done] = 0;
    *contents = (hl_blob){data, done};
    return true;
}

bool hl_file_read_path(const char *path, hl_blob *contents)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    const bool read = hl_file_read(file, contents);
    close(file);
    return read;
}

/* A write past this limit would raise SIGXFSZ, which ends the process. */
static bool is_within_limit(int file, size_t bytes)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return true;
    const off_t at = lseek(file, 0, SEEK_CUR);
    return at < 0 || (rlim_t)at + bytes <= limit.rlim_cur;
}

bool hl_file_write(int file, const void *data, size_t bytes)
{
    if (!is_within_limit(file, bytes)) {
        errno = EFBIG;
        return false;
    }
    for (size_t done = 0; done < bytes;) {
        const ssize_t put = write(file, (const char *)data + done, bytes - done);
        if (put < 0 && errno != EINTR)
            return false;
        done += put < 0 ? 0 : (size_t)put;
    }
    return true;
}

bool hl_file_replace(const char *path, const hl_blob *parts, size_t count)
{
    char draft[PATH_MAX + sizeof ".XXXXXX"];
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    const int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0)
        return false;
    bool written = true;
    for (size_t i = 0; written && i < count; i++)
        written = hl_file_write(file, parts[i].data, parts[i].bytes);
    if (close(file) == 0 && written && rename(draft, path) == 0)
        return true;
    const int cause = errno;
    unlink(draft);
    errno = cause;
    return false;
}

int hl_file_in_memory(const void *data, size_t bytes)
{
    int file = memfd_create("hotloop", MFD_CLOEXEC);
    if (file >= 0 && file <= STDERR_FILENO) {
        const int moved = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        close(file);
        file = moved;
    }
    if (file >= 0 && (!hl_file_write(file, data, bytes) || lseek(file, 0, SEEK_SET) != 0)) {
        close(file);
        return -1;
    }
    return file;
}
