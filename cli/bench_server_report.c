/* The figures of `hotloop bench --server`, as a table or as JSON. */
#include "bench_server.h"

#include "compare.h"
#include "json.h"
#include "table.h"
#include "text.h"

static const struct {
    const char *key;
    double fraction;
} ranks[] = {{"p50_us", 0.5}, {"p99_us", 0.99}, {"p999_us", 0.999}, {"max_us", 1}};

/* 0 where there are too few samples. */
static double at_rank(const entrant *row, size_t rank)
{
    const bool is_rare = ranks[rank].fraction == 0.999;
    return row->count < (is_rare ? 1000 : 1) ? 0 : percentile(row->samples, row->count, ranks[rank].fraction);
}

static size_t lost(const server_figures *figures)
{
    return figures->sent - figures->latency.count - figures->refused;
}

static double per_second(size_t count, double seconds)
{
    return seconds > 0 ? (double)count / seconds : 0;
}

static void add_row(table *rows, const char *name, const entrant *row)
{
    table_row cells = {.cells = {name}};
    for (size_t rank = 0; rank < COUNT_OF(ranks); rank++)
        cells.cells[rank + 1] = text_duration_or_dash(at_rank(row, rank));
    table_add(rows, cells);
}

void server_figures_print(const job *task, const server_figures *figures, FILE *out)
{
    const double rate = task->options->rate_hz;
    fprintf(out, "%s at %s, on %zu connection%s; %s\n\n", task->function->name, task->options->network->server,
            figures->connections, figures->connections == 1 ? "" : "s",
            rate > 0 ? text_format("%g requests a second", rate) : "each waits for its reply");
    table rows = {.alignment = "lrrrr"};
    TABLE_ADD(&rows, ROW_FAINT, "", "p50", "p99", "p99.9", "max");
    add_row(&rows, rate > 0 ? "due to received" : "sent to received", &figures->latency);
    add_row(&rows, "in the server", &figures->inside);
    table_print(&rows, out);
    fprintf(out, "\n%zu sent: %zu answered (%.0f a second, last on %s), %zu refused, %zu lost.\n", figures->sent,
            figures->latency.count, per_second(figures->latency.count, figures->seconds),
            hl_route_name(figures->latency.route), figures->refused, lost(figures));
    if (rate > 0 && per_second(figures->sent, figures->sending_seconds) < 0.95 * rate)
        fprintf(out, "Only %.0f a second could be sent.\n", per_second(figures->sent, figures->sending_seconds));
    fprintf(out, "%s agrees with the same file compiled by plain cc.\n",
            figures->checked == figures->latency.count ? "Every answer" : "The first answer of each stream");
}

static json_t *describe_times(const entrant *row)
{
    json_t *times = json_object();
    for (size_t rank = 0; rank < COUNT_OF(ranks); rank++)
        json_object_set_new(times, ranks[rank].key, time_to_json(at_rank(row, rank)));
    return times;
}

void server_figures_describe(const job *task, const server_figures *figures, json_t *json)
{
    const double rate = task->options->rate_hz;
    json_t *row = describe_times(&figures->latency);
    json_object_set_new(row, "route", json_string(hl_route_name(figures->latency.route)));
    json_object_set_new(row, "calls", json_integer((json_int_t)figures->latency.count));
    json_object_update_new(json,
                           json_pack("{s:o, s:[o], s:o, s:I, s:I, s:I, s:I, s:I, s:I, s:f, s:f, s:f}", "server",
                                     text_to_json(task->options->network->server), "routes", row, "in_server",
                                     describe_times(&figures->inside), "connections", (json_int_t)figures->connections,
                                     "sent", (json_int_t)figures->sent, "answered", (json_int_t)figures->latency.count,
                                     "checked", (json_int_t)figures->checked, "refused", (json_int_t)figures->refused,
                                     "lost", (json_int_t)lost(figures), "rate_hz", rate, "sent_hz",
                                     per_second(figures->sent, rate > 0 ? figures->sending_seconds : figures->seconds),
                                     "answered_hz", per_second(figures->latency.count, figures->seconds)));
}
