// The folder that a training program is built from: emitted code, the runtime and a Makefile.
#ifndef GRADCC_DRIVER_SOURCE_FOLDER_H
#define GRADCC_DRIVER_SOURCE_FOLDER_H

#include "backend/backend.h"
#include "driver/weights.h"

// What the Makefile (program.mk or program_cuda.mk, then rules.mk) makes.
#define PROGRAM_FILE "train"
#define OBJECTS_FOLDER "objects"
#define TOOLCHAIN_FILE OBJECTS_FOLDER "/toolchain"

typedef LIST(EmittedFile) FileList;

typedef struct {
    EmittedFile makefile;
    FileList runtime; // the same for every model
    FileList all;
    WeightsPack weights;
    const char *no_compiler, *needs; // what to say if a compiler is missing, and if it fails
} SourceFolder;

SourceFolder gather_sources(Arena *arena, const Emitted *emitted, const BackendOptions *options,
                            bool link_static);

// Where the Makefile compiles the file to; null for a header.
const char *object_path(Arena *arena, EmittedFile file);

// Writes the sources into a folder of the user's, in place of any that gradcc wrote there before.
// If that would overwrite a file that gradcc did not write, or one that was edited since, it fails
// and changes nothing.
void emit_sources(Session *session, const SourceFolder *sources, const char *folder);

#endif
