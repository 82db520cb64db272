// Turns the text that llvm-objdump prints into instructions.
#include <algorithm>

#include "machine.h"

namespace {

bool unwrap(std::string &word, const std::string &before, const std::string &after) {
    if (word.size() < before.size() + after.size() || !word.starts_with(before) || !word.ends_with(after)) return false;
    word = word.substr(before.size(), word.size() - before.size() - after.size());
    return true;
}

bool parse_register(std::string word, Operand &operand) {
    static const std::map<std::string, Operand> named = {
        {"vcc", scalar_register(VCC, 2)},     {"vcc_lo", scalar_register(VCC)},
        {"vcc_hi", scalar_register(VCC + 1)}, {"exec", scalar_register(EXEC, 2)},
        {"exec_lo", scalar_register(EXEC)},   {"exec_hi", scalar_register(EXEC + 1)},
        {"m0", scalar_register(M0)},          {"null", scalar_register(DISCARD, 2)},
        {"src_scc", scalar_register(SCC)},    {"flat_scratch_lo", scalar_register(102)},
        {"flat_scratch_hi", scalar_register(103)}};
    if (auto found = named.find(word); found != named.end()) {
        operand.kind = Operand::SCALAR, operand.index = found->second.index, operand.count = found->second.count;
        return true;
    }
    if (unwrap(word, "", ".h")) operand.shift = 16, operand.width = 16;
    if (unwrap(word, "", ".l")) operand.width = 16;
    for (auto [prefix, base] : {std::pair{"v", 0}, {"a", FIRST_AGPR}, {"s", 0}, {"ttmp", int(TTMP)}}) {
        std::string rest = word;
        int first, last;
        if (!unwrap(rest, prefix, "")) continue;
        if (sscanf(rest.c_str(), "[%d:%d]", &first, &last) != 2) {
            if (sscanf(rest.c_str(), "%d", &first) != 1) continue;
            last = first;
        }
        operand.kind = *prefix == 'v' || *prefix == 'a' ? Operand::VECTOR : Operand::SCALAR;
        operand.index = base + first, operand.count = last - first + 1;
        return true;
    }
    return false;
}

Operand parse_operand(std::string word) {
    Operand operand;
    if (word == "off") return operand;
    operand.negate = unwrap(word, "neg(", ")") || (!isdigit(word[1]) && unwrap(word, "-", ""));
    operand.absolute = unwrap(word, "|", "|");
    operand.sign_extend = unwrap(word, "sext(", ")");
    if (parse_register(word, operand)) return operand;
    char *end;
    if (word.find('.') != std::string::npos) {
        operand.kind = Operand::REAL, operand.real = strtod(word.c_str(), &end);
    } else {
        operand.kind = word.starts_with("0x") ? Operand::LITERAL : Operand::INTEGER;
        operand.integer = strtoull(word.c_str(), &end, 0);
    }
    if (*end) throw Fault("unknown operand " + word);
    return operand;
}

// Operands are separated by commas, and the modifiers after them by spaces.
Line parse_line(const std::string &text, int generation) {
    Line line{.generation = generation};
    bool operand_follows = true;
    for (size_t start = 0, end; start < text.size(); start = end + 1) {
        end = std::min(text.find(' ', start), text.size());
        std::string word = text.substr(start, end - start);
        if (start == 0) {
            line.mnemonic = word;
        } else if (operand_follows) {
            operand_follows = unwrap(word, "", ",");
            line.operands.push_back(parse_operand(word));
        } else if (!word.empty()) {
            size_t colon = std::min(word.find(':'), word.size());
            line.modifiers[word.substr(0, colon)] = word.substr(std::min(colon + 1, word.size()));
        }
    }
    for (auto encoding : {"_e32", "_e64", "_sdwa"}) unwrap(line.mnemonic, "", encoding);
    return line;
}

// Memory is always in order here, and there are no caches and no pipeline.
bool has_no_effect(const std::string &text) {
    static const char *prefixes[] = {"s_wait",       "s_nop",      "v_nop",        "s_clause",   "s_delay_alu",
                                     "s_code_end",   "s_setprio",  "s_sleep",      "s_sendmsg ", "s_inst_prefetch",
                                     "s_set_inst_",  "buffer_gl",  "buffer_wb",    "buffer_inv", "global_inv",
                                     "global_wb",    "s_dcache_",  "s_barrier_signal", "s_setreg_b32 hwreg(HW_REG_FLAT_SCR"};
    return std::ranges::any_of(prefixes, [&](const char *prefix) { return text.starts_with(prefix); });
}

} // namespace

Instruction decode(const std::string &text, u64 address, int generation) {
    Instruction instruction{.text = text, .address = address};
    if (has_no_effect(text)) return instruction;
    // The two halves of a dual instruction become operations of one.
    for (size_t start = 0, end; start < text.size(); start = end + 4) {
        end = std::min(text.find(" :: ", start), text.size());
        Line line = parse_line(text.substr(start, end - start), generation);
        instruction.operands = line.operands;
        bool known = decode_control(line, instruction) || decode_access(line, instruction) ||
                     decode_matrix(line, instruction) || decode_arithmetic(line, instruction);
        if (!known || !line.modifiers.empty()) throw Fault("unknown instruction: " + text);
    }
    return instruction;
}

Operand scalar_register(int index, int count) { return {.kind = Operand::SCALAR, .index = index, .count = count}; }

std::string Line::take(const std::string &name) {
    auto entry = modifiers.extract(name);
    return entry ? entry.mapped() : "";
}

int Line::take_number(const std::string &name) { return strtol(take(name).c_str(), nullptr, 0); }

u32 Line::take_bits(const std::string &name, u32 otherwise) {
    std::string list = take(name);
    u32 result = list.empty() ? otherwise : 0;
    for (size_t at = 1; at < list.size(); at += 2) result |= (list[at] == '1') << at / 2;
    return result;
}

bool Line::strip(const std::string &prefix) { return unwrap(mnemonic, prefix, ""); }
