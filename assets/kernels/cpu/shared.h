/* The packed method for large products, with all threads at work on one slab of B. Every step is a task, so threads
 * of unequal speed still finish together, and a group of columns is packed by the first thread that needs it. */

enum { UNPACKED, BEING_PACKED, READY };

struct slab {
    struct block block;
    struct shape cache, stride;
    struct range columns, depth;
    extent row_blocks, groups, threads;
    real *copy_b;
    unsigned char *states;
};

/* Each block of rows starts at another group, so that threads seldom need the same unpacked group at once. */
OUTLINED struct step step_of_task(const struct slab *slab, extent number, extent previous, real *scratch) {
    const extent row_block = number / slab->groups;
    const extent group = (number + row_block * slab->groups / slab->row_blocks) % slab->groups;
    const extent group_width = column_group(slab->block.options);
    return (struct step){
        &slab->block,
        range_from(row_block * slab->stride.rows, slab->stride.rows, slab->block.rows.length),
        range_from(slab->columns.start + group * group_width, group_width, slab->block.columns.length),
        slab->depth,
        previous < 0 || previous / slab->groups != row_block,
        __atomic_load_n(&slab->states[group], __ATOMIC_ACQUIRE) != READY,
        is_small(slab->stride),
        scratch,
        slab->copy_b + group * group_width * pitch_for(slab->stride.depth),
    };
}

/* The pool gives each thread an equal run of consecutive tasks. Returns the run that contains task `number`. */
INLINE struct range run_around(const struct slab *slab, extent number) {
    const extent tasks = slab->row_blocks * slab->groups;
    return piece(tasks, 1, slab->threads, ((number + 1) * slab->threads - 1) / tasks);
}

/* The step of task `number` or, if that is past the end of the run, the run's first step in the next slab. */
INLINE struct step step_from(const struct slab *slab, struct range run, extent number, real *scratch) {
    if (number < run.start + run.length) return step_of_task(slab, number, -1, scratch);
    struct step step = step_of_task(slab, run.start, -1, scratch);
    step.depth = range_from(slab->depth.start + slab->depth.length, slab->stride.depth, slab->block.depth.length);
    step.new_a = step.new_b = step.depth.length > 0;
    if (!step.new_a) step.depth = slab->depth;
    return step;
}

static void multiply_slab_task(const void *context, extent number, extent previous, void *memory) {
    const struct slab *slab = context;
    struct fetch_list *const list = memory;
    real *const scratch = (real *)memory + FETCH_LIST_REALS;
    struct step step = step_of_task(slab, number, previous, scratch);
    unsigned char *state = &slab->states[(step.columns.start - slab->columns.start) / column_group(slab->block.options)];
    unsigned char seen = UNPACKED;
    const int packs_for_all =
        step.new_b && __atomic_compare_exchange_n(state, &seen, BEING_PACKED, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    /* A copy of our own is quicker than waiting for a thread that may not even be running. */
    if (step.new_b && !packs_for_all) step.copy_b = scratch + reals_for_a(slab->cache);
    pack_step(&step);
    if (packs_for_all) __atomic_store_n(state, READY, __ATOMIC_RELEASE);
    const struct range run = run_around(slab, number);
    const extent top = number / slab->groups * slab->groups;
    const extent first = most(top, run.start);
    const extent end = least(top + slab->groups, run.start + run.length);
    const struct step next_block = step_from(slab, run, end, scratch);
    const struct step next = number + 1 < end ? step_of_task(slab, number + 1, number, scratch) : next_block;
    multiply_step(&step, &next, share_of_a(&next_block, end - first, end - number), list);
}

static int run_slabs(struct shape cache, int threads, struct options options, const tensile_args *args,
                     tensile_pool *pool) {
    struct slab slab = {.cache = cache, .threads = threads};
    const extent group_width = column_group(options);
    const extent max_groups = divide_up(cache.columns, group_width);
    slab.copy_b = pool->shared(pool, reals_for_b(cache, options) * REAL_BYTES + max_groups);
    if (!slab.copy_b) return 1;
    slab.states = (unsigned char *)(slab.copy_b + reals_for_b(cache, options));
    const extent scratch_bytes =
        (FETCH_LIST_REALS + reals_for_a(cache) + group_width * pitch_for(cache.depth)) * REAL_BYTES;
    for (extent batch = 0; batch < args->batch; batch++) {
        slab.block = whole_block(args, options, batch);
        slab.stride = even_steps(&slab.block, cache);
        slab.row_blocks = divide_up(args->m, slab.stride.rows);
        for (extent j = 0; j < args->n; j += slab.stride.columns) {
            slab.columns = range_from(j, slab.stride.columns, args->n);
            slab.groups = divide_up(slab.columns.length, group_width);
            for (extent l = 0; l < args->k; l += slab.stride.depth) {
                slab.depth = range_from(l, slab.stride.depth, args->k);
                __builtin_memset(slab.states, UNPACKED, slab.groups);
                tensile_job job = {multiply_slab_task, &slab, slab.row_blocks * slab.groups, scratch_bytes, threads};
                if (pool->run(pool, &job)) return 1;
            }
        }
    }
    return 0;
}

/* Each slab ends in a wait for the slowest thread, so sharing pays only if every thread gets many steps. */
INLINE int run_packed(struct shape asked, const tensile_args *args, const tensile_launch *launch, tensile_pool *pool) {
    /* Panels are rounded up to whole groups, which at greater depths would overrun the limit on scratch memory. */
    asked.depth = least(asked.depth, 4096);
    if (PLAIN_INPUT && PLAIN_OUTPUT && has_product(args) && launch->split <= 1) {
        const struct shape whole = {args->m, args->n, args->k};
        const struct shape cache = fit_cache_block(asked, whole);
        const struct options options = options_of(launch);
        const int threads = threads_for(cycles(whole, options), launch, pool);
        const extent row_blocks = divide_up(args->m, cache.rows);
        const extent groups = divide_up(cache.columns, column_group(options));
        const int is_large = row_blocks > 1 && row_blocks * groups >= 12 * threads && args->batch < 4 * threads;
        if (threads > 1 && row_blocks * groups >= threads && is_chosen(options.share_panels, is_large)) {
            return run_slabs(cache, threads, options, args, pool);
        }
    }
    return run_blocks(&PACKED, asked, args, launch, pool);
}
