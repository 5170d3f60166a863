// The library's option FILES.
#include "handle.h"
#include "runtime/io/weights.h"

#include <string.h>

instance_status instance_save(instance_model *model, const char *path) {
    if (!REQUIRE(model, path != NULL))
        return INSTANCE_BAD_ARGUMENT;
    return gc_weights_save(path, &gc_model, model->context.state, GC_STATE_DICT, NULL,
                           &model->error)
               ? INSTANCE_OK
               : INSTANCE_FILE_ERROR;
}

// Into a copy, so that a file which turns out to be bad changes nothing.
instance_status instance_load(instance_model *model, const char *path) {
    if (!REQUIRE(model, path != NULL))
        return INSTANCE_BAD_ARGUMENT;
    char *copy = gc_block_allocate(gc_model.state_bytes);
    if (!copy)
        return FAIL(model, INSTANCE_NO_MEMORY, "out of memory");
    model->context.packed_by = GC_NO_FUNCTION;
    memcpy(copy, model->context.state, gc_model.state_bytes);
    bool ok = gc_weights_load(path, &gc_model, copy, &model->error);
    if (ok)
        memcpy(model->context.state, copy, gc_model.state_bytes);
    gc_block_free(copy, gc_model.state_bytes);
    return ok ? INSTANCE_OK : INSTANCE_FILE_ERROR;
}
