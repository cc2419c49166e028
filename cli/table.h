/* Text in aligned columns. */
#ifndef CLI_TABLE_H
#define CLI_TABLE_H

#include <stdbool.h>
#include <stdio.h>

enum { TABLE_MAX_COLUMNS = 12 };

typedef enum row_style { ROW_PLAIN, ROW_FAINT, ROW_STRONG } row_style;

typedef struct table_row {
    struct table_row *next;
    row_style style;
    const char *cells[TABLE_MAX_COLUMNS]; /* the last one before a NULL may run on past its column */
} table_row;

typedef struct table {
    const char *alignment; /* 'l' or 'r' for each column */
    table_row *first, *last;
} table;

void table_add(table *rows, table_row row);
#define TABLE_ADD(rows, row_style, ...) table_add(rows, (table_row){.style = (row_style), .cells = {__VA_ARGS__}})

/* Styles show only on a terminal. */
void table_print(const table *rows, FILE *out);

bool is_terminal(FILE *stream);

#endif
