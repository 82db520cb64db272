#include "launch.h"

#include <stdint.h>

/* HIP counts the threads of a grid in 32 bits. Work-groups loop over any further tiles. */
enum { MAX_GROUPS = 1 << 21 };

static tensile_index divide_up(tensile_index a, tensile_index b) { return (a + b - 1) / b; }

static tensile_index least(tensile_index a, tensile_index b) { return a < b ? a : b; }

static tensile_index slice_bytes(const tensile_launch *launch, const tensile_args *args) {
    return args->m * args->n * args->batch * launch->accumulator_bytes;
}

/* The kernel's split of K, narrowed so that every part has work and the partial sums fit the workspace. */
static int split_of(const tensile_launch *launch, const tensile_args *args) {
    if (launch->split <= 1 || slice_bytes(launch, args) == 0) return 1;
    tensile_index passes = divide_up(args->k, launch->depth);
    tensile_index split = least(least(launch->split, passes), TENSILE_WORKSPACE_BYTES / slice_bytes(launch, args));
    return split <= 1 ? 1 : (int)divide_up(passes, divide_up(passes, split));
}

int tensile_accepts(const tensile_launch *launch, const tensile_args *args) {
    if (launch->alignment <= 1) return 1;
    tensile_index distances = args->lda | args->ldb | (args->batch > 1 ? args->stride_a | args->stride_b : 0);
    return ((uintptr_t)args->a | (uintptr_t)args->b | (uintptr_t)(distances * launch->input_bytes)) % launch->alignment == 0;
}

size_t tensile_workspace_bytes(const tensile_driver *driver, const tensile_launch *launch, const tensile_args *args) {
    (void)driver;
    int split = split_of(launch, args);
    return split > 1 ? (size_t)(split * slice_bytes(launch, args)) : 0;
}

int tensile_enqueue(const tensile_driver *driver, const tensile_launch *launch, const tensile_functions *functions,
                    const tensile_args *args, void *stream) {
    if (args->m == 0 || args->n == 0 || args->batch == 0) return 0;
    tensile_args filled = *args;
    filled.split = split_of(launch, args);
    filled.mapping = launch->mapping;
    filled.tiles_m = (int)divide_up(args->m, launch->tile_m);
    filled.tiles_n = (int)divide_up(args->n, launch->tile_n);
    void *parameters[] = {&filled};

    tensile_index groups = least((tensile_index)filled.tiles_m * filled.tiles_n * args->batch * filled.split, MAX_GROUPS);
    if (launch->persistent > 0) groups = least(groups, (tensile_index)launch->persistent * driver->units);
    int status = driver->launch(functions->main, (unsigned)groups, 1, 1, (unsigned)launch->threads, 1, 1,
                                (unsigned)launch->dynamic_lds_bytes, stream, parameters, NULL);
    if (status != 0 || filled.split == 1) return status;
    groups = divide_up(args->m * args->n * args->batch, TENSILE_REDUCE_THREADS);
    return driver->launch(functions->reduce, (unsigned)groups, 1, 1, TENSILE_REDUCE_THREADS, 1, 1, 0, stream, parameters, NULL);
}
