#include "cpu/features.h"

#include "base/cc.h"
#include "base/error.h"
#include "base/processor.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const char hl_cpu_features_text[];

hl_status hl_cpu_list_features(const char *target, json_t *features)
{
    char option[128];
    if (!*target || target[strspn(target, "abcdefghijklmnopqrstuvwxyz0123456789.+-_")] ||
        snprintf(option, sizeof option, "-march=%s", target) >= (int)sizeof option)
        return hl_fail(HL_ERROR_USAGE, "'%s' is not the name of a processor, such as x86-64-v3 or native", target);
    hl_blob listed;
    hl_status status = hl_cc_preprocess(NULL, hl_cpu_features_text, (const char *[]){option, "-P", NULL}, &listed);
    if (status == HL_ERROR_SOURCE)
        return hl_fail(HL_ERROR_USAGE, "the C compiler knows no processor '%s': %s", target, hl_last_error());
    HL_TRY(status);
    char *rest = listed.data;
    for (const char *line; status == HL_OK && (line = strsep(&rest, "\n"));)
        if (strncmp(line, "1 ", 2) == 0)
            status = hl_archive_check(json_array_append_new(features, json_string(line + 2)));
    free(listed.data);
    return status;
}

static bool has_word(const char *text, const char *word)
{
    for (const char *at = text; *word && (at = strstr(at, word)); at++)
        if (at > text && at[-1] == ' ' && isspace((unsigned char)at[strlen(word)]))
            return true;
    return false;
}

const char *hl_cpu_missing_feature(const json_t *features)
{
    for (size_t i = 0; i < json_array_size(features); i++) {
        const char *name = json_string_value(json_array_get(features, i));
        if (name && !has_word(hl_processor_traits(), name))
            return name;
    }
    return NULL;
}
