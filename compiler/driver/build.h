// Sources to a program, by their own Makefile, so that `build` and `emit` cannot disagree.
#ifndef GRADCC_DRIVER_BUILD_H
#define GRADCC_DRIVER_BUILD_H

#include "driver/files.h"
#include "driver/source_folder.h"

typedef struct {
    const char *path; // in the cache
    Bytes contents;
    bool was_cached;
} BuiltProgram;

// The toolchain's own messages go straight to standard error.
BuiltProgram build_program(Session *session, const SourceFolder *sources);
// The contents of another of the Makefile's files, such as "objects/step.o"; cached likewise.
Bytes build_product(Session *session, const SourceFolder *sources, const char *goal);

// Copies it to `path`, where it may replace another program but no other kind of file.
void install_program(Session *session, const BuiltProgram *program, const char *path);

#endif
