// What a step file holds, as its printer saw it: for `inspect`, `bench` and --profile.
#ifndef GRADCC_BACKEND_OUTLINE_H
#define GRADCC_BACKEND_OUTLINE_H

#include "backend/routine.h"

// A function that a stage calls. Stages whose code comes out the same share it.
typedef struct {
    const char *function;
    const Routine *routine;
} RoutineCall;

typedef struct {
    const Stage *stage;
    const char *name;        // no other stage has it
    LIST(RoutineCall) calls; // in the order of the source
    const Routine *main;     // the one that does its work
    const char *fallback;    // the template that runs instead if too few values are zero, or null
    const char *tile;        // in words; null if it has none
} StageOutline;

typedef struct {
    const Kernel *kernel;
    const char *name;
    const char *launch; // on a GPU, in words: "50 blocks of 256 threads"
    int same_as;        // the number of an earlier kernel whose function it runs, or 0
} KernelOutline;

typedef struct {
    const Plan *plan;     // null if there is no outline
    StageOutline *stages; // by position
    KernelOutline *kernels;
    const char **value_names; // by node id; null for a stored tensor
} Outline;

Outline outline_create(Arena *arena, const Plan *plan);

// The name of the function that runs a kernel.
const char *kernel_function(const Outline *outline, int kernel);

// At the full batch. Only products and convolutions count, and as if they were dense and direct.
int64_t stage_flops(const Stage *stage);
// Of the values that it reads and writes, each once, at the full batch.
int64_t stage_bytes(const Stage *stage);

// Defines `static const GcOutline outline`.
void print_outline(Text *out, const Outline *outline);

#endif
