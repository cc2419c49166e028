/* Between Python's values and the library's. Whatever is unusual goes through hotloop._values first. */
#include "handle.h"

#include <string.h>

_Static_assert(sizeof(npy_intp) == sizeof(size_t), "shapes are passed as they are");

PyObject *call_helper(const char *name, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    PyObject *arguments = Py_VaBuildValue(format, list);
    va_end(list);
    static PyObject *module; /* kept, since importing takes longer than most helpers do */
    if (arguments && !module)
        module = PyImport_ImportModule("hotloop._values");
    PyObject *function = arguments && module ? PyObject_GetAttrString(module, name) : NULL;
    PyObject *result = function ? PyObject_CallObject(function, arguments) : NULL;
    Py_XDECREF(function);
    Py_XDECREF(arguments);
    return result;
}

static bool replace(PyObject **value, PyObject *other)
{
    if (!other)
        return false;
    Py_DECREF(*value);
    *value = other;
    return true;
}

static bool is_number(const hl_param *param)
{
    return param->rank == 0 && param->type < HL_C64;
}

static bool integer_to_arg(const parameter *param, PyObject *value, hl_arg *arg)
{
    int overflow;
    *arg = (hl_arg){.type = HL_I64, .number.i64 = PyLong_AsLongLongAndOverflow(value, &overflow)};
    if (!overflow)
        return true;
    *arg = hl_uint(PyLong_AsUnsignedLongLong(value));
    if (!PyErr_Occurred())
        return true;
    PyErr_Clear();
    if (param->about->type != HL_F32 && param->about->type != HL_F64)
        return PyErr_Format(PyExc_ValueError, "'%U' does not fit in %s", param->name, hl_type_name(param->about->type));
    *arg = hl_real(PyLong_AsDouble(value));
    return !PyErr_Occurred();
}

static PyObject *as_number(const parameter *param, PyObject *value)
{
    if (PyArray_IsScalar(value, Floating))
        return PyNumber_Float(value);
    if (PyBool_Check(value) || (PyArray_IsScalar(value, Integer) && PyIndex_Check(value)))
        return PyNumber_Long(value);
    return call_helper("as_number", "(OO)", param->name, value);
}

static bool number_to_arg(const parameter *param, PyObject **value, hl_arg *arg)
{
    if (!PyLong_CheckExact(*value) && !PyFloat_CheckExact(*value) && !replace(value, as_number(param, *value)))
        return false;
    if (!PyFloat_CheckExact(*value))
        return integer_to_arg(param, *value, arg);
    *arg = (hl_arg){.type = HL_F64, .number.f64 = PyFloat_AsDouble(*value)};
    return true;
}

static bool has_dtype(const parameter *param, PyArray_Descr *dtype)
{
    /* An array that came from a pickle has a dtype of its own. */
    return dtype == param->dtype || (PyObject *)dtype == param->seen_dtype ||
           (param->about->type != HL_STRUCT && dtype->type_num == param->dtype->type_num &&
            PyArray_ISNBO(dtype->byteorder));
}

static bool is_ready(const parameter *param, PyObject *value, bool is_written)
{
    PyArrayObject *array = (PyArrayObject *)value;
    return PyArray_CheckExact(value) && has_dtype(param, PyArray_DESCR(array)) && PyArray_NDIM(array) <= HL_MAX_RANK &&
           PyArray_CHKFLAGS(array, is_written ? NPY_ARRAY_CARRAY : NPY_ARRAY_CARRAY_RO);
}

static bool make_ready(parameter *param, PyObject **value, bool is_written)
{
    const hl_param *about = param->about;
    if (about->rank && !PyArray_CheckExact(*value)) {
        if (!replace(value, call_helper("view", "(OOOi)", param->name, *value, param->dtype, is_written)))
            return false;
        if (is_ready(param, *value, is_written))
            return true;
    }
    if (!replace(value, about->rank ? call_helper("as_array", "(OOOi)", param->name, *value, param->dtype, is_written)
                                    : call_helper("as_element", "(OOO)", param->name, *value, param->dtype)))
        return false;
    if (PyArray_NDIM((PyArrayObject *)*value) > HL_MAX_RANK)
        return PyErr_Format(PyExc_ValueError, "'%U' has more than %d axes", param->name, HL_MAX_RANK);
    Py_XDECREF(param->seen_dtype);
    param->seen_dtype = Py_NewRef((PyObject *)PyArray_DESCR((PyArrayObject *)*value));
    return true;
}

bool value_to_arg(parameter *param, PyObject **value, bool is_written, hl_arg *arg)
{
    const hl_param *about = param->about;
    if (is_number(about))
        return number_to_arg(param, value, arg);
    if (*value == Py_None && about->rank) {
        *arg = hl_array(about->type, NULL, 0);
        return true;
    }
    if (!is_ready(param, *value, is_written) && !make_ready(param, value, is_written))
        return false;
    PyArrayObject *array = (PyArrayObject *)*value;
    const int rank = PyArray_NDIM(array);
    *arg = (hl_arg){
        .type = about->type, .rank = about->rank && !rank ? 1 : rank, .data = PyArray_DATA(array), .shape = {1}};
    for (int axis = 0; axis < rank; axis++)
        arg->shape[axis] = (size_t)PyArray_DIM(array, axis);
    return true;
}

/* C may ask more of a struct's address than NumPy gives, but never more than divides its size. */
static size_t possible_alignment(const hl_param *about)
{
    return about->type == HL_STRUCT ? Py_MIN(about->element_size & -about->element_size, 4096) : 1;
}

static PyObject *allocate(const parameter *param, bool zeroed, const hl_arg *arg)
{
    Py_INCREF((PyObject *)param->dtype);
    PyObject *array = (zeroed ? PyArray_Zeros : PyArray_Empty)(arg->rank, (npy_intp *)arg->shape, param->dtype, 0);
    const size_t alignment = possible_alignment(param->about);
    if (!array || !arg->rank || (uintptr_t)PyArray_DATA((PyArrayObject *)array) % alignment == 0)
        return array;
    return call_helper("aligned_zeros", "(Nn)", array, alignment);
}

PyObject *value_allocate(const parameter *param, bool zeroed, hl_arg *arg)
{
    PyObject *array = allocate(param, zeroed, arg);
    if (array)
        arg->data = PyArray_DATA((PyArrayObject *)array);
    return array;
}

static PyObject *copy(const parameter *param, hl_arg from)
{
    const void *data = from.data;
    PyObject *array = value_allocate(param, false, &from);
    if (array)
        memcpy(from.data, data, (size_t)PyArray_SIZE((PyArrayObject *)array) * param->about->element_size);
    return array;
}

PyObject *value_from_element(const parameter *param, const void *element)
{
    union {
        int32_t i32;
        float f32;
        double f64;
    } usual;
    memcpy(&usual, element, Py_MIN(sizeof usual, param->about->element_size));
    const hl_type type = param->about->type;
    if (type == HL_F32 || type == HL_F64)
        return PyFloat_FromDouble(type == HL_F32 ? usual.f32 : usual.f64);
    if (type == HL_I32)
        return PyLong_FromLong(usual.i32);
    PyObject *array = copy(param, (hl_arg){.data = (void *)element});
    if (!array || type == HL_STRUCT)
        return array ? PyArray_Return((PyArrayObject *)array) : NULL;
    PyObject *number = PyArray_GETITEM((PyArrayObject *)array, PyArray_DATA((PyArrayObject *)array));
    Py_DECREF(array);
    return number;
}

PyObject *value_from_binding(const parameter *param, hl_arg held)
{
    if (param->about->rank)
        return held.data ? copy(param, held) : Py_NewRef(Py_None);
    if (held.data)
        return value_from_element(param, held.data);
    if (param->about->type == HL_BOOL)
        return PyBool_FromLong(held.number.u64 != 0);
    return held.type == HL_F64   ? PyFloat_FromDouble(held.number.f64)
           : held.type == HL_U64 ? PyLong_FromUnsignedLongLong(held.number.u64)
                                 : PyLong_FromLongLong(held.number.i64);
}
