// libclang and libLLVM take longer to load than the rest of `gradcc check` takes to run, so the
// commands that need them load them.
#ifndef GRADCC_INSPECT_SHARED_LIBRARY_H
#define GRADCC_INSPECT_SHARED_LIBRARY_H

#include "support/session.h"

// `purpose` is the option that needs it. It stays loaded.
void *open_library(Session *session, const char *path, const char *purpose);
void *library_function(Session *session, void *library, const char *name);

// For a list of the form F(name) F(name): a struct's members, and the statements that set those of
// `functions` from `library`.
#define DECLARE_FUNCTION(name) __typeof__(name) *name;
#define LOAD_FUNCTION(name)                                                                        \
    functions->name = (__typeof__(name) *)library_function(session, library, #name);

#endif
