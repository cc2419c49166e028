/* hotloop._native.Handle: a kernel, and what its next call can reuse. */
#ifndef PYTHON_HANDLE_H
#define PYTHON_HANDLE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL hotloop_numpy
#ifndef IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "hotloop.h"

#include <pthread.h>

typedef struct parameter {
    const hl_param *about;
    PyObject *name;       /* interned */
    PyArray_Descr *dtype; /* of its elements */
    PyObject *seen_dtype; /* the last other one that was found to be the same, or NULL */
    bool is_bound, is_bound_to_null;

    PyObject *value; /* what this call has for it, or NULL */
    hl_arg given;    /* in the last call, or HL_NONE */
} parameter;

typedef struct handle {
    PyObject ob_base;
    PyObject *(*vectorcall)(PyObject *, PyObject *const *, size_t, PyObject *);
    hl_kernel *kernel; /* NULL once it is closed */
    const hl_function *function;
    parameter *params; /* the function's, then its globals, then its result */
    size_t param_count, named_count;
    hl_arg *inferred; /* for each of the function's parameters */
    hl_arg *args;     /* for each unbound one */
    void *result;     /* room for the returned value */
    bool has_sizes;   /* `inferred` follows from `given` */
    bool may_block;   /* no call says how long the next will take */
    bool was_short;   /* the last call, which had the same shapes and numbers */

    pthread_mutex_t lock;
    unsigned holder_forks; /* `forks`, when it was taken */
} handle;

/* How many times this process and its ancestors have been forked from. */
extern unsigned forks;

/* Threads take turns. These fail with an exception set, as all that return bool or a pointer here do. */
bool handle_enter(handle *self);
void handle_leave(handle *self);

/* Raises the exception for a library call that failed, and returns false; or else returns true. */
bool succeeded(hl_status status);

/* Calls a function of hotloop._values, with arguments as for Py_BuildValue("(...)"). */
PyObject *call_helper(const char *name, const char *format, ...);

/* Describes `*value`, replacing that reference if the library needs another object. It never copies what `is_written`.
 */
bool value_to_arg(parameter *param, PyObject **value, bool is_written, hl_arg *arg);

/* A new array of the shape in `arg`, whose `data` is set to the array's. */
PyObject *value_allocate(const parameter *param, bool zeroed, hl_arg *arg);

/* A Python number, or a NumPy record, from one element. */
PyObject *value_from_element(const parameter *param, const void *element);

/* A copy of what hl_kernel_binding gave. */
PyObject *value_from_binding(const parameter *param, hl_arg held);

PyObject *handle_call(PyObject *object, PyObject *const *values, size_t positional, PyObject *names);
PyObject *handle_prepare(PyObject *object, PyObject *arguments);

/* Lets go of the first `count` parameters' values. */
void handle_forget_values(handle *self, size_t count);

/* A parameter or a global. */
parameter *handle_find(const handle *self, PyObject *name);

#endif
