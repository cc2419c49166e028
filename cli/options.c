#include "options.h"

#include "failure.h"
#include "literal.h"
#include "text.h"

#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <string.h>

static const char *const command_names[COMMAND_COUNT + 1] = {"run",   "bench",   "explain", "speedup",
                                                             "probe", "devices", "serve",   "build"};

enum {
    RUN = 1 << COMMAND_RUN,
    BENCH = 1 << COMMAND_BENCH,
    EXPLAIN = 1 << COMMAND_EXPLAIN,
    SPEEDUP = 1 << COMMAND_SPEEDUP,
    PROBE = 1 << COMMAND_PROBE,
    DEVICES = 1 << COMMAND_DEVICES,
    SERVE = 1 << COMMAND_SERVE,
    BUILD = 1 << COMMAND_BUILD,
    ROUTED = RUN | BENCH | EXPLAIN | SERVE,
    ALL = ROUTED | SPEEDUP /* that take a kernel */
};

/* An option with a one-letter form is known by that letter. */
enum {
    POSITIONAL = 1,
    FUNCTION = UCHAR_MAX + 1,
    BIND,
    ROUTE,
    DEVICE,
    THREADS,
    NO_CHECKS,
    NO_FMA,
    LINK,
    JSON,
    CALLS,
    OUT,
    DEADLINE,
    RATE,
    SEED,
    SECONDS,
    TOLERANCE,
    ALLOW_EFFECTS,
    PROFILE,
    MAX_CORES,
    NO_RESIDENT,
    P99,
    REMEASURE,
    LARGEST,
    BUDGET,
    PROGRAM,
    HTML,
    MARKDOWN,
    HTTP,
    TCP,
    UDP,
    UNIX,
    NO_TOKEN,
    NO_INTERRUPT,
    MAX_REQUEST,
    MAX_LOCAL,
    QUEUE,
    STREAMS,
    STREAM_IDLE,
    SPIN,
    SERVER,
    CONNECTIONS,
    TOKEN_FILE,
    HEADER,
    CPU,
    GPU,
    RECOMPILE,
    VERSION
};

typedef struct option_row {
    int key;
    int commands;
    const char *name, *value, *help;
} option_row;

static const option_row rows[] = {
    {FUNCTION, ALL | BUILD, "--function", "NAME", "the function to call, where the file has several"},
    {BIND, ALL | BUILD, "--bind", "A,B", "bind these arguments once: sizes, weights and state"},
    {ROUTE, ROUTED | BUILD, "--route", "R", "force a route; bench takes a comma-separated list"},
    {DEVICE, ROUTED | BUILD, "--device", "D", "the CUDA or OpenCL device: its number, or part of its name"},
    {THREADS, ROUTED, "--threads", "N", "how many threads the threads route uses"},
    {MAX_CORES, ALL, "--max-cores", "N", "keep no more than N cores busy"},
    {NO_RESIDENT, ALL, "--no-resident", NULL, "leave no kernel on the GPU between calls"},
    {P99, ROUTED, "--p99", NULL, "choose the route by the 99th percentile, not the median"},
    {REMEASURE, ROUTED, "--remeasure", NULL, "choose the route afresh, not from the cache"},
    {NO_CHECKS, ALL | BUILD, "--no-checks", NULL, "leave out subscript and divisor checks"},
    {NO_FMA, ROUTED | BUILD, "--no-fma", NULL, "round every product before adding it"},
    {'D', ALL | BUILD, "-D", "NAME[=VALUE]", "define a macro"},
    {'I', ALL | BUILD, "-I", "DIR", "look for headers in DIR"},
    {LINK, ALL | BUILD, "--link", "FILE", "link another source, object or library"},
    {'l', ALL | BUILD, "-l", "NAME", "link a library by name"},
    {'L', ALL, "-L", "DIR", "look for libraries in DIR"},
    {SEED, ALL | BUILD, "--seed", "N", "the seed for random arrays (default 1)"},
    {JSON, ALL | BUILD | PROBE | DEVICES, "--json", NULL, "print one JSON object"},
    {CALLS, RUN, "--calls", "N", "make N calls; every unbound array has a leading axis of length N"},
    {OUT, RUN, "--out", "DIR", "write DIR/NAME.npy for each written array, and DIR/return.npy"},
    {DEADLINE, RUN | BENCH | SERVE, "--deadline", "SECONDS", "fail a call that runs for longer (serve: default 5)"},
    {RATE, BENCH | EXPLAIN | SERVE, "--rate", "HZ", "calls a second (default: back to back)"},
    {SECONDS, BENCH, "--seconds", "S", "time to spend on each route (default 1)"},
    {TOLERANCE, BENCH | SPEEDUP, "--tolerance", "T", "relative error allowed (default 1e-4 for f32, 1e-10 for f64)"},
    {ALLOW_EFFECTS, BENCH | SPEEDUP, "--allow-effects", NULL, "time a kernel that prints or calls unknown code"},
    {LARGEST, EXPLAIN | SERVE | BUILD, "--largest", "N=VALUE,...", "plan for calls with sizes up to these"},
    {BUDGET, EXPLAIN | SPEEDUP | SERVE, "--budget", "S", "time for measuring (default 2; speedup: 10)"},
    {PROGRAM, SPEEDUP, "--command", "NAME=LINE", "time a shell command; give several"},
    {HTML, SPEEDUP, "--html", "FILE", "write the report, with plots, as one HTML file"},
    {MARKDOWN, SPEEDUP, "--markdown", "FILE", "write the report as Markdown; - is standard output"},
    {PROFILE, EXPLAIN | PROBE, "--profile", "FILE", "answer for a recorded machine: a file, or h100"},
    {HTTP, SERVE, "--http", "HOST:PORT", "listen for HTTP (default 127.0.0.1:8000, if nothing else is given)"},
    {TCP, SERVE, "--tcp", "HOST:PORT", "listen for the binary protocol over TCP"},
    {UDP, SERVE, "--udp", "HOST:PORT", "the same over UDP"},
    {UNIX, SERVE, "--unix", "PATH", "the same on a Unix socket"},
    {NO_TOKEN, SERVE, "--no-token", NULL, "serve beyond loopback without a token"},
    {NO_INTERRUPT, SERVE, "--no-interrupt", NULL, "compile no deadline into the kernels; restart after a late call"},
    {MAX_REQUEST, SERVE, "--max-request", "BYTES", "the largest request or reply (default 64 MiB)"},
    {MAX_LOCAL, SERVE, "--max-local", "BYTES", "the most that a call's local arrays may take (default 256 MiB)"},
    {QUEUE, SERVE, "--queue", "N", "the most requests that may wait (default 1024)"},
    {STREAMS, SERVE, "--streams", "N", "the most streams with state of their own (default 1024)"},
    {STREAM_IDLE, SERVE, "--stream-idle", "S", "forget an HTTP or UDP stream after this long (default 60)"},
    {SPIN, SERVE, "--spin", "S", "poll for this long after a request, before sleeping (default 0.1)"},
    {SERVER, BENCH, "--server", "ADDRESS", "time a server: tcp://HOST:PORT, udp://HOST:PORT or unix:PATH"},
    {CONNECTIONS, BENCH | SERVE, "--connections", "N", "how many to open (default 1), or to allow (4096)"},
    {TOKEN_FILE, BENCH | SERVE, "--token-file", "FILE", "the token, in place of $HOTLOOP_TOKEN"},
    {'o', BUILD, "-o", "BUNDLE", "the file to write"},
    {HEADER, BUILD, "--header", "FILE", "where the prototype goes (default: NAME_entry.h beside the bundle)"},
    {CPU, BUILD, "--cpu", "A,B", "processors, as for -march (default x86-64-v2,x86-64-v3,x86-64-v4)"},
    {GPU, BUILD, "--gpu", "A,B", "GPUs: h100, a100 and so on, sm_90:132, or native (default none)"},
    {RECOMPILE, ALL, "--recompile", NULL, "compile a bundle's source here, and leave its code aside"},
    {'h', ALL | BUILD, "--help", NULL, "print this"},
    {VERSION, ALL, "--version", NULL, "print the version"},
};

static const char *commands_text(int commands)
{
    const char *list = "";
    for (int i = 0; i < COMMAND_COUNT; i++)
        if (commands & 1 << i)
            list = text_join(list, commands >> (i + 1) ? ", " : " and ", command_names[i]);
    return list;
}

void options_print_help(FILE *out)
{
    fputs("Run a C function with OpenMP loops on whichever of one core, all cores or the GPU answers first.\n\n"
          "usage: hotloop run     FILE.c [ARG...] [OPTION...]    compute\n"
          "       hotloop bench   FILE.c [ARG...] [OPTION...]    latency of every route\n"
          "       hotloop explain FILE.c [ARG...] [OPTION...]    which route, and why\n"
          "       hotloop speedup FILE.c [ARG...] [OPTION...]    the fair speed-up; n=1e2..1e7 sweeps a size\n"
          "       hotloop speedup --command NAME=LINE...         the same for programs: serial, openmp, cuda\n"
          "       hotloop speedup FILE.csv | NAME=TIME,...       the same for timings: 1=8.1s 4=2.4s gpu=0.9s\n"
          "       hotloop serve   FILE.c [ARG...] [OPTION...]    answer over the network; more files may follow\n"
          "       hotloop build   FILE.c [ARG...] -o BUNDLE      for machines with no compiler; use it as FILE.c\n"
          "       hotloop probe   [--json] [--profile FILE]      what this machine can do\n"
          "       hotloop devices [--json]                       what --device can choose\n\n"
          "An ARG gives a parameter or a global:\n"
          "  n=1e6  mask=0xff  z=1+2j    a number\n"
          "  x=data.npy                  an array, a struct or a number from a NumPy file\n"
          "  y=zeros  x=random:64,3      a filled array, with a shape if the signature gives none\n"
          "  x=null                      an absent array\n"
          "Sizes that shapes determine, and arrays that are only written, may be left out.\n"
          "bench, explain and speedup fill the arrays that are left out with random values.\n\n",
          out);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const option_row *row = &rows[i];
        fprintf(out, "  %-23s%s%s\n", text_format("%s %s", row->name, row->value ? row->value : ""),
                (row->commands & ROUTED) == ROUTED ? "" : text_format("%s: ", commands_text(row->commands)), row->help);
    }
    const char *routes = "";
    for (hl_route route = 0; route < HL_ROUTE_COUNT; route++)
        routes = text_join(routes, ", ", hl_route_name(route));
    fprintf(out, "\nRoutes: %s.\n", routes);
    fputs("Exit status: 0 success, 1 failure, 2 wrong usage, 3 a forced route does not apply here.\n", out);
}

/* The NULL-terminated lists that grow while the line is read. Each has room for every character of it. */
typedef struct lists {
    const char **words, **bound, **preprocessor, **link, **largest, **programs;
} lists;

static void append(const char **list, const char *item)
{
    while (*list)
        list++;
    *list = item;
}

static bool add_route(options *parsed, const char *name)
{
    hl_route route;
    if (!succeeded(hl_route_find(name, &route)))
        return false;
    for (size_t i = 0; i < parsed->route_count; i++)
        if (parsed->routes[i] == route)
            return true;
    parsed->routes[parsed->route_count++] = route;
    return true;
}

static bool add_targets(const char ***list, const char *names)
{
    const char *all = names;
    for (const char **earlier = *list; earlier && *earlier; earlier++)
        all = text_join(all, ",", *earlier);
    *list = text_split(all);
    return true;
}

static bool read_amount(const char *text, bool may_be_zero, double *amount)
{
    hl_arg number;
    if (!literal_number(text, HL_F64, &number))
        return false;
    *amount = number.type == HL_F64 ? number.number.f64 : NAN;
    return (isfinite(*amount) && (*amount > 0 || (may_be_zero && *amount == 0))) ||
           FAIL(STATUS_USAGE, "%s is not a positive number", text);
}

static bool apply_network_value(network_options *network, int key, const char *value)
{
    switch (key) {
    case HTTP:
        return network_add_place(network, TRANSPORT_HTTP, value);
    case TCP:
        return network_add_place(network, TRANSPORT_TCP, value);
    case UDP:
        return network_add_place(network, TRANSPORT_UDP, value);
    case UNIX:
        return network_add_place(network, TRANSPORT_UNIX, value);
    case MAX_REQUEST:
        return literal_count(value, 1 << 10, 1 << 30, &network->max_request);
    case MAX_LOCAL:
        return literal_count(value, 1, INT64_MAX, &network->max_local);
    case QUEUE:
        return literal_count(value, 1, INT_MAX, &network->queue);
    case STREAMS:
        return literal_count(value, 1, INT_MAX, &network->streams);
    case STREAM_IDLE:
        return read_amount(value, false, &network->stream_idle_seconds);
    case SPIN:
        return read_amount(value, true, &network->spin_seconds);
    case CONNECTIONS:
        return literal_count(value, 1, 1 << 20, &network->connections);
    case SERVER:
        network->server = value;
        return true;
    default:
        network->token_file = value;
        return true;
    }
}

static bool apply_value(options *parsed, const lists *grown, int key, const char *value)
{
    uint64_t count = 0;
    bool ok = true;
    switch (key) {
    case FUNCTION:
        parsed->library.function = value;
        break;
    case DEVICE:
        parsed->library.device = value;
        break;
    case BIND:
        for (const char **name = text_split(value); *name; name++)
            append(grown->bound, *name);
        break;
    case ROUTE:
        for (const char **name = text_split(value); ok && *name; name++)
            ok = add_route(parsed, *name);
        break;
    case THREADS:
        ok = literal_count(value, 1, INT_MAX, &count);
        parsed->library.threads = (int)count;
        break;
    case CALLS:
        ok = literal_count(value, 1, PTRDIFF_MAX, &count);
        parsed->calls = count;
        break;
    case 'D':
    case 'I':
        append(grown->preprocessor, text_format("-%c%s", key, value));
        break;
    case 'l':
    case 'L':
        append(grown->link, text_format("-%c%s", key, value));
        break;
    case LINK:
        append(grown->link, value);
        break;
    case OUT:
        parsed->out = value;
        break;
    case MAX_CORES:
        ok = literal_count(value, 1, INT_MAX, &count);
        parsed->library.max_cores = (int)count;
        break;
    case LARGEST:
        for (const char **word = text_split(value); *word; word++)
            append(grown->largest, *word);
        break;
    case BUDGET:
        return read_amount(value, false, &parsed->budget);
    case PROGRAM:
        append(grown->programs, value);
        break;
    case HTML:
        parsed->html = value;
        break;
    case MARKDOWN:
        parsed->markdown = value;
        break;
    case 'o':
        parsed->bundle = value;
        break;
    case HEADER:
        parsed->header = value;
        break;
    case CPU:
        return add_targets(&parsed->cpus, value);
    case GPU:
        return add_targets(&parsed->gpus, value);
    case PROFILE:
        parsed->profile = value;
        break;
    case SEED:
        return literal_count(value, 0, UINT64_MAX, &parsed->seed);
    case RATE:
        return read_amount(value, true, &parsed->rate_hz);
    case DEADLINE:
        ok = read_amount(value, false, &parsed->library.deadline_seconds);
        parsed->network->deadline_seconds = parsed->library.deadline_seconds;
        break;
    case SECONDS:
        return read_amount(value, false, &parsed->seconds);
    case TOLERANCE:
        return read_amount(value, true, &parsed->tolerance);
    default:
        return apply_network_value(parsed->network, key, value);
    }
    return ok;
}

static void apply_flag(options *parsed, int key)
{
    parsed->library.no_checks |= key == NO_CHECKS;
    parsed->library.no_fma |= key == NO_FMA;
    parsed->library.no_resident |= key == NO_RESIDENT;
    parsed->library.p99 |= key == P99;
    parsed->library.remeasure |= key == REMEASURE;
    parsed->library.recompile |= key == RECOMPILE;
    parsed->allow_effects |= key == ALLOW_EFFECTS;
    parsed->network->no_interrupt |= key == NO_INTERRUPT;
    parsed->network->no_token |= key == NO_TOKEN;
    parsed->help |= key == 'h';
    parsed->version |= key == VERSION;
    parsed->json |= key == JSON;
}

static const option_row *find_row(int key)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i].key == key)
            return &rows[i];
    return NULL;
}

/* getopt_long has returned ':' or '?' for `word`. */
static bool bad_option(const char *word)
{
    const option_row *row = find_row(optopt);
    if (row)
        return row->value ? FAIL(STATUS_USAGE, "%s needs a value: %s %s", row->name, row->name, row->value)
                          : FAIL(STATUS_USAGE, "%s takes no value", row->name);
    const char *names[COUNT_OF(rows) + 1] = {0};
    for (size_t i = 0, count = 0; i < COUNT_OF(rows); i++)
        if (rows[i].name[1] == '-')
            names[count++] = rows[i].name;
    const char *name = text_format("%.*s", (int)strcspn(word, "="), word);
    const char *suggestion = text_suggestion(name, names);
    return FAIL(STATUS_USAGE, "there is no option %s%s", name, *suggestion ? suggestion : "; see hotloop --help");
}

static bool starts_next_kernel(const char *const *words, const char *word)
{
    return words[0] && words[1] && strcmp(words[0], command_names[COMMAND_SERVE]) == 0 &&
           (text_ends_with(word, ".c") || hl_is_bundle(word));
}

/* Stops, with `optind` on it, at the file of serve's next kernel. */
static bool read_options(int argc, char **argv, options *parsed, const lists *grown, bool *used)
{
    struct option longs[COUNT_OF(rows) + 1] = {0};
    for (size_t i = 0, count = 0; i < COUNT_OF(rows); i++)
        if (rows[i].name[1] == '-')
            longs[count++] = (struct option){rows[i].name + 2, rows[i].value != NULL, NULL, rows[i].key};
    for (int at = optind, key; (key = getopt_long(argc, argv, "-:hD:I:l:L:o:", longs, NULL)) != -1; at = optind) {
        if (key == POSITIONAL && starts_next_kernel(grown->words, optarg)) {
            optind = at;
            return true;
        }
        if (key == POSITIONAL) {
            append(grown->words, optarg);
            continue;
        }
        const option_row *row = find_row(key);
        if (!row)
            return bad_option(argv[at]);
        used[row - rows] = true;
        if (!row->value)
            apply_flag(parsed, key);
        else if (!*optarg)
            return FAIL(STATUS_USAGE, "%s needs a value: %s %s", row->name, row->name, row->value);
        else if (!apply_value(parsed, grown, key, optarg))
            return FAIL(failure_status(), "%s: %s", row->name, failure_message());
    }
    while (optind < argc)
        append(grown->words, argv[optind++]);
    return true;
}

static bool read_words(const char **words, options *parsed)
{
    if (!words[0])
        return FAIL(STATUS_USAGE,
                    "give a command: run, bench, explain, speedup, serve, build, probe or devices; see hotloop --help");
    while (parsed->command < COMMAND_COUNT && strcmp(words[0], command_names[parsed->command]) != 0)
        parsed->command++;
    if (parsed->command == COMMAND_COUNT)
        return FAIL(STATUS_USAGE,
                    "there is no command '%s', only run, bench, explain, speedup, serve, build, probe and devices%s",
                    words[0], text_suggestion(words[0], command_names));
    if (parsed->command == COMMAND_PROBE || parsed->command == COMMAND_DEVICES)
        return !words[1] || FAIL(STATUS_USAGE, "%s takes no file or argument, and was given '%s'", words[0], words[1]);
    const bool has_file = words[1] && (!strchr(words[1], '=') || text_ends_with(words[1], ".c") ||
                                       (parsed->command == COMMAND_SPEEDUP && text_ends_with(words[1], ".csv")));
    if (!has_file && parsed->command != COMMAND_SPEEDUP)
        return FAIL(STATUS_USAGE, "give the C file first: hotloop %s FILE.c [ARG...]", words[0]);
    parsed->file = has_file ? words[1] : NULL;
    parsed->assignments = words + 1 + has_file;
    return true;
}

/* `first_word` is NULL for the start of the line. */
static bool read_part(int argc, char **argv, const char *first_word, network_options *network, options *parsed)
{
    size_t room = 1;
    *parsed = (options){.seconds = 1, .tolerance = -1, .seed = 1, .network = network, .words = argv};
    for (int i = 1; i < argc; i++) {
        room += strlen(argv[i]) + 1;
        parsed->json |= strcmp(argv[i], "--json") == 0;
    }
    const char **all = kept_allocate(6 * room, sizeof *all);
    lists grown = {all, all + room, all + 2 * room, all + 3 * room, all + 4 * room, all + 5 * room};
    grown.words[0] = first_word;
    bool used[COUNT_OF(rows)] = {0};
    if (!read_options(argc, argv, parsed, &grown, used))
        return false;
    parsed->help |= grown.words[0] && strcmp(grown.words[0], "help") == 0;
    if (parsed->help || parsed->version)
        return true;
    if (!read_words(grown.words, parsed))
        return false;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (used[i] && !(rows[i].commands & 1 << parsed->command))
            return FAIL(STATUS_USAGE, "%s is an option of %s, not of %s", rows[i].name, commands_text(rows[i].commands),
                        command_names[parsed->command]);
    if (parsed->route_count > 1 && parsed->command != COMMAND_BENCH)
        return FAIL(STATUS_USAGE, "--route: %s takes one route", command_names[parsed->command]);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (used[i] && rows[i].commands & BENCH && rows[i].key != JSON && rows[i].key != MAX_CORES &&
            rows[i].key != SEED)
            parsed->kernel_option = rows[i].name;
    parsed->programs = grown.programs;
    parsed->bound = grown.bound;
    parsed->largest = grown.largest;
    parsed->library.preprocessor = grown.preprocessor;
    parsed->library.link = grown.link;
    parsed->library.recompile |= parsed->command == COMMAND_BUILD;
    parsed->library.route = parsed->routes[0];
    return true;
}

bool options_parse(int argc, char **argv, options *parsed)
{
    bool ok = read_part(argc, argv, NULL, network_defaults(), parsed);
    for (options *part = parsed; ok && optind < argc && !parsed->help && !parsed->version; part = part->next) {
        part->next = kept_allocate(1, sizeof *part);
        ok = read_part(argc, argv, command_names[COMMAND_SERVE], parsed->network, part->next);
        parsed->help |= part->next->help;
    }
    return ok;
}
