// NumPy's .npz: a zip archive of .npy files.
#ifndef GRADCC_RUNTIME_IO_NPZ_H
#define GRADCC_RUNTIME_IO_NPZ_H

#include "runtime/io/files.h"
#include "runtime/io/npy.h"

typedef struct {
    struct zip *zip;
    const char *path;
    int count; // of arrays
} GcNpz;

// Close the archive even if this fails.
bool gc_npz_open(GcNpz *archive, const char *path, GcError *error);
GcPath gc_npz_name(const GcNpz *archive, int index);
// `title` gets what messages call the array. Free the array even if this fails.
bool gc_npz_read(const GcNpz *archive, int index, GcArray *array, GcPath *title, GcError *error);
void gc_npz_close(GcNpz *archive);

#endif
