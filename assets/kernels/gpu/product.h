// One multiply-add of the vector unit. It takes two cells, which each hold PACK elements of neighbouring K in the
// form that the instruction wants, and adds their product to a running sum. DOT says that an AMD chip has a dot
// instruction for the type.

#if TYPE_A == INT8 || TYPE_A == INT8X4
typedef int cell;
typedef int running_sum;

template <class T> DEVICE cell make_cell(vector<T, PACK> elements) { return same_bits<int>(elements); }
DEVICE accumulator total_of(running_sum sum) { return sum; }

DEVICE int add_product(cell a, cell b, int sum) {
#if defined(AMD) && DOT && !defined(__GFX11__) && !defined(__GFX12__)
    return __builtin_amdgcn_sdot4(a, b, sum, false);
#elif defined(AMD) && DOT
    return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
#elif defined(NVIDIA) && __CUDA_ARCH__ >= 610
    asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
#else
    UNROLLED for (int bit = 0; bit < 32; bit += 8) sum += (signed char)(a >> bit) * (signed char)(b >> bit);
    return sum;
#endif
}

#elif PACK == 2
#ifdef AMD
typedef _Float16 cell __attribute__((ext_vector_type(2)));
#else
typedef _Float16 cell __attribute__((vector_size(4)));
#endif
DEVICE cell make_cell(vector<float16, PACK> elements) { return same_bits<cell>(elements); }

// A dot instruction is as fast as a packed multiply-add and more exact, so it also serves sums in half precision.
#if TYPE_COMPUTE == HALF && defined(AMD) && !DOT
typedef cell running_sum;
DEVICE accumulator total_of(running_sum sum) { return (float)sum[0] + (float)sum[1]; }
DEVICE running_sum add_product(cell a, cell b, running_sum sum) { return a * b + sum; }
#else
typedef float running_sum;
DEVICE accumulator total_of(running_sum sum) { return sum; }
DEVICE float add_product(cell a, cell b, float sum) {
#if defined(AMD) && DOT
    return __builtin_amdgcn_fdot2(a, b, sum, false);
#else
    return multiply_add((float)a[1], (float)b[1], multiply_add((float)a[0], (float)b[0], sum));
#endif
}
#endif

#else
// Narrow elements are widened once, on their way into LDS.
typedef accumulator cell;
typedef accumulator running_sum;
template <class T> DEVICE cell make_cell(vector<T, PACK> elements) { return widen(elements.at[0]); }
DEVICE accumulator total_of(running_sum sum) { return sum; }
DEVICE running_sum add_product(cell a, cell b, running_sum sum) { return multiply_add(a, b, sum); }
#endif
