#include "endpoints.h"

#include "inference.h"
#include "json.h"
#include "metrics.h"
#include "problem.h"
#include "tensor.h"

#include <float.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/socket.h>

static const char JSON_LENGTH[] = "Inference-Header-Content-Length";

static const char *header(struct evhttp_request *exchange, const char *name)
{
    return evhttp_find_header(evhttp_request_get_input_headers(exchange), name);
}

static void add_header(struct evhttp_request *exchange, const char *name, const char *value)
{
    evhttp_add_header(evhttp_request_get_output_headers(exchange), name, value);
}

/* ---- Replies ---- */

static void send_body(const service *host, struct evhttp_request *exchange, int code, const char *type)
{
    add_header(exchange, "Content-Type", type);
    if (host->unavailable)
        add_header(exchange, "Connection", "close");
    /* libevent would send it. */
    if (evhttp_request_get_command(exchange) == EVHTTP_REQ_HEAD)
        evbuffer_drain(evhttp_request_get_output_buffer(exchange), SIZE_MAX);
    evhttp_send_reply(exchange, code, NULL, NULL);
}

static void send_json(const service *host, struct evhttp_request *exchange, int code, json_t *json)
{
    inference_add_json(json, DBL_DECIMAL_DIG, evhttp_request_get_output_buffer(exchange));
    send_body(host, exchange, code, "application/json");
}

static void send_problem(const service *host, const model *wanted, struct evhttp_request *exchange, int code)
{
    metrics_count_problem(host, wanted);
    if (problem_status() == HL_WIRE_DENIED)
        add_header(exchange, "WWW-Authenticate", "Bearer");
    send_json(host, exchange, code, json_pack("{s:o}", "error", text_to_json(problem_text())));
}

#define HTTP_CODE(status, name, client, http) http,
static const int codes[] = {HL_WIRE_STATUS_TABLE(HTTP_CODE)};

void endpoints_refuse(const service *host, const model *wanted, struct evhttp_request *exchange)
{
    send_problem(host, wanted, exchange, codes[problem_status()]);
}

static char *put_three_digits(char *at, size_t number)
{
    for (size_t unit = 100; unit; unit /= 10)
        *at++ = (char)('0' + number / unit % 10);
    return at;
}

void endpoints_send_last(int socket, hl_wire_status status, const char *text)
{
    static const char opening[] = "{\"error\":\"", closing[] = "\"}\n";
    char reply[2 * PROBLEM_BYTES], *at = put_three_digits(stpcpy(reply, "HTTP/1.1 "), (size_t)codes[status]);
    at = stpcpy(at, " Error\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: ");
    at = put_three_digits(at, strlen(opening) + strlen(text) + strlen(closing));
    at = stpcpy(stpcpy(stpcpy(stpcpy(at, "\r\n\r\n"), opening), text), closing);
    send(socket, reply, (size_t)(at - reply), 0);
}

/* ---- Health and metadata ---- */

static void send_readiness(const service *host, struct evhttp_request *exchange)
{
    send_json(host, exchange, host->unavailable ? HTTP_SERVUNAVAIL : HTTP_OK,
              json_pack("{s:b, s:s*}", "ready", !host->unavailable, "error", host->unavailable));
}

static json_t *describe_tensor(const hl_param *param, const int64_t *extents)
{
    return json_pack("{s:s, s:s, s:o}", "name", param->name, "datatype", tensor_datatype(param), "shape",
                     tensor_shape(param, param->rank < HL_MAX_RANK ? param->rank : HL_MAX_RANK, extents));
}

static json_t *describe_model(const model *served)
{
    json_t *inputs = json_array(), *outputs = json_array();
    for (const port *each = served->ports; each < served->ports + served->port_count; each++) {
        if (each->is_written)
            json_array_append_new(outputs, describe_tensor(each->param, each->extents));
        if (each->is_written && each->direction == HL_OUT)
            continue;
        json_t *input = describe_tensor(each->param, each->extents);
        if (port_is_optional(each))
            json_object_set_new(input, "optional", json_true());
        json_array_append_new(inputs, input);
    }
    if (served->task.function->result.type != HL_NONE)
        json_array_append_new(outputs, describe_tensor(&served->task.function->result, NULL));
    return json_pack("{s:s, s:[s], s:s, s:o, s:o, s:{s:b}}", "name", served->name, "versions", "1", "platform",
                     "hotloop", "inputs", inputs, "outputs", outputs, "parameters", "stateful",
                     served->state == STATEFUL);
}

/* ---- Paths ---- */

static bool skip(const char **path, const char *segments)
{
    const size_t length = strlen(segments);
    const bool matches = strncmp(*path, segments, length) == 0 && (!(*path)[length] || (*path)[length] == '/');
    *path += matches ? length : 0;
    return matches;
}

static bool is_path(const char *path, const char *segments)
{
    return skip(&path, segments) && (!*path || strcmp(path, "/") == 0);
}

/* Replies if the method is wrong. */
static bool allow(const service *host, struct evhttp_request *exchange, bool post)
{
    if (evhttp_request_get_command(exchange) & (post ? EVHTTP_REQ_POST : EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))
        return true;
    problem_set(HL_WIRE_MALFORMED, "this path takes %s", post ? "POST" : "GET");
    add_header(exchange, "Allow", post ? "POST" : "GET, HEAD");
    send_problem(host, NULL, exchange, HTTP_BADMETHOD);
    return false;
}

/* Without a token, any web page could otherwise have the user's browser call a server on loopback. */
static bool check_credentials(const service *host, struct evhttp_request *exchange)
{
    static const char scheme[] = "Bearer ";
    if (!host->token)
        return !header(exchange, "Origin") || REFUSE(HL_WIRE_DENIED, "requests from web pages need a token");
    const char *given = header(exchange, "Authorization");
    const bool is_bearer = given && strncasecmp(given, scheme, strlen(scheme)) == 0;
    return service_check_token(host, is_bearer ? given + strlen(scheme) : "") ||
           REFUSE(HL_WIRE_DENIED, "%s; send the header Authorization: Bearer TOKEN", problem_text());
}

/* Moves `path` past /NAME and any version. */
static bool find_model(const service *host, const char **path, model **wanted)
{
    *path += **path == '/';
    const int length = (int)strcspn(*path, "/");
    char *name = evhttp_uridecode(text_format("%.*s", length, *path), 0, NULL);
    *path += length;
    const bool found =
        (host->model_count || service_check_available(host)) && service_find(host, name ? name : "", wanted);
    free(name);
    if (found && skip(path, "/versions") && !skip(path, "/1"))
        return REFUSE(HL_WIRE_UNKNOWN, "%s has only version 1", (*wanted)->name);
    return found;
}

static void refuse_path(const service *host, struct evhttp_request *exchange)
{
    problem_set(HL_WIRE_UNKNOWN, "there is no such path, only /v2, /v2/health/live, /v2/health/ready, /metrics, and "
                                 "/v2/models/NAME with /ready or /infer");
    endpoints_refuse(host, NULL, exchange);
}

static model *route_model(const service *host, struct evhttp_request *exchange, const char *path)
{
    model *wanted;
    if (!find_model(host, &path, &wanted))
        endpoints_refuse(host, NULL, exchange);
    else if (is_path(path, "/infer"))
        return allow(host, exchange, true) ? wanted : NULL;
    else if (!is_path(path, "/ready") && !is_path(path, ""))
        refuse_path(host, exchange);
    else if (!allow(host, exchange, false))
        return NULL;
    else if (is_path(path, "/ready"))
        send_readiness(host, exchange);
    else
        send_json(host, exchange, HTTP_OK, describe_model(wanted));
    return NULL;
}

static void send_liveness(const service *host, struct evhttp_request *exchange)
{
    send_json(host, exchange, HTTP_OK, json_pack("{s:b}", "live", true));
}

static void send_about(const service *host, struct evhttp_request *exchange)
{
    send_json(host, exchange, HTTP_OK,
              json_pack("{s:s, s:s, s:[s, s]}", "name", "hotloop", "version", HL_VERSION, "extensions",
                        "binary_tensor_data", "sequence"));
}

static void send_metrics(const service *host, struct evhttp_request *exchange)
{
    metrics_print(host, evhttp_request_get_output_buffer(exchange));
    send_body(host, exchange, HTTP_OK, "text/plain; version=0.0.4");
}

model *endpoints_route(const service *host, struct evhttp_request *exchange)
{
    static const struct page {
        const char *path;
        bool is_public;
        void (*send)(const service *host, struct evhttp_request *exchange);
    } pages[] = {{"/v2/health/live", true, send_liveness},
                 {"/v2/health/ready", true, send_readiness},
                 {"/v2", false, send_about},
                 {"/metrics", false, send_metrics}};
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(exchange));
    const struct page *page = NULL;
    for (size_t i = 0; path && i < COUNT_OF(pages); i++)
        page = is_path(path, pages[i].path) ? &pages[i] : page;
    if (!(page && page->is_public) && !check_credentials(host, exchange))
        endpoints_refuse(host, NULL, exchange);
    else if (path && skip(&path, "/v2/models"))
        return route_model(host, exchange, path);
    else if (!page)
        refuse_path(host, exchange);
    else if (allow(host, exchange, false))
        page->send(host, exchange);
    return NULL;
}

void endpoints_infer(service *host, model *wanted, struct evhttp_request *exchange, double arrived_us)
{
    inference asked = {.model = wanted,
                       .body = evhttp_request_get_input_buffer(exchange),
                       .json_length = header(exchange, JSON_LENGTH),
                       .arrived_us = arrived_us,
                       .reply = evhttp_request_get_output_buffer(exchange)};
    const char *encoding = header(exchange, "Content-Encoding");
    const bool is_plain = !encoding || strcasecmp(encoding, "identity") == 0 ||
                          REFUSE(HL_WIRE_MALFORMED, "compressed requests are not supported");
    if (!is_plain || !inference_answer(host, &asked)) {
        endpoints_refuse(host, wanted, exchange);
        return;
    }
    if (asked.reply_json_bytes)
        add_header(exchange, JSON_LENGTH, text_format("%zu", asked.reply_json_bytes));
    send_body(host, exchange, HTTP_OK, asked.reply_json_bytes ? "application/octet-stream" : "application/json");
}
