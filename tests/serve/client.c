/* The C client, against a real server. */
#include "address.h"
#include "wire.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TCP, UDP, UNIX, TRANSPORTS, ADDRESS_BYTES = 200 };

#define KERNEL(name) SOURCE_DIR "/tests/serve/kernels/served.c", "--route", "serial", "--function", name

static const hl_client_options with_token = {.token = "sesame", .no_spin = true};
static char folder[] = "/tmp/hotloop-client-XXXXXX", addresses[TRANSPORTS][ADDRESS_BYTES];
static pid_t server;

static int start_server(void **state)
{
    (void)state;
    int ends[2];
    if (!mkdtemp(folder) || pipe(ends) != 0 || (server = fork()) < 0)
        return -1;
    if (server == 0) {
        char path[ADDRESS_BYTES];
        snprintf(path, sizeof path, "%s/socket", folder);
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        dup2(ends[1], STDOUT_FILENO);
        setenv("HOTLOOP_TOKEN", with_token.token, 1);
        execl(HOTLOOP, HOTLOOP, "serve", SOURCE_DIR "/examples/scale.c", "--route", "serial", KERNEL("tally"),
              KERNEL("misbehave"), KERNEL("fill"), KERNEL("count_nulls"), "x=null", "--tcp", "0", "--udp", "0",
              "--unix", path, "--spin", "0.001", "--deadline", "60", "--max-request", "1e9", NULL);
        _exit(1);
    }
    close(ends[1]);
    FILE *output = fdopen(ends[0], "r");
    int found = 0;
    for (char line[ADDRESS_BYTES]; found < TRANSPORTS && fgets(line, sizeof line, output);)
        found += sscanf(line, "listening on %199s", addresses[found]) == 1;
    fclose(output);
    return found == TRANSPORTS ? 0 : -1;
}

static int stop_server(void **state)
{
    (void)state;
    int ending;
    return kill(server, SIGTERM) != 0 || waitpid(server, &ending, 0) != server || ending != 0 || rmdir(folder) != 0;
}

static hl_client *connect_to(const char *address, const char *function)
{
    hl_client *client;
    if (hl_client_open(address, function, &with_token, &client) != HL_OK)
        fail_msg("%s", hl_last_error());
    return client;
}

static void assert_fails(hl_status got, hl_status wanted, const char *cause)
{
    if (got != wanted || !strstr(hl_last_error(), cause))
        fail_msg("%s: %s", hl_status_text(got), hl_last_error());
}

static int count_in(hl_client *client, int slot)
{
    int count = -1;
    const hl_arg arg = hl_int(slot);
    if (hl_client_call(client, &arg, 1, &count, NULL) != HL_OK)
        fail_msg("%s", hl_last_error());
    return count;
}

static void calls_fill_the_callers_arrays(void **state)
{
    (void)state;
    for (int transport = 0; transport < TRANSPORTS; transport++) {
        hl_client *client = connect_to(addresses[transport], "scale");
        float x[] = {1, 2, 3}, y[3] = {0};
        hl_arg args[] = {hl_int(3), hl_array(HL_F32, x, 3), hl_array(HL_F32, y, 3)};
        hl_reply reply;
        assert_int_equal(hl_client_call(client, args, 3, NULL, &reply), HL_OK);
        assert_memory_equal(y, ((float[]){3, 5, 7}), sizeof y);
        assert_true(reply.route == HL_ROUTE_SERIAL && reply.server_us > 0);

        args[0].type = args[2].type = HL_NONE;
        assert_int_equal(hl_client_call(client, args, 3, NULL, &reply), HL_OK);
        assert_true(reply.output_count == 1 && reply.outputs[0].shape[0] == 3);
        assert_memory_equal(reply.outputs[0].data, y, sizeof y);

        args[0] = hl_int(4);
        assert_fails(hl_client_call(client, args, 3, NULL, NULL), HL_ERROR_ARGUMENT, "sizes disagree");
        assert_fails(hl_client_call(client, args, 2, NULL, NULL), HL_ERROR_ARGUMENT, "takes 3");
        args[1].shape[0] = transport == UDP ? 20000 : SIZE_MAX;
        assert_fails(hl_client_call(client, args, 3, NULL, NULL), HL_ERROR_ARGUMENT, "over the limit");
        hl_client_close(client);
    }
}

static void what_a_call_does_not_write_stays(void **state)
{
    (void)state;
    hl_client *client = connect_to(addresses[TCP], "fill");
    float y[] = {7, 8, 9};
    assert_int_equal(hl_client_call(client, (hl_arg[]){hl_int(2), hl_array(HL_F32, y, 3)}, 2, NULL, NULL), HL_OK);
    assert_memory_equal(y, ((float[]){1, 1, 9}), sizeof y);
    hl_client_close(client);
}

static void null_arrives_as_null_whatever_its_length(void **state)
{
    (void)state;
    hl_client *client = connect_to(addresses[TCP], "count_nulls");
    for (int length = 0, nulls; length < 2; length++) {
        const hl_arg x = hl_array(HL_I32, NULL, (size_t)length);
        assert_int_equal(hl_client_call(client, &x, 1, &nulls, NULL), HL_OK);
        assert_int_equal(nulls, length + 1);
    }
    hl_client_close(client);
}

static void opening_names_what_is_wrong(void **state)
{
    (void)state;
    hl_client *client;
    assert_fails(hl_client_open("http://127.0.0.1:1", NULL, NULL, &client), HL_ERROR_USAGE, "tcp://HOST:PORT");
    assert_fails(hl_client_open("tcp://127.0.0.1", NULL, NULL, &client), HL_ERROR_USAGE, "a port");
    char nowhere[ADDRESS_BYTES];
    snprintf(nowhere, sizeof nowhere, "unix:%s/nothing", folder);
    assert_fails(hl_client_open(nowhere, NULL, NULL, &client), HL_ERROR_NETWORK, "No such file");
    for (int transport = 0; transport < TRANSPORTS; transport++) {
        assert_fails(hl_client_open(addresses[transport], "scale", NULL, &client), HL_ERROR_USAGE, "needs a token");
        assert_fails(hl_client_open(addresses[transport], NULL, &with_token, &client), HL_ERROR_USAGE, "only scale");
        assert_null(client);
    }
}

/* Far more than the sockets hold, so each side has to read while it sends. */
static void all_may_be_sent_before_any_is_received(void **state)
{
    (void)state;
    enum { REQUESTS = 100, COUNT = 100000 };
    static float x[COUNT];
    hl_client *client = connect_to(addresses[UNIX], "scale");
    uint64_t ids[REQUESTS];
    for (int i = 0; i < REQUESTS; i++) {
        x[COUNT - 1] = (float)i;
        assert_int_equal(hl_client_send(client, (hl_arg[]){{0}, hl_array(HL_F32, x, COUNT), {0}}, 3, &ids[i]), HL_OK);
    }
    hl_reply reply;
    for (int i = 0; i < REQUESTS; i++) {
        assert_int_equal(hl_client_receive(client, 60, &reply), HL_OK);
        assert_int_equal(reply.id, ids[i]);
        assert_true(((const float *)reply.outputs[0].data)[COUNT - 1] == (float)(2 * i + 1));
    }
    assert_true(hl_client_receive(client, 0.001, &reply) == HL_OK && reply.id == 0);
    hl_client_close(client);
}

static void a_stream_skips_no_request(void **state)
{
    (void)state;
    hl_client *client = connect_to(addresses[TCP], "tally");
    const hl_arg args[] = {hl_int(0), hl_real(0.5), hl_int(0), hl_int(4)};
    const hl_status wanted[] = {HL_OK, HL_ERROR_ARGUMENT, HL_ERROR_STREAM};
    for (int i = 0; i < 3; i++)
        assert_int_equal(hl_client_send(client, &args[i], 1, NULL), HL_OK);
    for (int i = 0; i < 3; i++)
        assert_int_equal(hl_client_receive(client, 60, &(hl_reply){0}), wanted[i]);
    assert_int_equal(count_in(client, 0), 2);
    assert_fails(hl_client_call(client, &args[3], 1, NULL, NULL), HL_ERROR_CHECK, "stream has ended");
    assert_int_equal(count_in(client, 0), 1);
    hl_client_close(client);
}

/* Passes datagrams between a client and the server, and loses every other reply. It spoils the session of step 3, as if
 * it had expired, until the next hello. Step 2 runs, but its reply is lost and a copy is refused. An empty datagram
 * ends it. */
static void *relay(void *context)
{
    const int *sockets = context;
    static hl_wire_header data[100];
    bool has_spoilt = false, is_renewed = false;
    hl_address client = {.length = sizeof client.v4};
    for (int replies = 0, to_step_2 = 0;;) {
        struct pollfd both[] = {{sockets[0], POLLIN, 0}, {sockets[1], POLLIN, 0}};
        poll(both, 2, -1);
        const ssize_t got = both[0].revents ? recvfrom(sockets[0], data, sizeof data, 0, &client.any, &client.length)
                                            : recv(sockets[1], data, sizeof data, 0);
        if (got <= 0)
            return NULL;
        is_renewed |= has_spoilt && data->kind == HL_WIRE_HELLO;
        if (data->kind == HL_WIRE_CALL && data->step == 3 && !is_renewed) {
            data->session++;
            has_spoilt = true;
        }
        const bool is_refused = data->kind == HL_WIRE_REPLY && data->step == 2 && ++to_step_2 <= 2;
        if (is_refused)
            data->status = HL_WIRE_BUSY;
        if (both[0].revents)
            send(sockets[1], data, (size_t)got, 0);
        else if (is_refused ? to_step_2 == 2 : replies++ % 2)
            sendto(sockets[0], data, (size_t)got, 0, &client.any, client.length);
    }
}

static void lost_datagrams_are_sent_again(void **state)
{
    (void)state;
    int sockets[] = {socket(AF_INET, SOCK_DGRAM, 0), socket(AF_INET, SOCK_DGRAM, 0)};
    hl_address front = {0}, back = {0};
    assert_true(!hl_address_from_host("0", &front) && !hl_address_from_host(strrchr(addresses[UDP], ':'), &back));
    assert_true(!bind(sockets[0], &front.any, front.length) && !getsockname(sockets[0], &front.any, &front.length) &&
                !connect(sockets[1], &back.any, back.length));
    char address[ADDRESS_BYTES];
    snprintf(address, sizeof address, "udp://127.0.0.1:%d", ntohs(front.v4.sin_port));
    hl_client *client;
    assert_fails(hl_client_open(address, "tally", &(hl_client_options){.timeout_seconds = 0.01}, &client),
                 HL_ERROR_NETWORK, "no reply");

    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, relay, sockets), 0);
    client = connect_to(address, "tally");
    for (int count = 1; count <= 5; count++)
        assert_int_equal(count_in(client, 0), count);
    send(hl_client_socket(client), "", 0, 0);
    pthread_join(thread, NULL);
    hl_client_close(client);
    close(sockets[0]);
    close(sockets[1]);
}

static void a_restart_is_reported_before_a_stream_starts_afresh(void **state)
{
    (void)state;
    hl_client *clients[] = {connect_to(addresses[TCP], "tally"), connect_to(addresses[UDP], "tally")};
    hl_client *vandal = connect_to(addresses[TCP], "misbehave");
    const hl_arg zero = hl_int(0), one = hl_int(1);
    assert_true(count_in(clients[TCP], 0) == 1 && count_in(clients[UDP], 0) == 1);
    assert_fails(hl_client_call(vandal, &one, 1, NULL, NULL), HL_ERROR_SYSTEM, "crashed");
    for (int tries = 0; hl_client_call(vandal, &zero, 1, NULL, NULL) != HL_OK; usleep(10000))
        assert_true(++tries < 6000);
    assert_int_equal(hl_client_call(clients[TCP], &zero, 1, NULL, NULL), HL_ERROR_NETWORK);
    assert_fails(hl_client_call(clients[UDP], &zero, 1, NULL, NULL), HL_ERROR_STREAM, "state is gone");
    for (int transport = TCP; transport <= UDP; transport++) {
        assert_int_equal(count_in(clients[transport], 0), 1);
        hl_client_close(clients[transport]);
    }
    hl_client_close(vandal);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_fill_the_callers_arrays),
        cmocka_unit_test(what_a_call_does_not_write_stays),
        cmocka_unit_test(null_arrives_as_null_whatever_its_length),
        cmocka_unit_test(opening_names_what_is_wrong),
        cmocka_unit_test(all_may_be_sent_before_any_is_received),
        cmocka_unit_test(a_stream_skips_no_request),
        cmocka_unit_test(lost_datagrams_are_sent_again),
        cmocka_unit_test(a_restart_is_reported_before_a_stream_starts_afresh),
    };
    return cmocka_run_group_tests(tests, start_server, stop_server);
}
