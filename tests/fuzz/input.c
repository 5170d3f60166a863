#define _GNU_SOURCE
#include "tests/fuzz/input.h"

#include "runtime/io/state_dict.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

const char *input_file(const void *data, size_t size) {
    static int file = -1;
    static char path[32];
    if (file < 0) {
        file = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    }
    if (ftruncate(file, (off_t)size) != 0 || pwrite(file, data, size, 0) != (ssize_t)size)
        abort();
    return path;
}

static bool read_ends(GcTensorFile *file, const GcView *view, GcError *error) {
    enum { FEW = 64 };
    uint64_t elements = 1;
    for (int axis = 0; axis < view->rank; axis++)
        elements *= (uint64_t)view->shape[axis];
    int64_t count = elements < FEW ? (int64_t)elements : FEW;
    float values[FEW];
    return gc_tensor_file_read(file, view, 0, count, values, error) &&
           gc_tensor_file_read(file, view, (int64_t)elements - count, count, values, error);
}

void read_weights_file(const char *path) {
    GcTensorFile file;
    GcStateDict dict = {0};
    GcError error;
    bool ok = gc_tensor_file_open(&file, path, &error) && gc_state_dict_find(&file, &dict, &error);
    const char *name;
    json_t *index;
    json_object_foreach(dict.indices, name, index) {
        ok = ok && read_ends(&file, dict.views[json_integer_value(index)], &error);
    }
    assert(ok || strstr(error.text, path));
    gc_state_dict_free(&dict);
    gc_tensor_file_close(&file);
}
