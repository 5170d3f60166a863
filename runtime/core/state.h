// The tensors that outlive a step, and how they start.
#ifndef GRADCC_RUNTIME_CORE_STATE_H
#define GRADCC_RUNTIME_CORE_STATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { GC_MAX_RANK = 8 };

typedef enum { GC_PARAMETER, GC_BUFFER, GC_OPTIMIZER_STATE } GcRole;

// Float32. Files hold it row-major in `shape`. That same order, split into the axes of `split`,
// lies in the state at `strides` (in elements). Tied tensors are entries with the same offset.
typedef struct { // NOLINT(clang-analyzer-optin.performance.Padding): in the order that tables read
    const char *name; // a state_dict key; optimizer state adds PyTorch's key: "fc.weight.exp_avg"
    GcRole role;
    size_t offset; // bytes into the state
    int rank;
    int64_t shape[GC_MAX_RANK];
    int split_rank; // at least 1
    int64_t split[GC_MAX_RANK];
    int64_t strides[GC_MAX_RANK];
    bool is_count; // files hold it as int64
} GcTensor;

typedef enum {
    GC_INIT_SEED,         // restarts the generator from the run's seed plus `seed`
    GC_INIT_REWIND,       // takes it back to before the last draw
    GC_INIT_CONSTANT,     // a
    GC_INIT_UNIFORM,      // from a to b
    GC_INIT_NORMAL,       // mean a, deviation b
    GC_INIT_TRUNC_NORMAL, // likewise, between `low` and `high`
    GC_INIT_ORTHOGONAL,   // gain a, with `rows` rows
    GC_INIT_AFFINE,       // the present values times a, plus b
    GC_INIT_VALUES,       // `values`
    GC_INIT_LOAD,         // `values` from a weights file; null if the program was built without it
    GC_INIT_NEW_HEAD,     // writes nothing: the model file put this tensor in the place of another
} GcInitKind;

// Replayed in order on a zeroed state, with PyTorch's generator started from the run's seed.
typedef struct {
    GcInitKind kind;
    int tensor; // an index into the tensors; -1 to draw `count` values and drop them
    int64_t count;
    double a, b;
    uint64_t seed;
    double low, high;
    int64_t rows;
    int64_t norms; // if not 0, a draw is cut into so many rows, and the tensor gets their norms
    const float *values; // row-major
} GcInitStep;

#endif
