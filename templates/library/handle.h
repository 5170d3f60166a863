// What the library's files share.
#ifndef GRADCC_LIBRARY_HANDLE_H
#define GRADCC_LIBRARY_HANDLE_H

#include "include/instance.h"
#include "runtime/core/context.h"
#include "runtime/core/plateau.h"

struct instance_model {
    bool is_ready; // false if it could not be created
    GcContext context;
    GcPlateauState plateau;
    // For one batch.
    int32_t *indices, *no_labels;
    float *outputs;
    GcError error;
};

#define FAIL(model, status, ...) (gc_error_set(&(model)->error, __VA_ARGS__), (status))

// A model that was never created keeps the error that says why.
static inline bool is_ready(const instance_model *model) {
    return model && model->is_ready;
}

// The condition is its own message.
#define REQUIRE(model, condition)                                                                  \
    (is_ready(model) &&                                                                            \
     ((condition) || GC_FAIL(&(model)->error, "%s needs %s", __func__, #condition)))

#endif
