/* The HTML report's plots, as SVG. Colours are the classes c0 to c6 of prelude/style.css. */
#include "report.h"

#include "text.h"

#include <math.h>
#include <string.h>

enum { WIDTH = 860, HEIGHT = 360, TOP = 40, BOTTOM = 48, LEFT = 72, RIGHT = 32, LABELS = 250, ROW = 22 };
enum { BLUE, RED, ORANGE, GREY = 6, LABEL_BYTES = 36, TICK_ROOM = 64, CURVE_STEPS = 64 };

typedef struct axis {
    double low, high;
    double from, to; /* in the picture */
    bool is_logarithmic;
    const char *(*spell)(double);
} axis;

static double place(const axis *on, double value)
{
    const double along =
        on->is_logarithmic ? log(value / on->low) / log(on->high / on->low) : (value - on->low) / (on->high - on->low);
    return on->from + along * (on->to - on->from);
}

static void include(axis *on, double value)
{
    on->low = fmin(on->low, value / 1.15);
    on->high = fmax(on->high, value * 1.15);
}

static void label(FILE *out, double x, double y, const char *anchor, const char *text)
{
    fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\">%s</text>\n", x, y + 4, anchor, html_escaped(text));
}

static void line(FILE *out, const char *style, double x1, double y1, double x2, double y2)
{
    fprintf(out, "<path class=\"%s\" d=\"M%.1f %.1fL%.1f %.1f\"/>\n", style, x1, y1, x2, y2);
}

static void box(FILE *out, int colour, double x, double y, double width, double height)
{
    fprintf(out, "<rect class=\"solid c%d\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\"/>\n", colour, x,
            y - height / 2, width, height);
}

static void dot(FILE *out, int colour, double x, double y)
{
    fprintf(out, "<circle class=\"solid c%d\" cx=\"%.1f\" cy=\"%.1f\" r=\"4\"/>\n", colour, x, y);
}

static void begin(FILE *out, double height, const char *title)
{
    fprintf(out, "<svg viewBox=\"0 0 %d %.0f\" role=\"img\"><title>%s</title>\n", WIDTH, height, title);
}

/* Moves `x` on to the next entry's place. */
static void legend(FILE *out, double *x, double y, int colour, const char *text)
{
    box(out, colour, *x, y, 12, 12);
    label(out, *x + 17, y, "start", text);
    *x += 36 + 6.6 * (double)strlen(text);
}

static const char *shortened(const char *text)
{
    int length = LABEL_BYTES;
    if (strlen(text) <= LABEL_BYTES)
        return text;
    while (((unsigned char)text[length] & 0xC0) == 0x80)
        length--;
    return text_format("%.*s…", length, text);
}

/* Round values: whole decades where there are many, else 1, 2 and 5 in each, else even steps. */
static double next_tick(const axis *on, double after)
{
    const double decades = on->is_logarithmic ? log10(on->high / on->low) : 0;
    if (decades > 3) {
        const double stride = ceil(decades / 9);
        return pow(10, (floor(log10(after) / stride + 1e-9) + 1) * stride);
    }
    const double wanted = decades > 1 ? after : (on->high - on->low) / 9;
    const double unit = pow(10, floor(log10(wanted) + 1e-9)), lead = wanted / unit;
    const double step = unit * (lead < 1.999 ? 2 : lead < 4.999 ? 5 : 10);
    return decades > 1 ? step : (floor(after / step + 1e-9) + 1) * step;
}

static void draw_x(FILE *out, const axis *x, double top, double bottom, const char *title)
{
    double tick = x->low, free_from = 0;
    while ((tick = next_tick(x, tick)) <= x->high) {
        if (place(x, tick) < free_from || !*x->spell(tick))
            continue;
        free_from = place(x, tick) + TICK_ROOM;
        line(out, "grid", place(x, tick), top, place(x, tick), bottom);
        label(out, place(x, tick), bottom + 12, "middle", x->spell(tick));
    }
    label(out, (x->from + x->to) / 2, bottom + 32, "middle", title);
}

static void draw_y(FILE *out, const axis *y)
{
    double tick = y->low;
    while ((tick = next_tick(y, tick)) <= y->high) {
        line(out, "grid", LEFT, place(y, tick), WIDTH - RIGHT, place(y, tick));
        label(out, LEFT - 8, place(y, tick), "end", y->spell(tick));
    }
}

static const char *plain_number(double value)
{
    return text_format("%g", value);
}

static const char *whole_number(double value)
{
    return fabs(value - round(value)) < 1e-6 && value >= 1 ? plain_number(value) : "";
}

static const char *multiple(double value)
{
    return text_format("%gx", value);
}

/* ---- Time against size ---- */

/* The baseline, the contender, and the plain program. */
static const series *sized_series(const heat *at, int which)
{
    const pairing pair = headline_pair(at);
    return which == 0 ? pair.baseline : which == 1 ? pair.contender : plain_series(at);
}

void plot_sizes(const analysis *seen, FILE *out)
{
    const pairing pair = headline_pair(seen->heat);
    const bool has_gpu = pair.baseline && pair.baseline->side != pair.contender->side;
    const bool has_team = pair.baseline && pair.baseline->threads == 1 && pair.contender->threads != 1;
    const bool shows_plain = has_gpu && plain_series(seen->heat)->threads == 1;
    const char *const names[] = {has_gpu    ? "best CPU"
                                 : has_team ? "best on one core"
                                            : "baseline",
                                 has_gpu    ? "GPU end to end"
                                 : has_team ? "best on several cores"
                                            : "contender",
                                 "one core"};
    const int colours[] = {BLUE, RED, GREY}, count = 2 + shows_plain;
    axis x = {INFINITY, 0, LEFT, WIDTH - RIGHT, true, plain_number};
    axis y = {INFINITY, 0, HEIGHT - BOTTOM, TOP, true, text_duration};
    for (const heat *at = seen->study->heats; at; at = at->next)
        for (int which = 0; which < count; which++)
            if (sized_series(at, which)) {
                include(&x, at->size);
                include(&y, sized_series(at, which)->time.value);
            }
    if (!x.high)
        return;
    begin(out, HEIGHT, "Time against size");
    draw_x(out, &x, TOP, HEIGHT - BOTTOM, seen->study->size_name);
    draw_y(out, &y);
    double key = LEFT;
    for (int which = 0; which < count; which++) {
        legend(out, &key, 14, colours[which], names[which]);
        double last_x = 0, last_y = 0;
        for (const heat *at = seen->study->heats; at; at = at->next) {
            const series *row = sized_series(at, which);
            if (!row)
                continue;
            const double now_x = place(&x, at->size), now_y = place(&y, row->time.value);
            if (last_x)
                line(out, text_format("line c%d", colours[which]), last_x, last_y, now_x, now_y);
            dot(out, colours[which], last_x = now_x, last_y = now_y);
        }
    }
    if (seen->crossover.before) {
        const double at = place(&x, seen->crossover.size);
        line(out, "line dashed c4", at, TOP, at, HEIGHT - BOTTOM);
        label(out, at - 6, TOP + 10, "end", "crossover");
    }
    fputs("</svg>\n", out);
}

/* ---- Speed-up against cores ---- */

void plot_scaling(const analysis *seen, FILE *out)
{
    const scaling_point *points = seen->points, *end = points + seen->point_count;
    const double most = end[-1].threads;
    axis x = {1 - (most - 1) / 50, most + (most - 1) / 50, LEFT, WIDTH - RIGHT, false, whole_number};
    axis y = {0, most * 1.05, HEIGHT - BOTTOM, TOP, false, multiple};
    for (const scaling_point *at = points; at < end; at++)
        y.high = fmax(y.high, points->us / at->us * 1.05);
    begin(out, HEIGHT, "Speed-up against cores");
    draw_x(out, &x, TOP, HEIGHT - BOTTOM, "threads");
    draw_y(out, &y);
    double key = LEFT;
    legend(out, &key, 14, BLUE, "measured speed-up");
    legend(out, &key, 14, GREY, "ideal");
    line(out, "line dashed c6", place(&x, 1), place(&y, 1), place(&x, most), place(&y, most));
    if (seen->has_fit) {
        legend(out, &key, 14, RED, "Amdahl fit");
        fputs("<path class=\"line c1\" d=\"", out);
        for (int step = 0; step <= CURVE_STEPS; step++) {
            const double threads = 1 + (most - 1) * step / CURVE_STEPS;
            fprintf(out, "%c%.1f %.1f", step ? 'L' : 'M', place(&x, threads),
                    place(&y, amdahl_speedup(&seen->fit, threads)));
        }
        fputs("\"/>\n", out);
    }
    for (const scaling_point *at = points; at < end; at++)
        dot(out, BLUE, place(&x, at->threads), place(&y, points->us / at->us));
    fputs("</svg>\n", out);
}

/* ---- Latency distribution ---- */

void plot_latency(const analysis *seen, FILE *out)
{
    axis x = {INFINITY, 0, LABELS, WIDTH - RIGHT, true, text_duration};
    double bottom = ROW / 2.0, y = 0;
    for (const series *row = seen->heat->first; row; row = row->next)
        if (series_is_timed(row) && is_shown(seen->heat, row)) {
            include(&x, row->quantiles[0]);
            include(&x, row->quantiles[QUANTILES - 1]);
            bottom += ROW;
        }
    begin(out, bottom + BOTTOM, "Latency distribution");
    draw_x(out, &x, 0, bottom, "the median, the middle half, and the 1st to 99th percentile");
    for (const series *row = seen->heat->first; row; row = row->next) {
        if (!series_is_timed(row) || !is_shown(seen->heat, row))
            continue;
        const int colour = row->side == ON_CPU ? BLUE : row->side == ON_GPU ? RED : ORANGE;
        double at[QUANTILES];
        for (int i = 0; i < QUANTILES; i++)
            at[i] = place(&x, row->quantiles[i]);
        label(out, LABELS - 10, y += ROW, "end", shortened(series_label(row)));
        line(out, text_format("line c%d", colour), at[0], y, at[4], y);
        box(out, colour, at[1] - 2, y, at[3] - at[1] + 4, 12);
        line(out, "median", at[2], y - 8, at[2], y + 8);
    }
    fputs("</svg>\n", out);
}

/* ---- Where the time goes ---- */

/* `y` is the bar's middle, and its legend goes below. */
static void stack(FILE *out, double y, const char *title, const double *us, const char *const *names, int count)
{
    axis x = {.to = WIDTH};
    for (int i = 0; i < count; i++)
        x.high += us[i];
    label(out, 0, y - ROW, "start", text_format("%s: %s", title, text_duration(x.high)));
    double done = 0, key = 0;
    for (int i = 0; i < count; done += us[i++]) {
        box(out, i, place(&x, done), y, place(&x, us[i]), ROW);
        if (us[i] > x.high / 200)
            legend(out, &key, y + ROW + 2, i, names[i]);
    }
}

void plot_breakdown(const analysis *seen, FILE *out)
{
    const breakdown *parts = &seen->study->breakdown;
    const series *gpu = fastest_on(seen->heat, ON_GPU), *alone = fastest_on(seen->heat, ON_GPU_ALONE);
    const bool has_cpu = seen->breakdown_us > 0, has_gpu = gpu && alone;
    if (!has_cpu && !has_gpu)
        return;
    begin(out, 4 * ROW * (has_cpu + has_gpu), "Where the time goes");
    if (has_cpu)
        stack(out, 1.5 * ROW, text_format("OpenMP, %d threads, traced", parts->threads), parts->us, cause_names,
              CAUSE_COUNT);
    if (has_gpu) {
        const double kernel_us = fmin(alone->time.value, gpu->time.value);
        stack(out, (1.5 + 4 * has_cpu) * ROW, series_label(gpu), (double[]){kernel_us, gpu->time.value - kernel_us},
              (const char *const[]){"the kernel alone", "the rest: moving the data"}, 2);
    }
    fputs("</svg>\n", out);
}
