/* Makes one allocation of the library's fail, or one of its calls to CUDA, NVRTC or OpenCL. */
#ifndef TESTS_FAULTS_INJECTION_H
#define TESTS_FAULTS_INJECTION_H

#include <stdbool.h>

/* Of memory, a mapping or a thread. The linker must wrap the functions that injection.c stands in for. */
#define INJECT_ALLOCATION "an allocation"

/* The names of the drivers' functions, ended by NULL. They can fail once the drivers are loaded and then watched. */
extern const char *const injection_calls[];
void injection_watch_drivers(void);

/* Fails the n-th such call from now. One that frees something still frees it. */
void injection_arm(const char *call, int nth);
bool injection_has_struck(void);

/* Blocks of memory, threads and OpenCL objects that the library holds. */
long injection_live_count(void);

#endif
