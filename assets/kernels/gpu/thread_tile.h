// The THREAD_M by THREAD_N sums that one thread of the vector unit keeps in registers.

constexpr int GROUP_M = TILE_M / THREAD_M, GROUP_N = TILE_N / THREAD_N;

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
struct factors {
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

    // The sums are walked in lines, along which one factor stays the same. NVIDIA's chips hold that one in a latch,
    // and do best if the lines are short and run back and forth.
    static constexpr bool WALKS_ROWS = PAIRED_LANES && THREAD_M >= THREAD_N;
    static constexpr int LINES = WALKS_ROWS ? THREAD_M : THREAD_N, LENGTH = WALKS_ROWS ? THREAD_N : THREAD_M;

    DEVICE running_sum &on(int line, int place) { return WALKS_ROWS ? at[place][line] : at[line][place]; }

    DEVICE void add(const factors &of) {
        UNROLLED for (int line = 0; line < LINES; line++)
            UNROLLED for (int walked = 0; walked < LENGTH; walked++) {
                int place = line % 2 && PAIRED_LANES ? LENGTH - 1 - walked : walked;
                int i = WALKS_ROWS ? line : place, j = WALKS_ROWS ? place : line;
                at[j][i] = add_product(of.a[i / VECTOR_M].at[i % VECTOR_M], of.b[j / VECTOR_N].at[j % VECTOR_N], at[j][i]);
            }
    }

    // Called after the main loop. NVIDIA's registers are in two banks, even and odd, and a multiply-add waits if its
    // sum and its changing factor share one. Vectors get aligned registers, so a store that never runs, of sums in
    // swapped pairs, steers each sum into the other bank. A product with one then frees them from the real stores.
    DEVICE void finish() {
#if defined(NVIDIA) && TYPE_SUM == SINGLE
        bool never = group_count() == 0;
        if (LENGTH % 4 == 0 && never) {
            UNROLLED for (int line = 0; line < LINES; line++)
                UNROLLED for (int place = 0; place + 3 < LENGTH; place += 4)
                    asm volatile("st.shared.v4.f32 [%4], {%0, %1, %2, %3};" ::"f"(on(line, place + 1)), "f"(on(line, place)),
                                 "f"(on(line, place + 3)), "f"(on(line, place + 2)), "r"((line * LENGTH + place) * 4));
        }
        float one = same_bits<float>(kept(same_bits<int>(1.0f)) + never);
        UNROLLED for (int line = 0; line < LINES; line++)
            UNROLLED for (int place = 0; place < LENGTH; place++) on(line, place) *= one;
#endif
        own = position(fresh_thread_index());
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
