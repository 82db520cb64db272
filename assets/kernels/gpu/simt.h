// The Simt family: slabs of A and B go through LDS, and each thread keeps THREAD_M by THREAD_N sums in registers.

constexpr int GROUP_M = TILE_M / THREAD_M, GROUP_N = TILE_N / THREAD_N;
// A step takes one cell along K. Each of the LOCAL_SPLIT slices of the work-group does its own steps of a pass.
constexpr int STEPS = DEPTH / PACK / LOCAL_SPLIT;

// An operand's slab in LDS: a row of EXTENT cells for each step. A thread whose elements run along K writes to
// several rows, and PAD cells after every PAD_EVERY rows send its neighbours to other banks.
template <class Operand, int WIDTH, int PAD, int PAD_EVERY> struct panel {
    static constexpr bool K_FASTEST = Operand::K_FASTEST;
    typedef slab_reader<Operand, WIDTH, K_FASTEST ? 1 : PACK> reader;
    static constexpr int CELLS = DEPTH / PACK * Operand::EXTENT + DEPTH / PACK / PAD_EVERY * PAD;

    static DEVICE int row_start(unsigned step) { return step * Operand::EXTENT + step / PAD_EVERY * PAD; }

    static DEVICE cell cell_of(const reader &from, int load, int index) {
        vector<typename Operand::element, PACK> elements;
        UNROLLED for (int k = 0; k < PACK; k++)
            elements.at[k] = K_FASTEST ? from.held[load][0].at[index * PACK + k] : from.held[load][k].at[index];
        return Operand::CONJUGATE ? conjugate(make_cell(elements)) : make_cell(elements);
    }

    static DEVICE int place_of(int thread, int load) {
        return row_start(reader::k_of(thread, load) / PACK) + reader::free_of(thread, load);
    }

    // `own` is the place of the thread's first piece. In most shapes its others are a constant distance from there.
    static DEVICE void write(cell *own, const reader &from) {
        int thread = thread_index();
        UNROLLED for (int load = 0; load < reader::LOADS; load++) {
            if (!reader::holds(thread, load)) continue;
            cell *start = own + (THREADS % reader::PER_LINE == 0 ? place_of(0, load) : place_of(thread, load) - place_of(thread, 0));
            if (K_FASTEST) {
                UNROLLED for (int index = 0; index < WIDTH / PACK; index++)
                    start[row_start(index)] = cell_of(from, load, index);
            } else {
                vector<cell, WIDTH> made;
                UNROLLED for (int index = 0; index < WIDTH; index++) made.at[index] = cell_of(from, load, index);
                *(vector<cell, WIDTH> *)start = made;
            }
        }
    }
};

typedef panel<operand_a, LOAD_A, LDS_PAD_A, PAD_EVERY_A> panel_a;
typedef panel<operand_b, LOAD_B, LDS_PAD_B, PAD_EVERY_B> panel_b;
constexpr int ALIGNED_CELLS = 16 / sizeof(cell);
constexpr int START_OF_B = (panel_a::CELLS + ALIGNED_CELLS - 1) / ALIGNED_CELLS * ALIGNED_CELLS;
constexpr int BUFFER_CELLS = START_OF_B + (panel_b::CELLS + ALIGNED_CELLS - 1) / ALIGNED_CELLS * ALIGNED_CELLS;
static_assert(LDS_BUFFERS * BUFFER_CELLS * sizeof(cell) <= LDS_BYTES, "LDS holds the buffers");

// A thread's first row and column. Its vectors are a whole work-group apart, so a wave reads LDS without gaps.
struct position {
    int row, column, slice;

    DEVICE explicit position(unsigned thread) {
        slice = LOCAL_SPLIT == 1 ? 0 : thread / (GROUP_M * GROUP_N);
        unsigned place = thread - slice * (GROUP_M * GROUP_N), m = place % GROUP_M, n = place / GROUP_M;
        if (GROUP_M % 8 == 0 && GROUP_N % 4 == 0) {
            // 32 lanes make a block of 8 by 4, which reads the fewest cells. NVIDIA's LDS serves two neighbouring
            // lanes at the cost of one if they read the same vector, so there they alternate between columns.
            unsigned block = place / 32, lane = place % 32;
            m = block % (GROUP_M / 8 + (GROUP_M < 8)) * 8 + (PAIRED_LANES ? lane / 2 % 8 : lane % 8);
            n = block / (GROUP_M / 8 + (GROUP_M < 8)) * 4 + (PAIRED_LANES ? lane / 16 * 2 + lane % 2 : lane / 8);
        }
        row = m * VECTOR_M;
        column = n * VECTOR_N;
    }
};

// What a thread multiplies in one step.
struct fragments {
    vector<cell, VECTOR_M> a[THREAD_M / VECTOR_M];
    vector<cell, VECTOR_N> b[THREAD_N / VECTOR_N];

    DEVICE void read(const cell *row_of_a, const cell *row_of_b) {
        UNROLLED for (int index = 0; index < THREAD_M / VECTOR_M; index++)
            a[index] = ((const vector<cell, VECTOR_M> *)row_of_a)[index * GROUP_M];
        UNROLLED for (int index = 0; index < THREAD_N / VECTOR_N; index++)
            b[index] = ((const vector<cell, VECTOR_N> *)row_of_b)[index * GROUP_N];
    }
};

struct thread_sums {
    static constexpr int RUN = VECTOR_M, PER_COLUMN = THREAD_M / RUN, RUNS = PER_COLUMN * THREAD_N, SLICES = LOCAL_SPLIT;
    running_sum at[THREAD_N][THREAD_M];
    position own;

    // NVIDIA's compiler does best on a tall tile if its rows are walked back and forth, and on others if they are not.
    DEVICE void add(const fragments &of) {
        UNROLLED for (int j = 0; j < THREAD_N; j++)
            UNROLLED for (int walked = 0; walked < THREAD_M; walked++) {
                int i = j % 2 && PAIRED_LANES && THREAD_M > 8 ? THREAD_M - 1 - walked : walked;
                at[j][i] = add_product(of.a[i / VECTOR_M].at[i % VECTOR_M], of.b[j / VECTOR_N].at[j % VECTOR_N], at[j][i]);
            }
    }

    // AMD's compiler would otherwise sink the products past a branch, away from their reads, and spill.
    DEVICE void settle() {
        UNROLLED for (int j = 0; j < THREAD_N; j++)
            UNROLLED for (int i = 0; i < THREAD_M; i++) pin(at[j][i]);
    }

    DEVICE int row(int run) const { return own.row + run % PER_COLUMN * GROUP_M * RUN; }
    DEVICE int column(int run) const {
        return own.column + run / PER_COLUMN / VECTOR_N * GROUP_N * VECTOR_N + run / PER_COLUMN % VECTOR_N;
    }
    DEVICE int slice() const { return own.slice; }
    DEVICE accumulator value(int run, int index) const { return total_of(at[run / PER_COLUMN][run % PER_COLUMN * RUN + index]); }
};

DEVICE void multiply_tile(const tensile_args &args, const tile &at) {
    DECLARE_LDS(lds);
    panel_a::reader a(args, at);
    panel_b::reader b(args, at);
    thread_sums sums = {{}, position(thread_index())};
    auto own_cell = [&](int number) { return lds + kept(number * (int)sizeof(cell)); };
    const char *read_a = own_cell(panel_a::row_start(sums.own.slice * STEPS) + sums.own.row);
    const char *read_b = own_cell(START_OF_B + panel_b::row_start(sums.own.slice * STEPS) + sums.own.column);
    char *write_a = own_cell(panel_a::place_of(thread_index(), 0));
    char *write_b = own_cell(START_OF_B + panel_b::place_of(thread_index(), 0));
    fragments now, next;
    int buffer = 0, passes = at.passes();

    // Each turn multiplies the pass before `pass`, and puts `pass` in LDS just before the last step of that.
    ROLLED for (int pass = 0; pass <= passes; pass++) {
        if (PREFETCH_GLOBAL) a.fetch(args, at, pass), b.fetch(args, at, pass);
        if (pass > 0) {
            ROLLED for (int first = 0; first < STEPS; first += UNROLL) {
                const cell *from_a = (const cell *)(read_a + buffer) + panel_a::row_start(first);
                const cell *from_b = (const cell *)(read_b + buffer) + panel_b::row_start(first);
                UNROLLED for (int step = 1; step <= UNROLL; step++) {
                    if (STEPS > UNROLL && (step == UNROLL || !PREFETCH_LOCAL)) sums.settle();
                    if (step == UNROLL && first + UNROLL == STEPS) break;
                    if (!PREFETCH_LOCAL) sums.add(now);
                    next.read(from_a + panel_a::row_start(step), from_b + panel_b::row_start(step));
                    if (PREFETCH_LOCAL) sums.add(now);
                    now = next;
                    keep_order();
                }
            }
        } else {
            now = {};
        }
        if (!PREFETCH_LOCAL) sums.add(now);
        if (!PREFETCH_GLOBAL) a.fetch(args, at, pass), b.fetch(args, at, pass);
        a.finish(args, at, pass), b.finish(args, at, pass);
        if (LDS_BUFFERS == 1) barrier();
        if (LDS_BUFFERS == 2) buffer ^= BUFFER_CELLS * sizeof(cell);
        panel_a::write((cell *)(write_a + buffer), a);
        panel_b::write((cell *)(write_b + buffer), b);
        barrier();
        next.read((const cell *)(read_a + buffer), (const cell *)(read_b + buffer));
        if (PREFETCH_LOCAL) sums.add(now);
        now = next;
    }
    sums.own = position(fresh_thread_index());
    store_tile(args, at, sums, lds);
}
