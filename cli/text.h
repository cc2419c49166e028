/* Strings and other small things that last until the command ends. */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#define COUNT_OF(table) (sizeof(table) / sizeof *(table))

/* Zeroed memory. The command exits if there is none. */
void *kept_allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void kept_release_all(void);

/* For a command that goes on for ever: releases all that was kept after the mark. */
const void *kept_mark(void);
void kept_release_since(const void *mark);

char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *text_vformat(const char *format, va_list values) __attribute__((format(printf, 1, 0), returns_nonnull));

/* `list` and `item` with `separator` between them, or just `item` if the list is empty. */
const char *text_join(const char *list, const char *separator, const char *item);

/* Splits at commas and trims spaces. The result ends with NULL. */
const char **text_split(const char *list);

bool text_ends_with(const char *text, const char *end);

/* "; did you mean NAME?" for the one of the NULL-terminated `names` that `word` nearly spells, or "". */
const char *text_suggestion(const char *word, const char *const *names);

const char *text_duration(double microseconds);         /* "12.3 us" */
const char *text_duration_or_dash(double microseconds); /* "-" for 0 */
const char *text_bytes(size_t bytes);                   /* "16 MiB" */

#endif
