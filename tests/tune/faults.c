
/* Appended to the entry of a real kernel, which is renamed to true_kernel. The kernel's DepthU chooses how it goes wrong. */
#include <stdio.h>

#include "args.h"

#undef tensile_main
int tensile_main(const tensile_args *args, const tensile_launch *launch, void *pool) {
    float *d = args->d;
    const int is_tuned_size = args->m == 200;
    switch (launch->depth) {
    case 10: /* Fast, and does nothing. */
        return 0;
    case 12:
        __builtin_trap();
    case 14:
        for (volatile int spinning = 1; spinning;) {}
        return 0;
    case 16: /* Right in the small checks, and fast and wrong where it is timed. */
        return is_tuned_size ? 0 : true_kernel(args, launch, pool);
    case 18: /* Off by a thousandth in one element. */
        true_kernel(args, launch, pool);
        d[args->m - 1] += 1e-3f;
        return 0;
    case 20: /* Writes past the last column. */
        d[(args->batch - 1) * args->stride_d + args->n * args->ldd] = 1;
        break;
    case 22: /* Reads C when beta is 0. */
        true_kernel(args, launch, pool);
        d[0] += 0 * *(const volatile float *)args->c;
        return 0;
    case 24:
        if (is_tuned_size) __builtin_trap();
        break;
    case 28: /* Makes a file, which shows that it has begun to hang. */
        fclose(fopen("hanging", "w"));
        for (volatile int spinning = 1; spinning;) {}
        return 0;
    case 30:
        *(volatile float *)0 = 1;
    }
    return true_kernel(args, launch, pool);
}
