/* The kernel's one exported function. It picks among the methods that its family has. */

#ifndef KERNEL_NAME
#define KERNEL_NAME tensile_main
#endif

int KERNEL_NAME(const tensile_args *args, const tensile_launch *launch, tensile_pool *pool);

#if defined(TILE_VECTORS) && defined(STREAM_VECTORS) && defined(DOT_ROWS)
/* The method for a size with one short side, or null if the packed method is faster. */
INLINE const struct method *skinny_method(const tensile_args *args, struct options options) {
    const int b_is_long = args->n > args->m;
    const extent long_side = most(args->m, args->n);
    const extent short_side = least(args->m, args->n);
    if (b_is_long ? !transposes_b(options) : transposes_a(options)) {
        return short_side <= (b_is_long ? LANES * 3 / 4 : 16) && args->k >= 16 * LANES ? &DOT : 0;
    }
    return short_side <= (b_is_long ? LANES : 16) && long_side >= 32 * LANES && args->k >= 32 ? &STREAM : 0;
}
#endif

int KERNEL_NAME(const tensile_args *args, const tensile_launch *launch, tensile_pool *pool) {
    struct shape cache = {launch->tile_m, launch->tile_n, launch->depth};
#if defined(TILE_VECTORS) && defined(STREAM_VECTORS) && defined(DOT_ROWS)
    const struct method *skinny = skinny_method(args, options_of(launch));
    if (skinny) {
        cache.depth = skinny == &DOT ? 16384 / REAL_BYTES : least(args->m, args->n) > STREAM_COLUMNS ? 16 : 8;
        return run_blocks(skinny, cache, args, launch, pool);
    }
#endif
#if defined(TILE_VECTORS)
    /* A GPU's macro tile and DepthU are far smaller than a CPU's caches. */
    if (SCALE_BLOCK) cache = (struct shape){64 + cache.rows / 2, 512 + cache.columns * 16, 128 + cache.depth * 8};
    return run_packed(cache, args, launch, pool);
#elif defined(STREAM_VECTORS)
    return run_blocks(&STREAM, cache, args, launch, pool);
#else
    return run_blocks(&DOT, cache, args, launch, pool);
#endif
}
