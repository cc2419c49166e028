/* Calling. With plain arrays of the last call's shapes, and the results passed, nothing here allocates. */
#include "handle.h"

#include <time.h>

/* Once it has let go of the interpreter, a call may wait 5 ms to get it back. */
enum { SHORT_CALL_NS = 50000 };

parameter *handle_find(const handle *self, PyObject *name)
{
    const size_t count = self->named_count;
    for (parameter *param = self->params; param < self->params + count; param++)
        if (param->name == name)
            return param;
    for (parameter *param = self->params; PyUnicode_Check(name) && param < self->params + count; param++)
        if (PyUnicode_Compare(param->name, name) == 0)
            return param;
    PyObject *names = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; names && i < count; i++)
        PyList_SetItem(names, (Py_ssize_t)i, Py_NewRef(self->params[i].name));
    Py_XDECREF(call_helper("refuse_name", "(sON)", self->function->name, name, names));
    return NULL;
}

/* ---- Arguments ---- */

static bool give(handle *self, PyObject *name, PyObject *value)
{
    parameter *param = handle_find(self, name);
    if (param && param->is_bound)
        return PyErr_Format(PyExc_TypeError, "'%U' is bound; leave it out, or change it with bind()", name);
    if (param)
        param->value = Py_NewRef(value);
    return param;
}

void handle_forget_values(handle *self, size_t count)
{
    for (parameter *param = self->params; param < self->params + count; param++)
        Py_CLEAR(param->value);
}

static bool has_same_shape(const hl_arg *now, const hl_arg *before)
{
    bool same = now->type == before->type && now->rank == before->rank && !now->data == !before->data;
    for (int axis = 0; same && axis < now->rank; axis++)
        same = now->shape[axis] == before->shape[axis];
    return same;
}

static bool note_given(handle *self, parameter *param)
{
    hl_arg now;
    if (!param->value)
        now = (hl_arg){.type = HL_NONE};
    else if (!value_to_arg(param, &param->value, param->about->may_be_written, &now))
        return false;
    const bool has_changed = now.number.u64 != param->given.number.u64;
    if (!has_same_shape(&now, &param->given) || (has_changed && param->about->sets_size))
        self->has_sizes = false;
    if (!self->has_sizes || has_changed)
        self->was_short = false;
    param->given = now;
    return true;
}

static bool check_complete(const handle *self, bool has_null)
{
    /* An array's size may follow from a missing input, so those are asked for first. */
    for (int of_results = 0; of_results <= 1; of_results++)
        for (size_t i = self->param_count; i-- > 0;) {
            const parameter *param = &self->params[i];
            /* With a NULL the function may take another path, which writes what is otherwise unused. */
            const hl_direction direction =
                param->about->direction == HL_UNUSED && has_null && param->about->may_be_written
                    ? HL_INOUT
                    : param->about->direction;
            const bool is_known = self->inferred[i].type != HL_NONE;
            if (param->is_bound || param->given.type != HL_NONE || direction == HL_UNUSED ||
                (direction == HL_OUT) != of_results || (is_known && (of_results || !param->about->rank)))
                continue;
            return PyErr_Format(PyExc_TypeError, "%s() is missing '%U'%s", self->function->name, param->name,
                                of_results              ? ", whose size does not follow from the other arguments"
                                : direction == HL_INOUT ? ", which is written, but whose first contents may matter"
                                                        : "");
        }
    return true;
}

static bool infer_sizes(handle *self, bool has_null)
{
    for (size_t i = 0; i < self->param_count; i++)
        self->inferred[i] = self->params[i].given;
    return succeeded(hl_kernel_infer_strictly(self->kernel, self->inferred)) && check_complete(self, has_null);
}

/* Fills `args` from the values that have been given, and allocates the arrays that were left out. */
static bool gather(handle *self, size_t *count)
{
    bool has_null = false;
    for (parameter *param = self->params; param < self->params + self->param_count; param++) {
        if (!note_given(self, param))
            return false;
        has_null |= param->value == Py_None || param->is_bound_to_null;
    }
    if (!self->has_sizes && !(self->has_sizes = infer_sizes(self, has_null)))
        return false;
    *count = 0;
    for (size_t i = 0; i < self->param_count; i++) {
        parameter *param = &self->params[i];
        if (param->is_bound)
            continue;
        hl_arg *arg = &self->args[(*count)++];
        *arg = param->value ? param->given : self->inferred[i];
        if (param->value || !param->about->rank)
            continue;
        /* With a NULL the function may take another path, which writes less. */
        if (arg->type == HL_NONE)
            *arg = hl_array(param->about->type, NULL, 0);
        else if (!(param->value = value_allocate(param, has_null || param->about->direction != HL_OUT, arg)))
            return false;
    }
    return true;
}

/* ---- The call ---- */

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static bool run(handle *self, size_t count, void *result)
{
    PyThreadState *released = self->was_short ? NULL : PyEval_SaveThread();
    const int64_t start = now_ns();
    const hl_status status = hl_kernel_call(self->kernel, self->args, count, result);
    self->was_short = now_ns() - start < SHORT_CALL_NS && !self->may_block;
    if (released)
        PyEval_RestoreThread(released);
    return succeeded(status);
}

static bool is_result(const parameter *param)
{
    return param->value && (param->about->direction == HL_OUT || param->about->direction == HL_INOUT);
}

/* The written arrays and then `returned`, which may be NULL: None, one object or a tuple. */
static PyObject *collect(const handle *self, PyObject *returned)
{
    Py_ssize_t count = returned != NULL;
    PyObject *only = returned ? returned : Py_None;
    for (const parameter *param = self->params; param < self->params + self->param_count; param++)
        if (is_result(param)) {
            only = param->value;
            count++;
        }
    if (count < 2)
        return Py_NewRef(only);
    PyObject *all = PyTuple_New(count);
    count = 0;
    for (const parameter *param = self->params; all && param < self->params + self->param_count; param++)
        if (is_result(param))
            PyTuple_SetItem(all, count++, Py_NewRef(param->value));
    if (all && returned)
        PyTuple_SetItem(all, count, Py_NewRef(returned));
    return all;
}

static PyObject *call(handle *self)
{
    size_t count;
    const bool returns = self->function->result.type != HL_NONE;
    if (!gather(self, &count) || !run(self, count, self->result))
        return NULL;
    PyObject *returned = returns ? value_from_element(&self->params[self->named_count], self->result) : NULL;
    PyObject *results = returned || !returns ? collect(self, returned) : NULL;
    Py_XDECREF(returned);
    return results;
}

PyObject *handle_call(PyObject *object, PyObject *const *values, size_t positional, PyObject *names)
{
    handle *self = (handle *)object;
    if (!handle_enter(self))
        return NULL;
    /* The top bit is a flag. */
    bool ok =
        positional << 1 == 0 ||
        PyErr_Format(PyExc_TypeError, "%s() takes its arguments by name, as in kernel(x=x)", self->function->name);
    const Py_ssize_t count = names ? Py_SIZE(names) : 0;
    for (Py_ssize_t i = 0; ok && i < count; i++)
        ok = give(self, PyTuple_GetItem(names, i), values[i]);
    PyObject *results = ok ? call(self) : NULL;
    handle_forget_values(self, self->param_count);
    handle_leave(self);
    return results;
}

/* ---- Preparing ---- */

static bool describe_largest(handle *self, PyObject *numbers, hl_arg *largest)
{
    PyObject *name, *value;
    for (Py_ssize_t at = 0; PyDict_Next(numbers, &at, &name, &value);) {
        parameter *param = handle_find(self, name);
        if (!param)
            return false;
        if (param->is_bound || param->about->rank || param->about->type >= HL_C64)
            return PyErr_Format(PyExc_TypeError, "largest: '%U' is not an unbound number", name);
        size_t position = 0;
        for (const parameter *earlier = self->params; earlier < param; earlier++)
            position += !earlier->is_bound;
        Py_INCREF(value);
        const bool ok = value_to_arg(param, &value, false, &largest[position]);
        Py_DECREF(value);
        if (!ok)
            return false;
    }
    return true;
}

static bool prepare(handle *self, PyObject *sample, PyObject *numbers, hl_arg *largest, hl_hints *hints)
{
    PyObject *name, *value;
    size_t count;
    for (Py_ssize_t at = 0; PyDict_Next(sample, &at, &name, &value);)
        if (!give(self, name, value))
            return false;
    if (!gather(self, &count) || !describe_largest(self, numbers, largest))
        return false;
    hints->largest = PyDict_Size(numbers) ? largest : NULL;
    self->was_short = false;
    PyThreadState *released = PyEval_SaveThread();
    const hl_status status = hl_kernel_prepare(self->kernel, self->args, count, hints);
    PyEval_RestoreThread(released);
    return succeeded(status);
}

PyObject *handle_prepare(PyObject *object, PyObject *arguments)
{
    handle *self = (handle *)object;
    PyObject *sample, *numbers;
    hl_hints hints = {0};
    int one_size;
    if (!PyArg_ParseTuple(arguments, "O!O!ddp", &PyDict_Type, &sample, &PyDict_Type, &numbers, &hints.rate_hz,
                          &hints.seconds, &one_size) ||
        !handle_enter(self))
        return NULL;
    hints.one_size = one_size;
    hl_arg *largest = PyMem_Calloc(self->param_count + 1, sizeof *largest);
    const bool ok = largest ? prepare(self, sample, numbers, largest, &hints) : PyErr_NoMemory() != NULL;
    PyMem_Free(largest);
    handle_forget_values(self, self->param_count);
    handle_leave(self);
    return ok ? Py_NewRef(Py_None) : NULL;
}
