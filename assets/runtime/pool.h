/* The threads and scratch memory that CPU kernels run on. */
#ifndef TENSILE_POOL_H
#define TENSILE_POOL_H

#ifndef TENSILE_ARGS_H
#include "args.h"
#endif

typedef struct tensile_pool tensile_pool;

/* A CPU kernel. Returns 0, or non-zero if it could not get its scratch memory. */
typedef int (*tensile_cpu_kernel)(const tensile_args *args, const tensile_launch *launch, tensile_pool *pool);

/* Runs a kernel on the process's pool, which starts at the first call. Thread-safe. */
int tensile_run(tensile_cpu_kernel kernel, const tensile_launch *launch, const tensile_args *args);

/* How many threads the pool has: TENSILE_NUM_THREADS, or else the cores that the process may use. */
int tensile_threads(void);

#endif
