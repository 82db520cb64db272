/* The register tile: TILE_VECTORS vectors down by TILE_COLUMNS columns of D, summed as outer products. */

#define TILE_ROWS (TILE_VECTORS * LANES)

/* A strip of A or B that is one tile wide, in place or packed. In A, `step` leads from one K to the next. In B it does
 * so if B is transposed, and otherwise leads from one column to the next. */
struct panel {
    const real *start;
    extent step;
};

/* Memory that a tile fetches for later while it works: TILE_COLUMNS cache lines that lie `across` apart for every LINE
 * steps of K, and then as many again `along` further on. */
struct fetch {
    const real *start;
    extent across, along;
};

/* The operands of one tile, whose corner is (i, j). */
struct tile {
    struct panel a, b;
    struct fetch fetch;
    const struct output *output;
    /* The corner of C in the tile that comes next. */
    const real *next_output;
    extent depth, i, j;
    int rows, columns;
};

/* Writes a tile that hangs over the edge of D. */
OUTLINED void write_ragged_tile(const struct tile *tile, const vector *sums) {
    const struct output out = *tile->output;
    for (int column = 0; column < tile->columns; column++) {
        const real *c = out.c + tile->i + (tile->j + column) * out.ldc;
        real *d = out.d + tile->i + (tile->j + column) * out.ldd;
        for (int row = 0; row < tile->rows; row += LANES) {
            write_vector(&out, d + row, c + row, sums[column * TILE_VECTORS + row / LANES], tile->rows - row);
        }
    }
}

#define EACH_COLUMN UNROLLED for (int column = 0; column < TILE_COLUMNS; column++)
#define EACH_SUM EACH_COLUMN UNROLLED for (int v = 0; v < vectors; v++)

INLINE void add_outer_product(const int vectors, vector sums[][TILE_VECTORS], struct panel *a, struct panel *b) {
    vector slice[TILE_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) slice[v] = load(a->start + v * LANES);
    EACH_SUM sums[column][v] += slice[v] * b->start[TRANSPOSE_B ? column : column * b->step];
    a->start += a->step;
    b->start += TRANSPOSE_B ? b->step : 1;
}

/* Fetches a column of C for every eight steps of K, since a whole tile at once would stall the sums. */
INLINE const real *fetch_output(const real *column, extent ldc) {
    UNROLLED for (int steps = 0; steps < LINE; steps += 8, column += ldc) {
        UNROLLED for (int row = 0; row < TILE_ROWS + LINE - 1; row += LINE) {
            __builtin_prefetch(column + least(row, TILE_ROWS - 1));
        }
    }
    return column;
}

INLINE void multiply_vectors(const int vectors, const struct tile *tile) {
    /* With few sums each multiply-add would wait for the one before, so odd steps of K get sums of their own. */
    const int alternates = vectors * TILE_COLUMNS <= 6;
    vector sums[TILE_COLUMNS][TILE_VECTORS], odd_sums[TILE_COLUMNS][TILE_VECTORS];
    EACH_SUM sums[column][v] = odd_sums[column][v] = (vector){0};
    struct panel a = tile->a, b = tile->b;
    struct fetch fetch = tile->fetch;
    const extent ldc = tile->output->ldc;
    const real *unfetched = tile->next_output, *const end = unfetched + TILE_COLUMNS * ldc;
    for (extent lines = tile->depth / LINE; lines > 0; lines--, fetch.start += fetch.along) {
        if (unfetched < end) unfetched = fetch_output(unfetched, ldc);
        EACH_COLUMN __builtin_prefetch(fetch.start + column * fetch.across, 0, 2);
        UNROLL(4) for (int l = 0; l < LINE; l += 1 + alternates) {
            add_outer_product(vectors, sums, &a, &b);
            if (alternates) add_outer_product(vectors, odd_sums, &a, &b);
        }
    }
    if (alternates) {
        EACH_SUM sums[column][v] += odd_sums[column][v];
    }
    UNROLL(1) for (extent l = tile->depth % LINE; l > 0; l--) add_outer_product(vectors, sums, &a, &b);

    if (tile->rows < vectors * LANES || tile->columns < TILE_COLUMNS) {
        vector spilled[TILE_COLUMNS * TILE_VECTORS];
        EACH_SUM spilled[column * TILE_VECTORS + v] = sums[column][v];
        write_ragged_tile(tile, spilled);
        return;
    }
    const struct output out = *tile->output;
    const real *c = out.c + tile->i + tile->j * out.ldc;
    real *d = out.d + tile->i + tile->j * out.ldd;
    if (out.alpha != 1) {
        EACH_SUM sums[column][v] *= out.alpha;
    }
    if (out.beta != 0) {
        EACH_SUM sums[column][v] += load(c + column * out.ldc + v * LANES) * out.beta;
    }
    EACH_SUM store(d + column * out.ldd + v * LANES, sums[column][v]);
}

/* A tile with fewer rows runs a loop with fewer vectors. */
OUTLINED void multiply_tile(const struct tile *tile) {
#define WITH_VECTORS(count) \
    if (count <= TILE_VECTORS && (count == 1 || tile->rows > (count - 1) * LANES)) { \
        multiply_vectors(count <= TILE_VECTORS ? count : 1, tile); \
        return; \
    }
    WITH_VECTORS(6) WITH_VECTORS(5) WITH_VECTORS(4) WITH_VECTORS(3) WITH_VECTORS(2) WITH_VECTORS(1)
}
