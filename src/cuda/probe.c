#include "cuda/probe.h"

#include "base/clock.h"
#include "cuda/memory.h"

#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINK_BYTES = 32 << 20, LINK_RUNS = 5 };

static void append(char *stamp, const char *word)
{
    const size_t length = strlen(stamp);
    snprintf(stamp + length, HL_PROFILE_TEXT_BYTES - length, " %s", word);
}

static void append_once(char *stamp, const char *path)
{
    char word[32];
    FILE *file = fopen(path, "re");
    if (file && fscanf(file, "%31s", word) == 1 && !strstr(stamp, word))
        append(stamp, word);
    if (file)
        fclose(file);
}

void hl_cuda_stamp(char stamp[HL_PROFILE_TEXT_BYTES])
{
    snprintf(stamp, HL_PROFILE_TEXT_BYTES, "%s", access("/dev/nvidiactl", F_OK) == 0 ? "nvidia" : "");
    if (!*stamp)
        return;
    append_once(stamp, "/sys/module/nvidia/version");
    glob_t models;
    if (glob("/sys/bus/pci/drivers/nvidia/*/device", 0, NULL, &models) == 0)
        for (size_t i = 0; i < models.gl_pathc; i++)
            append_once(stamp, models.gl_pathv[i]);
    globfree(&models);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible) {
        append(stamp, "visible");
        append(stamp, visible);
    }
}

static hl_status describe(hl_machine_profile *machine)
{
    static const char doing[] = "asking what the GPU is";
    const cu_device device = hl_cuda.device;
    int kilohertz, version;
    HL_TRY(hl_cuda_check(hl_cuda.cuDeviceGetName(machine->gpu, sizeof machine->gpu, device), doing));
    HL_TRY(hl_cuda_check(hl_cuda.cuDeviceGetAttribute(&kilohertz, CU_DEVICE_CLOCK_KHZ, device), doing));
    HL_TRY(hl_cuda_check(hl_cuda.cuDriverGetVersion(&version), doing));
    snprintf(machine->cuda, sizeof machine->cuda, "%d.%d", version / 1000, version % 1000 / 10);
    machine->gpu_ghz = kilohertz / 1e6;
    machine->multiprocessors = hl_cuda.multiprocessors;
    return HL_OK;
}

static hl_status time_copies(void *host, cu_pointer device, cu_stream stream, hl_machine_profile *machine)
{
    memset(host, 1, LINK_BYTES);
    for (int run = 0; run < LINK_RUNS; run++) {
        const int64_t start = hl_now_ns();
        HL_TRY(hl_cuda_upload(device, host, LINK_BYTES, stream));
        const int64_t turn = hl_now_ns();
        HL_TRY(hl_cuda_download(host, device, LINK_BYTES, stream));
        machine->from_gpu_gb_s = fmax(machine->from_gpu_gb_s, LINK_BYTES / (double)(hl_now_ns() - turn));
        machine->to_gpu_gb_s = fmax(machine->to_gpu_gb_s, LINK_BYTES / (double)(turn - start));
    }
    return HL_OK;
}

static hl_status time_link(hl_machine_profile *machine)
{
    cu_stream stream;
    HL_TRY(hl_cuda_stream_create(&stream));
    void *host = NULL;
    cu_pointer mapped, device = 0;
    hl_status status = hl_cuda_allocate_mapped(LINK_BYTES, &host, &mapped);
    if (status == HL_OK)
        status = hl_cuda_allocate(LINK_BYTES, &device);
    if (status == HL_OK)
        status = time_copies(host, device, stream, machine);
    hl_cuda_free(device);
    if (host)
        hl_cuda.cuMemFreeHost(host);
    hl_cuda.cuStreamDestroy(stream);
    return status;
}

hl_status hl_cuda_probe(hl_machine_profile *machine)
{
    HL_TRY(hl_cuda_open());
    HL_TRY(describe(machine));
    HL_TRY(hl_cuda_enter());
    const hl_status status = time_link(machine);
    hl_cuda_leave();
    return status;
}
