/* Starts a GPU kernel through the CUDA driver or the HIP runtime. src/backend/args mirrors the structs. */
#ifndef TENSILE_LAUNCH_H
#define TENSILE_LAUNCH_H

#include <stddef.h>

#include "args.h"

/* No launch needs more workspace than this: a split of K is narrowed until it fits. */
#define TENSILE_WORKSPACE_BYTES ((size_t)96 << 20)

typedef struct {
    /* cuLaunchKernel or hipModuleLaunchKernel, which take the same arguments. */
    int (*launch)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
                  unsigned block_z, unsigned lds_bytes, void *stream, void **parameters, void **extra);
    /* cuLaunchKernelEx and cuTensorMapEncodeTiled, or null where the driver has none. */
    void *launch_extended, *encode_tensor_map;
    /* Multiprocessors or compute units. */
    int units;
} tensile_driver;

/* CUlaunchAttribute with two of its ids, and CUlaunchConfig, which `launch_extended` takes. */
typedef struct {
    int id;
    _Alignas(8) unsigned value[16];
} tensile_launch_attribute;

enum { TENSILE_CLUSTER_DIMENSION = 4, TENSILE_PROGRAMMATIC_SERIALIZATION = 6 };

typedef struct {
    unsigned grid[3], block[3], lds_bytes;
    void *stream;
    tensile_launch_attribute *attributes;
    unsigned attribute_count;
} tensile_launch_config;

/* The functions tensile_main and tensile_reduce of one code object. */
typedef struct {
    void *main, *reduce;
} tensile_functions;

/* The compute units of an AMD GPU, from HIP's count of multiprocessors and the GPU's major version. */
int tensile_hip_units(int multiprocessors, int major_version);

/* Whether the kernel can run these arguments. It applies to CPU kernels too. */
int tensile_accepts(const tensile_launch *launch, const tensile_args *args);

/* Whether A and B are aligned for the kernel's loads. If not, it reads single elements and is much slower. */
int tensile_suits(const tensile_launch *launch, const tensile_args *args);

/* The kernel's split of K, or the one that fills a GPU of so many units if that is larger. It is narrowed so that every
 * part has work and the partial sums fit the workspace. */
int tensile_split(const tensile_launch *launch, const tensile_args *args, int units);

/* The arguments as the kernel gets them on such a GPU, which tell how K is split or shared out. */
tensile_args tensile_planned(const tensile_launch *launch, const tensile_args *args, int units);

/* The bytes of A and B that must be copied to an aligned place before the kernel can read them. */
tensile_index tensile_copied_bytes(const tensile_launch *launch, const tensile_args *args);

/* Whether those copies overflow the workspace, so that the product is made in several pieces. */
int tensile_is_in_pieces(const tensile_launch *launch, const tensile_args *args);

/* How much of args->workspace the launch uses. The workspace may hold anything on entry. */
size_t tensile_workspace_bytes(const tensile_driver *driver, const tensile_launch *launch, const tensile_args *args);

/* Enqueues one product, and returns the driver's status. */
int tensile_enqueue(const tensile_driver *driver, const tensile_launch *launch, const tensile_functions *functions,
                    const tensile_args *args, void *stream);

#endif
