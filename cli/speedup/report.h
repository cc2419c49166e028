/* The report is written once, as blocks of plain text, and each form renders those. */
#ifndef CLI_SPEEDUP_REPORT_H
#define CLI_SPEEDUP_REPORT_H

#include "analysis.h"

#include <jansson.h>

typedef enum block_kind { BLOCK_HEADLINE, BLOCK_HEADING, BLOCK_TEXT, BLOCK_TABLE, BLOCK_PLOT } block_kind;

typedef void plotter(const analysis *seen, FILE *out);

typedef struct report_block {
    struct report_block *next;
    block_kind kind;
    const char *text;
    table rows; /* the first holds the headings, if its style is ROW_FAINT */
    plotter *plot;
} report_block;

typedef struct report {
    const analysis *seen;
    report_block *first, *last;
} report;

/* report.c */
report report_write(const analysis *seen);
const char *headline_text(const analysis *seen);
const char *size_text(double size);

/* describe.c */
void report_describe(const analysis *seen, json_t *json);

/* render.c */
void render_terminal(const report *text, FILE *out);
void render_markdown(const report *text, FILE *out);
void render_html(const report *text, FILE *out);
const char *html_escaped(const char *text);

/* plots.c: each writes one SVG element. */
plotter plot_sizes, plot_scaling, plot_latency, plot_breakdown;

#endif
