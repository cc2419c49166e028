/* hotloop speedup: gather the timings, and write the report in each form that was asked for. */
#include "commands.h"

#include "failure.h"
#include "report.h"
#include "sources.h"
#include "text.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

/* ---- The set-up ---- */

static const char *quoted(const char *word)
{
    if (*word && !word[strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@")])
        return word;
    const char *text = "";
    for (const char *quote; (quote = strchr(word, '\'')); word = quote + 1)
        text = text_format("%s%.*s'\\''", text, (int)(quote - word), word);
    return text_format("'%s%s'", text, word);
}

static void describe_invocation(const options *parsed, study *all)
{
    const char *line = "hotloop";
    for (char *const *word = parsed->words + 1; *word; word++)
        line = text_join(line, " ", quoted(*word));
    char date[32];
    strftime(date, sizeof date, "%F %R UTC", gmtime(&(time_t){time(NULL)}));
    study_setting(all, "invocation", line);
    study_setting(all, "date", date);
    study_setting(all, "Hotloop", HL_VERSION);
}

static void describe_machine(study *all)
{
    const hl_host host = hl_host_describe();
    struct utsname system;
    study_setting(all, "CPU", text_format("%s, %d core%s", host.cpu, host.cores, host.cores == 1 ? "" : "s"));
    study_setting(all, "memory", text_bytes((size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE)));
    if (uname(&system) == 0)
        study_setting(all, "system", text_format("%s %s %s", system.sysname, system.release, system.machine));
    double load;
    if (getloadavg(&load, 1) == 1)
        study_setting(all, "load at the start", text_format("%.2f", load));
    for (char **setting = environ; *setting; setting++)
        if (strncmp(*setting, "OMP_", 4) == 0 || strncmp(*setting, "GOMP_", 5) == 0 || strncmp(*setting, "CC=", 3) == 0)
            study_setting(all, text_format("%.*s", (int)strcspn(*setting, "="), *setting), *setting);

    char line[256];
    FILE *driver = fopen("/proc/driver/nvidia/version", "re");
    if (driver && fscanf(driver, "%255[^\n]", line) == 1)
        study_setting(all, "NVIDIA driver", line);
    if (driver)
        fclose(driver);

    hl_profile *profile;
    if (hl_profile_open(NULL, &profile) != HL_OK)
        return;
    json_t *root = json_loads(hl_profile_json(profile), 0, NULL);
    const char *cuda;
    double up, down;
    if (json_unpack(root, "{s:{s:s, s:F, s:F}}", "machine", "cuda", &cuda, "to_gpu_gb_s", &up, "from_gpu_gb_s",
                    &down) == 0)
        study_setting(all, "as probed", text_format("CUDA %s; %.3g GB/s to the GPU, and %.3g back", cuda, up, down));
    json_decref(root);
    hl_profile_close(profile);
}

/* ---- Gathering ---- */

static bool gather_given(const options *parsed, study *all)
{
    if (parsed->file && *parsed->assignments)
        return FAIL(STATUS_USAGE, "%s is read as CSV, since it does not end in .c, and so takes no '%s'", parsed->file,
                    *parsed->assignments);
    if (!parsed->file && !*parsed->assignments)
        return FAIL(STATUS_USAGE, "give a C file, --command NAME=LINE, a CSV file, or timings such as serial=8.1s "
                                  "gpu=0.9s; see hotloop --help");
    if (!(parsed->file ? read_sheet(parsed->file, all) : read_given(parsed->assignments, all)))
        return false;
    for (heat *at = all->heats; at; at = at->next)
        for (series *row = at->first; row; row = row->next)
            series_finish(row, NULL, 0);
    all->counted = "timings";
    all->method = "The timings were given, and nothing was measured. Each is taken to be independent of the others.";
    all->breakdown.missing = "timings alone do not show a cause; give the C file to have it traced";
    return study_last(all)->first->next ||
           FAIL(STATUS_USAGE, "a speed-up needs timings of two things%s, and there is only %s",
                all->size_name ? " at the largest size" : "", series_label(study_last(all)->first));
}

static bool gather(const options *parsed, study *all)
{
    const bool is_kernel = parsed->file && text_ends_with(parsed->file, ".c");
    if (parsed->file && *parsed->programs)
        return FAIL(STATUS_USAGE, "give either %s or --command, not both; put a whole command in quotes", parsed->file);
    if (parsed->kernel_option && !is_kernel)
        return FAIL(STATUS_USAGE, "%s applies only to a C file", parsed->kernel_option);
    describe_invocation(parsed, all);
    if (!is_kernel && !*parsed->programs)
        return gather_given(parsed, all);
    describe_machine(all);
    const bool ok = sweep(parsed, is_kernel ? measure_kernel : measure_programs, all);
    bench_progress("");
    return ok;
}

/* ---- Writing ---- */

static bool is_same_file(const char *path, const char *other)
{
    struct stat a, b;
    return other && stat(path, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static bool is_output(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

/* Before any time is spent on measuring. */
static bool check_path(const options *parsed, const char *path)
{
    if (!path || is_output(path))
        return true;
    /* `--html FILE.c`, with the report's name forgotten, must not cost the source. */
    bool is_input = is_same_file(path, parsed->file) || text_ends_with(path, ".c") || text_ends_with(path, ".csv");
    for (const char **word = parsed->assignments; *word; word++)
        is_input |= strchr(*word, '=') && is_same_file(path, strchr(*word, '=') + 1);
    if (is_input)
        return FAIL(STATUS_USAGE, "%s is an input's name; choose another for the report", path);
    struct stat about;
    const bool exists = stat(path, &about) == 0;
    if (exists && S_ISDIR(about.st_mode))
        return FAIL(STATUS_FAILED, "cannot write %s: %s", path, strerror(EISDIR));
    return access(exists ? path : dirname(text_format("%s", path)), W_OK) == 0 ||
           FAIL(STATUS_FAILED, "cannot write %s: %s", path, strerror(errno));
}

static bool write_report(const char *path, void (*render)(const report *, FILE *), const report *text)
{
    if (!path)
        return true;
    FILE *file = is_output(path) ? stdout : fopen(path, "we");
    if (file)
        render(text, file);
    if (file == stdout)
        return true;
    const bool written = file && !ferror(file);
    return (file && fclose(file) == 0 && written) || FAIL(STATUS_FAILED, "cannot write %s: %s", path, strerror(errno));
}

static bool nothing_failed(const study *all)
{
    for (const heat *at = all->heats; at; at = at->next)
        for (const series *row = at->first; row; row = row->next)
            if (row->failed)
                return FAIL(STATUS_FAILED, "%s was not timed%s: %s", series_label(row),
                            all->size_name ? text_format(" at %s=%.0f", all->size_name, at->size) : "", row->missing);
    return true;
}

bool command_speedup(const options *parsed, FILE *out, json_t *json)
{
    const int printed = is_output(parsed->html) + is_output(parsed->markdown);
    if (printed + parsed->json > 1)
        return FAIL(STATUS_USAGE, "only one form of the report can go to standard output");
    if (parsed->html && parsed->markdown && strcmp(parsed->html, parsed->markdown) == 0)
        return FAIL(STATUS_USAGE, "--html and --markdown both name %s", parsed->html);
    study all = {.notes.alignment = "l", .setup.alignment = "ll"};
    if (!check_path(parsed, parsed->html) || !check_path(parsed, parsed->markdown) || !gather(parsed, &all))
        return false;
    const analysis seen = analyse(&all);
    const report text = report_write(&seen);
    if (json)
        report_describe(&seen, json);
    else if (!printed)
        render_terminal(&text, out);
    return write_report(parsed->html, render_html, &text) && write_report(parsed->markdown, render_markdown, &text) &&
           nothing_failed(&all);
}
