/* Decides whether a call goes to our library or the vendor's: by the rules of src/program/rules.rs and, where they say
 * so, by timing the first calls both ways. Each process decides for itself. */

enum way { PASS, SERVE, COMPARE };

/* A rule with this vendor holds for every signature of its shape, and for the sizes near it. */
enum { ANY_VENDOR = 0 };

/* Rules are sorted by the words of their shapes. The first that matches a call counts. */
struct rule {
    struct signature signature;
    uint64_t way;
};

/* The route of a signature whose shape has a rule, or else of a bucket. */
struct route {
    _Atomic uint64_t hash;
    _Atomic int way;
    /* While the way is COMPARE: the trials that have begun, and those whose times are known. */
    _Atomic unsigned trials, results;
    /* The trials that were granted beyond the first ones. */
    _Atomic unsigned more_trials;
    /* The calls since the last trial began. */
    _Atomic unsigned waits;
    /* A bit for each GPU on which our library has made this call, and so can be captured in a graph. */
    _Atomic uint64_t warm_devices;
    /* For PASS and for SERVE, the least nanoseconds: of a call, and for each multiplication. */
    _Atomic float best_device[2], best_host[2], best_rate[2];
};

static const struct rule *rules;
static size_t rule_count;
static struct route *routes;
static char *library_path;
/* Whether any call of a platform could be served. */
static int may_serve[PLATFORMS];

/* Until this has run, and if it fails, every call is passed on. */
__attribute__((constructor)) static void set_up_routes(void) {
    size_t bytes = 0;
    const char *library = getenv("TENSILE_PRELOAD_LIBRARY");
    rules = map_file("TENSILE_PRELOAD_RULES", 0, &bytes);
    if (!rules || !library) return;
    rule_count = bytes / sizeof *rules;
    library_path = strdup(library);
    routes = mmap(NULL, SLOTS * sizeof *routes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (routes == MAP_FAILED) return;
    for (const struct rule *rule = rules; rule < rules + rule_count; rule++) {
        if (rule->way != PASS) may_serve[rule->signature.shape.kind.platform % PLATFORMS] = 1;
    }
}

static int is_before(const struct shape *one, const struct shape *other) {
    const uint64_t *these = (const uint64_t *)one;
    const uint64_t *those = (const uint64_t *)other;
    for (size_t i = 0; i < sizeof *one / sizeof *these; i++) {
        if (these[i] != those[i]) return these[i] < those[i];
    }
    return 0;
}

static int is_rule_for(const struct rule *rule, const struct shape *shape) {
    return rule < rules + rule_count && memcmp(&rule->signature.shape, shape, sizeof *shape) == 0;
}

/* Null if the shape has none. */
static const struct rule *first_rule_for(const struct shape *shape) {
    size_t low = 0;
    for (size_t high = rule_count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (is_before(&rules[middle].signature.shape, shape)) low = middle + 1;
        else high = middle;
    }
    return is_rule_for(&rules[low], shape) ? &rules[low] : NULL;
}

/* The first rule of the nearest shape of the same kind, unless some extent is over twice or under half of its own. */
static const struct rule *nearest_rule(const struct shape *shape) {
    const double max_ratio = 2;
    const struct rule *nearest = NULL;
    double least_distance = 0;
    for (const struct rule *rule = rules; rule < rules + rule_count; rule++) {
        const struct shape *other = &rule->signature.shape;
        int is_near = memcmp(&other->kind, &shape->kind, sizeof shape->kind) == 0;
        double distance = 1;
        for (int i = 0; is_near && i < EXTENTS; i++) {
            const double ratio = (double)other->extents[i] / (double)shape->extents[i];
            distance *= ratio > 1 ? ratio : 1 / ratio;
            is_near = ratio <= max_ratio && ratio * max_ratio >= 1;
        }
        if (is_near && (!nearest || distance < least_distance)) {
            nearest = rule;
            least_distance = distance;
        }
    }
    return nearest;
}

/* Goes through the rules that have the shape of `first`. */
static enum way way_by_rules(const struct rule *first, const struct signature *signature) {
    for (const struct rule *rule = first; first && is_rule_for(rule, &first->signature.shape); rule++) {
        if (rule->signature.vendor == ANY_VENDOR || memcmp(&rule->signature, signature, sizeof *signature) == 0) {
            return (enum way)rule->way;
        }
    }
    return PASS;
}

/* Null if the table is full. */
static struct route *find_route(const struct signature *signature, uint64_t hash) {
    const struct rule *listed = first_rule_for(&signature->shape);
    int is_new;
    struct route *route = slot_in(routes, sizeof *route, listed ? hash : bucket_of(signature), &is_new);
    if (route && is_new) route->way = way_by_rules(listed ? listed : nearest_rule(&signature->shape), signature);
    return route;
}

/* Null for a call that is passed on. Each word of `recent` is a signature's hash, with its route's slot in the low bits. */
static struct route *route_of(const struct signature *signature) {
    static _Atomic uint64_t recent[SLOTS];
    if (!may_serve[signature->shape.kind.platform]) return NULL;
    const uint64_t hash = hash_of(signature);
    const uint64_t known = atomic_load_explicit(&recent[hash % SLOTS], memory_order_relaxed);
    const int is_known = known / SLOTS == hash / SLOTS;
    struct route *route = is_known ? &routes[known % SLOTS] : find_route(signature, hash);
    if (!route) return NULL;
    if (!is_known) recent[hash % SLOTS] = hash / SLOTS * SLOTS + (uint64_t)(route - routes);
    return atomic_load_explicit(&route->way, memory_order_relaxed) == PASS ? NULL : route;
}

/* Two calls go to the vendor, two to us, and then the same again. */
enum { TRIALS = 8, MAX_TRIALS = 48 };

static unsigned granted_trials(const struct route *route) { return TRIALS + route->more_trials; }

/* The way of the next trial, or COMPARE if all have begun. */
static enum way begin_trial(struct route *route) {
    unsigned earlier = route->trials;
    do {
        if (earlier >= granted_trials(route)) return COMPARE;
    } while (!atomic_compare_exchange_weak(&route->trials, &earlier, earlier + 1));
    return earlier / 2 % 2 ? SERVE : PASS;
}

/* The times of a stream that the program no longer uses may never come. */
static enum way way_after_waiting(struct route *route) {
    enum { MAX_WAITS = 4096 };
    int undecided = COMPARE;
    if (route->trials >= granted_trials(route) && ++route->waits > MAX_WAITS) atomic_compare_exchange_strong(&route->way, &undecided, PASS);
    return route->way;
}

static void keep_least(_Atomic float *least, float value) {
    if (*least == 0 || value < *least) *least = value;
}

/* The sizes of a bucket differ, and their time may or may not grow with them. So we must be faster by the margin both
 * for a call and for each multiplication. As in src/program/comparison.rs, we must not take the host longer. */
static void end_trial(struct route *route, const struct shape *shape, int was_served, struct times times) {
    const float margin = shape->kind.platform == CPU ? 1.10f : 1.05f;
    const float hopeless_ratio = 1.5f;
    keep_least(&route->best_device[was_served], times.device + 1);
    keep_least(&route->best_host[was_served], times.host + 1);
    keep_least(&route->best_rate[was_served], (times.device + 1) / (float)multiplications(shape));
    const unsigned results = ++route->results;
    const float ours = route->best_rate[SERVE];
    const float vendors = route->best_rate[PASS];
    const int is_faster = ours > 0 && ours * margin < vendors && route->best_device[SERVE] * margin < route->best_device[PASS];
    const int wins = is_faster && route->best_host[SERVE] <= route->best_host[PASS];
    const int is_hopeless = results == TRIALS / 2 && vendors > 0 && ours > hopeless_ratio * vendors;
    if (results != granted_trials(route) && !is_hopeless) return;
    /* A product in pieces spares the host only once its addresses have come twice, and a program may use several in turn. */
    if (is_faster && !wins && results < MAX_TRIALS) {
        route->waits = 0;
        route->more_trials += TRIALS;
        return;
    }
    int undecided = COMPARE;
    atomic_compare_exchange_strong(&route->way, &undecided, wins ? SERVE : PASS);
}
