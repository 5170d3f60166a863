// The safetensors container. Values are streamed in both directions; only the header is held.
#ifndef GRADCC_RUNTIME_IO_SAFETENSORS_H
#define GRADCC_RUNTIME_IO_SAFETENSORS_H

#include "runtime/core/model.h"
#include "runtime/io/dtype.h"
#include "runtime/io/files.h"

#include <jansson.h>

typedef struct {
    const char *path;
    FILE *file;
    json_t *entries;  // by tensor name
    json_t *metadata; // may be null
    int64_t data_start;
} GcSafetensors;

typedef struct {
    const char *name, *dtype;
    int rank;
    int64_t shape[GC_MAX_RANK];
    int64_t begin, end; // bytes after the header
} GcEntry;

// Checks the whole header against the file's size. Close the file even if this fails.
bool gc_safetensors_open(GcSafetensors *reader, const char *path, GcError *error);
void gc_safetensors_close(GcSafetensors *reader);
bool gc_safetensors_find(const GcSafetensors *reader, const char *name, GcEntry *entry);
// Null if there is no such key.
const char *gc_safetensors_metadata(const GcSafetensors *reader, const char *key);

// Start from zeros, declare the tensors, and create the file. Then write their values to
// `output.file` in the same order, and commit `output`.
typedef struct {
    json_t *entries;
    int64_t data_bytes;
    bool failed;
    GcReplacement output;
} GcSafetensorsWriter;

void gc_safetensors_declare(GcSafetensorsWriter *writer, const char *name, const char *dtype,
                            int rank, const int64_t *shape);
// `metadata` is an object of strings, or null.
bool gc_safetensors_create(GcSafetensorsWriter *writer, const char *path, json_t *metadata,
                           GcError *error);

#endif
