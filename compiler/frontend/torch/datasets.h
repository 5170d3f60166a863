// torchvision's data sets, and the subsets of torch.utils.data.
#ifndef GRADCC_FRONTEND_TORCH_DATASETS_H
#define GRADCC_FRONTEND_TORCH_DATASETS_H

#include "frontend/torch/torch.h"
#include "runtime/data/image.h"

struct DataState {
    const char *path; // --data
    bool table;       // --table
    bool takes_floats;
    int classes_read; // from an ImageFolder, by the file
    Class *subset, *generator, *sampler, *transform, *picture;
};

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

void torch_install_datasets(Python *py);

#endif
