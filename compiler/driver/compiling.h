// The steps that the commands share: from a model file to emitted sources.
#ifndef GRADCC_DRIVER_COMPILING_H
#define GRADCC_DRIVER_COMPILING_H

#include "driver/options.h"

// Moves the session's messages to standard error.
void print_messages(Session *session);
// Warnings come out now, ahead of a build or a training run.
Program *read_model(Session *session, const Options *options);
Emitted compile_program(Session *session, Program *program, const BackendOptions *options);
// "x86-64-v3", "the CUDA simulator"
const char *target_text(Arena *arena, const BackendOptions *options);

#endif
