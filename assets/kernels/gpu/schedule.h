// Shares the tiles out among the work-groups, for a family whose `multiply_tile` makes one.

DEVICE void gemm(const tensile_args &args) {
    await_earlier_kernels();
    ROLLED for (unsigned number = group_index(); number < tile_count(args); number += group_count()) {
        multiply_tile(args, numbered_tile(args, number));
        barrier();
    }
}
