/* The register tile: TILE_VECTORS vectors down by TILE_COLUMNS columns of D, summed as outer products. */

/* A strip of A or B that is one tile wide, in place or packed. In A, `step` leads from one K to the next. In B it does
 * so if B is transposed, and otherwise leads from one column to the next. */
struct panel {
    const real *start;
    extent step;
};

/* Writes a tile that hangs over the edge of D. */
OUTLINED void write_ragged_tile(const vector *sums, const struct output *out, extent i, extent j, int rows, int columns) {
    const real alpha = out->alpha, beta = out->beta;
    for (int column = 0; column < columns; column++) {
        const real *c = out->c + i + (j + column) * out->ldc;
        real *d = out->d + i + (j + column) * out->ldd;
        for (int row = 0; row < rows; row += LANES) {
            vector value = sums[column * TILE_VECTORS + row / LANES] * alpha;
            if (row + LANES <= rows) {
                store(d + row, beta == 0 ? value : value + load(c + row) * beta);
            } else {
                store_first(d + row, beta == 0 ? value : value + load_first(c + row, rows - row) * beta, rows - row);
            }
        }
    }
}

#define EACH_SUM \
    UNROLLED for (int column = 0; column < TILE_COLUMNS; column++) UNROLLED for (int v = 0; v < vectors; v++)

INLINE void multiply_vectors(const int vectors, struct panel a, struct panel b, extent depth, const struct output *out,
                             extent i, extent j, int rows, int columns) {
    vector sums[TILE_COLUMNS][TILE_VECTORS];
    EACH_SUM sums[column][v] = (vector){0};
    if (PREFETCH) {
        UNROLLED for (int column = 0; column < TILE_COLUMNS; column++) {
            UNROLLED for (int row = 0; row < vectors * LANES + LINE - 1; row += LINE) {
                __builtin_prefetch(out->c + i + (j + column) * out->ldc + least(row, vectors * LANES - 1));
            }
        }
    }
    UNROLL(4) for (extent l = 0; l < depth; l++) {
        vector slice[TILE_VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) slice[v] = load(a.start + v * LANES);
        EACH_SUM sums[column][v] += slice[v] * b.start[TRANSPOSE_B ? column : column * b.step];
        a.start += a.step;
        b.start += TRANSPOSE_B ? b.step : 1;
    }
    if (rows < vectors * LANES || columns < TILE_COLUMNS) {
        vector spilled[TILE_COLUMNS * TILE_VECTORS];
        EACH_SUM spilled[column * TILE_VECTORS + v] = sums[column][v];
        write_ragged_tile(spilled, out, i, j, rows, columns);
        return;
    }
    const struct output to = *out;
    const real *c = to.c + i + j * to.ldc;
    real *d = to.d + i + j * to.ldd;
    EACH_SUM sums[column][v] *= to.alpha;
    if (to.beta != 0) {
        EACH_SUM sums[column][v] += load(c + column * to.ldc + v * LANES) * to.beta;
    }
    EACH_SUM store(d + column * to.ldd + v * LANES, sums[column][v]);
}

/* Multiplies two panels into the tile at (i, j). A tile with fewer rows runs a loop with fewer vectors. */
OUTLINED void multiply_tile(struct panel a, struct panel b, extent depth, const struct output *out, extent i, extent j,
                            int rows, int columns) {
#define WITH_VECTORS(count) \
    if (count <= TILE_VECTORS && (count == 1 || rows > (count - 1) * LANES)) { \
        multiply_vectors(count <= TILE_VECTORS ? count : 1, a, b, depth, out, i, j, rows, columns); \
        return; \
    }
    WITH_VECTORS(6) WITH_VECTORS(5) WITH_VECTORS(4) WITH_VECTORS(3) WITH_VECTORS(2) WITH_VECTORS(1)
}
