/* The client of the binary protocol. */
#include "client/link.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"

#include <math.h>
#include <sys/param.h>
#include <sys/random.h>

enum { FIRST_RESEND_NS = 20000000 };

static const double USUAL_TIMEOUT_SECONDS = 30, LONGEST_WAIT_SECONDS = 1e9;

struct hl_client {
    hl_link link;
    char *greeting; /* the function's name, a NUL, and the token */
    size_t greeting_bytes;
    int64_t timeout_ns;
    uint64_t deadline_ns;

    /* From the reply to the hello. */
    uint64_t session;
    uint16_t kernel;
    bool has_state;
    hl_wire_port *ports;
    size_t param_count, output_count;
    hl_arg *outputs;
    size_t *output_bytes;

    uint64_t last_id;
    uint32_t stream, step;
    uint64_t step_set_at; /* requests up to this id were sent before `step` was last corrected */
};

static int64_t nanoseconds(double seconds)
{
    return (int64_t)(fmin(seconds, LONGEST_WAIT_SECONDS) * 1e9);
}

static bool is_output(const hl_wire_port *port)
{
    return port->role == HL_WIRE_RESULT || (port->rank && port->direction & HL_OUT);
}

static hl_status misunderstood(hl_client *client)
{
    hl_link_disconnect(&client->link);
    return hl_fail(HL_ERROR_NETWORK, "the reply from %s does not fit the function", client->link.name);
}

static hl_status status_of(const hl_wire_header *reply)
{
#define CLIENT_STATUS(status, name, client, http) client,
    static const hl_status statuses[] = {HL_WIRE_STATUS_TABLE(CLIENT_STATUS)};
    if (reply->status == HL_WIRE_OK)
        return HL_OK;
    if (reply->bytes == sizeof *reply)
        return hl_fail(statuses[reply->status], "the server does not know this client");
    return hl_fail(statuses[reply->status], "%.*s", (int)(reply->bytes - sizeof *reply), (const char *)(reply + 1));
}

/* Starts a frame in the link's buffer, and points `body` after its header. */
static hl_status begin(hl_client *client, hl_wire_kind kind, size_t body_bytes, char **body)
{
    const size_t bytes = sizeof(hl_wire_header) + hl_wire_padded(body_bytes);
    const size_t limit = client->link.is_datagram ? HL_WIRE_MAX_DATAGRAM : HL_WIRE_MAX_FRAME;
    if (bytes > limit)
        return hl_fail(HL_ERROR_ARGUMENT, "the request is over the limit of %zu bytes for %s", limit,
                       client->link.is_datagram ? "a datagram" : "a frame");
    HL_TRY(hl_bytes_reserve(&client->link.out, bytes, 0));
    hl_wire_header *header = (hl_wire_header *)client->link.out.data;
    *header = hl_wire_begin(kind, bytes);
    header->id = ++client->last_id;
    header->session = client->session;
    header->kernel = client->kernel;
    header->stream = client->stream;
    *body = (char *)(header + 1);
    return HL_OK;
}

/* That one copy of a request was refused does not show that no other has advanced the state, or is about to. */
static bool settles(const hl_client *client, const hl_wire_header *reply, bool has_copies)
{
    const bool may_pass =
        reply->status == HL_WIRE_BUSY || reply->status == HL_WIRE_UNAVAILABLE || reply->status == HL_WIRE_EXPIRED;
    return !reply->id || (reply->id == client->last_id && !(has_copies && client->has_state && may_pass));
}

/* Sends the frame that was begun, again and again if it is a datagram, until its reply comes. */
static hl_status exchange(hl_client *client, hl_wire_header **reply)
{
    hl_link *link = &client->link;
    const int64_t deadline_ns = hl_now_ns() + client->timeout_ns;
    for (int64_t patience = FIRST_RESEND_NS, until = 0; until < deadline_ns; patience *= 2) {
        HL_TRY(hl_link_send(link, deadline_ns));
        until = link->is_datagram ? MIN(hl_now_ns() + patience, deadline_ns) : deadline_ns;
        do
            HL_TRY(hl_link_receive(link, until, reply));
        while (*reply && !settles(client, *reply, patience > FIRST_RESEND_NS));
        if (*reply)
            return HL_OK;
    }
    hl_link_disconnect(link);
    return hl_fail(HL_ERROR_NETWORK, "no reply came from %s in %g s", link->name, (double)client->timeout_ns / 1e9);
}

/* ---- Connecting ---- */

static hl_status take_description(hl_client *client, const hl_wire_header *reply)
{
    const size_t count = reply->count;
    if (reply->bytes != sizeof *reply + count * sizeof(hl_wire_port))
        return misunderstood(client);
    free(client->ports);
    free(client->outputs);
    free(client->output_bytes);
    client->ports = hl_memory_alloc(count * sizeof *client->ports);
    client->outputs = hl_memory_alloc(count * sizeof *client->outputs);
    client->output_bytes = hl_memory_alloc(count * sizeof *client->output_bytes);
    client->param_count = client->output_count = 0;
    if (!client->ports || !client->outputs || !client->output_bytes)
        return HL_ERROR_MEMORY;
    memcpy(client->ports, reply + 1, count * sizeof *client->ports);
    for (hl_wire_port *port = client->ports; port < client->ports + count; port++) {
        port->name[sizeof port->name - 1] = 0;
        if (port->role == HL_WIRE_RESULT && port != client->ports + count - 1)
            return misunderstood(client);
        client->param_count += port->role != HL_WIRE_RESULT;
        client->output_count += is_output(port);
    }
    client->kernel = reply->kernel;
    client->has_state = reply->step;
    return HL_OK;
}

/* Over UDP the first hello only fetches a session, which shows the server that this address is ours. */
static hl_status greet(hl_client *client)
{
    hl_wire_header *reply;
    int hellos = 0;
    do {
        char *body;
        HL_TRY(begin(client, HL_WIRE_HELLO, client->greeting_bytes, &body));
        memset(body, 0, hl_wire_padded(client->greeting_bytes));
        memcpy(body, client->greeting, client->greeting_bytes);
        HL_TRY(exchange(client, &reply));
        client->session = reply->session;
    } while (reply->status == HL_WIRE_SESSION && ++hellos < 2);
    HL_TRY(status_of(reply));
    return take_description(client, reply);
}

static hl_status be_connected(hl_client *client)
{
    if (client->link.socket >= 0)
        return HL_OK;
    /* A UDP port may have had another owner, whose stream the server still holds. */
    if (getrandom(&client->stream, sizeof client->stream, GRND_NONBLOCK) < 0)
        client->stream = (uint32_t)hl_now_ns();
    client->step = 0;
    HL_TRY(hl_link_connect(&client->link, hl_now_ns() + client->timeout_ns));
    const hl_status status = greet(client);
    if (status != HL_OK)
        hl_link_disconnect(&client->link);
    return status;
}

static hl_status open_client(const char *address, const char *function, const hl_client_options *options,
                             hl_client *client)
{
    HL_TRY(hl_link_open(address, !options->no_spin, &client->link));
    if (!(options->timeout_seconds >= 0 && options->deadline_seconds >= 0))
        return hl_fail(HL_ERROR_USAGE, "the timeout and the deadline cannot be negative");
    client->timeout_ns = nanoseconds(options->timeout_seconds > 0 ? options->timeout_seconds : USUAL_TIMEOUT_SECONDS);
    client->deadline_ns = (uint64_t)nanoseconds(options->deadline_seconds);
    char *greeting;
    const int length = asprintf(&greeting, "%s%c%s", function, 0, options->token ? options->token : "");
    if (length < 0)
        return hl_fail(HL_ERROR_MEMORY, "out of memory for a greeting");
    client->greeting = greeting;
    client->greeting_bytes = (size_t)length + 1;
    return be_connected(client);
}

hl_status hl_client_open(const char *address, const char *function, const hl_client_options *options,
                         hl_client **client)
{
    if (client)
        *client = NULL;
    if (!address || !client)
        return hl_fail(HL_ERROR_USAGE, "opening needs an address, and a place for the client");
    hl_client *made = hl_memory_zeroed(sizeof *made);
    if (!made)
        return HL_ERROR_MEMORY;
    const hl_status status =
        open_client(address, function ? function : "", options ? options : &(hl_client_options){0}, made);
    if (status == HL_OK)
        *client = made;
    else
        hl_client_close(made);
    return status;
}

void hl_client_close(hl_client *client)
{
    if (!client)
        return;
    char *body;
    if (client->link.is_datagram && client->step && begin(client, HL_WIRE_END, 0, &body) == HL_OK)
        (void)send(client->link.socket, client->link.out.data, sizeof(hl_wire_header), 0);
    hl_link_close(&client->link);
    free(client->greeting);
    free(client->ports);
    free(client->outputs);
    free(client->output_bytes);
    free(client);
}

int hl_client_socket(const hl_client *client)
{
    return client ? client->link.socket : -1;
}

/* ---- Requests ---- */

static size_t element_size(const hl_wire_port *port, const hl_arg *arg)
{
    return arg->type == HL_STRUCT ? port->element_size : hl_type_size(arg->type);
}

/* NULL with no elements is an empty array, unless the server takes NULL for it. */
static bool is_left_out(const hl_wire_port *port, const hl_arg *arg)
{
    return arg->type == HL_NONE || (arg->rank && !arg->data && (arg->shape[0] || port->role == HL_WIRE_NULLABLE));
}

/* Of an array that is only written, the shape alone is sent. */
static size_t bytes_to_send(const hl_wire_port *port, const hl_arg *arg)
{
    if (is_left_out(port, arg) || (port->rank && port->direction == HL_OUT))
        return 0;
    return hl_wire_array_bytes(arg, element_size(port, arg));
}

static hl_status check_argument(const hl_wire_port *port, const hl_arg *arg)
{
    if ((unsigned)arg->type > HL_STRUCT || (unsigned)arg->rank > HL_MAX_RANK)
        return hl_fail(HL_ERROR_ARGUMENT, "'%s' has type %d and rank %d", port->name, (int)arg->type, arg->rank);
    if (is_left_out(port, arg))
        return HL_OK;
    const size_t bytes = hl_wire_array_bytes(arg, element_size(port, arg));
    if (bytes > HL_WIRE_MAX_FRAME)
        return hl_fail(HL_ERROR_ARGUMENT, "'%s' is over the limit of %d bytes", port->name, HL_WIRE_MAX_FRAME);
    const bool is_number = !arg->rank && (arg->type == HL_I64 || arg->type == HL_U64 || arg->type == HL_F64);
    if (!arg->data && bytes && !is_number)
        return hl_fail(HL_ERROR_ARGUMENT, "'%s' has no data", port->name);
    return HL_OK;
}

static hl_status write_call(hl_client *client, const hl_arg *args, size_t count)
{
    if (count != client->param_count || (count && !args))
        return hl_fail(HL_ERROR_ARGUMENT, "the function was given %zu arguments, and takes %zu", args ? count : 0,
                       client->param_count);
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        HL_TRY(check_argument(&client->ports[i], &args[i]));
        total += hl_wire_tensor_size(is_left_out(&client->ports[i], &args[i]) ? 0 : args[i].rank,
                                     bytes_to_send(&client->ports[i], &args[i]));
    }
    char *at;
    HL_TRY(begin(client, HL_WIRE_CALL, total, &at));
    hl_wire_header *header = (hl_wire_header *)client->link.out.data;
    header->count = (uint16_t)count;
    header->nanoseconds = client->deadline_ns;
    header->step = client->step++;
    client->step += !client->step;
    for (size_t i = 0; i < count; i++) {
        static const hl_arg nothing = {.type = HL_NONE};
        const hl_arg *arg = is_left_out(&client->ports[i], &args[i]) ? &nothing : &args[i];
        const size_t bytes = bytes_to_send(&client->ports[i], arg);
        memcpy(hl_wire_put_tensor(&at, arg, bytes), arg->data ? arg->data : &arg->number, bytes);
    }
    return HL_OK;
}

static hl_status start_call(hl_client *client, const hl_arg *args, size_t count)
{
    if (!client)
        return hl_fail(HL_ERROR_USAGE, "the client is NULL");
    HL_TRY(be_connected(client));
    return write_call(client, args, count);
}

hl_status hl_client_send(hl_client *client, const hl_arg *args, size_t count, uint64_t *id)
{
    HL_TRY(start_call(client, args, count));
    if (id)
        *id = client->last_id;
    return hl_link_send(&client->link, hl_now_ns() + client->timeout_ns);
}

/* ---- Replies ---- */

static hl_status read_outputs(hl_client *client, hl_wire_header *frame)
{
    char *at = (char *)(frame + 1), *end = (char *)frame + frame->bytes;
    if (frame->count != client->output_count)
        return misunderstood(client);
    const hl_wire_port *port = client->ports;
    for (size_t i = 0; i < client->output_count; i++, port++) {
        while (!is_output(port))
            port++;
        hl_arg *output = &client->outputs[i];
        if (!hl_wire_take_tensor(&at, end, output, &client->output_bytes[i]) || output->type != port->type ||
            client->output_bytes[i] != hl_wire_array_bytes(output, port->element_size) ||
            (port->role == HL_WIRE_RESULT && output->rank))
            return misunderstood(client);
    }
    return HL_OK;
}

static hl_status read_reply(hl_client *client, hl_wire_header *frame, hl_reply *reply)
{
    *reply = (hl_reply){.id = frame->id, .route = frame->route, .server_us = (double)frame->nanoseconds / 1e3};
    if (frame->status == HL_WIRE_OK) {
        client->session = frame->session;
        HL_TRY(read_outputs(client, frame));
        reply->outputs = client->outputs;
        reply->output_count = client->output_count;
        return HL_OK;
    }
    if (frame->id > client->step_set_at) {
        client->step = frame->step;
        client->step_set_at = client->last_id;
    }
    const hl_status status = status_of(frame);
    if (!frame->id)
        hl_link_disconnect(&client->link);
    return status;
}

hl_status hl_client_receive(hl_client *client, double wait_seconds, hl_reply *reply)
{
    if (!client || !reply || !(wait_seconds >= 0))
        return hl_fail(HL_ERROR_USAGE, "receiving needs a client, a time that is not negative, and a reply to fill");
    *reply = (hl_reply){0};
    if (client->link.socket < 0)
        return hl_fail(HL_ERROR_NETWORK, "the connection to %s was lost", client->link.name);
    hl_wire_header *frame;
    HL_TRY(hl_link_receive(&client->link, wait_seconds > 0 ? hl_now_ns() + nanoseconds(wait_seconds) : 0, &frame));
    if (!frame)
        return HL_OK;
    const hl_status status = read_reply(client, frame, reply);
    if (status == HL_ERROR_REFUSED && reply->id && frame->status == HL_WIRE_SESSION) {
        HL_TRY(greet(client));
        return hl_fail(status, "the session had expired, and has been renewed");
    }
    return status;
}

static hl_status copy_outputs(hl_client *client, const hl_arg *args, void *result)
{
    size_t output = 0;
    for (size_t i = 0; i < client->param_count; i++) {
        const hl_wire_port *port = &client->ports[i];
        if (!is_output(port))
            continue;
        const size_t bytes = client->output_bytes[output];
        const void *data = client->outputs[output++].data;
        if (args[i].type == HL_NONE || !args[i].data)
            continue;
        if (bytes > hl_wire_array_bytes(&args[i], element_size(port, &args[i])))
            return misunderstood(client);
        memcpy(args[i].data, data, bytes);
    }
    if (result && output < client->output_count)
        memcpy(result, client->outputs[output].data, client->output_bytes[output]);
    return HL_OK;
}

hl_status hl_client_call(hl_client *client, const hl_arg *args, size_t count, void *result, hl_reply *reply)
{
    hl_reply unwanted;
    reply = reply ? reply : &unwanted;
    *reply = (hl_reply){0};
    hl_wire_header *frame;
    HL_TRY(start_call(client, args, count));
    HL_TRY(exchange(client, &frame));
    if (frame->status == HL_WIRE_SESSION) {
        client->step = frame->step;
        HL_TRY(greet(client));
        HL_TRY(write_call(client, args, count));
        HL_TRY(exchange(client, &frame));
    }
    HL_TRY(read_reply(client, frame, reply));
    return copy_outputs(client, args, result);
}
