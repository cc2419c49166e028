/* Structs as a file lays them out, and as C does. Fields are matched by name. */
#ifndef CLI_RECORD_H
#define CLI_RECORD_H

#include "array.h"

/* Whether the file's fields are the struct's, in any order and at any offsets. One member may stand for a union. */
bool record_check(const array *file, const array *wanted);

/* Allocates `to`, which describes one element, with the shape and the field values of `from`. */
bool record_convert(const array *from, array *to);

#endif
