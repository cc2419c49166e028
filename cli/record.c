#include "record.h"

#include "failure.h"
#include "text.h"

#include <string.h>

static const hl_field *find_field(const array *values, const char *name)
{
    for (size_t i = 0; i < values->field_count; i++)
        if (strcmp(values->fields[i].name, name) == 0)
            return &values->fields[i];
    return NULL;
}

static size_t field_bytes(const hl_field *field)
{
    return field->count * hl_type_size(field->type);
}

static const char *field_type_text(const hl_field *field)
{
    return array_shape_text(&(array){.type = field->type, .rank = field->count != 1, .shape = {field->count}});
}

/* Whether the file has this field, or another member of the same union. */
static bool is_covered(const array *file, const array *wanted, const hl_field *field)
{
    for (size_t i = 0; i < wanted->field_count; i++) {
        const hl_field *other = &wanted->fields[i];
        if (other->offset < field->offset + field_bytes(field) && field->offset < other->offset + field_bytes(other) &&
            find_field(file, other->name))
            return true;
    }
    return field->count == 0;
}

bool record_check(const array *file, const array *wanted)
{
    const char **names = kept_allocate(wanted->field_count + 1, sizeof *names);
    for (size_t i = 0; i < wanted->field_count; i++)
        names[i] = wanted->fields[i].name;
    for (size_t i = 0; i < file->field_count; i++) {
        const hl_field *given = &file->fields[i], *field = find_field(wanted, given->name);
        if (!field)
            return FAIL(STATUS_FAILED, "it has a field '%s', which the struct lacks%s", given->name,
                        text_suggestion(given->name, names));
        if (given->type != field->type || given->count != field->count)
            return FAIL(STATUS_FAILED, "its field '%s' is %s, but the struct's is %s", given->name,
                        field_type_text(given), field_type_text(field));
    }
    for (size_t i = 0; i < wanted->field_count; i++)
        if (!is_covered(file, wanted, &wanted->fields[i]))
            return FAIL(STATUS_FAILED, "it lacks the struct's field '%s' (%s)", names[i],
                        field_type_text(&wanted->fields[i]));
    return true;
}

bool record_convert(const array *from, array *to)
{
    to->rank = from->rank;
    memcpy(to->shape, from->shape, sizeof to->shape);
    if (!array_zeros(to))
        return false;
    const hl_field **sources = kept_allocate(to->field_count, sizeof(const hl_field *));
    for (size_t k = 0; k < to->field_count; k++)
        sources[k] = find_field(from, to->fields[k].name);
    size_t count = array_count(from);
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < to->field_count; k++)
            if (sources[k])
                memcpy(to->data + i * to->element_size + to->fields[k].offset,
                       from->data + i * from->element_size + sources[k]->offset, field_bytes(sources[k]));
    return true;
}
