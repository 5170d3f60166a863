// What the CPU back end needs to know of the processor that will run the program.
#ifndef GRADCC_BACKEND_CPU_TARGET_H
#define GRADCC_BACKEND_CPU_TARGET_H

#include "support/session.h"

typedef struct {
    const char *name;            // "x86-64-v3"
    int lanes;                   // floats in a vector
    int registers;               // vector registers
    int l1_bytes, l2_bytes;      // data caches of one core
    const char *flags;           // for clang and gcc alike
    const char *const *features; // names for __builtin_cpu_supports, ending with null
    bool has_spare_adders;       // as many as multiply-adders, and all can start in one cycle
} CpuTarget;

// `name` is --cpu's value; null or "native" is this machine. Fails on an unknown name.
CpuTarget cpu_target(Session *session, const char *name);

#endif
