// The Wgmma family, for Hopper. One thread has the copy engine fill a ring of STAGES slabs in LDS, and warpgroups
// multiply them with `wgmma`. The work-groups of a cluster each load a share of the slabs that they have in common.

constexpr int CLUSTER = CLUSTER_M * CLUSTER_N;

// A work-group's place in its cluster.
DEVICE unsigned rank_m() { return group_index() % CLUSTER_M; }
DEVICE unsigned rank_n() { return group_index() % CLUSTER / CLUSTER_M; }

// An operand's slab in LDS, as lines of 128 bytes. MULTICAST work-groups each load an equal number of a box's lines.
template <class Operand, int MULTICAST> struct tensor_panel {
    static constexpr bool K_FASTEST = Operand::K_FASTEST;
    static constexpr int BOXES = K_FASTEST ? 1 : (Operand::EXTENT + 63) / 64;
    static constexpr int LINES = K_FASTEST ? Operand::EXTENT : DEPTH;
    static constexpr int BYTES = BOXES * LINES * 128;
    static constexpr int STEP_BYTES = K_FASTEST ? 32 : 16 * 128;

    // The copy engine is slow to zero-fill, and sums outside the matrix are never stored. So a box that lies wholly
    // outside loads the matrix's last whole box instead, if it has one. A tile's first box is not tested, since it lies
    // outside only in the spare work-groups of a cluster.
    static DEVICE int box_start(const tensile_args &args, int free, int box) {
        int start = free + 64 * box, size = (int)Operand::size(args);
        return box == 0 || start < size || size < 64 ? start : size / 64 * 64 - 64;
    }

    static DEVICE void load(const tensile_args &args, unsigned to, const tensile_tensor_map &map, int free, int k, int batch,
                            int share, unsigned barrier, unsigned short ranks, bool is_streamed) {
        int line = share * (LINES / MULTICAST);
        UNROLLED for (int box = 0; box < BOXES; box++)
            load_box<(MULTICAST > 1)>(to + (box * LINES + line) * 128, map, K_FASTEST ? k : box_start(args, free, box),
                                    (K_FASTEST ? free : k) + line, batch, barrier, ranks, is_streamed);
    }

    static DEVICE void prefetch(const tensile_tensor_map &map, int free, int k, int batch, int share) {
        UNROLLED for (int box = 0; box < BOXES; box++)
            prefetch_box(map, K_FASTEST ? k : free + 64 * box, (K_FASTEST ? free : k) + share * (LINES / MULTICAST), batch);
    }

    // Has L2 fetch one of the lines in the first passes of the whole operand, with no tensor map.
    static DEVICE void prefetch_start(const tensile_args &args, const void *matrix, unsigned first_k, unsigned line) {
        constexpr unsigned PASSES = 4;
        unsigned free = K_FASTEST ? line / PASSES : line / (PASSES * DEPTH) * 64;
        unsigned k = first_k + (K_FASTEST ? line % PASSES * DEPTH : line % (PASSES * DEPTH));
        tensile_index offset = K_FASTEST ? free * Operand::leading(args) + k : free + k * Operand::leading(args);
        if (free < (unsigned)Operand::size(args) && k < (unsigned)args.k) prefetch_line((const element_a *)matrix + offset);
    }
};

typedef tensor_panel<operand_a, CLUSTER_N> panel_a;
typedef tensor_panel<operand_b, CLUSTER_M> panel_b;
constexpr int STAGE_BYTES = panel_a::BYTES + panel_b::BYTES;
constexpr int STAGING_OFFSET = STAGES * STAGE_BYTES;
// There is a pair of barriers for each stage, and then a pair for each consumer.
constexpr int BARRIER_OFFSET = STAGING_OFFSET + CONSUMERS * STAGING_BYTES;
static_assert(DEPTH * sizeof(element_a) == 128, "a pass is one line long");
static_assert(!CAN_SPLIT_IN_CLUSTER || PART_STRIDE * TILE_N * sizeof(accumulator) <= BARRIER_OFFSET, "LDS holds a part");
static_assert(BARRIER_OFFSET + 16 * (STAGES + CONSUMERS) <= LDS_BYTES, "LDS holds the stages");

// A stage of the ring, with the phase of its two barriers: `full` completes when its slabs have arrived, and `empty` when
// every consumer has read them.
struct ring_position {
    unsigned start, stage, parity;

    DEVICE unsigned slabs() const { return start + stage * STAGE_BYTES; }
    DEVICE unsigned full() const { return start + BARRIER_OFFSET + 16 * stage; }
    DEVICE unsigned empty() const { return full() + 8; }
    DEVICE void advance() {
        if (++stage == STAGES) stage = 0, parity ^= 1;
    }
    DEVICE void skip(unsigned passes) {
        parity ^= (stage + passes) / STAGES % 2;
        stage = (stage + passes) % STAGES;
    }
};

// The tiles that a work-group makes, of which there is at least one. Here args.tiles_m and args.tiles_n count clusters,
// so a work-group's tile can lie wholly outside D.
struct tile_sequence {
    unsigned number;
    tile_indices indices;

    DEVICE tile_sequence(const tensile_args &args, const tensile_maps &maps) : number(group_index() / CLUSTER) {
        locate(args, maps);
    }

    // Callers do this while they would wait anyway. The `asm` keeps it at that place.
    DEVICE void locate(const tensile_args &args, const tensile_maps &maps) {
        indices = indices_of(args, number, [&](unsigned value, unsigned, int divisor) {
            tensile_reciprocal reciprocal = maps.reciprocals[divisor];
            return (unsigned)((unsigned long long)value * reciprocal.multiplier >> reciprocal.shift);
        });
        asm volatile("" : "+r"(indices.m), "+r"(indices.n), "+r"(indices.batch), "+r"(indices.part)::"memory");
    }

    DEVICE bool is_first() const { return number == group_index() / CLUSTER; }
    DEVICE bool has_next(const tensile_args &args) const { return number + group_count() / CLUSTER < tile_count(args); }

    DEVICE bool advance(const tensile_args &args, const tensile_maps &maps) {
        if (!has_next(args)) return false;
        number += group_count() / CLUSTER;
        locate(args, maps);
        return true;
    }

    // The first load waits for this, and one warp runs an instruction only every few cycles. So unlike `tile_at`, it
    // counts in 32 bits, which tensile_accepts makes enough, and takes the passes of a part from the host.
    DEVICE tile current(const tensile_args &args, const tensile_maps &maps) const {
        int row = (indices.m * CLUSTER_M + rank_m()) * TILE_M;
        int column = (indices.n * CLUSTER_N + rank_n()) * TILE_N;
        int k_begin = (indices.part + own_cluster_part()) * maps.part_passes * DEPTH;
        // As in BLAS, A and B are not read when alpha is zero.
        unsigned length = is_zero(scalar_value(args.alpha)) ? 0 : least((int)args.k - k_begin, maps.part_passes * DEPTH);
        tile at = {row, column, k_begin, indices.batch, indices.part};
        at.rows = least((int)args.m - row, TILE_M);
        at.columns = least((int)args.n - column, TILE_N);
        at.whole_passes = length / DEPTH;
        at.rest = length % DEPTH;
        return at;
    }
};

// Has L2 fetch the first passes of a tile. L2 is coherent, so it may do that while the kernel before this one still runs.
// The tiles that read the same slabs divide the passes among them.
DEVICE void prefetch_early(const tensile_args &args, const tensile_maps &maps, const tile &at, const tile_indices &indices) {
    int passes = least(at.passes(), args.early_passes);
    int batch_a = args.stride_a ? at.batch : 0;
    int batch_b = args.stride_b ? at.batch : 0;
    ROLLED for (int pass = indices.n; pass < passes; pass += args.tiles_n)
        panel_a::prefetch(maps.a, (int)at.row, (int)at.k_begin + pass * DEPTH, batch_a, rank_n());
    ROLLED for (int pass = indices.m; pass < passes; pass += args.tiles_m)
        panel_b::prefetch(maps.b, (int)at.column, (int)at.k_begin + pass * DEPTH, batch_b, rank_m());
}

// `at` is the first tile of `tiles`.
DEVICE void produce(const tensile_args &args, const tensile_maps &maps, ring_position position, tile_sequence tiles, tile at) {
    unsigned short same_rows = ((1 << CLUSTER) - 1) / ((1 << CLUSTER_M) - 1) << rank_m();
    unsigned short same_columns = ((1 << CLUSTER_M) - 1) << rank_n() * CLUSTER_M;
    if (__builtin_expect(args.early_passes > 0, 0)) prefetch_early(args, maps, at, tiles.indices);
    await_earlier_kernels();
    ROLLED while (true) {
        int batch_a = args.stride_a ? at.batch : 0;
        int batch_b = args.stride_b ? at.batch : 0;
        ROLLED for (int left = at.passes(), k = (int)at.k_begin; left > 0; left--, k += DEPTH) {
            wait_barrier(position.empty(), position.parity ^ 1);
            arrive_expect_bytes(position.full(), STAGE_BYTES - maps.trimmed_bytes);
            panel_a::load(args, position.slabs(), maps.a, (int)at.row, k, batch_a, rank_n(), position.full(), same_rows,
                          maps.streams_a);
            panel_b::load(args, position.slabs() + panel_a::BYTES, maps.b, (int)at.column, k, batch_b, rank_m(),
                          position.full(), same_columns, false);
            position.advance();
        }
        if (!tiles.advance(args, maps)) return;
        at = tiles.current(args, maps);
    }
}

// Keeps the compiler from moving work on the sums across the point where `wgmma` takes or returns them.
DEVICE void fence_sums(consumer &self) {
    UNROLLED for (int block = 0; block < BLOCKS; block++)
        UNROLLED for (int index = 0; index < TILE_N / 2; index++) asm volatile("" : SUM_REGISTER(self.sums[block][index])::"memory");
}

// Tells the producers of the cluster that this warp has read a stage.
DEVICE void release(unsigned empty_barrier) {
    unsigned lane = thread_index() % 32;
    if (empty_barrier && lane < CLUSTER) arrive_at(empty_barrier, lane);
}

// Issues the products of all passes. Returns the `empty` barrier of the last one, which is still running, or 0 if there
// was none.
DEVICE unsigned issue_passes(consumer &self, ring_position &position, int passes) {
    unsigned previous_stage = 0;
    ROLLED for (; passes > 0; passes--) {
        unsigned long long a = matrix_descriptor(position.slabs() + self.first_row(0) * 128);
        unsigned long long b = matrix_descriptor(position.slabs() + panel_a::BYTES);
        wait_barrier(position.full(), position.parity);
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
        UNROLLED for (int step = 0; step < 4; step++)
            UNROLLED for (int block = 0; block < BLOCKS; block++)
                issue_wgmma(self.sums[block], a + (block * 64 * 128 + step * panel_a::STEP_BYTES) / 16,
                            b + step * panel_b::STEP_BYTES / 16);
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
        // The pass before this one is done, so its stage can be filled again.
        wait_wgmma<1>();
        release(previous_stage);
        previous_stage = position.empty();
        position.advance();
    }
    return previous_stage;
}

// With PING_PONG one consumer stores its tile while the other multiplies the next. A consumer must wait for its turn
// before it waits for a stage, because a barrier's parity cannot tell rounds of the ring that are two apart. Every tile
// but the first has one `wait_for_turn`, which is matched by one `give_turn` in the tile before it.
DEVICE void consume(const tensile_args &args, const tensile_maps &maps, ring_position position, tile_sequence tiles,
                    char *lds, int warpgroup) {
    consumer self = {{}, warpgroup, lds + STAGING_OFFSET + warpgroup * STAGING_BYTES,
                     position.start + BARRIER_OFFSET + 16 * (STAGES + warpgroup)};
    bool has_tile = true;
    auto skip_tile = [&] {
        position.skip(tiles.current(args, maps).passes());
        has_tile = tiles.advance(args, maps);
    };
    if (PING_PONG && warpgroup == 1) skip_tile();
    ROLLED while (has_tile) {
        tile at = tiles.current(args, maps);
        await_earlier_kernels();
        self.prepare(args, maps, at);
        __syncwarp();
        UNROLLED for (int block = 0; block < BLOCKS; block++)
            UNROLLED for (int index = 0; index < TILE_N / 2; index++) self.sums[block][index] = 0;
        fence_sums(self);
        if (PING_PONG && !tiles.is_first()) wait_for_turn(warpgroup);
        unsigned last_stage = issue_passes(self, position, at.passes());
        if (PING_PONG && tiles.has_next(args)) give_turn(1 - warpgroup);
        if (!PING_PONG) has_tile = tiles.advance(args, maps);
        wait_wgmma<0>();
        fence_sums(self);
        release(last_stage);
        if (cluster_parts() > 1) return store_in_cluster(args, at, self, lds);
        self.store(args, maps, at);
        if (PING_PONG) has_tile = tiles.advance(args, maps);
        if (PING_PONG && has_tile) skip_tile();
    }
    if (thread_index() % 128 == 0) wait_stores<0>();
}

DEVICE void init_barriers(unsigned lds) {
    UNROLLED for (unsigned index = 0; index < STAGES + CONSUMERS; index++) {
        ring_position pair = {lds, index, 0};
        init_barrier(pair.full(), 1);
        init_barrier(pair.empty(), index < STAGES ? 4 * TILE_CONSUMERS * CLUSTER : 1);
    }
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

// Every thread calls this once. After it, the barriers of the whole cluster can be used. The compiler moves a barrier
// before any work that it does not depend on, so its number takes the top bit of `earlier_result`, which must be 0.
DEVICE void wait_for_setup(unsigned earlier_result = 0) {
    sync_threads<THREADS>(GROUP_BARRIER + (earlier_result >> 31));
    if (CLUSTER > 1) cluster_barrier();
}

// A lone call cannot hide the time before its first load. So three warps set up side by side: one finds the first tile,
// one makes the barriers, and one fetches the tensor maps. Meanwhile the others start the operands on their way to L2.
DEVICE void gemm(const tensile_args &args, const tensile_maps &maps) {
    DECLARE_LDS(lds);
    ring_position position = {lds_address(lds), 0, 0};
    // A shuffle tells the compiler that all lanes have the same value.
    int warp = __shfl_sync(~0u, thread_index() / 32, 0);
    int warpgroup = warp / 4;
    constexpr int PRODUCER_WARP = 4 * CONSUMERS;
    // Where the sums need it, the producer is a whole warpgroup, which gives its registers to the others.
    constexpr bool REALLOCATES_REGISTERS = THREADS % 128 == 0;
    if (warpgroup == CONSUMERS) {
        tile_sequence tiles(args, maps);
        tile first = tiles.current(args, maps);
        wait_for_setup(tiles.indices.m | tiles.indices.n);
        if (REALLOCATES_REGISTERS) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        if (warp == PRODUCER_WARP && is_elected()) produce(args, maps, position, tiles, first);
        __syncwarp();
        // These are the two barriers of `store_in_cluster`.
        if (cluster_parts() > 1) cluster_barrier(), cluster_barrier();
        // No work-group may leave while another can still arrive at its barriers.
        if (CLUSTER > 1) cluster_barrier();
    } else {
        if (warp == 1 && is_elected()) init_barriers(position.start);
        if (warp == 2 && is_elected()) {
            if (args.k > 0) prefetch_map(maps.a), prefetch_map(maps.b);
            if (maps.has_d) prefetch_map(maps.d);
        }
        __syncwarp();
        if (warp != 1 && warp != 2) {
            unsigned line = (thread_index() - (warp == 0 ? 0 : 64)) * group_count() + group_index();
            unsigned first_k = own_cluster_part() * maps.part_passes * DEPTH;
            panel_a::prefetch_start(args, args.a, first_k, line);
            panel_b::prefetch_start(args, args.b, first_k, line);
        }
        wait_for_setup();
        if (REALLOCATES_REGISTERS) asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
        consume(args, maps, position, tile_sequence(args, maps), lds, warpgroup);
        if (CLUSTER > 1) __syncwarp(), cluster_barrier();
    }
}
