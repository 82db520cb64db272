/* The dot method, for a long operand that has K fastest. Vectors run along K, so that operand is never packed and no
 * lane is wasted on a short side. The register tile is DOT_ROWS of its lines by DOT_COLUMNS lines of the short one. */

/* A pass takes up to DOT_MAX_WIDTH lines of the short operand, and as much of their K as fits in this. */
#define DOT_KEPT_REALS ((128 << 10) / REAL_BYTES)
#define DOT_MAX_WIDTH 48
#define DOT_PADDED_WIDTH (DOT_MAX_WIDTH + DOT_COLUMNS)
#define DOT_SUMS (DOT_PADDED_WIDTH * DOT_ROWS * LANES)

/* The second-level cache is too slow to feed a tile both operands. So the long lines are taken in chunks, which stay in
 * the first level while they are multiplied by all of the short operand. The next chunk is prefetched, which works
 * best at a short distance, so chunks are shorter when the short operand has few lines. */
#define DOT_MAX_CHUNK (32 * LINE)
#define DOT_ROUND (2 * LINE)

INLINE extent dot_chunk_for(extent lines) { return least(most(lines, 2) * 4 * LINE, DOT_MAX_CHUNK); }

/* Each copied line is padded to whole chunks. */
static extent dot_scratch_reals(struct shape cache, struct options options) {
    (void)cache, (void)options;
    return DOT_SUMS + DOT_KEPT_REALS + DOT_PADDED_WIDTH * (DEPTH_UNIT + DOT_MAX_CHUNK);
}

/* A copy of the short operand cannot clash with the long one in the cache. It pays from this many long lines on. */
#define DOT_LINES_FOR_COPY 48

struct dot_chunk {
    /* Past the edge, lines repeat the last one. */
    const real *a[DOT_ROWS];
    struct side b;
    extent depth;
    /* The next chunk, whose prefetching the tiles share. */
    const char *ahead;
    extent ahead_across, ahead_along;
};

#define EACH_DOT_ROW UNROLLED for (int i = 0; i < DOT_ROWS; i++)
#define EACH_DOT_COLUMN UNROLLED for (int j = 0; j < columns; j++)

/* Adds a chunk to the sums of the tile that starts at line `left` of the short operand. */
INLINE void dot_tile(const int columns, struct dot_chunk *chunk, extent left, vector *kept) {
    const real *lines[DOT_COLUMNS];
    vector sums[DOT_COLUMNS][DOT_ROWS], a[DOT_ROWS];
    EACH_DOT_COLUMN {
        lines[j] = chunk->b.start + least(left + j, chunk->b.length - 1) * chunk->b.free_step;
        EACH_DOT_ROW sums[j][i] = kept[j * DOT_ROWS + i];
    }
    extent l = 0;
    compiler_barrier();
    UNROLL(1) for (; l + DOT_ROUND <= chunk->depth; l += DOT_ROUND) {
        UNROLLED for (int at = 0; at < DOT_ROUND; at += LANES) {
            if (at % LINE == 0) {
                EACH_DOT_ROW __builtin_prefetch(chunk->ahead + i * chunk->ahead_across, 0, 2);
                chunk->ahead += chunk->ahead_along;
            }
            EACH_DOT_ROW a[i] = load_strided(chunk->a[i], stride_of(l), 1, at);
            EACH_DOT_COLUMN {
                const vector b = load_strided(lines[j], stride_of(l), 1, at);
                EACH_DOT_ROW sums[j][i] = multiply_add(sums[j][i], a[i], b);
            }
        }
    }
    UNROLL(1) for (; l + LANES <= chunk->depth; l += LANES) {
        EACH_DOT_ROW a[i] = load(chunk->a[i] + l);
        EACH_DOT_COLUMN {
            const vector b = load(lines[j] + l);
            EACH_DOT_ROW sums[j][i] = multiply_add(sums[j][i], a[i], b);
        }
    }
    EACH_DOT_COLUMN EACH_DOT_ROW kept[j * DOT_ROWS + i] = sums[j][i];
    if (l == chunk->depth) return;
    EACH_DOT_COLUMN {
        const vector b = load_first(lines[j] + l, chunk->depth - l);
        EACH_DOT_ROW kept[j * DOT_ROWS + i] += load_first(chunk->a[i] + l, chunk->depth - l) * b;
    }
}

OUTLINED void multiply_chunk(const struct dot_chunk *given, vector *kept) {
    struct dot_chunk chunk = *given;
    extent left = 0;
    for (; left + 1 < chunk.b.length; left += DOT_COLUMNS) dot_tile(DOT_COLUMNS, &chunk, left, kept + left * DOT_ROWS);
    if (left < chunk.b.length) dot_tile(1, &chunk, left, kept + left * DOT_ROWS);
}

/* Copies the short operand chunk by chunk, and line by line within a chunk. */
OUTLINED void copy_chunks(real *to, struct side b, extent depth, extent k_block) {
    for (extent first = 0; first < depth; first += k_block) {
        const extent length = least(k_block, depth - first);
        for (extent j = 0; j < b.length; j++, to += k_block) {
            copy_line(to, b.start + j * b.free_step + first * b.depth_step, b.depth_step, length);
        }
    }
}

/* One block of K, for all of the long operand and the lines of the short one that start at `left`. */
OUTLINED void dot_pass(const struct output *out, struct sides sides, extent left, extent depth, real *scratch) {
    const struct side a = sides.long_side;
    const struct side b = sides.short_side;
    const extent k_block = even_step(depth, DOT_ROUND, dot_chunk_for(b.length));
    const extent tiles = divide_up(b.length, DOT_COLUMNS);
    const int copies = b.depth_step != 1 || (tiles > 1 && a.length >= DOT_LINES_FOR_COPY);
    vector *kept = (vector *)scratch;
    real *copy = scratch + DOT_SUMS;
    if (copies) copy_chunks(copy, b, depth, k_block);
    struct dot_chunk chunk = {.b = {0, b.length, copies ? k_block : b.free_step, 1}};
    chunk.ahead_across = a.free_step * REAL_BYTES;
    chunk.ahead_along = divide_up(LINE_BYTES, tiles);
    for (extent top = 0; top < a.length; top += DOT_ROWS) {
        const real *below = top + DOT_ROWS < a.length ? a.start + (top + DOT_ROWS) * a.free_step : a.start + depth;
        for (extent i = 0; i < tiles * DOT_COLUMNS * DOT_ROWS; i++) kept[i] = (vector){0};
        for (extent first = 0; first < depth; first += k_block) {
            EACH_DOT_ROW chunk.a[i] = a.start + least(top + i, a.length - 1) * a.free_step + first;
            chunk.b.start = copies ? copy + first * b.length : b.start + first;
            chunk.depth = least(k_block, depth - first);
            chunk.ahead = (const char *)(first + k_block < depth ? chunk.a[0] + k_block : below);
            multiply_chunk(&chunk, kept);
        }
        for (extent j = 0; j < b.length; j++) {
            for (extent i = 0; i < least(a.length - top, DOT_ROWS); i++) {
                write_sum(out, sides.is_transposed, top + i, left + j, sum_of_lanes(kept[j * DOT_ROWS + i]));
            }
        }
    }
}

static void multiply_dots(const struct block *block, const struct block *following, struct shape cache, real *scratch) {
    (void)following;
    const int b_is_long = !transposes_a(block->options) || (!transposes_b(block->options) && block->args->n > block->args->m);
    const struct sides sides = sides_of(block, b_is_long);
    const struct side b = sides.short_side;
    const extent width = least(even_step(b.length, DOT_COLUMNS, DOT_MAX_WIDTH), b.length);
    const extent k_block = even_step(block->depth.length, DEPTH_UNIT, least(cache.depth, DOT_KEPT_REALS / width));
    for (extent left = 0; left < b.length; left += width) {
        for (extent first = 0; first < block->depth.length; first += k_block) {
            struct sides part = sides;
            part.long_side.start += first;
            part.short_side.start += left * b.free_step + first * b.depth_step;
            part.short_side.length = least(width, b.length - left);
            const struct output out = output_after(block, first);
            dot_pass(&out, part, left, least(k_block, block->depth.length - first), scratch);
        }
    }
    finish_block(block);
}

static const struct method DOT = {DOT_ROWS, DOT_COLUMNS, 4, dot_scratch_reals, multiply_dots};
