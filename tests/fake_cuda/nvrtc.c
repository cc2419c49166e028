/* The fake NVRTC. It compiles CUDA text for the host, with device/builtins.h before it; a header of the program's that
 * has a namesake in device/ is replaced by that. */
#include "device/abi.h"
#include "ptx.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define TEXT(number) #number
#define TEXT_OF(macro) TEXT(macro)

enum { SUCCESS = 0, OUT_OF_MEMORY = 1, INVALID_INPUT = 3, INVALID_PROGRAM = 4, INVALID_OPTION = 5, COMPILATION = 6 };
enum { MAX_HEADERS = 32, MAX_OPTIONS = 64, PATH_BYTES = 1024 };

typedef struct program {
    char *text, *name, *headers[MAX_HEADERS], *header_names[MAX_HEADERS];
    int header_count;
    char *log;
    fake_image label, *image;
} program;

static const char *real_nvrtc_path(void)
{
    const char *path = getenv("FAKE_NVRTC_REAL");
    return path && *path ? path : NULL;
}

/* The minor number keeps cached code apart from real code, and from that of other builds of this library. */
EXPORT int nvrtcVersion(int *major, int *minor)
{
    *major = FAKE_MAJOR;
    *minor = 1000 + FAKE_BUILD_HASH * 2 + (real_nvrtc_path() != NULL);
    return SUCCESS;
}

#if FAKE_MAJOR == 12
static const int architectures[] = {70, 75, 80, 86, 89, 90};
#else
static const int architectures[] = {75, 80, 86, 89, 90, 100, 120};
#endif

EXPORT int nvrtcGetNumSupportedArchs(int *count)
{
    *count = sizeof architectures / sizeof *architectures;
    return SUCCESS;
}

EXPORT int nvrtcGetSupportedArchs(int *all)
{
    memcpy(all, architectures, sizeof architectures);
    return SUCCESS;
}

/* False if the options name an architecture that this version does not know. */
static bool read_target(int option_count, const char *const *options, fake_image *label)
{
    static const char option[] = "--gpu-architecture=";
    *label = (fake_image){FAKE_IMAGE_MAGIC, .toolkit = FAKE_MAJOR, .architecture = architectures[0], .is_ptx = true};
    for (int i = 0; i < option_count; i++)
        if (!strncmp(options[i], option, strlen(option))) {
            label->is_ptx = strstr(options[i], "=compute_") != NULL;
            label->architecture = (int)strtol(strchr(options[i], '_') + 1, NULL, 10);
        }
    for (size_t i = 0; i < sizeof architectures / sizeof *architectures; i++)
        if (architectures[i] == label->architecture)
            return true;
    return false;
}

EXPORT int nvrtcDestroyProgram(program **handle)
{
    program *source = *handle;
    if (!source)
        return INVALID_PROGRAM;
    for (int i = 0; i < source->header_count; i++) {
        free(source->headers[i]);
        free(source->header_names[i]);
    }
    free(source->text);
    free(source->name);
    free(source->log);
    free(source->image);
    free(source);
    *handle = NULL;
    return SUCCESS;
}

EXPORT int nvrtcCreateProgram(program **created, const char *text, const char *name, int header_count,
                              const char *const *headers, const char *const *header_names)
{
    if (!text || header_count < 0 || header_count > MAX_HEADERS)
        return INVALID_INPUT;
    program *source = *created = calloc(1, sizeof *source);
    if (!source)
        return OUT_OF_MEMORY;
    source->header_count = header_count;
    bool copied = (source->text = strdup(text)) && (source->name = strdup(name ? name : "default_program"));
    for (int i = 0; copied && i < header_count; i++)
        copied = (source->headers[i] = strdup(headers[i])) && (source->header_names[i] = strdup(header_names[i]));
    if (!copied)
        nvrtcDestroyProgram(created);
    return copied ? SUCCESS : OUT_OF_MEMORY;
}

static const char *path_in(const char *folder, const char *name, char path[PATH_BYTES])
{
    return snprintf(path, PATH_BYTES, "%s/%s", folder, name) < PATH_BYTES ? path : "";
}

static bool write_file(const char *folder, const char *name, const char *text, const char *ending)
{
    char path[PATH_BYTES];
    FILE *file = fopen(path_in(folder, name, path), "we");
    if (!file)
        return false;
    fputs(text, file);
    fputs(ending, file);
    return fclose(file) == 0;
}

/* The file's content, with `before` zeros in front and one behind. */
static void *read_file(const char *folder, const char *name, size_t before, size_t *bytes)
{
    char path[PATH_BYTES];
    const int file = open(path_in(folder, name, path), O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NULL;
    struct stat status;
    char *content = fstat(file, &status) ? NULL : calloc(1, before + status.st_size + 1);
    if (content && read(file, content + before, status.st_size) == status.st_size) {
        *bytes = status.st_size;
    } else {
        free(content);
        content = NULL;
    }
    close(file);
    return content;
}

static bool run_compiler(const char *folder, int option_count, const char *const *options)
{
    static const char frame_limit[] = "-Werror=frame-larger-than=" TEXT_OF(FAKE_FRAME_BYTES);
    static const char *const fixed[] = {
        FAKE_CXX, "-std=c++17", "-O1", frame_limit, "-pipe", "-shared", "-fPIC", "-fvisibility=hidden",
        "-fno-strict-aliasing", "-fno-exceptions", "-fno-rtti", "-fno-weak", "-fno-math-errno", "-ffp-contract=off",
        "-fno-stack-protector",
        /* The C++ library's <math.h> would take longer to compile than all the rest. */
        "-nostdinc++", "-nostdlib",
        /* A misaligned access raises SIGILL. */
        "-fsanitize=alignment", "-fsanitize-undefined-trap-on-error",
#ifdef __SANITIZE_THREAD__
        /* To the sanitizer a grid is one thread, whose call stack it could not follow from fiber to fiber. */
        "-g", "-fsanitize=thread", "--param=tsan-instrument-func-entry-exit=0",
#endif
        "-I", FAKE_DEVICE_DIR, "-include", "builtins.h", "program.cc", "-o", "program.so", "-lm", "-lc", "-lgcc"};
    const char *argv[sizeof fixed / sizeof *fixed + MAX_OPTIONS + 1] = {0};
    size_t count = sizeof fixed / sizeof *fixed;
    memcpy(argv, fixed, sizeof fixed);
    for (int i = 0; i < option_count; i++)
        if (!strncmp(options[i], "-D", 2))
            argv[count++] = options[i];

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, folder);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "log", O_WRONLY | O_CREAT, 0600);
    pid_t child;
    int status = 1;
    if (!posix_spawn(&child, argv[0], &actions, NULL, (char **)argv, environ))
        waitpid(child, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    return status == 0;
}

static bool compile_in(const char *folder, program *source, int option_count, const char *const *options)
{
    bool written = write_file(folder, "program.cc", source->text, "\n#ifdef FAKE_EPILOGUE\nFAKE_EPILOGUE\n#endif\n");
    for (int i = 0; written && i < source->header_count; i++) {
        char path[PATH_BYTES];
        if (access(path_in(FAKE_DEVICE_DIR, source->header_names[i], path), F_OK) != 0)
            written = write_file(folder, source->header_names[i], source->headers[i], "");
    }
    if (written && run_compiler(folder, option_count, options))
        source->image = read_file(folder, "program.so", sizeof(fake_image), &source->label.bytes);
    if (source->image)
        *source->image = source->label;
    size_t bytes;
    source->log = read_file(folder, "log", 0, &bytes);
    return source->image;
}

#define REAL(name) ((__typeof__(name) *)dlsym(library, #name))
EXPORT int nvrtcCompileProgram(program *source, int option_count, const char *const *options);
EXPORT int nvrtcGetProgramLogSize(program *source, size_t *bytes);
EXPORT int nvrtcGetProgramLog(program *source, char *log);
EXPORT int nvrtcGetPTXSize(program *source, size_t *bytes);
EXPORT int nvrtcGetPTX(program *source, char *ptx);

static int check_real_ptx(void *library, program *real, program *source)
{
    size_t bytes;
    char *ptx = REAL(nvrtcGetPTXSize)(real, &bytes) == SUCCESS ? malloc(bytes) : NULL;
    if (!ptx)
        return OUT_OF_MEMORY;
    const int result = REAL(nvrtcGetPTX)(real, ptx);
    const char *load = result == SUCCESS ? ptx_find_stale_load(ptx) : NULL;
    if (load && asprintf(&source->log, "a non-coherent load of data that can change: %s", load) < 0)
        source->log = NULL;
    free(ptx);
    return load ? COMPILATION : result;
}

static int compile_with_real_nvrtc(program *source, int option_count, const char *const *options)
{
    void *library = dlopen(real_nvrtc_path(), RTLD_NOW);
    if (!library) {
        source->log = strdup(dlerror());
        return COMPILATION;
    }
    program *real = NULL;
    int result = REAL(nvrtcCreateProgram)(&real, source->text, source->name, source->header_count,
                                          (const char **)source->headers, (const char **)source->header_names);
    if (result != SUCCESS)
        return result;
    result = REAL(nvrtcCompileProgram)(real, option_count, options);
    size_t bytes;
    if (result != SUCCESS && REAL(nvrtcGetProgramLogSize)(real, &bytes) == SUCCESS && (source->log = calloc(1, bytes)))
        REAL(nvrtcGetProgramLog)(real, source->log);
    if (result == SUCCESS)
        result = check_real_ptx(library, real, source);
    REAL(nvrtcDestroyProgram)(&real);
    return result;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

EXPORT int nvrtcCompileProgram(program *source, int option_count, const char *const *options)
{
    if (source->log || source->image || option_count > MAX_OPTIONS)
        return INVALID_INPUT;
    if (!read_target(option_count, options, &source->label))
        return INVALID_OPTION;
    const char *keep = getenv("FAKE_NVRTC_KEEP"), *temporary = getenv("TMPDIR");
    char folder[PATH_BYTES];
    path_in(keep ? keep : temporary ? temporary : "/tmp", "fake-nvrtc-XXXXXX", folder);
    if (!mkdtemp(folder)) {
        source->log = strdup("the fake NVRTC cannot make a folder to work in");
        return COMPILATION;
    }
    int result = compile_in(folder, source, option_count, options) ? SUCCESS : COMPILATION;
    if (!keep)
        nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    if (result == SUCCESS && real_nvrtc_path()) {
        free(source->log);
        source->log = NULL;
        result = compile_with_real_nvrtc(source, option_count, options);
    }
    return result;
}

EXPORT int nvrtcGetProgramLogSize(program *source, size_t *bytes)
{
    *bytes = (source->log ? strlen(source->log) : 0) + 1;
    return SUCCESS;
}

EXPORT int nvrtcGetProgramLog(program *source, char *log)
{
    strcpy(log, source->log ? source->log : "");
    return SUCCESS;
}

/* The same image stands for both kinds of code, but is handed over only as the kind that was asked for. */
static size_t hand_over(const program *source, bool as_ptx, char *to)
{
    const size_t bytes = source->image && source->label.is_ptx == as_ptx ? sizeof(fake_image) + source->label.bytes : 0;
    if (to && bytes)
        memcpy(to, source->image, bytes);
    return bytes;
}

EXPORT int nvrtcGetCUBINSize(program *source, size_t *bytes)
{
    *bytes = hand_over(source, false, NULL);
    return SUCCESS;
}

EXPORT int nvrtcGetCUBIN(program *source, char *cubin)
{
    hand_over(source, false, cubin);
    return SUCCESS;
}

EXPORT int nvrtcGetPTXSize(program *source, size_t *bytes)
{
    *bytes = hand_over(source, true, NULL);
    return SUCCESS;
}

EXPORT int nvrtcGetPTX(program *source, char *ptx)
{
    hand_over(source, true, ptx);
    return SUCCESS;
}
