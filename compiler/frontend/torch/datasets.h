// torchvision's data sets, and the subsets of torch.utils.data.
#ifndef GRADCC_FRONTEND_TORCH_DATASETS_H
#define GRADCC_FRONTEND_TORCH_DATASETS_H

#include "frontend/torch/data.h"
#include "runtime/data/image.h"

struct DataState {
    const char *path; // --data
    bool table;       // --table
    bool takes_floats;
    Counting counting;
    int classes_read; // from an ImageFolder, by the file
    Class *subset, *generator, *sampler, *transform, *picture;
};

typedef struct {
    ArgumentList arguments;
    // A constant, or a node of its own, so that a use of it can be told from another's.
    const Scalar *length;
    const GcSubset *part; // of a random_split
    bool is_later_part, is_counted;
    Value classes; // once they are known
} DatasetData;

static inline DatasetData *dataset_data(Value dataset) {
    return dataset.instance->data;
}

// The data set that a subset is of, through any others. Refuses one that is not supported.
Value dataset_base(Python *py, Argument dataset);
bool dataset_is_training(Python *py, Argument dataset);
// Where its samples are.
Split dataset_split(Python *py, Argument dataset);
// Of its images as they are stored. A folder's have no size, unless `look` finds one there.
GcImage dataset_shape(Python *py, const Split *split, bool look);
// Whether every length in the expression is this data set's.
bool dataset_has_lengths(Python *py, Value dataset, const Scalar *scalar);
// The samples at these indices, which are a range or a list.
GcSubset subset_at(Python *py, Argument indices);
// How many samples it has here and now; as published, or 0, if its files are not at hand.
int64_t count_samples(Python *py, Argument dataset);
// torch.randperm, as a list.
Value torch_permutation(Python *py, int32_t count, Argument generator);

void torch_install_datasets(Python *py);
void torch_install_random_split(Python *py);

#endif
