#include "grid.h"

#include "failure.h"
#include "json.h"
#include "text.h"

#include <csv.h>
#include <errno.h>
#include <jansson.h>
#include <string.h>

enum { MOST_BYTES = 4 << 20, MOST_CELL_BYTES = 500, MOST_COLUMNS = 1000 };

typedef struct reading {
    grid_row *first, **link, row;
    size_t count, capacity; /* of the cells in `row` */
    size_t split_rows;
} reading;

static void add_cell(void *bytes, size_t length, void *context)
{
    reading *r = context;
    length = length < MOST_CELL_BYTES ? length : MOST_CELL_BYTES; /* only a remark is that long */
    char *text = text_printable(text_format("%.*s", (int)length, length ? (char *)bytes : ""));
    /* Spaces that do not break, and the full-width brackets around a unit. */
    static const char *const lookalikes[][2] = {{"\u00A0", " "}, {"\u202F", " "}, {"\uFF08", "("}, {"\uFF09", ")"}};
    for (size_t i = 0; i < COUNT_OF(lookalikes); i++) {
        const size_t width = strlen(lookalikes[i][0]);
        for (char *at = text; (at = strstr(at, lookalikes[i][0])); *at = *lookalikes[i][1])
            memmove(at + 1, at + width, strlen(at + width) + 1);
    }
    text += strspn(text, " ");
    for (length = strlen(text); length && text[length - 1] == ' ';)
        text[--length] = '\0';
    if (r->count == r->capacity) {
        const char **cells = kept_allocate(r->capacity = 2 * r->capacity + 4, sizeof *cells);
        r->row.cells = r->count ? memcpy(cells, r->row.cells, r->count * sizeof *cells) : cells;
    }
    r->row.cells[r->count++] = text;
    r->row.filled += length > 0;
    r->row.width = length ? r->count : r->row.width;
}

static void end_row(int ending, void *context)
{
    (void)ending;
    reading *r = context;
    if (r->row.filled) {
        *r->link = memcpy(kept_allocate(1, sizeof r->row), &r->row, sizeof r->row);
        r->link = &(*r->link)->next;
    }
    r->split_rows += r->count > 1;
    r->row = (grid_row){.number = r->row.number + 1};
    r->count = r->capacity = 0;
}

/* False if the quotes do not pair up. */
static bool parse(const char *text, char delimiter, reading *r)
{
    struct csv_parser parser;
    *r = (reading){.link = &r->first, .row.number = 1};
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)delimiter);
    const size_t length = strlen(text);
    const bool ok = csv_parse(&parser, text, length, add_cell, end_row, r) == length &&
                    csv_fini(&parser, add_cell, end_row, r) == 0;
    csv_free(&parser);
    return ok;
}

static bool read_text(const char *path, char **text)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return FAIL(STATUS_FAILED, "%s", strerror(errno));
    char *bytes = kept_allocate(MOST_BYTES + 2, 1), *end = bytes;
    const size_t length = fread(bytes, 1, MOST_BYTES + 1, file);
    const int error = ferror(file) ? errno : 0;
    fclose(file);
    if (error || length > MOST_BYTES)
        return FAIL(STATUS_FAILED, "%s", error ? strerror(error) : "it is over the limit of 4 MiB");
    json_t *valid = json_stringn(bytes, length);
    json_decref(valid);
    if (!valid || strlen(bytes) < length)
        return FAIL(STATUS_FAILED, "it is not UTF-8 text; save it as \"CSV UTF-8\"");
    for (const char *at = bytes; *at; at++) /* or libcsv would count two rows at each line's end */
        if (at[0] != '\r' || at[1] != '\n')
            *end++ = *at;
    *end = '\0';
    *text = strncmp(bytes, "\xEF\xBB\xBF", 3) == 0 ? bytes + 3 : bytes;
    return true;
}

bool grid_read(const char *path, const grid_row **first)
{
    char *text;
    if (!read_text(path, &text))
        return false;
    /* The delimiter that splits the most rows. A comma comes last, since it may be a decimal mark. */
    size_t most = 0, stopped_at = 0;
    *first = NULL;
    for (const char *delimiter = "\t;,"; *delimiter; delimiter++) {
        reading r;
        const bool ok = parse(text, *delimiter, &r);
        if (r.split_rows > most || (!ok && !most)) {
            most = r.split_rows;
            *first = r.first;
            stopped_at = ok ? 0 : r.row.number;
        }
    }
    if (stopped_at)
        return FAIL(STATUS_FAILED, "row %zu has a quotation mark out of place", stopped_at);
    for (const grid_row *row = *first; row; row = row->next)
        if (row->width > MOST_COLUMNS)
            return FAIL(STATUS_FAILED, "row %zu is over the limit of %d columns", row->number, MOST_COLUMNS);
    return most || FAIL(STATUS_FAILED, "it has no columns; part them with commas, semicolons or tabs");
}
