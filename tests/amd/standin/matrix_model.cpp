#include "matrix_model.h"

#include <cmath>

namespace {

int row_of_sum(const MatrixShape &shape, int lane, int element) {
    if (shape.layout == MatrixLayout::WMMA_GFX11) return 2 * element + lane / 16;
    if (shape.layout == MatrixLayout::WMMA_GFX12) return 8 * (lane / 16) + element;
    if (shape.sum == Element::F64) return 4 * element + lane / 16;
    return 8 * (element / 4) + 4 * (lane / shape.side) + element % 4;
}

// The 8-bit floats of gfx942 have no infinities, and their negative zero is the NaN.
double float8_value(unsigned char code, int mantissa_bits) {
    if (code == 0x80) return NAN;
    int exponent = (code & 0x7f) >> mantissa_bits, mantissa = code & ((1 << mantissa_bits) - 1);
    int bias = 1 << (6 - mantissa_bits);
    double size = ldexp(exponent ? mantissa + (1 << mantissa_bits) : mantissa, (exponent ? exponent : 1) - bias - mantissa_bits);
    return code & 0x80 ? -size : size;
}

template <class T> T element_at(const unsigned char *bytes, int index) {
    T value;
    memcpy(&value, bytes + index * sizeof(T), sizeof(T));
    return value;
}

double element_value(Element type, const unsigned char *bytes, int index) {
    switch (type) {
    case Element::F64: return element_at<double>(bytes, index);
    case Element::F32: return element_at<float>(bytes, index);
    case Element::XF32: return __builtin_bit_cast(float, element_at<uint32_t>(bytes, index) & 0xffffe000);
    case Element::F16: return float(element_at<_Float16>(bytes, index));
    case Element::BF16: return __builtin_bit_cast(float, uint32_t(element_at<uint16_t>(bytes, index)) << 16);
    case Element::I32: return element_at<int32_t>(bytes, index);
    case Element::I8: return int8_t(bytes[index]);
    case Element::U8: return bytes[index];
    case Element::FP8: return float8_value(bytes[index], 3);
    case Element::BF8: return float8_value(bytes[index], 2);
    }
    __builtin_unreachable();
}

} // namespace

void multiply_matrices(const MatrixShape &shape, MatrixLane *lanes) {
    double a[32][64], b[32][64];
    int count = shape.inputs_per_lane();
    for (int lane = 0; lane < shape.lanes(); lane++) {
        if (shape.layout == MatrixLayout::WMMA_GFX11 && lane >= 16) {
            size_t size = shape.sum == Element::I32 ? 16 : 32;
            if (memcmp(lanes[lane].a, lanes[lane - 16].a, size) || memcmp(lanes[lane].b, lanes[lane - 16].b, size))
                throw Fault("the halves of the wave hold different WMMA inputs");
            continue;
        }
        for (int element = 0; element < count; element++) {
            int k = lane / shape.side * count + element;
            a[lane % shape.side][k] = element_value(shape.a, lanes[lane].a, element);
            b[lane % shape.side][k] = element_value(shape.b, lanes[lane].b, element);
        }
    }
    for (int lane = 0; lane < shape.lanes(); lane++) {
        for (int element = 0; element < shape.sums_per_lane(); element++) {
            double sum = element_value(shape.sum, lanes[lane].sums, element);
            const double *row = a[row_of_sum(shape, lane, element)], *column = b[lane % shape.side];
            for (int k = 0; k < shape.depth; k++) sum += row[k] * column[k];
            uint32_t word = shape.sum == Element::I32 ? uint32_t(int64_t(sum)) : __builtin_bit_cast(uint32_t, float(sum));
            if (shape.sum == Element::F64) memcpy(lanes[lane].sums + 8 * element, &sum, 8);
            else memcpy(lanes[lane].sums + 4 * element, &word, 4);
        }
    }
}

std::optional<MatrixShape> matrix_shape(const std::string &name, bool is_gfx12, u32 signs) {
    static const std::map<std::string, Element> elements = {
        {"f64", Element::F64}, {"f32", Element::F32}, {"xf32", Element::XF32}, {"f16", Element::F16}, {"bf16", Element::BF16},
        {"i32", Element::I32}, {"i8", Element::I8},   {"iu8", Element::U8},    {"fp8", Element::FP8}, {"bf8", Element::BF8}};
    MatrixShape shape{name.starts_with("mfma") ? MatrixLayout::MFMA : is_gfx12 ? MatrixLayout::WMMA_GFX12 : MatrixLayout::WMMA_GFX11};
    char sum[4], inputs[32];
    if (sscanf(name.c_str(), "%*4s_%3s_%dx%*dx%d%31s", sum, &shape.side, &shape.depth, inputs) != 4) return {};
    std::string a = inputs + (inputs[0] == '_'), b = a.substr(a.find('_') + 1);
    a = a.substr(0, a.find('_'));
    // What follows A's type is B's, or else a suffix such as `1k`. Sums of 16 bits are not modelled.
    if (!elements.contains(a) || !elements.contains(sum) || sum[1] == '1') return {};
    shape.a = signs & 1 ? Element::I8 : elements.at(a);
    shape.b = signs & 2 ? Element::I8 : elements.at(elements.contains(b) ? b : a);
    shape.sum = elements.at(sum);
    return shape;
}
