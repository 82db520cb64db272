/* replay.c on a driver that prints a letter for each product: E if it is enqueued, C if it is captured, and R if it is
 * replayed. X is a graph that is destroyed. */
#include <assert.h>
#include <stdio.h>

#include "../../assets/library/source/replay.c"

static char own_stream, program_stream;
static int streams, graphs, capture_status;
static tensile_index captured_m;

int tensile_enqueue(const tensile_driver *driver, const tensile_launch *launch, const tensile_functions *functions,
                    const tensile_args *args, void *stream) {
    captured_m = args->m;
    return putchar(stream == &own_stream ? 'C' : 'E'), 0;
}

int tensile_relax_capture(void) { return 0; }
void tensile_restore_capture(int mode) {}
static int create_stream(void **stream, unsigned flags) { return streams++, *stream = &own_stream, 0; }
static int destroy_stream(void *stream) { return streams--, 0; }
static int begin_capture(void *stream, int mode) { return stream != &own_stream; }
static int end_capture(void *stream, void **graph) { return graphs++, *graph = (void *)captured_m, capture_status; }
static int instantiate(void **instance, void *graph, unsigned long long flags) { return *instance = graph, 0; }
static int launch_graph(void *instance, void *stream) { return printf("R%d", (int)(size_t)instance), stream != &program_stream; }
static int destroy_graph(void *graph) { return graphs--, 0; }
static int destroy_instance(void *instance) { return printf("X%d", (int)(size_t)instance), 0; }

#define CALL(name) .name = name
tensile_calls tensile_call = {CALL(create_stream), CALL(destroy_stream), CALL(begin_capture), CALL(end_capture),
                              CALL(instantiate),   CALL(launch_graph),   CALL(destroy_graph), CALL(destroy_instance)};

static void multiply(int times, int kernel, tensile_args args) {
    static tensile_replays *replays;
    static tensile_launch launches[2];
    while (times--) assert(tensile_enqueue_or_replay(&replays, NULL, &launches[kernel], NULL, &args, &program_stream) == 0);
    assert(streams == 0 && graphs == 0);
    putchar(' ');
}

int main(void) {
    multiply(3, 0, (tensile_args){.m = 1});
    multiply(3, 0, (tensile_args){.m = 2});
    /* Another kernel, matrix or scalar makes another call. */
    multiply(1, 1, (tensile_args){.m = 1});
    multiply(1, 0, (tensile_args){.m = 1, .d = &graphs});
    multiply(1, 0, (tensile_args){.m = 1, .beta.f64[1] = 1});
    multiply(1, 0, (tensile_args){.m = 1});
    capture_status = 900;
    multiply(3, 0, (tensile_args){.m = 3});
    for (int n = 1; n <= 11; n++) multiply(1, 0, (tensile_args){.n = n});
    multiply(1, 0, (tensile_args){.m = 2});
}
