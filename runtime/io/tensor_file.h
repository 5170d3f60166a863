// A file of tensors, read as data: safetensors, or what torch.save writes. Its first bytes tell
// which.
#ifndef GRADCC_RUNTIME_IO_TENSOR_FILE_H
#define GRADCC_RUNTIME_IO_TENSOR_FILE_H

#include "runtime/io/pickle.h"
#include "runtime/io/safetensors.h"

// Where a tensor's elements are. It holds for as long as the file is unchanged.
typedef struct GcView {
    GcDtype dtype;
    int rank;
    int64_t shape[GC_MAX_RANK], strides[GC_MAX_RANK], offset; // in elements of the storage
    int64_t storage;       // the number of a zip entry, or else a position in the file
    int64_t storage_bytes; // all that the view reaches lies in them
} GcView;

typedef struct {
    const char *path;
    GcObject *root; // for safetensors, a dict of tensors
    GcPickle objects;
    FILE *stream;
    int64_t size;
    struct zip *zip;
    GcSafetensors safetensors; // zeros for another format
    bool is_borrowed;
    uint8_t *held; // the storage that was last read whole
    int64_t held_storage, held_bytes;
} GcTensorFile;

// Close the file even if this fails.
bool gc_tensor_file_open(GcTensorFile *file, const char *path, GcError *error);
// The same for a file that is open already, and stays so.
bool gc_tensor_file_borrow(GcTensorFile *file, const GcSafetensors *reader, GcError *error);
void gc_tensor_file_close(GcTensorFile *file);

// Elements `first` to `first + count`, numbered row-major.
bool gc_tensor_file_read(GcTensorFile *file, const GcView *view, int64_t first, int64_t count,
                         float *values, GcError *error);

#endif
