// NumPy's .npy format: arrays of numbers, booleans or text, in either byte order and layout.
#ifndef GRADCC_RUNTIME_IO_NPY_H
#define GRADCC_RUNTIME_IO_NPY_H

#include "runtime/core/error.h"
#include "runtime/core/model.h"

typedef struct GcByteStream {
    // Up to `count` bytes; fewer only at the end. False if they can't be read.
    bool (*read)(const struct GcByteStream *stream, void *bytes, size_t count, size_t *found,
                 GcError *error);
    void *state;
    const char *name;
} GcByteStream;

// Row-major, in this machine's byte order.
typedef struct {
    char kind; // NumPy's: b, u, i, f, S or U
    size_t item_bytes, count;
    int rank;
    int64_t shape[GC_MAX_RANK];
    uint8_t *block; // from gc_block_allocate
} GcArray;

// Free the array even if this fails.
bool gc_npy_read(GcArray *array, const GcByteStream *stream, GcError *error);
// From a file, which may be gzipped.
bool gc_npy_load(GcArray *array, const char *path, GcError *error);
void gc_array_free(GcArray *array);

static inline bool gc_array_is_text(const GcArray *array) {
    return array->kind == 'S' || array->kind == 'U';
}

double gc_array_number(const GcArray *array, size_t index);
// As UTF-8, if the array is of Unicode. `text` has room for an item's bytes and one more.
void gc_array_text(const GcArray *array, size_t index, char *text);

#endif
