// Reads an operand from global memory into registers, one slab of EXTENT by DEPTH elements at a time.

// A slab is made of lines, which are contiguous in memory. Each thread holds LOADS pieces of it, and a piece is WIDTH
// elements from each of STACK neighbouring lines. What lies beyond K reads as zero. What lies beyond M or N reads as
// anything, since it reaches only sums that are never stored.
template <class Operand, int WIDTH, int STACK = 1> struct slab_reader {
    typedef typename Operand::element element;
    typedef global_vector<element, WIDTH> run;
    static constexpr bool K_FASTEST = Operand::K_FASTEST;
    static constexpr int PER_LINE = (K_FASTEST ? DEPTH : Operand::EXTENT) / WIDTH;
    static constexpr int PIECES = Operand::EXTENT * DEPTH / (WIDTH * STACK), LOADS = (PIECES + THREADS - 1) / THREADS;

    run held[LOADS][STACK];
    const element *corner;
    unsigned offsets[LOADS];
    // How many of the tile's passes can be read in whole vectors, with no test.
    int quick_passes;

    // Whether a thread has a piece of that number, and where in the slab it starts.
    static DEVICE bool holds(int thread, int load) { return (load + 1) * THREADS <= PIECES || thread + load * THREADS < PIECES; }
    static DEVICE int along(int thread, int load) {
        return (unsigned)(THREADS % PER_LINE == 0 ? thread : thread + load * THREADS) % PER_LINE * WIDTH;
    }
    static DEVICE int line(int thread, int load) {
        if (THREADS % PER_LINE == 0) return ((unsigned)thread / PER_LINE + load * (THREADS / PER_LINE)) * STACK;
        return (unsigned)(thread + load * THREADS) / PER_LINE * STACK;
    }
    static DEVICE int free_of(int thread, int load) { return K_FASTEST ? line(thread, load) : along(thread, load); }
    static DEVICE int k_of(int thread, int load) { return K_FASTEST ? along(thread, load) : line(thread, load); }

    DEVICE slab_reader(const tensile_args &args, const tile &at) : held(), corner(corner_of<Operand>(args, at)) {
        static_assert(STACK == 1 || !K_FASTEST, "only lines of different K are stacked");
        tensile_index leading = Operand::leading(args);
        int thread = fresh_thread_index(), inside = Operand::inside(at);
        bool is_near = (unsigned long long)leading < (1u << 31) / sizeof(element) / (K_FASTEST ? Operand::EXTENT : DEPTH);
        bool is_quick = !GATHER && is_near && lines_are_aligned<run>(corner, leading) && (K_FASTEST || inside % WIDTH == 0);
        quick_passes = is_quick ? at.whole_passes : 0;
        UNROLLED for (int load = 0; load < LOADS; load++) {
            unsigned free = least(free_of(thread, load), inside - (K_FASTEST ? 1 : WIDTH)), k = k_of(thread, load);
            unsigned offset = K_FASTEST ? free * (unsigned)leading + k : free + k * (unsigned)leading;
            offsets[load] = holds(thread, load) ? offset * (unsigned)sizeof(element) : 0;
        }
    }

    // Starts to read a pass into `held`. Passes are read in order; one past the last is not read.
    DEVICE void fetch(const tensile_args &args, const tile &at, int pass) {
        tensile_index leading = Operand::leading(args);
        if (__builtin_expect(pass < quick_passes, !GATHER)) {
            UNROLLED for (int load = 0; load < LOADS; load++)
                UNROLLED for (int level = 0; level < STACK; level++)
                    held[load][level] = *(const run *)((const char *)(corner + level * leading) + offsets[load]);
        } else if (pass < at.passes()) {
            fetch_elements(args, at, pass);
        }
        if (!GATHER) corner += K_FASTEST ? DEPTH : DEPTH * leading;
    }

    DEVICE void fetch_elements(const tensile_args &args, const tile &at, int pass) {
        int thread = fresh_thread_index(), depth = pass < at.whole_passes ? DEPTH : at.rest;
        int length = K_FASTEST ? depth : Operand::inside(at), lines = K_FASTEST ? Operand::inside(at) : depth;
        UNROLLED for (int load = 0; load < LOADS; load++)
            UNROLLED for (int level = 0; level < STACK; level++) {
                int start = along(thread, load), number = line(thread, load) + level;
                int count = number < lines ? length - start : 0;
                const element *source = corner + (number * Operand::leading(args) + start);
                run elements = {};
                UNROLLED for (int index = 0; index < WIDTH; index++) {
                    if (index >= count) continue;
                    int free = K_FASTEST ? number : start + index, k = K_FASTEST ? start + index : number;
                    elements.at[index] = GATHER ? gather(args, Operand::first(at) + free, at.k_begin + (tensile_index)pass * DEPTH + k)
                                                : source[index];
                }
                held[load][level] = elements;
            }
    }

    DEVICE element gather(const tensile_args &args, tensile_index free, tensile_index k) const {
        tensile_index size = Operand::size(args);
        bool is_inside = true;
        UNROLLED for (int pad = 0; pad < Operand::PADS; pad++)
            is_inside &= INSIDE_PAD(Operand::pad_table(args, pad), size, args.k, free, k);
        return is_inside ? corner[Operand::table(args)[free] + Operand::table(args)[size + k]] : element{};
    }
};
