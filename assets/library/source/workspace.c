/* Device memory for the partial sums of a split K. Products that may run at the same time never share a workspace, and
 * none is ever freed, since that would wait for the device. An idle one is reused instead. */
#include "catalogue.h"
#include "driver.h"

/* Values from cuda.h, which HIP shares. */
enum { EVENT_DISABLE_TIMING = 2, CAPTURE_ACTIVE = 1, OBJECT_NO_DESTRUCTOR_SYNC = 1, GRAPH_OBJECT_MOVE = 1 };

enum { LEAST_BYTES = 1 << 20 };

/* On HIP each stream keeps its own workspace. Once there are this many, streams share them and wait for each other. */
enum { HIP_UNSHARED_WORKSPACES = 32 };

/* The handle that means the calling thread's default stream. */
#define STREAM_PER_THREAD ((void *)2)

struct tensile_workspace {
    tensile_workspace *next;
    void *memory;
    size_t bytes;
    /* The stream that used it last, and an event recorded after that use. */
    void *stream, *event;
    thread_id thread;
    /* A thread is enqueueing a product that uses it. */
    atomic_int is_taken;
    /* A graph may be replayed at any time and on any stream, so it keeps the workspace until it is destroyed. */
    atomic_int is_in_graph;
    tensile_id capture;
    tensile_replays *replays;
};

typedef struct {
    int status;
    tensile_id id;
    void *graph;
} capture;

static thread_mutex pools = MUTEX_INITIALIZER;

/* Whether the stream's own order keeps a new product behind the workspace's last one. */
static int is_in_order(tensile_workspace *workspace, void *stream, capture now) {
    int captures = now.status == CAPTURE_ACTIVE;
    if (stream == STREAM_PER_THREAD && !is_this_thread(workspace->thread)) return 0;
    return workspace->stream == stream && atomic_load(&workspace->is_in_graph) == captures &&
           (!captures || workspace->capture == now.id);
}

/* Whether a product can take over another stream's workspace. HIP is never asked whether an event is complete: from
 * ROCm 6.2 that invalidates a capture on the event's stream, even one that began after the event was recorded. A wait
 * for such an event only fails. */
static int can_take_over(tensile_workspace *workspace, void *stream, capture now, int pool_size) {
    if (atomic_load(&workspace->is_in_graph)) return 0;
    if (TENSILE_CUDA) return tensile_call.query_event(workspace->event) == 0;
    return pool_size >= HIP_UNSHARED_WORKSPACES && now.status != CAPTURE_ACTIVE &&
           tensile_call.wait_for_event(stream, workspace->event, 0) == 0;
}

static int is_available(tensile_workspace *workspace, size_t bytes) {
    return workspace->bytes >= bytes && !atomic_load(&workspace->is_taken);
}

static tensile_workspace *find(tensile_workspace *pool, size_t bytes, void *stream, capture now) {
    int pool_size = 0;
    for (tensile_workspace *workspace = pool; workspace; workspace = workspace->next) {
        if (is_available(workspace, bytes) && is_in_order(workspace, stream, now)) return workspace;
        pool_size += !atomic_load(&workspace->is_in_graph);
    }
    for (tensile_workspace *workspace = pool; workspace; workspace = workspace->next)
        if (is_available(workspace, bytes) && can_take_over(workspace, stream, now, pool_size)) return workspace;
    return NULL;
}

/* Sizes grow fourfold, so that the workspaces a stream has outgrown waste little memory. */
static int add(tensile_workspace **pool, size_t bytes) {
    tensile_workspace *added = calloc(1, sizeof *added);
    if (!added) return DRIVER_OUT_OF_MEMORY;
    added->bytes = TENSILE_WORKSPACE_BYTES > bytes ? TENSILE_WORKSPACE_BYTES : bytes;
    while (added->bytes / 4 >= bytes && added->bytes / 4 >= LEAST_BYTES) added->bytes /= 4;
    int status = tensile_call.allocate(&added->memory, added->bytes);
    if (!status) status = tensile_call.create_event(&added->event, EVENT_DISABLE_TIMING);
    if (status) {
        free(added);
        return status;
    }
    added->next = *pool;
    *pool = added;
    return 0;
}

static void leave_graph(void *workspace) { atomic_store(&((tensile_workspace *)workspace)->is_in_graph, 0); }

/* CUDA says when a graph and its instances are gone. On HIP the graph keeps the workspace for ever. */
static void join_graph(tensile_workspace *workspace, capture now) {
    void *object;
    workspace->capture = now.id;
    atomic_store(&workspace->is_in_graph, 1);
    if (tensile_call.create_object && tensile_call.retain_object &&
        !tensile_call.create_object(&object, workspace, leave_graph, 1, OBJECT_NO_DESTRUCTOR_SYNC))
        tensile_call.retain_object(now.graph, object, 1, GRAPH_OBJECT_MOVE);
}

int tensile_take_workspace(tensile_workspace **pool, size_t bytes, void *stream, tensile_workspace **taken, void **memory) {
    capture now = {0};
    int status = tensile_call.get_capture ? tensile_call.get_capture(stream, &now.status, &now.id, &now.graph, NULL, NULL) : 0;
    if (status) return status;
    lock_mutex(&pools);
    int mode = tensile_relax_capture();
    tensile_workspace *workspace = find(*pool, bytes, stream, now);
    if (!workspace && !(status = add(pool, bytes))) workspace = *pool;
    if (workspace) {
        if (now.status == CAPTURE_ACTIVE && !atomic_load(&workspace->is_in_graph)) join_graph(workspace, now);
        /* An equal handle may be a new stream that has the address of a destroyed one. */
        if (now.status != CAPTURE_ACTIVE) status = tensile_call.wait_for_event(stream, workspace->event, 0);
        workspace->stream = stream;
        workspace->thread = this_thread();
        atomic_store(&workspace->is_taken, status == 0);
        *taken = workspace;
        *memory = workspace->memory;
    }
    tensile_restore_capture(mode);
    unlock_mutex(&pools);
    return status;
}

tensile_replays **tensile_replays_in(tensile_workspace *taken) {
    return atomic_load(&taken->is_in_graph) ? NULL : &taken->replays;
}

int tensile_return_workspace(tensile_workspace *taken, void *stream) {
    int status = atomic_load(&taken->is_in_graph) ? 0 : tensile_call.record_event(taken->event, stream);
    atomic_store(&taken->is_taken, 0);
    return status;
}
