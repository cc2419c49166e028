#include "metrics.h"

#include "problem.h"

#include <inttypes.h>

static const double bounds_us[LATENCY_BUCKETS] = {1,   2,   5,   10,  20,  50,  100, 200, 500, 1e3, 2e3,
                                                  5e3, 1e4, 2e4, 5e4, 1e5, 2e5, 5e5, 1e6, 2e6, 5e6, 1e7};

void metrics_count_answer(model *served, hl_route route, double elapsed_us)
{
    tally *counts = &served->entry->tally;
    size_t bucket = 0;
    while (bucket < LATENCY_BUCKETS && elapsed_us > bounds_us[bucket])
        bucket++;
    counts->requests[HL_WIRE_OK]++;
    counts->routes[route]++;
    counts->latencies[bucket]++;
    counts->total_ns += (uint64_t)(elapsed_us * 1e3);
}

void metrics_count_problem(const service *host, const model *wanted)
{
    (wanted ? &wanted->entry->tally : &host->board->strays)->requests[problem_status()]++;
}

static void print_heading(struct evbuffer *out, const char *name, const char *type, const char *help)
{
    evbuffer_add_printf(out, "# HELP hotloop_%s %s\n# TYPE hotloop_%s %s\n", name, help, name, type);
}

static void print_single(struct evbuffer *out, const char *name, const char *type, const char *help, uint64_t value)
{
    print_heading(out, name, type, help);
    evbuffer_add_printf(out, "hotloop_%s %" PRIu64 "\n", name, value);
}

/* A kernel's name is a C identifier, so it needs no escapes. */
static void print_count(struct evbuffer *out, const char *name, const char *kernel, const char *label,
                        const char *value, uint64_t count)
{
    evbuffer_add_printf(out, "hotloop_%s{kernel=\"%s\",%s=\"%s\"} %" PRIu64 "\n", name, kernel, label, value, count);
}

static void print_requests(struct evbuffer *out, const char *kernel, const tally *counts)
{
#define STATUS_NAME(status, name, client, http) name,
    static const char *const names[] = {HL_WIRE_STATUS_TABLE(STATUS_NAME)};
    for (size_t status = 0; status < HL_WIRE_STATUS_COUNT; status++)
        print_count(out, "requests_total", kernel, "status", names[status], counts->requests[status]);
}

static void print_latencies(struct evbuffer *out, const board_kernel *kernel)
{
    uint64_t so_far = 0;
    for (size_t bucket = 0; bucket <= LATENCY_BUCKETS; bucket++) {
        so_far += kernel->tally.latencies[bucket];
        print_count(out, "request_seconds_bucket", kernel->name, "le",
                    bucket < LATENCY_BUCKETS ? text_format("%g", bounds_us[bucket] / 1e6) : "+Inf", so_far);
    }
    evbuffer_add_printf(out, "hotloop_request_seconds_sum{kernel=\"%s\"} %.9f\n", kernel->name,
                        (double)kernel->tally.total_ns / 1e9);
    evbuffer_add_printf(out, "hotloop_request_seconds_count{kernel=\"%s\"} %" PRIu64 "\n", kernel->name, so_far);
}

void metrics_print(const service *host, struct evbuffer *out)
{
    const board *shared = host->board;
    const board_kernel *first = shared->kernels,
                       *end = first + (shared->restarts ? shared->kernel_count : host->model_count);
    print_single(out, "ready", "gauge", "1 while requests are accepted.", !host->unavailable);
    print_single(out, "restarts_total", "counter", "Workers that were lost.", shared->restarts);
    print_single(out, "connections", "gauge", "Open connections.", host->connections);
    print_single(out, "queued_requests", "gauge", "Requests that are waiting.", host->queued);
    print_single(out, "streams", "gauge", "Streams with state of their own.", host->streams.count);
    print_single(out, "held_bytes", "gauge", "Bytes of requests and replies on their way.", host->held_bytes);

    print_heading(out, "requests_total", "counter", "Requests by outcome; the kernel is empty if none was reached.");
    print_requests(out, "", &shared->strays);
    for (const board_kernel *kernel = first; kernel < end; kernel++)
        print_requests(out, kernel->name, &kernel->tally);

    print_heading(out, "calls_total", "counter", "Answered requests by route.");
    for (const board_kernel *kernel = first; kernel < end; kernel++)
        for (hl_route route = HL_ROUTE_SERIAL; route < HL_ROUTE_COUNT; route++)
            print_count(out, "calls_total", kernel->name, "route", hl_route_name(route), kernel->tally.routes[route]);

    print_heading(out, "request_seconds", "histogram", "From a request's arrival to its answer's leaving.");
    for (const board_kernel *kernel = first; kernel < end; kernel++)
        print_latencies(out, kernel);
}
