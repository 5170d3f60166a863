// The steps that the commands share: from a model file to emitted sources.
#ifndef GRADCC_DRIVER_COMPILING_H
#define GRADCC_DRIVER_COMPILING_H

#include "driver/options.h"
#include "driver/source_folder.h"

// Moves the session's messages to standard error.
void print_messages(Session *session);
// Warnings come out now, ahead of a build or a training run.
Program *read_model(Session *session, const Options *options);
Emitted compile_program(Session *session, Program *program, const BackendOptions *options);
// Compiles it, and gathers all that its program is built from. `emitted` may be null.
SourceFolder compile_sources(Session *session, const Options *options, Program *program,
                             Emitted *emitted);
// What a built program is started with: `first`, then the user's arguments and what gradcc's own
// options add to them. It ends with null, which `count` leaves out.
char **program_arguments(Session *session, const Options *options, char *const *first, int *count);
// "x86-64-v3", "the CUDA simulator"
const char *target_text(Arena *arena, const BackendOptions *options);

#endif
