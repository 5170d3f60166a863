// The two formats of torch.save: a zip archive, and the stream that came before PyTorch 1.6.
#ifndef GRADCC_RUNTIME_IO_TORCH_FILE_H
#define GRADCC_RUNTIME_IO_TORCH_FILE_H

#include "runtime/io/tensor_file.h"

// Both set the file's root, given its path, stream and size.
bool gc_torch_zip_open(GcTensorFile *file, GcError *error);
bool gc_torch_stream_open(GcTensorFile *file, GcError *error);

// Reads all of an entry, which must have that size, and checks its CRC.
bool gc_torch_zip_read(const GcTensorFile *file, int64_t entry, void *bytes, int64_t size,
                       GcError *error);
void gc_torch_zip_close(GcTensorFile *file);

#endif
