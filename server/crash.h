/* Tells a client that its request has ended the worker, so that neither it nor a proxy tries that on the next one. */
#ifndef SERVER_CRASH_H
#define SERVER_CRASH_H

#include "loop.h"

#include <signal.h>

/* The supervisor's signal to a worker that is stuck. */
#define SIGNAL_STUCK SIGXCPU

void crash_watch(const loop *events);

#endif
