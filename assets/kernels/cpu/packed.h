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
    /* Whether the B that is in use stays in the second-level cache from one block of A to the next. */
    int is_b_small;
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

INLINE struct area area_of_a(const struct step *step) {
    const extent rows = step->rows.length, depth = step->depth.length;
    return (struct area){corner_of_a(step), TRANSPOSE_A ? depth : rows, TRANSPOSE_A ? rows : depth, step->block->args->lda};
}

INLINE struct area area_of_b(const struct step *step) {
    const extent columns = step->columns.length, depth = step->depth.length;
    return (struct area){corner_of_b(step), TRANSPOSE_B ? columns : depth, TRANSPOSE_B ? depth : columns,
                         step->block->args->ldb};
}

INLINE struct area area_of_panel(struct panel b, extent depth) {
    if (!TRANSPOSE_B) return (struct area){b.start, depth, TILE_COLUMNS, b.step};
    return (struct area){b.start, depth * TILE_COLUMNS, b.step == TILE_COLUMNS, 0};
}

/* The top of a tile's columns of C, or of D if C is not read. */
INLINE struct area area_of_output(const struct step *step, extent j) {
    const struct output out = output_after(step->block, step->depth.start);
    return (struct area){out.c + step->rows.start + (step->columns.start + j) * out.ldc, step->rows.length,
                         least(step->columns.length - j, TILE_COLUMNS), out.ldc};
}

/* The last few steps with one block of A each fetch a share of the next. Any sooner, it would only crowd the cache. */
#define FETCHING_STEPS 4

INLINE struct area share_of_a(const struct step *next_block, extent steps, extent steps_left) {
    struct area area = area_of_a(next_block);
    const extent share = divide_up(area.runs, least(steps, FETCHING_STEPS));
    const extent done = (least(steps, FETCHING_STEPS) - steps_left) * share;
    if (!PLAIN_INPUT || !next_block->new_a || done < 0) return (struct area){0};
    return (struct area){area.corner + done * area.leading, area.length, least(share, area.runs - done), area.leading};
}

/* Multiplies a packed step, and meanwhile fetches `upcoming_a` and what the step that will probably follow needs. */
static void multiply_step(const struct step *step, const struct step *next, struct area upcoming_a) {
    const struct block *block = step->block;
    const extent depth = step->depth.length, pitch = pitch_for(depth), rows = step->rows.length;
    const extent in_place = rows_in_place(block, rows), stacks = divide_up(step->columns.length, TILE_COLUMNS);
    const int fetches = is_chosen(block->options.prefetch, 1);
    const int is_b_cached = step->new_b ? packs_b(block) || TRANSPOSE_B : step->is_b_small;
    const int fetches_group = PLAIN_INPUT && next->new_b && (packs_b(next->block) || TRANSPOSE_B);
    struct area upcoming_b = fetches_group ? area_of_b(next) : (struct area){0};
    const extent runs_of_a = divide_up(upcoming_a.runs, stacks), runs_of_b = divide_up(upcoming_b.runs, stacks);
    const extent rounds = divide_up(rows, TILE_ROWS) * (depth / ROUND);
    struct output out = output_after(block, step->depth.start);
    out.c += step->rows.start + step->columns.start * out.ldc, out.d += step->rows.start + step->columns.start * out.ldd;

    struct fetch_list list;
    struct stack stack;
    stack.depth = depth, stack.output = out;
    for (extent j = 0; j < step->columns.length; j += TILE_COLUMNS) {
        list.count = 0;
        if (fetches) {
            const int is_last = j + TILE_COLUMNS >= step->columns.length;
            const struct step *then = is_last ? next : step;
            const extent column = is_last ? 0 : j + TILE_COLUMNS;
            if (is_last ? !fetches_group && (next->new_b ? PLAIN_INPUT : !next->is_b_small) : !is_b_cached) {
                list_area(&list, area_of_panel(panel_of_b(then, column), then->depth.length));
            }
            list_area(&list, area_of_output(then, column));
            list_runs(&list, &upcoming_b, runs_of_b);
            list_runs(&list, &upcoming_a, runs_of_a);
        }
        stack.unfetched = list.lines, stack.pace = pace_of(list.count, rounds);
        stack.b = panel_of_b(step, j), stack.columns = least(step->columns.length - j, TILE_COLUMNS);
        stack.output.c = out.c + j * out.ldc, stack.output.d = out.d + j * out.ldd;
        if (in_place > 0) {
            stack.a = (struct panel){corner_of_a(step), block->args->lda}, stack.pitch = TILE_ROWS, stack.rows = in_place;
            multiply_stack(&stack);
        }
        if (in_place < rows) {
            stack.a = (struct panel){step->copy_a + in_place * pitch, TILE_ROWS};
            stack.pitch = TILE_ROWS * pitch, stack.rows = rows - in_place;
            multiply_stack(&stack);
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

INLINE int is_small(struct shape stride) { return stride.columns * stride.depth * REAL_BYTES <= 384 << 10; }

/* The first step with the block of A at (i, l), for the columns from `left` on. */
OUTLINED struct step first_step(const struct block *block, struct shape stride, extent i, extent left, extent l,
                                real *copy_a, real *copy_b) {
    return (struct step){block, range_from(i, stride.rows, block->rows.length),
                         range_from(left, COLUMN_GROUP, block->columns.length),
                         range_from(l, stride.depth, block->depth.length), 1, i == 0, is_small(stride), copy_a, copy_b};
}

static void multiply_packed(const struct block *block, const struct block *following, struct shape cache, real *scratch) {
    const struct shape stride = even_steps(block, cache);
    const extent rows = block->rows.length, columns = block->columns.length, depth = block->depth.length;
    const extent kept_pitch = stride.rows < rows ? pitch_for(stride.depth) : 0;
    real *const copy_b = scratch + reals_for_a(cache);
    struct step step = first_step(block, stride, 0, 0, 0, scratch, copy_b), next_block;
    for (extent i = 0, l = 0, left = 0; left < columns; step = next_block) {
        const extent steps = divide_up(least(stride.columns, columns - left), COLUMN_GROUP);
        if ((i += stride.rows) >= rows) i = 0, l += stride.depth;
        if (l >= depth) l = 0, left += stride.columns;
        if (left < columns) {
            next_block = first_step(block, stride, i, left, l, scratch, copy_b);
        } else if (following) {
            next_block = first_step(following, even_steps(following, cache), 0, 0, 0, scratch, copy_b);
        } else {
            next_block = step, next_block.new_a = next_block.new_b = 0, next_block.is_b_small = 1;
        }
        for (extent steps_left = steps; steps_left > 0; steps_left--) {
            struct step next = step;
            next.columns = range_from(step.columns.start + COLUMN_GROUP, COLUMN_GROUP, columns);
            next.new_a = 0, next.copy_b += COLUMN_GROUP * kept_pitch;
            pack_step(&step);
            multiply_step(&step, steps_left > 1 ? &next : &next_block, share_of_a(&next_block, steps, steps_left));
            step = next;
        }
    }
}

static const struct method PACKED = {LANES, TILE_COLUMNS, packed_scratch_reals, multiply_packed};
