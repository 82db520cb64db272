/* The path of one call, which all entry points share: describe it, count it, time it, and serve it or pass it on. */

/* An entry point describes its call in two steps, so that one which is passed on costs little. The first fills in what
 * the signature needs. `confirm` reads the rest, and runs only for a call that is counted or may be served. */
struct call {
    const struct target *target;
    /* `trans_a` and `trans_b` are 0 for a bad argument. */
    tensile_gemm_call gemm;
    /* A hash of the vendor's settings that change its speed, such as whether TF32 is allowed. */
    uint64_t mode;
    /* Returns whether our kernels would compute the same. It may be null. */
    int (*confirm)(struct call *);
    /* The vendor's handle or descriptors, for `confirm`. */
    void *handle;
    const void *layouts[MATRICES];
    /* alpha and beta, if the program gives them in half precision. */
    float widened[2];

    int is_entered, is_supported, is_first;
    struct counter *counter;
    struct route *route;
    struct timing timing;
    struct sample *sample;
    uint64_t start, sample_weight;
};

/* Netlib's CBLAS calls the Fortran routine, and cuBLAS calls cuBLASLt. That is still the same product. */
static __thread int nesting __attribute__((tls_model("initial-exec")));

static int (*our_gemm)(const tensile_gemm_call *);
static int is_library_for_cpu;

/* Privately, so that the library's own BLAS names replace nothing. */
static void load_our_library(void) {
    void *library = dlopen(library_path, RTLD_NOW | RTLD_LOCAL);
    if (library) *(void **)&our_gemm = dlsym(library, "tensile_gemm_ex");
    is_library_for_cpu = our_gemm && dlsym(library, "cblas_sgemm");
    /* The program must not find the error of that search. */
    if (our_gemm) return (void)dlerror();
    fprintf(stderr, "tensile: all calls are passed on, because the tuned library does not load: %s\n", dlerror());
}

/* A process that never has a call served never loads it. A folder may have logic for other devices than its library's. */
static int has_our_library(enum platform platform) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_our_library);
    return our_gemm && is_library_for_cpu == (platform == CPU);
}

static int is_complex(tensile_type type) { return type == TENSILE_C || type == TENSILE_Z; }

static int is_zero(tensile_type type, const void *scalar) {
    const int last = is_complex(type);
    if (type == TENSILE_D || type == TENSILE_Z) return ((const double *)scalar)[0] == 0 && ((const double *)scalar)[last] == 0;
    return ((const float *)scalar)[0] == 0 && ((const float *)scalar)[last] == 0;
}

/* `operation` counts from the vendor's value for no transpose. */
static char letter_of(int64_t operation) { return operation >= 0 && operation <= 2 ? "NTC"[operation] : 0; }

static uint64_t layout_of(tensile_type type, char letter) {
    return letter == 'N' ? 0 : letter == 'C' && is_complex(type) ? 2 : 1;
}

/* Bad arguments are the vendor's to report, and an empty product is not worth counting. */
static int is_real_work(const tensile_gemm_call *gemm) {
    if (!gemm->trans_a || !gemm->trans_b || gemm->m <= 0 || gemm->n <= 0 || gemm->k <= 0 || gemm->batch <= 0) return 0;
    if (!gemm->alpha || !gemm->beta || !gemm->a || !gemm->b || !gemm->d || is_zero(gemm->type, gemm->alpha)) return 0;
    if (gemm->batch > 1 && (gemm->stride_a | gemm->stride_b | gemm->stride_c | gemm->stride_d) < 0) return 0;
    return gemm->lda >= (gemm->trans_a == 'N' ? gemm->m : gemm->k) && gemm->ldc >= gemm->m &&
           gemm->ldb >= (gemm->trans_b == 'N' ? gemm->k : gemm->n) && gemm->ldd >= gemm->m;
}

static struct signature signature_of(const struct call *call, const struct device *device) {
    enum { VECTOR_BYTES = 16 };
    const tensile_gemm_call *gemm = &call->gemm;
    const int reads_c = !is_zero(gemm->type, gemm->beta);
    const int64_t is_batched = gemm->batch > 1;
    uint64_t vendor = call->target->vendor;
    if (device) {
        const uintptr_t addresses = (uintptr_t)gemm->a | (uintptr_t)gemm->b | (uintptr_t)gemm->d | VECTOR_BYTES;
        vendor = mix(mix(vendor ^ device->model, call->mode), addresses & -addresses);
    }
    return (struct signature){
        .shape.kind = {call->target->platform, gemm->type, layout_of(gemm->type, gemm->trans_a),
                       layout_of(gemm->type, gemm->trans_b), gemm->bias != NULL, gemm->activation},
        .shape.extents = {gemm->m, gemm->n, gemm->k, gemm->batch},
        .vendor = vendor | 1,
        .reads_c = reads_c,
        .leading = {gemm->lda, gemm->ldb, reads_c ? gemm->ldc : gemm->ldd, gemm->ldd},
        .strides = {is_batched * gemm->stride_a, is_batched * gemm->stride_b,
                    is_batched * (reads_c ? gemm->stride_c : gemm->stride_d), is_batched * gemm->stride_d},
    };
}

/* Returns whether the call needs describing at all. */
static int enter(struct call *call, const struct target *target) {
    call->is_entered = !nesting++ && (counters || may_serve[target->platform]) && !target->is_called_by_vendor;
    if (!call->is_entered) return 0;
    call->target = target;
    call->mode = 0;
    call->confirm = NULL;
    call->is_supported = 0;
    return 1;
}

static enum way begin_on_cpu(struct call *call, enum way way, uint64_t earlier) {
    if (way == COMPARE && (way = begin_trial(call->route)) != COMPARE) call->timing.trial = call->route;
    if (call->counter) call->sample_weight = cpu_sample_weight(call->counter, earlier);
    return way;
}

/* A call that is captured in a graph cannot be timed, and our library must have made it once before. */
static enum way begin_on_gpu(struct call *call, enum way way, uint64_t earlier, const struct device *device) {
    const struct driver *driver = &drivers[call->target->platform];
    void *stream = call->gemm.stream;
    struct route *route = call->route;
    collect_if_due(driver, stream, way == COMPARE);
    if (way == COMPARE) way = way_after_waiting(route);
    const int needs_trial = way == COMPARE && route->trials < granted_trials(route);
    const int needs_sample = call->counter && is_gpu_sample_due(earlier);
    if (needs_trial || needs_sample) call->sample = begin_sample(driver, stream, needs_trial || is_choosing);
    if (call->sample && needs_sample) call->timing.counter = call->counter;
    if (call->sample && needs_trial && (way = begin_trial(route)) != COMPARE) call->timing.trial = route;
    const uint64_t device_bit = 1ull << device->ordinal;
    if (way != SERVE || route->warm_devices & device_bit) return way;
    if (is_capturing(driver, stream)) return PASS;
    route->warm_devices |= device_bit;
    return SERVE;
}

/* Serves a described call if that is its route, and returns whether it did. */
static int offer(struct call *call) {
    const struct target *target = call->target;
    if (!is_real_work(&call->gemm)) return 0;
    const struct device *device = target->platform == CPU ? NULL : current_device(target);
    if (!device && target->platform != CPU) return 0;
    const struct signature signature = signature_of(call, device);
    call->route = route_of(&signature);
    if ((!call->route && !counters) || (call->confirm && !call->confirm(call))) return 0;

    call->is_supported = 1;
    call->counter = counters ? counter_of(&signature, device ? device->pci_address : NULL) : NULL;
    call->timing = (struct timing){.shape = signature.shape};
    call->sample = NULL;
    call->sample_weight = 0;
    const uint64_t earlier = call->counter ? call->counter->calls++ : 0;
    call->is_first = earlier == 0;
    enum way way = call->route && has_our_library(target->platform) ? call->route->way : PASS;
    way = device ? begin_on_gpu(call, way, earlier, device) : begin_on_cpu(call, way, earlier);
    if (call->sample || call->sample_weight || call->timing.trial) call->start = now();
    if (way != SERVE) return 0;

    call->gemm.struct_size = sizeof call->gemm;
    call->timing.was_served = our_gemm(&call->gemm) == TENSILE_SUCCESS;
    if (call->timing.was_served) return 1;
    if (device) clear_error(&drivers[target->platform], 0);
    call->route->way = PASS;
    return 0;
}

static void leave_supported(struct call *call, int status) {
    /* A first call that is slower than this has loaded code, which says nothing about the later ones. */
    enum { LOADING_NANOSECONDS = 1000000 };
    struct timing *timing = &call->timing;
    if (status && call->counter) call->counter->calls--;
    if (status && timing->trial) timing->trial->way = PASS;
    if (timing->was_served && call->counter) call->counter->served++;
    if (!call->sample && !call->sample_weight && !timing->trial) return;
    const uint64_t nanoseconds = now() - call->start;
    if (call->sample) {
        if (status || (call->is_first && nanoseconds > LOADING_NANOSECONDS)) timing->counter = NULL;
        end_sample(call->sample, timing, (float)nanoseconds);
        return;
    }
    if (call->sample_weight) call->counter->nanoseconds += call->sample_weight * nanoseconds;
    deliver(timing, (struct times){(float)nanoseconds, (float)nanoseconds});
}

/* Returns `status`, which is the vendor's or else 0. */
static int leave(struct call *call, int status) {
    nesting--;
    if (!call->is_entered) return status;
    if (call->is_supported) leave_supported(call, status);
    else if (counters && !status && call->target->platform != CPU) counters->unsupported_calls++;
    return status;
}

/* The body of an entry point that returns a status. `describe` fills in `call`, and is false for one that we never serve. */
#define ROUTE(name, api, describe, ...)                                       \
    FIND_VENDOR(name, api);                                                   \
    struct call call;                                                         \
    const int is_served = enter(&call, target) && (describe) && offer(&call); \
    return leave(&call, is_served ? 0 : vendors(__VA_ARGS__))
