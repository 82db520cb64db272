/* The dot method, for a long operand that has K fastest. Vectors run along K, so that operand is never packed and no
 * lane is wasted on a short side. The register tile is DOT_ROWS of its lines by DOT_COLUMNS lines of the short one. */

/* As many lines of the short operand are worked on at once as fit in this. */
#define DOT_KEPT_REALS ((256 << 10) / REAL_BYTES)

static extent dot_scratch_reals(struct shape cache) {
    return DOT_KEPT_REALS + 2 * DOT_COLUMNS * pitch_for(cache.depth);
}

struct dot_tile {
    /* Past the edge, lines repeat the last one. */
    const real *a[DOT_ROWS], *b[DOT_COLUMNS];
    /* At each step the tile fetches from DOT_ROWS lines, and moves on by a part of a vector. */
    const char *ahead;
    extent ahead_across, ahead_along;
    extent depth;
};

#define EACH_DOT UNROLLED for (int j = 0; j < columns; j++) UNROLLED for (int i = 0; i < DOT_ROWS; i++)

INLINE void add_products(const int columns, vector sums[][DOT_ROWS], const struct dot_tile *tile, extent l, int count) {
    vector a[DOT_ROWS], b = {0};
    UNROLLED for (int i = 0; i < DOT_ROWS; i++) a[i] = count ? load_first(tile->a[i] + l, count) : load(tile->a[i] + l);
    EACH_DOT {
        if (i == 0) b = count ? load_first(tile->b[j] + l, count) : in_register(load(tile->b[j] + l));
        sums[j][i] += a[i] * b;
    }
}

INLINE void dot_columns(const int columns, const struct dot_tile *tile, real totals[][DOT_ROWS]) {
    vector sums[DOT_COLUMNS][DOT_ROWS];
    EACH_DOT sums[j][i] = (vector){0};
    const char *ahead = tile->ahead;
    extent l = 0;
    UNROLL(1) for (; l + LANES <= tile->depth; l += LANES, ahead += tile->ahead_along) {
        UNROLLED for (int i = 0; i < DOT_ROWS; i++) __builtin_prefetch(ahead + i * tile->ahead_across, 0, 2);
        add_products(columns, sums, tile, l, 0);
    }
    if (l < tile->depth) add_products(columns, sums, tile, l, tile->depth - l);
    EACH_DOT totals[j][i] = sum_of_lanes(sums[j][i]);
}

OUTLINED void dot_tile(const struct dot_tile *tile, int columns, real totals[][DOT_ROWS]) {
    if (columns > 1) dot_columns(DOT_COLUMNS, tile, totals);
    else dot_columns(1, tile, totals);
}

/* One stretch of K, for all of the long operand and the lines of the short one that start at `left`. */
OUTLINED void dot_pass(const struct output *out, struct sides sides, extent left, extent depth) {
    const struct side a = sides.lengthy, b = sides.brief;
    struct dot_tile tile = {.depth = depth, .ahead_across = a.free_step * REAL_BYTES};
    const extent tiles = divide_up(b.length, DOT_COLUMNS), share = depth * REAL_BYTES / tiles;
    tile.ahead_along = divide_up(VECTOR_BYTES, tiles);
    for (extent top = 0; top < a.length; top += DOT_ROWS) {
        UNROLLED for (int i = 0; i < DOT_ROWS; i++) tile.a[i] = a.start + least(top + i, a.length - 1) * a.free_step;
        tile.ahead = (const char *)(top + DOT_ROWS < a.length ? tile.a[0] + DOT_ROWS * a.free_step : a.start + depth);
        for (extent first = 0; first < b.length; first += DOT_COLUMNS, tile.ahead += share) {
            UNROLLED for (int j = 0; j < DOT_COLUMNS; j++) {
                tile.b[j] = b.start + least(first + j, b.length - 1) * b.free_step;
            }
            const int rows = least(a.length - top, DOT_ROWS), columns = least(b.length - first, DOT_COLUMNS);
            real totals[DOT_COLUMNS][DOT_ROWS];
            dot_tile(&tile, columns, totals);
            for (int j = 0; j < columns; j++) {
                for (int i = 0; i < rows; i++) {
                    write_sum(out, sides.is_transposed, top + i, left + first + j, totals[j][i]);
                }
            }
        }
    }
}

static void multiply_dots(const struct block *block, const struct block *following, struct shape cache, real *scratch) {
    (void)following;
    const int b_is_long = !TRANSPOSE_A || (!TRANSPOSE_B && block->args->n > block->args->m);
    const struct sides sides = sides_of(block, b_is_long);
    const struct side b = sides.brief;
    const extent stretch = even_step(block->depth.length, DEPTH_UNIT, cache.depth), pitch = pitch_for(stretch);
    const extent width = even_step(b.length, DOT_COLUMNS, DOT_KEPT_REALS / pitch);
    for (extent left = 0; left < b.length; left += width) {
        for (extent first = 0; first < block->depth.length; first += stretch) {
            const extent depth = least(stretch, block->depth.length - first);
            struct sides part = sides;
            part.lengthy.start += first;
            part.brief.start += left * b.free_step + first * b.depth_step;
            part.brief.length = least(width, b.length - left);
            if (b.depth_step != 1) {
                for (extent l = 0; l < depth; l++) {
                    const real *from = part.brief.start + l * b.depth_step;
                    for (extent j = 0; j < part.brief.length; j++) scratch[j * pitch + l] = from[j * b.free_step];
                }
                part.brief = (struct side){scratch, part.brief.length, pitch, 1};
            }
            const struct output out = output_after(block, first);
            dot_pass(&out, part, left, depth);
        }
    }
}

static const struct method DOT = {DOT_ROWS, DOT_COLUMNS, dot_scratch_reals, multiply_dots};
