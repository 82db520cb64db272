/* A kernel's time as a sum of terms, each a guess in microseconds of one cost. The tuner weighs the terms to fit its
 * measurements, and a generated library chooses its kernels by the weighted sum. src/backend/args.rs mirrors this. */
#ifndef TENSILE_MODEL_H
#define TENSILE_MODEL_H

#include "args.h"

enum { TENSILE_TERMS = 21 };

/* What the model needs to know beyond a kernel's launch. */
typedef struct {
    /* On the CPU, M and N are rounded up to these, and the surplus is wasted work. */
    int grain_m, grain_n;
    /* On a GPU, the work-groups that fit on one compute unit. */
    int resident;
    /* Multiply-adds of one compute unit or core in a microsecond. */
    float rate;
} tensile_traits;

/* Both fill `terms`, for a product with no extent of zero on so many compute units or threads. */
void tensile_gpu_terms(const tensile_launch *launch, const tensile_traits *traits, const tensile_args *args, int units,
                       float *terms);
void tensile_cpu_terms(const tensile_launch *launch, const tensile_traits *traits, const tensile_args *args, int units,
                       float *terms);

#endif
