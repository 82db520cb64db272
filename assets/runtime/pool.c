#include "pool.h"

int tensile_run(tensile_cpu_kernel kernel, const tensile_launch *launch, const tensile_args *args) {
    return kernel(args, launch, 0);
}

int tensile_threads(void) { return 1; }
