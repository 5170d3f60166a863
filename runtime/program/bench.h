// The `bench` command: times the training step, and saves nothing.
#ifndef GRADCC_RUNTIME_PROGRAM_BENCH_H
#define GRADCC_RUNTIME_PROGRAM_BENCH_H

#include "runtime/program/options.h"

bool gc_bench_command(const GcModel *model, const GcOptions *options, GcError *error);

#endif
