// The Wgmma family's functions that launch.c starts.

// Copies eight elements to an aligned place. Away from the ends of a line they come from two aligned vectors.
DEVICE void realign_vector(const tensile_copy &copy, unsigned index) {
    unsigned per_line = (copy.length + 7) / 8, line = index / per_line, start = (index - line * per_line) * 8;
    unsigned matrix = line / copy.lines;
    const unsigned short *from = (const unsigned short *)copy.from + matrix * copy.stride + (line - matrix * copy.lines) * copy.leading + start;
    vector<unsigned, 4> made = {};
    if (start >= 8 && start + 16 <= copy.length) {
        unsigned skipped = (unsigned long long)from % 16;
        auto both = *(const vector<unsigned, 8> *)((const char *)from - skipped);
        UNROLLED for (int word = 0; word < 6; word++) both.at[word] = skipped & 8 ? both.at[word + 2] : both.at[word];
        UNROLLED for (int word = 0; word < 5; word++) both.at[word] = skipped & 4 ? both.at[word + 1] : both.at[word];
        UNROLLED for (int word = 0; word < 4; word++) made.at[word] = __funnelshift_r(both.at[word], both.at[word + 1], skipped * 8);
    } else {
        UNROLLED for (int place = 0; place < 8; place++)
            if (start + place < copy.length) made.at[place / 2] |= (unsigned)from[place] << place % 2 * 16;
    }
    *(vector<unsigned, 4> *)((unsigned short *)copy.to + line * copy.new_leading + start) = made;
}

#if CLUSTER_M * CLUSTER_N > 1
#define IN_CLUSTERS __cluster_dims__(CLUSTER, 1, 1)
#else
#define IN_CLUSTERS
#endif

KERNEL(THREADS, MIN_GROUPS) IN_CLUSTERS tensile_main(const tensile_args args, const __grid_constant__ tensile_maps maps) {
    gemm(args, maps);
}

// Before the product this makes aligned copies of A and B, and after it, with no copies asked for, it adds up the parts.
KERNEL(TENSILE_REDUCE_THREADS, 1) tensile_reduce(const tensile_args args, const tensile_copies copies) {
    await_earlier_kernels();
    unsigned index = group_index() * TENSILE_REDUCE_THREADS + thread_index();
    if (copies.of[0].vectors + copies.of[1].vectors == 0)
        reduce_element(args, index);
    else if (index < copies.of[0].vectors)
        realign_vector(copies.of[0], index);
    else if (index - copies.of[0].vectors < copies.of[1].vectors)
        realign_vector(copies.of[1], index - copies.of[0].vectors);
}
