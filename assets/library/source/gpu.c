/* Runs kernels on a GPU. Each context loads a code object when a call first needs it. */
#include "catalogue.h"
#include "convert.h"
#include "driver.h"

/* Values from cuda.h and hip_runtime_api.h. */
enum {
    ATTRIBUTE_UNITS = TENSILE_CUDA ? 16 : 63,
    HIP_ATTRIBUTE_MAJOR_VERSION = 23,
    POINTER_DEVICE_ORDINAL = 9,
    MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    CAPTURE_MODE_RELAXED = 2,
    INVALID_IMAGE = 200,
    NO_BINARY_FOR_GPU = 209,
    INVALID_KERNEL_FILE = 218,
    /* What ROCm 6.0 and older answer for another GPU's code. */
    SHARED_OBJECT_INIT_FAILED = 303,
};

/* Assumed when kernels are named on a machine without the device. */
enum { TYPICAL_UNITS = 64 };

/* The most work-groups in one launch of the converting kernel. HIP counts a grid's threads in 32 bits. */
enum { MOST_GROUPS = 1 << 23 };

typedef struct {
    atomic_int is_loaded;
    tensile_functions functions;
} module;

typedef struct context {
    struct context *next;
    tensile_id id;
    tensile_driver driver;
    tensile_workspace *workspaces;
    module modules[];
} context;

tensile_calls tensile_call;
static void *driver_library;
static context *_Atomic contexts;
static thread_mutex loading = MUTEX_INITIALIZER;

/* With `root` and `folder` empty, this searches the loader's path. */
static void *open_in(const char *root, const char *folder, void *(*open)(const char *)) {
    static const char *const CUDA[] = {CUDA_DRIVER_NAMES, NULL};
    static const char *const HIP[] = {HIP_RUNTIME_NAMES, NULL};
    for (const char *const *name = TENSILE_CUDA ? CUDA : HIP; *name; name++) {
        char path[1024];
        snprintf(path, sizeof path, "%s%s%s", root, folder, *name);
        void *library = open(path);
        if (is_usable_runtime(library)) return library;
    }
    return NULL;
}

/* The copy that the program has loaded comes first, since its streams mean nothing to another. An installed ROCm comes
 * before the loader's path, where a distribution may have an older one. */
static void *open_driver(void) {
    const char *roots[] = {getenv("ROCM_PATH"), getenv("HIP_PATH"), USUAL_ROCM_ROOT};
    void *library = open_in("", "", loaded_library);
    for (size_t root = 0; !TENSILE_CUDA && !library && root < sizeof roots / sizeof *roots; root++)
        if (roots[root] && *roots[root]) library = open_in(roots[root], ROCM_LIBRARY_FOLDER, open_library);
    return library ? library : open_in("", "", open_library);
}

static void load_driver(void) {
    void *library = open_driver();
    if (!library) return;
#define DRIVER_LOOKUP(field, cuda, hip, need, ...)                                     \
    *(void **)&tensile_call.field = library_symbol(library, TENSILE_CUDA ? cuda : hip); \
    if (need == NEEDED && !tensile_call.field) return;
    DRIVER_CALLS(DRIVER_LOOKUP)
    stay_loaded();
    driver_library = library;
}

int tensile_relax_capture(void) {
    int mode = CAPTURE_MODE_RELAXED;
    if (tensile_call.exchange_capture_mode) tensile_call.exchange_capture_mode(&mode);
    return mode;
}

void tensile_restore_capture(int mode) {
    if (tensile_call.exchange_capture_mode) tensile_call.exchange_capture_mode(&mode);
}

/* A thread that has made no CUDA call yet gets the primary context of the device that holds `data`, as CUDA's runtime
 * would give it. Contexts are known by their id, because a handle may be reused after a reset. */
static int identify_context(const void *data, tensile_id *id) {
    int device = 0;
    if (!TENSILE_CUDA) {
        int status = tensile_call.get_device(&device);
        *id = (tensile_id)device;
        return status;
    }
    void *handle = NULL;
    if (tensile_call.get_context(&handle)) return 1;
    if (!handle && (!data || tensile_call.get_pointer_attribute(&device, POINTER_DEVICE_ORDINAL, data) ||
                    tensile_call.retain_context(&handle, device) || tensile_call.set_context(handle)))
        return 1;
    *id = (uintptr_t)handle;
    return tensile_call.get_context_id ? tensile_call.get_context_id(handle, id) : 0;
}

static context *find_context(tensile_id id) {
    context *known = atomic_load(&contexts);
    while (known && known->id != id) known = known->next;
    return known;
}

static context *add_context(tensile_id id) {
    int device, units, major;
    if (tensile_call.get_device(&device) || tensile_call.get_attribute(&units, ATTRIBUTE_UNITS, device)) return NULL;
    if (!TENSILE_CUDA) {
        if (tensile_call.get_attribute(&major, HIP_ATTRIBUTE_MAJOR_VERSION, device)) return NULL;
        units = tensile_hip_units(units, major);
    }
    context *added = calloc(1, sizeof(context) + (size_t)tensile_code_count * sizeof(module));
    if (!added) return NULL;
    added->id = id;
    added->driver = (tensile_driver){.launch = tensile_call.launch, .units = units > 0 ? units : 1};
    if (TENSILE_CUDA) {
        *(void **)&added->driver.launch_extended = library_symbol(driver_library, "cuLaunchKernelEx");
        *(void **)&added->driver.encode_tensor_map = library_symbol(driver_library, "cuTensorMapEncodeTiled");
    }
    added->next = atomic_load(&contexts);
    atomic_store(&contexts, added);
    return added;
}

static context *current_context(const void *data) {
    static thread_once once = ONCE_INITIALIZER;
    run_once(&once, load_driver);
    tensile_id id;
    if (!driver_library || identify_context(data, &id)) return NULL;
    context *found = find_context(id);
    if (found) return found;
    lock_mutex(&loading);
    found = find_context(id);
    if (!found) found = add_context(id);
    unlock_mutex(&loading);
    return found;
}

int tensile_present_units(void) {
    context *current = current_context(NULL);
    return current ? current->driver.units : TYPICAL_UNITS;
}

static int load_module(int code, tensile_functions *functions) {
    void *handle;
    int status = tensile_call.load_module(&handle, tensile_codes[code].image), lds = tensile_codes[code].dynamic_lds_bytes;
    if (!status) status = tensile_call.get_function(&functions->main, handle, "tensile_main");
    if (status || code == tensile_code_count - 1) return status;
    status = tensile_call.get_function(&functions->reduce, handle, "tensile_reduce");
    if (status || !TENSILE_CUDA || lds == 0) return status;
    return tensile_call.set_function_attribute(functions->main, MAX_DYNAMIC_SHARED_SIZE_BYTES, lds);
}

static int ensure_loaded(context *current, int code) {
    module *wanted = &current->modules[code];
    if (atomic_load(&wanted->is_loaded)) return 0;
    lock_mutex(&loading);
    int mode = tensile_relax_capture();
    int status = atomic_load(&wanted->is_loaded) ? 0 : load_module(code, &wanted->functions);
    atomic_store(&wanted->is_loaded, status == 0);
    tensile_restore_capture(mode);
    unlock_mutex(&loading);
    return status;
}

static int translate(int status) {
    if (status == DRIVER_OUT_OF_MEMORY) return TENSILE_OUT_OF_MEMORY;
    if (status == INVALID_IMAGE || status == NO_BINARY_FOR_GPU) return TENSILE_WRONG_DEVICE;
    if (!TENSILE_CUDA && (status == INVALID_KERNEL_FILE || status == SHARED_OBJECT_INIT_FAILED)) return TENSILE_WRONG_DEVICE;
    return status ? TENSILE_DRIVER_FAILED : 0;
}

int tensile_start(const tensile_kernel *kernel, tensile_args *args, void *stream) {
    context *current = current_context(args->d);
    if (!current) return TENSILE_NO_DEVICE;
    int status = ensure_loaded(current, kernel->code);
    size_t bytes = tensile_workspace_bytes(&current->driver, &kernel->launch, args);
    tensile_workspace *workspace = NULL;
    if (!status && bytes) status = tensile_take_workspace(&current->workspaces, bytes, stream, &workspace, &args->workspace);
    if (status) return translate(status);
    const tensile_functions *functions = &current->modules[kernel->code].functions;
    tensile_replays **replays = workspace && tensile_is_in_pieces(&kernel->launch, args) ? tensile_replays_in(workspace) : NULL;
    status = replays ? tensile_enqueue_or_replay(replays, &current->driver, &kernel->launch, functions, args, stream)
                     : tensile_enqueue(&current->driver, &kernel->launch, functions, args, stream);
    int returned = workspace ? tensile_return_workspace(workspace, stream) : 0;
    return translate(status ? status : returned);
}

static tensile_index least(tensile_index a, tensile_index b) { return a < b ? a : b; }

int tensile_start_converting(conversion how, const tensile_args *args, void *stream) {
    context *current = current_context(args->d);
    if (!current) return TENSILE_NO_DEVICE;
    int code = tensile_code_count - 1, status = ensure_loaded(current, code);
    tensile_args p = *args;
    tensile_index rows = ((p.m << complex_shift(how)) - 1) / CONVERT_TILE + 1, columns = (p.n - 1) / CONVERT_TILE + 1;
    tensile_index height = least(rows, MOST_GROUPS), width = least(columns, MOST_GROUPS / height);
    tensile_index batches = MOST_GROUPS / (height * width);
    corner first;
    void *parameters[] = {&p, &how, &first};
    for (first.batch = 0; first.batch < p.batch; first.batch += batches)
        for (first.column = 0; first.column < columns; first.column += width)
            for (first.row = 0; first.row < rows && !status; first.row += height) {
                p.tiles_m = (int)least(height, rows - first.row);
                p.tiles_n = (int)least(width, columns - first.column);
                unsigned groups = (unsigned)(p.tiles_m * p.tiles_n * least(batches, p.batch - first.batch));
                status = tensile_call.launch(current->modules[code].functions.main, groups, 1, 1, CONVERT_THREADS, 1, 1, 0,
                                             stream, parameters, NULL);
            }
    return translate(status);
}
