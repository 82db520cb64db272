// Adds up the parts of a split K, and applies alpha and beta. rocBLAS starts it with one thread for every
// ELEMENTS elements of D.

KERNEL(256, 1) ENTRY(element_d *d, accumulator *workspace, const element_d *c,
                     WITH_OFFSETS(tensile_index offset_d, tensile_index offset_c, ) passed_scalar alpha,
                     passed_scalar beta, unsigned ldd, unsigned stride_d, unsigned ld_workspace,
                     unsigned stride_workspace, unsigned ldc, unsigned stride_c,
                     unsigned m, unsigned n, unsigned batch, unsigned split) {
    tensile_args args = {d, c, nullptr, nullptr, workspace, nullptr, m, n, 0, batch, ldd, ldc, 0, 0,
                         batch_stride(stride_d), batch_stride(stride_c)};
#if OFFSETS
    add_offset<element_d>(args.d, args.offset_d, offset_d);
    add_offset<const element_d>(args.c, args.offset_c, offset_c);
#endif
    assign(args.alpha, alpha);
    assign(args.beta, beta);
    args.split = split;
    UNROLLED for (int element = 0; element < ELEMENTS; element++)
        reduce_element(args, (group_index() * ELEMENTS + element) * 256 + thread_index());
}
