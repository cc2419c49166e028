/* The value of one parameter or global. */
#ifndef CLI_ARGUMENT_H
#define CLI_ARGUMENT_H

#include "array.h"

typedef enum origin {
    FROM_NOWHERE,
    FROM_TEXT,
    FROM_FILE,
    FROM_SHAPES,
    FROM_ZEROS,
    FROM_RANDOM,
    FROM_NULL,
    FROM_BUNDLE
} origin;

typedef struct argument {
    hl_param param;
    const char *text; /* what follows "name=", or NULL */
    origin origin;
    bool bound;
    bool stacked;  /* `values` has a leading axis with a slice for each call */
    hl_arg number; /* HL_NONE unless the parameter is a real number or an integer, and it is known */
    array values;  /* of an array, a struct or a complex number */

    /* One struct as its file had it, to write it back the same way. */
    array file_element;
    const char *file_descr;
} argument;

/* Reads `text`. `calls` is the length of the leading axis, or 0 for none. "zeros" and "random" are only noted, with
 * their shape if they have one, for argument_fill. */
bool argument_read(argument *arg, size_t calls);
bool argument_fill(argument *arg, size_t calls, uint64_t seed);

/* Copies what a bundle has bound it to. */
bool argument_adopt(argument *arg, const hl_arg *held);

bool argument_is_number(const argument *arg);
bool argument_is_read(const argument *arg);
bool argument_is_written(const argument *arg);

/* As the library takes it for that call; HL_NONE if it is not known yet. */
hl_arg argument_view(const argument *arg, size_t call);

const char *argument_number_text(const argument *arg);

#endif
