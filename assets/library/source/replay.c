/* A product that is made in pieces needs a dozen launches or more, which take the host long. So when it comes again with
 * the same arguments, as in each step of a model, it is replayed from a graph. Only CUDA has such products. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

/* One more call than this takes the place of the one that has not come for longest. */
enum { REMEMBERED_CALLS = 16 };

typedef struct {
    const tensile_launch *launch;
    tensile_args args;
    int has_come_again;
    /* The value of `count` when it last came. */
    uint64_t last_use;
    /* An instantiated graph. It stays null if the driver cannot make one. */
    void *graph;
} remembered_call;

struct tensile_replays {
    remembered_call calls[REMEMBERED_CALLS];
    uint64_t count;
};

static remembered_call *find_call(tensile_replays *replays, const tensile_launch *launch, const tensile_args *args) {
    for (remembered_call *call = replays->calls; call < replays->calls + REMEMBERED_CALLS; call++)
        if (call->launch == launch && memcmp(&call->args, args, offsetof(tensile_args, split)) == 0) return call;
    return NULL;
}

/* A graph that is still running is freed when it ends. */
static void remember(tensile_replays *replays, const tensile_launch *launch, const tensile_args *args) {
    remembered_call *oldest = replays->calls;
    for (remembered_call *call = oldest; call < replays->calls + REMEMBERED_CALLS; call++)
        if (call->last_use < oldest->last_use) oldest = call;
    if (oldest->graph) tensile_call.destroy_instance(oldest->graph);
    *oldest = (remembered_call){.launch = launch, .args = *args, .last_use = ++replays->count};
}

/* A graph that is being built. Each node waits for the one before it. */
typedef struct {
    void *graph, *last_node;
} chain;

/* Stands for cuLaunchKernelEx, with a chain in place of the stream. */
static int add_launch(const tensile_launch_config *config, void *function, void **parameters, void **extra) {
    chain *to = config->stream;
    void *earlier = to->last_node;
    /* CUDA_KERNEL_NODE_PARAMS_v1. The driver copies the parameters. */
    const struct {
        void *function;
        unsigned grid[3], block[3], lds_bytes;
        void **parameters, **extra;
    } node = {function,
              {config->grid[0], config->grid[1], config->grid[2]},
              {config->block[0], config->block[1], config->block[2]},
              config->lds_bytes,
              parameters,
              extra};
    int status = tensile_call.add_node(&to->last_node, to->graph, earlier ? &earlier : NULL, earlier != NULL, &node);
    for (unsigned i = 0; i < config->attribute_count && !status; i++) {
        const tensile_launch_attribute *attribute = &config->attributes[i];
        if (attribute->id == TENSILE_CLUSTER_DIMENSION) status = tensile_call.set_node_attribute(to->last_node, attribute->id, attribute->value);
    }
    return status;
}

/* Stands for cuLaunchKernel likewise. */
static int add_plain_launch(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
                            unsigned block_z, unsigned lds_bytes, void *to, void **parameters, void **extra) {
    const tensile_launch_config config = {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, lds_bytes, to, NULL, 0};
    return add_launch(&config, function, parameters, extra);
}

/* The graph is not captured from a stream, since during a capture the program's other threads cannot wait for the device. */
static void *graph_of(const tensile_driver *driver, const tensile_launch *launch, const tensile_functions *functions,
                      const tensile_args *args) {
    const tensile_driver builder = {add_plain_launch, (void *)add_launch, driver->encode_tensor_map, driver->units};
    chain made = {NULL, NULL};
    void *instance = NULL;
    if (tensile_call.create_graph(&made.graph, 0)) return NULL;
    if (tensile_enqueue(&builder, launch, functions, args, &made) || tensile_call.instantiate(&instance, made.graph, 0)) instance = NULL;
    tensile_call.destroy_graph(made.graph);
    return instance;
}

/* Null if the call is new, or cannot be replayed. */
static void *graph_for(tensile_replays *replays, const tensile_driver *driver, const tensile_launch *launch,
                       const tensile_functions *functions, const tensile_args *args) {
    remembered_call *known = find_call(replays, launch, args);
    if (known) known->last_use = ++replays->count;
    if (known && known->has_come_again) return known->graph;
    int mode = tensile_relax_capture();
    if (known) {
        known->has_come_again = 1;
        known->graph = graph_of(driver, launch, functions, args);
    } else {
        remember(replays, launch, args);
    }
    tensile_restore_capture(mode);
    return known ? known->graph : NULL;
}

int tensile_enqueue_or_replay(tensile_replays **replays, const tensile_driver *driver, const tensile_launch *launch,
                              const tensile_functions *functions, const tensile_args *args, void *stream) {
    if (!*replays) *replays = calloc(1, sizeof **replays);
    void *graph = *replays ? graph_for(*replays, driver, launch, functions, args) : NULL;
    return graph ? tensile_call.launch_graph(graph, stream) : tensile_enqueue(driver, launch, functions, args, stream);
}
