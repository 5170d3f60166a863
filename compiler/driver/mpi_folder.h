// What --mpi changes in a program's sources.
#ifndef GRADCC_DRIVER_MPI_FOLDER_H
#define GRADCC_DRIVER_MPI_FOLDER_H

#include "driver/source_folder.h"

// Puts templates/mpi in the place of the program's `main`. Without --mpi, it changes nothing.
SourceFolder add_mpi(Arena *arena, SourceFolder sources, const Emitted *emitted,
                     const BackendOptions *options);

#endif
