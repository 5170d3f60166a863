// Reads a file that may be gzipped.
#ifndef GRADCC_RUNTIME_IO_GZIP_H
#define GRADCC_RUNTIME_IO_GZIP_H

#include "runtime/core/error.h"

#include <stddef.h>

typedef struct {
    struct gzFile_s *file;
    const char *path;
} GcGzip;

// Close the file even if this fails.
bool gc_gzip_open(GcGzip *gzip, const char *path, GcError *error);
// Finds fewer than `count` bytes only at the end, and has then checked the checksum.
bool gc_gzip_read(GcGzip *gzip, void *bytes, size_t count, size_t *found, GcError *error);
void gc_gzip_close(GcGzip *gzip);

#endif
