/* A module that calls cuBLAS and is loaded privately, as PyTorch's is. It prints who made each product. */
#include <stdio.h>
#include <string.h>

#include "mock.h"

static struct handle handle;
static _Alignas(16) float a[16 * 32], b[32 * 256], c[16 * 256];
static const float one = 1, zero = 0;

static int step(int n) {
    /* Scalars in device memory cannot be read. */
    const float *alpha = handle.pointer_mode ? (const float *)8 : &one;
    const int status = cublasSgemm_v2(&handle, 1, 0, 16, n, 32, alpha, a, 32, b, 32, &zero, c, 16);
    if (!mock.is_capturing) mock_synchronize();
    return status;
}

static void capture_step(void) {
    mock.is_capturing = 1;
    step(24);
    mock.is_capturing = 0;
}

/* In half precision throughout, with an alpha of 2 and a beta of -0.5. */
static void batched_step(int compute_type, int algorithm) {
    const uint16_t alpha = 0x4000, beta = 0xb800;
    cublasGemmStridedBatchedEx(&handle, 0, 1, 8, 6, 4, &alpha, a, 2, 9, 40, b, 2, 7, 0, &beta, c, 2, 10, 70, 3,
                               compute_type, algorithm);
}

int work(const char *mode) {
    int status = 0;
    handle.pointer_mode = !strcmp(mode, "scalars");
    handle.math_mode = !strcmp(mode, "tf32") ? 3 : !strcmp(mode, "pedantic") ? 2 : 16;
    handle.status = !strcmp(mode, "refused") ? 15 : 0;
    mock.slow_launches = !strcmp(mode, "host") ? 99 : !strcmp(mode, "replay") ? 6 : 0;
    mock.device = !strcmp(mode, "device");
    if (!strcmp(mode, "batched")) {
        batched_step(64, 99);
        batched_step(64, 5);
        batched_step(65, -1);
    } else if (!strcmp(mode, "capture")) {
        capture_step();
        for (int i = 0; i < 9; i++) step(24);
        capture_step();
    } else if (!strcmp(mode, "near")) {
        for (int i = 0; i < 12; i++) step(33 + i % 8);
        step(49);
    } else if (mock.slow_launches) {
        for (int i = 0; i < 52; i++) step(24);
    } else if (!strcmp(mode, "million")) {
        for (int i = 0; i < 1000000; i++) step(24);
        printf("timed %s\n", mock.events < 40000 ? "few" : "many");
    } else {
        for (int i = 0; i < 12; i++) status = step(24);
    }
    if (!strcmp(mode, "reset")) mock.context_id++;
    printf("%s %d\n", mock.trace, status);
    return 0;
}
