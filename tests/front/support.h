/* What the front end's tests share. Sources are given as `cc -E` would print them, and are called k.c. */
#ifndef FRONT_SUPPORT_H
#define FRONT_SUPPORT_H

#include "compile/unit.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

hl_status parse(const char *source, const char *function, hl_unit **unit);

/* The unit, declined or not. */
hl_unit *parsed(const char *source);

/* The unit, which must not be declined. */
hl_unit *taken(const char *source);

void assert_contains(const char *text, const char *part);
void assert_refused(const char *source, const char *function, hl_status status, const char *message);

/* `before`, `open` repeated, `middle`, `close` repeated, then `after`. The caller frees it. */
char *nested(const char *before, const char *open, const char *middle, const char *close, const char *after,
             size_t times);

#endif
