/* Keeps a worker running. This process never loads a kernel or a GPU's driver, so it can always fork a fresh one. */
#ifndef SERVER_SUPERVISOR_H
#define SERVER_SUPERVISOR_H

#include "listeners.h"
#include "service.h"

#include <sys/types.h>

typedef struct supervisor {
    const options *options;
    service blank; /* what each child starts from */
    listeners sockets;
    pid_t worker, stand_in; /* 0 where there is none */
    bool is_serving;
} supervisor;

/* Returns once the first worker is serving. After a failure no child is left. */
bool supervisor_start(supervisor *boss);

/* Replaces workers that are lost, until SIGTERM or SIGINT. */
bool supervisor_run(supervisor *boss);

#endif
