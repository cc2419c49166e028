#include "commands.h"

#include "failure.h"
#include "json.h"
#include "text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static bool perform(options *parsed, json_t *json)
{
    static bool (*const commands[COMMAND_COUNT])(job *, FILE *, json_t *) = {
        [COMMAND_RUN] = command_run, [COMMAND_BENCH] = command_bench, [COMMAND_EXPLAIN] = command_explain};
    if (parsed->command == COMMAND_SPEEDUP)
        return command_speedup(parsed, json ? NULL : stdout, json);
    if (parsed->command == COMMAND_BUILD)
        return command_build(parsed, json ? NULL : stdout, json);
    if (parsed->command == COMMAND_PROBE)
        return command_probe(parsed, json ? NULL : stdout, json);
    if (parsed->command == COMMAND_DEVICES)
        return command_devices(json ? NULL : stdout, json);
    if (parsed->command == COMMAND_SERVE)
        return command_serve(parsed, json ? NULL : stdout, json);
    job task;
    /* bench opens a kernel for each route itself. */
    bool ok = job_open(parsed, parsed->command == COMMAND_BENCH ? HL_ROUTE_AUTO : parsed->library.route, &task);
    if (ok && json)
        json_object_set_new(json, "function", text_to_json(task.function->name));
    ok = ok && commands[parsed->command](&task, json ? NULL : stdout, json);
    job_close(&task);
    if (!ok && failure_status() == STATUS_DECLINED && parsed->command != COMMAND_BENCH)
        return fail_declined(parsed->library.route, failure_message());
    return ok;
}

/* Keeps standard output for the JSON object alone: what a kernel prints goes to standard error. */
static int reserve_output(void)
{
    int reserved = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    return reserved;
}

static bool cannot_print(void)
{
    return FAIL(STATUS_FAILED, "cannot write to standard output: %s", strerror(errno));
}

static bool perform_as_json(options *parsed, bool understood)
{
    int descriptor = reserve_output();
    json_t *json = json_object();
    bool ok = understood && perform(parsed, json);
    if (!ok)
        json_object_set_new(json, "error", text_to_json(failure_message()));
    char *text = json_to_text(json);
    if ((!text || dprintf(descriptor, "%s\n", text) < 0) && ok)
        ok = cannot_print();
    free(text);
    json_decref(json);
    return ok;
}

int main(int argc, char **argv)
{
    options parsed;
    bool ok = options_parse(argc, argv, &parsed);
    if (ok && parsed.help)
        options_print_help(stdout);
    else if (ok && parsed.version)
        puts("hotloop " HL_VERSION);
    else if (parsed.json)
        ok = perform_as_json(&parsed, ok);
    else
        ok = ok && perform(&parsed, NULL);
    if (fflush(stdout) != 0 && ok)
        ok = cannot_print();
    if (ok && !parsed.help && !parsed.version && parsed.command == COMMAND_SERVE)
        ok = serve_until_stopped();
    if (!ok)
        fprintf(stderr, "hotloop: %s\n", failure_message());
    kept_release_all();
    return ok ? STATUS_OK : (int)failure_status();
}
