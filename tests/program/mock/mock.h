/* What the mocks of the driver, of cuBLAS and of a tuned library share with the program that tests them. */
#include <stdint.h>

#define PROGRAM_STREAM ((void *)0x50)

/* The simulated time of a product, for each column. */
enum { VENDOR_MICROSECONDS = 100, OUR_MICROSECONDS = 50, TF32_MICROSECONDS = 20 };

extern struct mock {
    int device, is_capturing, launches, events;
    /* So many more of our calls take the host longer than the vendor's. */
    int slow_launches;
    unsigned long long context_id;
    /* V for each of the vendor's products, and O for each of ours. */
    char trace[64];
} mock;

void mock_launch(char letter, void *stream, double microseconds);
void mock_synchronize(void);

struct handle {
    int pointer_mode, math_mode, status;
};

int cublasSgemm_v2(struct handle *, int, int, int, int, int, const float *, const void *, int, const void *, int,
                   const float *, void *, int);
int cublasGemmStridedBatchedEx(struct handle *, int, int, int, int, int, const void *, const void *, int, int, int64_t,
                               const void *, int, int, int64_t, const void *, void *, int, int, int64_t, int, int, int);
