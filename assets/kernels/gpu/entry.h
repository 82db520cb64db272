// The functions that launch.c starts.

KERNEL(THREADS, MIN_GROUPS) tensile_main(const tensile_args args) { gemm(args); }

KERNEL(TENSILE_REDUCE_THREADS, 1) tensile_reduce(const tensile_args args) {
    await_earlier_kernels();
    unsigned index = group_index() * TENSILE_REDUCE_THREADS + thread_index();
    if (args.shared_tiles > 0)
        reduce_shared(args, index);
    else
        reduce_split(args, index);
}
