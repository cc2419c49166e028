#include "api/machine.h"

#include "base/error.h"
#include "base/file.h"
#include "base/processor.h"
#include "cuda/probe.h"
#include "pool/cores.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_PROFILE "profile.json"
#define SHIPPED_PROFILE "h100"

extern const char hl_plan_h100_text[];

enum { MOST_PROFILE_BYTES = 1 << 20 };

void hl_machine_describe(hl_machine_profile *machine)
{
    *machine = (hl_machine_profile){.cores = hl_cores_get()->cores};
    snprintf(machine->cpu, sizeof machine->cpu, "%s", hl_processor_name());
    hl_cuda_stamp(machine->gpu_stamp);
}

hl_host hl_host_describe(void)
{
    hl_host host = {.cores = hl_cores_get()->cores};
    snprintf(host.cpu, sizeof host.cpu, "%s", hl_processor_name());
    return host;
}

static hl_status read_file(const char *path, hl_profile **profile)
{
    struct stat about;
    hl_blob text;
    if (stat(path, &about) == 0 && (!S_ISREG(about.st_mode) || about.st_size > MOST_PROFILE_BYTES))
        return hl_fail(HL_ERROR_ARGUMENT, "%s is not a usable profile: it is not an ordinary file of up to 1 MiB",
                       path);
    if (!hl_file_read_path(path, &text))
        return hl_fail(HL_ERROR_ARGUMENT, "cannot read the profile %s: %s", path, strerror(errno));
    const hl_status status = hl_profile_parse(path, text.data, text.bytes, profile);
    free(text.data);
    return status;
}

static hl_status check_is_own(const hl_profile *profile, const char *name)
{
    hl_machine_profile here;
    hl_machine_describe(&here);
    return hl_profile_check_machine(profile, name, &here);
}

/* Of the machines that share a folder, all but the first keep their profiles under names of their own. */
static hl_status find_own(bool to_save, char path[PATH_MAX])
{
    hl_machine_profile here;
    hl_machine_describe(&here);
    char kind[3 * HL_PROFILE_TEXT_BYTES], name[sizeof "profile-0123456789abcdef.json"], first[PATH_MAX];
    snprintf(kind, sizeof kind, "%s\n%g\n%s", here.cpu, here.cores, here.gpu_stamp);
    snprintf(name, sizeof name, "profile-%016" PRIx64 ".json", (uint64_t)XXH3_64bits(kind, strlen(kind)));
    HL_TRY(hl_cache_path(name, to_save, path));
    if (access(path, F_OK) == 0)
        return HL_OK;

    HL_TRY(hl_cache_path(FIRST_PROFILE, false, first));
    hl_profile *there = NULL;
    if (!to_save || read_file(first, &there) != HL_OK || check_is_own(there, first) == HL_OK)
        memcpy(path, first, strlen(first) + 1);
    hl_profile_close(there);
    return HL_OK;
}

static hl_status open_own(hl_profile **profile)
{
    char path[PATH_MAX];
    if (find_own(false, path) != HL_OK)
        return hl_fail(HL_ERROR_ARGUMENT, "this machine has not been probed: %s", hl_last_error());
    if (access(path, F_OK) != 0)
        return hl_fail(HL_ERROR_ARGUMENT, "this machine has not been probed");
    HL_TRY(read_file(path, profile));
    const hl_status status = check_is_own(*profile, path);
    if (status != HL_OK) {
        hl_profile_close(*profile);
        *profile = NULL;
    }
    return status;
}

hl_status hl_profile_open(const char *name, hl_profile **profile)
{
    if (!profile)
        return hl_fail(HL_ERROR_USAGE, "hl_profile_open needs a place for the profile");
    *profile = NULL;
    if (!name)
        return open_own(profile);
    if (strcmp(name, SHIPPED_PROFILE) == 0)
        return hl_profile_parse(name, hl_plan_h100_text, strlen(hl_plan_h100_text), profile);
    return read_file(name, profile);
}

hl_profile *hl_machine_profile_for_planning(const char **set_aside)
{
    hl_profile *profile;
    if (hl_profile_open(NULL, &profile) == HL_OK)
        return profile;
    *set_aside = strdup(hl_last_error());
    return *set_aside && hl_profile_open(SHIPPED_PROFILE, &profile) == HL_OK ? profile : NULL;
}

hl_status hl_profile_save(const hl_profile *profile)
{
    if (!profile)
        return hl_fail(HL_ERROR_USAGE, "the profile is NULL");
    HL_TRY(check_is_own(profile, "the profile"));
    char path[PATH_MAX];
    HL_TRY(find_own(true, path));
    return hl_file_replace(path, &(hl_blob){profile->json, strlen(profile->json)}, 1)
               ? HL_OK
               : hl_fail(HL_ERROR_SYSTEM, "cannot write %s: %s", path, strerror(errno));
}
