/* The kernel's entry. It cuts the product into blocks for the threads, and a family's template multiplies them. */

#ifndef KERNEL_NAME
#define KERNEL_NAME tensile_main
#endif

/* K is cut at multiples of this, which keeps cache lines and the parts of an element together. */
#define DEPTH_UNIT 16

/* The most that each of these may take: a packed block of A, one of B, a task's own sums, and those of a split K. */
#define BUFFER_BYTES (7 << 20)
#define BUFFER_REALS (BUFFER_BYTES / REAL_BYTES)

/* Waking a thread pays off for this many cycles of work. */
#define CYCLES_PER_THREAD 6000

struct range {
    extent start, length;
};

struct shape {
    extent rows, columns, depth;
};

/* Where a product goes: d = alpha * product + beta * c, from the block's corner on. C is not read if beta is 0. */
struct output {
    const real *c;
    real *d;
    extent ldc, ldd;
    real alpha, beta;
};

struct block {
    const tensile_args *args;
    const void *a, *b;
    struct range rows, columns, depth;
    struct output output;
};

/* The family defines these two. `cache` is the cache block, which no more than fits the block and the buffers. */
static extent scratch_reals(struct shape cache);
static void multiply_block(const struct block *block, struct shape cache, real *scratch);

struct plan {
    tensile_args args;
    struct shape whole, parts, cache;
    /* With K in parts, the sums of each part, laid out as a packed D. */
    real *partial_sums;
};

/* One of `parts` nearly equal pieces of a length, cut at multiples of `unit`. */
INLINE struct range piece(extent length, extent unit, extent parts, extent number) {
    if (parts == 1) return (struct range){0, length};
    extent units = divide_up(length, unit), start = units * number / parts * unit;
    return (struct range){start, least(units * (number + 1) / parts * unit, length) - start};
}

/* The step that covers a length in the fewest, and then the most even, steps of about `limit`. */
INLINE extent even_step(extent length, extent unit, extent limit) {
    return round_up(length <= limit ? length : divide_up(length, divide_up(length, limit)), unit);
}

/* After the first stretch of K, the others add to what it wrote. */
INLINE struct output adding_to(struct output first) {
    return (struct output){first.d, first.d, first.ldd, first.ldd, first.alpha, 1};
}

/* For a D that is not made of reals, sums are kept in scratch memory until they are complete. */
#define STAGED_SIDE 768

static void multiply_staged(struct block block, extent batch, struct shape cache, real *scratch) {
    const struct range rows = block.rows, columns = block.columns;
    extent height = even_step(rows.length, TILE_ROWS, STAGED_SIDE);
    extent width = even_step(columns.length, TILE_COLUMNS, STAGED_SIDE);
    real *sums = scratch + scratch_reals(cache);
    block.output = (struct output){sums, sums, height, height, 1, 0};
    for (extent j = 0; j < columns.length; j += width) {
        for (extent i = 0; i < rows.length; i += height) {
            block.rows = (struct range){rows.start + i, least(height, rows.length - i)};
            block.columns = (struct range){columns.start + j, least(width, columns.length - j)};
            multiply_block(&block, cache, scratch);
            for (extent done = 0; done < block.columns.length; done++) {
                extent column = block.columns.start + done;
                write_column(block.args, batch, block.rows.start, block.rows.length, column, sums + done * height);
            }
        }
    }
}

static void multiply_task(const void *context, extent number, void *scratch) {
    const struct plan *plan = context;
    const tensile_args *args = &plan->args;
    const struct shape whole = plan->whole, parts = plan->parts;
    extent across = number / parts.rows, deep = across / parts.columns, batch = deep / parts.depth;
    struct block block = {
        .args = args,
        .a = MATRIX(args, batch, a, A, TYPE_A),
        .b = MATRIX(args, batch, b, B, TYPE_B),
        .rows = piece(whole.rows, ROW_UNIT, parts.rows, number % parts.rows),
        .columns = piece(whole.columns, TILE_COLUMNS, parts.columns, across % parts.columns),
        .depth = piece(whole.depth, DEPTH_UNIT, parts.depth, deep % parts.depth),
    };
    extent i = block.rows.start, j = block.columns.start;
    if (parts.depth > 1) {
        real *sums = plan->partial_sums + (deep * whole.columns + j) * whole.rows + i;
        block.output = (struct output){sums, sums, whole.rows, whole.rows, 1, 0};
    } else if (PLAIN_OUTPUT) {
        real *d = (real *)MATRIX(args, batch, d, D, TYPE_D) + i + j * args->ldd;
        real alpha = scalar_part(&args->alpha, 0), beta = scalar_part(&args->beta, 0);
        const real *c = beta == 0 ? d : (const real *)MATRIX(args, batch, c, C, TYPE_D) + i + j * args->ldc;
        block.output = (struct output){c, d, beta == 0 ? args->ldd : args->ldc, args->ldd, alpha, beta};
    } else {
        multiply_staged(block, batch, plan->cache, scratch);
        return;
    }
    multiply_block(&block, plan->cache, scratch);
}

/* Adds up one column of the parts of K, always in the same order. With no parts, it only scales C. */
static void reduce_task(const void *context, extent number, void *scratch) {
    const struct plan *plan = context;
    extent rows = plan->whole.rows, columns = plan->whole.columns, batch = number / columns, j = number % columns;
    real *sums = plan->parts.depth ? plan->partial_sums + (batch * plan->parts.depth * columns + j) * rows : 0;
    for (extent part = 1; part < plan->parts.depth; part++) {
        const real *more = sums + part * columns * rows;
        extent i = 0;
        for (; i + LANES <= rows; i += LANES) store(sums + i, load(sums + i) + load(more + i));
        for (; i < rows; i++) sums[i] += more[i];
    }
    write_column(&plan->args, batch, 0, rows, j, sums);
    (void)scratch;
}

/* A rough count: two multiply-adds of vectors in a cycle, and operands that arrive at 8 bytes a cycle. */
INLINE float cycles(struct shape block) {
    float rows = block.rows, columns = block.columns;
    return block.depth * (rows * columns / (2 * LANES) + (rows + columns) * (REAL_BYTES / 8.0f));
}

INLINE int threads_for(float work, int available) {
    return work >= (float)available * CYCLES_PER_THREAD ? available : most((extent)(work / CYCLES_PER_THREAD), 1);
}

INLINE struct shape largest_piece(struct shape whole, struct shape parts) {
    return (struct shape){round_up(divide_up(whole.rows, parts.rows), ROW_UNIT),
                          round_up(divide_up(whole.columns, parts.columns), TILE_COLUMNS),
                          round_up(divide_up(whole.depth, parts.depth), DEPTH_UNIT)};
}

/* The cheapest way to cut each product so that all threads have work. K is cut into `split` parts if that is more
 * than 1, and otherwise only where the estimate clearly gains by it. */
static struct shape choose_parts(struct shape whole, extent batch, int threads, extent split) {
    if (threads == 1 && split <= 1) return (struct shape){1, 1, 1};
    extent room = most(BUFFER_REALS / whole.rows / whole.columns / batch, 1);
    struct shape limit = {divide_up(whole.rows, ROW_UNIT), divide_up(whole.columns, TILE_COLUMNS),
                          least(divide_up(whole.depth, DEPTH_UNIT), room)};
    struct shape best = {1, 1, least(most(split, 1), limit.depth)};
    extent forced = best.depth, products = batch * forced;
    int wanted = 1;
    while (products * wanted % threads && products * wanted < 8 * threads) wanted++;
    float lowest = __builtin_inff();
    for (int deep = 1; deep <= (forced > 1 ? 1 : least(wanted, limit.depth)); deep++) {
        for (int down = 1; down * deep <= wanted; down++) {
            if (wanted % (down * deep)) continue;
            struct shape parts = {least(down, limit.rows), least(wanted / deep / down, limit.columns), forced * deep};
            struct shape task = largest_piece(whole, parts);
            float cost = cycles(task) * (down > 1 ? 1.01f : 1);
            if (deep > 1) cost = cost * 1.03f + 2.0f * task.rows * task.columns + CYCLES_PER_THREAD;
            if (cost < lowest) lowest = cost, best = parts;
        }
    }
    return best;
}

/* A GPU's macro tile and DepthU are far smaller than a CPU's caches, so they are scaled up. */
static struct shape choose_cache_block(const tensile_launch *launch, struct shape task) {
    struct shape asked = {launch->tile_m, launch->tile_n, launch->depth};
    if (SCALE_BLOCK) asked = (struct shape){64 + asked.rows / 2, 512 + asked.columns * 16, 128 + asked.depth * 8};
    extent depth = least(least(most(asked.depth, 1), task.depth), 16384), side = BUFFER_REALS / (depth + 2 * DEPTH_UNIT);
    return (struct shape){round_up(least(least(most(asked.rows, 1), task.rows), side), TILE_ROWS),
                          round_up(least(least(most(asked.columns, 1), task.columns), side), TILE_COLUMNS), depth};
}

int KERNEL_NAME(const tensile_args *args, const tensile_launch *launch, tensile_pool *pool);

int KERNEL_NAME(const tensile_args *args, const tensile_launch *launch, tensile_pool *pool) {
    if (args->m <= 0 || args->n <= 0 || args->batch <= 0) return 0;
    struct plan plan = {.args = *args, .whole = {args->m * ROW_PARTS, args->n, args->k * DEPTH_PARTS}};
    int available = launch->threads > 0 ? least(launch->threads, pool->threads) : pool->threads;
    extent outputs = plan.whole.rows * plan.whole.columns * args->batch;
    if (args->k > 0 && !is_zero(&args->alpha)) {
        int threads = threads_for(cycles(plan.whole) * args->batch + outputs / 2, available);
        plan.parts = choose_parts(plan.whole, args->batch, threads, launch->split);
        plan.cache = choose_cache_block(launch, largest_piece(plan.whole, plan.parts));
        if (plan.parts.depth > 1) {
            plan.partial_sums = pool->shared(pool, outputs * plan.parts.depth * REAL_BYTES);
            if (!plan.partial_sums) return 1;
        }
        extent staged = PLAIN_OUTPUT ? 0 : (STAGED_SIDE + TILE_ROWS) * (STAGED_SIDE + TILE_COLUMNS);
        extent tasks = args->batch * plan.parts.rows * plan.parts.columns * plan.parts.depth;
        tensile_job job = {multiply_task, &plan, tasks, (scratch_reals(plan.cache) + staged) * REAL_BYTES, threads};
        int status = pool->run(pool, &job);
        if (status || plan.parts.depth == 1) return status;
    }
    int threads = threads_for(outputs * (2 + plan.parts.depth / 4.0f), available);
    return pool->run(pool, &(tensile_job){reduce_task, &plan, args->batch * args->n, 0, threads});
}
