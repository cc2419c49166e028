#include "base/process.h"

#include "base/error.h"
#include "base/file.h"
#include "base/fork.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns an error number. The child starts with ordinary signals, whatever this thread blocks or ignores. */
static int spawn(const char *const *words, int input, int output, int errors, pid_t *child)
{
    posix_spawn_file_actions_t streams;
    posix_spawn_file_actions_init(&streams);
    posix_spawn_file_actions_adddup2(&streams, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&streams, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&streams, errors, STDERR_FILENO);

    sigset_t signals;
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGCHLD);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    const int error = posix_spawnp(child, words[0], &streams, &attributes, (char *const *)words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&streams);
    return error;
}

static bool drain(int pipe, size_t limit, hl_blob *output)
{
    size_t capacity = 0;
    for (ssize_t got = 1; got != 0 && output->bytes <= limit;) {
        if (output->bytes == capacity) {
            capacity = 2 * capacity + (64 << 10);
            void *larger = realloc(output->data, capacity + 1);
            if (!larger)
                return false;
            output->data = larger;
        }
        got = read(pipe, (char *)output->data + output->bytes, capacity - output->bytes);
        if (got < 0 && errno != EINTR)
            return false;
        output->bytes += got < 0 ? 0 : (size_t)got;
        ((char *)output->data)[output->bytes] = 0;
    }
    return true;
}

static hl_status collect(pid_t child, int pipe, int errors, size_t limit, hl_process *process)
{
    const bool drained = drain(pipe, limit, &process->output);
    close(pipe);
    int ending = 0;
    pid_t reaped;
    while ((reaped = waitpid(child, &ending, 0)) < 0 && errno == EINTR)
        continue;
    if (!drained || !hl_file_read(errors, &process->errors)) {
        free(process->output.data);
        return hl_fail(HL_ERROR_MEMORY, "out of memory for a program's output");
    }
    /* A host that ignores SIGCHLD, or reaps every child itself, leaves us only the program's words to go by. */
    process->failed = reaped == child ? ending != 0 : strstr(process->errors.data, "error") != NULL;
    return HL_OK;
}

hl_status hl_process_run(const char *const *words, const char *input, size_t limit, hl_process *process)
{
    *process = (hl_process){0};
    const int given = hl_file_in_memory(input, strlen(input)), errors = hl_file_in_memory("", 0);
    int ends[2] = {-1, -1};
    pid_t child = -1;
    int error;
    /* A forked child would keep the pipe open, and its end would never come. */
    hl_forks_hold();
    if (given >= 0 && errors >= 0 && pipe2(ends, O_CLOEXEC) == 0) {
        error = spawn(words, given, ends[1], errors, &child);
        close(ends[1]);
        if (error)
            close(ends[0]);
    } else {
        error = errno;
    }
    hl_forks_release();
    const hl_status status = error ? hl_fail(HL_ERROR_SYSTEM, "cannot run %s: %s", words[0], strerror(error))
                                   : collect(child, ends[0], errors, limit, process);
    if (given >= 0)
        close(given);
    if (errors >= 0)
        close(errors);
    return status;
}
