/* The functions of the C library, of OpenMP and of gcc that a kernel may call. */
#ifndef HL_FRONT_LIBRARY_H
#define HL_FRONT_LIBRARY_H

#include "compile/front/lower.h"

/* Those that are written in C: src/front/prelude/library.c. */
extern const char hl_front_library_text[];

/* NULL if it is not one of them. */
symbol *fe_library_function(front *c, name *n);

/* What follows "__builtin_", or NULL. */
const char *fe_after_builtin_prefix(const char *word);

/* Whether calling this undefined function changes nothing outside the process's own memory and the kernel's data. */
bool fe_is_harmless(front *c, name *n);

value fe_call_intrinsic(front *c, const symbol *function, const expr *call);
value fe_call_library(front *c, const char *word, const value *arguments, size_t count);

/* bytes.c */
value fe_lower_memcpy(front *c, const char *word, const expr *call);
value fe_lower_memset(front *c, const char *word, const expr *call);

#endif
