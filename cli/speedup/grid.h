/* A CSV file's cells. */
#ifndef CLI_SPEEDUP_GRID_H
#define CLI_SPEEDUP_GRID_H

#include <stdbool.h>
#include <stddef.h>

typedef struct grid_row {
    struct grid_row *next;
    size_t number;        /* from 1, as a spreadsheet shows it */
    size_t width, filled; /* up to its last cell with text, and those with text */
    const char **cells;   /* trimmed */
} grid_row;

/* The rows that have any text. Commas, semicolons or tabs part the cells. */
bool grid_read(const char *path, const grid_row **first);

static inline const char *grid_cell(const grid_row *row, size_t column)
{
    return column < row->width ? row->cells[column] : "";
}

#endif
