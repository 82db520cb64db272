/* Enough of NVIDIA's driver to time calls. Its clock is simulated, work is complete only once the program synchronizes,
 * and whatever would harm a real program aborts. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mock.h"

struct event {
    double microseconds;
    int epoch;
    unsigned long long context_id;
};

struct mock mock = {.context_id = 1};
static double clock_microseconds;
static int epoch;
static struct {
    void (*function)(void *);
    void *argument;
} waiting[1024];
static int waiting_count;

void mock_launch(char letter, void *stream, double microseconds) {
    assert(stream == PROGRAM_STREAM);
    if (mock.launches < (int)sizeof mock.trace - 1) {
        mock.trace[mock.launches] = letter;
        /* The host's time is real. */
        if (letter == 'V') usleep(5000);
        if (letter == 'O' && mock.slow_launches-- > 0) usleep(50000);
    }
    mock.launches++;
    if (!mock.is_capturing) clock_microseconds += microseconds;
}

void mock_synchronize(void) {
    for (int i = 0; i < waiting_count; i++) waiting[i].function(waiting[i].argument);
    waiting_count = 0;
    epoch++;
}

static struct event *alive(struct event *event) {
    assert(event->context_id == mock.context_id && !mock.is_capturing);
    return event;
}

int cuCtxGetCurrent(void **context) { return *context = &mock, 0; }
int cuCtxGetId(void *context, unsigned long long *id) { return *id = mock.context_id, context != &mock; }
int cuCtxGetDevice(int *device) { return *device = mock.device, 0; }
int cuDeviceGetName(char *name, int length, int device) { return snprintf(name, length, "Model %d", device), 0; }
int cuDeviceGetPCIBusId(char *text, int length, int device) { return snprintf(text, length, "0000:0%d:00.0", device), 0; }
int cuStreamIsCapturing(void *stream, int *status) { return *status = mock.is_capturing, stream != PROGRAM_STREAM; }
int cuThreadExchangeStreamCaptureMode(int *mode) { return *mode = 2 - *mode, 0; }
int cuEventQuery(struct event *event) { return alive(event)->epoch < epoch ? 0 : 600; }
int cuEventDestroy_v2(struct event *event) { return free(alive(event)), 0; }

int cuEventCreate(struct event **event, unsigned flags) {
    *event = malloc(sizeof **event);
    (*event)->context_id = mock.context_id;
    mock.events++;
    return (int)flags;
}

int cuEventRecord(struct event *event, void *stream) {
    alive(event)->microseconds = clock_microseconds;
    event->epoch = epoch;
    return stream != PROGRAM_STREAM;
}

int cuEventElapsedTime(float *milliseconds, struct event *start, struct event *end) {
    *milliseconds = (float)(alive(end)->microseconds - alive(start)->microseconds) / 1000;
    return cuEventQuery(end);
}

int cuLaunchHostFunc(void *stream, void (*function)(void *), void *argument) {
    assert(stream == PROGRAM_STREAM && !mock.is_capturing && waiting_count < 1024);
    waiting[waiting_count].function = function;
    waiting[waiting_count++].argument = argument;
    return 0;
}
