#include "inspect/shared_library.h"

#include <dlfcn.h>

void *open_library(Session *session, const char *path, const char *purpose) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        fail_at(session, (Span){0}, "%s needs a library of the LLVM that gradcc was built with: %s",
                purpose, dlerror());
    return library;
}

void *library_function(Session *session, void *library, const char *name) {
    void *function = dlsym(library, name);
    if (!function)
        fail_at(session, (Span){0}, "%s", dlerror());
    return function;
}
