#ifndef TESTS_CPU_THREADS_H
#define TESTS_CPU_THREADS_H

#include <dirent.h>
#include <unistd.h>

static inline int count_threads(void)
{
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        return -1;
    for (const struct dirent *task; (task = readdir(tasks));)
        count += task->d_name[0] != '.';
    closedir(tasks);
    return count;
}

/* A thread that has been joined stays listed for a moment. */
static inline int await_threads(int expected)
{
    for (int tries = 0; tries < 1000 && count_threads() != expected; tries++)
        usleep(10000);
    return count_threads();
}

#endif
