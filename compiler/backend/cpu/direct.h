// Direct convolutions, seen as matrix products: what their plain and paired forms share.
#ifndef GRADCC_BACKEND_CPU_DIRECT_H
#define GRADCC_BACKEND_CPU_DIRECT_H

#include "backend/cpu/algorithms.h"

enum { LINE_FLOATS = 16 };

// A convolution, or its input gradient, as a matrix product for each phase.
typedef struct {
    Geometry g; // from the source to the target
    Strides strides;
    bool backward, by_position;
    int phases_h, phases_w, run_taps;
    int run, runs;  // a patch is `runs` pieces of memory
    int64_t pixels; // in a phase
} Direct;

// A gradient by the weight, as a product over the pixels.
typedef struct {
    Geometry g;
    bool by_position;
    int run, runs;
    int64_t pixels; // that can be in one block
} Patches;

// Each starts the main routine, with the constants that its templates have in common.
Routine *start_phases(Lowering *lowering, const char *name, Direct d);
Routine *start_patches(Lowering *lowering, const char *name, Patches p, Tile tile);

// False if pairing would not pay.
bool lower_paired(Lowering *lowering, Direct d);
bool lower_paired_weight_grad(Lowering *lowering, Patches p);

#endif
