/* What the packed method fetches while it multiplies: the panel of B and the columns of C that come next, and a share
 * of the operands that are soon to be packed. */

INLINE struct area area_of_a(const struct step *step) {
    const extent rows = step->rows.length;
    const extent depth = step->depth.length;
    const extent lda = step->block->args->lda;
    if (transposes_a(step->block->options)) return (struct area){corner_of_a(step), depth, rows, lda};
    return (struct area){corner_of_a(step), rows, depth, lda};
}

INLINE struct area area_of_b(const struct step *step) {
    const extent columns = step->columns.length;
    const extent depth = step->depth.length;
    const extent ldb = step->block->args->ldb;
    if (transposes_b(step->block->options)) return (struct area){corner_of_b(step), columns, depth, ldb};
    return (struct area){corner_of_b(step), depth, columns, ldb};
}

/* An unpacked panel of a transposed B shares its cache lines with its neighbours. Its area is empty, since it is
 * fetched with its whole group of columns. */
INLINE struct area area_of_panel(const struct step *step, extent j) {
    const struct panel b = panel_of_b(step, j);
    if (!transposes_b(step->block->options)) return (struct area){b.start, step->depth.length, TILE_COLUMNS, b.step};
    return (struct area){b.start, step->depth.length * TILE_COLUMNS, b.step == TILE_COLUMNS, 0};
}

/* The columns of C below a panel, or those of D if C is not read. */
INLINE struct area area_of_output(const struct step *step, extent j) {
    const struct output out = output_of(step);
    const extent columns = least(step->columns.length - j, TILE_COLUMNS);
    return (struct area){out.c + j * out.ldc, step->rows.length, columns, out.ldc};
}

/* The last few steps with one block of A each fetch a share of the next. Fetching earlier would evict data. */
#define FETCHING_STEPS 4

INLINE struct area share_of_a(const struct step *next_block, extent steps, extent steps_left) {
    const struct area area = area_of_a(next_block);
    const extent share = divide_up(area.runs, least(steps, FETCHING_STEPS));
    const extent done = (least(steps, FETCHING_STEPS) - steps_left) * share;
    if (!PLAIN_INPUT || !next_block->new_a || done < 0) return (struct area){0};
    return (struct area){area.corner + done * area.leading, area.length, least(share, area.runs - done), area.leading};
}

struct prefetch_plan {
    /* The current step, and the one that will probably follow. */
    const struct step *step, *next;
    /* What is left of the operands that are soon to be packed, and the runs of each that go with one panel. */
    struct area a, b;
    extent runs_of_a, runs_of_b;
    /* Whether this step's panels are outside the second-level cache, and whether the next step's first panel is. */
    int are_panels_uncached, is_next_panel_uncached;
};

INLINE int takes_b_by_groups(const struct step *step) {
    return step->new_b && (packs_b(step->block) || transposes_b(step->block->options));
}

INLINE int has_uncached_panels(const struct step *step) {
    return step->new_b ? !takes_b_by_groups(step) : !step->is_b_small;
}

INLINE struct prefetch_plan plan_prefetches(const struct step *step, const struct step *next, struct area a) {
    const struct area b = PLAIN_INPUT && takes_b_by_groups(next) ? area_of_b(next) : (struct area){0};
    const extent panels = divide_up(step->columns.length, TILE_COLUMNS);
    return (struct prefetch_plan){step, next, a, b, divide_up(a.runs, panels), divide_up(b.runs, panels),
                              has_uncached_panels(step), has_uncached_panels(next)};
}

/* Lists what to fetch while the panel at column `j` is multiplied. What is needed soonest comes first. */
INLINE void list_fetches(struct fetch_list *list, struct prefetch_plan *ahead, extent j) {
    const int is_last = j + TILE_COLUMNS >= ahead->step->columns.length;
    const struct step *then = is_last ? ahead->next : ahead->step;
    const extent column = is_last ? 0 : j + TILE_COLUMNS;
    if (is_last ? ahead->is_next_panel_uncached : ahead->are_panels_uncached) list_area(list, area_of_panel(then, column));
    list_area(list, area_of_output(then, column));
    list_runs(list, &ahead->b, ahead->runs_of_b);
    list_runs(list, &ahead->a, ahead->runs_of_a);
}
