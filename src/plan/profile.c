#include "plan/profile.h"

#include "base/error.h"
#include "base/memory.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { VERSION = 1, DIGITS = 4 };

/* No machine is outside these, and within them the model's arithmetic cannot overflow. */
#define LEAST_FIGURE 1e-12
#define MOST_FIGURE 1e15

typedef enum member_kind { TEXT, FIGURE, CURVE } member_kind;

typedef struct member {
    const char *name;
    member_kind kind;
    size_t offset;
} member;

#define MACHINE_TEXT(name) {#name, TEXT, offsetof(hl_machine_profile, name)},
#define MACHINE_FIGURE(name) {#name, FIGURE, offsetof(hl_machine_profile, name)},
#define ROUTE_FIGURE(name) {#name, FIGURE, offsetof(hl_route_profile, name)},
#define ROUTE_CURVE(name) {#name, CURVE, offsetof(hl_route_profile, name)},

static const member machine_members[] = {HL_MACHINE_TEXTS(MACHINE_TEXT) HL_MACHINE_FIGURES(MACHINE_FIGURE){0}};
static const member route_members[] = {HL_ROUTE_FIGURES(ROUTE_FIGURE) HL_ROUTE_CURVES(ROUTE_CURVE){0}};

/* ---- Reading ---- */

static bool read_text(const json_t *json, char *text)
{
    return json_is_string(json) && snprintf(text, HL_PROFILE_TEXT_BYTES, "%s", json_string_value(json)) >= 0;
}

static bool read_figure(const json_t *json, double *figure)
{
    *figure = json_number_value(json);
    return *figure >= LEAST_FIGURE && *figure <= MOST_FIGURE;
}

static bool read_curve(const json_t *json, hl_curve *curve)
{
    if (!json_is_array(json) || json_array_size(json) > HL_MOST_POINTS)
        return false;
    for (double last = 0; curve->count < (int)json_array_size(json); curve->count++) {
        const json_t *pair = json_array_get(json, (size_t)curve->count);
        struct hl_point *point = &curve->points[curve->count];
        if (!read_figure(json_array_get(pair, 0), &point->bytes) || !read_figure(json_array_get(pair, 1), &point->us) ||
            point->bytes <= last)
            return false;
        last = point->bytes;
    }
    return true;
}

static hl_status read_members(const json_t *object, const char *where, const member *members, void *into)
{
    static const char *const wanted[] = {[TEXT] = "a string",
                                         [FIGURE] = "a positive number",
                                         [CURVE] = "a list of up to 64 [bytes, microseconds] at rising sizes"};
    if (!json_is_object(object))
        return hl_fail(HL_ERROR_ARGUMENT, "\"%s\" is not an object", where);
    for (const member *each = members; each->name; each++) {
        const json_t *json = json_object_get(object, each->name);
        void *at = (char *)into + each->offset;
        if (json && !(each->kind == TEXT     ? read_text(json, at)
                      : each->kind == FIGURE ? read_figure(json, at)
                                             : read_curve(json, at)))
            return hl_fail(HL_ERROR_ARGUMENT, "\"%s\" of \"%s\" is not %s", each->name, where, wanted[each->kind]);
    }
    return HL_OK;
}

static hl_status read_profile(const json_t *root, hl_profile *profile)
{
    const json_int_t version = json_integer_value(json_object_get(root, "hotloop_profile"));
    if (version < 1)
        return hl_fail(HL_ERROR_ARGUMENT, "it has no \"hotloop_profile\" version");
    if (version > VERSION)
        return hl_fail(HL_ERROR_ARGUMENT, "its format is version %lld, and this release reads up to %d",
                       (long long)version, VERSION);
    HL_TRY(read_members(json_object_get(root, "machine"), "machine", machine_members, &profile->machine));
    if (profile->machine.cores < 1)
        return hl_fail(HL_ERROR_ARGUMENT, "it does not say how many \"cores\" the machine has");
    const json_t *routes = json_object_get(root, "routes");
    if (!json_is_object(routes))
        return hl_fail(HL_ERROR_ARGUMENT, "\"routes\" is not an object");
    for (hl_route route = HL_ROUTE_AUTO + 1; route < HL_ROUTE_COUNT; route++) {
        const json_t *json = json_object_get(routes, hl_route_name(route));
        if (json)
            HL_TRY(read_members(json, hl_route_name(route), route_members, &profile->routes[route]));
    }
    return HL_OK;
}

hl_status hl_profile_parse(const char *name, const char *text, size_t bytes, hl_profile **profile)
{
    json_error_t error;
    json_t *root = json_loadb(text, bytes, JSON_REJECT_DUPLICATES, &error);
    if (!root)
        return hl_fail(HL_ERROR_ARGUMENT, "%s is not a usable profile: line %d: %s", name, error.line, error.text);
    hl_profile *made = hl_memory_zeroed(sizeof *made);
    hl_status status = made ? read_profile(root, made) : HL_ERROR_MEMORY;
    json_decref(root);
    if (status == HL_OK && !(made->json = strndup(text, bytes)))
        status = hl_fail(HL_ERROR_MEMORY, "out of memory");
    if (status != HL_OK) {
        hl_profile_close(made);
        return hl_fail(status, "%s is not a usable profile: %s", name, hl_last_error());
    }
    *profile = made;
    return HL_OK;
}

/* ---- Writing ---- */

static json_t *write_figure(double figure)
{
    const json_int_t whole = (json_int_t)figure;
    return (double)whole == figure ? json_integer(whole) : json_real(figure);
}

static json_t *write_curve(const hl_curve *curve)
{
    json_t *list = json_array();
    for (const struct hl_point *point = curve->points; point < curve->points + curve->count; point++)
        json_array_append_new(list, json_pack("[o, o]", write_figure(point->bytes), write_figure(point->us)));
    return list;
}

static json_t *write_members(const member *members, const void *from)
{
    json_t *object = json_object();
    for (const member *each = members; each->name; each++) {
        const void *at = (const char *)from + each->offset;
        if (each->kind == TEXT && *(const char *)at)
            json_object_set_new(object, each->name, json_string(at));
        else if (each->kind == FIGURE && *(const double *)at >= LEAST_FIGURE)
            json_object_set_new(object, each->name, write_figure(*(const double *)at));
        else if (each->kind == CURVE && ((const hl_curve *)at)->count)
            json_object_set_new(object, each->name, write_curve(at));
    }
    return object;
}

hl_status hl_profile_write(hl_profile *profile, const char *date)
{
    json_t *routes = json_object();
    for (hl_route route = HL_ROUTE_AUTO + 1; route < HL_ROUTE_COUNT; route++) {
        json_t *members = write_members(route_members, &profile->routes[route]);
        if (json_object_size(members))
            json_object_set(routes, hl_route_name(route), members);
        json_decref(members);
    }
    json_t *root = json_pack("{s:i, s:s, s:s, s:o, s:o}", "hotloop_profile", VERSION, "release", HL_VERSION, "recorded",
                             date, "machine", write_members(machine_members, &profile->machine), "routes", routes);
    /* Into our own memory, since the program may have given Jansson another allocator. */
    const size_t flags = JSON_INDENT(1) | JSON_REAL_PRECISION(DIGITS), bytes = json_dumpb(root, NULL, 0, flags);
    free(profile->json);
    profile->json = bytes ? hl_memory_zeroed(bytes + sizeof "\n") : NULL;
    if (profile->json)
        profile->json[json_dumpb(root, profile->json, bytes, flags)] = '\n';
    json_decref(root);
    return profile->json ? HL_OK : hl_fail(HL_ERROR_MEMORY, "out of memory for the profile");
}

/* ---- The rest ---- */

hl_status hl_profile_check_machine(const hl_profile *profile, const char *name, const hl_machine_profile *here)
{
    const hl_machine_profile *there = &profile->machine;
    if (strcmp(there->cpu, here->cpu) != 0)
        return hl_fail(HL_ERROR_ARGUMENT, "%s is for another processor: \"%s\", not \"%s\"", name, there->cpu,
                       here->cpu);
    if (there->cores != here->cores)
        return hl_fail(HL_ERROR_ARGUMENT, "%s is for %g cores, and this process has %g", name, there->cores,
                       here->cores);
    if (strcmp(there->gpu_stamp, here->gpu_stamp) != 0)
        return hl_fail(HL_ERROR_ARGUMENT, "%s is for another GPU or driver: \"%s\", not \"%s\"", name, there->gpu_stamp,
                       here->gpu_stamp);
    return HL_OK;
}

const char *hl_profile_json(const hl_profile *profile)
{
    return profile ? profile->json : NULL;
}

void hl_profile_close(hl_profile *profile)
{
    if (profile)
        free(profile->json);
    free(profile);
}
