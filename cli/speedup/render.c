/* The report for a terminal, as Markdown, and as HTML. Every string passes through the form's escaping here. */
#include "report.h"

#include "text.h"

#include <string.h>

extern const char speedup_style_text[];

enum { LINE_BYTES = 100 };

static void print_wrapped(const char *text, FILE *out)
{
    while (strlen(text) > LINE_BYTES) {
        const char *space = memrchr(text, ' ', LINE_BYTES + 1);
        if (!space && !(space = strchr(text, ' ')))
            break;
        fprintf(out, "%.*s\n", (int)(space - text), text);
        text = space + 1;
    }
    fprintf(out, "%s\n", text);
}

void render_terminal(const report *text, FILE *out)
{
    fprintf(out, "%s\n\n", text->seen->study->title);
    for (const report_block *at = text->first; at; at = at->next) {
        if (at->kind == BLOCK_HEADING)
            fputc('\n', out);
        if (at->kind == BLOCK_TABLE)
            table_print(&at->rows, out);
        else if (at->text)
            print_wrapped(at->text, out);
    }
}

/* ---- Markdown ---- */

static const char *markdown_escaped(const char *text)
{
    char *escaped = kept_allocate(2 * strlen(text) + 1, 1), *end = escaped;
    for (const char *at = text; *at; at++) {
        /* The last two would make links of addresses. */
        if (strchr("\\`*_[]<>|&~$#!@", *at) || strncmp(at, "://", 3) == 0 ||
            (*at == '.' && at - text >= 3 && strncasecmp(at - 3, "www", 3) == 0))
            *end++ = '\\';
        *end++ = *at;
    }
    return escaped;
}

static void markdown_table(const table *rows, FILE *out)
{
    const table_row untitled = {.next = rows->first};
    const table_row *headings = rows->first->style == ROW_FAINT ? rows->first : &untitled;
    for (const table_row *row = headings; row; row = row->next) {
        for (size_t c = 0; rows->alignment[c]; c++) {
            const char *cell = row->cells[c] ? row->cells[c] : "";
            const char *mark = row->style == ROW_STRONG && *cell ? "**" : "";
            fprintf(out, "| %s%s%s ", mark, markdown_escaped(cell), mark);
        }
        fputs("|\n", out);
        for (size_t c = 0; row == headings && rows->alignment[c]; c++)
            fprintf(out, "|---%s%s", rows->alignment[c] == 'r' ? ":" : "", rows->alignment[c + 1] ? "" : "|\n");
    }
}

void render_markdown(const report *text, FILE *out)
{
    fprintf(out, "# %s\n", markdown_escaped(text->seen->study->title));
    for (const report_block *at = text->first; at; at = at->next) {
        if (at->kind == BLOCK_PLOT)
            continue;
        fputc('\n', out);
        const char *mark = at->kind == BLOCK_HEADLINE ? "**" : "";
        if (at->kind == BLOCK_TABLE)
            markdown_table(&at->rows, out);
        else
            fprintf(out, "%s%s%s\n", at->kind == BLOCK_HEADING ? "## " : mark, markdown_escaped(at->text), mark);
    }
}

/* ---- HTML ---- */

const char *html_escaped(const char *text)
{
    char *escaped = kept_allocate(strlen(text) + 1, sizeof "&#34;"), *end = escaped;
    for (; *text; text++)
        end += strchr("&<>\"'", *text) ? sprintf(end, "&#%d;", *text) : sprintf(end, "%c", *text);
    return escaped;
}

static void html_table(const table *rows, FILE *out)
{
    static const char *const styles[] = {[ROW_PLAIN] = "plain", [ROW_FAINT] = "faint", [ROW_STRONG] = "strong"};
    const size_t width = strlen(rows->alignment);
    fputs("<div class=\"scroll\"><table>\n", out);
    for (const table_row *row = rows->first; row; row = row->next) {
        const char *tag = row == rows->first && row->style == ROW_FAINT ? "th" : "td";
        fprintf(out, "<tr class=\"%s\">", styles[row->style]);
        for (size_t c = 0; c < width && row->cells[c]; c++) {
            const size_t span = row->cells[c + 1] ? 1 : width - c;
            fprintf(out, "<%s class=\"%c\" colspan=\"%zu\">%s</%s>", tag, span > 1 ? 'l' : rows->alignment[c], span,
                    html_escaped(row->cells[c]), tag);
        }
        fputs("</tr>\n", out);
    }
    fputs("</table></div>\n", out);
}

void render_html(const report *text, FILE *out)
{
    const char *title = html_escaped(text->seen->study->title);
    fprintf(out,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
            "<title>Speed-up: %s</title>\n<style>\n%s</style>\n</head>\n<body>\n<h1>%s</h1>\n",
            title, speedup_style_text, title);
    for (const report_block *at = text->first; at; at = at->next)
        if (at->kind == BLOCK_PLOT)
            at->plot(text->seen, out);
        else if (at->kind == BLOCK_TABLE)
            html_table(&at->rows, out);
        else if (at->kind == BLOCK_HEADING)
            fprintf(out, "<h2>%s</h2>\n", html_escaped(at->text));
        else
            fprintf(out, "<p%s>%s</p>\n", at->kind == BLOCK_HEADLINE ? " class=\"headline\"" : "",
                    html_escaped(at->text));
    fputs("</body>\n</html>\n", out);
}
