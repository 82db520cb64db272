#include "model.h"

#include <string.h>

#include "launch.h"

/* Bytes in a microsecond for one compute unit, from the cache and from memory, and for one core. */
static const float CACHE_RATE = 60e3f, MEMORY_RATE = 30e3f, CORE_RATE = 20e3f;

static float least(float a, float b) { return a < b ? a : b; }

static float most(float a, float b) { return a > b ? a : b; }

static float divide_up(float a, float b) {
    float quotient = least(a / b, 1e18f), whole = (float)(long long)quotient;
    return whole < quotient ? whole + 1 : whole;
}

/* Multiplying, loading from the cache and reading memory go on at the same time. */
typedef struct {
    float multiplying, loading, reading;
} overlapped;

static float fourth_power(float x) { return x * x * x * x; }

/* Together they take a little more than the longest, which gets most of that time as its share. So a weight is fitted
 * only to the sizes that its cost really bounds, and a kernel that was timed only where memory is the limit keeps the
 * usual weight for its arithmetic. */
static overlapped shares_of(overlapped alone) {
    const float longest = most(alone.multiplying, most(alone.loading, alone.reading));
    if (longest == 0) return alone;
    const overlapped part = {fourth_power(alone.multiplying / longest), fourth_power(alone.loading / longest),
                             fourth_power(alone.reading / longest)};
    const float scale = longest * (0.2f + 0.8f / (part.multiplying + part.loading + part.reading));
    return (overlapped){scale * part.multiplying, scale * part.loading, scale * part.reading};
}

void tensile_gpu_terms(const tensile_launch *launch, const tensile_traits *traits, const tensile_args *args, int units,
                       float *terms) {
    const tensile_args plan = tensile_planned(launch, args, units);
    const float m = (float)args->m, n = (float)args->n, k = (float)args->k, batch = (float)args->batch;
    const float tile_m = (float)launch->tile_m, tile_n = (float)launch->tile_n, depth = (float)launch->depth;
    const float input = (float)launch->input_bytes, sum = (float)launch->accumulator_bytes, split = (float)plan.split;
    const float rows = least(tile_m, m), columns = least(tile_n, n), passes = divide_up(k, depth);

    /* The busiest unit makes `tiles` one after another, or `resident` at a time in `waves`. With stream K, the last of
     * them are shares of tiles. */
    const float cluster = most((float)launch->cluster_m, 1) * most((float)launch->cluster_n, 1);
    const float groups = (float)plan.tiles_m * (float)plan.tiles_n * cluster * batch * split - (float)plan.shared_tiles;
    const float whole = divide_up(groups, (float)units), shares = divide_up((float)plan.sharers, (float)units);
    const float whole_waves = divide_up(whole, (float)traits->resident);
    const float share_waves = divide_up(shares, (float)traits->resident);
    const float tiles = whole + shares, waves = whole_waves + share_waves;
    const float steps = whole * divide_up(passes, split) + shares * (float)plan.share;
    const float wave_steps = whole_waves * divide_up(passes, split) + share_waves * (float)plan.share;

    const float multiplying = tile_m * tile_n * depth / traits->rate;
    const float loading = steps * (rows + columns) * depth * input / CACHE_RATE;
    const float reading = batch * ((m + n) * k + m * n) * input / ((float)units * MEMORY_RATE);
    const overlapped busy = shares_of((overlapped){steps * multiplying, 0.6f * loading, reading});
    const float storing = tiles * rows * columns * sum / CACHE_RATE;
    const float slots = (float)(plan.shared_tiles + plan.sharers);
    const float partial_bytes = (split > 1 ? split * m * n * batch : slots * tile_m * tile_n) * sum;
    const float addends = split > 1 ? split : plan.share > 0 ? passes / (float)plan.share : 0;
    const float copied_bytes = (float)tensile_copied_bytes(launch, args);
    const float has_narrow_loads = !tensile_suits(launch, args);
    const float has_narrow_stores = (args->m | args->ldd) * launch->input_bytes % 16 != 0;
    const float has_short_pass = !launch->tensor_maps && args->k % launch->depth != 0;
    const float all[TENSILE_TERMS] = {
        /* The launch. After a kernel of another kind, an early start costs more than it hides. */
        2,
        launch->early_start == TENSILE_EARLY_ALL ? 0.4f : 0,
        /* Whole tiles are multiplied. Work-groups that are resident together hide some of that, and each other's waits. */
        busy.multiplying,
        0.2f * wave_steps * multiplying,
        0.1f * wave_steps,
        0.7f * waves,
        0.3f * has_short_pass * whole_waves,
        /* Operands pass through the cache for each tile, and come from memory once. */
        busy.loading,
        0.3f * steps * (tile_m + tile_n) * depth * input / CACHE_RATE,
        busy.reading,
        /* Results are stored. */
        0.5f * storing,
        0.3f * tiles * tile_m * tile_n * sum / CACHE_RATE,
        /* The cluster or a second kernel adds up the parts of K. */
        addends > 0 ? (launch->split_in_cluster ? 0.7f : 1.5f) : 0,
        1.5f * partial_bytes / ((float)units * CACHE_RATE),
        0.02f * addends,
        /* What is not aligned is copied first, or moves one element at a time. */
        copied_bytes > 0 ? 1.5f : 0,
        2 * copied_bytes / ((float)units * MEMORY_RATE),
        0.4f * has_narrow_loads * wave_steps,
        has_narrow_loads * loading,
        has_narrow_stores * storing,
        0.3f * has_narrow_stores * whole_waves,
    };
    memcpy(terms, all, sizeof all);
}

void tensile_cpu_terms(const tensile_launch *launch, const tensile_traits *traits, const tensile_args *args, int units,
                       float *terms) {
    const float m = (float)args->m, n = (float)args->n, k = (float)args->k, batch = (float)args->batch;
    const float lanes = (float)traits->grain_m, input = (float)launch->input_bytes, sum = (float)launch->accumulator_bytes;
    const float panels = divide_up(n, (float)traits->grain_n), strips = divide_up(m, 4 * lanes);
    const float rows = divide_up(m, lanes) * lanes, columns = panels * (float)traits->grain_n;
    const float split = least((float)launch->split, divide_up(k, 16));

    /* From 16000 cycles of work on, a kernel takes a thread for about every 3000; see `threads_for` in tasks.h. */
    const float cycles = batch * (k * (m * n / (2 * lanes) + (m + n) * input / 8) + 20 * (k + n) + m * n / 2);
    const float available = launch->threads > 0 ? least((float)launch->threads, (float)units) : (float)units;
    const float threads = cycles < 16000 ? 1 : least(available, divide_up(cycles, 3000) - 1), each = batch / threads;
    const float rereading_a = each * rows * k * input * panels / CORE_RATE;
    const float all[TENSILE_TERMS] = {
        /* The call, and handing work to other threads. */
        0.3f,
        threads > 1 ? 1 : 0,
        0.05f * (threads - 1),
        /* Whole register tiles are multiplied, or only their columns inside D. */
        each * rows * columns * k / traits->rate,
        0.1f * each * rows * n * k / traits->rate,
        0.01f * each * strips * panels,
        /* Each matrix comes from memory, in lines that each start with a wait. */
        each * m * k * input / CORE_RATE,
        each * n * k * input / CORE_RATE,
        0.5f * each * m * n * sum * divide_up(k, (float)launch->depth) / CORE_RATE,
        0.003f * each * (k + n),
        /* The operands are read again from the cache, at a loss if A's vectors cross its lines. */
        0.05f * rereading_a,
        args->lda * launch->input_bytes % 64 != 0 ? 0.05f * rereading_a : 0,
        0.05f * each * columns * k * input * strips / CORE_RATE,
        /* The parts of K are added up. */
        split > 1 ? split * batch * m * n * sum / CORE_RATE : 0,
    };
    memcpy(terms, all, sizeof all);
}
