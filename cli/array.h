/* Elements in C order and the machine's byte order, with their type and shape. */
#ifndef CLI_ARRAY_H
#define CLI_ARRAY_H

#include "hotloop.h"

#include <complex.h>

/* A recording has one axis more than the parameter that it feeds. */
#define ARRAY_MAX_RANK (HL_MAX_RANK + 1)

typedef struct array {
    hl_type type;
    size_t element_size;
    const hl_field *fields; /* of HL_STRUCT */
    size_t field_count;
    int rank;
    size_t shape[ARRAY_MAX_RANK];
    char *data; /* owned, and not NULL even when there are no elements; NULL until allocated */
} array;

/* One unallocated element of the parameter's type. */
array array_like(const hl_param *param);

/* False if the size is beyond any memory. The other calls take an array that has passed this. */
bool array_measure(const array *values, size_t *bytes);
size_t array_count(const array *values);
size_t array_bytes(const array *values);

bool array_allocate(array *values); /* leaves the elements unset */
bool array_zeros(array *values);
bool array_copy(const array *from, array *to);
void array_free(array *values);

/* Puts a new axis in front of the others. */
void array_stack(array *values, size_t length);

/* The members of an element: a struct's fields, or one nameless field for a number. */
size_t array_member_count(const array *values);
hl_field array_member(const array *values, size_t index);

const char *array_shape_text(const array *values);               /* "f32[4, 8]" */
const char *array_index_text(const array *values, size_t index); /* "[3][7]" */

bool type_is_complex(hl_type type);
bool type_is_floating(hl_type type); /* complex too */
bool type_is_signed(hl_type type);   /* integers only */

/* A number of any type but complex, as an argument. */
hl_arg number_load(hl_type type, const void *at);
double complex number_value(hl_type type, const void *at);
void number_store(hl_type type, void *at, double complex value);

/* Floats get the fewest digits that read back as the same value, but no more than `digits`. */
const char *number_text(hl_type type, const void *at, int digits);

#endif
