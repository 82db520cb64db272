// The Mma family: NVIDIA's `mma.sync`, fed through STAGES buffers in LDS by asynchronous copies.
//
// A warp works out its block of D transposed, as B's 16 columns times A's 8 rows, so that a thread's two neighbouring
// sums are neighbours in D too.

constexpr int WARP_M = TILE_M / WARPS_M, WARP_N = TILE_N / WARPS_N, BLOCKS_M = WARP_M / 8, BLOCKS_N = WARP_N / 16;
constexpr int STEPS = DEPTH / STEP_K / LOCAL_SPLIT;

template <int BYTES> DEVICE void copy_async(unsigned to, const void *from, bool is_wanted) {
#define COPY(cache) \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %3, 0; @p cp.async." cache ".shared.global.L2::128B [%0], [%1], %2; }" \
                 ::"r"(to), "l"(from), "n"(BYTES < 4 ? 4 : BYTES), "r"((int)is_wanted))
    if (BYTES == 16) COPY("cg");
    if (BYTES != 16) COPY("ca");
}

// An operand's slab in LDS. It keeps the order that it has in memory, with lines STRIDE elements apart.
template <class Operand, int WIDTH, int STRIDE> struct async_panel {
    typedef slab_reader<Operand, WIDTH> reader;
    typedef typename Operand::element element;
    static constexpr bool K_FASTEST = Operand::K_FASTEST;
    static constexpr int LINES = K_FASTEST ? Operand::EXTENT : DEPTH, LENGTH = K_FASTEST ? DEPTH : Operand::EXTENT;
    static constexpr int BYTES = LINES * STRIDE * sizeof(element);

    static DEVICE int offset(int free, int k) { return (K_FASTEST ? free * STRIDE + k : k * STRIDE + free) * sizeof(element); }

    reader from;
    int own_offset;

    DEVICE async_panel(const tensile_args &args, const tile &at)
        : from(args, at), own_offset(kept(offset(reader::free_of(thread_index(), 0), reader::k_of(thread_index(), 0)))) {}

    // Starts one of PARTS shares of a quick pass. It has no branch, so the copies can go between the products.
    template <int PARTS> DEVICE void copy_share(char *lds, int pass, int part) {
        int thread = thread_index();
        UNROLLED for (int load = part; load < reader::LOADS; load += PARTS) {
            int place = reader::IS_REGULAR ? own_offset + offset(reader::free_of(0, load), reader::k_of(0, load))
                                           : offset(reader::free_of(thread, load), reader::k_of(thread, load));
            bool is_wanted = pass < from.quick_passes & from.wants(load);
            copy_async<WIDTH * sizeof(element)>(lds_address(lds) + place, from.address(load, 0), is_wanted);
        }
        if (part == PARTS - 1) from.advance();
    }

    // Copies a pass that is not quick, at any alignment and edge. There is no asynchronous copy of two bytes.
    DEVICE void copy_elements(element *lds, const tensile_args &args, const tile &at, int pass) const {
        if (pass < from.quick_passes) return;
        int inside = Operand::inside(at), depth = pass < at.whole_passes ? DEPTH : at.rest;
        constexpr int GROUP = sizeof(element) == 2 ? 8 : 2;
        ROLLED for (unsigned start = fresh_thread_index(); start < LINES * LENGTH; start += GROUP * THREADS) {
            element held[GROUP] = {};
            UNROLLED for (int index = 0; index < GROUP; index++) {
                int line = (start + index * THREADS) / LENGTH, along = (start + index * THREADS) % LENGTH;
                bool is_inside = line < (K_FASTEST ? inside : depth) && along < (K_FASTEST ? depth : inside);
                const element *source = from.corner_in(args, pass) + (line * Operand::leading(args) + along);
                if (is_inside && sizeof(element) == 2) held[index] = *source;
                if (sizeof(element) == 2 || line >= LINES) continue;
                copy_async<sizeof(element)>(lds_address(lds + line * STRIDE + along), source, is_inside);
                if (!is_inside) lds[line * STRIDE + along] = element{};
            }
            UNROLLED for (unsigned place = start, index = 0; index < GROUP; index++, place += THREADS)
                if (sizeof(element) == 2 && place < LINES * LENGTH) lds[place / LENGTH * STRIDE + place % LENGTH] = held[index];
        }
    }
};

typedef async_panel<operand_a, LOAD_A, STRIDE_A> panel_a;
typedef async_panel<operand_b, LOAD_B, STRIDE_B> panel_b;
constexpr int STAGE_BYTES = panel_a::BYTES + panel_b::BYTES;
static_assert(STAGES * STAGE_BYTES <= LDS_BYTES, "LDS holds the stages");

#if TYPE_A == HALF || TYPE_A == BFLOAT16
#if TYPE_A == HALF
#define MMA_INSTRUCTION "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
#else
#define MMA_INSTRUCTION "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
#endif
typedef float running_sum;

// Reads four matrices of 8 by 8, or only two. Each lane gives the address of one line.
template <bool K_FASTEST, bool BOTH> DEVICE void read_matrices(unsigned *to, const char *line) {
#define READ(shape, registers, ...) \
    asm volatile("ldmatrix.sync.aligned.m8n8" shape ".shared.b16 " registers : __VA_ARGS__ : "r"(lds_address(line)) : "memory")
    if (BOTH && K_FASTEST) READ(".x4", "{%0,%1,%2,%3}, [%4];", "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]));
    if (BOTH && !K_FASTEST) READ(".x4.trans", "{%0,%1,%2,%3}, [%4];", "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]));
    if (!BOTH && K_FASTEST) READ(".x2", "{%0,%1}, [%2];", "=r"(to[0]), "=r"(to[1]));
    if (!BOTH && !K_FASTEST) READ(".x2.trans", "{%0,%1}, [%2];", "=r"(to[0]), "=r"(to[1]));
}

struct fragments {
    unsigned a[2 * BLOCKS_M + 2], b[BLOCKS_N][4];

    static DEVICE int offset_in_a(int lane) { return panel_a::offset(lane / 16 * 8, lane / 8 % 2 * 8) + lane % 8 * STRIDE_A * 2; }
    static DEVICE int offset_in_b(int lane) { return panel_b::offset(lane / 8 % 2 * 8, lane / 16 * 8) + lane % 8 * STRIDE_B * 2; }

    DEVICE void read(const char *own_a, const char *own_b) {
        UNROLLED for (int i = 0; i + 1 < BLOCKS_M; i += 2)
            read_matrices<panel_a::K_FASTEST, true>(a + 2 * i, own_a + panel_a::offset(8 * i, 0));
        if (BLOCKS_M % 2) read_matrices<panel_a::K_FASTEST, false>(a + 2 * BLOCKS_M - 2, own_a + panel_a::offset(WARP_M - 8, 0));
        UNROLLED for (int j = 0; j < BLOCKS_N; j++)
            read_matrices<panel_b::K_FASTEST, true>(b[j], own_b + panel_b::offset(16 * j, 0));
    }

    DEVICE void multiply(float (&sums)[4], int i, int j) const {
        asm(MMA_INSTRUCTION " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
            : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
            : "r"(b[j][0]), "r"(b[j][1]), "r"(b[j][2]), "r"(b[j][3]), "r"(a[2 * i]), "r"(a[2 * i + 1]));
    }
};

#else
// Single-precision elements are widened too, and their sums are rounded only at the end.
typedef double running_sum;

struct fragments {
    static constexpr int QUARTETS = STEP_K / 4;
    element_a a[BLOCKS_M][QUARTETS], b[BLOCKS_N][QUARTETS][2];

    static DEVICE int offset_in_a(int lane) { return panel_a::offset(lane / 4, lane % 4); }
    static DEVICE int offset_in_b(int lane) { return panel_b::offset(lane / 4, lane % 4); }

    DEVICE void read(const char *own_a, const char *own_b) {
        UNROLLED for (int q = 0; q < QUARTETS; q++) {
            UNROLLED for (int i = 0; i < BLOCKS_M; i++) a[i][q] = *(const element_a *)(own_a + panel_a::offset(8 * i, 4 * q));
            UNROLLED for (int j = 0; j < 2 * BLOCKS_N; j++)
                b[j / 2][q][j % 2] = *(const element_b *)(own_b + panel_b::offset(8 * j, 4 * q));
        }
    }

    DEVICE void multiply(double (&sums)[4], int i, int j) const {
#if __CUDA_ARCH__ < 900
        UNROLLED for (int half = 0; half < 2; half++)
            asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
                : "+d"(sums[2 * half]), "+d"(sums[2 * half + 1])
                : "d"((double)b[j][0][half]), "d"((double)a[i][0]));
#elif STEP_K == 4
        asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
            : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
            : "d"((double)b[j][0][0]), "d"((double)b[j][0][1]), "d"((double)a[i][0]));
#else
        asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
            : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
            : "d"((double)b[j][0][0]), "d"((double)b[j][0][1]), "d"((double)b[j][1][0]), "d"((double)b[j][1][1]),
              "d"((double)a[i][0]), "d"((double)a[i][1]));
#endif
    }
};
#endif

struct warp_sums {
    // Four lanes' pairs of two-byte results would fill only half a sector, so there lanes trade pairs for runs of four.
    static constexpr int RUN = sizeof(element_d) == 2 && BLOCKS_M % 2 == 0 ? 4 : 2, PER_COLUMN = 2 * BLOCKS_M / RUN;
    static constexpr int RUNS = 2 * PER_COLUMN * BLOCKS_N, SLICES = LOCAL_SPLIT;
    running_sum at[BLOCKS_N][BLOCKS_M][4];
    unsigned thread;

    DEVICE void add(const fragments &of) {
        UNROLLED for (int j = 0; j < BLOCKS_N; j++)
            UNROLLED for (int walked = 0; walked < BLOCKS_M; walked++) {
                int i = j % 2 ? BLOCKS_M - 1 - walked : walked;
                of.multiply(at[j][i], i, j);
            }
    }

    DEVICE int first_row() const { return thread / 32 % WARPS_M * WARP_M; }
    DEVICE int first_column() const { return thread / (32 * WARPS_M) % WARPS_N * WARP_N; }
    DEVICE int slice() const { return LOCAL_SPLIT == 1 ? 0 : thread / (32 * WARPS_M * WARPS_N); }
    DEVICE int row(int run) const {
        return first_row() + (RUN == 2 ? thread % 4 * 2 : thread % 2 * 8 + thread % 4 / 2 * 4) + run % PER_COLUMN * 4 * RUN;
    }
    DEVICE int column(int run) const { return first_column() + thread % 32 / 4 + run / PER_COLUMN * 8; }
    DEVICE accumulator value(int run, int index) const {
        return (accumulator)at[run / PER_COLUMN / 2][run % PER_COLUMN * (RUN / 2) + index / 2][run / PER_COLUMN % 2 * 2 + index % 2];
    }

    // Of two blocks, an even lane ends up with four rows of the first, and its neighbour with four of the second.
    DEVICE void trade_pairs() {
        UNROLLED for (int j = 0; j < BLOCKS_N; j++)
            UNROLLED for (int i = 0; i + 1 < BLOCKS_M; i += 2)
                UNROLLED for (int index = 0; index < 4; index++) {
                    running_sum &low = at[j][i][index], &high = at[j][i + 1][index];
                    running_sum received = __shfl_xor_sync(~0u, thread % 2 ? low : high, 1);
                    low = thread % 2 ? received : low;
                    high = thread % 2 ? high : received;
                }
    }
};

DEVICE void multiply_tile(const tensile_args &args, const tile &at) {
    DECLARE_LDS(lds);
    panel_a a(args, at);
    panel_b b(args, at);
    warp_sums sums = {{}, (unsigned)thread_index()};
    int lane = thread_index() % 32, first_k = sums.slice() * STEPS * STEP_K, passes = at.passes();
    const char *own_a = lds + kept(panel_a::offset(sums.first_row(), first_k) + fragments::offset_in_a(lane));
    const char *own_b = lds + kept(panel_a::BYTES + panel_b::offset(sums.first_column(), first_k) + fragments::offset_in_b(lane));
    // The copies of a pass are spread over the steps that come before the barrier.
    constexpr int PARTS = STEPS > 1 ? STEPS - 1 : 1;
    int quick_passes = least(a.from.quick_passes, b.from.quick_passes);
    auto copy_unless_quick = [&](int pass, int stage) {
        if (__builtin_expect(pass < quick_passes || pass >= passes, 1)) return;
        a.copy_elements((element_a *)(lds + stage), args, at, pass);
        b.copy_elements((element_b *)(lds + stage + panel_a::BYTES), args, at, pass);
    };
    auto start_copy = [&](int pass, int stage, int part) {
        a.copy_share<PARTS>(lds + stage, pass, part);
        b.copy_share<PARTS>(lds + stage + panel_a::BYTES, pass, part);
        if (part == PARTS - 1) asm volatile("cp.async.commit_group;" ::: "memory");
    };
    auto await_pass = [] {
        asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
        barrier();
    };

    ROLLED for (int pass = 0; pass < STAGES - 1; pass++) {
        copy_unless_quick(pass, pass * STAGE_BYTES);
        UNROLLED for (int part = 0; part < PARTS; part++) start_copy(pass, pass * STAGE_BYTES, part);
    }
    await_pass();
    fragments held[2];
    held[0].read(own_a, own_b);
    int stage = 0, free_stage = (STAGES - 1) * STAGE_BYTES;
    // The barrier comes before a pass's last step, whose products hide the first reads of the next pass.
    ROLLED for (int pass = 0; pass < passes; pass++) {
        copy_unless_quick(pass + STAGES - 1, free_stage);
        UNROLLED for (int step = 0; step < STEPS; step++) {
            if (step < PARTS) start_copy(pass + STAGES - 1, free_stage, step);
            if (step == STEPS - 1) {
                await_pass();
                free_stage = stage;
                stage = stage == (STAGES - 1) * STAGE_BYTES ? 0 : stage + STAGE_BYTES;
            }
            int k = (step + 1) % STEPS * STEP_K;
            held[(step + 1) % 2].read(own_a + stage + panel_a::offset(0, k), own_b + stage + panel_b::offset(0, k));
            sums.add(held[step % 2]);
        }
        if (STEPS % 2) held[0] = held[1];
    }
    sums.thread = fresh_thread_index();
    if (warp_sums::RUN == 4) sums.trade_pairs();
    store_tile(args, at, sums, lds);
}
