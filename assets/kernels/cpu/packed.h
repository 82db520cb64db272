/* The packed method. A block of A stays in the second-level cache and a panel of B in the first, while the register
 * tile runs down the columns of D. */

/* B is packed just before its first use, this many columns at a time, so that it is still in cache. */
#define COLUMN_GROUP ((TRANSPOSE_B ? 6 * LINE : 48) / TILE_COLUMNS * TILE_COLUMNS)

/* One block of A times one group of columns of B. The ranges count from the corner of the task's block. */
struct step {
    const struct block *block;
    struct range rows, columns, depth;
    /* Whether the operand is met for the first time, and so has yet to be packed. */
    int new_a, new_b;
    real *copy_a, *copy_b;
};

/* In place, an operand with the free index fastest costs a cache line and maybe a page for each step of K. */
INLINE int is_sprawling(const struct block *block, extent leading) {
    return leading * block->depth.length * REAL_BYTES > 32768;
}

INLINE int packs_a(const struct block *block) {
    if (!PLAIN_INPUT || TRANSPOSE_A) return 1;
    return is_chosen(block->options.pack_a, is_sprawling(block, block->args->lda));
}

INLINE int packs_b(const struct block *block) {
    if (!PLAIN_INPUT) return 1;
    const int pays = TRANSPOSE_B ? is_sprawling(block, block->args->ldb) : block->rows.length > 1500;
    return is_chosen(block->options.pack_b, pays);
}

/* Even an operand that is used in place has its ragged last panel packed. */
INLINE extent rows_in_place(const struct block *block, extent rows) {
    return packs_a(block) ? 0 : rows % LANES ? rows / TILE_ROWS * TILE_ROWS : rows;
}

INLINE extent columns_in_place(const struct block *block, extent columns) {
    return packs_b(block) ? 0 : columns / TILE_COLUMNS * TILE_COLUMNS;
}

INLINE const real *corner_of_a(const struct step *step) {
    const struct block *block = step->block;
    extent i = block->rows.start + step->rows.start, l = block->depth.start + step->depth.start;
    return (const real *)block->a + (TRANSPOSE_A ? i * block->args->lda + l : i + l * block->args->lda);
}

INLINE const real *corner_of_b(const struct step *step) {
    const struct block *block = step->block;
    extent j = block->columns.start + step->columns.start, l = block->depth.start + step->depth.start;
    return (const real *)block->b + (TRANSPOSE_B ? j + l * block->args->ldb : j * block->args->ldb + l);
}

INLINE struct panel panel_of_b(const struct step *step, extent j) {
    const struct block *block = step->block;
    const extent ldb = block->args->ldb, pitch = pitch_for(step->depth.length);
    if (j < columns_in_place(block, step->columns.length)) {
        return (struct panel){corner_of_b(step) + j * (TRANSPOSE_B ? 1 : ldb), ldb};
    }
    return (struct panel){step->copy_b + j * pitch, TRANSPOSE_B ? TILE_COLUMNS : pitch};
}

static void pack_step(const struct step *step) {
    const struct block *block = step->block;
    const struct range depth = {block->depth.start + step->depth.start, step->depth.length};
    const extent i = rows_in_place(block, step->rows.length), j = columns_in_place(block, step->columns.length);
    if (step->new_a && i < step->rows.length) {
        struct range rows = {block->rows.start + step->rows.start + i, step->rows.length - i};
        pack_a(step->copy_a + i * pitch_for(depth.length), block, rows, depth);
    }
    if (step->new_b && j < step->columns.length) {
        struct range columns = {block->columns.start + step->columns.start + j, step->columns.length - j};
        pack_b(step->copy_b + j * pitch_for(depth.length), block, columns, depth);
    }
}

/* A piece of an operand that the next step will pack. Tiles of this step fetch it bit by bit. */
struct upcoming {
    const real *corner;
    extent leading, length, done_free, done_depth;
};

INLINE struct fetch next_fetch(struct upcoming *piece, const int depth_is_fastest, extent depth) {
    if (depth_is_fastest) {
        const real *start = piece->corner + piece->done_free * piece->leading;
        piece->done_free += TILE_COLUMNS;
        return (struct fetch){start, piece->leading, LINE};
    }
    const real *start = piece->corner + piece->done_free + piece->done_depth * piece->leading;
    piece->done_depth += depth / LINE + !(depth / LINE);
    if (piece->done_depth >= depth) piece->done_depth = 0, piece->done_free += TILE_COLUMNS * LINE;
    return (struct fetch){start, LINE, piece->leading};
}

/* Multiplies a packed step. `next` is the step that will probably follow, whose operands are fetched meanwhile. */
static void multiply_step(const struct step *step, const struct step *next) {
    const struct block *block = step->block;
    const struct output out = output_after(block, step->depth.start);
    const extent depth = step->depth.length, pitch = pitch_for(depth), lda = block->args->lda;
    const extent in_place = rows_in_place(block, step->rows.length);
    const real *a = corner_of_a(step);
    const int fetches = is_chosen(block->options.prefetch, 1), is_fresh = step->new_b && packs_b(block);
    struct upcoming next_a = {corner_of_a(next), lda, 0, 0, 0};
    struct upcoming next_b = {corner_of_b(next), block->args->ldb, 0, 0, 0};
    if (PLAIN_INPUT && fetches && next->new_a) next_a.length = next->rows.length;
    if (PLAIN_INPUT && fetches && next->new_b && packs_b(block)) next_b.length = next->columns.length;

    struct tile tile;
    tile.output = &out, tile.depth = depth;
    struct panel following = panel_of_b(step, 0);
    for (extent j = 0; j < step->columns.length; j += TILE_COLUMNS) {
        const int is_last = j + TILE_COLUMNS >= step->columns.length;
        tile.b = following;
        following = is_last ? panel_of_b(next, 0) : panel_of_b(step, j + TILE_COLUMNS);
        tile.j = step->columns.start + j;
        tile.columns = least(step->columns.length - j, TILE_COLUMNS);
        for (extent i = 0; i < step->rows.length; i += TILE_ROWS) {
            tile.a = i < in_place ? (struct panel){a + i, lda} : (struct panel){step->copy_a + i * pitch, TILE_ROWS};
            tile.i = step->rows.start + i;
            tile.rows = least(step->rows.length - i, TILE_ROWS);
            const int is_lowest = i + TILE_ROWS >= step->rows.length;
            tile.next_output = !is_lowest ? out.c + tile.i + TILE_ROWS + tile.j * out.ldc
                               : !is_last ? out.c + step->rows.start + (tile.j + TILE_COLUMNS) * out.ldc
                                          : out.c + next->rows.start + next->columns.start * out.ldc;
            if (fetches && i == 0 && (is_last ? !next_b.length : !is_fresh)) {
                tile.fetch = TRANSPOSE_B ? (struct fetch){following.start, LINE, TILE_COLUMNS * LINE}
                                         : (struct fetch){following.start, following.step, LINE};
            } else if (next_b.done_free < next_b.length) {
                tile.fetch = next_fetch(&next_b, !TRANSPOSE_B, depth);
            } else if (next_a.done_free < next_a.length) {
                tile.fetch = next_fetch(&next_a, TRANSPOSE_A, depth);
            } else {
                tile.fetch = (struct fetch){tile.b.start, 0, 0};
            }
            multiply_tile(&tile);
        }
    }
}

INLINE extent reals_for_a(struct shape cache) { return round_up(cache.rows, TILE_ROWS) * pitch_for(cache.depth); }
INLINE extent reals_for_b(struct shape cache) { return round_up(cache.columns, COLUMN_GROUP) * pitch_for(cache.depth); }
static extent packed_scratch_reals(struct shape cache) { return reals_for_a(cache) + reals_for_b(cache); }

INLINE struct shape even_steps(const struct block *block, struct shape cache) {
    return (struct shape){even_step(block->rows.length, TILE_ROWS, cache.rows),
                          even_step(block->columns.length, COLUMN_GROUP, cache.columns),
                          even_step(block->depth.length, DEPTH_UNIT, cache.depth)};
}

/* Each step is multiplied one turn of the loops late, when the step after it is known. */
static void multiply_packed(const struct block *block, struct shape cache, real *scratch) {
    const struct shape stride = even_steps(block, cache);
    const extent rows = block->rows.length, columns = block->columns.length, depth = block->depth.length;
    const extent kept_pitch = stride.rows < rows ? pitch_for(stride.depth) : 0;
    struct step steps[2], *step = 0, *next = steps;
    for (extent left = 0; left < columns; left += stride.columns) {
        for (extent l = 0; l < depth; l += stride.depth) {
            for (extent i = 0; i < rows; i += stride.rows) {
                for (extent j = left; j < least(left + stride.columns, columns); j += COLUMN_GROUP) {
                    *next = (struct step){block, range_from(i, stride.rows, rows), range_from(j, COLUMN_GROUP, columns),
                                          range_from(l, stride.depth, depth), j == left, i == 0,
                                          scratch, scratch + reals_for_a(cache) + (j - left) * kept_pitch};
                    if (step) multiply_step(step, next);
                    step = next, next = steps + (step == steps);
                    pack_step(step);
                }
            }
        }
    }
    /* A thread that has a whole product to itself will most likely get the next of the batch too. */
    const tensile_args *args = block->args;
    const int goes_on = PLAIN_INPUT && !POINTER_ARRAYS && args->batch > 1 && rows == args->m && columns == args->n;
    struct block following;
    if (goes_on) {
        following = *block;
        following.a = (const real *)block->a + args->stride_a;
        following.b = (const real *)block->b + args->stride_b;
    }
    *next = (struct step){goes_on ? &following : block, range_from(0, stride.rows, rows),
                          range_from(0, COLUMN_GROUP, columns), range_from(0, stride.depth, depth), goes_on, goes_on,
                          scratch, scratch + reals_for_a(cache)};
    if (step) multiply_step(step, next);
}

static const struct method PACKED = {LANES, TILE_COLUMNS, packed_scratch_reals, multiply_packed};
