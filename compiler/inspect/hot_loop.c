#include "inspect/hot_loop.h"

#include <string.h>

static bool starts(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static bool ends(const char *text, const char *end) {
    size_t length = strlen(text);
    return length >= strlen(end) && strcmp(text + length - strlen(end), end) == 0;
}

static int vector_bits(const Instruction *at) {
    const char *operands = at->operands;
    bool is_scalar = ends(at->mnemonic, "ss") && !strstr(at->mnemonic, "broadcast");
    bool is_neon = strstr(operands, ".4s") || strstr(operands, ".16b") || operands[0] == 'q';
    if (strstr(operands, "zmm"))
        return 512;
    if (strstr(operands, "ymm"))
        return 256;
    return (strstr(operands, "xmm") && !is_scalar) || (is_neon && !starts(operands, "qword")) ? 128
                                                                                              : 0;
}

static bool is_multiply_add(const Instruction *at) {
    static const char *const kinds[] = {"vfmadd", "vfmsub", "vfnmadd", "vfnmsub", "fmla", "fmls"};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (starts(at->mnemonic, kinds[i]))
            return true;
    return false;
}

// An address with an index register is an array's, not a spill's.
static bool is_on_stack(const char *operands, bool has_frame_pointer) {
    const char *address = strchr(operands, '[');
    if (!address)
        return false;
    bool is_based = starts(address, "[rsp") || starts(address, "[sp") ||
                    (has_frame_pointer && (starts(address, "[rbp") || starts(address, "[x29")));
    size_t base = strcspn(address, " ,]"), rest = strcspn(address + base, "]");
    return is_based && strspn(address + base, " ,+-#0123456789") == rest;
}

static bool ends_path(const Instruction *at) {
    return !strcmp(at->mnemonic, "jmp") || !strcmp(at->mnemonic, "b") ||
           starts(at->mnemonic, "ret");
}

// A jump backwards makes a loop only if its target leads to it again.
static bool closes_loop(const Instruction *code, int last) {
    int first = code[last].target, furthest = first;
    if (first < 0 || first > last)
        return false;
    for (int i = first; i < last; i++) {
        if (code[i].target > furthest && code[i].target <= last)
            furthest = code[i].target;
        if (ends_path(&code[i]) && furthest <= i)
            return false;
    }
    return true;
}

static HotLoop measure(const Instruction *code, int first, int last, bool has_frame_pointer) {
    HotLoop loop = {.first = first, .last = last};
    for (const Instruction *at = code + first; at <= code + last; at++) {
        int bits = vector_bits(at);
        loop.vector_bits = bits > loop.vector_bits ? bits : loop.vector_bits;
        loop.vector_instructions += bits > 0;
        loop.multiply_adds += is_multiply_add(at);
        loop.spills += bits && is_on_stack(at->operands, has_frame_pointer) &&
                       !strstr(at->mnemonic, "broadcast");
    }
    return loop;
}

static double heat(HotLoop loop) {
    enum { FEW_MULTIPLY_ADDS = 4 };
    double length = loop.last - loop.first + 1;
    if (loop.multiply_adds >= FEW_MULTIPLY_ADDS)
        return 1 + loop.multiply_adds / length;
    return 1 - 1 / (1 + loop.vector_instructions * (double)loop.vector_bits);
}

bool find_hot_loop(const Instruction *code, int count, HotLoop *hot) {
    bool has_frame_pointer = false, found = false;
    int inner_first = -1; // of the innermost loop that ended last
    for (int i = 0; i < count; i++) {
        has_frame_pointer |=
            !strcmp(code[i].operands, "rbp, rsp") || starts(code[i].operands, "x29, sp");
        if (code[i].target <= inner_first || !closes_loop(code, i))
            continue;
        inner_first = code[i].target;
        HotLoop loop = measure(code, inner_first, i, has_frame_pointer);
        if (!found || heat(loop) > heat(*hot))
            *hot = loop;
        found = true;
    }
    return found;
}
