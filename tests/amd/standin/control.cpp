// Branches, barriers, and the instructions that move values between lanes.
#include "machine.h"

namespace {

using Run = void (*)(Wave &, const Instruction &);

template <auto condition> void branch(Wave &wave, const Instruction &instruction) {
    if (condition(wave)) wave.next = instruction.target;
}

const std::map<std::string, Run> BRANCHES = {
    {"s_branch", branch<[](Wave &) { return true; }>},
    {"s_cbranch_scc0", branch<[](Wave &wave) { return !wave.scalar[SCC]; }>},
    {"s_cbranch_scc1", branch<[](Wave &wave) { return wave.scalar[SCC]; }>},
    {"s_cbranch_vccz", branch<[](Wave &wave) { return !wave.mask(VCC); }>},
    {"s_cbranch_vccnz", branch<[](Wave &wave) { return wave.mask(VCC); }>},
    {"s_cbranch_execz", branch<[](Wave &wave) { return !wave.mask(EXEC); }>},
    {"s_cbranch_execnz", branch<[](Wave &wave) { return wave.mask(EXEC); }>},
};

void read_lane(Wave &wave, const Instruction &instruction) {
    auto &operands = instruction.operands;
    u64 active = wave.mask(EXEC);
    int lane = operands.size() == 3 ? fetch_uniform(wave, operands[2]) % wave.lanes : active ? __builtin_ctzll(active) : 0;
    wave.scalar[operands[0].index] = wave.vector[operands[1].index][lane];
}

void write_lane(Wave &wave, const Instruction &instruction) {
    auto &operands = instruction.operands;
    wave.vector[operands[0].index][fetch_uniform(wave, operands[2]) % wave.lanes] = fetch_uniform(wave, operands[1]);
}

// From gfx10 a wave of 64 permutes within each half.
template <int SPAN> void permute(Wave &wave, const Instruction &instruction) {
    auto &operands = instruction.operands;
    u32 values[MAX_LANES];
    u64 active = wave.mask(EXEC);
    for (int lane = 0; lane < wave.lanes; lane++) values[lane] = active >> lane & 1 ? wave.vector[operands[2].index][lane] : 0;
    for (int lane = 0; lane < wave.lanes; lane++) {
        u32 source = (wave.vector[operands[1].index][lane] + instruction.offsets[0]) / 4 % SPAN + lane / SPAN * SPAN;
        if (active >> lane & 1) wave.vector[operands[0].index][lane] = values[source];
    }
}

void wait_at_barrier(Wave &wave, const Instruction &) { wave.state = Wave::AT_BARRIER; }

const std::map<std::string, Run> OTHERS = {
    {"s_endpgm", [](Wave &wave, const Instruction &) { wave.state = Wave::ENDED; }},
    {"s_barrier", wait_at_barrier},
    {"s_barrier_wait", wait_at_barrier},
    {"s_trap", [](Wave &, const Instruction &) { throw Fault("the kernel trapped"); }},
    {"s_getpc_b64", [](Wave &wave, const Instruction &at) { wave.set_pair(at.operands[0].index, at.address + 4); }},
    {"s_setpc_b64", [](Wave &wave, const Instruction &at) { wave.next = wave.pair(at.operands[0].index); }},
    {"v_readfirstlane_b32", read_lane},
    {"v_readlane_b32", read_lane},
    {"v_writelane_b32", write_lane},
};

} // namespace

bool decode_control(Line &line, Instruction &instruction) {
    if (auto found = BRANCHES.find(line.mnemonic); found != BRANCHES.end()) {
        instruction.run = found->second;
        instruction.target = instruction.address + 4 + 4 * i16(line.operands[0].integer);
    } else if (auto other = OTHERS.find(line.mnemonic); other != OTHERS.end()) {
        instruction.run = other->second;
    } else if (line.mnemonic == "ds_bpermute_b32") {
        instruction.run = line.generation >= 10 ? permute<32> : permute<64>;
        instruction.offsets = {line.take_number("offset")};
    } else {
        return false;
    }
    return true;
}
