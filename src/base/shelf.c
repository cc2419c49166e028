#include "base/shelf.h"

#include "base/error.h"
#include "base/file.h"

#include <stdlib.h>

/* To be raised if the library ever calls the same text in another way. */
#define CALLING_CONVENTION "1"

hl_status hl_shelf_get(const hl_shelf *shelf, const char *const *key, hl_status (*build)(void *context, hl_blob *code),
                       void *context, hl_blob *code)
{
    if (!shelf)
        return build(context, code);
    const hl_digest name = hl_digest_of(CALLING_CONVENTION, key);
    const hl_blob *found = hl_archive_part(shelf->archive, json_object_get(shelf->items, name.text));
    if (found)
        return hl_blob_copy(found->data, found->bytes, code);

    hl_status status = build(context, code);
    if (shelf->excuse)
        return status == HL_OK ? HL_OK : hl_fail(status, "%s: %s", shelf->excuse, hl_last_error());
    HL_TRY(status);
    json_t *reference = hl_archive_add(shelf->archive, code->data, code->bytes);
    if ((status = hl_archive_check(json_object_set_new(shelf->items, name.text, reference))) != HL_OK) {
        free(code->data);
        *code = (hl_blob){0};
    }
    return status;
}
