/* Chooses a kernel. A tuned size gets its winner. For any other, the model of model.c predicts each kernel's time, and
 * is corrected by what the nearest tuned sizes showed. */
#include "catalogue.h"
#include "launch.h"

enum { NEIGHBOURS = 24, CACHE_SETS = 4096, CACHE_WAYS = 4 };

/* A prior is averaged in with the neighbours' errors, whose weights add up to 1. It keeps a few measurements from moving
 * the model far, and penalises a kernel that no neighbour measured. Errors are in log2 of time. */
static const float PRIOR_WEIGHT = TENSILE_CPU ? 1.5f : 0.6f;
static const float PRIOR_ERROR = TENSILE_CPU ? 0.05f : 0.25f;

/* If only the winners are known, a kernel that won no neighbour gets this penalty. Winning HALVING_SHARE of the
 * neighbours halves it. */
static const float LOSER_PENALTY = 0.5f;
static const float HALVING_SHARE = 0.1f;

typedef struct {
    int position;
    float value;
} ranked;

/* Accurate to 0.005. It saves linking libm. */
static float log2_of(float x) {
    int bits;
    memcpy(&bits, &x, sizeof bits);
    float fraction = (float)(bits & 0x7fffff) / 0x800000;
    return (float)((bits >> 23) - 127) + fraction + 0.346f * fraction * (1 - fraction);
}

/* log2 of the microseconds that a kernel should take. */
static float predict(const tensile_kernel *kernel, const tensile_args *args, int units) {
    float terms[TENSILE_TERMS];
    float total = 0;
    (TENSILE_CPU ? tensile_cpu_terms : tensile_gpu_terms)(&kernel->launch, &kernel->traits, args, units, terms);
    for (int i = 0; i < TENSILE_TERMS; i++) total += kernel->weights[i] * terms[i];
    return log2_of(total);
}

/* Keeps the `capacity` lowest values in order, and returns the new count. */
static int rank(ranked *list, int count, int capacity, ranked entry) {
    if (count == capacity && entry.value >= list[count - 1].value) return count;
    int place = count < capacity ? count++ : count - 1;
    for (; place > 0 && list[place - 1].value > entry.value; place--) list[place] = list[place - 1];
    list[place] = entry;
    return count;
}

static int accepts(const tensile_problem *problem, int position, const tensile_args *args) {
    return tensile_accepts(&problem->kernels[position].launch, args);
}

/* The winner of this very size, by preference with the same leading dimensions, or -1. */
static int tuned_winner(const tensile_problem *problem, const tensile_args *p) {
    int found = -1;
    for (const tensile_row *row = problem->rows; row < problem->rows + problem->row_count; row++) {
        if (row->m != p->m || row->n != p->n || row->k != p->k || row->batch != p->batch) continue;
        if (!accepts(problem, row->winner, p)) continue;
        if (row->lda == p->lda && row->ldb == p->ldb && row->ldd == p->ldd) return row->winner;
        if (found < 0) found = row->winner;
    }
    return found;
}

/* Whether two leading dimensions differ in whether they keep vectors aligned, which changes what is fast. */
static int differ_in_alignment(tensile_index one, tensile_index other, int element_bytes) {
    int mask = (TENSILE_CPU ? 64 : 16) / element_bytes - 1;
    return !(one & mask) != !(other & mask);
}

/* The nearest rows, with weights that add up to 1. */
static int find_neighbours(const tensile_problem *problem, const tensile_args *p, ranked *nearest) {
    float place[4] = {log2_of((float)p->m), log2_of((float)p->n), log2_of((float)p->batch), log2_of((float)p->k)};
    float total = 0;
    int count = 0;
    int bytes = problem->kernels[0].launch.input_bytes;
    for (int position = 0; position < problem->row_count; position++) {
        const tensile_row *row = &problem->rows[position];
        float m = place[0] - row->place[0];
        float n = place[1] - row->place[1];
        float batch = place[2] - row->place[2];
        float k = place[3] - row->place[3];
        int unlike = differ_in_alignment(p->lda, row->lda, bytes) + (!TENSILE_CPU && differ_in_alignment(p->ldb, row->ldb, bytes));
        float distance = m * m + n * n + 0.5f * (batch * batch + k * k) + 2.0f * (float)unlike;
        count = rank(nearest, count, NEIGHBOURS, (ranked){position, distance});
    }
    for (int i = 0; i < count; i++) {
        float distance = nearest[i].value + 1;
        total += nearest[i].value = 1 / (distance * distance * distance);
    }
    for (int i = 0; i < count; i++) nearest[i].value /= total;
    return count;
}

/* What to add to a kernel's prediction. */
static float correction(const tensile_problem *problem, int position, const ranked *nearest, int neighbours) {
    float weight = 0;
    float sum = 0;
    for (const ranked *neighbour = nearest; neighbour < nearest + neighbours; neighbour++) {
        if (!problem->errors) {
            if (problem->rows[neighbour->position].winner == position) weight += neighbour->value;
            continue;
        }
        int steps = (signed char)problem->errors[(size_t)neighbour->position * (size_t)problem->kernel_count + (size_t)position];
        if (steps != ERROR_UNKNOWN) {
            weight += neighbour->value;
            sum += neighbour->value * (float)steps / ERROR_STEPS;
        }
    }
    if (!problem->errors) return LOSER_PENALTY * HALVING_SHARE / (weight + HALVING_SHARE);
    return (sum + PRIOR_WEIGHT * PRIOR_ERROR) / (weight + PRIOR_WEIGHT);
}

static int estimated_winner(const tensile_problem *problem, const tensile_args *args) {
    int units = tensile_tuned_units ? tensile_tuned_units : tensile_present_units();
    int count = 0;
    ranked nearest[NEIGHBOURS];
    ranked best = {problem->general, 0};
    int neighbours = find_neighbours(problem, args, nearest);
    for (int position = 0; position < problem->kernel_count; position++) {
        if (!accepts(problem, position, args)) continue;
        float time = predict(&problem->kernels[position], args, units) + correction(problem, position, nearest, neighbours);
        count = rank(&best, count, 1, (ranked){position, time});
    }
    return best.position;
}

static uint64_t hash_of(const tensile_problem *problem, const tensile_args *p) {
    uintptr_t inputs = (uintptr_t)p->a | (uintptr_t)p->b | 256;
    uintptr_t outputs = (uintptr_t)p->c | (uintptr_t)p->d | 256;
    const uint64_t words[] = {
        (uintptr_t)problem, (uint64_t)p->m,   (uint64_t)p->n,   (uint64_t)p->k,   (uint64_t)p->batch,
        (uint64_t)p->lda,   (uint64_t)p->ldb, (uint64_t)p->ldd, inputs & -inputs, outputs & -outputs,
        (uint64_t)(p->stride_a | p->stride_b | p->stride_c | p->stride_d | p->ldc) & 255,
    };
    uint64_t hash = 0;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15u;
        hash ^= hash >> 32;
    }
    return hash;
}

/* A choice is remembered in one word, so threads need no lock: 48 bits of the call's hash, then the kernel. If two calls
 * ever share those bits, one of them gets a kernel that is slower but still right. */
int tensile_select(const tensile_problem *problem, const tensile_args *args) {
    static _Atomic uint64_t cache[CACHE_SETS][CACHE_WAYS];
    if (problem->kernel_count == 1) return 0;
    uint64_t hash = hash_of(problem, args);
    uint64_t tag = (hash | 0x10000) & ~(uint64_t)0xffff;
    _Atomic uint64_t *set = cache[hash % CACHE_SETS];
    int victim = (int)(hash / CACHE_SETS % CACHE_WAYS);
    for (int way = 0; way < CACHE_WAYS; way++) {
        uint64_t word = atomic_load_explicit(&set[way], memory_order_relaxed);
        uint64_t position = word ^ tag;
        if (position < (uint64_t)problem->kernel_count && accepts(problem, (int)position, args)) return (int)position;
        if (word == 0) victim = way;
    }
    int position = tuned_winner(problem, args);
    if (position < 0) position = estimated_winner(problem, args);
    if (position <= 0xffff) atomic_store_explicit(&set[victim], tag | (uint64_t)position, memory_order_relaxed);
    return position;
}
