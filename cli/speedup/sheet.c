/* Timings in a CSV file. The headings say what each column holds. */
#include "sources.h"

#include "amount.h"
#include "failure.h"
#include "grid.h"
#include "json.h"
#include "text.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { MOST_SERIES = 256, MOST_SIZES = 256 };

typedef enum role { IGNORED, NAME, THREADS, SIZE, TIME, NAMED_TIME, ROLES } role;

typedef struct column {
    role role;
    const char *heading;
    const char *name; /* the heading without its unit and the word "time" */
    double unit_us;
} column;

typedef struct sheet {
    column *columns;
    size_t width;
    const column *of[ROLES]; /* the first in each role */
    char mark;
} sheet;

/* ---- Headings ---- */

static void read_heading(const char *heading, column *about)
{
    *about = (column){.heading = heading, .name = "", .unit_us = SECOND_US};
    bool is_time = false;
    char *rest = text_format("%s", heading);
    for (const char *word; (word = strsep(&rest, " _()[]/,"));) {
        /* Alone, "min" is more often the least time than minutes, and "m" or "h" a size. */
        const bool is_unit = strlen(heading) > 3 || tolower((unsigned char)word[strlen(word) - !!*word]) == 's';
        const double unit = is_unit && !(*about->name == '\0' && !is_time && has_word(word, "min"))
                                ? unit_named(word, strlen(word))
                                : 0;
        about->unit_us = unit ? unit : about->unit_us;
        if (unit || has_word(word, "time,times,timing,runtime,walltime,elapsed,duration,wall,latency,real"))
            is_time = true;
        else if (*word && !has_word(word, "in,execution,exec,clock,total"))
            about->name = text_join(about->name, " ", word);
    }
    const char *name = about->name;
    const bool is_numbered = strpbrk(name, "0123456789"), is_repeat = has_word(name, "run,trial,repeat,rep,iteration");
    const bool may_be_label = !is_time && !is_numbered; /* "4 threads" heads times, and not counts */
    if (has_word(name, "speedup,speed,efficiency,ratio,stddev,stdev,std,sd,error,min,max,note,notes,comment,date,id"))
        about->role = IGNORED;
    else if (!*name)
        about->role = is_time ? TIME : IGNORED;
    else if (is_repeat || *name == '#')
        about->role = is_numbered || is_time ? TIME : IGNORED;
    else if (!strchr(name, ' ') && has_word(name, "mean,median,average,avg"))
        about->role = TIME;
    else if (may_be_label && has_word(name, "threads,thread,nthreads,cores,processors,procs,cpus,workers,p"))
        about->role = THREADS;
    else if (may_be_label && has_word(name, "size,n,elements,items,length,bytes"))
        about->role = SIZE;
    else if (may_be_label &&
             has_word(name, "name,program,version,variant,method,label,implementation,device,command,build,mode"))
        about->role = NAME;
    else
        about->role = NAMED_TIME;
}

static bool is_numeric(const char *cell)
{
    return *cell && strchr("0123456789.+", *cell);
}

static bool has_number(const grid_row *row)
{
    for (size_t i = 0; row && i < row->width; i++)
        if (is_numeric(row->cells[i]))
            return true;
    return false;
}

static bool column_has_number(const grid_row *row, size_t at)
{
    while (row && !is_numeric(grid_cell(row, at)))
        row = row->next;
    return row;
}

/* A title may stand above the headings. */
static const grid_row *find_headings(const grid_row *row)
{
    for (; row; row = row->next) {
        bool names_role = false;
        for (size_t i = 0; i < row->width; i++) {
            column about;
            read_heading(row->cells[i], &about);
            names_role |= about.role != IGNORED && about.role != NAMED_TIME;
        }
        if (row->filled > 1 && row->next && (names_role || (has_number(row->next) && row->width >= row->next->width)))
            return row;
    }
    return NULL;
}

static bool is_summary(const char *text)
{
    return has_word(text, "total,totals,sum,average,avg,mean,median,stdev,stddev");
}

static bool read_headings(const grid_row *row, sheet *s, study *all)
{
    s->width = row->width;
    s->columns = kept_allocate(s->width, sizeof *s->columns);
    bool has_runs = false;
    for (column *about = s->columns; about < s->columns + s->width; about++) {
        const char *heading = row->cells[about - s->columns];
        double value;
        if (read_time(heading, decimal_mark_of(heading), SECOND_US, &value))
            return FAIL(STATUS_FAILED,
                        "row %zu has '%s' where a heading should be, such as name, threads, time (ms) or 4 threads",
                        row->number, heading);
        read_heading(heading, about);
        if (about->role == NAMED_TIME && !column_has_number(row->next, (size_t)(about - s->columns)))
            about->role = IGNORED;
        if (s->of[about->role] && about->role >= NAME && about->role <= SIZE)
            return FAIL(STATUS_FAILED, "the columns '%s' and '%s' mean the same; keep one", s->of[about->role]->heading,
                        heading);
        s->of[about->role] = s->of[about->role] ? s->of[about->role] : about;
        has_runs |= about->role == TIME && !is_summary(about->name);
    }
    const char *unused = "";
    for (column *about = s->columns; about < s->columns + s->width; about++) {
        /* Beside a plain time, a further column may be anything; and a mean of the runs is not one more run. */
        if ((about->role == NAMED_TIME && s->of[TIME] && (has_runs || s->of[NAME])) ||
            (about->role == TIME && is_summary(about->name) && (has_runs || about != s->of[TIME])))
            about->role = IGNORED;
        if (about->role == IGNORED && *about->heading)
            unused = text_join(unused, ", ", about->heading);
    }
    if (*unused)
        study_note(all, text_format("These columns were not used: %s.", unused));
    all->size_name = s->of[SIZE] ? s->of[SIZE]->heading : NULL;
    return s->of[TIME] || s->of[NAMED_TIME] ||
           FAIL(STATUS_FAILED, "no heading in row %zu names a time, such as time (ms)", row->number);
}

/* ---- Rows ---- */

static bool find_decimal_mark(const grid_row *row, sheet *s)
{
    for (const char *example = NULL; row; row = row->next)
        for (size_t i = 0; i < s->width; i++) {
            const char *cell = grid_cell(row, i);
            const char mark = s->columns[i].role > NAME ? decimal_mark_of(cell) : 0;
            if (mark && s->mark && mark != s->mark)
                return FAIL(STATUS_FAILED, "'%s' and '%s' in row %zu have different decimal marks", example, cell,
                            row->number);
            example = mark ? cell : example;
            s->mark = mark ? mark : s->mark;
        }
    return true;
}

static const char *cell_in(const sheet *s, const grid_row *row, role wanted)
{
    return s->of[wanted] ? grid_cell(row, (size_t)(s->of[wanted] - s->columns)) : "";
}

static bool is_blank(const char *cell)
{
    return !*cell || strcmp(cell, "-") == 0 || strcasecmp(cell, "n/a") == 0 || strcasecmp(cell, "na") == 0;
}

static bool bad_cell(const grid_row *row, const column *about, const char *cell)
{
    return FAIL(STATUS_FAILED, "row %zu, column '%s': '%s' %s", row->number, about->heading, cell, failure_message());
}

static bool is_crowded(const study *all, const heat *at)
{
    size_t sizes = 0, rows = 0;
    for (const heat *each = all->heats; each; each = each->next)
        sizes++;
    for (const series *row = at->first; row; row = row->next)
        rows++;
    return sizes > MOST_SIZES || rows > MOST_SERIES;
}

static bool read_row(const sheet *s, const grid_row *row, study *all)
{
    const char *name = cell_in(s, row, NAME), *team = cell_in(s, row, THREADS), *sized = cell_in(s, row, SIZE);
    double threads = 0, size = 0, us;
    if (row->width > s->width)
        return FAIL(STATUS_FAILED, "row %zu has more cells than there are headings", row->number);
    if (!*name && isalpha((unsigned char)*team) && !is_blank(team))
        name = team; /* "serial" or "GPU" among the thread counts */
    else if (!is_blank(team) &&
             (!read_quantity(team, s->mark, &threads) || ((threads != floor(threads) || threads > MOST_THREADS) &&
                                                          !FAIL(STATUS_FAILED, "is not a number of threads"))))
        return bad_cell(row, s->of[THREADS], team);
    if (s->of[SIZE] && !read_quantity(sized, s->mark, &size))
        return bad_cell(row, s->of[SIZE], sized);
    for (const column *about = s->columns; about < s->columns + s->width; about++) {
        const char *cell = grid_cell(row, (size_t)(about - s->columns));
        if (about->role < TIME || is_blank(cell))
            continue;
        if (!read_time(cell, s->mark, about->unit_us, &us))
            return bad_cell(row, about, cell);
        series like = series_named(about->role == TIME ? name : text_join(name, " ", about->name));
        /* In a table by thread count, a column for the serial or the GPU build repeats one program. */
        if (threads && (about->role == TIME || (like.side == ON_CPU && !like.threads)))
            like.threads = (int)threads;
        if (!*like.name && !like.threads)
            return FAIL(STATUS_FAILED, "row %zu has a time, but no name or thread count", row->number);
        heat *at = study_heat(all, size);
        series_add(heat_series(at, &like), us);
        if (is_crowded(all, at))
            return FAIL(STATUS_FAILED, "row %zu passes the limit of %d sizes, or %d programs at one size", row->number,
                        MOST_SIZES, MOST_SERIES);
    }
    return true;
}

static bool read_rows(const grid_row *first, study *all)
{
    const grid_row *headings = find_headings(first);
    sheet s = {0};
    if (!headings)
        return FAIL(STATUS_FAILED, "it needs a row of headings, such as name,threads,time, with timings below");
    if (!read_headings(headings, &s, all) || !find_decimal_mark(headings->next, &s))
        return false;
    const char *skipped = "";
    for (const grid_row *row = headings->next; row; row = row->next) {
        const char **lead = row->cells;
        while (!**lead)
            lead++;
        const bool is_remark =
            (row->filled == 1 && !has_number(row)) || (**lead == '#' && !isdigit((unsigned char)(*lead)[1]));
        if (is_remark || (is_summary(*lead) && !strchr(*lead, ' ')) || strcasecmp(*lead, "grand total") == 0)
            skipped = strlen(skipped) < 200 ? text_join(skipped, ", ", text_format("%zu", row->number)) : skipped;
        else if (!read_row(&s, row, all))
            return false;
    }
    if (*skipped)
        study_note(all, text_format("Rows that hold a remark or a summary were not used: %s.", skipped));
    return all->heats || FAIL(STATUS_FAILED, "it has no timings");
}

bool read_sheet(const char *path, study *all)
{
    const grid_row *first;
    all->title = text_printable(path);
    return (grid_read(path, &first) && read_rows(first, all)) ||
           FAIL(STATUS_FAILED, "%s: %s", all->title, failure_message());
}
