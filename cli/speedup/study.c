#include "study.h"

#include "compare.h"
#include "json.h"
#include "text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

const double quantile_fractions[QUANTILES] = {0.01, 0.25, 0.5, 0.75, 0.99};

heat *study_heat(study *all, double size)
{
    heat **link = &all->heats;
    while (*link && (*link)->size < size)
        link = &(*link)->next;
    if (*link && (*link)->size == size)
        return *link;
    heat *added = kept_allocate(1, sizeof *added);
    *added = (heat){.next = *link, .size = size};
    return *link = added;
}

series *heat_series(heat *at, const series *like)
{
    series **link = &at->first;
    for (; *link; link = &(*link)->next)
        if ((*link)->threads == like->threads && strcasecmp((*link)->name, like->name) == 0)
            return *link;
    *link = kept_allocate(1, sizeof **link);
    **link = *like;
    return *link;
}

const heat *study_last(const study *all)
{
    const heat *last = all->heats;
    while (last->next)
        last = last->next;
    return last;
}

void study_note(study *all, const char *text)
{
    TABLE_ADD(&all->notes, ROW_PLAIN, text_printable(text));
}

void study_setting(study *all, const char *name, const char *value)
{
    TABLE_ADD(&all->setup, ROW_PLAIN, text_printable(name), text_printable(value));
}

bool is_listed(const char *text, size_t length, const char *words)
{
    for (size_t end; *words; words += end + (words[end] == ',')) {
        end = strcspn(words, ",");
        if (end == length && strncasecmp(words, text, length) == 0)
            return true;
    }
    return false;
}

bool has_word(const char *text, const char *words)
{
    for (size_t length; *text; text += length ? length : 1) {
        for (length = 0; isalpha((unsigned char)text[length]);)
            length++;
        if (is_listed(text, length, words))
            return true;
    }
    return false;
}

/* Takes "4", "NAME@4" or "NAME, 4 threads" off the end of the name. */
static int take_threads(char *name)
{
    char *digits = name + strlen(name), *rest;
    while (digits > name && !isdigit((unsigned char)digits[-1]))
        digits--;
    while (digits > name && isdigit((unsigned char)digits[-1]))
        digits--;
    const long threads = strtol(digits, &rest, 10);
    const bool marked = *rest ? has_word(rest, "thread,threads,core,cores") : digits == name || digits[-1] == '@';
    if (!marked || threads < 1 || threads > MOST_THREADS)
        return 0;
    while (digits > name && strchr("@ ,(_-", digits[-1]))
        digits--;
    *digits = '\0';
    return (int)threads;
}

series series_named(const char *name)
{
    char *plain = text_printable(name);
    series row = {.name = plain, .threads = take_threads(plain)};
    if (has_word(plain, "gpu,cuda,opencl,hip"))
        row.side = has_word(plain, "kernel") ? ON_GPU_ALONE : row.threads == 1 ? ON_GPU_THREAD : ON_GPU;
    else if (!row.threads && has_word(plain, "serial,sequential"))
        row.threads = 1;
    return row;
}

const char *series_label(const series *row)
{
    if (!row->threads || (row->threads == 1 && has_word(row->name, "serial,sequential")))
        return row->name;
    return text_join(row->name, ", ", text_format("%d thread%s", row->threads, row->threads == 1 ? "" : "s"));
}

void series_add(series *row, double microseconds)
{
    if (row->count == row->capacity) {
        double *times = kept_allocate(row->capacity = 2 * row->capacity + 8, sizeof *times);
        row->times = row->count ? memcpy(times, row->times, row->count * sizeof *times) : times;
    }
    row->times[row->count++] = microseconds;
}

void series_finish(series *row, double *calls, size_t count)
{
    if (!series_is_timed(row))
        return;
    if (!calls) {
        count = row->count;
        calls = memcpy(kept_allocate(count, sizeof *calls), row->times, count * sizeof *calls);
    }
    sort_doubles(calls, count);
    for (int i = 0; i < QUANTILES; i++)
        row->quantiles[i] = percentile(calls, count, quantile_fractions[i]);
    row->calls = count;
    row->time = typical_time(row->times, row->count);
}
