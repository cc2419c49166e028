#include "table.h"

#include "text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool is_terminal(FILE *stream)
{
    const char *kind = getenv("TERM");
    return isatty(fileno(stream)) && !(kind && strcmp(kind, "dumb") == 0);
}

void table_add(table *rows, table_row row)
{
    table_row *added = kept_allocate(1, sizeof *added);
    *added = row;
    *(rows->last ? &rows->last->next : &rows->first) = added;
    rows->last = added;
}

static int characters(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += ((unsigned char)*text & 0xC0) != 0x80;
    return count;
}

static bool runs_on(const table *rows, const table_row *row, size_t column)
{
    return column + 1 < strlen(rows->alignment) && !row->cells[column + 1];
}

static const char *row_text(const table *rows, const table_row *row, const int *widths)
{
    char *line = text_format("%s", "");
    for (size_t c = 0; rows->alignment[c] && row->cells[c]; c++) {
        int gap = runs_on(rows, row, c) ? 0 : widths[c] - characters(row->cells[c]);
        int before = rows->alignment[c] == 'r' ? gap : 0;
        if (widths[c] || *row->cells[c])
            line = text_format("%s  %*s%s%*s", line, before, "", row->cells[c], gap - before, "");
    }
    for (size_t length = strlen(line); length && line[length - 1] == ' '; length--)
        line[length - 1] = '\0';
    return line;
}

void table_print(const table *rows, FILE *out)
{
    static const char *const escapes[] = {[ROW_PLAIN] = "\033[0m", [ROW_FAINT] = "\033[2m", [ROW_STRONG] = "\033[1m"};
    int widths[TABLE_MAX_COLUMNS] = {0};
    for (const table_row *row = rows->first; row; row = row->next)
        for (size_t c = 0; rows->alignment[c] && row->cells[c]; c++)
            if (!runs_on(rows, row, c) && characters(row->cells[c]) > widths[c])
                widths[c] = characters(row->cells[c]);
    const char *no_colour = getenv("NO_COLOR");
    bool styled = is_terminal(out) && !(no_colour && *no_colour);
    for (const table_row *row = rows->first; row; row = row->next)
        fprintf(out, "%s%s%s\n", styled ? escapes[row->style] : "", row_text(rows, row, widths),
                styled ? escapes[ROW_PLAIN] : "");
}
