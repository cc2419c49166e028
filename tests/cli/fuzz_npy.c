/* Whatever the reader accepts must survive being written and read again. */
#include "npy.h"
#include "record.h"
#include "text.h"

#include <stdlib.h>
#include <string.h>

static bool read_bytes(const void *bytes, size_t size, array *values, const char **descr)
{
    FILE *file = fmemopen((void *)bytes, size, "rb");
    if (!file)
        abort();
    bool ok = npy_read(file, values, descr);
    fclose(file);
    return ok;
}

static void check_round_trip(const array *values, const char *descr)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&bytes, &size);
    if (!file || !npy_write(file, values, descr) || fclose(file) != 0)
        abort();
    array again;
    if (!read_bytes(bytes, size, &again, &descr) || again.type != values->type || again.rank != values->rank ||
        array_bytes(&again) != array_bytes(values) || memcmp(again.data, values->data, array_bytes(values)) != 0)
        abort();
    array_free(&again);
    free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    array values;
    const char *descr;
    if (size && read_bytes(bytes, size, &values, &descr)) {
        check_round_trip(&values, descr);
        array converted = values;
        if (values.type == HL_STRUCT && values.field_count < 100 && record_check(&values, &values) &&
            record_convert(&values, &converted))
            array_free(&converted);
        array_free(&values);
    }
    kept_release_all();
    return 0;
}
