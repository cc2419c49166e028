#include "npy_header.h"

#include "failure.h"
#include "text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NESTING = 32, MAX_FIELDS = 65536, MAX_NAME = 255 };

#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')
#define FOREIGN_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '>' : '<')

static const struct {
    const char *code, *name;
} types[] = {
    [HL_BOOL] = {"b1", "bool_"},       [HL_I8] = {"i1", "int8"},     [HL_I16] = {"i2", "int16"},
    [HL_I32] = {"i4", "int32"},        [HL_I64] = {"i8", "int64"},   [HL_U8] = {"u1", "uint8"},
    [HL_U16] = {"u2", "uint16"},       [HL_U32] = {"u4", "uint32"},  [HL_U64] = {"u8", "uint64"},
    [HL_F32] = {"f4", "float32"},      [HL_F64] = {"f8", "float64"}, [HL_C64] = {"c8", "complex64"},
    [HL_C128] = {"c16", "complex128"}, [HL_STRUCT] = {"", "struct"},
};

const char *npy_type_name(hl_type type)
{
    return types[type].name;
}

/* ---- Reading ---- */

typedef struct parser {
    char *start, *at;
    hl_field *fields;
    bool *swapped;
    size_t count, capacity;
    size_t named; /* names made so far, which bounds the work that a short header can ask for */
} parser;

static bool malformed(const parser *p)
{
    return FAIL(STATUS_FAILED, "its header is damaged at character %td", p->at - p->start);
}

static bool next_is(parser *p, char wanted)
{
    while (isspace((unsigned char)*p->at))
        p->at++;
    return *p->at == wanted;
}

static bool accept(parser *p, const char *token)
{
    if (!next_is(p, *token) || strncmp(p->at, token, strlen(token)) != 0)
        return false;
    p->at += strlen(token);
    return true;
}

static bool expect(parser *p, const char *token)
{
    return accept(p, token) || malformed(p);
}

/* After an item comes a comma or the closing bracket, which is left to be read. */
static bool end_item(parser *p, char closer)
{
    return accept(p, ",") || next_is(p, closer) || malformed(p);
}

static bool parse_string(parser *p, const char **text)
{
    if (!next_is(p, '\'') && !next_is(p, '"'))
        return malformed(p);
    const char *opener = p->at++;
    for (; *p->at != *opener; p->at++) {
        p->at += *p->at == '\\';
        if (!*p->at)
            return malformed(p);
    }
    *text = text_format("%.*s", (int)(p->at++ - opener - 1), opener + 1);
    return true;
}

static bool read_size(const char *text, char **end, size_t *size)
{
    if (!isdigit((unsigned char)*text))
        return false;
    errno = 0;
    *size = strtoull(text, end, 10);
    return errno == 0;
}

static bool parse_shape(parser *p, array *values)
{
    if (!expect(p, "("))
        return false;
    for (values->rank = 0; !accept(p, ")"); values->rank++) {
        if (values->rank == ARRAY_MAX_RANK)
            return FAIL(STATUS_FAILED, "it has more than %d axes", ARRAY_MAX_RANK);
        if (!read_size(p->at, &p->at, &values->shape[values->rank]))
            return malformed(p);
        accept(p, "L"); /* Python 2's long integers */
        if (!end_item(p, ')'))
            return false;
    }
    return true;
}

static void add_field(parser *p, hl_field field, bool swapped)
{
    if (p->count == p->capacity) {
        p->capacity = 2 * p->capacity + 8;
        hl_field *fields = kept_allocate(p->capacity, sizeof *fields);
        bool *flags = kept_allocate(p->capacity, sizeof *flags);
        for (size_t i = 0; i < p->count; i++) {
            fields[i] = p->fields[i];
            flags[i] = p->swapped[i];
        }
        p->fields = fields;
        p->swapped = flags;
    }
    p->swapped[p->count] = swapped;
    p->fields[p->count++] = field;
}

static bool unsupported(const char *spelling, const char *code)
{
    if (*code == 'O')
        return FAIL(STATUS_FAILED, "it holds pickled Python objects, not numbers; save it with a numeric dtype");
    const char *kind = *code == 'U' || *code == 'S' ? " (text)" : "";
    return FAIL(STATUS_FAILED, "its dtype '%s'%s is not one that a kernel can take; convert it with astype()", spelling,
                strcmp(code, "f2") == 0 ? " (float16)" : kind);
}

/* A type such as '<f4' adds one nameless field. Within a struct, padding adds none and a byte string adds chars. */
static bool parse_simple_type(parser *p, bool in_struct, size_t *size)
{
    char *quote = p->at;
    const char *spelling;
    if (!parse_string(p, &spelling))
        return false;
    const char *code = spelling + (*spelling && strchr("<>|=", *spelling));
    for (hl_type type = HL_BOOL; type < HL_STRUCT; type++)
        if (strcmp(code, types[type].code) == 0) {
            if (*spelling == FOREIGN_ORDER)
                quote[1] = NATIVE_ORDER;
            add_field(p, (hl_field){.name = "", .type = type, .count = 1}, *spelling == FOREIGN_ORDER);
            *size = hl_type_size(type);
            return true;
        }
    char *end;
    if (!in_struct || (*code != 'V' && *code != 'S') || !read_size(code + 1, &end, size) || *end)
        return unsupported(spelling, code);
    if (*code == 'S')
        add_field(p, (hl_field){.name = "", .type = HL_I8, .count = *size}, false);
    return true;
}

static bool parse_field_name(parser *p, const char **name)
{
    if (!accept(p, "("))
        return parse_string(p, name);
    const char *title;
    return parse_string(p, &title) && expect(p, ",") && parse_string(p, name) && expect(p, ")");
}

/* Names and places the fields from `first` on, which are one element of the member `name`, and repeats them for the
 * member's other elements. */
static bool place_member(parser *p, size_t first, const char *name, size_t offset, const array *member)
{
    size_t inner = p->count - first, copies = array_count(member);
    if (inner == 1 && member->type != HL_STRUCT) {
        p->fields[first].count *= copies;
        copies = 1;
    }
    if (!inner || !copies) {
        p->count = first;
        return true;
    }
    if (copies > MAX_FIELDS || (p->named += inner * copies) > MAX_FIELDS)
        return FAIL(STATUS_FAILED, "its dtype has more than %d fields", MAX_FIELDS);
    for (size_t i = inner; i < inner * copies; i++)
        add_field(p, p->fields[first + i % inner], p->swapped[first + i % inner]);
    for (size_t i = 0; i < inner * copies; i++) {
        hl_field *field = &p->fields[first + i];
        field->offset += offset + i / inner * member->element_size;
        if (member->type != HL_STRUCT)
            field->name = name;
        else
            field->name = text_format("%s%s.%s", name, array_index_text(member, i / inner), field->name);
        if (strlen(field->name) > MAX_NAME)
            return FAIL(STATUS_FAILED, "its dtype has a field name longer than %d characters", MAX_NAME);
    }
    return true;
}

/* Adds the type's fields, and sets the type and size of `element`. */
static bool parse_type(parser *p, int depth, array *element)
{
    if (!accept(p, "[")) {
        size_t first = p->count;
        if (!parse_simple_type(p, depth > 0, &element->element_size))
            return false;
        element->type = p->count > first ? p->fields[first].type : HL_U8;
        return true;
    }
    if (depth == MAX_NESTING)
        return FAIL(STATUS_FAILED, "its dtype nests more than %d deep", MAX_NESTING);
    element->type = HL_STRUCT;
    element->element_size = 0;
    while (!accept(p, "]")) {
        const char *name;
        array member = {0};
        size_t first = p->count, bytes;
        if (!expect(p, "(") || !parse_field_name(p, &name) || !expect(p, ",") || !parse_type(p, depth + 1, &member) ||
            !end_item(p, ')') || (next_is(p, '(') && !parse_shape(p, &member)) || !expect(p, ")") ||
            !end_item(p, ']') || !array_measure(&member, &bytes))
            return false;
        if (bytes > INT32_MAX - element->element_size)
            return FAIL(STATUS_FAILED, "its dtype is larger than 2 GiB");
        if (!place_member(p, first, name, element->element_size, &member))
            return false;
        element->element_size += bytes;
    }
    return true;
}

static bool parse_descr(parser *p, npy_header *header)
{
    const char *start = p->at + strspn(p->at, " ");
    if (!parse_type(p, 0, &header->values))
        return false;
    header->descr = text_format("%.*s", (int)(p->at - start), start);
    header->swapped = p->swapped;
    if (header->values.type == HL_STRUCT) {
        header->values.fields = p->fields;
        header->values.field_count = p->count;
    }
    return header->values.element_size || FAIL(STATUS_FAILED, "its dtype is empty");
}

bool npy_header_parse(const char *text, npy_header *header)
{
    char *copy = text_format("%s", text);
    parser p = {.start = copy, .at = copy};
    bool has_order = false, has_shape = false;
    *header = (npy_header){0};
    if (!expect(&p, "{"))
        return false;
    while (!accept(&p, "}")) {
        const char *key;
        if (!parse_string(&p, &key) || !expect(&p, ":"))
            return false;
        bool ok;
        if (strcmp(key, "descr") == 0 && !header->descr) {
            ok = parse_descr(&p, header);
        } else if (strcmp(key, "fortran_order") == 0 && !has_order) {
            header->fortran_order = accept(&p, "True");
            ok = has_order = header->fortran_order || expect(&p, "False");
        } else if (strcmp(key, "shape") == 0 && !has_shape) {
            ok = has_shape = parse_shape(&p, &header->values);
        } else {
            ok = malformed(&p);
        }
        if (!ok || !end_item(&p, '}'))
            return false;
    }
    return (header->descr && has_order && has_shape) ||
           FAIL(STATUS_FAILED, "its header lacks descr, fortran_order or shape");
}

/* ---- Writing ---- */

static const char *simple_descr(hl_type type)
{
    return text_format("'%c%s'", hl_type_size(type) == 1 ? '|' : NATIVE_ORDER, types[type].code);
}

static const char *padding(size_t from, size_t to)
{
    return to > from ? text_format("('', '|V%zu'), ", to - from) : "";
}

/* Prints the fields whose names share their first `prefix` characters with the next one's, nesting at each dot. Of a
 * union's members, which a .npy file cannot overlap, the first is kept. */
static void print_members(FILE *out, const array *values, size_t prefix, size_t *next, size_t *offset)
{
    const char *group = values->field_count ? values->fields[*next].name : "";
    while (*next < values->field_count && strncmp(values->fields[*next].name, group, prefix) == 0) {
        const hl_field *field = &values->fields[*next];
        if (field->offset < *offset) {
            ++*next;
            continue;
        }
        size_t length = strcspn(field->name + prefix, ".");
        fprintf(out, "%s('%.*s', ", padding(*offset, field->offset), (int)length, field->name + prefix);
        *offset = field->offset;
        if (field->name[prefix + length]) {
            fputs("[", out);
            print_members(out, values, prefix + length + 1, next, offset);
            fputs("]", out);
        } else {
            fputs(simple_descr(field->type), out);
            if (field->count != 1)
                fprintf(out, ", (%zu,)", field->count);
            *offset += field->count * hl_type_size(field->type);
            ++*next;
        }
        fputs("), ", out);
    }
}

static const char *struct_descr(const array *values)
{
    size_t room = 1, next = 0, offset = 0;
    for (size_t i = 0; i < values->field_count; i++)
        room += 8 * strlen(values->fields[i].name) + 128;
    char *members = kept_allocate(room, 1);
    FILE *out = fmemopen(members, room, "w");
    if (!out)
        return text_format("'|V%zu'", values->element_size);
    print_members(out, values, 0, &next, &offset);
    fclose(out);
    return text_format("[%s%s]", members, padding(offset, values->element_size));
}

const char *npy_header_text(const array *values, const char *descr)
{
    if (!descr)
        descr = values->type == HL_STRUCT ? struct_descr(values) : simple_descr(values->type);
    const char *shape = "";
    for (int axis = 0; axis < values->rank; axis++)
        shape = text_join(shape, " ", text_format("%zu,", values->shape[axis]));
    return text_format("{'descr': %s, 'fortran_order': False, 'shape': (%s), }", descr, shape);
}
