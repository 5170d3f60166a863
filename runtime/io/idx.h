// Reads IDX files of unsigned bytes, plain or gzip.
#ifndef GRADCC_RUNTIME_IO_IDX_H
#define GRADCC_RUNTIME_IO_IDX_H

#include "runtime/core/model.h"
#include "runtime/io/gzip.h"

typedef struct {
    GcGzip file;
    const char *path;
    int rank; // at least 1
    int64_t shape[GC_MAX_RANK];
    size_t bytes;
} GcIdx;

// Reads the header. Close the file even if this fails.
bool gc_idx_open(GcIdx *idx, const char *path, GcError *error);
// Reads all `bytes` values, and checks that the file ends there and that its checksum holds.
bool gc_idx_read(GcIdx *idx, uint8_t *values, GcError *error);
void gc_idx_close(GcIdx *idx);

#endif
