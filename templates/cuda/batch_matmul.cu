// A product of [ROWS, DEPTH] by [DEPTH, COLUMNS] for each of a sample's MATRICES. Either operand
// may be stored transposed.
#include "kernels/product.cuh"

// BEGIN hooks
typedef struct {
    const float *left, *right;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 37 + at.col, value, at.lanes);
}
// END hooks

template <class T> INLINE void instance(instance_args a, Band band, Split split = {}) {
    // BEGIN constants
    enum { ROWS = 9, COLUMNS = 37, DEPTH = 30, LEFT_TRANSPOSED = 0, RIGHT_TRANSPOSED = 1 };
    enum { MATRICES = 2, MOST_MATRICES = 6, PRECISION = FP32 };
    // END constants
    Job job = job_of<T>(band, COLUMNS, MOST_MATRICES);
    if (job.product >= band.rows * MATRICES)
        return;
    auto left = matrix<!LEFT_TRANSPOSED, ROWS, DEPTH>(a.left + job.product * ROWS * DEPTH, ROWS);
    auto right =
        matrix<RIGHT_TRANSPOSED, COLUMNS, DEPTH>(a.right + job.product * DEPTH * COLUMNS, COLUMNS);
    Tile<T> tile = multiply<PRECISION, T>(job, left, right, DEPTH, split);
    for_each_result<COLUMNS>(tile, job, ROWS, [&](Place at, vec value) {
        instance_store(a, Place{job.product * ROWS + at.row, at.col, at.lanes}, value);
    });
}

// BEGIN sample
__global__ void sample(instance_args a, Band band, Split split) {
    instance<Tiling<32, 32, 64, 32, 16, 2, 1, 12>>(a, band, split);
}
// END sample
