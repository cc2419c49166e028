#include "api/options.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static bool has_flag(const char *word, const char *letters)
{
    return word[0] == '-' && word[1] && strchr(letters, word[1]) && word[2];
}

hl_status hl_options_check(const hl_options *options)
{
    if ((unsigned)options->route >= HL_ROUTE_COUNT)
        return hl_fail(HL_ERROR_USAGE, "there is no route %d", (int)options->route);
    if ((unsigned)options->baseline > HL_BASELINE_TRACED)
        return hl_fail(HL_ERROR_USAGE, "there is no baseline %d", (int)options->baseline);
    if (options->baseline && options->reference)
        return hl_fail(HL_ERROR_USAGE, "a kernel cannot be both the reference and the baseline");
    if (options->threads < 0)
        return hl_fail(HL_ERROR_USAGE, "the number of threads cannot be %d", options->threads);
    if (options->max_cores < 0)
        return hl_fail(HL_ERROR_USAGE, "the limit on cores cannot be %d", options->max_cores);
    if (options->max_cores && options->threads > options->max_cores)
        return hl_fail(HL_ERROR_USAGE, "%d threads are more than the limit of %d on cores", options->threads,
                       options->max_cores);
    if (!(options->deadline_seconds >= 0))
        return hl_fail(HL_ERROR_USAGE, "the deadline cannot be %g seconds", options->deadline_seconds);
    if (options->no_resident && options->route == HL_ROUTE_RESIDENT)
        return hl_fail(HL_ERROR_USAGE, "the resident route is both forced and forbidden");
    for (const char *const *word = options->preprocessor; word && *word; word++)
        if (!has_flag(*word, "DUI"))
            return hl_fail(HL_ERROR_USAGE, "the preprocessor takes -DNAME, -UNAME and -Idir, and not '%s'", *word);
    for (const char *const *word = options->link; word && *word; word++)
        if (**word == '-' && !has_flag(*word, "lL"))
            return hl_fail(HL_ERROR_USAGE, "linking takes files, -lname and -Ldir, and not '%s'", *word);
    return HL_OK;
}

typedef HL_LIST(const char *) word_list;

static void add_input(hl_heap *heap, word_list *inputs, const char *prefix, const char *word)
{
    HL_PUSH(heap, *inputs, hl_heap_printf(heap, "%s%s", prefix, word));
}

/* Paths are made absolute, since code is built and loaded later. A library is then found where it was linked. */
static void add_linked_path(hl_heap *heap, word_list *inputs, const char *word)
{
    const bool folder = *word == '-';
    char path[PATH_MAX];
    if (!realpath(folder ? word + 2 : word, path))
        hl_heap_fail(heap, HL_ERROR_SOURCE, "cannot link %s: %s", word, strerror(errno));
    add_input(heap, inputs, folder ? "-L" : "", path);
    if (!folder)
        path[strrchr(path, '/') - path + 1] = 0;
    add_input(heap, inputs, "", "-Xlinker");
    add_input(heap, inputs, "-rpath=", path);
}

const char *const *hl_options_inputs(hl_heap *heap, const hl_options *options)
{
    if (!options->link || !*options->link)
        return NULL;
    word_list inputs = {0};
    for (const char *const *word = options->preprocessor; word && *word; word++)
        add_input(heap, &inputs, "", *word);
    for (const char *const *word = options->link; *word; word++)
        if (has_flag(*word, "l"))
            add_input(heap, &inputs, "", *word);
        else
            add_linked_path(heap, &inputs, *word);
    HL_PUSH(heap, inputs, NULL);
    return inputs.at;
}
