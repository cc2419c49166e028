/* Follows each address back to its origins, whatever the order of the instructions. */
#include "ptx.h"

#include "cuda/lease.h"

#include <stdlib.h>
#include <string.h>

#define PARAMETER "hl_main_param_0"

/* Sets have a bit for each word of the kernel's parameter. Origins have one more, for all tables. */
enum { TABLE_BIT = 63, MOST_REGISTERS = 1 << 20 };
#define TABLE (1ull << TABLE_BIT)
#define UNBOUND_WORDS ((1ull << sizeof(hl_launch) / 8) - 1)

typedef struct value {
    uint64_t origins; /* the words that it may be derived from */
    uint64_t targets; /* those that it may point to */
} value;

typedef struct function {
    value *registers;
    uint64_t written;
    bool has_changed;
} function;

static value *register_at(const function *f, const char *name)
{
    return &f->registers[strtoul(name + strlen("%rd"), NULL, 10) % MOST_REGISTERS];
}

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

static uint64_t moved(uint64_t words, long bytes)
{
    const long step = bytes / 8;
    return labs(step) >= TABLE_BIT ? 0 : (step < 0 ? words >> -step : words << step) & ~TABLE;
}

/* A register, a symbol or a number, and any offset after it. */
static value operand(const function *f, const char *text)
{
    text += strspn(text, " \t[");
    value found = {0};
    if (starts_with(text, "%rd"))
        found = *register_at(f, text);
    else if (starts_with(text, PARAMETER))
        found.targets = 1;
    else if (!strchr("%{-0123456789", *text))
        found.origins = TABLE;
    const char *plus = text + strcspn(text, "+,]");
    found.targets = moved(found.targets, *plus == '+' ? strtol(plus + 1, NULL, 10) : 0);
    return found;
}

static void merge(function *f, value *into, value more)
{
    f->has_changed |= more.origins & ~into->origins || more.targets & ~into->targets;
    into->origins |= more.origins;
    into->targets |= more.targets;
}

/* The parameter's words go to the line's registers in turn. */
static void load_parameter(function *f, const char *line, uint64_t words)
{
    for (; (line = strstr(line + 1, "%rd")) && strchr(line, '['); words = moved(words, 8))
        merge(f, register_at(f, line), (value){words});
}

static void follow(function *f, const char *line)
{
    const char *address = strchr(line, '['), *first = strchr(line, '%');
    if (address) {
        const value place = operand(f, address);
        if (place.targets)
            load_parameter(f, line, place.targets);
        else if (!strstr(line, "ld."))
            f->written |= place.origins & ~TABLE;
    } else if (first && starts_with(first, "%rd")) {
        const long added = strstr(line, "add.") ? strtol(strrchr(line, ',') + 1, NULL, 10) : 0;
        for (const char *comma = first; (comma = strchr(comma + 1, ','));) {
            const value source = operand(f, comma + 1);
            merge(f, register_at(f, first), (value){source.origins, moved(source.targets, added)});
        }
    }
}

/* Its lines end with zero bytes. */
static const char *check_function(const char *start, const char *end)
{
    function f = {calloc(MOST_REGISTERS, sizeof(value)), .has_changed = true};
    if (!f.registers)
        return "(out of memory)";
    while (f.has_changed) {
        f.has_changed = false;
        for (const char *line = start; line < end; line += strlen(line) + 1)
            follow(&f, line);
    }
    const char *stale = NULL;
    for (const char *line = start; line < end && !stale; line += strlen(line) + 1)
        if (strstr(line, "ld.global.nc")) {
            const uint64_t origins = operand(&f, strchr(line, '[')).origins;
            stale = !origins || origins & (UNBOUND_WORDS | f.written) ? line : NULL;
        }
    free(f.registers);
    return stale;
}

const char *ptx_find_stale_load(char *ptx)
{
    const char *start = ptx, *stale = NULL;
    for (char *line; !stale && (line = strsep(&ptx, "\n"));)
        if (!ptx || strstr(line, ".entry") || strstr(line, ".func")) {
            stale = check_function(start, line);
            start = line;
        }
    return stale;
}
