/* Chooses a kernel. A tuned size gets its winner. For any other, a model of tile waste, occupancy and split K predicts
 * each kernel's time, and is corrected by how far it was off at the nearest tuned sizes. */
#include <stdatomic.h>
#include <string.h>

#include "catalogue.h"
#include "launch.h"

enum { NEIGHBOURS = 12, FINALISTS = 12, MEMORY_SETS = 4096, MEMORY_WAYS = 4 };

/* Lags, in log2 of time, of a kernel that was not measured at a size: at least what a loser typically has. A GPU's general
 * kernel may be of a much slower family than the winners, so the model must favour it clearly. A CPU's adapts itself to
 * the size. */
static const float LOSER_LAG = 0.2f, GENERAL_LAG = TENSILE_CPU ? 0.1f : 0.7f;

/* Rough costs that hold across devices. The correction takes out what they get wrong about a kernel. */
#if TENSILE_CPU
static const float CALL_MICROSECONDS = 0.3f, SPLIT_MICROSECONDS = 1.0f, UNIT_BYTES_PER_MICROSECOND = 30e3f;
#else
static const float CALL_MICROSECONDS = 3.0f, SPLIT_MICROSECONDS = 2.0f, UNIT_BYTES_PER_MICROSECOND = 60e3f;
static const float WAVE_MICROSECONDS = 1.0f, PASS_MICROSECONDS = 0.15f;
#endif

typedef struct {
    float m, n, batch, k;
} extents;

typedef struct {
    int position;
    float value;
} ranked;

/* Within 0.005, which spares the library libm. */
static float log2_of(float x) {
    int bits;
    memcpy(&bits, &x, sizeof bits);
    float fraction = (float)(bits & 0x7fffff) / 0x800000;
    return (float)((bits >> 23) - 127) + fraction + 0.346f * fraction * (1 - fraction);
}

static float least(float a, float b) { return a < b ? a : b; }

static float most(float a, float b) { return a > b ? a : b; }

static float divide_up(float a, float b) {
    float quotient = least(a / b, 1e18f), whole = (float)(long long)quotient;
    return most(1, whole < quotient ? whole + 1 : whole);
}

/* log2 of the microseconds that a kernel should take. */
static float predict(const tensile_problem *problem, int position, extents size, float units) {
    const tensile_kernel *kernel = &problem->kernels[position];
    const tensile_launch *launch = &kernel->launch;
    float partial_bytes = size.m * size.n * size.batch * (float)launch->accumulator_bytes;
    float passes = divide_up(size.k, (float)launch->depth);
    float split = least(least((float)launch->split, passes), (float)TENSILE_WORKSPACE_BYTES / most(partial_bytes, 1));
    split = most(1, split);
    passes = divide_up(passes, split);
    float tiles_m = divide_up(size.m, (float)launch->tile_m), tiles_n = divide_up(size.n, (float)launch->tile_n);
    float tasks = tiles_m * tiles_n * size.batch * split;
    float height = divide_up(size.m, (float)kernel->grain_m) * (float)kernel->grain_m / tiles_m;
    float width = divide_up(size.n, (float)kernel->grain_n) * (float)kernel->grain_n / tiles_n;
#if TENSILE_CPU
    /* Threads share the work of a tile, so only a lack of grains leaves one idle. */
    if (launch->threads > 0) units = least(units, (float)launch->threads);
    float grains = tasks * height * width / (float)(kernel->grain_m * kernel->grain_n);
    float turns = tasks / most(1, least(units, grains)), depth = size.k / split, waiting = 0;
#else
    /* Work-groups that are resident together hide each other's waits for memory. */
    float turns = divide_up(tasks, units), depth = passes * (float)launch->depth;
    float waiting = divide_up(turns, (float)kernel->resident) * (WAVE_MICROSECONDS + passes * PASS_MICROSECONDS);
#endif
    float moved = (least(height, size.m) + least(width, size.n)) * depth * (float)launch->input_bytes;
    float task = height * width * depth / problem->rate + moved / UNIT_BYTES_PER_MICROSECOND;
    float summing = SPLIT_MICROSECONDS + 2 * split * partial_bytes / (units * UNIT_BYTES_PER_MICROSECOND);
    return log2_of(CALL_MICROSECONDS + turns * task + waiting + (split > 1 ? summing : 0));
}

/* Keeps the `room` lowest values in order, and returns the new count. */
static int rank(ranked *list, int count, int room, ranked entry) {
    if (count == room && entry.value >= list[count - 1].value) return count;
    int place = count < room ? count++ : count - 1;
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

/* The nearest rows, with weights that add up to 1. */
static int find_neighbours(const tensile_problem *problem, extents size, ranked *nearest) {
    float place[4] = {log2_of(size.m), log2_of(size.n), log2_of(size.batch), log2_of(size.k)}, total = 0;
    int count = 0;
    for (int row = 0; row < problem->row_count; row++) {
        const float *other = problem->rows[row].place;
        float m = place[0] - other[0], n = place[1] - other[1], batch = place[2] - other[2], k = place[3] - other[3];
        count = rank(nearest, count, NEIGHBOURS, (ranked){row, m * m + n * n + 0.5f * (batch * batch + k * k)});
    }
    for (int i = 0; i < count; i++) {
        float distance = nearest[i].value + 0.3f;
        total += nearest[i].value = 1 / (distance * distance);
    }
    for (int i = 0; i < count; i++) nearest[i].value /= total;
    return count;
}

/* A kernel's measured lag at a row, or -1. */
static float measured_lag(const tensile_problem *problem, int row, int position) {
    if (position == problem->rows[row].winner) return 0;
    if (!problem->lags) return -1;
    int steps = (unsigned char)problem->lags[(size_t)row * (size_t)problem->kernel_count + (size_t)position];
    return steps == LAG_UNKNOWN ? -1 : (float)steps / LAG_STEPS;
}

/* The kernels that did best nearby. The general one always joins them, in case all are made for other shapes. */
static int find_finalists(const tensile_problem *problem, const tensile_args *args, const ranked *nearest,
                          int neighbours, ranked *finalists) {
    int count = 0;
    for (int position = 0; position < problem->kernel_count; position++) {
        if (position == problem->general || !accepts(problem, position, args)) continue;
        float total = 0;
        for (int i = 0; i < neighbours; i++) {
            float lag = measured_lag(problem, nearest[i].position, position);
            total += nearest[i].value * (lag < 0 ? 1 : lag);
        }
        count = rank(finalists, count, FINALISTS, (ranked){position, total});
    }
    finalists[count] = (ranked){problem->general, 0};
    return count + 1;
}

static int estimated_winner(const tensile_problem *problem, const tensile_args *args) {
    float units = (float)(tensile_tuned_units ? tensile_tuned_units : tensile_present_units());
    extents size = {(float)args->m, (float)args->n, (float)args->batch, (float)args->k};
    ranked nearest[NEIGHBOURS], finalists[FINALISTS + 1], best;
    int neighbours = find_neighbours(problem, size, nearest);
    int count = find_finalists(problem, args, nearest, neighbours, finalists);
    for (int j = 0; j < count; j++) finalists[j].value = predict(problem, finalists[j].position, size, units);
    for (int i = 0; i < neighbours; i++) {
        const tensile_row *row = &problem->rows[nearest[i].position];
        extents there = {(float)row->m, (float)row->n, (float)row->batch, (float)row->k};
        float winning = predict(problem, row->winner, there, units);
        for (int j = 0; j < count; j++) {
            int position = finalists[j].position;
            float predicted = predict(problem, position, there, units) - winning;
            float lag = measured_lag(problem, nearest[i].position, position);
            if (lag < 0) lag = most(predicted, 0) + (position == problem->general ? GENERAL_LAG : LOSER_LAG);
            finalists[j].value += nearest[i].value * (lag - predicted);
        }
    }
    for (int j = 0; j < count; j++) rank(&best, j > 0, 1, finalists[j]);
    return best.position;
}

static uint64_t hash_of(const tensile_problem *problem, const tensile_args *p) {
    uintptr_t inputs = (uintptr_t)p->a | (uintptr_t)p->b | 256, outputs = (uintptr_t)p->c | (uintptr_t)p->d | 256;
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
    static _Atomic uint64_t memory[MEMORY_SETS][MEMORY_WAYS];
    if (problem->kernel_count == 1) return 0;
    uint64_t hash = hash_of(problem, args), tag = (hash | 0x10000) & ~(uint64_t)0xffff;
    _Atomic uint64_t *set = memory[hash % MEMORY_SETS];
    int victim = (int)(hash / MEMORY_SETS % MEMORY_WAYS);
    for (int way = 0; way < MEMORY_WAYS; way++) {
        uint64_t word = atomic_load_explicit(&set[way], memory_order_relaxed), position = word ^ tag;
        if (position < (uint64_t)problem->kernel_count && accepts(problem, (int)position, args)) return (int)position;
        if (word == 0) victim = way;
    }
    int position = tuned_winner(problem, args);
    if (position < 0) position = estimated_winner(problem, args);
    if (position <= 0xffff) atomic_store_explicit(&set[victim], tag | (uint64_t)position, memory_order_relaxed);
    return position;
}
