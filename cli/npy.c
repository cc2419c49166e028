#include "npy.h"

#include "failure.h"
#include "npy_header.h"
#include "text.h"

#include <errno.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
enum { MAGIC_BYTES = 6, PREFIX_BYTES = 8, MAX_HEADER_BYTES = 1 << 20, DATA_ALIGNMENT = 64 };

static bool system_failure(void)
{
    return FAIL(STATUS_FAILED, "%s", strerror(errno));
}

static bool truncated(size_t found, size_t needed, const char *part)
{
    return FAIL(STATUS_FAILED, "it is truncated: its %s has %zu of %zu bytes", part, found, needed);
}

static bool read_part(FILE *file, void *into, size_t bytes, const char *part)
{
    size_t found = fread(into, 1, bytes, file);
    if (found == bytes)
        return true;
    return ferror(file) ? system_failure() : truncated(found, bytes, part);
}

static bool read_version(FILE *file, int *version)
{
    unsigned char prefix[PREFIX_BYTES] = {0};
    size_t found = fread(prefix, 1, sizeof prefix, file);
    if (ferror(file))
        return system_failure();
    if (!found)
        return FAIL(STATUS_FAILED, "it is empty");
    if (memcmp(prefix, "PK", 2) == 0)
        return FAIL(STATUS_FAILED, "it is an .npz or zip archive; unzip it, or save the one array with numpy.save");
    if (prefix[0] == 0x80)
        return FAIL(STATUS_FAILED, "it is a Python pickle; save the array with numpy.save");
    if (memcmp(prefix, MAGIC, found < MAGIC_BYTES ? found : MAGIC_BYTES) != 0)
        return FAIL(STATUS_FAILED, "it is not a .npy file; save the array with numpy.save");
    if (found < sizeof prefix)
        return truncated(found, sizeof prefix, "header");
    *version = prefix[MAGIC_BYTES];
    if (*version < 1 || *version > 3 || prefix[MAGIC_BYTES + 1])
        return FAIL(STATUS_FAILED, "its .npy version is %d.%d, not 1.0, 2.0 or 3.0", *version, prefix[MAGIC_BYTES + 1]);
    return true;
}

static const char *latin1_to_utf8(const char *text)
{
    unsigned char *converted = kept_allocate(strlen(text) + 1, 2), *to = converted;
    for (const unsigned char *from = (const unsigned char *)text; *from; from++) {
        if (*from >= 0x80)
            *to++ = 0xC0 | *from >> 6;
        *to++ = *from >= 0x80 ? *from & 0xBF : *from;
    }
    return (const char *)converted;
}

static bool read_header(FILE *file, npy_header *header)
{
    int version;
    unsigned char size[4] = {0};
    if (!read_version(file, &version) || !read_part(file, size, version == 1 ? 2 : 4, "header"))
        return false;
    size_t length = size[0] | (size_t)size[1] << 8 | (size_t)size[2] << 16 | (size_t)size[3] << 24;
    if (length > MAX_HEADER_BYTES)
        return FAIL(STATUS_FAILED, "its header is longer than %s", text_bytes(MAX_HEADER_BYTES));
    char *text = kept_allocate(length + 1, 1);
    return read_part(file, text, length, "header") &&
           npy_header_parse(version < 3 ? latin1_to_utf8(text) : text, header);
}

/* Refuses a short file before any memory is spent on it. A pipe's length is not known until it is read. */
static bool check_length(FILE *file, size_t bytes)
{
    off_t start = ftello(file);
    if (start < 0 || fseeko(file, 0, SEEK_END) != 0)
        return true;
    size_t found = (size_t)(ftello(file) - start);
    if (fseeko(file, start, SEEK_SET) != 0)
        return system_failure();
    return found >= bytes || truncated(found, bytes, "data");
}

static bool check_end(FILE *file)
{
    return fgetc(file) == EOF ||
           FAIL(STATUS_FAILED, "it has more data than its header describes; a .npy file holds one array");
}

static void swap_member(array *values, hl_field member)
{
    size_t parts = type_is_complex(member.type) ? 2 : 1, width = hl_type_size(member.type) / parts;
    size_t count = array_count(values);
    for (size_t i = 0; i < count; i++) {
        char *word = values->data + i * values->element_size + member.offset;
        for (size_t k = 0; k < member.count * parts; k++, word += width)
            for (size_t low = 0, high = width - 1; low < high; low++, high--) {
                char byte = word[low];
                word[low] = word[high];
                word[high] = byte;
            }
    }
}

/* Reads elements whose first axis runs fastest into their places in C order. */
static bool read_fortran_order(FILE *file, array *values)
{
    size_t size = values->element_size, count = array_count(values);
    size_t stride[ARRAY_MAX_RANK], index[ARRAY_MAX_RANK] = {0}, offset = 0;
    for (int axis = values->rank - 1; axis >= 0; axis--)
        stride[axis] = axis == values->rank - 1 ? size : stride[axis + 1] * values->shape[axis + 1];
    for (size_t i = 0; i < count; i++) {
        if (fread_unlocked(values->data + offset, size, 1, file) != 1)
            return ferror(file) ? system_failure() : truncated(i * size, count * size, "data");
        for (int axis = 0; axis < values->rank; axis++) {
            offset += stride[axis];
            if (++index[axis] < values->shape[axis])
                break;
            offset -= index[axis] * stride[axis];
            index[axis] = 0;
        }
    }
    return true;
}

bool npy_read(FILE *file, array *values, const char **descr)
{
    npy_header header;
    size_t bytes;
    if (!read_header(file, &header) || !array_measure(&header.values, &bytes) || !check_length(file, bytes))
        return false;
    *values = header.values;
    *descr = header.descr;
    if (!array_allocate(values))
        return false;
    bool ok = header.fortran_order ? read_fortran_order(file, values) : read_part(file, values->data, bytes, "data");
    if (!ok || !check_end(file)) {
        array_free(values);
        return false;
    }
    for (size_t i = 0; i < array_member_count(values); i++)
        if (header.swapped[i])
            swap_member(values, array_member(values, i));
    return true;
}

bool npy_load(const char *path, array *values, const char **descr)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return system_failure();
    bool ok = npy_read(file, values, descr);
    fclose(file);
    return ok;
}

bool npy_write(FILE *file, const array *values, const char *descr)
{
    const char *text = npy_header_text(values, descr);
    size_t length = strlen(text), bytes = array_bytes(values);
    int version = length + DATA_ALIGNMENT > UINT16_MAX ? 2 : 1;
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] >= 0x80)
            version = 3;
    size_t size_bytes = version == 1 ? 2 : 4, start = PREFIX_BYTES + size_bytes;
    size_t padded = (start + length + DATA_ALIGNMENT) / DATA_ALIGNMENT * DATA_ALIGNMENT - start;
    fprintf(file, "%s%c%c", MAGIC, version, 0);
    for (size_t i = 0; i < size_bytes; i++)
        fputc((unsigned char)(padded >> 8 * i), file);
    fprintf(file, "%-*s\n", (int)padded - 1, text);
    return (fwrite(values->data, 1, bytes, file) == bytes && fflush(file) == 0 && !ferror(file)) || system_failure();
}
