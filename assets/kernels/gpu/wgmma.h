// The Wgmma family, for Hopper. One thread has the copy engine fill a ring of STAGES slabs in LDS, and warpgroups
// multiply them with `wgmma`. The work-groups of a cluster each load a share of the slabs that they have in common.

constexpr int CLUSTER = CLUSTER_M * CLUSTER_N;

// An operand's slab in LDS, as lines of 64 elements. SHARERS work-groups each load an equal number of a box's lines.
template <class Operand, int SHARERS> struct tensor_panel {
    static constexpr bool K_FASTEST = Operand::K_FASTEST;
    static constexpr int BOXES = K_FASTEST ? 1 : (Operand::EXTENT + 63) / 64, LINES = K_FASTEST ? Operand::EXTENT : DEPTH;
    static constexpr int BYTES = BOXES * LINES * 128, BYTES_OF_A_STEP = K_FASTEST ? 32 : 16 * 128;

    static DEVICE void load(unsigned to, const tensile_tensor_map &map, int free, int k, int batch, int share,
                            unsigned barrier, unsigned short ranks) {
        int line = share * (LINES / SHARERS);
        UNROLLED for (int box = 0; box < BOXES; box++)
            load_box<(SHARERS > 1)>(to + (box * LINES + line) * 128, map, K_FASTEST ? k : free + 64 * box,
                                    (K_FASTEST ? free : k) + line, batch, barrier, ranks);
    }

    static DEVICE void prefetch(const tensile_tensor_map &map, int free, int k, int batch, int share) {
        UNROLLED for (int box = 0; box < BOXES; box++)
            prefetch_box(map, K_FASTEST ? k : free + 64 * box, (K_FASTEST ? free : k) + share * (LINES / SHARERS), batch);
    }
};

typedef tensor_panel<operand_a, CLUSTER_N> panel_a;
typedef tensor_panel<operand_b, CLUSTER_M> panel_b;
constexpr int STAGE_BYTES = panel_a::BYTES + panel_b::BYTES;
constexpr int START_OF_STAGING = STAGES * STAGE_BYTES, START_OF_BARRIERS = START_OF_STAGING + CONSUMERS * STAGING_BYTES;
// Each stage has a pair of barriers, and after them so has each consumer.
static_assert(DEPTH == 64 && START_OF_BARRIERS + 16 * (STAGES + CONSUMERS) <= LDS_BYTES, "LDS holds the stages");

// A place in the ring. Each stage has a barrier that passes when it is full, and one for when it is free again.
struct ring {
    unsigned start, stage, parity;

    DEVICE unsigned slabs() const { return start + stage * STAGE_BYTES; }
    DEVICE unsigned full() const { return start + START_OF_BARRIERS + 16 * stage; }
    DEVICE unsigned free() const { return full() + 8; }
    DEVICE void advance() {
        if (++stage == STAGES) stage = 0, parity ^= 1;
    }
};

// Here args.tiles_m and args.tiles_n count clusters, so a work-group's tile can lie wholly outside D.
DEVICE tile tile_in_cluster(const tensile_args &args, unsigned number) {
    tile_indices of = indices_of(args, number);
    unsigned rank = group_index() % CLUSTER;
    return tile_at(args, of.m * CLUSTER_M + rank % CLUSTER_M, of.n * CLUSTER_N + rank / CLUSTER_M, of.batch, of.part);
}

DEVICE void produce(const tensile_args &args, const tensile_maps &maps, ring place) {
    unsigned rank_m = group_index() % CLUSTER_M, rank_n = group_index() % CLUSTER / CLUSTER_M;
    unsigned short same_rows = ((1 << CLUSTER) - 1) / ((1 << CLUSTER_M) - 1) << rank_m;
    unsigned short same_columns = ((1 << CLUSTER_M) - 1) << rank_n * CLUSTER_M;
    ROLLED for (unsigned number = group_index() / CLUSTER; number < tile_count(args); number += group_count() / CLUSTER) {
        tile at = tile_in_cluster(args, number);
        int batch_a = args.stride_a ? at.batch : 0, batch_b = args.stride_b ? at.batch : 0;
        if (number == group_index() / CLUSTER) {
            // L2 is coherent, so it may fetch while the kernel before this one still runs. Tiles that have a slab in
            // common take turns at asking for it.
            int passes = least(at.passes(), args.early_passes);
            int next_a = at.column / (TILE_N * CLUSTER_N), next_b = at.row / (TILE_M * CLUSTER_M);
            ROLLED for (; least(next_a, next_b) < passes; next_a += args.tiles_n, next_b += args.tiles_m) {
                if (next_a < passes) panel_a::prefetch(maps.a, (int)at.row, (int)at.k_begin + next_a * DEPTH, batch_a, rank_n);
                if (next_b < passes) panel_b::prefetch(maps.b, (int)at.column, (int)at.k_begin + next_b * DEPTH, batch_b, rank_m);
            }
        }
        await_earlier_kernels();
        ROLLED for (int left = at.passes(), k = (int)at.k_begin; left > 0; left--, k += DEPTH) {
            await_barrier(place.free(), place.parity ^ 1);
            arrive_expecting(place.full(), STAGE_BYTES - maps.spared_bytes);
            panel_a::load(place.slabs(), maps.a, (int)at.row, k, batch_a, rank_n, place.full(), same_rows);
            panel_b::load(place.slabs() + panel_a::BYTES, maps.b, (int)at.column, k, batch_b, rank_m, place.full(), same_columns);
            place.advance();
        }
    }
}

// Keeps the compiler from moving work on the sums across the point where `wgmma` takes or returns them.
DEVICE void pin_sums(consumer &own) {
    UNROLLED for (int block = 0; block < BLOCKS; block++)
        UNROLLED for (int index = 0; index < TILE_N / 2; index++) asm volatile("" : "+f"(own.sums[block][index])::"memory");
}

DEVICE void consume(const tensile_args &args, const tensile_maps &maps, ring place, char *lds, int warpgroup) {
    consumer own = {{}, warpgroup, lds + START_OF_STAGING + warpgroup * STAGING_BYTES,
                    place.start + START_OF_BARRIERS + 16 * (STAGES + warpgroup)};
    unsigned lane = thread_index() % 32;
    ROLLED for (unsigned number = group_index() / CLUSTER; number < tile_count(args); number += group_count() / CLUSTER) {
        tile at = tile_in_cluster(args, number);
        await_earlier_kernels();
        own.prepare(args, maps, at);
        __syncwarp();
        UNROLLED for (int block = 0; block < BLOCKS; block++)
            UNROLLED for (int index = 0; index < TILE_N / 2; index++) own.sums[block][index] = 0;
        pin_sums(own);
        unsigned in_use = 0;
        ROLLED for (int left = at.passes(); left > 0; left--) {
            unsigned long long a = describe(place.slabs() + own.first_row(0) * 128), b = describe(place.slabs() + panel_a::BYTES);
            await_barrier(place.full(), place.parity);
            asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
            UNROLLED for (int step = 0; step < DEPTH / 16; step++)
                UNROLLED for (int block = 0; block < BLOCKS; block++)
                    start_product(own.sums[block], a + (block * 64 * 128 + step * panel_a::BYTES_OF_A_STEP) / 16,
                                  b + step * panel_b::BYTES_OF_A_STEP / 16);
            asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
            // The pass before this one is done, so its stage can be filled again.
            await_products<1>();
            if (in_use && lane < CLUSTER) arrive_at(in_use, lane);
            in_use = place.free();
            place.advance();
        }
        await_products<0>();
        pin_sums(own);
        if (in_use && lane < CLUSTER) arrive_at(in_use, lane);
        own.store(args, maps, at);
    }
    if (thread_index() % 128 == 0) await_stores<0>();
}

DEVICE void gemm(const tensile_args &args, const tensile_maps &maps) {
    DECLARE_LDS(lds);
    ring place = {lds_address(lds), 0, 0};
    int thread = thread_index(), warpgroup = __shfl_sync(~0u, thread / 128, 0);
    if (thread < STAGES + CONSUMERS) {
        ring own = {place.start, (unsigned)thread, 0};
        init_barrier(own.full(), 1);
        init_barrier(own.free(), thread < STAGES ? 4 * CONSUMERS * CLUSTER : 1);
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }
    if (thread == 128 * CONSUMERS) {
        if (args.k > 0) prefetch_map(maps.a), prefetch_map(maps.b);
        if (maps.has_d) prefetch_map(maps.d);
    }
    barrier();
    if (CLUSTER > 1) cluster_barrier();

    // Where the sums need it, the producer is a whole warpgroup, which gives its registers to the others.
    constexpr bool SHIFTS_REGISTERS = THREADS % 128 == 0;
    if (warpgroup == CONSUMERS) {
        if (SHIFTS_REGISTERS) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        if (thread == 128 * CONSUMERS) produce(args, maps, place);
        // No work-group may leave while another can still arrive at its barriers.
        if (CLUSTER > 1) __syncwarp(), cluster_barrier();
    } else {
        if (SHIFTS_REGISTERS) asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
        consume(args, maps, place, lds, warpgroup);
        if (CLUSTER > 1) __syncwarp(), cluster_barrier();
    }
}
