// The element types of weights files.
#ifndef GRADCC_RUNTIME_IO_DTYPE_H
#define GRADCC_RUNTIME_IO_DTYPE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char name[16];       // as safetensors has it: "F32"
    const char *storage; // as PyTorch has it: "Float", for FloatStorage
    int bytes;           // 0 for a type that is not known here
    bool is_float;
    float (*decode)(const uint8_t *bytes);
} GcDtype;

// By either of its names.
GcDtype gc_dtype_named(const char *name);

// `stride` counts elements.
void gc_decode(const GcDtype *dtype, const uint8_t *bytes, int64_t stride, int64_t count,
               float *values);

#endif
