/* The packed family. A block of A stays in the second-level cache and a panel of B in the first, while the register
 * tile runs down the columns of D. PACK_A and PACK_B are 1 to copy an operand, 0 to use it in place, or -1 to decide
 * by the size. */

static extent scratch_reals(struct shape cache) { return (cache.rows + cache.columns) * column_pitch(cache.depth); }

/* In place, A costs a cache line and maybe a page for each step of K, which only a small A or a single use excuses. */
INLINE int packs_a(const struct block *block) {
    if (!PLAIN_INPUT || TRANSPOSE_A || PACK_A >= 0) return !PLAIN_INPUT || TRANSPOSE_A || PACK_A > 0;
    return block->args->lda * block->depth.length * REAL_BYTES > 32768;
}

INLINE int packs_b(const struct block *block, struct shape cache) {
    if (!PLAIN_INPUT || PACK_B >= 0) return !PLAIN_INPUT || PACK_B > 0;
    if (TRANSPOSE_B) return block->args->ldb * block->depth.length * REAL_BYTES > 32768;
    return block->rows.length > 2 * cache.rows;
}

/* B is packed just before its first use, this many columns at a time, so that it is still in cache. */
#define COLUMN_GROUP (TILE_COLUMNS * (TRANSPOSE_B ? 16 : 1))

/* The product of one cache block. Rows and columns count from the corner of the task's block. */
static void multiply_cache_block(const struct block *block, const struct output *out, struct range rows,
                                 struct range columns, struct range depth, struct shape cache, real *scratch) {
    const extent pitch = column_pitch(depth.length), lda = block->args->lda, ldb = block->args->ldb;
    const extent top = block->rows.start + rows.start, left = block->columns.start + columns.start;
    real *copy_a = scratch, *copy_b = scratch + cache.rows * column_pitch(cache.depth);
    /* Even an operand that is used in place has its ragged last panel packed. */
    const extent whole_rows = rows.length % LANES ? rows.length / TILE_ROWS * TILE_ROWS : rows.length;
    const extent rows_in_place = packs_a(block) ? 0 : whole_rows;
    const extent columns_in_place = packs_b(block, cache) ? 0 : columns.length / TILE_COLUMNS * TILE_COLUMNS;
    if (rows_in_place < rows.length) {
        pack_a(copy_a, block, (struct range){top + rows_in_place, rows.length - rows_in_place}, depth);
    }
    for (extent j = 0; j < columns.length; j += TILE_COLUMNS) {
        struct panel b;
        if (j < columns_in_place) {
            extent corner = TRANSPOSE_B ? left + j + depth.start * ldb : (left + j) * ldb + depth.start;
            b = (struct panel){(const real *)block->b + corner, ldb};
        } else {
            extent nth = j - columns_in_place;
            real *copy = copy_b + (rows.length == block->rows.length ? nth % COLUMN_GROUP : nth) * pitch;
            if (rows.start == 0 && nth % COLUMN_GROUP == 0) {
                pack_b(copy, block, (struct range){left + j, least(COLUMN_GROUP, columns.length - j)}, depth);
            }
            b = packed_b(copy, depth.length);
        }
        for (extent i = 0; i < rows.length; i += TILE_ROWS) {
            struct panel a = i < rows_in_place ? (struct panel){(const real *)block->a + top + i + depth.start * lda, lda}
                                               : (struct panel){copy_a + (i - rows_in_place) * pitch, TILE_ROWS};
            multiply_tile(a, b, depth.length, out, rows.start + i, columns.start + j, least(rows.length - i, TILE_ROWS),
                          least(columns.length - j, TILE_COLUMNS));
        }
    }
}

static void multiply_block(const struct block *block, struct shape cache, real *scratch) {
    const extent height = even_step(block->rows.length, TILE_ROWS, cache.rows);
    const extent width = even_step(block->columns.length, TILE_COLUMNS, cache.columns);
    const extent stretch = even_step(block->depth.length, DEPTH_UNIT, cache.depth);
    for (extent j = 0; j < block->columns.length; j += width) {
        struct range columns = {j, least(width, block->columns.length - j)};
        for (extent l = 0; l < block->depth.length; l += stretch) {
            struct range depth = {block->depth.start + l, least(stretch, block->depth.length - l)};
            struct output out = l == 0 ? block->output : adding_to(block->output);
            for (extent i = 0; i < block->rows.length; i += height) {
                struct range rows = {i, least(height, block->rows.length - i)};
                multiply_cache_block(block, &out, rows, columns, depth, cache, scratch);
            }
        }
    }
}
