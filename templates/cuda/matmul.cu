// left [rows, depth] times right [depth, COLUMNS]. Either may be stored transposed; a transposed
// left has the batch in its depth.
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
    enum { ROWS = 1, COLUMNS = 37, DEPTH = 300, LEFT_TRANSPOSED = 0, RIGHT_TRANSPOSED = 1 };
    enum { PRECISION = FP32 };
    // END constants
    unsigned rows = ROWS * (LEFT_TRANSPOSED ? 1 : band.rows);
    unsigned depth = DEPTH * (LEFT_TRANSPOSED ? band.rows : 1);
    auto left = matrix<!LEFT_TRANSPOSED, ROWS, DEPTH>(a.left, rows);
    auto right = matrix<RIGHT_TRANSPOSED, COLUMNS, DEPTH>(a.right, COLUMNS);
    Job job = job_of<T>(band, COLUMNS);
    Tile<T> tile = multiply<PRECISION, T>(job, left, right, depth, split);
    for_each_result<COLUMNS>(tile, job, rows, [&](Place at, vec x) { instance_store(a, at, x); });
}

// BEGIN sample
__global__ void sample(instance_args a, Band band, Split split) {
    instance<Tiling<32, 32, 64, 32, 16, 3, 2, 8>>(a, band, split);
}
// END sample
