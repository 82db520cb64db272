/* A step of the packed method: where its operands lie, and how they are packed. */

/* B is packed just before its first use, this many columns at a time, so that it is still in cache. */
INLINE extent column_group(struct options options) {
    return (transposes_b(options) ? 6 * LINE : 48) / TILE_COLUMNS * TILE_COLUMNS;
}

/* One block of A times one group of columns of B. The ranges count from the corner of the task's block. */
struct step {
    const struct block *block;
    struct range rows, columns, depth;
    /* Whether the operand is used for the first time, and so has yet to be packed. */
    int new_a, new_b;
    /* Whether the B that is in use stays in the second-level cache from one block of A to the next. */
    int is_b_small;
    real *copy_a, *copy_b;
};

/* In place, an operand with the free index fastest costs a cache line and maybe a page for each step of K. */
INLINE int spans_many_pages(const struct block *block, extent leading) {
    return leading * block->depth.length * REAL_BYTES > 32768;
}

INLINE int packs_a(const struct block *block) {
    if (!PLAIN_INPUT || transposes_a(block->options)) return 1;
    return is_chosen(block->options.pack_a, spans_many_pages(block, block->args->lda));
}

INLINE int packs_b(const struct block *block) {
    if (!PLAIN_INPUT) return 1;
    const int pays =
        transposes_b(block->options) ? spans_many_pages(block, block->args->ldb) : block->rows.length > 1500;
    return is_chosen(block->options.pack_b, pays);
}

/* Even an operand that is used in place has its partial last panel packed. */
INLINE extent rows_in_place(const struct block *block, extent rows) {
    return packs_a(block) ? 0 : rows % LANES ? rows / TILE_ROWS * TILE_ROWS : rows;
}

INLINE extent columns_in_place(const struct block *block, extent columns) {
    return packs_b(block) ? 0 : columns / TILE_COLUMNS * TILE_COLUMNS;
}

INLINE const real *corner_of_a(const struct step *step) {
    const struct block *block = step->block;
    extent i = block->rows.start + step->rows.start;
    extent l = block->depth.start + step->depth.start;
    const extent lda = block->args->lda;
    return (const real *)block->a + (transposes_a(block->options) ? i * lda + l : i + l * lda);
}

INLINE const real *corner_of_b(const struct step *step) {
    const struct block *block = step->block;
    extent j = block->columns.start + step->columns.start;
    extent l = block->depth.start + step->depth.start;
    const extent ldb = block->args->ldb;
    return (const real *)block->b + (transposes_b(block->options) ? j + l * ldb : j * ldb + l);
}

INLINE struct panel panel_of_b(const struct step *step, extent j) {
    const struct block *block = step->block;
    const extent ldb = block->args->ldb;
    const extent pitch = pitch_for(step->depth.length);
    if (j < columns_in_place(block, step->columns.length)) {
        return (struct panel){corner_of_b(step) + j * (transposes_b(block->options) ? 1 : ldb), ldb};
    }
    return (struct panel){step->copy_b + j * pitch, transposes_b(block->options) ? TILE_COLUMNS : pitch};
}

INLINE extent tiled_rows(const struct step *step) {
    return step->rows.length - edge_rows(step->rows.length, step->depth.length, step->block->options);
}

INLINE real *copy_of_edge_rows(const struct step *step) {
    return step->copy_a + round_up(tiled_rows(step), TILE_ROWS) * pitch_for(step->depth.length);
}

static void pack_step(const struct step *step) {
    const struct block *block = step->block;
    const struct range depth = {block->depth.start + step->depth.start, step->depth.length};
    const extent tiled = tiled_rows(step);
    const extent lda = block->args->lda;
    const extent i = rows_in_place(block, tiled);
    const extent j = columns_in_place(block, step->columns.length);
    if (step->new_a && i < tiled) {
        struct range rows = {block->rows.start + step->rows.start + i, tiled - i};
        pack_a(step->copy_a + i * pitch_for(depth.length), block, rows, depth);
    }
    if (step->new_a && tiled < step->rows.length) {
        const real *from = corner_of_a(step) + tiled * (transposes_a(block->options) ? lda : 1);
        pack_edge_rows(copy_of_edge_rows(step), from, block, step->rows.length - tiled, depth.length);
    }
    if (step->new_b && j < step->columns.length) {
        struct range columns = {block->columns.start + step->columns.start + j, step->columns.length - j};
        pack_b(step->copy_b + j * pitch_for(depth.length), block, columns, depth);
    }
}

/* The output from the step's corner on. */
INLINE struct output output_of(const struct step *step) {
    struct output out = output_after(step->block, step->depth.start);
    out.c += step->rows.start + step->columns.start * out.ldc;
    out.d += step->rows.start + step->columns.start * out.ldd;
    return out;
}
