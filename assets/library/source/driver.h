/* The calls of the CUDA driver or the HIP runtime, which is loaded at the first product. */
#ifndef TENSILE_DRIVER_H
#define TENSILE_DRIVER_H

#include "launch.h"

typedef unsigned long long tensile_id;

/* Each call: its name here, in CUDA and in HIP, whether the library can do without it, and its parameters. */
#define DRIVER_CALLS(X)                                                                                            \
    X(get_device, "cuCtxGetDevice", "hipGetDevice", NEEDED, int *)                                                 \
    X(get_attribute, "cuDeviceGetAttribute", "hipDeviceGetAttribute", NEEDED, int *, int, int)                     \
    X(load_module, "cuModuleLoadData", "hipModuleLoadData", NEEDED, void **, const void *)                         \
    X(get_function, "cuModuleGetFunction", "hipModuleGetFunction", NEEDED, void **, void *, const char *)          \
    X(launch, "cuLaunchKernel", "hipModuleLaunchKernel", NEEDED, void *, unsigned, unsigned, unsigned, unsigned,   \
      unsigned, unsigned, unsigned, void *, void **, void **)                                                      \
    X(allocate, "cuMemAlloc_v2", "hipMalloc", NEEDED, void **, size_t)                                             \
    X(create_event, "cuEventCreate", "hipEventCreateWithFlags", NEEDED, void **, unsigned)                         \
    X(record_event, "cuEventRecord", "hipEventRecord", NEEDED, void *, void *)                                     \
    X(query_event, "cuEventQuery", "", IF_FOUND, void *)                                                           \
    X(wait_for_event, "cuStreamWaitEvent", "hipStreamWaitEvent", NEEDED, void *, void *, unsigned)                 \
    X(exchange_capture_mode, "cuThreadExchangeStreamCaptureMode", "hipThreadExchangeStreamCaptureMode", IF_FOUND,  \
      int *)                                                                                                       \
    X(get_capture, "cuStreamGetCaptureInfo_v2", "hipStreamGetCaptureInfo_v2", IF_FOUND, void *, int *,             \
      tensile_id *, void **, const void **, size_t *)                                                              \
    X(get_context, "cuCtxGetCurrent", "", IF_FOUND, void **)                                                       \
    X(set_context, "cuCtxSetCurrent", "", IF_FOUND, void *)                                                        \
    X(get_context_id, "cuCtxGetId", "", IF_FOUND, void *, tensile_id *)                                            \
    X(retain_context, "cuDevicePrimaryCtxRetain", "", IF_FOUND, void **, int)                                      \
    X(get_pointer_attribute, "cuPointerGetAttribute", "", IF_FOUND, void *, int, const void *)                     \
    X(set_function_attribute, "cuFuncSetAttribute", "", IF_FOUND, void *, int, int)                                \
    X(create_graph, "cuGraphCreate", "", IF_FOUND, void **, unsigned)                                              \
    X(add_node, "cuGraphAddKernelNode", "", IF_FOUND, void **, void *, void *const *, size_t, const void *)        \
    X(set_node_attribute, "cuGraphKernelNodeSetAttribute", "", IF_FOUND, void *, int, const void *)                \
    X(instantiate, "cuGraphInstantiateWithFlags", "", IF_FOUND, void **, void *, unsigned long long)               \
    X(launch_graph, "cuGraphLaunch", "", IF_FOUND, void *, void *)                                                 \
    X(destroy_graph, "cuGraphDestroy", "", IF_FOUND, void *)                                                       \
    X(destroy_instance, "cuGraphExecDestroy", "", IF_FOUND, void *)                                                \
    X(create_object, "cuUserObjectCreate", "", IF_FOUND, void **, void *, void (*)(void *), unsigned, unsigned)    \
    X(retain_object, "cuGraphRetainUserObject", "", IF_FOUND, void *, void *, unsigned, unsigned)

enum { IF_FOUND, NEEDED };

#define DRIVER_FIELD(field, cuda, hip, need, ...) int (*field)(__VA_ARGS__);
typedef struct {
    DRIVER_CALLS(DRIVER_FIELD)
} tensile_calls;

extern tensile_calls tensile_call;

/* gpu.c. While one stream is captured, the driver forbids every thread to allocate or to ask about an event, unless
 * the thread says that it is safe. The first returns the mode that the second puts back. */
int tensile_relax_capture(void);
void tensile_restore_capture(int mode);

/* replay.c. `tensile_enqueue` for a product that is made in pieces. `*replays` is null at first. */
typedef struct tensile_replays tensile_replays;
int tensile_enqueue_or_replay(tensile_replays **replays, const tensile_driver *driver, const tensile_launch *launch,
                              const tensile_functions *functions, const tensile_args *args, void *stream);

/* workspace.c. The first two return the driver's status. `pool` is the first workspace of the current context. */
typedef struct tensile_workspace tensile_workspace;
int tensile_take_workspace(tensile_workspace **pool, size_t bytes, void *stream, tensile_workspace **taken, void **memory);
int tensile_return_workspace(tensile_workspace *taken, void *stream);
/* The replays of the products that use a workspace, or null if the caller's stream is being captured. */
tensile_replays **tensile_replays_in(tensile_workspace *taken);

/* CUDA and HIP have the same number for it. */
enum { DRIVER_OUT_OF_MEMORY = 2 };

#endif
