/* A view of a block for the skinny methods, which read one long operand once and keep a short one in cache. The long
 * one may be B, and then the view is of the transposed product. */

/* Element (i, l) of an operand is at start[i * free_step + l * depth_step]. */
struct side {
    const real *start;
    extent length, free_step, depth_step;
};

struct sides {
    struct side long_side, short_side;
    int is_transposed;
};

INLINE struct sides sides_of(const struct block *block, int b_is_long) {
    const extent lda = block->args->lda;
    const extent ldb = block->args->ldb;
    const int a_is_transposed = transposes_a(block->options);
    const int b_is_transposed = transposes_b(block->options);
    struct side a = {block->a, block->rows.length, a_is_transposed ? lda : 1, a_is_transposed ? 1 : lda};
    struct side b = {block->b, block->columns.length, b_is_transposed ? 1 : ldb, b_is_transposed ? ldb : 1};
    a.start += block->rows.start * a.free_step + block->depth.start * a.depth_step;
    b.start += block->columns.start * b.free_step + block->depth.start * b.depth_step;
    return b_is_long ? (struct sides){b, a, 1} : (struct sides){a, b, 0};
}

/* Copies `depth` elements of a line, which lie `step` apart. */
INLINE void copy_line(real *to, const real *from, extent step, extent depth) {
    extent l = 0;
    for (; step == 1 && l + LANES <= depth; l += LANES) store(to + l, load(from + l));
    for (; l < depth; l++) to[l] = from[l * step];
}

/* Writes the sum of line i of the long operand and line j of the short one. */
INLINE void write_sum(const struct output *out, int is_transposed, extent i, extent j, real sum) {
    write_real(out, is_transposed ? j : i, is_transposed ? i : j, sum);
}
