/* cmocka, and assertions about statuses. */
#ifndef TESTS_API_CHECK_H
#define TESTS_API_CHECK_H

#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* abort() tells analysers that a failure does not return. */
static inline void check_status(hl_status got, hl_status expected, const char *words, const char *file, int line)
{
    if (got == expected && (!words || strstr(hl_last_error(), words)))
        return;
    print_error("expected \"%s\" (%s), got \"%s\" (%s)\n", hl_status_text(expected), words ? words : "",
                hl_status_text(got), got == HL_OK ? "" : hl_last_error());
    _fail(file, line);
    abort();
}

#define assert_ok(call) check_status(call, HL_OK, NULL, __FILE__, __LINE__)
#define assert_fails(call, status, words) check_status(call, status, words, __FILE__, __LINE__)

#endif
