/* The stream method, for a long operand that has its free index fastest. It reads a few of its columns side by side
 * from top to bottom, as memory likes best, and adds them into sums that stay in cache. The cache block's depth
 * is the number of those columns. */

#define STREAM_ROWS (STREAM_VECTORS * LANES)
#define STREAM_MOST_DEPTH 64
#define STREAM_MOST_WIDTH 48
#define STREAM_COPY_REALS (STREAM_MOST_DEPTH * 64)

/* The sums of all columns fit in the second-level cache, and those of a single column in the first. */
#define STREAM_SUMS ((128 << 10) / REAL_BYTES)
#define STREAM_MOST_HEIGHT ((16 << 10) / REAL_BYTES)

/* How far ahead each column is fetched. */
#define STREAM_AHEAD (STREAM_ROWS + 5 * LINE)

/* Twice the sums leaves room for their padding. */
static extent stream_scratch_reals(struct shape cache) {
    (void)cache;
    return STREAM_COPY_REALS + 2 * STREAM_SUMS;
}

/* Adds `depth` outer products to a tile of sums. `count` is less than LANES for the ragged end of the rows. */
INLINE void stream_tile(const int vectors, const int columns, int count, real *sums, extent sum_step, const real *a,
                        extent a_step, const real *b, extent b_step, extent depth) {
    vector tile[STREAM_COLUMNS][STREAM_VECTORS], slice[STREAM_VECTORS];
#define EACH_STREAM_SUM UNROLLED for (int j = 0; j < columns; j++) UNROLLED for (int v = 0; v < vectors; v++)
    EACH_STREAM_SUM tile[j][v] = load(sums + j * sum_step + v * LANES);
    UNROLL(1) do {
        UNROLLED for (int v = 0; v < vectors; v++) slice[v] = count < LANES ? load_first(a, count) : load(a + v * LANES);
        EACH_STREAM_SUM tile[j][v] += slice[v] * b[j];
        a += a_step, b += b_step;
    } while (--depth);
    EACH_STREAM_SUM store(sums + j * sum_step + v * LANES, tile[j][v]);
}

/* The tiles across one strip of rows. Before each, `share` of the columns are fetched from `ahead`. */
INLINE void stream_rows(const int vectors, int count, real *sums, extent sum_step, const real *a, extent a_step,
                        const real *b, extent width, extent depth, const real *ahead, extent share) {
    for (extent j = 0, fetched = 0; j < width;) {
        for (extent end = least(fetched + share, depth); fetched < end; fetched++) {
            UNROLLED for (int i = 0; i < vectors * LANES; i += LINE) __builtin_prefetch(ahead + fetched * a_step + i);
        }
        if (j + STREAM_COLUMNS <= width) {
            stream_tile(vectors, STREAM_COLUMNS, count, sums + j * sum_step, sum_step, a, a_step, b + j, width, depth);
            j += STREAM_COLUMNS;
        } else {
            stream_tile(vectors, 1, count, sums + j * sum_step, sum_step, a, a_step, b + j, width, depth);
            j++;
        }
    }
}

/* One pass down `depth` columns. Near the bottom it fetches the top of the next ones. */
OUTLINED void stream_pass(real *sums, extent sum_step, const real *a, extent a_step, extent height, const real *b,
                          extent width, extent depth, int fetches) {
    const extent share = fetches ? divide_up(depth, width / STREAM_COLUMNS + width % STREAM_COLUMNS) : 0;
    extent i = 0;
    for (; i + STREAM_ROWS <= height; i += STREAM_ROWS) {
        const real *ahead = a + i + STREAM_AHEAD + (i + STREAM_AHEAD < height ? 0 : depth * a_step - height);
        stream_rows(STREAM_VECTORS, LANES, sums + i, sum_step, a + i, a_step, b, width, depth, ahead, share);
    }
    for (; i < height; i += LANES) {
        stream_rows(1, least(height - i, LANES), sums + i, sum_step, a + i, a_step, b, width, depth, a, 0);
    }
}

OUTLINED void write_streamed(const struct output *out, int is_transposed, const real *sums, extent sum_step,
                             struct range rows, struct range columns) {
    for (extent j = columns.start; j < columns.start + columns.length; j++, sums += sum_step) {
        const real *c = out->c + rows.start + j * out->ldc;
        real *d = out->d + rows.start + j * out->ldd;
        for (extent i = 0; i < rows.length; i += is_transposed ? 1 : LANES) {
            if (is_transposed) write_sum(out, 1, rows.start + i, j, sums[i]);
            else write_vector(out, d + i, c + i, load(sums + i), rows.length - i);
        }
    }
}

static void multiply_streamed(const struct block *block, struct shape cache, real *scratch) {
    const int b_is_long = TRANSPOSE_A || (TRANSPOSE_B && block->args->n > block->args->m);
    const struct sides sides = sides_of(block, b_is_long);
    const struct side a = sides.lengthy, b = sides.brief;
    const extent width = least(even_step(b.length, STREAM_COLUMNS, STREAM_MOST_WIDTH), b.length);
    const extent height = even_step(a.length, STREAM_ROWS, least(STREAM_SUMS / width, STREAM_MOST_HEIGHT));
    const extent stretch = least(cache.depth, STREAM_MOST_DEPTH), sum_step = pitch_for(height);
    const int fetches = is_chosen(block->options.prefetch, 1);
    real *copy_b = scratch, *sums = scratch + STREAM_COPY_REALS;
    for (extent left = 0; left < b.length; left += width) {
        const struct range columns = range_from(left, width, b.length);
        for (extent top = 0; top < a.length; top += height) {
            const struct range rows = range_from(top, height, a.length);
            __builtin_memset(sums, 0, sum_step * columns.length * REAL_BYTES);
            for (extent first = 0; first < block->depth.length; first += stretch) {
                const extent depth = least(stretch, block->depth.length - first);
                for (extent j = 0; j < columns.length; j++) {
                    const real *from = b.start + (left + j) * b.free_step + first * b.depth_step;
                    for (extent l = 0; l < depth; l++) copy_b[l * columns.length + j] = from[l * b.depth_step];
                }
                const real *corner = a.start + top + first * a.depth_step;
                stream_pass(sums, sum_step, corner, a.depth_step, rows.length, copy_b, columns.length, depth, fetches);
            }
            write_streamed(&block->output, sides.is_transposed, sums, sum_step, rows, columns);
        }
    }
}

static const struct method STREAM = {LINE, STREAM_COLUMNS, stream_scratch_reals, multiply_streamed};
