/* A product that is made in pieces needs a dozen launches or more, which take the host long. So when it comes again with
 * the same arguments, as in each step of a model, it is replayed from a graph. Only CUDA has such products. */
#include <stdlib.h>
#include <string.h>

#include "driver.h"

/* Values from cuda.h. */
enum { STREAM_NON_BLOCKING = 1 };

/* One more call than this takes the place of the oldest. */
enum { REMEMBERED_CALLS = 16 };

typedef struct {
    const tensile_launch *launch;
    tensile_args args;
    int has_come_again;
    /* An instantiated graph. It stays null if the driver cannot make one. */
    void *graph;
} remembered_call;

struct tensile_replays {
    remembered_call calls[REMEMBERED_CALLS];
    unsigned count;
};

static remembered_call *find_call(tensile_replays *replays, const tensile_launch *launch, const tensile_args *args) {
    for (remembered_call *call = replays->calls; call < replays->calls + REMEMBERED_CALLS; call++)
        if (call->launch == launch && memcmp(&call->args, args, offsetof(tensile_args, split)) == 0) return call;
    return NULL;
}

/* A graph that is still running is freed when it ends. */
static void remember(tensile_replays *replays, const tensile_launch *launch, const tensile_args *args) {
    remembered_call *oldest = &replays->calls[replays->count++ % REMEMBERED_CALLS];
    if (oldest->graph) tensile_call.destroy_instance(oldest->graph);
    *oldest = (remembered_call){.launch = launch, .args = *args};
}

/* Captures on a stream of its own, since the caller's may be the default stream, which cannot be captured. */
static void *graph_of(const tensile_driver *driver, const tensile_launch *launch, const tensile_functions *functions,
                      const tensile_args *args) {
    void *stream, *graph = NULL, *instance = NULL;
    if (tensile_call.create_stream(&stream, STREAM_NON_BLOCKING)) return NULL;
    if (!tensile_call.begin_capture(stream, CAPTURE_MODE_RELAXED)) {
        int status = tensile_enqueue(driver, launch, functions, args, stream);
        if (tensile_call.end_capture(stream, &graph) || status || tensile_call.instantiate(&instance, graph, 0)) instance = NULL;
        if (graph) tensile_call.destroy_graph(graph);
    }
    tensile_call.destroy_stream(stream);
    return instance;
}

int tensile_enqueue_or_replay(tensile_replays **replays, const tensile_driver *driver, const tensile_launch *launch,
                              const tensile_functions *functions, const tensile_args *args, void *stream) {
    if (!*replays && !(*replays = calloc(1, sizeof **replays))) return DRIVER_OUT_OF_MEMORY;
    remembered_call *known = find_call(*replays, launch, args);
    if (!known || !known->has_come_again) {
        int mode = tensile_relax_capture();
        if (known) {
            known->has_come_again = 1;
            known->graph = graph_of(driver, launch, functions, args);
        } else {
            remember(*replays, launch, args);
        }
        tensile_restore_capture(mode);
    }
    if (known && known->graph) return tensile_call.launch_graph(known->graph, stream);
    return tensile_enqueue(driver, launch, functions, args, stream);
}
