// Decodes arithmetic instructions into one or two operations on the lane functions.
#include <algorithm>

#include "machine.h"

namespace {

using Operands = std::vector<Operand>;

bool starts_with_any(const std::string &name, std::initializer_list<const char *> prefixes) {
    return std::ranges::any_of(prefixes, [&](const char *prefix) { return name.starts_with(prefix); });
}

void give_type(Operand &operand, Type type) {
    operand.type = type;
    if (type == Type::Half || type == Type::Short) operand.width = std::min(operand.width, 16);
}

bool add_operation(Instruction &instruction, const LaneFunction *function, Operand destination, Operands sources, u32 detail = 0) {
    if (!function || sources.size() != function->sources.size()) return false;
    give_type(destination, function->result);
    for (size_t at = 0; at < sources.size(); at++)
        if (sources[at].type != Type::Half) give_type(sources[at], function->sources[at]);
    instruction.operations.push_back({function, destination, sources, detail});
    return true;
}

// An SDWA selector, such as BYTE_2 or WORD_1.
void select_field(Operand &operand, const std::string &selector) {
    if (selector.empty() || selector == "DWORD") return;
    operand.width = selector.starts_with("BYTE") ? 8 : 16;
    operand.shift = operand.width * (selector.back() - '0');
}

void select_sources(Line &line, Operands &sources, u32 high_halves) {
    for (size_t at = 0; at < sources.size(); at++) {
        select_field(sources[at], line.take("src" + std::to_string(at) + "_sel"));
        if (high_halves >> at & 1) select_field(sources[at], "WORD_1");
    }
}

// The 16 bits in a scalar instruction are signed, except in unsigned comparisons.
void widen_immediate(Operand &operand, const std::string &name) {
    if (!name.ends_with("u32")) operand.integer = i16(operand.integer);
}

bool decode_comparison(Line &line, Instruction &instruction) {
    static const std::map<std::string, u32> relations = {
        {"lt", 1},   {"eq", 2},    {"le", 3},   {"gt", 4},   {"lg", 5},   {"ne", 5},   {"ge", 6},   {"o", 7},
        {"u", 8},    {"nge", 9},   {"nlg", 10}, {"ngt", 11}, {"nle", 12}, {"neq", 13}, {"nlt", 14}, {"class", 0}};
    bool writes_exec = line.strip("x"), immediate = line.strip("k");
    size_t split = line.mnemonic.rfind('_');
    auto relation = relations.find(line.mnemonic.substr(1, split - 1));
    if (relation == relations.end()) return false;
    auto function = find_lane_function((relation->second ? "cmp" : "cmp_class") + line.mnemonic.substr(split));
    Operands sources(line.operands.end() - 2, line.operands.end());
    if (immediate) widen_immediate(sources[1], line.mnemonic);
    select_sources(line, sources, line.take_bits("op_sel"));
    auto write = [&](Operand destination) { return add_operation(instruction, function, destination, sources, relation->second); };
    if (instruction.is_scalar) return write(scalar_register(SCC));
    return (line.operands.size() == 2 || write(line.operands[0])) && (!writes_exec || write(scalar_register(EXEC)));
}

bool decode_scalar(Line &line, Instruction &instruction) {
    std::string name = line.mnemonic, width = name.substr(name.rfind('_'));
    Operand destination = line.operands[0], scc = scalar_register(SCC);
    Operands sources(line.operands.begin() + 1, line.operands.end());
    if (size_t at = name.find("_saveexec"); at != std::string::npos) {
        Operand exec = scalar_register(EXEC, destination.count);
        instruction.sets_scc_if_nonzero = true;
        return add_operation(instruction, find_lane_function(name.substr(0, at) + width), exec, {sources[0], exec}) &&
               add_operation(instruction, find_lane_function("mov" + width), destination, {exec});
    }
    if (name.starts_with("bitcmp")) return add_operation(instruction, find_lane_function(name), scc, line.operands);
    if (starts_with_any(name, {"movk", "addk", "mulk"})) widen_immediate(sources[0], name);
    if (starts_with_any(name, {"addk", "mulk", "bitset", "fmac"})) sources.push_back(destination);
    if (starts_with_any(name, {"addk", "mulk"})) name.erase(3, 1);
    auto function = find_lane_function(name.starts_with("bfe") ? "s_" + name : name);
    if (function && function->sources.back() == Type::Flag) sources.push_back(scc);
    instruction.sets_scc_if_nonzero =
        starts_with_any(name, {"and", "or", "xor", "not", "nand", "nor", "xnor", "lshl_b", "lshr", "ashr", "bfe", "abs"});
    auto carry = find_lane_function("carry_" + name);
    return add_operation(instruction, function, destination, sources) && (!carry || add_operation(instruction, carry, scc, sources));
}

// Each half of the result is an operation of its own.
bool decode_packed(Line &line, Instruction &instruction) {
    u32 selects[] = {line.take_bits("op_sel"), line.take_bits("op_sel_hi", 7)};
    u32 negates[] = {line.take_bits("neg_lo"), line.take_bits("neg_hi")};
    bool words = line.mnemonic.ends_with("32");
    if (line.mnemonic == "fmac_f16") line.operands.push_back(line.operands[0]);
    for (int half = 0; half < 2; half++) {
        auto choose = [&](Operand &operand, bool high) {
            if (words) operand.index += high, operand.count = 1;
            else select_field(operand, high ? "WORD_1" : "WORD_0");
        };
        Operand destination = line.operands[0];
        Operands sources(line.operands.begin() + 1, line.operands.end());
        choose(destination, half);
        destination.preserve = true;
        bool moves = line.mnemonic == "mov_b32";
        for (size_t at = 0; at < sources.size(); at++) {
            choose(sources[at], selects[moves ? 0 : half] >> at & 1);
            sources[at].negate = negates[half] >> at & 1;
        }
        if (moves) sources = {sources[half]};
        if (!add_operation(instruction, find_lane_function(line.mnemonic), destination, sources)) return false;
    }
    return true;
}

// Each source is a float, or either half of its register.
bool decode_mixed(Line &line, Instruction &instruction) {
    u32 high = line.take_bits("op_sel"), halves = line.take_bits("op_sel_hi");
    Operand destination = line.operands[0];
    Operands sources(line.operands.begin() + 1, line.operands.end());
    for (size_t at = 0; at < sources.size(); at++)
        if (halves >> at & 1) give_type(sources[at], Type::Half), sources[at].shift = 16 * (high >> at & 1);
    if (line.mnemonic.find("mixhi") != std::string::npos) destination.shift = 16;
    destination.preserve = true;
    return add_operation(instruction, find_lane_function(line.mnemonic), destination, sources);
}

bool decode_vector(Line &line, Instruction &instruction) {
    const std::string &name = line.mnemonic;
    auto function = find_lane_function(name.starts_with("bfe") ? "v_" + name : name);
    if (!function) return false;
    Operand destination = line.operands[0];
    bool carries = line.operands.size() == function->sources.size() + 2;
    Operands sources(line.operands.begin() + 1 + carries, line.operands.end());
    u32 high_halves = line.take_bits("op_sel");
    select_sources(line, sources, high_halves);
    if (high_halves >> sources.size() & 1) select_field(destination, "WORD_1");
    // Older 16-bit instructions clear the upper half of their result, and newer ones keep it.
    destination.preserve = line.generation >= 10 || (line.generation == 9 && function->sources.size() == 3 &&
                                                     starts_with_any(name, {"fma_", "mad_f", "mad_u", "mad_i", "med3", "min3", "max3"}));
    select_field(destination, line.take("dst_sel"));
    if (std::string unused = line.take("dst_unused"); !unused.empty()) {
        if (unused == "UNUSED_SEXT") return false;
        destination.preserve = unused == "UNUSED_PRESERVE";
    }
    if (sources.size() + 1 == function->sources.size())
        sources.push_back(function->sources.back() == Type::Flag ? scalar_register(VCC) : line.operands[0]);
    u32 signs = name == "dot4_i32_iu8" ? line.take_bits("neg_lo") : 0;
    if (name == "sub_u32" || name == "sub_nc_u32" || name == "sub_u16" || name == "sub_nc_u16")
        if (line.take_flag("clamp")) function = find_lane_function("clamped_sub" + name.substr(name.size() - 4));
    return add_operation(instruction, function, destination, sources, signs) &&
           (!carries || add_operation(instruction, find_lane_function("carry_" + name), line.operands[1], sources));
}

} // namespace

bool decode_arithmetic(Line &line, Instruction &instruction) {
    instruction.run = run_operations;
    instruction.is_scalar = line.strip("s_") || line.strip("v_s_");
    if (line.operands.empty() || !(instruction.is_scalar || line.strip("v_dual_") || line.strip("v_"))) return false;
    if (line.strip("cmp")) return decode_comparison(line, instruction);
    if (instruction.is_scalar) return decode_scalar(line, instruction);
    if (line.strip("pk_")) return decode_packed(line, instruction);
    if (line.mnemonic.find("_mix") != std::string::npos) return decode_mixed(line, instruction);
    return decode_vector(line, instruction);
}
