// How the runtime fails: a function returns false and leaves the cause in the caller's GcError.
#ifndef GRADCC_RUNTIME_CORE_ERROR_H
#define GRADCC_RUNTIME_CORE_ERROR_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GC_PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

typedef struct {
    char text[4096];
} GcError;

// Text that does not fit is cut.
void gc_error_set(GcError *error, const char *format, ...) GC_PRINTF_LIKE(2, 3);
void gc_error_append(GcError *error, const char *format, ...) GC_PRINTF_LIKE(2, 3);

// For `return GC_FAIL(error, ...)`. As a macro, it shows static analysers that it is false.
#define GC_FAIL(...) (gc_error_set(__VA_ARGS__), false)

#ifdef __cplusplus
}
#endif

#endif
