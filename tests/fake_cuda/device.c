#include "device.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

device_settings settings;
atomic_int sticky_error;
atomic_long problem_count;

static long setting(const char *name, long otherwise)
{
    const char *text = getenv(name);
    return text && *text ? strtol(text, NULL, 0) : otherwise;
}

__attribute__((constructor)) static void read_settings(void)
{
    settings = (device_settings){
        .devices = setting("FAKE_CUDA_DEVICES", 1),
        .multiprocessors = setting("FAKE_CUDA_MULTIPROCESSORS", 4),
        .memory_mib = setting("FAKE_CUDA_MEMORY_MIB", 8192),
        .seed = setting("FAKE_CUDA_SEED", 1),
        .delay_us = setting("FAKE_CUDA_DELAY_US", 100),
        .watchdog_s = setting("FAKE_CUDA_WATCHDOG_S", 30),
        .slowdown = setting("FAKE_CUDA_SLOWDOWN", 1),
        .trace = setting("FAKE_CUDA_TRACE", 0),
        .strict = setting("FAKE_CUDA_STRICT", 0),
        .version = setting("FAKE_CUDA_VERSION", 13000),
        .architecture = setting("FAKE_CUDA_ARCHITECTURE", 90),
        .time_limit_ms = setting("FAKE_CUDA_TIME_LIMIT_MS", 0),
        .time_slice_us = setting("FAKE_CUDA_TIME_SLICE_US", 0),
        .launches_block = setting("CUDA_LAUNCH_BLOCKING", 0),
        .has_one_queue = setting("CUDA_DEVICE_MAX_CONNECTIONS", 8) == 1,
    };
}

CUresult problem(CUresult error, const char *format, ...)
{
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    fprintf(stderr, "fake CUDA: %s\n", text);
    problem_count++;
    return error;
}

void poison(void *memory, size_t bytes)
{
    const uint64_t word = POISON;
    size_t done = bytes < sizeof word ? bytes : sizeof word;
    memcpy(memory, &word, done);
    for (; done < bytes; done *= 2)
        memcpy((char *)memory + done, memory, done < bytes - done ? done : bytes - done);
}

uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
