// The Mma family's fragments for the double-precision instruction. Single-precision elements are widened, and their sums
// are rounded only at the end.

#if TYPE_A == SINGLE || TYPE_A == DOUBLE || IS_COMPLEX

typedef double running_sum;

// Adds the product of a block over GROUPS times 4 of K. For each group a thread has one element of A, and two of B that
// are 8 columns apart.
template <int GROUPS> DEVICE void multiply_doubles(double (&sums)[4], const double (&a)[GROUPS], const double (&b)[GROUPS][2]) {
#if __CUDA_ARCH__ < 900
    UNROLLED for (int group = 0; group < GROUPS; group++)
        UNROLLED for (int half = 0; half < 2; half++)
            asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
                : "+d"(sums[2 * half]), "+d"(sums[2 * half + 1])
                : "d"(b[group][half]), "d"(a[group]));
#else
    if constexpr (GROUPS == 1)
        asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
            : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
            : "d"(b[0][0]), "d"(b[0][1]), "d"(a[0]));
    else
        asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
            : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
            : "d"(b[0][0]), "d"(b[0][1]), "d"(b[1][0]), "d"(b[1][1]), "d"(a[0]), "d"(a[1]));
#endif
}

struct fragments {
    static DEVICE int offset_in_a(int lane) { return panel_a::offset(lane / 4, lane % 4); }
    static DEVICE int offset_in_b(int lane) { return panel_b::offset(lane / 4, lane % 4); }

#if IS_COMPLEX
    // An element is read in one instruction.
    typedef vector<element_a, 1> aligned_element;
    aligned_element a[BLOCKS_M];
    aligned_element b[BLOCKS_N];

    DEVICE void read(const char *thread_a, const char *thread_b) {
        UNROLLED for (int i = 0; i < BLOCKS_M; i++) a[i] = *(const aligned_element *)(thread_a + panel_a::offset(8 * i, 0));
        UNROLLED for (int j = 0; j < BLOCKS_N; j++) b[j] = *(const aligned_element *)(thread_b + panel_b::offset(8 * j, 0));
    }

    // The compiler cannot see that `zero` is 0, so the result is a value of its own. A plain copy would be made again for
    // every instruction that takes it, because an operand's registers must be neighbours.
    static DEVICE double copied(double value, bool is_negated) {
        unsigned long long zero = (unsigned long long)blockIdx.y << 32 | blockIdx.z;
        return same_bits<double>(same_bits<unsigned long long>(value) ^ zero ^ (unsigned long long)is_negated << 63);
    }

    // a b = Re(a) b + Im(a) (i b), which takes the same four real products as on the vector unit. With JOINS_PARTS one
    // instruction makes both terms, which is faster and takes more registers.
    DEVICE void multiply(double (&sums)[4], int i, int j) const {
        double real = b[j].at[0].real;
        double imaginary = CONJUGATE_B ? -b[j].at[0].imaginary : b[j].at[0].imaginary;
        double turned[2] = {copied(imaginary, !CONJUGATE_A), copied(real, CONJUGATE_A)};
        if constexpr (JOINS_PARTS) {
            multiply_doubles<2>(sums, {a[i].at[0].real, a[i].at[0].imaginary}, {{real, imaginary}, {turned[0], turned[1]}});
        } else {
            multiply_doubles<1>(sums, {a[i].at[0].real}, {{real, imaginary}});
            multiply_doubles<1>(sums, {a[i].at[0].imaginary}, {{turned[0], turned[1]}});
        }
    }
#else
    static constexpr int K_GROUPS = STEP_K / 4;
    element_a a[BLOCKS_M][K_GROUPS];
    element_b b[BLOCKS_N][K_GROUPS][2];

    DEVICE void read(const char *thread_a, const char *thread_b) {
        UNROLLED for (int q = 0; q < K_GROUPS; q++) {
            UNROLLED for (int i = 0; i < BLOCKS_M; i++) a[i][q] = *(const element_a *)(thread_a + panel_a::offset(8 * i, 4 * q));
            UNROLLED for (int j = 0; j < 2 * BLOCKS_N; j++)
                b[j / 2][q][j % 2] = *(const element_b *)(thread_b + panel_b::offset(8 * j, 4 * q));
        }
    }

    DEVICE void multiply(double (&sums)[4], int i, int j) const {
        double wide_a[K_GROUPS];
        double wide_b[K_GROUPS][2];
        UNROLLED for (int q = 0; q < K_GROUPS; q++) {
            wide_a[q] = a[i][q];
            UNROLLED for (int half = 0; half < 2; half++) wide_b[q][half] = b[j][q][half];
        }
        multiply_doubles(sums, wide_a, wide_b);
    }
#endif
};

#endif
