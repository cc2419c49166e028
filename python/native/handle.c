/* A handle's life, its bindings, and the module. hotloop.Kernel gives these methods their public form. */
#define IMPORTS_NUMPY
#include "handle.h"

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <structmember.h>

/* In the stable ABI from 3.12, and the same in 3.11. */
#ifndef Py_TPFLAGS_HAVE_VECTORCALL
#define Py_TPFLAGS_HAVE_VECTORCALL (1UL << 11)
PyAPI_FUNC(PyObject *) PyVectorcall_Call(PyObject *callable, PyObject *tuple, PyObject *dict);
#endif

/* Evaluates a library call while other threads run. */
#define RELEASED(call)                                       \
    ({                                                       \
        PyThreadState *const released = PyEval_SaveThread(); \
        const hl_status status = (call);                     \
        PyEval_RestoreThread(released);                      \
        status;                                              \
    })

unsigned forks;

static void count_fork(void)
{
    forks++;
}

bool succeeded(hl_status status)
{
#define STATUS_NAME(name, text) #name,
    static const char *const names[] = {HL_STATUS_TABLE(STATUS_NAME)};
    if (status != HL_OK)
        Py_XDECREF(call_helper("raise_failure", "(sy)", names[status], hl_last_error()));
    return status == HL_OK;
}

static bool take_lock(handle *self)
{
    int error = pthread_mutex_trylock(&self->lock);
    if (error && self->holder_forks == forks) {
        PyThreadState *released = PyEval_SaveThread();
        error = pthread_mutex_lock(&self->lock);
        PyEval_RestoreThread(released);
    }
    if (error)
        return PyErr_Format(PyExc_RuntimeError, error == EDEADLK
                                                    ? "the kernel was used from inside its own call"
                                                    : "the kernel was in a call when this process was forked");
    self->holder_forks = forks;
    return true;
}

bool handle_enter(handle *self)
{
    if (!take_lock(self))
        return false;
    if (self->kernel)
        return true;
    handle_leave(self);
    return PyErr_Format(PyExc_ValueError, "the kernel is closed");
}

void handle_leave(handle *self)
{
    pthread_mutex_unlock(&self->lock);
}

/* Leaves, and passes `result` on. */
static PyObject *leave_with(handle *self, PyObject *result)
{
    handle_leave(self);
    return result;
}

static PyObject *none_if(bool ok)
{
    return ok ? Py_NewRef(Py_None) : NULL;
}

/* ---- Life ---- */

static PyObject *make_dtype(const hl_param *about)
{
    PyObject *fields = PyList_New((Py_ssize_t)about->field_count);
    for (size_t i = 0; fields && i < about->field_count; i++) {
        const hl_field *field = &about->fields[i];
        PyObject *item = Py_BuildValue("(ssnn)", field->name, hl_type_name(field->type), field->offset, field->count);
        if (!item || PyList_SetItem(fields, (Py_ssize_t)i, item) != 0)
            Py_CLEAR(fields);
    }
    return call_helper("make_dtype", "(snN)", hl_type_name(about->type), about->element_size, fields);
}

static bool describe(handle *self, parameter *param, const hl_param *about)
{
    hl_arg held = {.type = HL_NONE};
    param->about = about;
    if (param < self->params + self->named_count && !succeeded(hl_kernel_binding(self->kernel, about->name, &held)))
        return false;
    /* A global is bound even if its name finds a parameter. */
    param->is_bound = held.type != HL_NONE || param >= self->params + self->param_count;
    param->is_bound_to_null = held.type != HL_NONE && about->rank && !held.data;
    self->may_block |= about->steers || (about->type == HL_STRUCT && !about->rank && about->direction == HL_IN);
    return (param->name = PyUnicode_InternFromString(about->name)) &&
           (about->type == HL_NONE || (param->dtype = (PyArray_Descr *)make_dtype(about)));
}

static bool fill(handle *self)
{
    const hl_function *function = self->function = hl_kernel_function(self->kernel);
    self->may_block = function->fallback;
    self->params = PyMem_Calloc(function->param_count + function->global_count + 1, sizeof *self->params);
    self->inferred = PyMem_Calloc(2 * function->param_count + 1, sizeof *self->inferred);
    self->result = PyMem_Calloc(function->result.element_size + 1, 1);
    if (!self->params || !self->inferred || !self->result)
        return PyErr_NoMemory();
    self->args = self->inferred + function->param_count;
    self->param_count = function->param_count;
    self->named_count = function->param_count + function->global_count;
    for (size_t i = 0; i <= self->named_count; i++) {
        const hl_param *about = i < self->param_count   ? &function->params[i]
                                : i < self->named_count ? &function->globals[i - self->param_count]
                                                        : &function->result;
        if (!describe(self, &self->params[i], about))
            return false;
    }
    return true;
}

/* Takes over `kernel`. */
static PyObject *wrap(PyTypeObject *type, hl_kernel *kernel)
{
    handle *self = (handle *)PyType_GenericAlloc(type, 0);
    if (!self) {
        hl_kernel_close(kernel);
        return NULL;
    }
    pthread_mutexattr_t checked;
    pthread_mutexattr_init(&checked);
    pthread_mutexattr_settype(&checked, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&self->lock, &checked);
    self->vectorcall = handle_call;
    self->kernel = kernel;
    if (fill(self))
        return (PyObject *)self;
    Py_DECREF((PyObject *)self);
    return NULL;
}

/* Converts a tuple of bytes to a NULL-terminated list, which the caller frees. */
static int to_words(PyObject *tuple, void *place)
{
    const Py_ssize_t count = PyTuple_Size(tuple);
    const char **words = *(const char ***)place = PyMem_Calloc((size_t)count + 2, sizeof *words);
    if (!words)
        return PyErr_NoMemory() != NULL;
    for (Py_ssize_t i = 0; i < count; i++)
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, i), (char **)&words[i], NULL) != 0)
            return false;
    return count >= 0;
}

static int to_flag(PyObject *value, void *place)
{
    const int truth = PyObject_IsTrue(value);
    *(bool *)place = truth > 0;
    return truth >= 0;
}

static int to_size(PyObject *value, void *place)
{
    const Py_ssize_t size = PyNumber_AsSsize_t(value, NULL);
    if (size < 0 && !PyErr_Occurred())
        PyErr_Format(PyExc_ValueError, "a limit on memory cannot be %zd bytes", size);
    *(size_t *)place = (size_t)size;
    return size >= 0;
}

static PyObject *handle_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {
        "name",         "source",      "bundle",    "function",      "route",       "device",           "link",
        "preprocessor", "threads",     "max_cores", "staging_bytes", "local_bytes", "deadline_seconds", "no_checks",
        "no_fma",       "no_resident", "p99",       "remeasure",     "recompile",   "reference",        NULL};
    const char *name, *source = NULL, *bundle = NULL, *route = "auto";
    Py_ssize_t bundle_bytes = 0;
    hl_options options = {0};
    hl_kernel *kernel = NULL;
    bool ok = PyArg_ParseTupleAndKeywords(
                  arguments, keywords, "y|$yy#zszO&O&iiO&O&dO&O&O&O&O&O&O&:load", names, &name, &source, &bundle,
                  &bundle_bytes, &options.function, &route, &options.device, to_words, &options.link, to_words,
                  &options.preprocessor, &options.threads, &options.max_cores, to_size, &options.staging_bytes, to_size,
                  &options.local_bytes, &options.deadline_seconds, to_flag, &options.no_checks, to_flag,
                  &options.no_fma, to_flag, &options.no_resident, to_flag, &options.p99, to_flag, &options.remeasure,
                  to_flag, &options.recompile, to_flag, &options.reference) &&
              succeeded(hl_route_find(route, &options.route));
    ok = ok && succeeded(RELEASED(bundle ? hl_kernel_open_bundle(name, bundle, (size_t)bundle_bytes, &options, &kernel)
                                  : source ? hl_kernel_open_source(name, source, &options, &kernel)
                                           : hl_kernel_open(name, &options, &kernel)));
    PyMem_Free((void *)options.link);
    PyMem_Free((void *)options.preprocessor);
    return ok ? wrap(type, kernel) : NULL;
}

static void handle_dealloc(PyObject *object)
{
    handle *self = (handle *)object;
    PyTypeObject *type = Py_TYPE(object);
    hl_kernel_close(self->kernel);
    for (size_t i = 0; self->params && i <= self->named_count; i++) {
        Py_XDECREF(self->params[i].name);
        Py_XDECREF((PyObject *)self->params[i].dtype);
        Py_XDECREF(self->params[i].seen_dtype);
    }
    PyMem_Free(self->params);
    PyMem_Free(self->inferred);
    PyMem_Free(self->result);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF((PyObject *)type);
}

static PyObject *handle_close(PyObject *object, PyObject *Py_UNUSED(none))
{
    handle *self = (handle *)object;
    if (!take_lock(self))
        return NULL;
    hl_kernel_close(self->kernel);
    self->kernel = NULL;
    return leave_with(self, none_if(true));
}

static PyObject *handle_clone(PyObject *object, PyObject *Py_UNUSED(none))
{
    handle *self = (handle *)object;
    hl_kernel *clone;
    if (!handle_enter(self))
        return NULL;
    return leave_with(self,
                      succeeded(RELEASED(hl_kernel_clone(self->kernel, &clone))) ? wrap(Py_TYPE(object), clone) : NULL);
}

static PyObject *handle_save(PyObject *object, PyObject *Py_UNUSED(none))
{
    handle *self = (handle *)object;
    void *data = NULL;
    size_t bytes;
    if (!handle_enter(self))
        return NULL;
    const bool ok = succeeded(RELEASED(hl_kernel_save(self->kernel, &data, &bytes)));
    PyObject *bundle = ok ? PyBytes_FromStringAndSize(data, (Py_ssize_t)bytes) : NULL;
    free(data);
    return leave_with(self, bundle);
}

static PyObject *handle_rest(PyObject *object, PyObject *Py_UNUSED(none))
{
    handle *self = (handle *)object;
    return handle_enter(self) ? leave_with(self, none_if(succeeded(RELEASED(hl_kernel_rest(self->kernel))))) : NULL;
}

/* ---- Bindings ---- */

static bool bind(handle *self, parameter *param, const hl_arg *value)
{
    if (!succeeded(RELEASED(hl_kernel_bind(self->kernel, param->about->name, *value))))
        return false;
    param->is_bound_to_null = param->about->rank && !value->data;
    return param->is_bound = true;
}

/* Types and shapes are checked first, so that a mistake leaves the kernel as it was. */
static bool bind_all(handle *self, PyObject *values)
{
    PyObject *name, *value;
    bool is_new = false;
    for (Py_ssize_t at = 0; PyDict_Next(values, &at, &name, &value);) {
        parameter *param = handle_find(self, name);
        if (!param)
            return false;
        param->value = Py_NewRef(value);
        is_new |= !param->is_bound;
        if (!value_to_arg(param, &param->value, false, &param->given))
            return false;
    }
    for (size_t i = 0; i < self->param_count; i++)
        self->inferred[i] = self->params[i].value ? self->params[i].given : (hl_arg){.type = HL_NONE};
    bool ok = succeeded(hl_kernel_infer_strictly(self->kernel, self->inferred));
    /* Globals first, since only the library knows their sizes. */
    for (size_t i = self->named_count; ok && i-- > 0;) {
        parameter *param = &self->params[i];
        if (param->value)
            ok = bind(self, param, &param->given);
        else if (is_new && !param->is_bound && !param->about->rank && i < self->param_count &&
                 self->inferred[i].type != HL_NONE)
            ok = bind(self, param, &self->inferred[i]);
    }
    return ok;
}

static PyObject *handle_bind(PyObject *object, PyObject *arguments, PyObject *values)
{
    handle *self = (handle *)object;
    if (!PyArg_ParseTuple(arguments, ":bind") || !handle_enter(self))
        return NULL;
    self->has_sizes = self->was_short = false;
    const bool ok = !values || bind_all(self, values);
    handle_forget_values(self, self->named_count);
    return leave_with(self, none_if(ok));
}

static bool find_binding(handle *self, PyObject *name, const parameter **param, hl_arg *held)
{
    return (*param = handle_find(self, name)) &&
           succeeded(RELEASED(hl_kernel_binding(self->kernel, (*param)->about->name, held))) &&
           (held->type != HL_NONE || PyErr_Format(PyExc_ValueError, "'%U' is not bound", name));
}

static PyObject *handle_read(PyObject *object, PyObject *name)
{
    handle *self = (handle *)object;
    const parameter *param;
    hl_arg held;
    if (!handle_enter(self))
        return NULL;
    return leave_with(self, find_binding(self, name, &param, &held) ? value_from_binding(param, held) : NULL);
}

/* ---- Looking inside ---- */

static PyObject *list_parameters(const handle *self)
{
    static const char *const directions[] = {
        [HL_UNUSED] = "unused", [HL_IN] = "in", [HL_OUT] = "out", [HL_INOUT] = "inout"};
    PyObject *list = PyList_New((Py_ssize_t)self->named_count);
    for (size_t i = 0; list && i < self->named_count; i++) {
        const parameter *param = &self->params[i];
        PyObject *item = Py_BuildValue("(OOisNN)", param->name, param->dtype, param->about->rank,
                                       directions[param->about->direction], PyBool_FromLong(param->is_bound),
                                       PyBool_FromLong(param->about->may_be_written));
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) != 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *handle_describe(PyObject *object, PyObject *Py_UNUSED(none))
{
    handle *self = (handle *)object;
    if (!handle_enter(self))
        return NULL;
    return leave_with(self, Py_BuildValue("(sysN)", self->function->name, self->function->fallback,
                                          hl_route_name(hl_kernel_route(self->kernel)), list_parameters(self)));
}

/* ---- The module ---- */

static PyMethodDef methods[] = {
    {"close", handle_close, METH_NOARGS, "Frees the kernel now."},
    {"rest", handle_rest, METH_NOARGS, "Gives up the cores or multiprocessors that are kept busy between calls."},
    {"bind", (PyCFunction)(void (*)(void))handle_bind, METH_VARARGS | METH_KEYWORDS,
     "Fixes parameters or sets globals, and the sizes that then follow. Arrays are copied."},
    {"read", handle_read, METH_O, "A copy of a bound parameter or a global, as the last call left it."},
    {"_clone", handle_clone, METH_NOARGS},
    {"_save", handle_save, METH_NOARGS},
    {"_prepare", handle_prepare, METH_VARARGS},
    {"_describe", handle_describe, METH_NOARGS},
    {0}};

static PyMemberDef members[] = {{"__vectorcalloffset__", T_PYSSIZET, offsetof(handle, vectorcall), READONLY}, {0}};

static PyType_Slot slots[] = {{Py_tp_new, handle_new},         {Py_tp_dealloc, handle_dealloc},
                              {Py_tp_call, PyVectorcall_Call}, {Py_tp_methods, methods},
                              {Py_tp_members, members},        {0}};

#define FLAGS (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_VECTORCALL)

static PyType_Spec spec = {"hotloop._native.Handle", sizeof(handle), 0, FLAGS, slots};

/* Python 3.11 calls a subclass that is written in Python through a dictionary of arguments, and one from C directly. */
static PyObject *with_direct_calls(PyObject *Py_UNUSED(module), PyObject *base)
{
    static PyType_Slot direct_slots[] = {{Py_tp_call, PyVectorcall_Call}, {Py_tp_members, members}, {0}};
    static PyType_Spec direct = {"hotloop.Kernel", 0, 0, FLAGS, direct_slots};
    PyObject *type = PyType_FromSpecWithBases(&direct, base),
             *text = type ? PyObject_GetAttrString(base, "__doc__") : NULL;
    if (!text || PyObject_SetAttrString(type, "__doc__", text) != 0)
        Py_CLEAR(type);
    Py_XDECREF(text);
    return type;
}

PyMODINIT_FUNC PyInit__native(void)
{
    static PyMethodDef functions[] = {{"with_direct_calls", with_direct_calls, METH_O}, {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "hotloop._native", NULL, -1, functions};
    import_array();
    pthread_atfork(NULL, NULL, count_fork);
    PyObject *module = PyModule_Create(&definition), *type = module ? PyType_FromSpec(&spec) : NULL;
    if (!type || PyModule_AddObjectRef(module, "Handle", type) != 0 ||
        PyModule_AddStringConstant(module, "VERSION", HL_VERSION) != 0)
        Py_CLEAR(module);
    Py_XDECREF(type);
    return module;
}
