// The `predict` command.
#ifndef GRADCC_RUNTIME_PROGRAM_PREDICT_H
#define GRADCC_RUNTIME_PROGRAM_PREDICT_H

#include "runtime/program/options.h"

bool gc_predict_command(const GcModel *model, const GcOptions *options, GcError *error);

#endif
