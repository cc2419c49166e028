/* A kernel with a value for each of its parameters: what every command starts from. */
#ifndef CLI_JOB_H
#define CLI_JOB_H

#include "argument.h"
#include "options.h"

typedef struct job {
    const options *options;
    hl_kernel *kernel; /* open on the route asked for, with nothing bound */
    const hl_function *function;
    argument *arguments; /* the parameters in order, then the globals that were given */
    size_t count;
    array result; /* a returned value for each call; not allocated for void */
    hl_arg *args; /* the unbound parameters, as job_select left them */
    size_t arg_count;
} job;

/* job_close follows, whether or not it succeeds. */
bool job_open(const options *parsed, hl_route route, job *opened);
void job_close(job *task);

/* These take any kernel opened from the job's file. */
bool job_bind(const job *task, hl_kernel *kernel);
bool job_prepare(const job *task, hl_kernel *kernel);
bool job_read_state(hl_kernel *kernel, const argument *arg, array *into);

/* Whether a call may leave something for the next, in a bound array or a global that the compiler can see. */
bool job_has_state(const job *task);

/* What --largest gives, laid out like `args`; or NULL. */
bool job_largest(const job *task, const hl_arg **largest);

/* Points `args` at that call's slices. */
void job_select(job *task, size_t call);

#endif
