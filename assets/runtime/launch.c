#include "launch.h"

#include <stdint.h>

/* HIP counts the threads of a grid in 32 bits. Work-groups loop over any further tiles. */
enum { MAX_GROUPS = 1 << 21 };
/* A shorter part of K takes longer to store and add up than to multiply. */
enum { SHORTEST_FILLING_PART = 96 };
/* Statuses that CUDA and HIP share, and constants of cuda.h. */
enum { INVALID_VALUE = 1, NOT_SUPPORTED = 801 };
enum { PROGRAMMATIC_STREAM_SERIALIZATION = 6, MAP_UINT16 = 1, MAP_SWIZZLE_128 = 3, MAP_PROMOTE_128 = 2 };

static tensile_index divide_up(tensile_index a, tensile_index b) { return (a + b - 1) / b; }

static tensile_index least(tensile_index a, tensile_index b) { return a < b ? a : b; }

static tensile_index at_least_one(tensile_index count) { return count > 1 ? count : 1; }

/* A batch of matrices, as lines of contiguous elements. */
typedef struct {
    const void *first;
    tensile_index length, lines, count, leading, stride;
} matrices;

static matrices operand_of(const tensile_launch *launch, const tensile_args *args, int is_b) {
    int k_fastest = launch->tensor_maps & (is_b ? TENSILE_K_FASTEST_B : TENSILE_K_FASTEST_A);
    tensile_index free = is_b ? args->n : args->m, stride = is_b ? args->stride_b : args->stride_a;
    return (matrices){is_b ? args->b : args->a,   k_fastest ? args->k : free,   k_fastest ? free : args->k,
                      stride ? args->batch : 1, is_b ? args->ldb : args->lda, stride};
}

/* Whether the copy engine can address matrices of two-byte elements. */
static int is_mappable(matrices of) {
    uint64_t distances = (uint64_t)(of.leading | (of.count > 1 ? of.stride : 0));
    return (uintptr_t)of.first % 16 == 0 && distances % 8 == 0 && distances >> 39 == 0 && of.leading >= of.length &&
           (of.count == 1 || of.stride > 0);
}

/* The lines of an aligned copy start on cache lines. */
static tensile_index copied_leading(matrices of) { return divide_up(of.length, 64) * 64; }

/* With no K, or with an alpha of zero, A and B may be null. */
static int has_operands(const tensile_args *args) { return args->k > 0 && args->a && args->b; }

static tensile_index copy_bytes(const tensile_launch *launch, const tensile_args *args, int is_b) {
    matrices of = operand_of(launch, args, is_b);
    int is_copied = launch->tensor_maps && has_operands(args) && !is_mappable(of);
    return is_copied ? copied_leading(of) * of.lines * of.count * 2 : 0;
}

tensile_index tensile_copied_bytes(const tensile_launch *launch, const tensile_args *args) {
    return copy_bytes(launch, args, 0) + copy_bytes(launch, args, 1);
}

static tensile_index slice_bytes(const tensile_launch *launch, const tensile_args *args) {
    return args->m * args->n * args->batch * launch->accumulator_bytes;
}

static tensile_index tiles_along(tensile_index extent, int tile, int cluster) {
    return divide_up(extent, tile * at_least_one(cluster));
}

static tensile_index cluster_size(const tensile_launch *launch) {
    return at_least_one(launch->cluster_m) * at_least_one(launch->cluster_n);
}

int tensile_split(const tensile_launch *launch, const tensile_args *args, int units) {
    if ((launch->split <= 1 && launch->fill <= 0) || slice_bytes(launch, args) == 0) return 1;
    tensile_index groups = tiles_along(args->m, launch->tile_m, launch->cluster_m) * cluster_size(launch) *
                           tiles_along(args->n, launch->tile_n, launch->cluster_n) * args->batch;
    tensile_index filling = least(launch->fill * units / groups, args->k / SHORTEST_FILLING_PART);
    tensile_index wanted = filling > launch->split ? filling : launch->split;
    tensile_index passes = divide_up(args->k, launch->depth);
    tensile_index room = (tensile_index)TENSILE_WORKSPACE_BYTES - tensile_copied_bytes(launch, args);
    tensile_index split = least(least(wanted, passes), room / slice_bytes(launch, args));
    return split <= 1 ? 1 : (int)divide_up(passes, divide_up(passes, split));
}

int tensile_accepts(const tensile_launch *launch, const tensile_args *args) {
    if (launch->tensor_maps) {
        /* The copy engine's coordinates have 32 bits. */
        return (args->m | args->n | args->k | args->batch) >> 30 == 0 &&
               tensile_copied_bytes(launch, args) <= (tensile_index)TENSILE_WORKSPACE_BYTES;
    }
    if (launch->alignment <= 1) return 1;
    tensile_index distances = args->lda | args->ldb | (args->batch > 1 ? args->stride_a | args->stride_b : 0);
    return ((uintptr_t)args->a | (uintptr_t)args->b | (uintptr_t)(distances * launch->input_bytes)) % launch->alignment == 0;
}

size_t tensile_workspace_bytes(const tensile_driver *driver, const tensile_launch *launch, const tensile_args *args) {
    int split = tensile_split(launch, args, driver->units);
    return (size_t)(tensile_copied_bytes(launch, args) + (split > 1 ? split * slice_bytes(launch, args) : 0));
}

/* What the launches of one product have in common. */
typedef struct {
    const tensile_driver *driver;
    const tensile_launch *launch;
    void *stream;
    tensile_args args;
} product;

/* `extra` is the second argument, for the functions that have one. */
static int start(product *of, void *function, tensile_index groups, int threads, int lds_bytes, void *extra) {
    void *parameters[] = {&of->args, extra};
    if (!of->launch->early_start || !of->driver->launch_extended) {
        return of->driver->launch(function, (unsigned)groups, 1, 1, (unsigned)threads, 1, 1, (unsigned)lds_bytes,
                                  of->stream, parameters, NULL);
    }
    /* CUlaunchAttribute and CUlaunchConfig. */
    struct {
        int id;
        _Alignas(8) int value[16];
    } attribute = {PROGRAMMATIC_STREAM_SERIALIZATION, {1}};
    struct {
        unsigned grid[3], block[3], lds_bytes;
        void *stream, *attributes;
        unsigned attribute_count;
    } config = {{(unsigned)groups, 1, 1}, {(unsigned)threads, 1, 1}, (unsigned)lds_bytes, of->stream, &attribute, 1};
    return ((int (*)(void *, void *, void **, void **))of->driver->launch_extended)(&config, function, parameters, NULL);
}

/* Describes matrices to the copy engine, to be moved in boxes of `lines` lines of 64 elements. */
static int encode_map(const tensile_driver *driver, tensile_tensor_map *map, matrices of, int lines) {
    typedef int encoder(void *map, int type, unsigned rank, const void *first, const uint64_t *sizes, const uint64_t *strides,
                        const unsigned *box, const unsigned *steps, int interleave, int swizzle, int promotion, int fill);
    if (!driver->encode_tensor_map) return NOT_SUPPORTED;
    uint64_t sizes[] = {(uint64_t)of.length, (uint64_t)of.lines, (uint64_t)of.count};
    uint64_t strides[] = {(uint64_t)of.leading * 2, (uint64_t)(of.count > 1 ? of.stride : of.leading) * 2};
    unsigned box[] = {64, (unsigned)lines, 1}, steps[] = {1, 1, 1};
    return ((encoder *)driver->encode_tensor_map)(map, MAP_UINT16, 3, of.first, sizes, strides, box, steps, 0,
                                                  MAP_SWIZZLE_128, MAP_PROMOTE_128, 0);
}

/* Fills in the maps. An operand that cannot be mapped is first copied to the front of the workspace. */
static int prepare_maps(product *of, void *copier, tensile_maps *maps) {
    const tensile_launch *launch = of->launch;
    tensile_args *args = &of->args;
    tensile_copies copies = {0};
    int status = 0;
    if (!has_operands(args)) args->k = 0;
    for (int is_b = 0; is_b < 2 && args->k > 0 && status == 0; is_b++) {
        matrices operand = operand_of(launch, args, is_b);
        tensile_index bytes = copy_bytes(launch, args, is_b), leading = copied_leading(operand);
        if (bytes > 0) {
            copies.of[is_b] = (tensile_copy){operand.first, args->workspace, operand.leading, operand.stride, leading,
                                             (unsigned)operand.length, (unsigned)operand.lines,
                                             (unsigned)(divide_up(operand.length, 8) * operand.lines * operand.count)};
            operand.first = args->workspace, operand.leading = leading, operand.stride = leading * operand.lines;
            args->workspace = (char *)args->workspace + bytes;
        }
        int k_fastest = launch->tensor_maps & (is_b ? TENSILE_K_FASTEST_B : TENSILE_K_FASTEST_A);
        int lines = !k_fastest ? launch->depth : is_b ? launch->tile_n : launch->tile_m;
        status = encode_map(of->driver, is_b ? &maps->b : &maps->a, operand, lines / (is_b ? launch->cluster_m : launch->cluster_n));
    }
    /* The engine writes whole 16-byte vectors, so a column must end on one. */
    matrices d = {args->d, args->m, args->n, args->batch, args->ldd, args->stride_d};
    maps->has_d = launch->store_columns > 0 && args->split == 1 && args->m % 8 == 0 && is_mappable(d);
    if (status == 0 && maps->has_d) status = encode_map(of->driver, &maps->d, d, launch->store_columns);
    matrices c = {args->c, args->m, args->n, args->batch, args->ldc, args->stride_c};
    maps->has_c = maps->has_d && args->c && is_mappable(c);
    if (status == 0 && maps->has_c) status = encode_map(of->driver, &maps->c, c, launch->store_columns);
    tensile_index groups = divide_up(copies.of[0].vectors + copies.of[1].vectors, TENSILE_REDUCE_THREADS);
    return status != 0 || groups == 0 ? status : start(of, copier, groups, TENSILE_REDUCE_THREADS, 0, &copies);
}

int tensile_enqueue(const tensile_driver *driver, const tensile_launch *launch, const tensile_functions *functions,
                    const tensile_args *args, void *stream) {
    if (args->m == 0 || args->n == 0 || args->batch == 0) return 0;
    tensile_index tiles_m = tiles_along(args->m, launch->tile_m, launch->cluster_m);
    tensile_index tiles_n = tiles_along(args->n, launch->tile_n, launch->cluster_n);
    product of = {driver, launch, stream, *args};
    of.args.split = tensile_split(launch, args, driver->units);
    of.args.mapping = launch->mapping;
    of.args.tiles_m = (int)tiles_m;
    of.args.tiles_n = (int)tiles_n;
    tensile_index tiles = tiles_m * tiles_n * args->batch * of.args.split, cluster = cluster_size(launch);
    if (tiles > INT32_MAX) return INVALID_VALUE;

    tensile_maps maps = {0};
    int status = launch->tensor_maps ? prepare_maps(&of, functions->reduce, &maps) : 0;
    tensile_index most = launch->persistent > 0 ? (tensile_index)launch->persistent * driver->units : MAX_GROUPS;
    tensile_index groups = least(tiles, at_least_one(most / cluster)) * cluster;
    if (status == 0) status = start(&of, functions->main, groups, launch->threads, launch->dynamic_lds_bytes, &maps);
    if (status != 0 || of.args.split == 1) return status;
    tensile_copies none = {0};
    groups = divide_up(args->m * args->n * args->batch, TENSILE_REDUCE_THREADS);
    return start(&of, functions->reduce, groups, TENSILE_REDUCE_THREADS, 0, &none);
}
