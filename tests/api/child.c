#include "api/child.h"

#include "api/check.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HANG_SECONDS = 120 };

pid_t start_child(int (*body)(const void *context), const void *context)
{
    fflush(NULL);
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        alarm(HANG_SECONDS);
        exit(body(context));
    }
    return child;
}

int await_child(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}
