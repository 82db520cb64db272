/* Multiplies matrices that fill their allocations exactly, so that the stand-in runtime sees any stray access. */
#include <stddef.h>

#include "tensile_gemm.h"

int hipMalloc(void **start, size_t bytes);
int hipDeviceSynchronize(void);

static void *halves(int64_t count) {
    void *start;
    hipMalloc(&start, count * 2);
    return start;
}

int main(void) {
    static const int64_t sizes[][3] = {{37, 29, 64}, {67, 35, 32}, {37, 29, 43}, {3, 1, 64}, {1, 3, 5}};
    const uint16_t one = 0x3c00;
    for (size_t size = 0; size < sizeof sizes / sizeof *sizes; size++) {
        for (int layout = 0; layout < 4; layout++) {
            int64_t m = sizes[size][0], n = sizes[size][1], k = sizes[size][2];
            if (tensile_gemm(TENSILE_H, "NT"[layout % 2], "NT"[layout / 2], m, n, k, &one, halves(m * k), layout % 2 ? k : m, 0,
                             halves(k * n), layout / 2 ? n : k, 0, &one, halves(m * n), m, 0, halves(m * n), m, 0, 1, NULL))
                return 1;
        }
    }
    return hipDeviceSynchronize() != 0;
}
