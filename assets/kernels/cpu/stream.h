/* The stream method, for a long operand that has its free index fastest. It reads a few of its columns side by side
 * from top to bottom, which is the fastest order for memory, and adds them into sums that stay in cache. The cache
 * block's depth is the number of those columns. */

#define STREAM_ROWS (STREAM_VECTORS * LANES)
#define STREAM_MAX_DEPTH 64
#define STREAM_MAX_WIDTH 48
#define STREAM_COPY_REALS (STREAM_MAX_DEPTH * 64)
#define STREAM_STRIP_REALS (STREAM_MAX_DEPTH * STREAM_ROWS)

/* The sums of all columns fit in the second-level cache, and those of a single column in the first. */
#define STREAM_SUMS ((128 << 10) / REAL_BYTES)
#define STREAM_MAX_HEIGHT ((32 << 10) / REAL_BYTES)

/* Many columns at once overload the hardware prefetcher, and gain nothing in a matrix-vector product. */
#define STREAM_MAX_GEMV_DEPTH 16

/* How far ahead each column is fetched. */
#define STREAM_AHEAD (STREAM_ROWS + 3 * LINE)

/* Twice the sums leaves room for their padding. */
static extent stream_scratch_reals(struct shape cache, struct options options) {
    (void)cache, (void)options;
    return STREAM_COPY_REALS + STREAM_STRIP_REALS + 2 * STREAM_SUMS;
}

/* The tiles across one strip of rows share the fetching of a later strip, a column at a time. */
struct column_prefetch {
    const real *column;
    extent leading;
    struct pace pace;
};

#define EACH_STREAM_SUM UNROLLED for (int j = 0; j < columns; j++) UNROLLED for (int v = 0; v < vectors; v++)

/* Adds `steps` outer products. `count` is less than LANES for the partial vector at the end of the rows. With `copy`, what is read of
 * the long operand is also written there. */
INLINE void stream_round(const int vectors, const int columns, const int steps, int count, vector tile[][STREAM_VECTORS],
                         struct side *a, struct side *b, struct column_prefetch *ahead, real **copy) {
    for (add_credit(&ahead->pace, steps); take_due(&ahead->pace); ahead->column += ahead->leading) {
        UNROLLED for (int i = 0; i < vectors * LANES; i += LINE) __builtin_prefetch(ahead->column + i);
    }
    UNROLLED for (int l = 0; l < steps; l++, a->start += a->depth_step, b->start++) {
        vector slice[STREAM_VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) {
            slice[v] = count < LANES ? load_first(a->start, count) : load(a->start + v * LANES);
            if (copy) {
                store(*copy, slice[v]);
                *copy += LANES;
            }
        }
        EACH_STREAM_SUM tile[j][v] += slice[v] * b->start[j * STREAM_MAX_DEPTH];
    }
}

/* A single column has so little to do in a step that its loop is unrolled. */
INLINE void stream_tile(const int vectors, const int columns, int count, real *sums, extent sum_step, struct side a,
                        struct side b, extent depth, struct column_prefetch *ahead, real **copy) {
    vector tile[STREAM_COLUMNS][STREAM_VECTORS];
    EACH_STREAM_SUM tile[j][v] = load(sums + j * sum_step + v * LANES);
    UNROLL(1) for (; columns == 1 && depth >= 4; depth -= 4) {
        stream_round(vectors, columns, 4, count, tile, &a, &b, ahead, copy);
    }
    UNROLL(1) for (; depth > 0; depth--) stream_round(vectors, columns, 1, count, tile, &a, &b, ahead, copy);
    EACH_STREAM_SUM store(sums + j * sum_step + v * LANES, tile[j][v]);
}

/* Columns that lie a multiple of 1 kB apart evict each other from the first-level cache. Then the first tile
 * leaves a copy in `strip` for the others. */
INLINE void stream_rows(const int vectors, int count, real *sums, extent sum_step, struct side a, struct side b,
                        extent depth, struct column_prefetch ahead, real *strip) {
    extent left = b.length;
    if (strip && left > STREAM_COLUMNS && a.depth_step * REAL_BYTES % 1024 == 0) {
        stream_tile(vectors, STREAM_COLUMNS, count, sums, sum_step, a, b, depth, &ahead, &(real *){strip});
        b.start += STREAM_COLUMNS * b.free_step;
        sums += STREAM_COLUMNS * sum_step;
        left -= STREAM_COLUMNS;
        a.start = strip;
        a.depth_step = vectors * LANES;
    }
    for (; left >= STREAM_COLUMNS; left -= STREAM_COLUMNS) {
        stream_tile(vectors, STREAM_COLUMNS, count, sums, sum_step, a, b, depth, &ahead, 0);
        b.start += STREAM_COLUMNS * b.free_step;
        sums += STREAM_COLUMNS * sum_step;
    }
    for (; left > 0; left--, b.start += b.free_step, sums += sum_step) {
        stream_tile(vectors, 1, count, sums, sum_step, a, b, depth, &ahead, 0);
    }
}

/* One pass down `depth` columns. Near the bottom it fetches the top of the next ones. */
OUTLINED void stream_pass(real *sums, extent sum_step, struct side a, struct side b, extent depth, int fetches,
                          real *strip) {
    const extent tiles = b.length / STREAM_COLUMNS + b.length % STREAM_COLUMNS;
    const extent height = a.length;
    extent i = 0;
    for (; i + STREAM_ROWS <= height; i += STREAM_ROWS, a.start += STREAM_ROWS) {
        const real *column = a.start + STREAM_AHEAD + (i + STREAM_AHEAD < height ? 0 : depth * a.depth_step - height);
        const struct column_prefetch ahead = {column, a.depth_step, pace_of(fetches, tiles)};
        stream_rows(STREAM_VECTORS, LANES, sums + i, sum_step, a, b, depth, ahead, strip);
    }
    for (; i < height; i += LANES, a.start += LANES) {
        const struct column_prefetch idle = {0, 0, pace_of(0, 1)};
        stream_rows(1, least(height - i, LANES), sums + i, sum_step, a, b, depth, idle, 0);
    }
}

OUTLINED void write_streamed(const struct output *out, int is_transposed, const real *sums, extent sum_step,
                             struct range rows, struct range columns) {
    for (extent j = columns.start; j < columns.start + columns.length; j++, sums += sum_step) {
        if (!is_transposed) write_vectors(out, rows, j, sums);
        for (extent i = 0; is_transposed && i < rows.length; i++) write_sum(out, 1, rows.start + i, j, sums[i]);
    }
}

static void multiply_streamed(const struct block *block, const struct block *following, struct shape cache,
                              real *scratch) {
    (void)following;
    const int b_is_long = transposes_a(block->options) || (transposes_b(block->options) && block->args->n > block->args->m);
    const struct sides sides = sides_of(block, b_is_long);
    const struct side a = sides.long_side;
    const struct side b = sides.short_side;
    const extent width = least(even_step(b.length, STREAM_COLUMNS, STREAM_MAX_WIDTH), b.length);
    const extent height = even_step(a.length, STREAM_ROWS, least(STREAM_SUMS / width, STREAM_MAX_HEIGHT));
    const extent k_block = least(cache.depth, width == 1 ? STREAM_MAX_GEMV_DEPTH : STREAM_MAX_DEPTH);
    const extent sum_step = pitch_for(height);
    const int fetches = is_chosen(block->options.prefetch, 1);
    real *copy_b = scratch;
    real *strip = copy_b + STREAM_COPY_REALS;
    real *sums = strip + STREAM_STRIP_REALS;
    for (extent left = 0; left < b.length; left += width) {
        const struct range columns = range_from(left, width, b.length);
        for (extent top = 0; top < a.length; top += height) {
            const struct range rows = range_from(top, height, a.length);
            __builtin_memset(sums, 0, sum_step * columns.length * REAL_BYTES);
            for (extent first = 0; first < block->depth.length; first += k_block) {
                const extent depth = least(k_block, block->depth.length - first);
                for (extent j = 0; j < columns.length; j++) {
                    const real *from = b.start + (left + j) * b.free_step + first * b.depth_step;
                    copy_line(copy_b + j * STREAM_MAX_DEPTH, from, b.depth_step, depth);
                    for (extent l = 0; b.depth_step == 1 && l < depth; l += LINE) __builtin_prefetch(from + depth + l);
                }
                const struct side band = {a.start + top + first * a.depth_step, rows.length, 1, a.depth_step};
                const struct side copy = {copy_b, columns.length, STREAM_MAX_DEPTH, 1};
                stream_pass(sums, sum_step, band, copy, depth, fetches, strip);
            }
            write_streamed(&block->output, sides.is_transposed, sums, sum_step, rows, columns);
        }
    }
    finish_block(block);
}

static const struct method STREAM = {LINE, STREAM_COLUMNS, 1, stream_scratch_reals, multiply_streamed};
