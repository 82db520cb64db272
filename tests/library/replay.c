/* replay.c and launch.c on a driver that prints a letter for each product: E if it is enqueued, G if it is made into a
 * graph, and R if it is replayed. X is a graph that is destroyed. A graph's handle is its product's M. */
#include <assert.h>
#include <stdio.h>

#include "../../assets/library/source/replay.c"

typedef struct {
    void *function;
    unsigned grid[3], block[3], lds_bytes;
    void **parameters, **extra;
} node_parameters;

/* All that a launch consists of. */
typedef struct {
    void *function;
    unsigned sizes[7], cluster[3];
    tensile_args args;
} launch_record;

static launch_record launches[64], nodes[64];
static int launch_count, node_count, graphs, node_status;
static char program_stream, main_function, reduce_function;

static launch_record record_of(void *function, const unsigned *sizes, void **parameters) {
    launch_record made = {function};
    memcpy(made.sizes, sizes, sizeof made.sizes);
    made.args = *(tensile_args *)parameters[0];
    return made;
}

static int launch_extended(const tensile_launch_config *config, void *function, void **parameters, void **extra) {
    assert(config->stream == &program_stream);
    if (launch_count == 0) putchar('E');
    launches[launch_count] = record_of(function, config->grid, parameters);
    for (unsigned i = 0; i < config->attribute_count; i++)
        if (config->attributes[i].id == 4) memcpy(launches[launch_count].cluster, config->attributes[i].value, 12);
    return launch_count++, 0;
}

static int launch(void *function, unsigned x, unsigned y, unsigned z, unsigned u, unsigned v, unsigned w, unsigned lds,
                  void *stream, void **parameters, void **extra) {
    return launch_extended(&(tensile_launch_config){{x, y, z}, {u, v, w}, lds, stream}, function, parameters, extra);
}

static int add_node(void **node, void *graph, void *const *earlier, size_t count, const void *given) {
    const node_parameters *parameters = given;
    assert(node_count == 0 ? count == 0 : count == 1 && *earlier == &nodes[node_count - 1]);
    nodes[node_count] = record_of(parameters->function, parameters->grid, parameters->parameters);
    *node = &nodes[node_count++];
    return node_status;
}

static int set_node_attribute(void *node, int id, const void *value) {
    memcpy(((launch_record *)node)->cluster, value, 12);
    return id != 4;
}

static int encode_tensor_map(void) { return 0; }
static int create_graph(void **graph, unsigned flags) { return putchar('G'), graphs++, node_count = 0, *graph = nodes, 0; }
static int instantiate(void **instance, void *graph, unsigned long long flags) { return *instance = (void *)nodes[0].args.m, 0; }
static int launch_graph(void *instance, void *stream) { return printf("R%d", (int)(size_t)instance), stream != &program_stream; }
static int destroy_graph(void *graph) { return graphs--, 0; }
static int destroy_instance(void *instance) { return printf("X%d", (int)(size_t)instance), 0; }
int tensile_relax_capture(void) { return 0; }
void tensile_restore_capture(int mode) {}

#define CALL(name) .name = name
tensile_calls tensile_call = {CALL(create_graph), CALL(add_node),      CALL(set_node_attribute), CALL(instantiate),
                              CALL(launch_graph), CALL(destroy_graph), CALL(destroy_instance)};

/* B has lines of an odd length. The second kernel splits K in a cluster. */
static void multiply(int times, int kernel, tensile_args args) {
#define KERNEL .tile_m = 64, .tile_n = 64, .depth = 64, .threads = 160, .dynamic_lds_bytes = 99999, .fill = 1, .input_bytes = 2, \
    .accumulator_bytes = 4, .cluster_m = 1, .cluster_n = 1, \
    .tensor_maps = 1 | TENSILE_K_FASTEST_B, .early_start = TENSILE_EARLY_ALL_BUT_FIRST
    static const tensile_launch kernels[] = {{KERNEL}, {KERNEL, .split_in_cluster = 1}};
    static const tensile_driver driver = {launch, (void *)launch_extended, (void *)encode_tensor_map, 132};
    static const tensile_functions functions = {&main_function, &reduce_function};
    static tensile_replays *replays;
    args.a = args.b = args.workspace = (void *)256;
    args.n = 4096, args.k = args.ldb = 50257, args.batch = 1, args.lda = args.ldd = 64;
    assert(tensile_is_in_pieces(&kernels[kernel], &args));
    int enqueued = 0;
    for (int time = 0; time < times; time++) {
        launch_count = 0;
        assert(tensile_enqueue_or_replay(&replays, &driver, &kernels[kernel], &functions, &args, &program_stream) == 0);
        if (time == 0) enqueued = launch_count;
    }
    if (times > 1 && !node_status) {
        assert(enqueued >= 16 && node_count == enqueued && (nodes[1].cluster[1] > 1) == kernel);
        for (int i = 0; i < enqueued; i++) assert(memcmp(&nodes[i], &launches[i], offsetof(launch_record, args.split)) == 0);
    }
    assert(graphs == 0);
    putchar(' ');
}

int main(void) {
    multiply(3, 0, (tensile_args){.m = 1});
    multiply(3, 1, (tensile_args){.m = 2});
    /* Another kernel, matrix or scalar makes another call. */
    multiply(1, 1, (tensile_args){.m = 1});
    multiply(1, 0, (tensile_args){.m = 1, .d = &graphs});
    multiply(1, 0, (tensile_args){.m = 1, .beta.f64[1] = 1});
    multiply(1, 0, (tensile_args){.m = 1});
    node_status = 1;
    multiply(3, 0, (tensile_args){.m = 3});
    for (int m = 10; m <= 20; m++) multiply(1, 0, (tensile_args){.m = m});
    /* The first call came again after the second, so it has outlasted that. */
    multiply(1, 0, (tensile_args){.m = 1});
}
