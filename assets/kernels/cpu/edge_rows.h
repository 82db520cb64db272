/* Edge rows are the few rows below the last whole vector. In the register tile they would leave most of a vector's
 * lanes idle, so where B has K fastest they are computed as dot products along K. Their copy has K fastest. */

#define EDGE_TILE_ROWS (TILE_VECTORS > 1 ? 2 : 1)

INLINE extent edge_rows(extent rows, extent depth, struct options options) {
    const int pays = rows > LANES && rows % LANES <= LANES / 2 && depth >= 16 * LANES;
    return PLAIN_INPUT && !transposes_b(options) && pays ? rows % LANES : 0;
}

OUTLINED void pack_edge_rows(real *to, const real *from, const struct block *block, extent rows, extent depth) {
    const extent row_step = transposes_a(block->options) ? block->args->lda : 1;
    const extent depth_step = transposes_a(block->options) ? 1 : block->args->lda;
    for (extent i = 0; i < rows; i++, to += pitch_for(depth)) {
        for (extent l = 0; l < depth; l++) to[l] = from[i * row_step + l * depth_step];
    }
}

#define EACH_EDGE_ROW UNROLLED for (int i = 0; i < EDGE_TILE_ROWS; i++)

/* Multiplies copied rows by the stack's panel of B, and writes them below its tiles. */
OUTLINED void multiply_edge_rows(const struct stack *stack, const real *copy, extent rows) {
    const struct output out = stack->output;
    const struct panel b = stack->b;
    const extent depth = stack->depth;
    const extent pitch = pitch_for(depth);
    for (extent top = 0; top < rows; top += EDGE_TILE_ROWS) {
        vector sums[TILE_COLUMNS][EDGE_TILE_ROWS], a[EDGE_TILE_ROWS];
        const real *lines[EDGE_TILE_ROWS];
        EACH_EDGE_ROW lines[i] = copy + least(top + i, rows - 1) * pitch;
        EACH_COLUMN EACH_EDGE_ROW sums[column][i] = (vector){0};
        extent l = 0;
        UNROLL(1) for (; l + LANES <= depth; l += LANES) {
            EACH_EDGE_ROW a[i] = load(lines[i] + l);
            EACH_COLUMN {
                const vector factor = in_register(load(b.start + column * b.step + l));
                EACH_EDGE_ROW sums[column][i] = multiply_add(sums[column][i], a[i], factor);
            }
        }
        real totals[TILE_COLUMNS][EDGE_TILE_ROWS];
        EACH_COLUMN EACH_EDGE_ROW totals[column][i] = sum_of_lanes(sums[column][i]);
        for (int column = 0; column < stack->columns; column++) {
            for (extent i = top; i < least(top + EDGE_TILE_ROWS, rows); i++) {
                const real *x = copy + i * pitch;
                const real *y = b.start + column * b.step;
                real sum = totals[column][i - top];
                for (extent rest = l; rest < depth; rest++) sum += x[rest] * y[rest];
                write_real(&out, i, column, sum);
            }
        }
    }
}
