// What a kernel template that was compiled for the host gets from the stand-in runtime.
#pragma once

// One lane's operands of a matrix instruction. The sums are read and then replaced.
struct MatrixLane {
    unsigned char a[32], b[32], sums[64];
};

struct HostServices {
    int thread;
    unsigned group, groups;
    // Each returns when the work-group, or the wave, has arrived.
    void (*barrier)();
    void (*multiply)(const char *builtin, unsigned signs, MatrixLane &lane);
};
