// The WMMA and MFMA instructions.
#include "machine.h"
#include "matrix_model.h"

namespace {

void gather(const Wave &wave, const Operand &operand, int lane, unsigned char *bytes) {
    for (int word = 0; word < operand.count; word++) memcpy(bytes + 4 * word, &wave.vector[operand.index + word][lane], 4);
}

void multiply(Wave &wave, const Instruction &instruction) {
    if (wave.lanes != instruction.shape->lanes()) throw Fault("a matrix instruction in a wave of the wrong size");
    if (__builtin_popcountll(wave.mask(EXEC)) != wave.lanes) throw Fault("a matrix instruction with idle lanes");
    auto &operands = instruction.operands;
    MatrixLane lanes[MAX_LANES] = {};
    for (int lane = 0; lane < wave.lanes; lane++) {
        gather(wave, operands[1], lane, lanes[lane].a);
        gather(wave, operands[2], lane, lanes[lane].b);
        if (operands[3].kind == Operand::VECTOR) gather(wave, operands[3], lane, lanes[lane].sums);
    }
    multiply_matrices(*instruction.shape, lanes);
    for (int word = 0; word < operands[0].count; word++)
        for (int lane = 0; lane < wave.lanes; lane++)
            memcpy(&wave.vector[operands[0].index + word][lane], lanes[lane].sums + 4 * word, 4);
}

} // namespace

bool decode_matrix(Line &line, Instruction &instruction) {
    if (!line.mnemonic.starts_with("v_wmma_") && !line.mnemonic.starts_with("v_mfma_")) return false;
    u32 signs = line.mnemonic.ends_with("iu8") ? line.take_bits("neg_lo") : 0;
    auto shape = matrix_shape(line.mnemonic.substr(2), line.generation == 12, signs);
    // Instructions of several blocks, and constant sums other than zero, are not modelled.
    if (!shape || line.operands[0].count != shape->sums_per_lane() * (shape->sum == Element::F64 ? 2 : 1)) return false;
    instruction.shape = std::make_shared<MatrixShape>(*shape);
    instruction.run = multiply;
    return line.operands[3].integer == 0 && line.operands[3].real == 0;
}
