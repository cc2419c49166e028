/* Hotloop: run a plain C function with OpenMP loops on whichever of one core, all cores or the GPU answers first. */
#ifndef HOTLOOP_H
#define HOTLOOP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HL_VERSION "0.1.0"
#define HL_API __attribute__((visibility("default")))

/* Keeps gcc from warning about an array that has not been written yet. */
#if defined(__GNUC__) && __GNUC__ >= 11
#define HL_NOT_READ(position) __attribute__((access(none, position)))
#else
#define HL_NOT_READ(position)
#endif

/* ---- Errors ---- */

#define HL_STATUS_TABLE(X)                                            \
    X(HL_OK, "success")                                               \
    X(HL_ERROR_USAGE, "the library was called wrongly")               \
    X(HL_ERROR_ARGUMENT, "an argument does not fit the function")     \
    X(HL_ERROR_SOURCE, "the source file cannot be used")              \
    X(HL_ERROR_ROUTE, "the route does not apply here")                \
    X(HL_ERROR_CHECK, "the kernel failed a check while it ran")       \
    X(HL_ERROR_BUSY, "the handle is in another call")                 \
    X(HL_ERROR_MEMORY, "out of memory")                               \
    X(HL_ERROR_SYSTEM, "the operating system or the compiler failed") \
    X(HL_ERROR_DEVICE, "the GPU or its driver failed")                \
    X(HL_ERROR_DEADLINE, "the call ran past its deadline")            \
    X(HL_ERROR_NETWORK, "the server did not answer")                  \
    X(HL_ERROR_REFUSED, "the server refused, and nothing has run")    \
    X(HL_ERROR_STREAM, "the call is not the next one of its stream")

#define HL_STATUS_ENUMERATOR(name, text) name,
typedef enum hl_status { HL_STATUS_TABLE(HL_STATUS_ENUMERATOR) } hl_status;

HL_API const char *hl_status_text(hl_status status);

/* The cause of this thread's last failure. */
HL_API const char *hl_last_error(void);

/* ---- Routes ---- */

typedef enum hl_route {
    HL_ROUTE_AUTO,
    HL_ROUTE_SERIAL,
    HL_ROUTE_THREADS,
    HL_ROUTE_RESIDENT,
    HL_ROUTE_LAUNCH,
    HL_ROUTE_PIPELINE,
    HL_ROUTE_PACKED,
    HL_ROUTE_OPENCL,
    HL_ROUTE_GPU_SERIAL,
    HL_ROUTE_COUNT
} hl_route;

HL_API const char *hl_route_name(hl_route route);
HL_API hl_status hl_route_find(const char *name, hl_route *route);

typedef struct hl_device {
    char name[256];
    bool is_gpu;
    bool shares_memory; /* with the host */
} hl_device;

/* The devices that a route can choose from, by their numbers; the list lasts as long as the process. It starts the
 * route's drivers. HL_ERROR_ROUTE says why there are none. */
HL_API hl_status hl_route_devices(hl_route route, const hl_device **devices, size_t *count);

/* The number of the one that the route takes when hl_options.device is `wanted`, which may be NULL. */
HL_API hl_status hl_route_device(hl_route route, const char *wanted, size_t *number);

/* ---- Arguments ---- */

typedef enum hl_type {
    HL_NONE,
    HL_BOOL,
    HL_I8,
    HL_I16,
    HL_I32,
    HL_I64,
    HL_U8,
    HL_U16,
    HL_U32,
    HL_U64,
    HL_F32,
    HL_F64,
    HL_C64,
    HL_C128,
    HL_STRUCT
} hl_type;

HL_API const char *hl_type_name(hl_type type); /* "f32" */
HL_API size_t hl_type_size(hl_type type);      /* 0 for HL_NONE and HL_STRUCT */

#define HL_MAX_RANK 8

/* A number, or elements in C order. Numbers are converted to the parameter's type, and refused if they do not fit.
 * A struct or complex parameter is one element: rank 0, with `data`. An absent array has a rank and no `data`. */
typedef struct hl_arg {
    hl_type type; /* for a number: HL_I64, HL_U64 or HL_F64 */
    int rank;
    void *data;
    union {
        int64_t i64;
        uint64_t u64;
        double f64;
    } number;
    size_t shape[HL_MAX_RANK];
} hl_arg;

HL_API hl_arg hl_int(int64_t value);
HL_API hl_arg hl_uint(uint64_t value);
HL_API hl_arg hl_real(double value);

/* A flat array, which fits a parameter of any rank that needs no more than `count` elements. */
HL_API hl_arg hl_array(hl_type type, const void *data, size_t count) HL_NOT_READ(2);

/* ---- Pinned buffers, which the GPU reads and writes in place. With no GPU they are ordinary memory. ---- */

HL_API hl_status hl_buffer_alloc(size_t bytes, void **data);
HL_API void hl_buffer_free(void *data);

/* Pins the caller's own memory, which must be unregistered before it is freed. */
HL_API hl_status hl_buffer_register(void *data, size_t bytes) HL_NOT_READ(1);
HL_API hl_status hl_buffer_unregister(void *data);

/* ---- Opening ---- */

typedef struct hl_kernel hl_kernel;

/* The fair CPU baseline: the original file under these flags, with `target` directives read as `parallel for`. The
 * `threads` route adds -fopenmp. */
#define HL_BASELINE_FLAGS "-O3 -march=native -fno-math-errno -fopenmp-simd"

typedef enum hl_baseline {
    HL_BASELINE_NONE,
    HL_BASELINE_PLAIN,
    HL_BASELINE_FAST_MATH, /* with -ffast-math */
    HL_BASELINE_TRACED     /* with the clock readings that hl_kernel_team_time needs */
} hl_baseline;

/* Zero is the default for every field, and NULL for the whole. */
typedef struct hl_options {
    const char *function;            /* needed where the file leaves it ambiguous */
    hl_route route;                  /* a forced route that does not apply is HL_ERROR_ROUTE */
    const char *const *preprocessor; /* NULL-terminated: "-DNAME=1", "-UNAME", "-Idir" */
    const char *const *link;         /* NULL-terminated: more .c files, objects, libraries, "-lname", "-Ldir" */
    int threads;                     /* `threads` uses exactly this many, if the machine has them */
    bool no_checks;                  /* leave out subscript and divisor checks */
    bool no_fma;                     /* round every product before adding it */
    bool reference;                  /* run the file as plain cc compiles it, on one thread, to compare with */
    size_t staging_bytes;            /* the most that large arrays take on their way: 256 MiB, and at least 64 KiB */
    size_t local_bytes;              /* the most that a call's local arrays may take, over all threads; 0 is any */
    int max_cores;                   /* the most cores that a call may keep busy */
    bool no_resident;                /* `auto` leaves no kernel on the GPU between calls */
    bool p99;                        /* `auto` compares routes by the 99th percentile, and not the median */
    bool remeasure;                  /* `auto` replaces the plan that it has cached */
    const char *device;              /* a number from hl_route_devices, such as "1", or part of a name in any case */
    hl_baseline baseline;            /* run the file as an optimising cc compiles it, to time against */
    double deadline_seconds;         /* the longest that any one call may take */
    bool recompile;                  /* compile a bundle's source here, and leave its code aside */
} hl_options;

/* `path` is a C file or a bundle. */
HL_API hl_status hl_kernel_open(const char *path, const hl_options *options, hl_kernel **kernel);

/* `name` stands for the file in messages. */
HL_API hl_status hl_kernel_open_source(const char *name, const char *source, const hl_options *options,
                                       hl_kernel **kernel);

/* The clone shares code and weights, and starts with a copy of the state. */
HL_API hl_status hl_kernel_clone(hl_kernel *kernel, hl_kernel **clone);
HL_API void hl_kernel_close(hl_kernel *kernel);

/* ---- Binding, preparing and calling. `args` holds the unbound parameters, in the function's order. ---- */

/* Fixes a parameter, or sets a global. Arrays are copied; one that the function writes becomes state. */
HL_API hl_status hl_kernel_bind(hl_kernel *kernel, const char *name, hl_arg value);

/* Copies out a bound array or a global, as the last call left it. */
HL_API hl_status hl_kernel_read(hl_kernel *kernel, const char *name, hl_arg into);

typedef struct hl_hints {
    const hl_arg *largest; /* like `args`, for the largest call to expect; only numbers and shapes are read */
    double rate_hz;        /* calls a second; 0 is back to back */
    double seconds;        /* after which only the sample is still measured; 0 gives `auto` 2 for other sizes */
    bool one_size;         /* calls will be of the sample's size, so `auto` measures no other */
} hl_hints;

/* Compiles, allocates and picks the route, by timing copies of `args` and of the state. `hints` may be NULL. */
HL_API hl_status hl_kernel_prepare(hl_kernel *kernel, const hl_arg *args, size_t count, const hl_hints *hints);

/* `result` receives the function's value, and may be NULL. An unprepared kernel is prepared from `args`. */
HL_API hl_status hl_kernel_call(hl_kernel *kernel, const hl_arg *args, size_t count, void *result);

/* hl_kernel_call in two halves. The arrays belong to the kernel until hl_kernel_wait returns. */
HL_API hl_status hl_kernel_submit(hl_kernel *kernel, const hl_arg *args, size_t count);
HL_API hl_status hl_kernel_wait(hl_kernel *kernel, void *result);

/* Gives up the cores or multiprocessors that a kernel keeps busy between calls. The next call takes them again. */
HL_API hl_status hl_kernel_rest(hl_kernel *kernel);

/* The typed entry of a prepared kernel. Cast it to `hl_status (*)(hl_kernel *, unbound parameters...)`, with a last
 * parameter `T *result` if the function returns T. It holds, for clones too, until another parameter is bound. */
typedef void (*hl_entry)(void);
HL_API hl_status hl_kernel_entry(hl_kernel *kernel, hl_entry *entry);

/* The same, if the kernel has this signature. For the header that hl_kernel_header writes. */
HL_API hl_status hl_kernel_entry_as(hl_kernel *kernel, const char *signature, hl_entry *entry);

/* ---- Bundles: a kernel's source and bindings, and its code for machines with no compiler ---- */

/* NULL is the default for each field, and for the whole. A kernel that came from a bundle defaults to its targets. */
typedef struct hl_targets {
    const char *const *cpus; /* NULL-terminated names for -march; by default x86-64-v2, -v3 and -v4 */
    const char *const *gpus; /* NULL-terminated: "h100", "sm_90:132" or "native"; by default none */
    const hl_arg *largest;   /* as in hl_hints: the GPU code takes calls up to this, or else up to the sample */
} hl_targets;

/* `args` is a sample call, of which only numbers and shapes are read; NULL keeps that of the kernel's bundle. `*data`
 * is for free(). */
HL_API hl_status hl_kernel_build(hl_kernel *kernel, const hl_arg *args, size_t count, const hl_targets *targets,
                                 void **data, size_t *bytes);

/* A bundle with the state as it is now, and no more code than the kernel was opened with. `*data` is for free(). */
HL_API hl_status hl_kernel_save(hl_kernel *kernel, void **data, size_t *bytes);

/* A C header with the typed entry's prototype. `*text` is for free(). */
HL_API hl_status hl_kernel_header(const hl_kernel *kernel, char **text);

/* A bundle in memory, which is copied. `name` stands for it in messages. */
HL_API hl_status hl_kernel_open_bundle(const char *name, const void *data, size_t bytes, const hl_options *options,
                                       hl_kernel **kernel);

/* Whether the file starts as a bundle of any version does, or can be read and is named *.hotloop. */
HL_API bool hl_is_bundle(const char *path);

/* ---- Looking inside. What these return belongs to the kernel. ---- */

typedef enum hl_direction { HL_UNUSED, HL_IN, HL_OUT, HL_INOUT } hl_direction;

/* One member of a struct. Nested structs are flattened, with names such as "position.x". */
typedef struct hl_field {
    const char *name;
    hl_type type;
    size_t offset, count;
} hl_field;

typedef struct hl_param {
    const char *name;
    hl_type type; /* of an array's elements */
    size_t element_size;
    int rank;               /* 0 for a parameter passed by value, 1 for a bare pointer */
    hl_direction direction; /* HL_OUT: every element is written before it is read */
    bool steers;            /* an integer array that reaches a subscript, a loop bound or a divisor */
    const hl_field *fields;
    size_t field_count;
    bool may_be_written; /* by some call: `direction` speaks of those with no NULL or overlapping arrays */
    bool has_length;     /* an array whose length the signature or a `map` clause declares */
    bool sets_size;      /* a number that some array's size follows from */
} hl_param;

typedef struct hl_function {
    const char *name;
    const hl_param *params;
    size_t param_count;
    const hl_param *globals; /* those that can be set and read by name */
    size_t global_count;
    hl_param result;      /* type HL_NONE for void */
    const char *fallback; /* "file:line: reason" if it runs on the CPU from the original file, or NULL */
    bool has_effects;     /* it may print, or calls unknown code */
} hl_function;

HL_API const hl_function *hl_kernel_function(const hl_kernel *kernel);

/* Completes `args`, which has an entry for every parameter, bound or not. Of the entries of type HL_NONE, a number that
 * a given array's shape determines is filled in, and an array whose size then follows gets its type and shape, but no
 * data. The rest stay HL_NONE. */
HL_API hl_status hl_kernel_infer(const hl_kernel *kernel, hl_arg *args);

/* The same, but refuses arrays that disagree about a number that it fills in, or that are longer than a size which
 * `args` does not give. */
HL_API hl_status hl_kernel_infer_strictly(const hl_kernel *kernel, hl_arg *args);

/* What a parameter or global is bound to, as the last call left it, or HL_NONE. Its `data` may only be read, and only
 * until the kernel is next used. */
HL_API hl_status hl_kernel_binding(hl_kernel *kernel, const char *name, hl_arg *value);

/* The route that the last call took, or else the sample would; HL_ROUTE_AUTO before the kernel is prepared. */
HL_API hl_route hl_kernel_route(const hl_kernel *kernel);

/* What hl_kernel_prepare found out about one route, at the sample's size. */
typedef struct hl_route_report {
    const char *declined; /* why it does not apply, or NULL */
    const char *shape;    /* such as "128 blocks of 256 threads", or NULL if it was not prepared */
    double measured_us;   /* the median, or the p99 if the options say so; 0 if it was not timed */
} hl_route_report;

HL_API hl_route_report hl_kernel_route_report(const hl_kernel *kernel, hl_route route);

/* Calls whose unbound arrays come to no more than `up_to_bytes`, and that no earlier band takes, take `route`. */
typedef struct hl_band {
    uint64_t up_to_bytes; /* UINT64_MAX in the last band */
    hl_route route;
    bool measured; /* at some size in the band, and not only predicted */
} hl_band;

typedef struct hl_plan {
    const hl_band *bands; /* at least one, once the kernel is prepared */
    size_t band_count;
    bool cached;           /* its times are from an earlier run */
    const char *set_aside; /* why it was made without this machine's own profile, or NULL */
} hl_plan;

HL_API hl_plan hl_kernel_plan(const hl_kernel *kernel);

/* The bytes of arguments and results that crossed the link in the last call. Zeros on a CPU route. */
typedef struct hl_traffic {
    uint64_t to_gpu, from_gpu;
    uint64_t staging_bytes; /* of host and GPU memory, which the kernel holds for large arrays on their way */
} hl_traffic;

HL_API hl_traffic hl_kernel_traffic(const hl_kernel *kernel);

/* The last call's outermost parallel regions. Zeros unless it ran HL_BASELINE_TRACED on `threads`, built by gcc. */
typedef struct hl_team_time {
    uint64_t regions;
    double inside_us;           /* from each fork to its join */
    double busiest_us, mean_us; /* of the threads' time in them, less their waits at barriers */
} hl_team_time;

HL_API hl_team_time hl_kernel_team_time(const hl_kernel *kernel);

typedef struct hl_loop_report {
    const char *file;
    int line;
    int depth;          /* loops around it, those of its callers included */
    const char *runs;   /* "parallel", "simd", "parallel simd" or "serial" */
    const char *checks; /* "proved", "hoisted", "inline", "off", or "none" where there is nothing to check */
    const char *limit;  /* what holds it back, or NULL */
    const char *fix;    /* the change to the source that would help, or NULL */
} hl_loop_report;

/* Every loop that a prepared kernel reaches, in the order that it reaches them. */
HL_API const hl_loop_report *hl_kernel_loops(const hl_kernel *kernel, size_t *count);

/* ---- Machine profiles ---- */

typedef struct hl_host {
    char cpu[256];
    int cores; /* that this process may use */
} hl_host;

HL_API hl_host hl_host_describe(void);

typedef struct hl_profile hl_profile;

/* Measures this machine, which should be otherwise idle, in under 20 seconds. */
HL_API hl_status hl_profile_probe(hl_profile **profile);

/* Makes it this machine's own profile, which `auto` then plans with. */
HL_API hl_status hl_profile_save(const hl_profile *profile);

/* `name` is a file, or "h100" for the recording that the library holds. NULL is this machine's own profile, which is
 * refused if the hardware or the driver has changed since. */
HL_API hl_status hl_profile_open(const char *name, hl_profile **profile);
HL_API void hl_profile_close(hl_profile *profile);

/* The text of its file, which belongs to the profile. */
HL_API const char *hl_profile_json(const hl_profile *profile);

/* ---- Predictions, from a profile alone. HL_ERROR_ROUTE says why there is none. ---- */

typedef struct hl_prediction {
    double total_us; /* the sum of the next four */
    double call_us, data_us, parallel_us, serial_us;
    bool rough; /* some loop's length depends on the data */
} hl_prediction;

/* For the call that the kernel was prepared with, at the rate that it was given. */
HL_API hl_status hl_kernel_predict(hl_kernel *kernel, const hl_profile *profile, hl_route route,
                                   hl_prediction *prediction);

/* Where the longest range of sizes starts in which a GPU route beats every CPU route. */
typedef struct hl_break_even {
    hl_route route;     /* HL_ROUTE_AUTO if none ever does */
    const char *number; /* the parameter that gives the size, or NULL if the size is fixed */
    uint64_t value;     /* of that parameter */
    uint64_t bytes;     /* of the unbound arrays */
} hl_break_even;

HL_API hl_status hl_kernel_break_even(hl_kernel *kernel, const hl_profile *profile, hl_break_even *point);

/* The same for a loop over items, each a float in and a float out, with this much work between. */
HL_API hl_status hl_profile_break_even(const hl_profile *profile, int multiply_adds, hl_break_even *point);

/* ---- Calling a kernel that `hotloop serve` holds. A client is one stream of calls, for one thread at a time. ---- */

typedef struct hl_client hl_client;

/* Zero is the default for every field, and NULL for the whole. */
typedef struct hl_client_options {
    const char *token;
    double timeout_seconds;  /* for connecting, sending, and the reply to hl_client_call: 30 */
    double deadline_seconds; /* the server refuses a request that it cannot start within this time */
    bool no_spin;            /* sleep until a reply comes, and do not poll for it first */
} hl_client_options;

typedef struct hl_reply {
    uint64_t id; /* of the request, or 0 if none was answered */
    hl_route route;
    double server_us;      /* from the request's arrival to the reply's leaving */
    const hl_arg *outputs; /* the written arrays in order, then any returned value; until the client is next used */
    size_t output_count;
} hl_reply;

/* `address` is "tcp://HOST:PORT", "udp://HOST:PORT" or "unix:PATH". `function` may be NULL if the server has one. */
HL_API hl_status hl_client_open(const char *address, const char *function, const hl_client_options *options,
                                hl_client **client);
HL_API void hl_client_close(hl_client *client);

/* As hl_kernel_call, but an argument of type HL_NONE is left for the server to work out. `reply` may be NULL. After
 * HL_ERROR_NETWORK the next call connects again, and starts a new stream. */
HL_API hl_status hl_client_call(hl_client *client, const hl_arg *args, size_t count, void *result, hl_reply *reply);

/* The same in two halves, with many requests on their way. Results are left in the reply, and the status is that of
 * the request `reply->id`. If nothing comes in time, that id is 0 and the status HL_OK. */
HL_API hl_status hl_client_send(hl_client *client, const hl_arg *args, size_t count, uint64_t *id);
HL_API hl_status hl_client_receive(hl_client *client, double wait_seconds, hl_reply *reply);

/* To wait on with poll() once hl_client_receive has nothing more; -1 while there is no connection. */
HL_API int hl_client_socket(const hl_client *client);

#ifdef __cplusplus
}
#endif
#endif
