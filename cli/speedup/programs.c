/* Timing the user's own shell commands. */
#include "sources.h"

#include "failure.h"
#include "json.h"
#include "text.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FEWEST_ROUNDS = 5, FEWEST_SWEEP_ROUNDS = 3, MOST_ROUNDS = 200, MOST_COUNTS = 32, COMPLAINT_BYTES = 300 };

typedef struct program {
    const char *line;
    series *row;
} program;

/* The process's environment, with the assignments and the thread count in place of any that it has. */
static char **make_environment(const options *parsed, int threads)
{
    size_t count = 0, given = 0;
    while (environ[count])
        count++;
    while (parsed->assignments[given])
        given++;
    const char **all = kept_allocate(count + given + 2, sizeof *all);
    memcpy(all, parsed->assignments, given * sizeof *all);
    if (threads)
        all[given++] = text_format("OMP_NUM_THREADS=%d", threads);
    for (size_t i = 0, end = given; i < count; i++) {
        bool replaced = false;
        for (size_t k = 0; k < given; k++)
            replaced |= strncmp(environ[i], all[k], strcspn(all[k], "=") + 1) == 0;
        if (!replaced)
            all[end++] = environ[i];
    }
    return (char **)all;
}

/* ": " and the last line of the file, or "". */
static const char *last_words(int file)
{
    char tail[COMPLAINT_BYTES + 1] = {0};
    const off_t size = lseek(file, 0, SEEK_END);
    ssize_t length = pread(file, tail, COMPLAINT_BYTES, size > COMPLAINT_BYTES ? size - COMPLAINT_BYTES : 0);
    while (length > 0 && strchr(" \r\n", tail[length - 1]))
        tail[--length] = '\0';
    const char *line = strrchr(tail, '\n');
    return length > 0 ? text_format(": %s", text_printable(line ? line + 1 : tail)) : "";
}

/* A command that fails is marked so. False only if none can be run. */
static bool run(const options *parsed, const program *one, double *elapsed_us)
{
    const int errors = memfd_create("errors", MFD_CLOEXEC);
    if (errors < 0)
        return FAIL(STATUS_FAILED, "cannot keep a command's messages: %s", strerror(errno));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    char *words[] = {"sh", "-c", "--", (char *)one->line, NULL};
    char **environment = make_environment(parsed, one->row->side == ON_CPU ? one->row->threads : 0);
    pid_t child;
    int status = 0;
    const double start = now_us();
    int error = posix_spawn(&child, "/bin/sh", &actions, NULL, words, environment);
    if (!error && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        error = errno;
    *elapsed_us = now_us() - start;
    posix_spawn_file_actions_destroy(&actions);
    if (status) {
        one->row->failed = true;
        one->row->missing = WIFEXITED(status) ? text_format("exit status %d%s", WEXITSTATUS(status), last_words(errors))
                                              : text_format("%s%s", strsignal(WTERMSIG(status)), last_words(errors));
    }
    close(errors);
    return !error || FAIL(STATUS_FAILED, "cannot run /bin/sh: %s", strerror(error));
}

static bool add_program(const occasion *now, const char *word, program *programs, size_t *count)
{
    const int length = (int)strcspn(word, "=");
    if (!length || !word[length] || !word[length + 1])
        return FAIL(STATUS_USAGE, "--command: '%s' is not of the form NAME=LINE, such as serial=./a.out", word);
    const char *name = text_format("%.*s", length, word), *line = word + length + 1;
    series like = series_named(name);
    const bool swept = like.side == ON_CPU && !like.threads && has_word(name, "openmp,omp");
    like.threads += swept;
    do {
        series *row = heat_series(now->heat, &like);
        for (size_t i = 0; i < *count; i++)
            if (programs[i].row == row)
                return FAIL(STATUS_USAGE, "--command: %s is given twice", series_label(row));
        programs[(*count)++] = (program){line, row};
    } while (swept && (like.threads = next_thread_count(like.threads, cores_to_use(now->options), now->in_full)));
    if (now->in_full)
        study_setting(now->study, text_format("command %s", name), line);
    return true;
}

bool measure_programs(const occasion *now)
{
    const options *parsed = now->options;
    for (const char **word = parsed->assignments; *word; word++)
        if (!strchr(*word, '=') || **word == '=')
            return FAIL(STATUS_USAGE, "'%s' is not of the form name=value; put a whole command in quotes", *word);
    size_t named = 0, count = 0;
    while (parsed->programs[named])
        named++;
    program *programs = kept_allocate(named * MOST_COUNTS, sizeof *programs);
    for (size_t i = 0; i < named; i++)
        if (!add_program(now, parsed->programs[i], programs, &count))
            return false;
    if (count < 2)
        return FAIL(STATUS_USAGE, "a speed-up needs two commands, or one named openmp and several cores");

    size_t *order = kept_allocate(count, sizeof *order);
    uint64_t random = parsed->seed;
    const int fewest = now->in_full ? FEWEST_ROUNDS : FEWEST_SWEEP_ROUNDS;
    const double end = now_us() + now->budget_us;
    /* Round 0 warms up. */
    for (int round = 0; round <= MOST_ROUNDS && (round <= fewest || now_us() < end); round++) {
        shuffle(order, count, &random);
        for (size_t i = 0; i < count; i++) {
            const program *one = &programs[order[i]];
            double elapsed_us;
            if (one->row->failed)
                continue;
            bench_progress(text_format("%s%s: %s", now->stage, round ? text_format("round %d", round) : "warming up",
                                       series_label(one->row)));
            if (!run(parsed, one, &elapsed_us))
                return false;
            if (round)
                series_add(one->row, elapsed_us);
        }
    }
    for (size_t i = 0; i < count; i++)
        series_finish(programs[i].row, NULL, 0);
    now->study->title = "Commands";
    now->study->counted = "runs";
    now->study->method = "A run is timed from starting the shell to its exit, after one run to warm up. The commands "
                         "take turns in a random order. Their results were not compared.";
    now->study->breakdown.missing = "commands are timed from outside; give the C file to have it traced";
    return true;
}
