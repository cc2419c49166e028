/* The supervisor's children. Each returns its exit status. */
#ifndef SERVER_WORKER_H
#define SERVER_WORKER_H

#include "listeners.h"
#include "service.h"

#include <signal.h>

/* From the worker once its kernels are loaded, and back to it once the stand-in has gone. */
#define SIGNAL_READY SIGUSR1

/* `host` has its limits, token and board. A failure is left on the board. */
int worker_run(service *host, const options *parsed, const listeners *sockets);

/* Answers while there is no worker: health, metrics, and refusals that give the reason. */
int stand_in_run(service *host, const char *reason, const listeners *sockets);

#endif
