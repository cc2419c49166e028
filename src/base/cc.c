#include "base/cc.h"

#include "base/file.h"
#include "base/heap.h"
#include "base/process.h"
#include "base/processor.h"
#include "base/shelf.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define QUIET_FLAGS "-w -fmax-errors=3 -fdiagnostics-color=never"
#define LIBRARY_FLAGS                                                                 \
    "-shared -fPIC -pipe -s -fvisibility=hidden -ffunction-sections -fdata-sections " \
    "-Wl,--gc-sections,-z,defs,-z,noexecstack,-Bsymbolic,--as-needed"

typedef struct command {
    hl_heap heap;
    HL_LIST(const char *) words;
} command;

static void add(command *c, const char *word)
{
    HL_PUSH(&c->heap, c->words, word);
}

static void add_all(command *c, const char *const *words)
{
    for (; words && *words; words++)
        add(c, *words);
}

static void add_split(command *c, const char *words)
{
    char *rest = hl_heap_printf(&c->heap, "%s", words);
    for (const char *word; (word = strsep(&rest, " \t"));)
        if (*word)
            add(c, word);
}

/* $CC is one path, spaces and all, or a program and its flags. */
static void add_compiler(command *c)
{
    const char *chosen = secure_getenv("CC");
    if (chosen && strchr(chosen, '/') && access(chosen, X_OK) == 0)
        add(c, chosen);
    else if (chosen)
        add_split(c, chosen);
    if (c->words.count == 0)
        add(c, "cc");
}

static hl_status explain_failure(const char *compiler, char *diagnostics)
{
    static const char undefined[] = "undefined reference to `";
    const char *name = strstr(diagnostics, undefined);
    if (name) {
        name += sizeof undefined - 1;
        return hl_fail(HL_ERROR_SOURCE, "'%.*s' is used but not defined; link the file or library that has it",
                       (int)strcspn(name, "'"), name);
    }
    size_t length = strlen(diagnostics);
    while (length > 0 && diagnostics[length - 1] == '\n')
        diagnostics[--length] = 0;
    return length ? hl_fail(HL_ERROR_SOURCE, "%s", diagnostics) : hl_fail(HL_ERROR_SYSTEM, "%s failed", compiler);
}

static void run(command *c, const char *input, hl_blob *output)
{
    add(c, NULL);
    hl_process process;
    hl_status status = hl_process_run(c->words.at, input, HL_MAX_SOURCE_BYTES, &process);
    if (status == HL_ERROR_SYSTEM)
        hl_set_error("%s; install a C compiler, or name one in $CC", hl_last_error());
    if (status != HL_OK)
        hl_heap_unwind(&c->heap, status);
    if (process.output.bytes > HL_MAX_SOURCE_BYTES)
        status =
            hl_fail(HL_ERROR_SOURCE, "the preprocessed source is over the limit of %d MiB", HL_MAX_SOURCE_BYTES >> 20);
    else if (process.failed)
        status = explain_failure(c->words.at[0], process.errors.data);
    free(process.errors.data);
    if (status == HL_OK && output)
        *output = process.output;
    else
        free(process.output.data);
    if (status != HL_OK)
        hl_heap_unwind(&c->heap, status);
}

/* ---- Reading ---- */

typedef struct reading {
    command command;
    const char *flags, *path, *text;
    const char *const *options;
    hl_blob *output;
} reading;

static void read_source(void *context)
{
    reading *r = context;
    command *c = &r->command;
    add_compiler(c);
    add_split(c, QUIET_FLAGS " -fopenmp");
    add_split(c, r->flags);
    add_all(c, r->options);
    if (!r->path)
        add(c, "-");
    else /* cc takes -name for an option, and @name for a file of options. */
        add(c, hl_heap_printf(&c->heap, "%s%s", *r->path == '-' || *r->path == '@' ? "./" : "", r->path));
    run(c, r->path ? "" : r->text, r->output);
}

static hl_status read_and_tidy(reading r)
{
    const hl_status status = hl_heap_run(&r.command.heap, read_source, &r);
    hl_heap_free(&r.command.heap);
    return status;
}

hl_status hl_cc_preprocess(const char *path, const char *text, const char *const *options, hl_blob *output)
{
    return read_and_tidy(
        (reading){.flags = "-E -x c", .path = path, .text = text, .options = options, .output = output});
}

hl_status hl_cc_check(const char *text)
{
    return read_and_tidy((reading){.flags = "-fsyntax-only -x cpp-output", .text = text});
}

/* ---- What compiled code depends on, besides its text ---- */

static bool find_program(hl_heap *heap, const char *name, struct stat *about)
{
    if (strchr(name, '/'))
        return stat(name, about) == 0;
    const char *search = getenv("PATH");
    char *rest = hl_heap_printf(heap, "%s", search ? search : "/bin:/usr/bin");
    for (const char *folder; (folder = strsep(&rest, ":"));)
        if (stat(hl_heap_printf(heap, "%s/%s", *folder ? folder : ".", name), about) == 0 && S_ISREG(about->st_mode))
            return true;
    return false;
}

/* The size and date of the programs stand for their version, which would take a process to ask for. */
static const char *describe_compiler(command *c)
{
    hl_text text = {0};
    for (size_t i = 0; i < c->words.count; i++) {
        struct stat about;
        hl_text_add(&c->heap, &text, "%s\n", c->words.at[i]);
        if (*c->words.at[i] != '-' && find_program(&c->heap, c->words.at[i], &about))
            hl_text_add(&c->heap, &text, "%lld %lld\n", (long long)about.st_size, (long long)about.st_mtime);
    }
    return text.at;
}

/* ---- Building ---- */

typedef struct building {
    command command;
    const hl_cc_job *job;
    hl_blob *library;
    char *folder, *support_path, *library_path;
} building;

static void write_support(building *b)
{
    const int file = open(b->support_path, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    const bool written = file >= 0 && hl_file_write(file, b->job->support, strlen(b->job->support));
    if (file >= 0)
        close(file);
    if (!written)
        hl_heap_fail(&b->command.heap, HL_ERROR_SYSTEM, "cannot write %s: %s", b->support_path, strerror(errno));
}

static void compile(void *context)
{
    building *b = context;
    command *c = &b->command;
    const char *temporary = secure_getenv("TMPDIR");
    temporary = temporary && *temporary == '/' && access(temporary, W_OK) == 0 ? temporary : P_tmpdir;
    b->folder = hl_heap_printf(&c->heap, "%s/hotloop-XXXXXX", temporary);
    if (!mkdtemp(b->folder))
        hl_heap_fail(&c->heap, HL_ERROR_SYSTEM, "cannot make a folder in %s: %s", temporary, strerror(errno));
    b->support_path = hl_heap_printf(&c->heap, "%s/support.c", b->folder);
    b->library_path = hl_heap_printf(&c->heap, "%s/code.so", b->folder);

    add_split(c, b->job->preprocessed ? "-x cpp-output - -x none" : "-x c - -x none");
    if (b->job->support) {
        write_support(b);
        add(c, b->support_path);
    }
    add_all(c, b->job->inputs);
    add_split(c, "-lm -o");
    add(c, b->library_path);
    run(c, b->job->text, NULL);
    if (!hl_file_read_path(b->library_path, b->library))
        hl_heap_fail(&c->heap, HL_ERROR_SYSTEM, "%s wrote no library: %s", c->words.at[0], strerror(errno));
}

static hl_status compile_and_tidy(void *context, hl_blob *library)
{
    building *b = context;
    b->library = library;
    const hl_status status = hl_heap_run(&b->command.heap, compile, b);
    if (b->library_path) {
        unlink(b->support_path);
        unlink(b->library_path);
        rmdir(b->folder);
    }
    return status;
}

static void build(void *context)
{
    building *b = context;
    const hl_cc_job *job = b->job;
    add_compiler(&b->command);
    add_split(&b->command, QUIET_FLAGS " " LIBRARY_FLAGS);
    add_split(&b->command, job->flags);
    for (size_t i = 0; job->shelf && i < b->command.words.count; i++)
        if (strcmp(b->command.words.at[i], "-march=native") == 0)
            b->command.words.at[i] = hl_heap_printf(&b->command.heap, "-march=%s", job->shelf->target);
    /* gcc's tuning for these levels clears arrays in pieces narrower than their vectors, which keeps them in memory. */
    if (job->shelf && (strcmp(job->shelf->target, "x86-64-v3") == 0 || strcmp(job->shelf->target, "x86-64-v4") == 0))
        add_split(&b->command, "-mtune=skylake-avx512");
    const char *key[] = {describe_compiler(&b->command), hl_processor_traits(), job->text, job->support, NULL};
    /* Code for an unknown processor would be taken for that of any other which shares the cache. */
    const hl_status status = job->inputs || !*hl_processor_traits()
                                 ? compile_and_tidy(b, b->library)
                                 : hl_cache_get(key, compile_and_tidy, b, b->library);
    if (status != HL_OK)
        hl_heap_unwind(&b->command.heap, status);
}

static hl_status build_and_tidy(void *job, hl_blob *library)
{
    building b = {.job = job, .library = library};
    const hl_status status = hl_heap_run(&b.command.heap, build, &b);
    hl_heap_free(&b.command.heap);
    return status;
}

hl_status hl_cc_build(const hl_cc_job *job, hl_blob *library)
{
    const char *const key[] = {job->flags, job->text, job->support, NULL};
    return hl_shelf_get(job->shelf, key, build_and_tidy, (void *)job, library);
}
