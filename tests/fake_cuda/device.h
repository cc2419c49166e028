/* The fake device: its limits, its settings, and how it fails. */
#ifndef FAKE_CUDA_DEVICE_H
#define FAKE_CUDA_DEVICE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CUDA_ERROR_TABLE(X)                                                                                  \
    X(CUDA_SUCCESS, 0, "no error")                                                                           \
    X(CUDA_ERROR_INVALID_VALUE, 1, "invalid argument")                                                       \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2, "out of memory")                                                          \
    X(CUDA_ERROR_NOT_INITIALIZED, 3, "initialization error")                                                 \
    X(CUDA_ERROR_NO_DEVICE, 100, "no CUDA-capable device is detected")                                       \
    X(CUDA_ERROR_INVALID_DEVICE, 101, "invalid device ordinal")                                              \
    X(CUDA_ERROR_INVALID_IMAGE, 200, "device kernel image is invalid")                                       \
    X(CUDA_ERROR_INVALID_CONTEXT, 201, "invalid device context")                                             \
    X(CUDA_ERROR_NO_BINARY_FOR_GPU, 209, "no kernel image is available for execution on the device")         \
    X(CUDA_ERROR_INVALID_HANDLE, 400, "invalid resource handle")                                             \
    X(CUDA_ERROR_NOT_FOUND, 500, "named symbol not found")                                                   \
    X(CUDA_ERROR_NOT_READY, 600, "device not ready")                                                         \
    X(CUDA_ERROR_ILLEGAL_ADDRESS, 700, "an illegal memory access was encountered")                           \
    X(CUDA_ERROR_LAUNCH_TIMEOUT, 702, "the launch timed out and was terminated")                             \
    X(CUDA_ERROR_ILLEGAL_INSTRUCTION, 715, "an illegal instruction was encountered")                         \
    X(CUDA_ERROR_MISALIGNED_ADDRESS, 716, "misaligned address")                                              \
    X(CUDA_ERROR_LAUNCH_FAILED, 719, "unspecified launch failure")                                           \
    X(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, 720, "too many blocks in cooperative launch")                 \
    X(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900, "operation not permitted when stream is capturing")        \
    X(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, 901, "operation failed due to a previous error during capture") \
    X(CUDA_ERROR_UNKNOWN, 999, "unknown error")

#define CUDA_ERROR_ENUMERATOR(name, number, text) name = (number),
typedef enum CUresult { CUDA_ERROR_TABLE(CUDA_ERROR_ENUMERATOR) } CUresult;

/* An H100's, but for a multiprocessor's threads: that is what its registers hold at 64 to a thread. */
enum {
    WARP = 32,
    MAX_BLOCK_THREADS = 1024,
    MULTIPROCESSOR_THREADS = 1024,
    MULTIPROCESSOR_BLOCKS = 32,
    MULTIPROCESSOR_SHARED = 228 * 1024,
    RESERVED_SHARED = 1024, /* for each block */
    DEFAULT_SHARED = 48 * 1024,
    MAX_SHARED = MULTIPROCESSOR_SHARED - RESERVED_SHARED,
};

/* A NaN as a float and, twice over, as a double; a wild index as an integer. */
#define POISON 0x7ff5a5a57ff5a5a5ull

typedef struct device_settings {
    long devices, multiprocessors, memory_mib, seed, delay_us, watchdog_s, slowdown, trace, strict;
    long version, architecture, time_limit_ms, time_slice_us, launches_block, has_one_queue;
} device_settings;

extern device_settings settings;
extern atomic_int sticky_error;
extern atomic_long problem_count;

/* Describes a mistake of the driver's user on stderr, and returns `error`. */
CUresult problem(CUresult error, const char *format, ...) __attribute__((format(printf, 2, 3)));

void poison(void *memory, size_t bytes);
uint64_t now_ns(void);

static inline uint32_t random_below(uint64_t *state, uint32_t limit)
{
    *state = *state * 6364136223846793005ull + 1442695040888963407ull;
    return (*state >> 32) * limit >> 32;
}

#endif
