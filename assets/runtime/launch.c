#include "launch.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* HIP counts the threads of a grid in 32 bits. Work-groups loop over any further tiles. */
enum { MAX_GROUPS = 1 << 21 };
/* A shorter part of K takes longer to store and add up than to multiply. */
enum { MIN_PART_OF_K = 96 };
/* A product whose aligned copies overflow the workspace is made in pieces, with sides that are multiples of this. */
enum { PIECE_SIDE = 256 };
/* The copy engine swizzles lines of this many bytes. */
enum { LINE_BYTES = 128 };
/* The largest cluster that every chip with clusters can run. */
enum { MAX_CLUSTER = 8 };
/* Statuses that CUDA and HIP share. */
enum { INVALID_VALUE = 1, NOT_SUPPORTED = 801 };
/* Constants of cuda.h. */
enum { MAP_SWIZZLE_128 = 3, MAP_PROMOTE_128 = 2 };

static tensile_index divide_up(tensile_index a, tensile_index b) { return (a + b - 1) / b; }

static tensile_index minimum(tensile_index a, tensile_index b) { return a < b ? a : b; }

static tensile_index at_least_one(tensile_index count) { return count > 1 ? count : 1; }

/* From gfx10 HIP counts pairs of compute units, unless this variable turns that off. */
int tensile_hip_units(int multiprocessors, int major_version) {
    const char *mode = getenv("GPU_ENABLE_WGP_MODE");
    int counts_pairs = major_version >= 10 && (!mode || !strcmp(mode, "true") || atoi(mode));
    return counts_pairs ? 2 * multiprocessors : multiprocessors;
}

/* A batch of matrices, as lines of contiguous elements. */
typedef struct {
    const void *first;
    tensile_index length, lines, count, leading, stride;
    int element_bytes;
} matrices;

static matrices operand_of(const tensile_launch *launch, const tensile_args *args, int is_b) {
    int k_fastest = launch->tensor_maps & (is_b ? TENSILE_K_FASTEST_B : TENSILE_K_FASTEST_A);
    tensile_index free = is_b ? args->n : args->m;
    tensile_index stride = is_b ? args->stride_b : args->stride_a;
    return (matrices){is_b ? args->b : args->a,   k_fastest ? args->k : free,   k_fastest ? free : args->k,
                      stride ? args->batch : 1, is_b ? args->ldb : args->lda, stride, launch->input_bytes};
}

/* Whether the copy engine can address the matrices. */
static int is_mappable(matrices of) {
    uint64_t distances = (uint64_t)(of.leading | (of.count > 1 ? of.stride : 0)) * (unsigned)of.element_bytes;
    return (uintptr_t)of.first % 16 == 0 && distances % 16 == 0 && distances >> 40 == 0 && of.leading >= of.length &&
           (of.count == 1 || of.stride > 0);
}

/* The lines of an aligned copy are whole cache lines, filled up with zeros. */
static tensile_index padded_bytes(const tensile_launch *launch, tensile_index length) {
    return divide_up(length * launch->input_bytes, LINE_BYTES) * LINE_BYTES;
}

/* With no K, or with an alpha of zero, A and B may be null. */
static int has_operands(const tensile_args *args) { return args->k > 0 && args->a && args->b; }

static tensile_index copy_bytes(const tensile_launch *launch, const tensile_args *args, int is_b) {
    matrices of = operand_of(launch, args, is_b);
    int is_copied = launch->tensor_maps && has_operands(args) && !is_mappable(of);
    return is_copied ? padded_bytes(launch, of.length) * of.lines * of.count : 0;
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

static tensile_index tiles_in(const tensile_launch *launch, const tensile_args *args) {
    return tiles_along(args->m, launch->tile_m, launch->cluster_m) * cluster_size(launch) *
           tiles_along(args->n, launch->tile_n, launch->cluster_n) * args->batch;
}

/* The units that clusters of so many work-groups can occupy at once. A cluster must lie within one GPC, and GPCs differ
 * in size. Of the 132 multiprocessors of an H100 or H200, clusters of more than two reach about 120, in GPCs of 16. */
static tensile_index units_for_clusters(int units, tensile_index cluster) {
    enum { GPC_UNITS = 16 };
    return cluster <= 2 ? units : units * 10 / 11 * (GPC_UNITS - GPC_UNITS % cluster) / GPC_UNITS;
}

/* The most parts of K whose clusters are all resident together. */
static tensile_index parts_in_cluster(const tensile_launch *launch, tensile_index tiles, int units) {
    tensile_index parts = MAX_CLUSTER;
    while (parts > 1 && tiles * parts > launch->fill * units_for_clusters(units, parts)) parts--;
    return parts;
}

int tensile_split(const tensile_launch *launch, const tensile_args *args, int units) {
    if ((launch->split <= 1 && launch->fill <= 0) || slice_bytes(launch, args) == 0) return 1;
    tensile_index fill = launch->stream ? 0 : launch->fill;
    tensile_index tiles = tiles_in(launch, args);
    tensile_index resident_parts = launch->split_in_cluster ? parts_in_cluster(launch, tiles, units) : fill * units / tiles;
    tensile_index filling = minimum(resident_parts, args->k / MIN_PART_OF_K);
    tensile_index wanted = filling > launch->split ? filling : launch->split;
    tensile_index passes = divide_up(args->k, launch->depth);
    tensile_index room = (tensile_index)TENSILE_WORKSPACE_BYTES - tensile_copied_bytes(launch, args);
    tensile_index most = launch->split_in_cluster ? MAX_CLUSTER : room / slice_bytes(launch, args);
    tensile_index split = minimum(minimum(wanted, passes), most);
    return split <= 1 ? 1 : (int)divide_up(passes, divide_up(passes, split));
}

static tensile_index slot_runs(const tensile_launch *launch) {
    return divide_up(launch->tile_m, TENSILE_REDUCE_RUN) * launch->tile_n;
}

static tensile_index slot_bytes(const tensile_launch *launch) {
    return slot_runs(launch) * TENSILE_REDUCE_RUN * launch->accumulator_bytes;
}

/* Shares out the tiles of the last wave, if that shortens it by more than adding up costs; see schedule.h. */
static void share_last_wave(const tensile_launch *launch, tensile_args *args, int units) {
    tensile_index wave = at_least_one(launch->fill) * units;
    tensile_index tiles = tiles_in(launch, args) % wave;
    tensile_index passes = divide_up(args->k, launch->depth);
    tensile_index shortest = divide_up(MIN_PART_OF_K, launch->depth);
    tensile_index groups = minimum(wave, (tensile_index)TENSILE_WORKSPACE_BYTES / slot_bytes(launch) - tiles);
    if (tiles == 0 || groups <= tiles || passes > INT32_MAX / 2 / tiles) return;
    tensile_index share = divide_up(tiles * passes, groups);
    if (share < shortest) share = shortest;
    if (share + divide_up(shortest, 2) > passes) return;
    args->shared_tiles = (int)tiles;
    args->sharers = (int)divide_up(tiles * passes, share);
    args->share = (int)share;
}

tensile_args tensile_planned(const tensile_launch *launch, const tensile_args *args, int units) {
    tensile_args planned = *args;
    planned.split = tensile_split(launch, args, units);
    planned.mapping = launch->mapping;
    planned.tiles_m = (int)tiles_along(args->m, launch->tile_m, launch->cluster_m);
    planned.tiles_n = (int)tiles_along(args->n, launch->tile_n, launch->cluster_n);
    planned.shared_tiles = planned.sharers = planned.share = 0;
    planned.early_passes = launch->early_passes;
    planned.stagger = launch->stagger;
    planned.stagger_bytes = launch->stagger_bytes;
    planned.stagger_mapping = launch->stagger_mapping;
    if (launch->stream && planned.split == 1) share_last_wave(launch, &planned, units);
    return planned;
}

/* Whether every line of A or B starts on a multiple of so many bytes. */
static int is_aligned(const tensile_launch *launch, const tensile_args *args, int is_b, int bytes) {
    tensile_index distances = (is_b ? args->ldb : args->lda) | (args->batch <= 1 ? 0 : is_b ? args->stride_b : args->stride_a);
    return bytes <= 1 || ((uintptr_t)(is_b ? args->b : args->a) | (uintptr_t)distances * (unsigned)launch->input_bytes) % (unsigned)bytes == 0;
}

int tensile_suits(const tensile_launch *launch, const tensile_args *args) {
    return is_aligned(launch, args, 0, launch->load_bytes_a) && is_aligned(launch, args, 1, launch->load_bytes_b);
}

int tensile_is_in_pieces(const tensile_launch *launch, const tensile_args *args) {
    return tensile_copied_bytes(launch, args) > (tensile_index)TENSILE_WORKSPACE_BYTES;
}

int tensile_accepts(const tensile_launch *launch, const tensile_args *args) {
    if (launch->tensor_maps) {
        /* The copy engine's coordinates have 32 bits. The smallest piece may need a copy of both operands. */
        if ((args->m | args->n | args->k | args->batch) >> 30 != 0) return 0;
        tensile_index sides = padded_bytes(launch, minimum(args->m, PIECE_SIDE)) + padded_bytes(launch, minimum(args->n, PIECE_SIDE));
        tensile_index piece_bytes = sides / launch->input_bytes * padded_bytes(launch, args->k);
        return !tensile_is_in_pieces(launch, args) || piece_bytes <= (tensile_index)TENSILE_WORKSPACE_BYTES;
    }
    return is_aligned(launch, args, 0, launch->alignment) && is_aligned(launch, args, 1, launch->alignment);
}

size_t tensile_workspace_bytes(const tensile_driver *driver, const tensile_launch *launch, const tensile_args *args) {
    if (tensile_is_in_pieces(launch, args)) return TENSILE_WORKSPACE_BYTES;
    tensile_args plan = tensile_planned(launch, args, driver->units);
    tensile_index sums = plan.split > 1 ? plan.split * slice_bytes(launch, args) : (plan.shared_tiles + plan.sharers) * slot_bytes(launch);
    return (size_t)(tensile_copied_bytes(launch, args) + (launch->split_in_cluster ? 0 : sums));
}

/* What the launches of one product have in common. */
typedef struct {
    const tensile_driver *driver;
    const tensile_launch *launch;
    void *stream;
    tensile_args args;
    int launches;
} product;

/* `groups` by `cluster_parts` work-groups, in clusters that span the second dimension. */
typedef struct {
    unsigned groups, cluster_parts, threads, lds_bytes;
} grid;

/* The grid of tensile_reduce. */
static grid helper_grid(tensile_index groups) { return (grid){(unsigned)groups, 1, TENSILE_REDUCE_THREADS, 0}; }

/* `extra` is the second argument, for the functions that have one. */
static int launch_function(product *call, void *function, grid size, void *extra) {
    void *parameters[] = {&call->args, extra};
    tensile_launch_attribute attributes[2];
    tensile_launch_config config = {{size.groups, size.cluster_parts, 1}, {size.threads, 1, 1}, size.lds_bytes, call->stream, attributes, 0};
    int is_first = call->launches++ == 0;
    if (call->launch->early_start == TENSILE_EARLY_ALL || (call->launch->early_start == TENSILE_EARLY_ALL_BUT_FIRST && !is_first))
        attributes[config.attribute_count++] = (tensile_launch_attribute){TENSILE_PROGRAMMATIC_SERIALIZATION, {1}};
    if (size.cluster_parts > 1)
        attributes[config.attribute_count++] = (tensile_launch_attribute){TENSILE_CLUSTER_DIMENSION, {1, size.cluster_parts, 1}};
    if (config.attribute_count > 0 && call->driver->launch_extended)
        return ((int (*)(void *, void *, void **, void **))call->driver->launch_extended)(&config, function, parameters, NULL);
    if (size.cluster_parts > 1) return NOT_SUPPORTED;
    return call->driver->launch(function, size.groups, 1, 1, size.threads, 1, 1, size.lds_bytes, call->stream, parameters, NULL);
}

/* Describes matrices to the copy engine, to be moved in boxes of `lines` lines of LINE_BYTES. */
static int encode_map(const tensile_driver *driver, tensile_tensor_map *map, matrices of, int lines) {
    typedef int encoder(void *map, int type, unsigned rank, const void *first, const uint64_t *sizes, const uint64_t *strides,
                        const unsigned *box, const unsigned *steps, int interleave, int swizzle, int promotion, int fill);
    if (!driver->encode_tensor_map) return NOT_SUPPORTED;
    uint64_t sizes[] = {(uint64_t)of.length, (uint64_t)of.lines, (uint64_t)of.count};
    uint64_t strides[] = {(uint64_t)(of.leading * of.element_bytes), (uint64_t)((of.count > 1 ? of.stride : of.leading) * of.element_bytes)};
    unsigned box[] = {(unsigned)(LINE_BYTES / of.element_bytes), (unsigned)lines, 1};
    unsigned steps[] = {1, 1, 1};
    /* CUtensorMapDataType has 0, 1 and 2 for unsigned integers of 1, 2 and 4 bytes. */
    int type = of.element_bytes / 2;
    return ((encoder *)driver->encode_tensor_map)(map, type, 3, of.first, sizes, strides, box, steps, 0,
                                                  MAP_SWIZZLE_128, MAP_PROMOTE_128, 0);
}

/* Fills in the maps. An operand that cannot be mapped is first copied to the front of the workspace. */
static int prepare_maps(product *call, void *copier, tensile_maps *maps) {
    const tensile_launch *launch = call->launch;
    tensile_args *args = &call->args;
    tensile_copies copies = {0};
    int status = 0;
    if (!has_operands(args)) args->k = 0;
    for (int is_b = 0; is_b < 2 && args->k > 0 && status == 0; is_b++) {
        matrices operand = operand_of(launch, args, is_b);
        tensile_index bytes = copy_bytes(launch, args, is_b);
        if (bytes > 0) {
            copies.of[is_b] = (tensile_copy){
                .from = operand.first,
                .to = args->workspace,
                .leading = operand.leading * operand.element_bytes,
                .stride = operand.stride * operand.element_bytes,
                .new_leading = padded_bytes(launch, operand.length),
                .length = (unsigned)(operand.length * operand.element_bytes),
                .lines = (unsigned)operand.lines,
                .vectors = (unsigned)(bytes / 16),
            };
            operand.first = args->workspace;
            operand.length = operand.leading = copies.of[is_b].new_leading / operand.element_bytes;
            operand.stride = operand.leading * operand.lines;
            args->workspace = (char *)args->workspace + bytes;
        }
        int k_fastest = launch->tensor_maps & (is_b ? TENSILE_K_FASTEST_B : TENSILE_K_FASTEST_A);
        int lines = !k_fastest ? launch->depth : is_b ? launch->tile_n : launch->tile_m;
        int multicast = is_b ? launch->cluster_m : launch->cluster_n;
        /* The copy engine is slow to zero-fill lines outside a matrix, and their sums are never stored, so the box is trimmed. */
        int trimmed = k_fastest && multicast == 1 ? lines - (int)minimum(lines, operand.lines) : 0;
        maps->trimmed_bytes += trimmed * LINE_BYTES;
        status = encode_map(call->driver, is_b ? &maps->b : &maps->a, operand, (lines - trimmed) / multicast);
    }
    /* The engine writes whole 16-byte vectors, so a column must end on one. */
    matrices d = {args->d, args->m, args->n, args->batch, args->ldd, args->stride_d, launch->output_bytes};
    maps->has_d = launch->store_columns > 0 && args->split == 1 && args->m * d.element_bytes % 16 == 0 && is_mappable(d);
    if (status == 0 && maps->has_d) status = encode_map(call->driver, &maps->d, d, launch->store_columns);
    matrices c = {args->c, args->m, args->n, args->batch, args->ldc, args->stride_c, launch->output_bytes};
    maps->has_c = maps->has_d && args->c && is_mappable(c);
    if (status == 0 && maps->has_c) status = encode_map(call->driver, &maps->c, c, launch->store_columns);
    tensile_index groups = divide_up(copies.of[0].vectors, TENSILE_GROUP_VECTORS) + divide_up(copies.of[1].vectors, TENSILE_GROUP_VECTORS);
    return status != 0 || groups == 0 ? status : launch_function(call, copier, helper_grid(groups), &copies);
}

static tensile_reciprocal reciprocal_of(tensile_index divisor) {
    unsigned shift = 31;
    while ((tensile_index)1 << (shift - 31) < divisor) shift++;
    return (tensile_reciprocal){(unsigned)divide_up((tensile_index)1 << shift, divisor), shift};
}

/* Fills in what follows from the order of the tiles; see `indices_of` in tile.h. */
static void describe_order(const product *call, int is_one_wave, tensile_maps *maps) {
    /* A is streamed if it is this much larger than B, and too large for a later call to find it in Hopper's L2. */
    enum { STREAMING_RATIO = 8, STREAMING_BYTES = 24 << 20 };
    const tensile_args *args = &call->args;
    int along_n = args->mapping >= 0;
    tensile_index tiles = (tensile_index)args->tiles_m * args->tiles_n;
    tensile_index across = along_n ? args->tiles_n : args->tiles_m;
    tensile_index width = minimum(at_least_one(abs(args->mapping)), across);
    const tensile_index divisors[TENSILE_DIVISORS] = {
        [TENSILE_MATRIX] = tiles,
        [TENSILE_BAND] = tiles / across * width,
        [TENSILE_WIDTH] = width,
        [TENSILE_LAST_WIDTH] = at_least_one(across % width),
        [TENSILE_PARTS] = args->split,
    };
    for (int i = 0; i < TENSILE_DIVISORS; i++) maps->reciprocals[i] = reciprocal_of(divisors[i]);
    int reads_a_once = is_one_wave || (along_n && width == across && (args->batch == 1 || args->stride_a != 0));
    int is_large = args->m >= STREAMING_RATIO * args->n && args->m * args->k >= STREAMING_BYTES / call->launch->input_bytes;
    maps->streams_a = reads_a_once && is_large;
}

static const void *offset_pointer(const void *first, tensile_index elements, int bytes) {
    return first ? (const char *)first + elements * bytes : NULL;
}

/* Cuts a product in two, along the batch or else along the operand with the larger copy. Leaves the first half in
 * `first`, and returns the second. */
static tensile_args split_in_two(const tensile_launch *launch, tensile_args *first) {
    tensile_args second = *first;
    tensile_index batch = 0;
    tensile_index row = 0;
    tensile_index column = 0;
    if (first->batch > 1)
        second.batch -= batch = first->batch /= 2;
    else if (first->n <= PIECE_SIDE || (first->m > PIECE_SIDE && copy_bytes(launch, first, 0) >= copy_bytes(launch, first, 1)))
        second.m -= row = first->m = divide_up(first->m, 2 * PIECE_SIDE) * PIECE_SIDE;
    else
        second.n -= column = first->n = divide_up(first->n, 2 * PIECE_SIDE) * PIECE_SIDE;
    second.a = offset_pointer(second.a, batch * second.stride_a + row * (launch->tensor_maps & TENSILE_K_FASTEST_A ? second.lda : 1), launch->input_bytes);
    second.b = offset_pointer(second.b, batch * second.stride_b + column * (launch->tensor_maps & TENSILE_K_FASTEST_B ? second.ldb : 1), launch->input_bytes);
    second.c = offset_pointer(second.c, batch * second.stride_c + row + column * second.ldc, launch->output_bytes);
    second.d = (void *)offset_pointer(second.d, batch * second.stride_d + row + column * second.ldd, launch->output_bytes);
    second.bias = offset_pointer(second.bias, row, launch->output_bytes);
    return second;
}

int tensile_enqueue(const tensile_driver *driver, const tensile_launch *launch, const tensile_functions *functions,
                    const tensile_args *args, void *stream) {
    if (args->m == 0 || args->n == 0 || args->batch == 0) return 0;
    if (tensile_is_in_pieces(launch, args)) {
        if (!tensile_accepts(launch, args)) return INVALID_VALUE;
        tensile_args first = *args;
        tensile_args second = split_in_two(launch, &first);
        int status = tensile_enqueue(driver, launch, functions, &first, stream);
        return status != 0 ? status : tensile_enqueue(driver, launch, functions, &second, stream);
    }
    product call = {driver, launch, stream, tensile_planned(launch, args, driver->units), 0};
    tensile_index cluster = cluster_size(launch);
    tensile_index tiles = tiles_in(launch, args) / cluster * call.args.split - call.args.shared_tiles + call.args.sharers;
    if (tiles > INT32_MAX) return INVALID_VALUE;

    tensile_maps maps = {0};
    int status = launch->tensor_maps ? prepare_maps(&call, functions->reduce, &maps) : 0;
    maps.part_passes = (int)divide_up(divide_up(call.args.k, launch->depth), call.args.split);
    tensile_index most = launch->persistent > 0 ? launch->persistent * units_for_clusters(driver->units, cluster) : MAX_GROUPS;
    grid size = {(unsigned)(minimum(tiles, at_least_one(most / cluster)) * cluster), 1, (unsigned)launch->threads,
                 (unsigned)launch->dynamic_lds_bytes};
    if (launch->split_in_cluster && call.args.split > 1) {
        /* Each cluster makes one tile, which the kernel numbers as if K were whole; see wgmma_split.h. */
        size.groups = (unsigned)tiles_in(launch, args);
        size.cluster_parts = (unsigned)call.args.split;
        call.args.split = 1;
    }
    if (launch->tensor_maps) describe_order(&call, tiles * cluster <= most, &maps);
    if (status == 0) status = launch_function(&call, functions->main, size, &maps);
    if (status != 0 || (call.args.split == 1 && call.args.shared_tiles == 0)) return status;
    tensile_copies none = {0};
    tensile_index runs = args->m * args->n * args->batch / (args->m % TENSILE_REDUCE_RUN ? 1 : TENSILE_REDUCE_RUN);
    if (call.args.shared_tiles > 0) runs = call.args.shared_tiles * slot_runs(launch);
    return launch_function(&call, functions->reduce, helper_grid(divide_up(runs, TENSILE_REDUCE_THREADS)), &none);
}
