// What a matrix instruction computes, with its operands in the lanes where AMD's manuals put them. The interpreter and
// the host harness both use it. The kernels state the layouts on their own.
#pragma once

#include <optional>

#include "host_services.h"
#include "machine.h"

enum class Element { F64, F32, XF32, F16, BF16, I32, I8, U8, FP8, BF8 };
enum class MatrixLayout { MFMA, WMMA_GFX11, WMMA_GFX12 };

struct MatrixShape {
    MatrixLayout layout;
    int side, depth;
    Element a, b, sum;

    int lanes() const { return layout == MatrixLayout::MFMA ? 64 : 32; }
    int inputs_per_lane() const { return layout == MatrixLayout::WMMA_GFX11 ? depth : side * depth / lanes(); }
    int sums_per_lane() const { return side * side / lanes(); }
};

// From a name such as `mfma_f32_16x16x4f32`. The bits of `signs` say whether the bytes of A and B in `iu8` are signed.
std::optional<MatrixShape> matrix_shape(const std::string &name, bool is_gfx12, u32 signs);
void multiply_matrices(const MatrixShape &shape, MatrixLane *lanes);
