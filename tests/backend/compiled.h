// Compiles a network with a real C compiler, runs it, and compares it with the interpreter.
#ifndef GRADCC_TESTS_BACKEND_COMPILED_H
#define GRADCC_TESTS_BACKEND_COMPILED_H

#include "backend/backend.h"
#include "tests/backend/network.h"
#include "tests/support/support.h"

typedef struct {
    const char *cpu;      // a --cpu name; null for this machine
    const char *compiler; // null for clang
    const char *emulator; // runs the program, if it is for another processor
    bool portable;        // compiled without the target's flags, so that it runs anywhere
    bool no_fuse, no_reuse;
    bool cuda; // in the simulator; the rest are for it alone
    Precision precision;
    bool rotate_tiles;
} Toolchain;

typedef struct {
    Program *program;
    Emitted emitted;
    Toolchain toolchain;
    const char *folder;
} Compiled;

typedef struct {
    const float *values;
    size_t count;
    int percent_blank;
} Probed;

// Both last until the test's teardown, end_compilations.
Compiled emit_network(NetworkSpec spec, Toolchain toolchain);
Compiled compile_network(NetworkSpec spec, Toolchain toolchain);
int end_compilations(void **state);

// Returns a new folder that holds the files.
const char *write_emitted(const Compiled *compiled);
const char *emitted_text(const Compiled *compiled, const char *path);
Probed probe(const Compiled *compiled, int threads, int percent_blank);
// For CUDA. `backwards` runs threads and blocks in reverse order.
Probed probe_variant(const Compiled *compiled, int variant, bool backwards);

// Null if every tensor's change, the losses and the outputs are within a relative L2 error of 1e-4
// of the interpreter's; else the first that is not. With TF32 or bf16, the interpreter rounds the
// operands too, and the bound is four units of that rounding.
const char *difference_from_reference(const Compiled *compiled, Probed probed);
double relative_error(const float *actual, const double *expected, size_t count);

#endif
