/* The packed method. A block of A stays in the second-level cache and a panel of B in the first, while the register
 * tile runs down the columns of D. */

/* Multiplies a packed step, and meanwhile fetches `upcoming_a` and what the step that will probably follow needs. */
static void multiply_step(const struct step *step, const struct step *next, struct area upcoming_a,
                          struct fetch_list *list) {
    const struct block *block = step->block;
    const extent depth = step->depth.length;
    const extent pitch = pitch_for(depth);
    const extent rows = tiled_rows(step);
    const extent in_place = rows_in_place(block, rows);
    const extent rounds = divide_up(rows, TILE_ROWS) * (depth / ROUND);
    const struct output out = output_of(step);
    struct prefetch_plan ahead = plan_prefetches(step, next, upcoming_a);
    struct stack stack;
    stack.is_b_transposed = transposes_b(block->options);
    stack.depth = depth;
    stack.output = out;
    for (extent j = 0; j < step->columns.length; j += TILE_COLUMNS) {
        list->count = 0;
        if (is_chosen(block->options.prefetch, 1)) list_fetches(list, &ahead, j);
        stack.unfetched = list->lines;
        stack.pace = pace_of(list->count, rounds);
        stack.b = panel_of_b(step, j);
        stack.columns = least(step->columns.length - j, TILE_COLUMNS);
        stack.output.c = out.c + j * out.ldc;
        stack.output.d = out.d + j * out.ldd;
        if (in_place > 0) {
            stack.a = (struct panel){corner_of_a(step), block->args->lda};
            stack.pitch = TILE_ROWS;
            stack.rows = in_place;
            multiply_stack(&stack);
        }
        if (in_place < rows) {
            stack.a = (struct panel){step->copy_a + in_place * pitch, TILE_ROWS};
            stack.pitch = TILE_ROWS * pitch;
            stack.rows = rows - in_place;
            multiply_stack(&stack);
        }
        if (rows < step->rows.length) multiply_edge_rows(&stack, copy_of_edge_rows(step), step->rows.length - rows);
        if (HAS_EPILOGUE && step->depth.start + depth == block->depth.length) {
            finish_part(block, step->rows, (struct range){step->columns.start + j, stack.columns});
        }
    }
}

/* The copy of the edge rows comes after the panels. */
INLINE extent reals_for_a(struct shape cache) {
    return (round_up(cache.rows, TILE_ROWS) + LANES / 2) * pitch_for(cache.depth);
}

INLINE extent reals_for_b(struct shape cache, struct options options) {
    return round_up(cache.columns, column_group(options)) * pitch_for(cache.depth);
}

static extent packed_scratch_reals(struct shape cache, struct options options) {
    return FETCH_LIST_REALS + reals_for_a(cache) + reals_for_b(cache, options);
}

INLINE struct shape even_steps(const struct block *block, struct shape cache) {
    return (struct shape){even_step(block->rows.length, TILE_ROWS, cache.rows),
                          even_step(block->columns.length, column_group(block->options), cache.columns),
                          even_step(block->depth.length, DEPTH_UNIT, cache.depth)};
}

/* A slab of B this small stays in the second-level cache beside a block of A. */
INLINE int is_small(struct shape stride) { return stride.columns * stride.depth * REAL_BYTES <= 384 << 10; }

/* The first step with the block of A at (i, l), for the columns from `left` on. */
OUTLINED struct step first_step(const struct block *block, struct shape stride, extent i, extent left, extent l,
                                real *copy_a, real *copy_b) {
    return (struct step){block, range_from(i, stride.rows, block->rows.length),
                         range_from(left, column_group(block->options), block->columns.length),
                         range_from(l, stride.depth, block->depth.length), 1, i == 0, is_small(stride), copy_a, copy_b};
}

static void multiply_packed(const struct block *block, const struct block *following, struct shape cache,
                            real *scratch) {
    const struct shape stride = even_steps(block, cache);
    const extent rows = block->rows.length;
    const extent columns = block->columns.length;
    const extent depth = block->depth.length;
    const extent group_width = column_group(block->options);
    const extent kept_pitch = stride.rows < rows ? pitch_for(stride.depth) : 0;
    struct fetch_list *const list = (struct fetch_list *)scratch;
    real *const copy_a = scratch + FETCH_LIST_REALS;
    real *const copy_b = copy_a + reals_for_a(cache);
    struct step step = first_step(block, stride, 0, 0, 0, copy_a, copy_b);
    struct step next_block;
    for (extent i = 0, l = 0, left = 0; left < columns; step = next_block) {
        const extent steps = divide_up(least(stride.columns, columns - left), group_width);
        if ((i += stride.rows) >= rows) {
            i = 0;
            l += stride.depth;
        }
        if (l >= depth) {
            l = 0;
            left += stride.columns;
        }
        if (left < columns) {
            next_block = first_step(block, stride, i, left, l, copy_a, copy_b);
        } else if (following) {
            next_block = first_step(following, even_steps(following, cache), 0, 0, 0, copy_a, copy_b);
        } else {
            /* Nothing follows, so nothing is worth fetching. */
            next_block = step;
            next_block.new_a = next_block.new_b = 0;
            next_block.is_b_small = 1;
        }
        for (extent steps_left = steps; steps_left > 0; steps_left--) {
            struct step next = step;
            next.columns = range_from(step.columns.start + group_width, group_width, columns);
            next.new_a = 0;
            next.copy_b += group_width * kept_pitch;
            pack_step(&step);
            multiply_step(&step, steps_left > 1 ? &next : &next_block, share_of_a(&next_block, steps, steps_left),
                          list);
            step = next;
        }
    }
}

static const struct method PACKED = {LANES, TILE_COLUMNS, 12, packed_scratch_reals, multiply_packed};
