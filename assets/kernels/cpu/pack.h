/* Copies pieces of A and B into panels that the register tile reads in order, with zeros past the edges. */

/* Copies panels whose source has the free index fastest. A few lines are read side by side, each from end to end. */
INLINE void pack_across(real *to, extent pitch, const int width, const real *from, extent leading, extent count,
                        extent depth) {
    for (extent first = 0; first < depth; first += 8) {
        extent last = least(first + 8, depth);
        extent done = 0;
        real *panel = to;
        for (; done + width <= count; done += width, panel += width * pitch) {
            for (extent l = first; l < last; l++) {
                const real *line = from + done + l * leading;
                UNROLLED for (int i = 0; i + LANES <= width; i += LANES) store(panel + l * width + i, load(line + i));
                const int copied = width / LANES * LANES;
                __builtin_memcpy(panel + l * width + copied, line + copied, (width - copied) * REAL_BYTES);
            }
        }
        /* The last vector may reach into the next line, which is written after it, or into the slack of the pitch. */
        for (extent l = first; done < count && l < last; l++) {
            UNROLLED for (int i = 0; i < width; i += LANES) {
                int left = (int)least(most(count - done - i, 0), LANES);
                store(panel + l * width + i, left ? load_first(from + done + l * leading + i, left) : (vector){0});
            }
        }
    }
}

/* Transposes one cache line from each of LANES rows. It also prefetches the source and destination of a later call,
 * whose source is `ahead` elements further on. */
INLINE void transpose_lines(real *to, const real *from, extent leading, extent ahead) {
    UNROLLED for (int row = 0; row < LANES; row++) __builtin_prefetch(from + row * leading + ahead);
    UNROLLED for (int l = 0; l < LINE; l++) __builtin_prefetch(to + (l + 2 * LINE) * TILE_ROWS, 1);
    UNROLLED for (int l = 0; l < LINE; l += GROUP) transpose(to + l * TILE_ROWS, TILE_ROWS, from + l, leading);
}

/* Panel p of A starts at p * TILE_ROWS * pitch_for(depth), and has TILE_ROWS values for each K. */
OUTLINED void pack_a(real *to, const struct block *block, struct range rows, struct range depth) {
    const extent pitch = pitch_for(depth.length);
    const extent lda = block->args->lda;
    if (PLAIN_INPUT && !transposes_a(block->options)) {
        const real *from = (const real *)block->a + rows.start + depth.start * lda;
        pack_across(to, pitch, TILE_ROWS, from, lda, rows.length, depth.length);
        return;
    }
    for (extent i = 0; i < rows.length; i += LANES) {
        real *strip = to + i / TILE_ROWS * TILE_ROWS * pitch + i % TILE_ROWS;
        extent count = least(rows.length - i, LANES);
        extent l = 0;
        if (PLAIN_INPUT && count == LANES) {
            const real *from = (const real *)block->a + (rows.start + i) * lda + depth.start;
            for (; l + LINE <= depth.length; l += LINE) {
                const extent ahead = 4 * LINE + (l + 4 * LINE < depth.length ? 0 : LANES * lda - depth.length);
                transpose_lines(strip + l * TILE_ROWS, from + l, lda, ahead);
            }
            for (; l + GROUP <= depth.length; l += GROUP) transpose(strip + l * TILE_ROWS, TILE_ROWS, from + l, lda);
        }
        for (; l < depth.length; l += DEPTH_PARTS) {
            real *line = strip + l * TILE_ROWS;
            UNROLLED for (int part = 0; part < DEPTH_PARTS; part++) store(line + part * TILE_ROWS, (vector){0});
            extent first = (rows.start + i) / ROW_PARTS;
            extent along = (depth.start + l) / DEPTH_PARTS;
            for (extent row = 0; row < count; row += ROW_PARTS) {
                real parts[DEPTH_PARTS];
                read_element(0, block->args, block->a, first++, along, parts);
#if IS_COMPLEX
                line[row] = line[TILE_ROWS + row + 1] = parts[0];
                line[row + 1] = parts[1];
                line[TILE_ROWS + row] = -parts[1];
#else
                UNROLLED for (int part = 0; part < DEPTH_PARTS; part++) line[part * TILE_ROWS + row] = parts[part];
#endif
            }
        }
    }
}

/* Panel p of B starts at p * TILE_COLUMNS * pitch_for(depth). It keeps B's own order, so packing never transposes. */
OUTLINED void pack_b(real *to, const struct block *block, struct range columns, struct range depth) {
    const extent pitch = pitch_for(depth.length);
    const extent ldb = block->args->ldb;
    const int is_transposed = transposes_b(block->options);
    if (PLAIN_INPUT && is_transposed) {
        const real *from = (const real *)block->b + columns.start + depth.start * ldb;
        pack_across(to, pitch, TILE_COLUMNS, from, ldb, columns.length, depth.length);
        return;
    }
    const extent whole = columns.length / TILE_COLUMNS * TILE_COLUMNS;
    if (whole < columns.length) __builtin_memset(to + whole * pitch, 0, TILE_COLUMNS * pitch * REAL_BYTES);
    for (extent j = 0; j < columns.length; j++) {
        real *line = is_transposed ? to + j / TILE_COLUMNS * TILE_COLUMNS * pitch + j % TILE_COLUMNS : to + j * pitch;
        extent l = 0;
        if (PLAIN_INPUT) {
            const real *from = (const real *)block->b + (columns.start + j) * ldb + depth.start;
            for (; l + LANES <= depth.length; l += LANES) store(line + l, load(from + l));
        }
        for (; l < depth.length; l += DEPTH_PARTS) {
            real parts[DEPTH_PARTS];
            read_element(1, block->args, block->b, columns.start + j, (depth.start + l) / DEPTH_PARTS, parts);
            UNROLLED for (int part = 0; part < DEPTH_PARTS; part++) {
                line[(l + part) * (is_transposed ? TILE_COLUMNS : 1)] = parts[part];
            }
        }
    }
}
