#include "output.h"

#include "failure.h"
#include "npy.h"
#include "record.h"
#include "text.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool cannot_write(const char *path, const char *cause)
{
    return FAIL(STATUS_FAILED, "cannot write %s: %s", path, cause);
}

static bool comes_from(const argument *arg, const struct stat *file)
{
    struct stat input;
    return arg && arg->origin == FROM_FILE && stat(arg->text, &input) == 0 && input.st_dev == file->st_dev &&
           input.st_ino == file->st_ino;
}

bool outputs_check(const job *task, const output *outputs, size_t count)
{
    for (const output *item = outputs; item < outputs + count; item++) {
        struct stat existing;
        if (lstat(item->path, &existing) != 0) {
            if (errno != ENOENT)
                return cannot_write(item->path, strerror(errno));
            continue;
        }
        if (S_ISDIR(existing.st_mode))
            return cannot_write(item->path, strerror(EISDIR));
        for (const argument *arg = task->arguments; arg < task->arguments + task->count; arg++)
            if (arg != item->source && comes_from(arg, &existing))
                return FAIL(STATUS_USAGE, "the result %s would replace %s, the input for %s; choose another --out",
                            item->name, item->path, arg->param.name);
    }
    return true;
}

static bool make_folders(const char *folder)
{
    char *path = text_format("%s/", folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST)
            return cannot_write(path, strerror(errno));
        *slash = '/';
    }
    return true;
}

/* Each records why it fails. */
typedef bool (*writer)(FILE *file, const output *item, const void *context);

static bool write_values(FILE *file, const output *item, const void *unused)
{
    (void)unused;
    if (!item->source || !item->source->file_descr)
        return npy_write(file, item->values, NULL);
    array records = item->source->file_element;
    bool ok = record_convert(item->values, &records) && npy_write(file, &records, item->source->file_descr);
    array_free(&records);
    return ok;
}

/* `temporary` is set once that file exists. */
static bool write_temporary(const output *item, writer write_item, const void *context, const char **temporary)
{
    const char *name = basename(item->path);
    const char *path = text_format("%.*s.%s.%ld.partial", (int)(name - item->path), item->path, name, (long)getpid());
    FILE *file = fopen(path, "wbxe");
    if (!file)
        return cannot_write(item->path, strerror(errno));
    *temporary = path;
    bool ok = write_item(file, item, context) || cannot_write(item->path, failure_message());

    /* A file that is replaced keeps its permissions, and its successor is on the disk before it goes. */
    struct stat old;
    if (ok && stat(item->path, &old) == 0 &&
        (fchmod(fileno(file), old.st_mode & 0777) != 0 || fflush(file) != 0 || fsync(fileno(file)) != 0))
        ok = cannot_write(item->path, strerror(errno));
    if (fclose(file) != 0 && ok)
        ok = cannot_write(item->path, strerror(errno));
    return ok;
}

static const char **temporaries;

static void remove_temporaries(void)
{
    for (const char **path = temporaries; *path; path++)
        unlink(*path);
}

static void stop_writing(int number)
{
    remove_temporaries();
    raise(number);
}

static bool replace_all(const output *outputs, size_t count, writer write_item, const void *context)
{
    static const int stops[] = {SIGINT, SIGTERM, SIGHUP, SIGXFSZ};
    struct sigaction before[COUNT_OF(stops)], cleanup = {.sa_handler = stop_writing, .sa_flags = (int)SA_RESETHAND};
    temporaries = kept_allocate(count + 1, sizeof *temporaries);
    for (size_t i = 0; i < COUNT_OF(stops); i++)
        if (sigaction(stops[i], NULL, &before[i]) == 0 && before[i].sa_handler == SIG_DFL)
            sigaction(stops[i], &cleanup, NULL);

    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = write_temporary(&outputs[i], write_item, context, &temporaries[i]);
    for (size_t i = 0; ok && i < count; i++)
        ok = rename(temporaries[i], outputs[i].path) == 0 || cannot_write(outputs[i].path, strerror(errno));
    if (!ok)
        remove_temporaries();

    for (size_t i = 0; i < COUNT_OF(stops); i++)
        sigaction(stops[i], &before[i], NULL);
    return ok;
}

bool outputs_write(const char *folder, const output *outputs, size_t count)
{
    return make_folders(folder) && replace_all(outputs, count, write_values, NULL);
}

typedef struct blob {
    const void *data;
    size_t bytes;
} blob;

static bool write_blob(FILE *file, const output *item, const void *context)
{
    (void)item;
    const blob *all = context;
    return fwrite(all->data, 1, all->bytes, file) == all->bytes || FAIL(STATUS_FAILED, "%s", strerror(errno));
}

bool output_replace(const char *path, const void *data, size_t bytes)
{
    struct stat old;
    if (stat(path, &old) == 0 && !S_ISREG(old.st_mode))
        return cannot_write(path, "it is not an ordinary file");
    return replace_all(&(output){.path = path}, 1, write_blob, &(blob){data, bytes});
}

bool is_same_file(const char *one, const char *other)
{
    struct stat first, second;
    return stat(one, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}
