// Tensor shapes. The batch is the one symbolic size, and only ever axis 0.
#ifndef GRADCC_IR_SHAPE_H
#define GRADCC_IR_SHAPE_H

#include "support/arena.h"

#include <stdbool.h>
#include <stdint.h>

enum { MAX_RANK = 8 };

// Kernels index with 32 bits. The front end refuses larger tensors.
#define MAX_ELEMENTS INT64_C(2000000000)

typedef struct {
    int rank;
    bool batched; // dims[0] is then the largest batch; a step may run fewer rows
    int64_t dims[MAX_RANK];
} Shape;

#define SHAPE_OF(is_batched, ...)                                                                  \
    ((Shape){COUNT_OF(((int64_t[]){__VA_ARGS__})), is_batched, {__VA_ARGS__}})
#define SHAPE(...) SHAPE_OF(false, __VA_ARGS__)
#define BATCH_SHAPE(...) SHAPE_OF(true, __VA_ARGS__)

// The product of dims[first] up to but not including dims[end]; saturates at INT64_MAX.
int64_t shape_product(Shape shape, int first, int end);
int64_t shape_elements(Shape shape);
// Elements of one sample; all of them if the shape has no batch.
int64_t shape_sample_elements(Shape shape);
// The size of the last axis, along which kernels vectorise; 1 if there is only the batch axis.
int64_t shape_columns(Shape shape);

bool shape_equal(Shape a, Shape b);
// Whether a reshape can turn one into the other.
bool shape_same_size(Shape a, Shape b);
// NumPy's rule. False if the sizes clash, or if the batch would meet a fixed size or leave axis 0.
bool shape_broadcast(Shape a, Shape b, Shape *result);
// Adds leading axes of size 1.
Shape shape_with_rank(Shape shape, int rank);
// Axis i of the result is axis order[i] of `shape`.
Shape shape_permute(Shape shape, const int *order);

// "[64,1,28,28]"
const char *shape_text(Arena *arena, Shape shape);

#endif
