/* The register tile: TILE_VECTORS vectors down by TILE_COLUMNS columns of D, summed as outer products. */

#define TILE_ROWS (TILE_VECTORS * LANES)

/* The steps of K in one round of the inner loop, which then has about a hundred multiply-adds. */
#define ROUND (TILE_VECTORS * TILE_COLUMNS > 16 ? 4 : 8)

/* A strip of A or B that is one tile wide, in place or packed. `step` is the distance from one K to the next,
 * except in an untransposed B, where it is the distance between columns. */
struct panel {
    const real *start;
    extent step;
};

/* Tiles that lie one below the other, and so share a panel of B. The panels of A are `pitch` apart. */
struct stack {
    struct panel a, b;
    extent pitch, depth, rows;
    int columns, is_b_transposed;
    struct output output;
    /* The lines to fetch meanwhile. */
    const uint64_t *unfetched;
    struct pace pace;
};

/* Writes a tile that hangs over the edge of D. */
OUTLINED void write_partial_tile(const struct stack *stack, const vector *sums) {
    const struct output out = stack->output;
    const extent rows = least(stack->rows, TILE_ROWS);
    for (int column = 0; column < stack->columns; column++) {
        const real *c = out.c + column * out.ldc;
        real *d = out.d + column * out.ldd;
        for (int row = 0; row < rows; row += LANES) {
            write_vector(&out, d + row, c + row, sums[column * TILE_VECTORS + row / LANES], rows - row);
        }
    }
}

#define EACH_COLUMN UNROLLED for (int column = 0; column < TILE_COLUMNS; column++)
#define EACH_VECTOR UNROLLED for (int v = 0; v < vectors; v++)
#define EACH_SUM EACH_COLUMN EACH_VECTOR

#define MAX_B_STARTS ((TILE_COLUMNS + 3) / 4)
#define EACH_B_START UNROLLED for (int i = 0; i < b_starts; i++)

/* A tile's current position in its panels. */
struct cursor {
    const real *a, *b[MAX_B_STARTS];
    struct stride in_a, in_b;
};

/* Adds the outer product that lies `l` steps of K past the cursor, for 0 to 3 of them. */
INLINE void add_outer_product(const int vectors, const int is_b_transposed, vector sums[][TILE_VECTORS],
                              const struct cursor *at, const int l) {
    vector slice[TILE_VECTORS];
    EACH_VECTOR slice[v] = load_strided(at->a, at->in_a, l % 4, v * LANES);
    EACH_COLUMN {
        const real *b = at->b[is_b_transposed ? 0 : column / 4];
        const vector factor = splat_strided(b, at->in_b, (is_b_transposed ? l : column) % 4, is_b_transposed ? column : l);
        EACH_VECTOR sums[column][v] = multiply_add(sums[column][v], slice[v], factor);
    }
}

INLINE void write_tile(const int vectors, vector sums[][TILE_VECTORS], const struct output *out) {
    const real *c = out->c;
    real *d = out->d;
    const extent ldc = out->ldc;
    const extent ldd = out->ldd;
    const real alpha = out->alpha;
    const real beta = out->beta;
    if (alpha != 1) {
        EACH_SUM sums[column][v] *= alpha;
    }
    if (beta != 0) {
        EACH_COLUMN {
            EACH_VECTOR sums[column][v] = sums[column][v] + load(c + v * LANES) * beta;
            c += ldc;
        }
    }
    EACH_COLUMN {
        EACH_VECTOR store(d + v * LANES, sums[column][v]);
        d += ldd;
    }
}

/* Multiplies the stack's top tile, and advances the stack to the next. */
INLINE void multiply_vectors(const int vectors, const int is_b_transposed, struct stack *stack) {
    /* With few sums each multiply-add would wait for the one before, so odd steps of K get sums of their own. */
    const int alternates = vectors * TILE_COLUMNS <= 6;
    const int b_starts = is_b_transposed ? 1 : MAX_B_STARTS;
    vector sums[TILE_COLUMNS][TILE_VECTORS], odd_sums[TILE_COLUMNS][TILE_VECTORS];
    EACH_SUM sums[column][v] = odd_sums[column][v] = (vector){0};
    struct cursor at = {stack->a.start, {0}, stride_of(stack->a.step), stride_of(stack->b.step)};
    EACH_B_START at.b[i] = stack->b.start + 4 * i * stack->b.step;
    const uint64_t *unfetched = stack->unfetched;
    struct pace pace = stack->pace;
    compiler_barrier();
    UNROLL(1) for (extent l = (uint64_t)stack->depth % ROUND; l > 0; l--) {
        add_outer_product(vectors, is_b_transposed, sums, &at, 0);
        at.a = stepped(at.a, at.in_a, 1);
        EACH_B_START at.b[i] = is_b_transposed ? stepped(at.b[i], at.in_b, 1) : at.b[i] + 1;
    }
    UNROLL(1) for (extent rounds = (uint64_t)stack->depth / ROUND; rounds > 0; rounds--) {
        for (add_credit(&pace, 1); take_due(&pace);) fetch_listed(unfetched++);
        UNROLLED for (int l = 0; l < ROUND; l++) {
            add_outer_product(vectors, is_b_transposed, alternates && l % 2 ? odd_sums : sums, &at, l);
            if (l % 4 < 3) continue;
            at.a = stepped(at.a, at.in_a, 4);
            if (is_b_transposed) at.b[0] = stepped(at.b[0], at.in_b, 4);
        }
        if (!is_b_transposed) EACH_B_START at.b[i] += ROUND;
    }
    stack->unfetched = unfetched;
    stack->pace.credit = pace.credit;
    if (alternates) {
        EACH_SUM sums[column][v] += odd_sums[column][v];
    }

    if (stack->rows < vectors * LANES || stack->columns < TILE_COLUMNS) {
        vector spilled[TILE_COLUMNS * TILE_VECTORS];
        EACH_SUM spilled[column * TILE_VECTORS + v] = sums[column][v];
        write_partial_tile(stack, spilled);
    } else {
        write_tile(vectors, sums, &stack->output);
    }
    const extent rows = least(stack->rows, TILE_ROWS);
    stack->a.start += stack->pitch;
    stack->output.c += rows;
    stack->output.d += rows;
    stack->rows -= rows;
}

/* A program for both layouts of B has a loop for each. */
INLINE void multiply_tile(const int vectors, struct stack *stack) {
    if (TRANSPOSE_B == 2 ? stack->is_b_transposed : TRANSPOSE_B == 1) multiply_vectors(vectors, 1, stack);
    else multiply_vectors(vectors, 0, stack);
}

/* A last tile with fewer rows runs a loop with fewer vectors. */
OUTLINED void multiply_short_tile(struct stack *stack) {
#define WITH_VECTORS(count) \
    if (count < TILE_VECTORS && (count == 1 || stack->rows > (count - 1) * LANES)) { \
        multiply_tile(count < TILE_VECTORS ? count : 1, stack); \
        return; \
    }
    WITH_VECTORS(5) WITH_VECTORS(4) WITH_VECTORS(3) WITH_VECTORS(2) WITH_VECTORS(1)
    (void)stack;
}

OUTLINED void multiply_stack(struct stack *stack) {
    while (stack->rows > TILE_ROWS - LANES) multiply_tile(TILE_VECTORS, stack);
    if (stack->rows > 0) multiply_short_tile(stack);
}
