/* Element types. Every problem is multiplied as a GEMM of one machine type, `real`, and is converted on the way in
 * and out. A complex element of A stands for the 2 x 2 real matrix (re, -im; im, re) and one of B or D for the column
 * (re; im); four int8 in one element stand for four steps of K. Rows and depths count these parts. */

#include <stdint.h>

/* On Arm, GCC would move loads so far up that a full register tile spills. */
#if defined(__aarch64__) && !defined(__clang__)
#pragma GCC optimize("no-schedule-insns")
#endif

#define INLINE static inline __attribute__((always_inline, unused))
#define OUTLINED static __attribute__((noinline, unused))
#define PRAGMA(text) _Pragma(#text)
#define UNROLL(times) PRAGMA(GCC unroll times)
#define UNROLLED UNROLL(32)

typedef tensile_index extent;

INLINE extent least(extent x, extent y) { return x < y ? x : y; }
INLINE extent most(extent x, extent y) { return x > y ? x : y; }
INLINE extent divide_up(extent x, extent y) { return (x + y - 1) / y; }
INLINE extent round_up(extent x, extent y) { return divide_up(x, y) * y; }

#define IS_COMPLEX (TYPE_A == COMPLEX_SINGLE || TYPE_A == COMPLEX_DOUBLE)
#define IS_INTEGER (TYPE_A == INT8X4 || TYPE_A == INT32 || TYPE_A == INT8)
#define ROW_PARTS (IS_COMPLEX ? 2 : 1)
#define DEPTH_PARTS (IS_COMPLEX ? 2 : TYPE_A == INT8X4 ? 4 : 1)

#if TYPE_A == DOUBLE || TYPE_A == COMPLEX_DOUBLE
typedef double real;
#define REAL_BYTES 8
#elif IS_INTEGER
/* Unsigned, so that sums wrap around as they do on a GPU. */
typedef uint32_t real;
#define REAL_BYTES 4
#else
typedef float real;
#define REAL_BYTES 4
#endif

/* Whether a matrix is already what the multiplication works on, so that it can be used in place. */
#define IS_REAL(type) ((type) == SINGLE || (type) == DOUBLE || (type) == XFLOAT32 || (type) == INT32)
#define PLAIN_INPUT (IS_REAL(TYPE_A) && !GATHER)
#define PLAIN_OUTPUT (IS_REAL(TYPE_D) && !GATHER)

INLINE int bytes_of(int type) {
    if (type == INT8 || type == FLOAT8 || type == BFLOAT8) return 1;
    return type == HALF || type == BFLOAT16 ? 2 : REAL_BYTES * ROW_PARTS;
}

INLINE real read_part(int type, const void *matrix, extent at, int part) {
    switch (type) {
    case HALF: return from_half(((const uint16_t *)matrix)[at]);
    case BFLOAT16: return from_bfloat16(((const uint16_t *)matrix)[at]);
    case FLOAT8: return from_float8(((const uint8_t *)matrix)[at], 3);
    case BFLOAT8: return from_float8(((const uint8_t *)matrix)[at], 2);
    case INT8:
    case INT8X4: return ((const int8_t *)matrix)[at * DEPTH_PARTS + part];
    default: return ((const real *)matrix)[at * ROW_PARTS + part];
    }
}

/* The noise for stochastic rounding is a hash of place and value, so that a call can be repeated exactly. */
INLINE void write_part(void *matrix, extent at, int part, real value) {
    uint64_t hash = ((uint64_t)at << 32 | to_bits(value)) * 0x9e3779b97f4a7c15u;
    uint32_t noise = (hash ^ hash >> 32) * 0xd6e8feb86659fd93u >> 32;
    switch (TYPE_D) {
    case HALF: ((uint16_t *)matrix)[at] = to_half(value); break;
    case BFLOAT16: ((uint16_t *)matrix)[at] = to_float16(value, 7, 127, 0x7f80); break;
    case FLOAT8: ((uint8_t *)matrix)[at] = to_float8(value, 3, SATURATE_FLOAT8, STOCHASTIC_ROUNDING, noise); break;
    case BFLOAT8: ((uint8_t *)matrix)[at] = to_float8(value, 2, SATURATE_FLOAT8, STOCHASTIC_ROUNDING, noise); break;
    default: ((real *)matrix)[at * ROW_PARTS + part] = value;
    }
}

INLINE real scalar_part(const tensile_scalar *scalar, int part) {
    if (part >= ROW_PARTS) return 0;
    if (IS_INTEGER) return scalar->i32;
    if (TYPE_COMPUTE == HALF) return from_half(scalar->f16);
    return REAL_BYTES == 8 ? scalar->f64[part] : scalar->f32[part];
}

INLINE int is_zero(const tensile_scalar *scalar) { return scalar_part(scalar, 0) == 0 && scalar_part(scalar, 1) == 0; }

INLINE const void *matrix_at(int type, const void *first, extent batch, extent offset, extent start) {
    if (POINTER_ARRAYS) return ((const char *const *)first)[batch] + (offset + (GATHER ? start : 0)) * bytes_of(type);
    return (const char *)first + start * bytes_of(type);
}

/* One matrix of a batch, such as MATRIX(args, batch, a, A, TYPE_A). */
#define MATRIX(p, batch, x, X, type) \
    matrix_at(type, (p)->x, batch, (p)->offset_##x, GATHER ? TABLE_##X##_BATCH(*(p))[batch] : (batch) * (p)->stride_##x)

/* An element of op(A) or op(B), by its free index and its place along K, with each part read into `parts`. A
 * program for both layouts calls this only for the one that has K fastest. */
INLINE void read_element(int is_b, const tensile_args *p, const void *matrix, extent free, extent l, real *parts) {
    extent leading = is_b ? p->ldb : p->lda;
    extent at = (is_b ? TRANSPOSE_B != 1 : TRANSPOSE_A != 0) ? free * leading + l : free + l * leading;
    if (GATHER) at = is_b ? TABLE_B_N(*p)[free] + TABLE_B_K(*p)[l] : TABLE_A_M(*p)[free] + TABLE_A_K(*p)[l];
    int inside = 1;
    for (int pad = 0; pad < (is_b ? PADS_B : PADS_A); pad++) {
        inside &= INSIDE_PAD(is_b ? TABLE_PAD_B(*p, pad) : TABLE_PAD_A(*p, pad), is_b ? p->n : p->m, p->k, free, l);
    }
    UNROLLED for (int part = 0; part < DEPTH_PARTS; part++) {
        parts[part] = inside ? read_part(is_b ? TYPE_B : TYPE_A, matrix, at, part) : 0;
    }
    if (IS_COMPLEX && (is_b ? CONJUGATE_B : CONJUGATE_A)) parts[DEPTH_PARTS - 1] = -parts[DEPTH_PARTS - 1];
}

/* One part of scalar * value, where the value has ROW_PARTS parts. */
INLINE real scaled_part(const real *scalar, const real *value, int part) {
    if (!IS_COMPLEX) return scalar[0] * value[0];
    return scalar[0] * value[part] + (part ? scalar[1] : -scalar[1]) * value[ROW_PARTS - 1 - part];
}

/* Writes alpha * sums + beta * C to a piece of one column of D. Null stands for sums of zero. */
OUTLINED void write_column(const tensile_args *p, extent batch, extent row, extent rows, extent j, const real *sums) {
    const real alpha[2] = {scalar_part(&p->alpha, 0), scalar_part(&p->alpha, 1)};
    const real beta[2] = {scalar_part(&p->beta, 0), scalar_part(&p->beta, 1)};
    const void *c = is_zero(&p->beta) ? 0 : MATRIX(p, batch, c, C, TYPE_D);
    void *d = (void *)MATRIX(p, batch, d, D, TYPE_D);
    for (extent done = 0, i = row / ROW_PARTS; done < rows; done += ROW_PARTS, i++) {
        real old[ROW_PARTS] = {0};
        UNROLLED for (int part = 0; part < ROW_PARTS; part++) {
            if (c) old[part] = read_part(TYPE_D, c, GATHER ? TABLE_C_M(*p)[i] + TABLE_C_N(*p)[j] : i + j * p->ldc, part);
        }
        UNROLLED for (int part = 0; part < ROW_PARTS; part++) {
            real value = (sums ? scaled_part(alpha, sums + done, part) : 0) + scaled_part(beta, old, part);
            write_part(d, GATHER ? TABLE_D_M(*p)[i] + TABLE_D_N(*p)[j] : i + j * p->ldd, part, value);
        }
    }
}
