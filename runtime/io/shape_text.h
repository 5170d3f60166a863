// A shape as messages write it: "[64,1,28,28]".
#ifndef GRADCC_RUNTIME_IO_SHAPE_TEXT_H
#define GRADCC_RUNTIME_IO_SHAPE_TEXT_H

#include "runtime/core/model.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    char text[GC_MAX_RANK * 21 + 3];
} GcShapeText;

static inline GcShapeText gc_shape_text(int rank, const int64_t *shape) {
    GcShapeText result = {"["};
    size_t used = 1;
    for (int axis = 0; axis < rank; axis++)
        used += (size_t)snprintf(result.text + used, sizeof result.text - used, "%s%" PRId64,
                                 axis ? "," : "", shape[axis]);
    result.text[used] = ']';
    return result;
}

#endif
