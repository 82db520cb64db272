// Comes before a kernel's source when it is compiled for the host, and stands in for the GPU's builtins.
#define TENSILE_HOST 1
// Only its bits are moved, and the host would convert it through a library that may be absent.
#define __bf16 short

#include "host_services.h"

extern "C" {
HostServices *tensile_host;
}

inline int thread_index() { return tensile_host->thread; }
inline unsigned group_index() { return tensile_host->group; }
inline unsigned group_count() { return tensile_host->groups; }
inline void barrier() { tensile_host->barrier(); }

#define MATRIX_BUILTIN(name) host_builtin{#name}

struct host_builtin {
    const char *name;

    template <class Input, class Sums> Sums run(unsigned signs, Input a, Input b, Sums sums) const {
        MatrixLane lane;
        __builtin_memcpy(lane.a, &a, sizeof a);
        __builtin_memcpy(lane.b, &b, sizeof b);
        __builtin_memcpy(lane.sums, &sums, sizeof sums);
        tensile_host->multiply(name, signs, lane);
        __builtin_memcpy(&sums, lane.sums, sizeof sums);
        return sums;
    }
    template <class Input, class Sums> Sums operator()(Input a, Input b, Sums sums, int = 0, int = 0, int = 0) const {
        return run(0, a, b, sums);
    }
    template <class Input, class Sums> Sums operator()(bool a_signed, Input a, bool b_signed, Input b, Sums sums, bool) const {
        return run(a_signed + 2 * b_signed, a, b, sums);
    }
};
