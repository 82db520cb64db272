/* Loads the pool as a shared library again and again: unload POOL.so. src/kernel/cpu/tests.rs builds and runs this. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../assets/runtime/pool.h"

enum { TASKS = 1000, SCRATCH_BYTES = 8 << 20 };
static atomic_int runs[TASKS];

static void count_run(const void *context, tensile_index number, tensile_index previous, void *scratch) {
    assert(context && (previous < 0 || *(tensile_index *)scratch == previous));
    *(tensile_index *)scratch = number;
    runs[number]++;
}

static int kernel(const tensile_args *args, const tensile_launch *launch, tensile_pool *pool) {
    assert(!args && !launch);
    return pool->run(pool, &(tensile_job){count_run, pool->shared(pool, SCRATCH_BYTES), TASKS, SCRATCH_BYTES, 99});
}

static long status(const char *format) {
    FILE *file = fopen("/proc/self/status", "r");
    long value = -1;
    for (char line[256]; fgets(line, sizeof line, file);) sscanf(line, format, &value);
    fclose(file);
    return value;
}

/* Returns the pool's threads. The pause lets them fall asleep, so that the second job has to wake them. */
static int use(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    assert(library);
    __typeof__(tensile_run) *run = dlsym(library, "tensile_run");
    int threads = ((int (*)(void))dlsym(library, "tensile_threads"))();
    assert(run(kernel, NULL, NULL) == 0 && usleep(3000) == 0 && run(kernel, NULL, NULL) == 0);
    for (int number = 0; number < TASKS; number++) assert(atomic_exchange(&runs[number], 0) == 2);
    assert(status("Threads: %ld") >= threads);
    dlclose(library);
    for (int waits = 0; status("Threads: %ld") != 1; waits++) assert(waits < 10000 && usleep(1000) == 0);
    return threads;
}

int main(int count, char **arguments) {
    assert(count == 2);
    setenv("TENSILE_NUM_THREADS", "5", 1);
    assert(use(arguments[1]) == 5);
    long kilobytes = status("VmSize: %ld");
    for (int round = 0; round < 30; round++) use(arguments[1]);
    assert(status("VmSize: %ld") - kilobytes < 20 * (SCRATCH_BYTES >> 10));

    cpu_set_t one_core;
    CPU_ZERO(&one_core);
    CPU_SET(sched_getcpu(), &one_core);
    assert(sched_setaffinity(0, sizeof one_core, &one_core) == 0);
    assert(use(arguments[1]) == 5);
    setenv("TENSILE_NUM_THREADS", "many", 1);
    assert(use(arguments[1]) == 1);
    return 0;
}
