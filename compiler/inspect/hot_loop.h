// Guesses which loop of a function takes its time, from the instructions alone.
#ifndef GRADCC_INSPECT_HOT_LOOP_H
#define GRADCC_INSPECT_HOT_LOOP_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t address;
    const char *mnemonic, *operands; // Intel's syntax, or AArch64's
    int target;                      // the instruction that it may jump to; -1 if none
} Instruction;

typedef struct {
    int first, last;
    int vector_bits; // the widest that it computes with; 0 for scalars
    int vector_instructions, multiply_adds;
    int spills; // vectors stored to, or read from, fixed places on the stack
} HotLoop;

// Of the innermost loops, the one that multiply-adds fill most; failing that, the one with most
// vector instructions. False if there is no loop.
bool find_hot_loop(const Instruction *code, int count, HotLoop *hot);

#endif
