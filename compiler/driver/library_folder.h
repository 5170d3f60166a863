// `emit --library`: the emitted code behind the API of templates/library, with as much of the
// runtime as that needs.
#ifndef GRADCC_DRIVER_LIBRARY_FOLDER_H
#define GRADCC_DRIVER_LIBRARY_FOLDER_H

#include "driver/source_folder.h"

// `name` starts the library's names; if it is null, the model file's name does.
SourceFolder gather_library(Session *session, const char *name, const Program *program,
                            const Emitted *emitted, const BackendOptions *options);

#endif
