/* Cuts a product into blocks that threads multiply independently, by the method of one of the families. */

/* K is cut at multiples of this, which keeps cache lines and the parts of an element together. */
#define DEPTH_UNIT 16

/* The approximate size limit of each buffer: a copy of A, one of B, a task's own sums, and what all tasks share. */
#define BUFFER_REALS ((6 << 20) / REAL_BYTES)

/* Handing work to a second thread pays off if it gets HANDOVER_CYCLES. Further threads start at the same time, and so
 * need less work. */
#define HANDOVER_CYCLES 8000
#define CYCLES_PER_THREAD 3000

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

/* Choices that cost nothing to make at run time. They come in the launch's `mapping`, two bits each, so that trying
 * another needs no compiler. */
enum choice { BY_SIZE, NEVER, ALWAYS };

struct options {
    unsigned char pack_a, pack_b, share_panels, prefetch, transpose_a, transpose_b;
};

INLINE struct options options_of(const tensile_launch *launch) {
    const int bits = launch->mapping;
    return (struct options){bits & 3, bits >> 2 & 3, bits >> 4 & 3, bits >> 6 & 3, bits >> 8 & 3, bits >> 10 & 3};
}

/* With TRANSPOSE_A or TRANSPOSE_B at 2, one program serves both layouts of that operand, and the launch says which. */
INLINE int transposes_a(struct options options) {
    return TRANSPOSE_A == 2 ? options.transpose_a == ALWAYS : TRANSPOSE_A;
}

INLINE int transposes_b(struct options options) {
    return TRANSPOSE_B == 2 ? options.transpose_b == ALWAYS : TRANSPOSE_B;
}

INLINE int is_chosen(enum choice choice, int suits_size) { return choice == BY_SIZE ? suits_size : choice == ALWAYS; }

struct block {
    const tensile_args *args;
    struct options options;
    const void *a, *b;
    struct range rows, columns, depth;
    struct output output;
};

struct method {
    /* Blocks are cut at multiples of these. */
    extent row_unit, column_unit;
    /* Blocks are cut smaller until each thread has this many. Memory is fastest when read in long runs. */
    extent tasks_per_thread;
    extent (*scratch_reals)(struct shape cache, struct options options);
    /* `following` is the block that this thread will most likely get next, or null. */
    void (*multiply)(const struct block *block, const struct block *following, struct shape cache, real *scratch);
};

struct plan {
    const tensile_args *args;
    struct options options;
    const struct method *method;
    /* The product, the number of parts that each side is cut into, and the cache block. */
    struct shape whole, parts, cache;
    extent tasks;
    int threads;
    /* With K in parts, the sums of each part, laid out as a packed D. */
    real *partial_sums;
};

/* One of `parts` nearly equal pieces of a length, cut at multiples of `unit`. */
INLINE struct range piece(extent length, extent unit, extent parts, extent number) {
    if (parts == 1) return (struct range){0, length};
    extent units = divide_up(length, unit);
    extent start = units * number / parts * unit;
    return (struct range){start, least(units * (number + 1) / parts * unit, length) - start};
}

/* The step size that covers a length in the fewest steps of about `limit`, with all steps nearly equal. */
INLINE extent even_step(extent length, extent unit, extent limit) {
    return round_up(length <= limit ? length : divide_up(length, divide_up(length, limit)), unit);
}

INLINE struct range range_from(extent start, extent step, extent end) {
    return (struct range){start, least(step, end - start)};
}

/* The distance between copied lines of K. The extra cache line keeps them from falling on the same cache sets. */
INLINE extent pitch_for(extent depth) { return round_up(depth, DEPTH_UNIT) + LINE; }

/* The output for the part of K that starts `done` into the block. All but the first add to what is in D. */
INLINE struct output output_after(const struct block *block, extent done) {
    struct output out = block->output;
    return done ? (struct output){out.d, out.d, out.ldd, out.ldd, out.alpha, 1} : out;
}

INLINE void write_real(const struct output *out, extent row, extent column, real sum) {
    sum *= out->alpha;
    out->d[row + column * out->ldd] = out->beta == 0 ? sum : sum + out->c[row + column * out->ldc] * out->beta;
}

/* Writes a vector of sums to D, or its first `count` lanes if those are fewer. */
INLINE void write_vector(const struct output *out, real *d, const real *c, vector sums, extent count) {
    sums *= out->alpha;
    if (count >= LANES) store(d, out->beta == 0 ? sums : sums + load(c) * out->beta);
    else store_first(d, out->beta == 0 ? sums : sums + load_first(c, count) * out->beta, count);
}

/* Writes sums to some rows of column `j`. */
INLINE void write_vectors(const struct output *out, struct range rows, extent j, const real *sums) {
    const real *c = out->c + rows.start + j * out->ldc;
    real *d = out->d + rows.start + j * out->ldd;
    for (extent i = 0; i < rows.length; i += LANES) write_vector(out, d + i, c + i, load(sums + i), rows.length - i);
}

/* Applies the epilogue to a part of a block, counted from its corner, once all of the block's K has been added. Sums
 * that are staged, or that cover only a part of K, get it later. */
INLINE void finish_part(const struct block *block, struct range rows, struct range columns) {
    if (!HAS_EPILOGUE || !PLAIN_OUTPUT || block->depth.length < block->args->k) return;
    for (extent j = columns.start; j < columns.start + columns.length; j++) {
        finish_in_place(block->args, block->output.d + rows.start + j * block->output.ldd, block->rows.start + rows.start,
                        rows.length);
    }
}

INLINE void finish_block(const struct block *block) {
    finish_part(block, (struct range){0, block->rows.length}, (struct range){0, block->columns.length});
}

INLINE struct block whole_block(const tensile_args *args, struct options options, extent batch) {
    struct block block = {args, options, MATRIX(args, batch, a, A, TYPE_A), MATRIX(args, batch, b, B, TYPE_B),
                          {0, args->m * ROW_PARTS}, {0, args->n}, {0, args->k * DEPTH_PARTS}, {0}};
    if (!PLAIN_OUTPUT) return block;
    real *d = (real *)MATRIX(args, batch, d, D, TYPE_D);
    real beta = scalar_part(&args->beta, 0);
    block.output = (struct output){d, d, args->ldd, args->ldd, scalar_part(&args->alpha, 0), beta};
    if (beta != 0) {
        block.output.c = MATRIX(args, batch, c, C, TYPE_D);
        block.output.ldc = args->ldc;
    }
    return block;
}

/* For a D that is not made of reals, sums are kept in scratch memory until they are complete. */
#define STAGED_SIDE 768

INLINE void multiply_staged(const struct plan *plan, struct block block, extent batch, real *scratch) {
    const extent top = block.rows.start;
    const extent bottom = top + block.rows.length;
    const extent left = block.columns.start;
    const extent right = left + block.columns.length;
    const extent height = even_step(block.rows.length, 2 * LINE, STAGED_SIDE);
    const extent width = even_step(block.columns.length, 1, STAGED_SIDE);
    real *sums = scratch + plan->method->scratch_reals(plan->cache, plan->options);
    block.output = (struct output){sums, sums, height, height, 1, 0};
    for (extent j = left; j < right; j += width) {
        for (extent i = top; i < bottom; i += height) {
            block.rows = range_from(i, height, bottom);
            block.columns = range_from(j, width, right);
            plan->method->multiply(&block, 0, plan->cache, scratch);
            for (extent done = 0; done < block.columns.length; done++) {
                finish_column(block.args, batch, i, block.rows.length, j + done, sums + done * height);
            }
        }
    }
}

INLINE void fetch_bytes(const void *start, const unsigned bytes) {
    UNROLLED for (unsigned at = 0; at < bytes + LINE_BYTES; at += LINE_BYTES) __builtin_prefetch((const char *)start + at);
}

OUTLINED struct block block_of_task(const struct plan *plan, extent number) {
    const struct shape whole = plan->whole;
    const struct shape parts = plan->parts;
    const extent across = number / parts.rows;
    const extent deep = across / parts.columns;
    struct block block = whole_block(plan->args, plan->options, deep / parts.depth);
    block.rows = piece(whole.rows, plan->method->row_unit, parts.rows, number % parts.rows);
    block.columns = piece(whole.columns, plan->method->column_unit, parts.columns, across % parts.columns);
    block.depth = piece(whole.depth, DEPTH_UNIT, parts.depth, deep % parts.depth);
    if (parts.depth > 1) {
        real *sums = plan->partial_sums + deep * whole.columns * whole.rows;
        block.output = (struct output){sums, sums, whole.rows, whole.rows, 1, 0};
    } else if (!PLAIN_OUTPUT) {
        return block;
    }
    block.output.c += block.rows.start + block.columns.start * block.output.ldc;
    block.output.d += block.rows.start + block.columns.start * block.output.ldd;
    return block;
}

static void multiply_task(const void *context, extent number, extent previous, void *scratch) {
    const struct plan *plan = context;
    /* Another core wrote these, so all their cache lines are prefetched at once. */
    fetch_bytes(plan, sizeof *plan);
    fetch_bytes(plan->args, sizeof *plan->args);
    const struct block block = block_of_task(plan, number);
    if (!PLAIN_OUTPUT && plan->parts.depth == 1) {
        multiply_staged(plan, block, number / plan->parts.rows / plan->parts.columns, scratch);
    } else if (plan->tasks > plan->threads && number + 1 < plan->tasks) {
        const struct block following = block_of_task(plan, number + 1);
        plan->method->multiply(&block, &following, plan->cache, scratch);
    } else {
        plan->method->multiply(&block, 0, plan->cache, scratch);
    }
    (void)previous;
}

#define REDUCED_ROWS 1024

/* Adds up the parts of K for a piece of one column, always in the same order. With no parts, it only scales C. */
static void reduce_task(const void *context, extent number, extent previous, void *scratch) {
    const struct plan *plan = context;
    const extent height = plan->whole.rows;
    const extent width = plan->whole.columns;
    const extent pieces = divide_up(height, REDUCED_ROWS);
    const extent batch = number / pieces / width;
    const extent j = number / pieces % width;
    const struct range rows = range_from(number % pieces * REDUCED_ROWS, REDUCED_ROWS, height);
    real *sums = plan->parts.depth ? scratch : 0;
    for (extent part = 0; part < plan->parts.depth; part++) {
        const real *more = plan->partial_sums + ((batch * plan->parts.depth + part) * width + j) * height + rows.start;
        for (extent i = 0; i < rows.length; i += LANES) {
            store(sums + i, part ? load(sums + i) + load(more + i) : load(more + i));
        }
    }
    if (PLAIN_OUTPUT && sums) {
        const struct output out = whole_block(plan->args, plan->options, batch).output;
        write_vectors(&out, rows, j, sums);
        finish_in_place(plan->args, out.d + rows.start + j * out.ldd, rows.start, rows.length);
    } else {
        finish_column(plan->args, batch, rows.start, rows.length, j, sums);
    }
    (void)previous;
}

/* A rough count: two multiply-adds of vectors in a cycle, operands that arrive at 8 bytes a cycle, and a wait at the
 * start of each run of memory. */
INLINE float cycles(struct shape block, struct options options) {
    const float rows = block.rows;
    const float columns = block.columns;
    const float depth = block.depth;
    const float runs = (transposes_a(options) ? rows : depth) + (transposes_b(options) ? depth : columns);
    return depth * (rows * columns / (2 * LANES) + (rows + columns) * (REAL_BYTES / 8.0f)) + 20 * runs;
}

INLINE int threads_for(float work, const tensile_launch *launch, const tensile_pool *pool) {
    int available = launch->threads > 0 ? least(launch->threads, pool->threads) : pool->threads;
    if (work < 2 * HANDOVER_CYCLES) return 1;
    return work >= (float)available * CYCLES_PER_THREAD ? available : (int)(work / CYCLES_PER_THREAD);
}

INLINE struct shape largest_piece(const struct plan *plan, struct shape parts) {
    if (parts.rows * parts.columns * parts.depth == 1) return plan->whole;
    return (struct shape){round_up(divide_up(plan->whole.rows, parts.rows), plan->method->row_unit),
                          round_up(divide_up(plan->whole.columns, parts.columns), plan->method->column_unit),
                          round_up(divide_up(plan->whole.depth, parts.depth), DEPTH_UNIT)};
}

/* Finds the cheapest way to cut a product into `count` tasks for each of the `split` parts of K, and returns the
 * estimated time. Only a K that is still whole may be cut further. */
OUTLINED float cut(const struct plan *plan, int count, extent split, struct shape limit, struct shape *best) {
    float lowest = __builtin_inff();
    for (int deep = 1; deep <= (split > 1 ? 1 : least(count, limit.depth)); deep++) {
        for (int down = 1; count % deep == 0 && down * deep <= count; down++) {
            if (count % (down * deep)) continue;
            struct shape parts = {least(down, limit.rows), least(count / deep / down, limit.columns), split * deep};
            struct shape task = largest_piece(plan, parts);
            float cost = cycles(task, plan->options);
            if (deep > 1) cost += 1.5f * task.rows * task.columns + HANDOVER_CYCLES;
            /* Two threads that share a column cause false sharing where their rows meet. */
            if (down > 1) cost += 30.0f * task.columns;
            if (cost < lowest) {
                lowest = cost;
                *best = parts;
            }
        }
    }
    return lowest * count;
}

/* Gives all threads equal work. Where smaller tasks cost little more, it takes them, so that a thread on a slow or
 * busy core can leave some to the others. */
INLINE struct shape choose_parts(const struct plan *plan, int threads, extent split) {
    if (threads == 1 && split <= 1) return (struct shape){1, 1, 1};
    const struct shape whole = plan->whole;
    const extent room = most(BUFFER_REALS / whole.rows / whole.columns / plan->args->batch, 1);
    const struct shape limit = {divide_up(whole.rows, plan->method->row_unit),
                                divide_up(whole.columns, plan->method->column_unit),
                                least(divide_up(whole.depth, DEPTH_UNIT), room)};
    split = least(most(split, 1), limit.depth);
    const extent products = plan->args->batch * split;
    int count = 1;
    while (products * count % threads && products * count < 8 * threads) count++;
    struct shape parts = {1, 1, split};
    struct shape finer = parts;
    const float coarse = cut(plan, count, split, limit, &parts);
    const extent wanted = plan->method->tasks_per_thread * threads;
    /* The share that smaller tasks may add to the cost. Among more threads, a slow one is likelier and holds up more. */
    const float allowance = least(threads, 20) / 80.0f;
    while (products * count < wanted && allowance * coarse > (float)HANDOVER_CYCLES * count) {
        if (cut(plan, count *= 2, split, limit, &finer) > (1 + allowance) * coarse) break;
        parts = finer;
    }
    return parts;
}

/* The cache block, cut down to what a task needs and what the buffers hold. */
INLINE struct shape fit_cache_block(struct shape asked, struct shape task) {
    const extent depth = least(least(most(asked.depth, 1), task.depth), 16384);
    const extent side = BUFFER_REALS / pitch_for(depth);
    return (struct shape){least(least(most(asked.rows, 1), task.rows), side),
                          least(least(most(asked.columns, 1), task.columns), side), depth};
}

INLINE int has_product(const tensile_args *args) {
    return args->m > 0 && args->n > 0 && args->k > 0 && args->batch > 0 && !is_zero(&args->alpha);
}

static int run_blocks(const struct method *method, struct shape cache, const tensile_args *args,
                      const tensile_launch *launch, tensile_pool *pool) {
    if (args->m <= 0 || args->n <= 0 || args->batch <= 0) return 0;
    /* Clearing the whole plan would take as long as the smallest products do. */
    struct plan plan;
    plan.args = args;
    plan.options = options_of(launch);
    plan.method = method;
    plan.parts.depth = 0;
    plan.whole = (struct shape){args->m * ROW_PARTS, args->n, args->k * DEPTH_PARTS};
    const extent outputs = plan.whole.rows * plan.whole.columns * args->batch;
    if (has_product(args)) {
        int threads = threads_for(cycles(plan.whole, plan.options) * args->batch + outputs / 2, launch, pool);
        plan.parts = choose_parts(&plan, threads, launch->split);
        plan.cache = fit_cache_block(cache, largest_piece(&plan, plan.parts));
        if (plan.parts.depth > 1) {
            plan.partial_sums = pool->shared(pool, (outputs * plan.parts.depth + LANES) * REAL_BYTES);
            if (!plan.partial_sums) return 1;
        }
        extent reals = method->scratch_reals(plan.cache, plan.options) + (PLAIN_OUTPUT ? 0 : STAGED_SIDE * STAGED_SIDE);
        plan.tasks = args->batch * plan.parts.rows * plan.parts.columns * plan.parts.depth;
        plan.threads = threads;
        int status = pool->run(pool, &(tensile_job){multiply_task, &plan, plan.tasks, reals * REAL_BYTES, threads});
        if (status || plan.parts.depth == 1) return status;
    }
    extent tasks = args->batch * args->n * divide_up(plan.whole.rows, REDUCED_ROWS);
    int threads = threads_for(outputs * (2 + plan.parts.depth / 4.0f), launch, pool);
    return pool->run(pool, &(tensile_job){reduce_task, &plan, tasks, REDUCED_ROWS * REAL_BYTES, threads});
}
