#include "text.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct block {
    struct block *next;
    max_align_t data[];
} block;

static block *blocks;

void *kept_allocate(size_t count, size_t size)
{
    block *fresh = size && count > SIZE_MAX / 2 / size ? NULL : calloc(1, sizeof *fresh + count * size);
    if (!fresh) {
        fputs("hotloop: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    fresh->next = blocks;
    blocks = fresh;
    return fresh->data;
}

const void *kept_mark(void)
{
    return blocks;
}

void kept_release_since(const void *mark)
{
    while (blocks != mark) {
        block *next = blocks->next;
        free(blocks);
        blocks = next;
    }
}

void kept_release_all(void)
{
    kept_release_since(NULL);
}

char *text_vformat(const char *format, va_list values)
{
    va_list again;
    va_copy(again, values);
    size_t size = (size_t)vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);
    char *text = kept_allocate(size + 1, 1);
    vsnprintf(text, size, format, values);
    return text;
}

char *text_format(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = text_vformat(format, values);
    va_end(values);
    return text;
}

const char *text_join(const char *list, const char *separator, const char *item)
{
    return *list ? text_format("%s%s%s", list, separator, item) : item;
}

const char **text_split(const char *list)
{
    const char **items = kept_allocate(strlen(list) + 1, sizeof *items);
    char *rest = text_format("%s", list);
    size_t count = 0;
    for (char *item; (item = strsep(&rest, ", "));)
        if (*item)
            items[count++] = item;
    return items;
}

bool text_ends_with(const char *text, const char *end)
{
    size_t length = strlen(text), tail = strlen(end);
    return length >= tail && strcasecmp(text + length - tail, end) == 0;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Insertions, deletions, changes and exchanges of neighbours, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
    enum { LONGEST = 64 };
    size_t rows = strnlen(a, LONGEST), columns = strnlen(b, LONGEST), cost[LONGEST + 1][LONGEST + 1] = {0};
    for (size_t i = 0; i <= rows; i++)
        for (size_t j = 0; j <= columns; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            cost[i][j] = least(least(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differ);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    return cost[rows][columns];
}

const char *text_suggestion(const char *word, const char *const *names)
{
    const char *nearest = NULL;
    size_t best = (strlen(word) + 1) / 3 + 1;
    for (; *names; names++) {
        size_t distance = edit_distance(word, *names);
        if (distance < best) {
            best = distance;
            nearest = *names;
        }
    }
    return nearest ? text_format("; did you mean %s?", nearest) : "";
}

const char *text_duration(double microseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = microseconds * 1e3;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1e3;
    int decimals = unit ? (value < 9.995) + (value < 99.95) : 0;
    return text_format("%.*f %s", decimals, value, units[unit]);
}

const char *text_duration_or_dash(double microseconds)
{
    return microseconds > 0 ? text_duration(microseconds) : "-";
}

const char *text_bytes(size_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1024;
    return text_format("%.*g %s", value < 999.5 ? 3 : 4, value, units[unit]);
}
