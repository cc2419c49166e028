/* NumPy's .npy files, versions 1 to 3. Messages speak of "it", and leave naming the file to the caller. */
#ifndef CLI_NPY_H
#define CLI_NPY_H

#include "array.h"

#include <stdio.h>

/* `descr` receives the element type's text, with which npy_write gives a struct the same dtype again. */
bool npy_read(FILE *file, array *values, const char **descr);
bool npy_load(const char *path, array *values, const char **descr);

/* `descr` may be NULL. */
bool npy_write(FILE *file, const array *values, const char *descr);

#endif
