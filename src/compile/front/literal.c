/* Numbers, characters and strings. */
#include "compile/front/parse.h"

#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* ---- Numbers ---- */

static expr *integer_literal(front *c, const char *text)
{
    const int prefix = text[0] == '0' ? text[1] | 0x20 : 0;
    const int base = prefix == 'x' ? 16 : prefix == 'b' ? 2 : text[0] == '0' ? 8 : 10;
    const char *const digits = text + (base == 16 || base == 2 ? 2 : 0), *at = digits;
    uint64_t value = 0;
    for (int digit; (digit = fe_hex_digit(*at)) >= 0 && digit < base; at++)
        if (__builtin_mul_overflow(value, base, &value) || __builtin_add_overflow(value, digit, &value))
            fe_decline(c, "the number %s is too large", text);
    int longs = 0, unsigneds = 0;
    const bool has_digits = at > digits;
    for (; (*at | 0x20) == 'l' || (*at | 0x20) == 'u'; at++)
        ++*((*at | 0x20) == 'l' ? &longs : &unsigneds);
    if (*at || !has_digits || longs > 2 || unsigneds > 1)
        fe_decline(c, "cannot read the number %s", text);

    static const uint64_t highest[] = {INT_MAX, UINT_MAX, INT64_MAX, UINT64_MAX, INT64_MAX, UINT64_MAX};
    for (int i = 2 * longs; i < (int)HL_COUNT(highest); i++)
        if (value <= highest[i] && (i % 2 ? unsigneds || base != 10 : !unsigneds))
            return fe_integer(c, TYPE_INT + i, (int64_t)value);
    fe_decline(c, "the number %s is too large", text);
}

/* Takes an i or a j out of the suffix. */
static bool take_imaginary(char *text)
{
    char *mark = strpbrk(text, "iIjJ");
    if (mark)
        memmove(mark, mark + 1, strlen(mark));
    return mark != NULL;
}

static expr *real_literal(front *c, char *text)
{
    const bool imaginary = take_imaginary(text);
    /* The program that calls us may have chosen a locale with a decimal comma. */
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        hl_heap_fail(c->heap, HL_ERROR_MEMORY, "out of memory while compiling");
    char *suffix;
    long double value = strtod_l(text, &suffix, plain);
    type_kind kind = TYPE_DOUBLE;
    if (fe_listed("f F f32 F32 ", suffix)) {
        kind = TYPE_FLOAT;
        value = strtof_l(text, NULL, plain);
    } else if (strcasecmp(suffix, "l") == 0) {
        kind = TYPE_LONG_DOUBLE;
        value = strtold_l(text, NULL, plain);
    }
    freelocale(plain);
    if (kind == TYPE_DOUBLE ? *suffix && !fe_listed("f64 F64 f32x F32x d D ", suffix) : kind != TYPE_FLOAT && imaginary)
        fe_decline(c, "cannot read the number %s", text);

    const type *t = fe_basic(kind);
    if (kind == TYPE_LONG_DOUBLE)
        return fe_node(c,
                       (expr){.kind = E_LONG_DOUBLE, .type = t, .wide = hl_heap_copy(c->heap, &value, sizeof value)});
    expr *number = fe_constant(c, t, ir_real(c->f, fe_ir_type(c, t), (double)value));
    if (!imaginary)
        return number;
    return fe_node(c, (expr){.kind = E_COMPLEX, .type = fe_complex_of(c, t), .a = fe_integer(c, kind, 0), .b = number});
}

expr *fe_parse_number(front *c)
{
    char *text = memcpy(HL_NEW(c->heap, char, c->at->length + 1), c->at->text, c->at->length);
    const bool is_hex = strncasecmp(text, "0x", 2) == 0;
    expr *number = strpbrk(text, is_hex ? ".pP" : ".eE") ? real_literal(c, text) : integer_literal(c, text);
    c->at++;
    return number;
}

/* ---- Characters and strings ---- */

typedef struct units {
    hl_text bytes;
    size_t width;
} units;

static type_kind unit_kind(const token *t)
{
    const char prefix = t->text[0];
    return prefix == 'L'                        ? TYPE_INT
           : prefix == 'U'                      ? TYPE_UINT
           : prefix == 'u' && t->text[1] != '8' ? TYPE_USHORT
                                                : TYPE_CHAR;
}

static void add_unit(front *c, units *out, uint32_t unit)
{
    for (size_t i = 0; i < out->width; i++)
        HL_PUSH(c->heap, out->bytes, (char)(unit >> 8 * i));
}

static void add_code_point(front *c, units *out, uint32_t code)
{
    if (out->width == 1) {
        char utf8[4];
        for (size_t i = 0, count = fe_encode_utf8(code, utf8); i < count; i++)
            add_unit(c, out, (unsigned char)utf8[i]);
    } else if (out->width == 2 && code > 0xffff) {
        add_unit(c, out, 0xd800 + ((code - 0x10000) >> 10));
        add_unit(c, out, 0xdc00 + (code & 0x3ff));
    } else {
        add_unit(c, out, code);
    }
}

/* The closing quote is no digit, so this stops there at the latest. */
static uint32_t read_digits(const char **at, int base, size_t most)
{
    uint32_t value = 0;
    for (int digit; most > 0 && (digit = fe_hex_digit(**at)) >= 0 && digit < base; most--, ++*at)
        value = value * (uint32_t)base + (uint32_t)digit;
    return value;
}

static const char *add_escape(front *c, units *out, const char *at)
{
    static const char letters[] = "abefnrtvE", meanings[] = "\a\b\033\f\n\r\t\v\033";
    if (*at >= '0' && *at <= '7') {
        add_unit(c, out, read_digits(&at, 8, 3));
        return at;
    }
    const char letter = *at++, *known = strchr(letters, letter);
    if (letter == 'x')
        add_unit(c, out, read_digits(&at, 16, SIZE_MAX));
    else if (letter == 'u' || letter == 'U')
        add_code_point(c, out, read_digits(&at, 16, letter == 'u' ? 4 : 8));
    else
        add_unit(c, out, (unsigned char)(known ? meanings[known - letters] : letter));
    return at;
}

static void add_quoted(front *c, units *out, const token *t)
{
    const char *end = t->text + t->length - 1;
    for (const char *at = (const char *)memchr(t->text, *end, t->length) + 1; at < end;) {
        uint32_t code = (unsigned char)*at++;
        if (code == '\\') {
            at = add_escape(c, out, at);
        } else if (code < 0xc0 || out->width == 1) {
            add_unit(c, out, code);
        } else {
            for (code &= code < 0xe0 ? 0x1f : code < 0xf0 ? 0xf : 7; (*at & 0xc0) == 0x80; at++)
                code = code << 6 | (*at & 0x3f);
            add_code_point(c, out, code);
        }
    }
}

expr *fe_parse_character(front *c)
{
    const type_kind kind = unit_kind(c->at);
    units out = {.width = fe_size(c, fe_basic(kind))};
    add_quoted(c, &out, c->at);
    if (out.bytes.count == 0 || (kind != TYPE_CHAR && out.bytes.count != out.width))
        fe_unexpected(c);
    c->at++;
    uint32_t value = 0;
    if (kind != TYPE_CHAR) {
        memcpy(&value, out.bytes.at, out.width);
        return fe_integer(c, kind, value);
    }
    for (size_t i = 0; i < out.bytes.count; i++)
        value = value << 8 | (unsigned char)out.bytes.at[i];
    return fe_integer(c, TYPE_INT, out.bytes.count == 1 ? (int8_t)value : (int64_t)value);
}

static expr *string_of(front *c, type_kind kind, const char *bytes, size_t length)
{
    return fe_node(
        c, (expr){.kind = E_STRING, .type = fe_array_of(c, fe_basic(kind), (int64_t)length, NULL), .bytes = bytes});
}

expr *fe_string(front *c, const char *text)
{
    return string_of(c, TYPE_CHAR, text, strlen(text) + 1);
}

expr *fe_parse_string(front *c)
{
    const token *first = fe_expect(c, T_STRING);
    type_kind kind = unit_kind(first);
    for (; c->at->kind == T_STRING; c->at++)
        if (kind == TYPE_CHAR)
            kind = unit_kind(c->at);
    units out = {.width = fe_size(c, fe_basic(kind))};
    for (const token *t = first; t < c->at; t++)
        add_quoted(c, &out, t);
    add_unit(c, &out, 0);
    return string_of(c, kind, out.bytes.at, out.bytes.count / out.width);
}
