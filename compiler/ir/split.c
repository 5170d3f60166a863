#include "ir/split.h"

static double evaluate_bound(const void *scalar, double count) {
    return scalar_evaluate(scalar, (double[SCALAR_KIND_COUNT]){[SCALAR_TRAIN_SAMPLES] = count});
}

GcBound split_bound(const Scalar *scalar) {
    return (GcBound){evaluate_bound, scalar};
}

GcSplit split_for_runtime(const Split *split) {
    return (GcSplit){.present = split->present,
                     .dataset = split->dataset,
                     .root = split->root,
                     .train_files = split->train_files,
                     .shuffle = split->shuffle,
                     .drop_last = split->drop_last,
                     .classes = split->classes,
                     .subsets = split->subsets.items,
                     .transforms = split->transforms.items,
                     .subset_count = split->subsets.count,
                     .transform_count = split->transforms.count};
}
