/* Checks a request's arguments, and works out those that it left out. */
#ifndef SERVER_SHAPES_H
#define SERVER_SHAPES_H

#include "model.h"

/* In the model's `args`, an entry of type HL_NONE is left out, and an array without `data` gives only its shape. Any
 * other holds as many elements as its shape says. Afterwards an array is NULL if it has no `data` and the rank
 * ABSENT_RANK; others without `data` are outputs that need memory. */
bool shapes_complete(model *served);

enum { ABSENT_RANK = -1 };

#endif
