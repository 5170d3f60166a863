// What each op of the IR means: an interpreter in double precision, written for clarity alone.
// All values are row-major arrays of double, whatever their dtype.
#ifndef GRADCC_TESTS_SUPPORT_REFERENCE_H
#define GRADCC_TESTS_SUPPORT_REFERENCE_H

#include "ir/graph.h"

// Both arrays are in the order that files use, whatever the tensor's layout.
typedef struct {
    const Tensor *tensor;
    double *values;
    double *gradient; // null unless the last run had an OP_GRADIENT for the tensor
} TensorState;

typedef struct {
    Arena *arena;
    const double *samples, *labels;
    int rows;                            // of a short batch; 0 for the graph's full batch
    double variables[SCALAR_KIND_COUNT]; // a run sets SCALAR_ROWS
    LIST(TensorState *) tensors;
    // What a matmul or a convolution first does to each element of its operands; may be null.
    double (*round_operand)(Op op, double x);
} Reference;

// A tensor starts as zeros.
TensorState *reference_tensor(Reference *reference, const Tensor *tensor);

// Runs one step, applies its assignments, and returns every node's values, by id. An OP_TENSOR is
// read in the tensor's present layout, so run a graph before the layout pass changes that.
double **reference_run(Reference *reference, const Graph *graph);

// The node's shape in a run, which may have fewer rows than the batch.
Shape reference_shape(const Reference *reference, const Node *node);

// The first index at which the arrays differ by more than `tolerance` times (1 + |expected|), or
// -1. A NaN differs from everything.
int64_t first_difference(const double *actual, const double *expected, int64_t count,
                         double tolerance);

#endif
