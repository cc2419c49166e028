/* hotloop serve: listen, start the first worker, and say where it can be reached. */
#include "commands.h"

#include "json.h"
#include "supervisor.h"

#include <errno.h>
#include <sys/mman.h>

enum { USUAL_CONNECTIONS = 4096 };

static supervisor boss;

static bool make_board(size_t kernel_count, board **made)
{
    *made = mmap(NULL, sizeof **made + kernel_count * sizeof(board_kernel), PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (*made == MAP_FAILED || sodium_init() < 0)
        return FAIL(STATUS_FAILED, "cannot set up the server's shared memory: %s", strerror(errno));
    (*made)->kernel_count = kernel_count;
    crypto_shorthash_keygen((*made)->secret);
    return true;
}

static bool settle_connections(network_options *network)
{
    const size_t asked = network->connections;
    network->connections = network_make_room(asked ? asked : USUAL_CONNECTIONS);
    return asked <= network->connections ||
           FAIL(STATUS_FAILED, "--connections: the limit on open files (ulimit -n) leaves room for only %zu",
                (size_t)network->connections);
}

static void print_ready(FILE *out)
{
    const board *shared = boss.blank.board;
    for (const board_kernel *kernel = shared->kernels; kernel < shared->kernels + shared->kernel_count; kernel++)
        fprintf(out, "%s%s %s\n", kernel->name, kernel->has_state ? ", with state for each stream," : "",
                kernel->route == HL_ROUTE_AUTO
                    ? "will be prepared by its first request; give its numbers here to spare that request the wait"
                    : text_format("is ready on %s", hl_route_name(kernel->route)));
    for (size_t i = 0; i < boss.sockets.count; i++)
        fprintf(out, "listening on %s\n", boss.sockets.all[i].url);
}

static void describe_ready(json_t *json)
{
    const board *shared = boss.blank.board;
    json_t *kernels = json_array(), *addresses = json_array();
    for (const board_kernel *kernel = shared->kernels; kernel < shared->kernels + shared->kernel_count; kernel++)
        json_array_append_new(kernels, json_pack("{s:o, s:s?, s:b}", "name", text_to_json(kernel->name), "route",
                                                 kernel->route == HL_ROUTE_AUTO ? NULL : hl_route_name(kernel->route),
                                                 "stateful", kernel->has_state));
    for (size_t i = 0; i < boss.sockets.count; i++)
        json_array_append_new(addresses, text_to_json(boss.sockets.all[i].url));
    json_object_set_new(json, "kernels", kernels);
    json_object_set_new(json, "addresses", addresses);
    json_object_set_new(json, "connections", json_integer((json_int_t)boss.blank.limits->connections));
}

bool command_serve(options *parsed, FILE *out, json_t *json)
{
    network_options *network = parsed->network;
    size_t kernel_count = 0;
    for (options *part = parsed; part; part = part->next, kernel_count++) {
        part->library.deadline_seconds = network->no_interrupt ? 0 : network->deadline_seconds;
        part->library.local_bytes = network->max_local;
    }
    boss = (supervisor){.options = parsed, .blank.limits = network};
    if (!network_read_token(network, &boss.blank.token) || !settle_connections(network) ||
        !listeners_open(network, boss.blank.token || network->no_token, &boss.sockets) ||
        !make_board(kernel_count, &boss.blank.board) || !supervisor_start(&boss)) {
        listeners_close(&boss.sockets);
        return false;
    }
    if (json)
        describe_ready(json);
    else
        print_ready(out);
    return true;
}

bool serve_until_stopped(void)
{
    const bool ok = supervisor_run(&boss);
    listeners_close(&boss.sockets);
    return ok;
}
