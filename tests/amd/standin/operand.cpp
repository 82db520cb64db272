// Reads and writes operands for all lanes at once, and runs arithmetic instructions.
#include <algorithm>

#include "machine.h"

namespace {

bool is_wide(Type type) { return type == Type::Long || type == Type::Double; }

u64 uniform_bits(const Wave &wave, const Operand &operand) {
    switch (operand.kind) {
    case Operand::SCALAR:
        if (operand.index == DISCARD) return 0;
        // The disassembler prints a mask as one register even in a wave of 64.
        return operand.count > 1 || operand.type == Type::Flag ? wave.pair(operand.index) : wave.scalar[operand.index];
    case Operand::REAL:
        if (is_wide(operand.type)) return bits<u64>(operand.real);
        return operand.type == Type::Half ? bits<u16>(_Float16(operand.real)) : bits<u32>(float(operand.real));
    case Operand::LITERAL:
        // A literal has 32 bits, which are the upper half of a double.
        return operand.type == Type::Double && operand.integer >> 32 == 0 ? operand.integer << 32 : operand.integer;
    default: return operand.integer;
    }
}

template <class T> void apply_signs(const Operand &operand, int lanes, T *values) {
    T sign = T(1) << (8 * sizeof(T) - 1), keep = operand.absolute ? ~sign : ~T(0), flip = operand.negate ? sign : 0;
    if (operand.absolute || operand.negate)
        for (int lane = 0; lane < lanes; lane++) values[lane] = (values[lane] & keep) ^ flip;
}

void commit_flags(Wave &wave, const Operand &destination, int lanes, const u32 *flags, u64 active) {
    u64 mask = 0;
    for (int lane = 0; lane < lanes; lane++) mask |= u64(flags[lane] & 1) << lane;
    if (lanes == 64) wave.set_pair(destination.index, mask & active);
    else wave.scalar[destination.index] = mask & active;
}

void commit(Wave &wave, const Operand &destination, int lanes, Lanes &result, u64 active) {
    if (destination.type == Type::Flag) return commit_flags(wave, destination, lanes, result.words, active);
    if (destination.type == Type::Half)
        for (int lane = 0; lane < lanes; lane++) result.words[lane] = bits<u16>(_Float16(bits<float>(result.words[lane])));
    u32 field = u32((u64(1) << destination.width) - 1) << destination.shift;
    if (destination.kind == Operand::SCALAR) {
        if (is_wide(destination.type)) wave.set_pair(destination.index, result.longs[0]);
        else wave.scalar[destination.index] = result.words[0] & field;
        return;
    }
    u32 *low = wave.vector[destination.index], *high = wave.vector[destination.index + 1];
    if (is_wide(destination.type)) {
        for (int lane = 0; lane < lanes; lane++)
            if (active >> lane & 1) low[lane] = result.longs[lane], high[lane] = result.longs[lane] >> 32;
        return;
    }
    if (destination.width < 32) {
        u32 kept = destination.preserve ? ~field : 0;
        for (int lane = 0; lane < lanes; lane++)
            result.words[lane] = (result.words[lane] << destination.shift & field) | (low[lane] & kept);
    }
    if (__builtin_popcountll(active) == lanes) std::copy_n(result.words, lanes, low);
    else for (; active; active &= active - 1) low[__builtin_ctzll(active)] = result.words[__builtin_ctzll(active)];
}

} // namespace

u64 fetch_uniform(const Wave &wave, const Operand &operand) {
    return operand.kind == Operand::VECTOR ? wave.vector[operand.index][0] : uniform_bits(wave, operand);
}

const void *fetch(const Wave &wave, const Operand &operand, int lanes, Lanes &buffer) {
    bool varies = operand.kind == Operand::VECTOR;
    const u32 *low = wave.vector[varies ? operand.index : 0];
    if (varies && operand.width == 32 && !is_wide(operand.type) && !operand.negate && !operand.absolute) return low;
    u64 uniform = varies ? 0 : uniform_bits(wave, operand);
    if (operand.type == Type::Flag) {
        for (int lane = 0; lane < lanes; lane++) buffer.words[lane] = uniform >> lane & 1;
    } else if (is_wide(operand.type)) {
        if (!varies) std::fill_n(buffer.longs, lanes, uniform);
        else for (int lane = 0; lane < lanes; lane++) buffer.longs[lane] = low[lane] | u64(low[MAX_LANES + lane]) << 32;
        apply_signs(operand, lanes, buffer.longs);
    } else {
        if (varies) std::copy_n(low, lanes, buffer.words);
        else std::fill_n(buffer.words, lanes, uniform);
        int above = 32 - operand.shift - operand.width, below = 32 - operand.width;
        for (int lane = 0; below && lane < lanes; lane++) {
            u32 raised = buffer.words[lane] << above;
            buffer.words[lane] = operand.sign_extend ? i32(raised) >> below : raised >> below;
        }
        if (operand.type == Type::Half)
            for (int lane = 0; lane < lanes; lane++) buffer.words[lane] = bits<u32>(float(bits<_Float16>(u16(buffer.words[lane]))));
        apply_signs(operand, lanes, buffer.words);
    }
    return &buffer;
}

void run_operations(Wave &wave, const Instruction &instruction) {
    int lanes = instruction.is_scalar ? 1 : wave.lanes, count = instruction.operations.size();
    u64 active = instruction.is_scalar ? 1 : wave.mask(EXEC);
    Lanes buffers[3], results[2];
    for (int which = 0; which < count; which++) {
        const Operation &operation = instruction.operations[which];
        const void *sources[3];
        for (size_t at = 0; at < operation.sources.size(); at++) sources[at] = fetch(wave, operation.sources[at], lanes, buffers[at]);
        operation.function->apply(lanes, &results[which], sources, operation.detail);
    }
    for (int which = 0; which < count; which++) commit(wave, instruction.operations[which].destination, lanes, results[which], active);
    if (instruction.sets_scc_if_nonzero)
        wave.scalar[SCC] = is_wide(instruction.operations[0].destination.type) ? results[0].longs[0] != 0 : results[0].words[0] != 0;
}
