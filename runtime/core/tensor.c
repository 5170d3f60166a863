#include "runtime/core/tensor.h"

#include <math.h>

// Elements that are consecutive in a file and evenly spaced in the state.
typedef struct {
    int64_t start, stride, length;
} Row;

static Row row_at(const GcTensor *tensor, int64_t element, int64_t most) {
    int last = tensor->split_rank - 1;
    int64_t rest = tensor->split[last] - element % tensor->split[last];
    Row row = {.stride = tensor->strides[last], .length = rest < most ? rest : most};
    for (int axis = last; axis >= 0; axis--) {
        row.start += element % tensor->split[axis] * tensor->strides[axis];
        element /= tensor->split[axis];
    }
    return row;
}

int64_t gc_tensor_elements(const GcTensor *tensor) {
    int64_t elements = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        elements *= tensor->shape[axis];
    return elements;
}

void gc_tensor_get(const GcTensor *tensor, const char *state, int64_t first, int64_t count,
                   float *values) {
    const float *stored = (const float *)(state + tensor->offset);
    for (int64_t done = 0; done < count;) {
        Row row = row_at(tensor, first + done, count - done);
        for (int64_t i = 0; i < row.length; i++)
            values[done++] = stored[row.start + i * row.stride];
    }
}

void gc_tensor_set(const GcTensor *tensor, char *state, int64_t first, int64_t count,
                   const float *values) {
    float *stored = (float *)(state + tensor->offset);
    for (int64_t done = 0; done < count;) {
        Row row = row_at(tensor, first + done, count - done);
        for (int64_t i = 0; i < row.length; i++)
            stored[row.start + i * row.stride] = values[done++];
    }
}

const GcTensor *gc_find_non_finite(const GcModel *model, const char *state) {
    for (int t = 0; t < model->tensor_count; t++) {
        const GcTensor *tensor = &model->tensors[t];
        const float *stored = (const float *)(state + tensor->offset);
        int64_t total = gc_tensor_elements(tensor);
        for (int64_t done = 0; done < total;) {
            Row row = row_at(tensor, done, total - done);
            for (int64_t i = 0; i < row.length; i++, done++)
                if (!isfinite(stored[row.start + i * row.stride]))
                    return tensor;
        }
    }
    return NULL;
}
